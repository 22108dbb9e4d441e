"""Sums up each task: how much can run at once, what stands in the way, and why it ended."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.evidence.lanes import Lanes
from tilecodec._debugger.schedule.critical_paths import EDGE_KINDS, measure
from tilecodec._debugger.schedule.result import EdgeCount, PathStep, TaskEnding, TaskSummary
from tilecodec._native.cells import LIST_FULL
from tilecodec._native.log import NAMES
from tilecodec._native.rows import grouped
from tilecodec._run.graph import Graphs
from tilecodec._run.group import LaunchGroup
from tilecodec._run.operations import Operations, core_name
from tilecodec._run.origins import Origins
from tilecodec._run.part import Part
from tilecodec._run.verifying import LAUNCH_TABLES
from tilecodec._trace import keys
from tilecodec._trace.results import none_if_unknown
from tilecodec._trace.rows import Numbers

ENDING_TABLES = ("task_endings", "failed_fills")


# cause: (message, option)
_ENDINGS = {
    "stitch_limit": ("a stitch limit", "stitch_function_max_num"),
    "memory_limit": ("the workspace limit", "max_workspace_kb"),
    "cores_idle": ("idle cores", None),
    "recording_stopped": ("the end of the cache's recording", None),
    "kernel_end": ("the kernel's end", None),
    "submit_before_loop": ("a loop's barrier", "submit_before_loop"),
    "iteration_start": ("the start of a parallel iteration", None),
    "iteration_end": ("the end of a parallel iteration", None),
    "other_signal": ("a barrier or the kernel's end", None),
    "list_full": ("a full list in a cell", None),
}
SCHEDULE_TABLES = ("operations", "device_tasks", "lanes", *ENDING_TABLES)
_SEE_TOPO = "the run's dyn_topo.txt would tell"
_NO_GRAPH = f"the log has no graph of it, as of any task from the control-flow cache; {_SEE_TOPO}"
_PART_OF_GRAPH = f"the log has only a part of its graph, so the true path can differ; {_SEE_TOPO}"
_UNKNOWN_HUBS = f"some hubs are not known, so the true path can be shorter; {_SEE_TOPO}"
_CYCLE = "its graph has a cycle"


def _ending(row: dict[str, int]) -> TaskEnding:
    cause = NAMES["cause"][row["cause"]]
    message, option = _ENDINGS[cause]
    if cause == "stitch_limit" and 0 <= row["function_limit"] <= row["functions"]:
        message = f"the limit of {row['function_limit']:,} functions"
    elif cause == "stitch_limit" and row["operation_limit"] >= 0:
        message, option = f"the limit of {row['operation_limit']:,} operations", None
    return TaskEnding(cause, message, option)


def endings_of(group: LaunchGroup) -> dict[tuple[int, int], TaskEnding]:
    """Returns why each task ended, by launch and task. A full list ends a task without a record of
    that, and shows by its failed fill."""
    found: dict[tuple[int, int], TaskEnding] = {}
    for rows in group.rows(ENDING_TABLES):
        endings, failed = rows["task_endings"], rows["failed_fills"]
        for place in keys.distinct_rows(failed.take(failed["code"] == LIST_FULL), "launch", "task"):
            found.setdefault((place[0], place[1]), TaskEnding("list_full", *_ENDINGS["list_full"]))
        for values in zip(*(column.tolist() for column in endings.values()), strict=True):
            row = dict(zip(endings, values, strict=True))
            found[row["launch"], row["task"]] = _ending(row)
    return found


def _counts(owners: Array, values: Array) -> Iterator[tuple[int, int, int]]:
    """Yields each task's index with each of its values, and how often it has that value."""
    pairs, counts = np.unique(keys.joined(owners, values), return_counts=True)
    columns = pairs >> 32, pairs.astype(np.int32), counts
    return zip(*(column.tolist() for column in columns), strict=True)


def _function_names(part: Part) -> dict[int, Counter[str]]:
    """Returns how many instances of each function a task has, by the task's index."""
    functions, names = part.rows["functions"], defaultdict[int, Counter[str]](Counter)
    for index, key, count in _counts(functions["task_index"], functions["key"]):
        names[index][part.launches[index].function_name(key) or f"key {key}"] += count
    return names


class _Summaries:
    def __init__(self, group: LaunchGroup) -> None:
        self._graphs, self._lanes = Graphs(group), Lanes(group).of
        self._endings, self._steps = endings_of(group), dict[PathStep, PathStep]()

    def _paths(self, part: Part, nodes: Array, operations: Operations) -> dict[int, list[PathStep]]:
        """Returns the steps of each task's critical path, by task index. `nodes` has those paths in
        order.

        The same operation of the same function is described once, and equal steps are one object,
        to save memory.
        """
        origins, paths = Origins(part, operations), defaultdict(list)
        _, function_of = part.functions_by_kernel(keys.columns_of(nodes))
        kind_of, firsts = grouped(function_of, keys.within_task(nodes))
        steps = [
            PathStep(keys.op_of(node), origins.labels.function(node), origins.source_of(node))
            for node in nodes[firsts].tolist()
        ]
        steps = [self._steps.setdefault(step, step) for step in steps]
        for index, kind in zip(keys.task_of(nodes).tolist(), kind_of.tolist(), strict=True):
            paths[index].append(steps[kind])
        return paths

    def of(self, part: Part) -> Iterator[TaskSummary]:
        """Yields the summary of each task of a part."""
        sized, is_begun = part.rows["device_tasks"], part.completeness.is_begun
        graph = self._graphs.of(part).of_tasks(is_begun)
        operations = Operations(part, np.append(graph.sources, graph.targets))
        task_indices, indices = keys.task_of(operations.nodes), np.arange(part.task.size)
        logged = keys.look_up(sized["task_index"], sized["operations"], indices)
        work = np.bincount(task_indices[~operations.is_hub], minlength=indices.size)
        measured = measure(part, graph, operations)
        hubs = np.bincount(task_indices, minlength=indices.size) - work
        is_whole = operations.complete & part.completeness.has_all_edges(graph.open_functions)
        doubts = np.select(
            [~is_begun, measured.has_cycle, ~is_whole, (logged >= 0) & (logged != work)],
            [_NO_GRAPH, _CYCLE, _PART_OF_GRAPH, _UNKNOWN_HUBS],
            "",
        )
        work = np.where(logged >= 0, logged, np.where(operations.complete, work, -1))
        lengths = np.where(is_begun & ~measured.has_cycle, measured.critical_path, -1)

        names, core_types, edges = (
            _function_names(part),
            defaultdict[int, dict[str, int]](dict),
            defaultdict(list),
        )
        is_typed = ~operations.is_hub & (operations.core_type >= 0)
        for index, kind, count in _counts(task_indices[is_typed], operations.core_type[is_typed]):
            core_types[index][core_name(kind)] = count
        for index, kind, slot, *counts in measured.edges:
            tensor = part.launches[index].slot_names.get(slot)
            edges[index].append(EdgeCount(EDGE_KINDS[kind], none_if_unknown(slot), tensor, *counts))
        paths = self._paths(part, measured.path, operations)
        is_cached = part.having(sized.take(sized["cached"]))
        for index in np.flatnonzero((is_begun | (logged >= 0)) & (part.task >= 0)).tolist():
            stream, launch, task = part.place(index)
            n_operations, length = none_if_unknown(work[index]), none_if_unknown(lengths[index])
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
                path=paths[index] if length else [],
            )


def summarise_tasks(group: LaunchGroup, task: Numbers = None) -> Iterator[TaskSummary]:
    summaries = _Summaries(group)
    for part in group.parts((*LAUNCH_TABLES, "operations", "device_tasks"), task=task):
        yield from summaries.of(part.with_replayed_functions())
