"""Checks a run for unordered pairs and table faults."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tilecodec._analysis import evidence, faults
from tilecodec._analysis.accesses import records_by_cell, unordered
from tilecodec._analysis.graph import Graph, Graphs
from tilecodec._analysis.pairs import describe
from tilecodec._analysis.results import CheckResult, Remark, Unknown
from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._log import keys
from tilecodec._log.decoder import Progress
from tilecodec._log.discovery import Paths
from tilecodec._native.analysis import ReplayedTables
from tilecodec._run.run import Logs, Run
from tilecodec._run.steps import REPLAY_TABLES
from tilecodec._run.stretch import Stretch, Tasks
from tilecodec._run.trace import Trace

CHECK_TABLES = (*REPLAY_TABLES, "lookups", "failed_fills")
_COUNTED = ("launches", "tasks", "tasks_from_dyn_topo", "accesses", "full_cover_snapshots")
_UNRECORDED_EDGE = (
    "a task graph lists an edge that has no record of its own; "
    "if lines were removed from the log, this task's pairs may be false"
)


def _find_pairs(tasks: Tasks, graph: Graph, searched: Array, result: CheckResult) -> None:
    records = records_by_cell(tasks, searched)
    pairs, cycles = unordered(records, graph)
    for node in cycles[keys.first_rows(keys.task_of(cycles))].tolist():
        message = f"operation {keys.op_of(node)} depends on itself, so the task was not checked"
        result.faults.append(Remark(*tasks.place(keys.task_of(node)), -1, -1, "cycle", message))
        searched[keys.task_of(node)] = False
    if pairs.size:
        is_unsure = evidence.may_lack_stitches(tasks)[records["task_index"][pairs[:, 0]]]
        for index in keys.distinct(records["task_index"][pairs[is_unsure, 0]]).tolist():
            result.unknown.append(evidence.unknown(tasks.place(index), "cut_stitches"))
            searched[index] = False
        pairs = pairs[~is_unsure]
    if pairs.size and graph.open_functions.size:
        certain, _ = unordered(records, graph, assume_edges=True)
        certain = certain[searched[records["task_index"][certain[:, 0]]]]
        is_unsure = ~keys.contains(records["group"][certain[:, 0]], records["group"][pairs[:, 0]])
        for index in keys.distinct(records["task_index"][pairs[is_unsure, 0]]).tolist():
            result.unknown.append(evidence.unknown(tasks.place(index), "cut_graph"))
        pairs = certain
    if pairs.size:
        result.unordered += describe(tasks, records, pairs)
        listed = tasks.rows["graph_edges"]
        unrecorded = ~keys.has_edges(keys.edge_keys(tasks.rows["edges"]), keys.edge_keys(listed))
        unrecorded &= ~tasks.lacks_edge_records[listed["task_index"]]
        with_pairs = records["task_index"][pairs[:, 0]]
        for index in np.intersect1d(listed["task_index"][unrecorded], with_pairs):
            place = tasks.place(index)
            result.notes.append(Remark(*place, -1, -1, "unrecorded_edge", _UNRECORDED_EDGE))
    result.coverage.tasks += int(searched.sum())
    result.coverage.tasks_from_dyn_topo += int((searched & tasks.having(tasks.topo.ops)).sum())
    result.coverage.accesses += int(searched[records["task_index"]].sum())


def check_stretch(stretch: Stretch) -> CheckResult:
    result, graphs, tables = CheckResult(), Graphs(stretch), ReplayedTables()
    for tasks in stretch.tasks():
        for remark in faults.table_remarks(tasks, tables):
            (result.notes if remark.kind in faults.HARMLESS else result.faults).append(remark)
        is_full_cover = tasks.rows["flat_snapshots"]["full_cover"]
        result.coverage.full_cover_snapshots += int(is_full_cover.sum())
        result.unknown += evidence.task_unknowns(tasks)
        _find_pairs(tasks, graphs.of(tasks), evidence.can_be_searched(tasks), result)
    for number, launch in stretch.launches.items():
        place = stretch.stream, number, -1
        result.unknown += evidence.launch_unknowns(place, launch)
        result.notes += (Remark(*place, -1, -1, "side_files", note) for note in launch.files.notes)
        result.coverage.launches += launch.outline.announced or launch.outline.first_task >= 0
    return result


def _check_stretches(stretches: Iterator[Stretch]) -> list[CheckResult]:
    return list(map(check_stretch, stretches))


def _merged(remarks: list[Remark]) -> list[Remark]:
    """One for each task, slot and kind, in the words of the first."""
    merged: dict[object, Remark] = {}
    for remark in remarks:
        place = remark.stream, remark.launch, remark.task, remark.slot
        key = place, remark.kind, None if remark.at else remark.message
        first = merged.get(key)
        merged[key] = replace(first, count=first.count + remark.count) if first else remark
    return list(merged.values())


def combine(results: Iterable[CheckResult], streams: list[str]) -> CheckResult:
    total = CheckResult(streams=list(streams))
    lists = ("unordered", "unknown", "faults", "notes")
    for result in results:
        for name in lists:
            getattr(total, name).extend(getattr(result, name))
        for name in _COUNTED:
            vars(total.coverage)[name] += getattr(result.coverage, name)
    for name in lists:
        getattr(total, name).sort(key=lambda item: (item.stream, item.launch, item.task))
    total.faults, total.notes = _merged(total.faults), _merged(total.notes)
    # Rows whose task is not known can be in several parts of a launch.
    unknown: dict[object, Unknown] = {}
    for item in total.unknown:
        unknown.setdefault((item.stream, item.launch, item.task, item.reason), item)
    total.unknown = list(unknown.values())
    if not total.coverage.launches:
        total.unknown.append(evidence.unknown((0, -1, -1), "no_launch"))
    return total


def check(
    run: Paths | Trace,
    threads: int | None = None,
    *,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> CheckResult:
    """Finds unordered pairs and table faults. Paths are read a few tasks at a time.

    `scheduler` is the address of a Dask scheduler. The other options are those of `read_trace`.
    """
    if not isinstance(run, Trace):
        logs = Logs(run, threads, program, topo, slot_mapping, progress)
        opened = Run(logs, "check", CHECK_TABLES)
    elif program or topo or slot_mapping:
        raise Error("with a Trace, give program, topo and slot_mapping to read_trace")
    else:
        opened = Run(run, "check", CHECK_TABLES)
    parts = opened.fold(_check_stretches, scheduler)
    return combine((result for part in parts for result in part), opened.streams)
