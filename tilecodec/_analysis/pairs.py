"""Finds the unordered pairs in some tasks of a launch, and their causes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from tilecodec._analysis.graph import Graph, Labels, LaunchContext, NumberedGraph
from tilecodec._analysis.results import Location, UnorderedPair
from tilecodec._binding import Array, CData, call, lib, new_vec, struct_dtype, structs, vec_view
from tilecodec._errors import Error
from tilecodec._tables.desc import TableDesc, element_range
from tilecodec._tables.table import OpId
from tilecodec._trace import keys
from tilecodec._trace.replay import table_words
from tilecodec._trace.schema import Tables
from tilecodec._trace.table import positions
from tilecodec._words import AccessType

_SHARED = ("task", "slot", "cell", "type", "tag", "func", "op", "file", "line")


class _Side(NamedTuple):
    op: OpId
    function: str | None
    is_hub: bool
    at: Location


class CycleError(Error):
    def __init__(self, node: int) -> None:
        super().__init__(f"operation {OpId(*keys.split_key(node))} depends on itself")
        self.node = node


class Accesses:
    """The look-ups and fills of some tasks, sorted by cell and then by function.

    An operation that does both to a cell is one access.
    """

    def __init__(self, rows: Tables, tasks: Array) -> None:
        lookups, fills = rows["lookups"], rows["fills"]
        columns = {key: np.concatenate([lookups[key], fills[key]]) for key in _SHARED}
        columns["position"] = np.concatenate([positions(lookups), positions(fills)])
        columns["filled"] = np.arange(lookups.n_rows + fills.n_rows) >= lookups.n_rows
        columns["stale"] = np.concatenate(
            [lookups["outcome"] == lib.TC_OUTCOME_STALE_TAG, np.zeros(fills.n_rows, bool)]
        )
        order = np.flatnonzero(
            keys.contains(tasks, columns["task"])
            & (columns["slot"] >= 0)
            & (columns["type"] <= AccessType.RD)
        )
        self.count = order.size

        table = columns["task"].astype(np.int64) << 32 | columns["slot"]
        order = order[np.lexsort((columns["position"][order], table[order]))]
        # A tag that comes back after the slot had another is a new one.
        generation = np.cumsum(keys.starts_of_runs(table[order], columns["tag"][order]))
        cell = generation << 25 | columns["cell"][order]
        who = (
            columns["func"][order].astype(np.int64) << 2 | columns["type"][order]
        ) << 20 | columns["op"][order]
        by_cell = np.lexsort((who, cell))
        order, cell, who = order[by_cell], cell[by_cell], who[by_cell]

        first = np.flatnonzero(keys.starts_of_runs(cell, who))
        self.columns = {key: column[order[first]] for key, column in columns.items()}
        self.nodes = keys.node_keys(self.columns["task"], self.columns["func"], self.columns["op"])
        self.groups = np.cumsum(keys.starts_of_runs(cell[first]))
        self._order, self._all, self._first = order, columns, first
        # A hub looks up for the operations of its function, so causes are judged per function.
        self._function_runs = np.cumsum(keys.starts_of_runs(cell, who >> 20)) - 1

    def unordered(self, graph: Graph, *, assume_edges: bool = False) -> Array:
        """Pairs of indices. With `assume_edges`, those that no missing edge could order."""
        ends = [graph.sources, graph.targets, self.nodes]
        if assume_edges:
            ends = list(map(graph.merged, ends))
        numbered = NumberedGraph(*ends)
        accesses = np.zeros(self.nodes.size, struct_dtype("tc_access"))
        accesses["group"], accesses["node"] = self.groups, numbered.number(ends[2])
        accesses["func"], accesses["type"] = self.columns["func"], self.columns["type"]
        found = new_vec()

        def explain(_status: int, cycle: CData) -> str:
            raise CycleError(int(numbered.nodes[cycle.position]))

        call(
            lib.tc_find_unordered,
            numbered.native,
            structs("tc_access", accesses),
            accesses.size,
            found,
            explain=explain,
        )
        pairs = vec_view(found, np.uint32).reshape(-1, 2).astype(np.int64)
        return np.take(pairs, np.lexsort((pairs[:, 1], pairs[:, 0])), axis=0)

    def _in_function(self, flags: Array) -> Array:
        """For each access, whether any of its function's like it in that cell has the flag."""
        counts = np.bincount(self._function_runs, flags[self._order])
        flagged: Array = counts[self._function_runs[self._first]] > 0
        return flagged

    def describe(
        self, pairs: Array, rows: Tables, context: LaunchContext, stream: int, launch: int
    ) -> Iterator[UnorderedPair]:
        if not pairs.size:
            return
        filled, looked_up, stale = map(
            self._in_function, (self._all["filled"], ~self._all["filled"], self._all["stale"])
        )
        fills_itself = np.logical_or.reduceat(self._all["filled"][self._order], self._first)
        labels, columns, files = Labels(context, rows), self.columns, rows["fills"].names["file"]

        slot_names = context.files.slot_names

        @cache
        def desc_of(slot: int, task: int) -> TableDesc | None:
            end = int(columns["position"][columns["task"] == task].max())
            return context.files.desc(slot, table_words(rows, slot, end))

        def about(access: int) -> _Side:
            node = int(self.nodes[access])
            hub = labels.is_hub(node)
            # The log alone shows a hub as a look-up whose fill is another operation's.
            hub = bool(filled[access] and not fills_itself[access]) if hub is None else hub
            at = Location(files[columns["file"][access]], int(columns["line"][access]))
            return _Side(OpId(*keys.split_key(node)), labels.function(node), hub, at)

        for first, second in pairs.tolist():
            task, slot, tag, cell = (
                int(columns[key][first]) for key in ("task", "slot", "tag", "cell")
            )
            reads = columns["type"][[first, second]] == AccessType.RD
            if not filled[first]:
                cause = "reads_not_recorded" if reads[0] else "write_not_recorded"
            else:
                cause = (
                    "lookup_skipped"
                    if not looked_up[second]
                    else "stale_tag"
                    if stale[second]
                    else "edge_absent"
                )
            desc = desc_of(slot, task)
            elements = (
                element_range(desc, cell)
                if desc and cell < desc.n_cells and min(desc.cell_shape) > 0
                else None
            )
            a, b = about(first), about(second)
            yield UnorderedPair(
                stream=stream,
                launch=launch,
                task=task,
                slot=slot,
                tag=tag,
                cell=cell,
                hazard="WAR" if reads[0] else "RAW" if reads[1] else "WAW",
                first=a.op,
                second=b.op,
                cause=cause,
                tensor=slot_names.get(slot),
                elements=elements,
                first_function=a.function,
                second_function=b.function,
                first_is_hub=a.is_hub,
                second_is_hub=b.is_hub,
                first_at=a.at,
                second_at=b.at,
            )
