"""Finds accesses to one cell that nothing orders, and why the runtime made no edge."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.verdict.entries import UnorderedPair, hazard_of
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.unknowns import unknown_at
from tilecodec._native.log import OUTCOMES
from tilecodec._run.graph import Graph
from tilecodec._run.origins import Origins
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.results import Location, locations_of
from tilecodec._trace.row_types import PerTask
from tilecodec._trace.table import TraceTable, positions, with_columns
from tilecodec._trace.task_rows import FILL
from tilecodec.tables._desc import element_range
from tilecodec.words import AccessType, OpId

_CELL_BITS = 25  # enough for PyPTO's 20,000,000 cells
_TYPE_BITS, _OP_BITS = 2, 20


def is_in_cell(records: TraceTable) -> Array:
    """Returns for each look-up or fill, whether its slot and its type are known."""
    is_known: Array = (records["slot"] >= 0) & (records["type"] <= AccessType.RD)
    return is_known


def records_by_cell(part: Part, searched: PerTask) -> TraceTable:
    """Returns the look-ups and fills of the searched tasks, sorted by `group`, function, type,
    operation and position. A group is one cell under one tag."""
    records = part.accesses
    order = np.flatnonzero(searched[records["task_index"]] & is_in_cell(records))
    table = keys.joined(records["task_index"], records["slot"])
    order = order[np.lexsort((positions(records)[order], table[order]))]
    # A tag that comes back after the slot had another is a new one.
    generation = np.cumsum(keys.differs_from_previous(table[order], records["tag"][order]))
    cell = generation << _CELL_BITS | records["cell"][order]
    actor = (records["func"].astype(np.int64) << _TYPE_BITS | records["type"]) << _OP_BITS
    actor |= records["op"]
    by_cell = np.lexsort((actor[order], cell))
    records = records.take(order[by_cell])
    group = np.cumsum(keys.differs_from_previous(cell[by_cell]))
    return with_columns(records, group=group, node=keys.instance_keys(records) + records["op"])


def starts_of_accesses(records: TraceTable) -> Array:
    """Returns the first record of each access. An operation that both looks a cell up and fills it
    is one access."""
    return np.flatnonzero(
        keys.differs_from_previous(records["group"], records["node"], records["type"])
    )


def unordered(records: TraceTable, graph: Graph, *, assume_edges: bool = False) -> Array:
    """Returns the pairs of conflicting accesses that no path orders, each access as its first
    record. Tasks with a cycle have none. With `assume_edges`, only pairs that no missing edge could
    order count."""
    starts = starts_of_accesses(records)
    accesses = {key: records[key][starts] for key in ("group", "func", "type", "node")}
    if assume_edges:
        accesses["node"] = graph.merged(accesses["node"])
        graph = graph.assuming_edges()
    found, cycles = graph.numbered(accesses["node"]).unordered(accesses)
    pairs = starts[found[np.lexsort((found[:, 1], found[:, 0]))]]
    return pairs[~keys.contains(keys.task_of(cycles), records["task_index"][pairs[:, 0]])]


class _Side(NamedTuple):
    """One access of an unordered pair. `filled`, `looked_up` and `found_stale_tag` say what any
    operation of its function did to the cell with that type, because a hub looks up for the
    operations behind it."""

    op: OpId
    function: str | None
    is_hub: bool
    at: Location
    reads: bool
    filled: bool
    looked_up: bool
    found_stale_tag: bool


def _cause(first: _Side, second: _Side) -> str:
    """Returns the key of `CAUSES` that says why the runtime made no edge."""
    if not first.filled:
        return "reads_not_recorded" if first.reads else "write_not_recorded"
    if not second.looked_up:
        return "lookup_skipped"
    return "stale_tag" if second.found_stale_tag else "edge_absent"


def _any_in_span(starts: Array, flags: Array) -> Array:
    """Returns for each row whether any row of its span has the flag. Spans begin at `starts`."""
    return np.repeat(np.logical_or.reduceat(flags, starts), np.diff(starts, append=flags.size))


def _sides_of(origins: Origins, records: TraceTable, rows: Array) -> dict[int, _Side]:
    """Returns the accesses that begin at these rows of `records`, which are sorted by cell."""
    is_fill, nodes = records["outcome"] == FILL, records["node"][rows]
    is_new_function = keys.differs_from_previous(records["group"], records["func"], records["type"])
    flags = is_fill, ~is_fill, records["outcome"] == OUTCOMES.index("stale_tag")
    in_function = [_any_in_span(np.flatnonzero(is_new_function), flag)[rows] for flag in flags]
    # The log shows a hub as a look-up whose fill is another operation's.
    seems_hub = in_function[0] & ~_any_in_span(starts_of_accesses(records), is_fill)[rows]
    sides = map(
        _Side,
        map(keys.op_of, nodes.tolist()),
        map(origins.labels.function, nodes.tolist()),
        origins.operations.are_hubs(nodes, seems_hub).tolist(),
        locations_of(records, rows),
        (records["type"][rows] == AccessType.RD).tolist(),
        *(flag.tolist() for flag in in_function),
    )
    return dict(zip(rows.tolist(), sides, strict=True))


def describe(
    part: Part, origins: Origins, records: TraceTable, pairs: Array
) -> Iterator[UnorderedPair]:
    """Yields an `UnorderedPair` for each pair of rows of `records`, which are sorted by cell."""
    sides, range_of = (
        _sides_of(origins, records, keys.distinct(pairs.ravel())),
        cache(element_range),
    )
    cells = (records[key][pairs[:, 0]] for key in ("task_index", "slot", "tag", "cell"))
    columns = np.stack([*pairs.T, *cells, positions(records)[pairs[:, 1]]], axis=1)
    for first_row, second_row, index, slot, tag, cell, position in columns.tolist():
        first, second, launch = sides[first_row], sides[second_row], part.launches[index]
        yield UnorderedPair(
            *part.place(index),
            slot=slot,
            tag=tag,
            cell=cell,
            second_task=int(part.task[index]),
            hazard=hazard_of(not first.reads, not second.reads),
            first=first.op,
            second=second.op,
            cause=_cause(first, second),
            tensor=launch.slot_names.get(slot),
            plain_tensor=launch.kernel.files.mapped_slot_names.get(slot) or f"slot {slot}",
            elements=range_of(launch.desc(slot, position), cell),
            first_function=first.function,
            second_function=second.function,
            first_is_hub=first.is_hub,
            second_is_hub=second.is_hub,
            first_at=first.at,
            second_at=second.at,
        )


class CellSearch(NamedTuple):
    """What the search of a part's cells found. Each of the `pairs` comes with the index of its
    task. A task `has_bad_graph` if it may lack an edge that the runtime did make."""

    pairs: list[tuple[int, UnorderedPair]]
    searched: PerTask
    has_bad_graph: PerTask


def _has_unconfirmed_edge(part: Part, found: list[tuple[int, UnorderedPair]]) -> PerTask:
    """Returns for each task whether a pair rests on a missing edge that no second record confirms.
    Only with that is a look-up without its edge the runtime's fault."""
    graphs = part.rows["graphs"]
    cut = graphs.take(~graphs["complete"] & ~part.completeness.is_dumped[graphs["task_index"]])
    sources = zip(cut["task_index"].tolist(), cut["func"].tolist(), strict=True)
    whole_ops = dict(zip(sources, (cut["ops_seen"] - 1).tolist(), strict=True))
    doubted = np.zeros(part.task.size, bool)
    for index, pair in found:
        is_cut = pair.first.op >= whole_ops.get((index, pair.first.func), math.inf)
        doubted[index] |= is_cut and pair.cause == "edge_absent"
    return PerTask(doubted)


def search_cells(
    part: Part, origins: Origins, graph: Graph, wanted: PerTask, result: CheckResult
) -> CellSearch:
    """Returns the unordered pairs in the wanted tasks, which must have no cycle. Those that are in
    doubt go into the result as unknowns."""
    searched, doubted = PerTask(wanted.copy()), PerTask(np.zeros(wanted.size, bool))
    if not wanted.any():
        return CellSearch([], searched, doubted)
    records = records_by_cell(part, searched)
    task_indices = records["task_index"]
    pairs = unordered(records, graph)
    if pairs.size:
        is_unsure = part.completeness.may_lack_stitches[task_indices[pairs[:, 0]]]
        for index in keys.distinct(task_indices[pairs[is_unsure, 0]]).tolist():
            result.unknown.append(unknown_at(part.place(index), "cut_stitches"))
            searched[index] = False
        pairs = pairs[~is_unsure]
    if pairs.size and graph.open_functions.size:
        certain = unordered(records, graph, assume_edges=True)
        certain = certain[searched[task_indices[certain[:, 0]]]]
        is_unsure = ~keys.contains(records["group"][certain[:, 0]], records["group"][pairs[:, 0]])
        for index in keys.distinct(task_indices[pairs[is_unsure, 0]]).tolist():
            result.unknown.append(unknown_at(part.place(index), "cut_graph"))
        pairs = certain
    found = []
    if pairs.size:
        indices = task_indices[pairs[:, 0]]
        found = list(zip(indices.tolist(), describe(part, origins, records, pairs), strict=True))
        doubted = _has_unconfirmed_edge(part, found)
        for index in np.flatnonzero(doubted).tolist():
            result.unknown.append(unknown_at(part.place(index), "unconfirmed_edge"))
        found = [(index, pair) for index, pair in found if not doubted[index]]
        searched &= ~doubted
    return CellSearch(found, searched, doubted)
