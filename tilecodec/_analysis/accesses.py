"""The accesses of some tasks by cell, and the search for those that nothing orders."""

from __future__ import annotations

import numpy as np

from tilecodec._analysis.graph import Graph
from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._log.table import TraceTable, positions, with_columns
from tilecodec._run.stretch import Tasks
from tilecodec._words import AccessType

_CELL_BITS = 25  # enough for PyPTO's 20,000,000 cells
_TYPE_BITS, _OP_BITS = 2, 20


def records_by_cell(tasks: Tasks, searched: Array) -> TraceTable:
    """The look-ups and fills of the searched tasks, sorted by `group`, function, type, operation
    and position. A group is one cell under one tag."""
    records = tasks.accesses
    is_usable = (records["slot"] >= 0) & (records["type"] <= AccessType.RD)
    order = np.flatnonzero(searched[records["task_index"]] & is_usable)
    table = keys.joined(records["task_index"], records["slot"])
    order = order[np.lexsort((positions(records)[order], table[order]))]
    # A tag that comes back after the slot had another is a new one.
    generation = np.cumsum(keys.starts_of_runs(table[order], records["tag"][order]))
    cell = generation << _CELL_BITS | records["cell"][order]
    actor = (records["func"].astype(np.int64) << _TYPE_BITS | records["type"]) << _OP_BITS
    actor |= records["op"]
    by_cell = np.lexsort((actor[order], cell))
    records = records.take(order[by_cell])
    group = np.cumsum(keys.starts_of_runs(cell[by_cell]))
    return with_columns(records, group=group, node=keys.instance_keys(records) + records["op"])


def starts_of_accesses(records: TraceTable) -> Array:
    """An operation that both looks a cell up and fills it is one access."""
    return np.flatnonzero(keys.starts_of_runs(records["group"], records["node"], records["type"]))


def unordered(
    records: TraceTable, graph: Graph, *, assume_edges: bool = False
) -> tuple[Array, Array]:
    """Pairs of records, each the first of its access, and a node of each cycle. Tasks with a cycle
    have no pairs. With `assume_edges`, the pairs are those that no missing edge could order."""
    starts = starts_of_accesses(records)
    accesses = {key: records[key][starts] for key in ("group", "func", "type", "node")}
    if assume_edges:
        accesses["node"] = graph.merged(accesses["node"])
        graph = graph.assuming_edges()
    found, cycles = graph.numbered(accesses["node"]).unordered(accesses)
    pairs = starts[found[np.lexsort((found[:, 1], found[:, 0]))]]
    return pairs[~keys.contains(keys.task_of(cycles), records["task_index"][pairs[:, 0]])], cycles
