"""What each operation calls, on which tensors, and which source lines it came from."""

from __future__ import annotations

import math
import re
import sys
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from tilecodec._data_types import DataType
from tilecodec._errors import Error, naming
from tilecodec._io.source import Source
from tilecodec._run.compiled.leaves import GATHERS, SCATTERS, Leaf
from tilecodec._run.compiled.program_json import Json, read_functions

_LOOP_BODY, _GRAPH, _ROOT, _LEAF = range(4)
_DTYPES = {dtype.value: dtype for dtype in DataType}
_MAX_BITS = 2**62
_MADE_UP_NAME = re.compile(r".*(IN|OUT)CAST_.*|Tensor[A-Z]|TENSOR_[0-9]+|\W.*")

_WRITING, _READING = {"COPY_OUT", *SCATTERS}, {"COPY_IN", *SCATTERS, *GATHERS}


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Step(NamedTuple):
    """One operation in the file. `inputs` and `outputs` are numbers of tensors."""

    opcode: str
    at: SourceLine | None
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def is_scatter(self) -> bool:
        return self.opcode in SCATTERS

    def accesses(self, write: bool) -> bool:
        return self.opcode in (_WRITING if write else _READING)


class Elements(NamedTuple):
    """The bits of each, and the bytes of a tensor of them. Either is 0 if it is not known. `name`
    is the tensor's in the kernel's source."""

    bits: int = 0
    size: int = 0
    name: str | None = None
    dtype: str | None = None


class Call(NamedTuple):
    """An operation of a root function. `steps` are those that it was made from, and `elements` is
    by the number of a tensor. A hash that is not known is 0."""

    own: Step
    steps: list[Step]
    elements: dict[int, Elements]
    leaf_hash: int
    leaf: Leaf | None

    def tensor(self, write: bool, position: int | None) -> int | None:
        tensors = self.own.outputs if write else self.own.inputs
        return tensors[position] if position is not None and position < len(tensors) else None

    def elements_of(self, write: bool, position: int | None) -> Elements:
        tensor = self.tensor(write, position)
        return Elements() if tensor is None else self.elements.get(tensor, Elements())


class Root(NamedTuple):
    """`at` is the line of its loop, or of the last condition in it. `calls` is by opmagic.
    `cast_names` has the tensors of its incasts, and then of its outcasts."""

    at: SourceLine | None
    calls: dict[int, Call]
    cast_names: tuple[list[str | None], ...]


#: Thousands of operations have one line, and can share it.
_shared_line = lru_cache(1024)(SourceLine)


def _line_of(keys: Json) -> SourceLine | None:
    has_line = keys.get("file") and keys.get("line", 0) > 0
    return _shared_line(keys["file"], keys["line"]) if has_line else None


def _loop_line_of(graph: Json) -> SourceLine | None:
    """Release 0.2 gives the line of its own parser."""
    at = _line_of(graph)
    return None if at and "/pypto/frontend/parser/" in at.file else at


def _hash_in(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) <= 20 and int(text) < 2**64 else 0


def _step_of(operation: Json) -> Step:
    inputs, outputs = tuple(operation.get("ioperands", ())), tuple(operation.get("ooperands", ()))
    return Step(sys.intern(operation.get("opcode", "")), _line_of(operation), inputs, outputs)


def _subgraphs_of(graph: Json) -> dict[int, list[Step]]:
    """The steps that access a tensor, and one other line for a subgraph where those have none."""
    subgraphs: dict[int, list[Step]] = defaultdict(list)
    for operation in graph.get("operations", ()):
        step, steps = _step_of(operation), subgraphs[operation.get("subgraphid", -1)]
        is_access = step.accesses(write=True) or step.accesses(write=False)
        if is_access or (step.at and not any(other.at for other in steps)):
            steps.append(step)
    return subgraphs


def _elements_in(raw: Json) -> Elements:
    dtype, shape = _DTYPES.get(raw.get("datatype", -1)), raw.get("rawshape", [-1])
    bits, symbol = 0 if dtype is None else dtype.bits, raw.get("symbol", "")
    total = bits * math.prod(shape) if min(shape) > 0 else 0
    name = symbol if symbol and not _MADE_UP_NAME.fullmatch(symbol) else None
    size = (total + 7) // 8 if total < _MAX_BITS else 0
    return Elements(bits, size, name, None if dtype is None else dtype.name)


def _elements_of(root: Json) -> dict[int, Elements]:
    raws = {raw.get("rawmagic"): _elements_in(raw) for raw in root.get("rawtensors", ())}
    return {
        tensor.get("magic", -1): raws.get(tensor.get("rawtensor", -1), Elements())
        for tensor in root.get("tensors", ())
    }


class Calls:
    """`by_hash` and `by_name` have the root functions. A name that two have is left out.
    `body_lines` has the line of each loop body by its name, also of those without operations."""

    def __init__(self, source: Source) -> None:
        roots, graphs, leaves = [], {}, {}
        self.body_lines: dict[str, SourceLine] = {}
        with naming(source.name):
            for function in read_functions(source):
                kind = function.get("graphtype")
                if kind in (_LOOP_BODY, _GRAPH) and (at := _loop_line_of(function)):
                    self.body_lines[function.get("rawname", "")] = at
                if kind == _ROOT:
                    operations = function.pop("operations", ())
                    calls = [call for call in operations if "calleehash" in call]
                    own = {key: function.get(key, "") for key in ("funcmagic", "hash", "rawname")}
                    own |= {key: function.get(key, []) for key in ("incasts", "outcasts")}
                    roots.append((own, calls, _elements_of(function)))
                elif kind == _GRAPH:
                    graph = _loop_line_of(function), _subgraphs_of(function)
                    graphs[function.get("root_func_magic")] = graph
                elif kind == _LEAF:
                    leaves[function.get("hash")] = Leaf(function)
            if not roots:
                raise Error("it has no root function, so it is not PyPTO's")
        self.by_hash: dict[int, Root] = {}
        named = defaultdict(list)
        for own, calls, elements in roots:
            at, subgraphs = graphs.get(own["funcmagic"], (None, {}))
            casts = own["incasts"], own["outcasts"]
            names = ([elements.get(tensor, Elements()).name for tensor in it] for it in casts)
            root = Root(at, {}, tuple(names))
            for call in calls:
                steps, callee = subgraphs.get(call.get("subgraphid", -1), []), call["calleehash"]
                leaf = _hash_in(callee), leaves.get(callee)
                root.calls[call.get("opmagic", -1)] = Call(_step_of(call), steps, elements, *leaf)
            self.by_hash[_hash_in(own["hash"])] = root
            named[own["rawname"]].append(root)
        self.by_name = {name: alike[0] for name, alike in named.items() if len(alike) == 1}
