"""Replay of fills, order in a graph, and overlaps of operands."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native import binding
from tilecodec._native.binding import CData, call, ffi, lib, new_vec, pointer, structs, vec_items
from tilecodec._native.cells import Capacity, explain_capacity, layout_of
from tilecodec._native.log import COPIED_COLUMNS

STEP = binding.dtype_of("tc_step")
STEP_KINDS = {
    name: kind for kind, name in enumerate(binding.enum_names("tc_step_kind", "TC_STEP_"))
}
#: The bits of an operand's access.
WRITES: int = lib.TC_WRITES
ATOMIC: int = lib.TC_ATOMIC
IGNORED: int = lib.TC_IGNORED
AXIS_COLUMNS = ("offset", "valid", "raw")
BOX_COLUMNS = ("base", "size", "first_axis", "rank", "bits", "anywhere")
_BOX_AXES: int = lib.TC_BOX_AXES
_PAIR = binding.dtype_of("tc_pair")


class TableState(NamedTuple):
    """What the steps so far tell of one slot. The `began` counts are of cells that were shown
    before anything touched them."""

    capacity: Capacity
    n_cells: int
    began_unset: int
    began_all_ones: int
    began_otherwise: int
    has_loss: bool


class ReplayedTables:
    """The tables of the launch that the last step belonged to."""

    def __init__(self) -> None:
        self._native = binding.owned(lib.tc_replay_new(), lib.tc_replay_free)

    def run(self, steps: Array, n_wanted: int, rows: Mapping[str, Mapping[str, Array]]) -> Array:
        """Applies the first steps, and gives each contradiction's `step`, `cell`, the meta words
        `replayed` and `shown`, and `may_be_loss`. `rows` has the cells and ops of the steps."""
        cells, ops = (
            {key: pointer(rows[name][key]) for key in COPIED_COLUMNS[name]}
            for name in ("cells", "ops")
        )
        columns = ffi.new("tc_cell_columns *", cells), ffi.new("tc_op_columns *", ops)
        found = new_vec()
        given = structs("tc_step", steps), steps.size, n_wanted
        call(lib.tc_replay_run, self._native, *given, *columns, found)
        return vec_items(found, "tc_contradiction")

    def state(self, slot: int) -> TableState:
        summary = ffi.new("tc_replay_summary *")
        lib.tc_replay_summarise(self._native, slot, summary)
        rest = (getattr(summary, name) for name in TableState._fields[1:])
        return TableState(tuple(summary.layout.capacity), *rest)

    def mark_known(self, slot: int, known: Array) -> None:
        """Sets or clears the flag of each cell that a step named."""
        lib.tc_replay_known(self._native, slot, known.size, pointer(known, writable=True))

    def export(self, slot: int, capacity: Capacity, first: int, words: Array) -> None:
        """Writes the known cells from `first` on over `words`."""
        cells = layout_of(capacity), first, words.size // (1 + sum(capacity))
        target = pointer(words, writable=True)
        call(lib.tc_replay_export, self._native, slot, *cells, target, explain=explain_capacity)


def _int64s(values: Array) -> CData:
    return pointer(np.ascontiguousarray(values, np.int64))


def _uint32s(values: Array | None) -> CData:
    return ffi.NULL if values is None else pointer(values.astype(np.uint32))


def _as_pairs(pairs: Array) -> CData:
    return structs("tc_pair", np.ascontiguousarray(pairs, np.uint32).reshape(-1).view(_PAIR))


def _pairs_in(vec: CData) -> Array:
    return vec_items(vec, "uint32_t").reshape(-1, 2).astype(np.int64)


class Boxes:
    """Operands with a `base`, a `size`, and `rank` of the `axes` from their `first_axis` on. Each
    has the `bits` of its elements or 0, and may be `anywhere` in its tensor.

    Without the width of its elements, an operand can be compared only with one that has the same
    base and as many elements. With `assume_overlap`, others overlap if they would with some width.
    """

    def __init__(self, operands: Mapping[str, Array], axes: Mapping[str, Array]) -> None:
        first_axes, count = operands["first_axis"], operands["rank"].size
        if count and (
            first_axes.min() < 0 or (first_axes + operands["rank"]).max() > axes["raw"].size
        ):
            raise ValueError("an operand's axes are not in the table")
        columns = {key: operands[key] for key in BOX_COLUMNS}
        self._fields = binding.column_pointers("tc_operands", {**columns, **axes})
        self._fields |= {"count": count}

    def native(self, access: CData, assume_overlap: bool) -> CData:
        fields = {"access": access, "assume_overlap": assume_overlap}
        return ffi.new("tc_operands *", self._fields | fields)

    def element_bits(self) -> Array:
        """As `tc_element_bits` gives them."""
        bits = np.empty(self._fields["count"], np.uint8)
        lib.tc_element_bits(self.native(ffi.NULL, False), pointer(bits, writable=True))
        return bits

    def shared(self, pairs: Array, *, assume_overlap: bool) -> tuple[Array, Array]:
        """Whether each pair shares a byte, and for each axis of its first operand the start and the
        end of a box around what they share."""
        shares, bounds = np.zeros(len(pairs), bool), np.zeros((len(pairs), _BOX_AXES, 2), np.int64)
        given = _as_pairs(pairs)
        found = pointer(shares, writable=True), pointer(bounds, writable=True)
        lib.tc_shared_boxes(self.native(ffi.NULL, assume_overlap), given, len(pairs), *found)
        return shares, bounds

    def concurrent(
        self, access: Array, groups: Array, steps: Array, limit: int, *, assume_overlap: bool
    ) -> Array:
        """Up to `limit` pairs for each group that conflict and share a byte, in different steps.
        Operands are sorted by group and then by step."""
        pairs, kinds = new_vec(), pointer(access)
        operands = self.native(kinds, assume_overlap), _int64s(groups), _int64s(steps)
        call(lib.tc_find_concurrent, *operands, limit, pairs)
        return _pairs_in(pairs)


class OverlapCounts(NamedTuple):
    """As `tc_count_overlaps` gives them."""

    examples: Array
    counts: Array
    involved: Array
    cycles: Array


class Suspects(NamedTuple):
    """The fields of `tc_part` that Python works out."""

    possible_access: Array
    certain_access: Array
    tasks: Array
    steps: Array
    nodes: Array
    fullest_nodes: Array
    kinds: Array
    teams: Array
    is_judged: Array
    may_tolerate: Array
    most_pairs: int
    possible: Array


class Judgement(NamedTuple):
    """As `tc_judgement`."""

    certain: Array
    examples: Array
    doubts: Array
    doubt_examples: Array
    has_too_many_pairs: Array


class Measures(NamedTuple):
    """For each node, the weight of the heaviest path into it and that path's last edge or -1; a
    node of each cycle; and for each edge, whether others imply it."""

    depths: Array
    arrivals: Array
    cycles: Array
    implied: Array


class NumberedGraph:
    """Edges between any integers. `nodes` is sorted, and has every end of an edge."""

    def __init__(self, nodes: Array, sources: Array, targets: Array) -> None:
        self.nodes = nodes
        self._ends = pointer(self._numbers(sources)), pointer(self._numbers(targets))
        self._native: CData = ffi.new("tc_graph *", (nodes.size, sources.size, *self._ends))

    def _find(self, nodes: Array) -> Array | None:
        places = np.empty(nodes.size, np.uint32)
        given = _int64s(self.nodes), self.nodes.size, _int64s(nodes), nodes.size
        return places if lib.tc_find_places(*given, pointer(places, writable=True)) else None

    def has(self, nodes: Array) -> bool:
        return self._find(nodes) is not None

    def _numbers(self, nodes: Array) -> Array:
        if (places := self._find(nodes)) is None:
            raise ValueError("a node is not in the graph")
        return places

    def _places(self, nodes: Array) -> CData:
        return pointer(self._numbers(nodes))

    def unordered(self, accesses: Mapping[str, Array]) -> tuple[Array, Array]:
        """Pairs of conflicting accesses that no path orders, and a node of each cycle. Accesses
        have a `node` and a `type`, and are sorted by `group` and then by `func`."""
        packed = np.zeros(accesses["node"].size, binding.dtype_of("tc_access"))
        for key in ("group", "func", "type"):
            packed[key] = accesses[key]
        packed["node"] = self._numbers(accesses["node"])
        pairs, cycles = new_vec(), new_vec()
        given = structs("tc_access", packed), packed.size
        call(lib.tc_find_unordered, self._native, *given, pairs, cycles)
        return _pairs_in(pairs), self.nodes[vec_items(cycles, "uint32_t")]

    def overlaps(
        self, boxes: Boxes, access: Array, groups: Array, steps: Array, nodes: Array, limit: int
    ) -> tuple[Array, Array]:
        """As `Boxes.concurrent` with `assume_overlap`, for operands whose nodes no path orders;
        and a node of each cycle. Pairs that follow from others are left out."""
        pairs, cycles, accesses = new_vec(), new_vec(), pointer(access)
        operands = boxes.native(accesses, True), _int64s(groups), _int64s(steps)
        graph = self._native, self._places(nodes)
        call(lib.tc_find_overlaps, *operands, *graph, ffi.NULL, limit, pairs, cycles)
        return _pairs_in(pairs), self.nodes[vec_items(cycles, "uint32_t")]

    def count_overlaps(
        self,
        boxes: Boxes,
        access: Array,
        groups: Array,
        steps: Array,
        nodes: Array,
        kinds: Array | None,
        *,
        assume_overlap: bool,
    ) -> OverlapCounts:
        """The earliest pair of each two kinds of operand, in order, and how many there are."""
        pairs, counts, cycles = new_vec(), new_vec(), new_vec()
        involved = np.zeros(access.size, bool)
        accesses = pointer(access)
        operands = boxes.native(accesses, assume_overlap), _int64s(groups), _int64s(steps)
        graph = self._native, self._places(nodes), _uint32s(kinds)
        found = pairs, counts, pointer(involved, writable=True), cycles
        call(lib.tc_count_overlaps, *operands, *graph, *found)
        examples, in_cycles = _pairs_in(pairs), self.nodes[vec_items(cycles, "uint32_t")]
        order = np.lexsort(examples.T[::-1])
        return OverlapCounts(
            examples[order], vec_items(counts, "int64_t")[order], involved, in_cycles
        )

    def judge(
        self, fullest: NumberedGraph, task_of_node: Array, boxes: Boxes, suspects: Suspects
    ) -> Judgement:
        """`fullest` has the same nodes, and all edges that this one may lack."""
        pairs = [new_vec() for _ in Judgement._fields[:-1]]
        has_too_many_pairs = np.zeros(suspects.is_judged.size, bool)
        possible = pointer(suspects.possible_access)
        fields = {
            "operands": boxes.native(possible, True),
            "certain_access": pointer(suspects.certain_access),
            "tasks": _int64s(suspects.tasks),
            "steps": _int64s(suspects.steps),
            "nodes": self._places(suspects.nodes),
            "fullest_nodes": self._places(suspects.fullest_nodes),
            "kinds": _uint32s(suspects.kinds),
            "teams": _uint32s(suspects.teams),
            "graph": self._native,
            "fullest_graph": fullest._native,
            "task_of_node": _int64s(task_of_node),
            "n_tasks": suspects.is_judged.size,
            "is_judged": pointer(suspects.is_judged),
            "may_tolerate": pointer(suspects.may_tolerate),
            "most_pairs": suspects.most_pairs,
            "possible": _as_pairs(suspects.possible),
            "n_possible": len(suspects.possible),
        }
        found = [*pairs, pointer(has_too_many_pairs, writable=True)]
        call(lib.tc_judge, ffi.new("tc_part *", fields), ffi.new("tc_judgement *", found))
        return Judgement._make([*map(_pairs_in, pairs), has_too_many_pairs])

    def shortest_path(self, start: int, goal: int) -> Array:
        """The indices of its edges; none if there is no path."""
        edges = new_vec()
        call(lib.tc_shortest_path, self._native, *self._numbers(np.array([start, goal])), edges)
        return vec_items(edges, "uint32_t")

    def _measure(self, counted: Array, implied: CData) -> tuple[Array, Array, Array]:
        depths, arrivals = np.zeros((2, self.nodes.size), np.int64)
        weights = pointer(np.broadcast_to(counted, self.nodes.shape).astype(np.uint8))
        found, cycles = (pointer(column, writable=True) for column in (depths, arrivals)), new_vec()
        call(lib.tc_measure_graph, self._native, weights, *found, implied, cycles)
        return depths, arrivals, self.nodes[vec_items(cycles, "uint32_t")]

    def measure(self, counted: Array) -> Measures:
        """The `counted` nodes weigh 1, and the others nothing. No edge may be there twice."""
        implied = np.zeros(self._native.n_edges, bool)
        return Measures(*self._measure(counted, pointer(implied, writable=True)), implied)

    def descendants(self, node: int) -> Array:
        is_start = self.nodes == node
        depths, _, _ = self._measure(is_start, ffi.NULL)
        found: Array = self.nodes[(depths > 0) & ~is_start]
        return found
