"""One task's graph, with the records behind its edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._once import once
from tilecodec._run.graph import Graph, Graphs
from tilecodec._run.group import LaunchGroup
from tilecodec._run.operations import LeafCall
from tilecodec._run.origins import ORIGIN_TABLES, Origins
from tilecodec._run.verifying import LAUNCH_TABLES
from tilecodec._trace import keys
from tilecodec._trace.results import Location, Result, location_of
from tilecodec._trace.table import TraceTable
from tilecodec.words import OpId, conflicts, type_name

ACCESS_TABLES = ("fills", "lookups")
VIEW_TABLES = (*ACCESS_TABLES, *ORIGIN_TABLES, "device_tasks")


@dataclass(frozen=True)
class PathEdge(Result):
    """An edge: `target` waits for `source`. `source_is_hub` and `target_is_hub` say if either does
    no work.

    `kind` is "static" inside a function, "lookup" if a look-up of that `slot` and `cell` made it,
    and else "stitched". `at` is its line in the log, or None for a static edge that only the
    program, or another instance, shows.
    """

    source: OpId
    target: OpId
    kind: str
    slot: int | None
    cell: int | None
    target_is_hub: bool
    at: Location | None
    source_is_hub: bool = False


@dataclass(frozen=True)
class SharedCell(Result):
    """A `cell` of a `slot` that two operations both touch, as `first_type` and `second_type`. They
    `conflict` unless both read it or both write it atomically."""

    slot: int
    cell: int
    first_type: str
    second_type: str
    conflict: bool


def shortest_path(graph: Graph, ends: Array) -> list[tuple[int, int]]:
    """Returns the edges of a shortest path between two nodes, in whichever direction there is
    one."""
    numbered = graph.numbered(ends)
    edges = numbered.shortest_path(ends[0], ends[1])
    edges = edges if edges.size else numbered.shortest_path(ends[1], ends[0])
    return list(zip(graph.sources[edges].tolist(), graph.targets[edges].tolist(), strict=True))


def node_of(op: OpId) -> int:
    """Returns an operation's node key in a `TaskView`."""
    return keys.node_key(0, op)


class TaskView:
    """One task's rows and graph."""

    def __init__(
        self, group: LaunchGroup, launch: int, task: int, more_tables: Sequence[str] = ()
    ) -> None:
        tables = (*LAUNCH_TABLES, *VIEW_TABLES, *more_tables)
        self.place = group.stream, launch, task
        self.part = group.task(launch, task, tables).with_replayed_functions()
        self.rows, self.launch = self.part.rows, group.launches[launch]
        self.graph, self.origins = Graphs(group).of(self.part), Origins(self.part)
        self.labels = self.origins.labels
        logged = [self.rows[name] for name in ("edges", "static_edges", "graph_edges")]
        records = (*logged, self.part.topo.edges)
        self._records = [(table, *keys.edge_keys(table)) for table in records]

    def operation(self, node: int) -> LeafCall:
        return self.origins.operations.call_of(node)

    @once
    def has_all_edges(self) -> bool:
        return bool(self.part.completeness.has_all_edges(self.graph.open_functions).all())

    def waiting_on(self, node: int) -> list[int]:
        """Returns all operations that wait on a node, its direct successors first."""
        waiting = self.graph.numbered(np.array([node])).descendants(node)
        is_next = np.isin(waiting, self.graph.targets[self.graph.sources == node])
        return [*waiting[is_next].tolist(), *waiting[~is_next].tolist()]

    def require(self, op: OpId, where: str) -> None:
        """Raises if the task is known to lack this operation, or if the log cannot tell its tasks
        apart. The message begins with `where`."""
        graphs, ran = self.rows["graphs"], self.part.topo.ops
        if self.part.task[0] < 0 and keys.distinct(graphs["func"]).size < graphs.n_rows:
            cause = "this log does not number its tasks, so their graphs cannot be told apart"
            raise Error(f"{where}: {cause}")
        sizes = graphs["ops_seen"][graphs["complete"] & (graphs["func"] == op.func)].tolist()
        sizes = sizes or (ran["op"][ran["func"] == op.func] + 1).tolist()
        if not sizes and (listed := self.launch.operations(self.labels.key(node_of(op)))):
            sizes = [len(listed)]
        if sizes and op.op >= max(sizes):
            task = self.part.task[0]
            raise Error(f"{where}: function {op.func} of task {task} has no operation {op.op}")

    def edge(self, source: int, target: int) -> PathEdge:
        """Returns an edge with what the first record of it tells."""
        ends = keys.op_of(source), keys.op_of(target)
        kind = "static" if ends[0].func == ends[1].func else "stitched"
        slot = cell = at = None
        for table, sources, targets in self._records:
            rows = np.flatnonzero((sources == source) & (targets == target))
            if not rows.size:
                continue
            record = keys.row_of(table, rows[0])
            if isinstance(table, TraceTable):
                at = location_of(table, rows[0])
            else:
                at = Location(self.part.topo.name, record["line"])
            if record.get("slot", -1) >= 0:
                kind, slot = "lookup", record["slot"]
                cell = record["cell"] if record["cell"] >= 0 else None
            break
        hubs = self.operation(source).is_hub, self.operation(target).is_hub
        return PathEdge(*ends, kind, slot, cell, hubs[1], at, hubs[0])

    def accesses(self, op: OpId) -> list[tuple[int, ...]]:
        """Returns the slot, the cell, the tag and the type of each access that an operation
        makes."""
        table = self.part.accesses
        of_op = table.take((table["func"] == op.func) & (table["op"] == op.op))
        return keys.distinct_rows(of_op, "slot", "cell", "tag", "type")

    def shared(self, first: OpId, second: OpId) -> list[SharedCell]:
        """Returns the cells that both operations touch."""
        types_of: dict[tuple[int, ...], list[int]] = {}
        for slot, cell, tag, kind in self.accesses(second):
            types_of.setdefault((slot, cell, tag), []).append(kind)
        return [
            SharedCell(slot, cell, type_name(kind), type_name(other), conflicts(kind, other))
            for slot, cell, tag, kind in self.accesses(first)
            for other in types_of.get((slot, cell, tag), ())
        ]

    def doubt(self, ends: Array) -> str | None:
        """Returns why the lack of a path between `ends` proves nothing, or None if it does prove
        that they are unordered."""
        completeness = self.part.completeness
        if completeness.is_dumped.any():
            return None
        if losses := completeness.first_losses():
            return f"records are lost: {losses[0]}"
        if completeness.may_lack_stitches.any():
            return "the logger cut a task graph, and this log has no other record of its edges"
        merged = self.graph.merged(ends)
        if merged[0] == merged[1] or shortest_path(self.graph.assuming_edges(), merged):
            doubt = "a task graph is cut or missing, and an edge inside its function may order them"
            return f"{doubt}; the program or dyn_topo.txt would tell"
        return None


def edge_origin(edge: PathEdge) -> str:
    cell = "unknown" if edge.cell is None else edge.cell
    return f"look-up of slot {edge.slot}, cell {cell}" if edge.kind == "lookup" else edge.kind
