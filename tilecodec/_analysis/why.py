"""Why one operation runs after another, or that nothing makes it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tilecodec._analysis import evidence
from tilecodec._analysis.graph import Graph, Labels, LaunchContext, NumberedGraph, is_release_02
from tilecodec._analysis.results import Location, Result, location_of
from tilecodec._analysis.scope import as_trace, context_of, only_one
from tilecodec._arrays import as_int
from tilecodec._binding import Array, call, lib, new_vec, vec_view
from tilecodec._errors import Error
from tilecodec._tables.table import OpId
from tilecodec._trace import keys
from tilecodec._trace.discovery import Paths
from tilecodec._trace.schema import RowFilter, Tables
from tilecodec._trace.trace import Trace
from tilecodec._words import conflicts, type_name


@dataclass(frozen=True)
class PathEdge(Result):
    """`kind` is "static" inside a function, "lookup" if a look-up made it, else "stitched".
    `at` is None for a static edge that only the program, or another instance, shows."""

    source: OpId
    target: OpId
    kind: str
    slot: int | None
    cell: int | None
    target_is_hub: bool
    at: Location | None


@dataclass(frozen=True)
class SharedCell(Result):
    slot: int
    cell: int
    first_type: str
    second_type: str
    conflict: bool


@dataclass(frozen=True)
class Explanation(Result):
    """`path` is a shortest one, in whichever direction there is one. Without a path, `ordered` is
    False, or None if evidence is missing; `doubt` then says which."""

    stream: int
    launch: int
    task: int
    first: OpId
    second: OpId
    first_function: str | None
    second_function: str | None
    ordered: bool | None
    path: list[PathEdge]
    shared: list[SharedCell]
    doubt: str | None


def _shortest_path(sources: Array, targets: Array, ends: Array) -> list[tuple[int, int]]:
    numbered = NumberedGraph(sources, targets, ends)
    first, second = numbered.number(ends).tolist()
    for start, goal in ((first, second), (second, first)):
        found = new_vec()
        call(lib.tc_shortest_path, numbered.native, start, goal, found)
        if edges := vec_view(found, np.uint32).tolist():
            return [(int(sources[edge]), int(targets[edge])) for edge in edges]
    return []


class TaskView:
    """One task's rows and graph."""

    def __init__(self, trace: Trace, stream: int, launch: int, task: int) -> None:
        self.task = task
        self.rows: Tables = trace._rows("why", stream=stream, launch=launch, task=task)
        self.context: LaunchContext = context_of(trace, stream, launch)
        self.graph: Graph = self.context.graph(self.rows)
        self.labels = Labels(self.context, self.rows)
        self._logged = {
            name: keys.edge_keys(self.rows[name])
            for name in ("edges", "static_edges", "graph_edges")
        }
        self._topo = self.context.topo_of(np.array([task]))

    def node(self, op: OpId) -> int:
        return int(keys.node_keys(self.task, op.func, op.op))

    def has(self, op: OpId) -> bool:
        """False only if the function's operations are known, and this is not one."""
        graphs, program = self.rows["graphs"], self.context.files.program
        own, key = graphs["complete"] & (graphs["func"] == op.func), self.labels.key(self.node(op))
        if own.any():
            return bool(op.op < graphs["ops_seen"][own].max())
        return not (program and 0 <= key < len(program.functions)) or op.op < len(
            program.functions[key].operations
        )

    def edge(self, source: int, target: int) -> PathEdge:
        ends = OpId(*keys.split_key(source)), OpId(*keys.split_key(target))
        kind, hub = (
            "static" if ends[0].func == ends[1].func else "stitched",
            bool(self.labels.is_hub(target)),
        )
        for name, (sources, targets) in self._logged.items():
            table = self.rows[name]
            for row in np.flatnonzero((sources == source) & (targets == target))[:1]:
                if name != "edges" or table["slot"][row] < 0:
                    return PathEdge(*ends, kind, None, None, hub, location_of(table, row))
                cell = int(table["cell"][row])
                return PathEdge(
                    *ends,
                    "lookup",
                    int(table["slot"][row]),
                    cell if cell >= 0 else None,
                    hub,
                    location_of(table, row),
                )
        if self._topo:
            sources, targets = keys.edge_keys(self._topo.edges)
            for line in self._topo.edges["line"][(sources == source) & (targets == target)][:1]:
                return PathEdge(*ends, kind, None, None, hub, Location(self._topo.name, int(line)))
        return PathEdge(*ends, kind, None, None, hub, None)

    def _accesses(self, op: OpId) -> set[tuple[int, int, int, int]]:
        found: set[tuple[int, int, int, int]] = set()
        for table in (self.rows["lookups"], self.rows["fills"]):
            own = table.take((table["func"] == op.func) & (table["op"] == op.op))
            found.update(
                zip(*(own[key].tolist() for key in ("slot", "cell", "tag", "type")), strict=True)
            )
        return found

    def shared(self, first: OpId, second: OpId) -> list[SharedCell]:
        types_of: dict[tuple[int, ...], list[int]] = {}
        for access in sorted(self._accesses(second)):
            types_of.setdefault(access[:3], []).append(access[3])
        return [
            SharedCell(slot, cell, type_name(kind), type_name(other), conflicts(kind, other))
            for slot, cell, tag, kind in sorted(self._accesses(first))
            for other in types_of.get((slot, cell, tag), ())
        ]

    def doubt(self, ends: Array) -> str | None:
        """Why the lack of a path between `ends` proves nothing, if so."""
        graph, rows = self.graph, self.rows
        if self.task in graph.from_topo:
            return None
        if lost := evidence.lost_records(rows):
            return f"records are lost: {lost[self.task]}"
        if (is_release_02(rows) or not rows["functions"].n_rows) and not rows["graphs"][
            "complete"
        ].all():
            return "the logger cut a task graph, and this log has no other record of its edges"
        merged = graph.merged(ends)
        if merged[0] == merged[1] or _shortest_path(
            graph.merged(graph.sources), graph.merged(graph.targets), merged
        ):
            return (
                "a task graph is cut or missing, and its static edges may order them; "
                "the program or dyn_topo.txt would tell"
            )
        return None


def _as_op(op: OpId | tuple[int, int] | str) -> OpId:
    func, index = OpId.parse(op) if isinstance(op, str) else op
    return OpId(as_int(func, "func", 2**11 - 1), as_int(index, "op", 2**20 - 1))


def why(
    run: Paths | Trace,
    first: OpId | tuple[int, int] | str,
    second: OpId | tuple[int, int] | str,
    *,
    stream: int | None = None,
    launch: int | None = None,
    task: int | None = None,
) -> Explanation:
    """The edges that order two operations, such as "2!0" and "4!0", and what they share."""
    ops = _as_op(first), _as_op(second)
    if ops[0] == ops[1]:
        raise Error(f"{ops[0]} is given twice; name two operations")
    trace, wanted = as_trace(run), RowFilter(stream=stream, launch=launch, task=task)
    holders: list[set[tuple[int, ...]]] = [set(), set()]
    for table in (trace.functions, trace.graphs):
        mask = wanted(table)
        for op, found in zip(ops, holders, strict=True):
            own = table.take((table["func"] == op.func) & (True if mask is None else mask))
            found.update(
                zip(*(own[key].tolist() for key in ("stream", "launch", "task")), strict=True)
            )
    stream, launch, task = only_one(
        holders[0] & holders[1], trace, f"a task with {ops[0]} and {ops[1]}"
    )
    view = TaskView(trace, stream, launch, task)
    if task < 0 and keys.distinct(view.rows["graphs"]["func"]).size < view.rows["graphs"].n_rows:
        raise Error(
            f"{trace.streams[stream]}: this log does not number its tasks, "
            "so their graphs cannot be told apart"
        )
    for op in ops:
        if not view.has(op):
            raise Error(
                f"{trace.streams[stream]}: function {op.func} of task {task} has no operation "
                f"{op.op}"
            )
    ends = np.array([view.node(op) for op in ops])
    path = [
        view.edge(*edge) for edge in _shortest_path(view.graph.sources, view.graph.targets, ends)
    ]
    doubt = None if path else view.doubt(ends)
    names = [view.labels.function(node) for node in ends.tolist()]
    return Explanation(
        stream,
        launch,
        task,
        *ops,
        names[0],
        names[1],
        None if doubt else bool(path),
        path,
        view.shared(*ops),
        doubt,
    )
