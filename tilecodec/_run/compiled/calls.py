"""Reads program.json, which tells what each operation calls and which source lines it came from.

The file can have hundreds of megabytes, so it is streamed, and only a few keys are kept.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from tilecodec._errors import Error, naming
from tilecodec._io.source import Source
from tilecodec._io.text import text_blocks

_FUNCTION = "functions.item"
_OPERATION = f"{_FUNCTION}.operations.item"
_FUNCTION_KEYS = {"hash": str, "rawname": str, "file": str, "line": int}
_FUNCTION_KEYS |= dict.fromkeys(("graphtype", "funcmagic", "root_func_magic"), int)
_OPERATION_KEYS = {"opcode": str, "calleehash": str, "file": str, "line": int}
_OPERATION_KEYS |= dict.fromkeys(("opmagic", "subgraphid"), int)
_KIND_NAMES = {str: "a text", int: "a whole number"}
_ATOMIC = "op_attr.op_attr_atomic_add"
_TENSORS = ("ioperands.item", "ooperands.item")
_PREFIXES = {f"{_FUNCTION}.{key}" for key in _FUNCTION_KEYS} | {_FUNCTION, _OPERATION}
_PREFIXES |= {f"{_OPERATION}.{key}" for key in (*_OPERATION_KEYS, _ATOMIC, *_TENSORS)}
_GRAPH, _ROOT, _LEAF = 1, 2, 3
_SCATTER = "INDEX_OUTCAST"
_BLOCK_BYTES = 256 << 10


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
    def is_indexed(self) -> bool:
        """Whether it picks rows from data. GATHER_ELEMENT works within a tile."""
        is_gather = self.opcode.startswith("GATHER") and self.opcode != "GATHER_ELEMENT"
        return is_gather or self.opcode == _SCATTER

    def accesses(self, write: bool) -> bool:
        if write:
            return self.opcode in ("COPY_OUT", _SCATTER)
        return self.opcode == "COPY_IN" or self.is_indexed


class Call(NamedTuple):
    """An operation of a root function. `steps` are those that it was made from. A hash that is
    not known is 0."""

    own: Step
    is_hub: bool | None
    is_atomic: bool | None
    steps: list[Step]
    leaf_hash: int


class Root(NamedTuple):
    """`at` is the line of its loop, or of the last condition in it. `calls` is by opmagic."""

    at: SourceLine | None
    calls: dict[int, Call]


@dataclass
class _Function:
    keys: dict[str, Any] = field(default_factory=dict)
    opcodes: set[str] = field(default_factory=set)
    is_atomic: bool = False
    calls: list[tuple[dict[str, Any], Step]] = field(default_factory=list)
    subgraphs: dict[int, list[Step]] = field(default_factory=lambda: defaultdict(list))

    def add(self, keys: dict[str, Any]) -> None:
        inputs, outputs = (tuple(keys.get(key, ())) for key in _TENSORS)
        step = Step(keys.get("opcode", ""), _line_of(keys), inputs, outputs)
        self.opcodes.add(step.opcode)
        self.is_atomic |= bool(keys.get(_ATOMIC))
        if "calleehash" in keys:
            self.calls.append((keys, step))
            return
        steps = self.subgraphs[keys.get("subgraphid", -1)]
        # One other line is kept for an operation whose accesses have none.
        is_first_line = step.at and not any(other.at for other in steps)
        if step.accesses(write=True) or step.accesses(write=False) or is_first_line:
            steps.append(step)


def _line_of(keys: dict[str, Any]) -> SourceLine | None:
    has_line = keys.get("file") and keys.get("line", 0) > 0
    return SourceLine(keys["file"], keys["line"]) if has_line else None


def _hash_in(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) <= 20 and int(text) < 2**64 else 0


def _events(source: Source) -> Iterator[tuple[str, str, Any]]:
    import ijson  # slow to import, and most runs never need the file

    with source.open() as content:
        events = ijson.sendable_list()
        parser = ijson.parse_coro(events, use_float=False)
        try:
            for block in chain(text_blocks(content, _BLOCK_BYTES), [None]):
                if block is None:
                    parser.close()
                elif block:
                    parser.send(block)
                yield from [event for event in events if event[0] in _PREFIXES]
                events.clear()
        except (ijson.JSONError, UnicodeDecodeError) as error:
            cause = str(error).partition("\n")[0].partition("\\n")[0].removeprefix("b'")
            raise Error(f"it is cut, or is not JSON ({cause})") from None


def _functions(events: Iterable[tuple[str, str, Any]]) -> Iterator[_Function]:
    function, operation, count = _Function(), dict[str, Any](), 0
    for prefix, event, value in events:
        if prefix == _OPERATION:
            if event == "end_map":
                function.add(operation)
                operation = {}
        elif prefix == _FUNCTION:
            if event == "end_map":
                yield function
                function, count = _Function(), count + 1
        elif (key := prefix.removeprefix(f"{_OPERATION}.")) in _TENSORS:
            operation.setdefault(key, []).append(value)
        elif key == _ATOMIC:
            operation[key] = value
        elif event != "null":
            is_own = key == prefix
            key = key.removeprefix(f"{_FUNCTION}.")
            kind = (_FUNCTION_KEYS if is_own else _OPERATION_KEYS)[key]
            if type(value) is not kind:
                raise Error(f"function {count}: {key} is not {_KIND_NAMES[kind]}")
            (function.keys if is_own else operation)[key] = value


class Calls:
    """`by_hash` and `by_name` have the root functions. A name that two have is left out."""

    def __init__(self, source: Source) -> None:
        self.name = source.name
        roots, graphs = [], {}
        leaves: dict[str, tuple[bool | None, bool | None]] = {}
        with naming(source.name):
            for function in _functions(_events(source)):
                kind = function.keys.get("graphtype")
                if kind == _ROOT:
                    roots.append(function)
                elif kind == _GRAPH:
                    graphs[function.keys.get("root_func_magic")] = function
                elif kind == _LEAF:
                    only_reshapes = function.opcodes == {"RESHAPE"}
                    leaves[function.keys.get("hash", "")] = only_reshapes, function.is_atomic
            if not roots:
                raise Error("it has no root function, so it is not PyPTO's")
        self.by_hash: dict[str, Root] = {}
        named = defaultdict(list)
        for function in roots:
            graph = graphs.get(function.keys.get("funcmagic"), _Function())
            root = Root(_line_of(graph.keys), {})
            for keys, step in function.calls:
                is_hub, is_atomic = leaves.get(keys["calleehash"], (None, None))
                steps = graph.subgraphs.get(keys.get("subgraphid", -1), [])
                call = Call(step, is_hub, is_atomic, steps, _hash_in(keys["calleehash"]))
                root.calls[keys.get("opmagic", -1)] = call
            self.by_hash[function.keys.get("hash", "")] = root
            named[function.keys.get("rawname", "")].append(root)
        self.by_name = {name: alike[0] for name, alike in named.items() if len(alike) == 1}
        self.leaf_hashes = set(map(_hash_in, leaves)) - {0}
