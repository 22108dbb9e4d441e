"""All that program.json says of one kernel, with a row for each operand of each operation."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._errors import Error, naming
from tilecodec._io.source import Source
from tilecodec._native.operands import TOUCHES, UNPROVEN
from tilecodec._run.compiled import program_json
from tilecodec._run.compiled.computed_boxes import MOST_AXES, call_numbers, reach_of
from tilecodec._run.compiled.control_flow import scalar_arguments_in
from tilecodec._run.compiled.leaves import Leaf, LeafOperand, read_leaf
from tilecodec._run.compiled.program_json import Function, Operation
from tilecodec._run.compiled.source_lines import (
    CallLines,
    Lines,
    SourceLine,
    loop_line_of,
    stale_lines_in,
)
from tilecodec._run.compiled.tensor_names import TensorInfo, names_between_functions, tensors_of

_UNPROVEN = LeafOperand(TOUCHES | UNPROVEN)
_NO_TENSOR = TensorInfo()


class CompiledCalls(NamedTuple):
    """A row for each operation of a root function, sorted by `key`, which joins its root's number
    with its opmagic. Its operands are the rows from `first_operand` on, the inputs first."""

    key: Array
    leaf_hash: Array
    is_hub: Array
    first_operand: Array
    n_inputs: Array
    n_outputs: Array


class CompiledOperands(NamedTuple):
    """A row for each operand of each call."""

    #: The bits of `tc_meaning`.
    meaning: Array
    #: Its `TensorInfo` as an object, and from that its number, bits per element and bytes.
    tensor: Array
    tensor_number: Array
    bits: Array
    size: Array
    #: Its `Lines` as an object, and a number that is equal where their first line is.
    lines: Array
    source: Array
    #: For each of six axes, how many elements it can reach if the kernel computes its box.
    reach: Array
    #: Its span of `Rows.fed_outputs`.
    first_fed: Array
    n_fed: Array


class Rows(NamedTuple):
    """The calls and operands of one kernel or several.

    The last row of each stands for any that the kernel lacks, so the index -1 is safe.
    `fed_outputs` lists, for each input in turn, the positions of the outputs that its values go
    into.
    """

    calls: CompiledCalls
    operands: CompiledOperands
    fed_outputs: Array


class Root(NamedTuple):
    """A root function. `at` is the line of its loop, or of the last condition in it. `casts` has
    its incasts and then its outcasts, each with the lines that access it."""

    number: int
    hash: int
    at: SourceLine | None
    casts: tuple[list[tuple[TensorInfo, Lines]], ...]


@dataclass(frozen=True, eq=False)
class KernelTable:
    """What program.json says of one kernel.

    `by_hash` and `by_name` have the root functions; a name that two have is left out. `body_lines`
    has the line of each loop body by its name, also of those without operations. `scalar_arguments`
    are the arguments from which the host takes loop bounds or conditions.
    """

    rows: Rows
    n_roots: int
    by_hash: Mapping[int, Root]
    by_name: Mapping[str, Root]
    body_lines: Mapping[str, SourceLine]
    scalar_arguments: frozenset[str]


def _hash_in(text: str) -> int:
    """Returns the hash that a text spells in decimal, or 0 for one that is not known."""
    return int(text) if text.isdecimal() and len(text) <= 20 and int(text) < 2**64 else 0


def _objects(items: Sequence[Any]) -> Array:
    return np.fromiter(items, object, len(items))


class _RowBuilder:
    def __init__(self) -> None:
        self._calls: list[tuple[int, int, bool, int, int, int]] = []
        self._operands: list[LeafOperand] = []
        self._tensors: list[TensorInfo] = []
        self._lines: list[Lines] = []
        self._reaches: dict[int, list[int]] = {}

    def add_call(
        self,
        key: int,
        call: Operation,
        leaf: Leaf | None,
        tensors: Sequence[TensorInfo],
        lines: Sequence[Lines],
    ) -> None:
        """Adds a call of a leaf. `tensors` and `lines` have an item for each of its operands."""
        first, counts = len(self._operands), (len(call.inputs), len(call.outputs))
        is_hub = bool(leaf and leaf.is_hub)
        self._calls.append((key, _hash_in(call.calleehash), is_hub, first, *counts))
        self._tensors += tensors
        self._lines += lines
        if not leaf or (len(leaf.inputs), len(leaf.outputs)) != counts:
            self._operands += [_UNPROVEN] * sum(counts)
            return
        operands = leaf.inputs + leaf.outputs
        self._operands += operands
        if computed := [
            (at, operand.axes) for at, operand in enumerate(operands, first) if operand.axes
        ]:
            numbers = call_numbers(call)
            self._reaches |= {row: reach_of(axes, numbers) for row, axes in computed}

    def finish(self) -> Rows:
        """Returns the rows as read-only columns, each with a last row that stands for "not
        known"."""
        calls = zip(*sorted(self._calls), (2**63 - 1, 0, False, -1, 0, 0), strict=True)
        dtypes = np.int64, np.uint64, bool, np.int64, np.int64, np.int64
        call_columns = CompiledCalls(*map(np.array, calls, dtypes))
        operands, lines = [*self._operands, _UNPROVEN], [*self._lines, ()]
        tensors = [*self._tensors, _NO_TENSOR]
        reach = np.zeros((len(operands), MOST_AXES), np.int32)
        for row, of_axes in self._reaches.items():
            reach[row, : len(of_axes)] = of_axes
        n_fed = np.array([len(operand.fed_outputs) for operand in operands], np.int64)
        operand_columns = CompiledOperands(
            meaning=np.array([operand.meaning for operand in operands], np.uint16),
            tensor=_objects(tensors),
            tensor_number=np.array([tensor.number for tensor in tensors], np.int32),
            bits=np.array([tensor.bits for tensor in tensors], np.uint8),
            size=np.array([tensor.size for tensor in tensors], np.int64),
            lines=_objects(lines),
            source=np.array([hash(of_operand[:1]) for of_operand in lines], np.int64),
            reach=reach,
            first_fed=starts_of_spans(n_fed),
            n_fed=n_fed,
        )
        fed_outputs = np.array([at for operand in operands for at in operand.fed_outputs], np.int32)
        for column in (*call_columns, *operand_columns, fed_outputs):
            column.flags.writeable = False
        return Rows(call_columns, operand_columns, fed_outputs)


NO_ROWS = _RowBuilder().finish()


class _TableBuilder:
    def __init__(self, functions: Sequence[Function]) -> None:
        self._rows, self._stale = _RowBuilder(), stale_lines_in(functions)
        self._names = names_between_functions(functions)
        self._by_type: dict[int, list[Function]] = defaultdict(list)
        for function in functions:
            self._by_type[function.graphtype].append(function)
        self._graphs = {graph.root_func_magic: graph for graph in self._by_type[program_json.GRAPH]}
        self._leaves = {leaf.hash: read_leaf(leaf) for leaf in self._by_type[program_json.LEAF]}

    def _add_root(self, number: int, root: Function) -> Root:
        """Adds the calls of a root function to the rows, and returns its description."""
        graph, steps = self._graphs.get(root.funcmagic, Function()), defaultdict(list)
        for step in graph.operations:
            steps[step.subgraphid].append(step)
        calls = [(call, self._leaves.get(call.calleehash)) for call in root.operations]
        hubs = (call for call, leaf in calls if leaf and leaf.is_hub)
        tensors, at = tensors_of(root, hubs, self._names), loop_line_of(graph)
        lines_of: dict[tuple[int, bool], Lines] = {}
        for call, leaf in calls:
            found = CallLines(steps[call.subgraphid], self._stale, at)
            uses = [(tensor, False) for tensor in call.inputs] + [
                (tensor, True) for tensor in call.outputs
            ]
            in_call = {use: found.of_operand(use[0], write=use[1]) for use in set(uses)}
            infos = [tensors.get(tensor, _NO_TENSOR) for tensor, _ in uses]
            key = number << 32 | call.opmagic & 0xFFFFFFFF
            self._rows.add_call(key, call, leaf, infos, [in_call[use] for use in uses])
            for use, lines in in_call.items():
                lines_of.setdefault(use, lines)
        casts = (
            [
                (tensors.get(cast.tensor, _NO_TENSOR), lines_of.get((cast.tensor, write), ()))
                for cast in of
            ]
            for of, write in ((root.incasts, False), (root.outcasts, True))
        )
        return Root(number, _hash_in(root.hash), at, tuple(casts))

    def build(self) -> KernelTable:
        functions, control = self._by_type[program_json.ROOT], self._by_type[program_json.CONTROL]
        if not functions:
            raise Error("it has no root function, so it is not PyPTO's")
        roots = [(root, self._add_root(number, root)) for number, root in enumerate(functions)]
        times_named = Counter(function.rawname for function in functions)
        bodies = (*control, *self._by_type[program_json.GRAPH])
        loops = (bytes(function.dynamic).decode(errors="replace") for function in control)
        return KernelTable(
            self._rows.finish(),
            n_roots=len(roots),
            by_hash={root.hash: root for _, root in roots},
            by_name={
                function.rawname: root
                for function, root in roots
                if times_named[function.rawname] == 1
            },
            body_lines={body.rawname: at for body in bodies if (at := loop_line_of(body))},
            scalar_arguments=frozenset(scalar_arguments_in("".join(loops))),
        )


def read_table(source: Source) -> KernelTable:
    with naming(source.name):
        return _TableBuilder(program_json.read_functions(source)).build()


def joined_rows(tables: Sequence[KernelTable]) -> Rows:
    """Returns the rows of several kernels as one. Each kernel's roots are numbered on from those of
    the kernels before it."""
    if len(tables) <= 1:
        return tables[0].rows if tables else NO_ROWS
    calls, operands, n_roots, n_operands, n_fed = [], [], 0, 0, 0
    for table in tables:
        of_calls, of_operands, fed_outputs = table.rows
        shifted = of_calls._replace(
            key=of_calls.key + (n_roots << 32), first_operand=of_calls.first_operand + n_operands
        )
        calls.append([column[:-1] for column in shifted])
        operands.append(of_operands._replace(first_fed=of_operands.first_fed + n_fed))
        n_roots += table.n_roots
        n_operands += of_operands.meaning.size
        n_fed += fed_outputs.size
    return Rows(
        CompiledCalls(*map(np.concatenate, zip(*calls, NO_ROWS.calls, strict=True))),
        CompiledOperands(*map(np.concatenate, zip(*operands, strict=True))),
        np.concatenate([table.rows.fed_outputs for table in tables]),
    )
