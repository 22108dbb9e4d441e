"""The schedule, task by task: how much can run at once, and what stands in the way."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tilecodec._analysis.graph import Graphs, has_all_edges
from tilecodec._analysis.operations import Operations, core_name
from tilecodec._analysis.races.lanes import Lanes
from tilecodec._analysis.races.origins import Origins
from tilecodec._analysis.results import Result, told
from tilecodec._analysis.task_endings import ENDING_TABLES, TaskEnding, endings_of
from tilecodec._analysis.task_shape import EDGE_KINDS, measure
from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._log.rows import Numbers
from tilecodec._printing import Printable
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.stretch import Stretch, Tasks

SCHEDULE_TABLES = ("operations", "device_tasks", "lanes", *ENDING_TABLES)
_MORE = "the run's dyn_topo.txt would tell"
_NO_GRAPH = f"the log has no graph of it, as of any task from the control-flow cache; {_MORE}"
_PART_OF_GRAPH = f"the log has only a part of its graph, so the true path can differ; {_MORE}"
_UNKNOWN_HUBS = f"some hubs are not known, so the true path can be shorter; {_MORE}"
_CYCLE = "its graph has a cycle"


@dataclass(frozen=True)
class EdgeCount(Result):
    """`kind` is "static" inside a function, else as in the table `edges`, or "stitched" where the
    log does not tell. Other edges imply `implied` of them, and `critical` are on the path."""

    kind: str
    slot: int | None
    tensor: str | None
    count: int
    implied: int
    critical: int


@dataclass(frozen=True)
class TaskSummary(Result):
    """Hubs do no work, and are not among the `operations`. `critical_path` counts those on a
    longest path, and `mean_width` is all of them over that. Tasks with one `parallel_loop` can run
    at once. `doubt` says why the figures are not exact; None is for what nothing tells."""

    stream: int
    launch: int
    task: int
    cached: bool
    functions: int | None
    function_names: dict[str, int]
    operations: int | None
    core_types: dict[str, int]
    hubs: int | None
    critical_path: int | None
    mean_width: float | None
    edges: list[EdgeCount]
    ending: TaskEnding | None
    parallel_loop: int | None
    doubt: str | None


@dataclass(frozen=True, repr=False)
class Schedule(Result, Printable):
    _wording = "tasks"

    tasks: list[TaskSummary]
    streams: list[str]
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Schedule of {len(self.tasks):,} tasks>"


def _counts(owners: Array, values: Array) -> Iterator[tuple[int, int, int]]:
    """Each task's index with each of its values, and how often it has that."""
    pairs, counts = np.unique(keys.joined(owners, values), return_counts=True)
    columns = pairs >> 32, pairs.astype(np.int32), counts
    return zip(*(column.tolist() for column in columns), strict=True)


def _function_names(tasks: Tasks) -> dict[int, Counter[str]]:
    functions, names = tasks.rows["functions"], defaultdict[int, Counter[str]](Counter)
    for index, key, count in _counts(functions["task_index"], functions["key"]):
        names[index][tasks.launches[index].function_name(key) or f"key {key}"] += count
    return names


class _Summaries:
    def __init__(self, stretch: Stretch) -> None:
        self._graphs, self._lanes = Graphs(stretch), Lanes(stretch).of
        self._endings = endings_of(stretch)

    def of(self, tasks: Tasks) -> Iterator[TaskSummary]:
        sized, is_begun = tasks.rows["device_tasks"], tasks.having(tasks.rows["functions"])
        graph = self._graphs.of(tasks).of_tasks(is_begun)
        operations = Operations(tasks, np.append(graph.sources, graph.targets))
        owners, indices = keys.task_of(operations.nodes), np.arange(tasks.task.size)
        logged = keys.look_up(sized["task_index"], sized["operations"], indices)

        def count_work() -> Array:
            return np.bincount(owners[~operations.is_hub], minlength=indices.size)

        if (operations.complete & (logged >= 0) & (logged != count_work())).any():
            operations.ask_compiler(Origins(tasks))
        work, shapes = count_work(), measure(tasks, graph, operations)
        hubs = np.bincount(owners, minlength=indices.size) - work
        is_whole = operations.complete & has_all_edges(tasks, graph)
        doubts = np.select(
            [~is_begun, shapes.has_cycle, ~is_whole, (logged >= 0) & (logged != work)],
            [_NO_GRAPH, _CYCLE, _PART_OF_GRAPH, _UNKNOWN_HUBS],
            "",
        )
        work = np.where(logged >= 0, logged, np.where(operations.complete, work, -1))
        lengths = np.where(is_begun & ~shapes.has_cycle, shapes.critical_path, -1)

        names, core_types, edges = (
            _function_names(tasks),
            defaultdict[int, dict[str, int]](dict),
            defaultdict(list),
        )
        is_typed = ~operations.is_hub & (operations.rows["core_type"] >= 0)
        for index, kind, count in _counts(owners[is_typed], operations.rows["core_type"][is_typed]):
            core_types[index][core_name(kind)] = count
        for index, kind, slot, *counts in shapes.edges:
            tensor = tasks.launches[index].files.slot_names.get(slot)
            edges[index].append(EdgeCount(EDGE_KINDS[kind], told(slot), tensor, *counts))
        is_cached = tasks.having(sized.take(sized["cached"]))
        for index in np.flatnonzero((is_begun | (logged >= 0)) & (tasks.task >= 0)).tolist():
            stream, launch, task = tasks.place(index)
            n_operations, length = told(work[index]), told(lengths[index])
            lane = self._lanes.get((launch, task))
            yield TaskSummary(
                stream,
                launch,
                task,
                cached=bool(is_cached[index]),
                functions=names[index].total() or None,
                function_names=dict(names[index]),
                operations=n_operations,
                core_types=core_types[index],
                hubs=int(hubs[index]) if operations.complete[index] else None,
                critical_path=length,
                mean_width=n_operations / length if n_operations and length else None,
                edges=edges[index],
                ending=self._endings.get((launch, task)),
                parallel_loop=lane.loop if lane else None,
                doubt=str(doubts[index]) or None,
            )


def summarise_tasks(stretch: Stretch, task: Numbers = None) -> Iterator[TaskSummary]:
    summaries = _Summaries(stretch)
    for tasks in stretch.tasks((*LAUNCH_TABLES, "operations", "device_tasks"), task=task):
        yield from summaries.of(tasks.with_replayed_functions())
