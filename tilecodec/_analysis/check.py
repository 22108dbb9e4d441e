"""Checks a run for races, by cell and by address, and for faults."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tilecodec._analysis import coverage, evidence, faults
from tilecodec._analysis.baseline import Entry, read_baseline
from tilecodec._analysis.cached import CacheUse, cache_use, covered_replays
from tilecodec._analysis.cell_search import search_cells
from tilecodec._analysis.failures import add_launcher_errors, add_outcomes
from tilecodec._analysis.graph import Graphs
from tilecodec._analysis.outcomes import OUTCOME_TABLES
from tilecodec._analysis.races.across_tasks import LaneJudge
from tilecodec._analysis.races.describing import with_executions
from tilecodec._analysis.races.lanes import Lanes
from tilecodec._analysis.races.origins import Origins
from tilecodec._analysis.races.touches import (
    ADDRESS_TABLES,
    LAUNCH_WIDE_TABLES,
    OperandReader,
    Touches,
)
from tilecodec._analysis.races.within_tasks import TaskJudge
from tilecodec._analysis.results import CheckResult, Remark, Unknown
from tilecodec._analysis.tolerated import without_tolerated
from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._log.decoder import Progress
from tilecodec._log.discovery import Paths
from tilecodec._native.analysis import ReplayedTables
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.run import Logs, Run, RunSource
from tilecodec._run.steps import REPLAY_TABLES
from tilecodec._run.stretch import Stretch, Tasks
from tilecodec._run.trace import Trace

_CELL_TABLES = (*REPLAY_TABLES, "lookups", "failed_fills")
_LISTS = ("overlaps", "unordered", "unknown", "faults", "notes")


class Checked(NamedTuple):
    """One stretch's result, and what only the whole run can settle."""

    result: CheckResult
    cache: CacheUse


def open_for_check(source: RunSource, question: str) -> Run:
    tables = (*_CELL_TABLES, *ADDRESS_TABLES, *LAUNCH_WIDE_TABLES, *OUTCOME_TABLES)
    return Run(source, question, tables)


class _StretchCheck:
    def __init__(self, stretch: Stretch, has_baseline: bool) -> None:
        self._stretch, self._has_baseline, self._result = stretch, has_baseline, CheckResult()
        self._graphs, self._tables = Graphs(stretch), ReplayedTables()
        self._operands, self._lanes = OperandReader(stretch), Lanes(stretch)
        self._lane_judge = LaneJudge(self._lanes, stretch.stream)
        self._file_notes: dict[tuple[int, str], None] = {}

    def _check_tasks(self, tasks: Tasks) -> None:
        result = self._result
        for remark in faults.table_remarks(tasks, self._tables):
            (result.notes if remark.kind in faults.HARMLESS else result.faults).append(remark)
        graph, origins = self._graphs.of(tasks), Origins(tasks)
        is_full_cover = tasks.rows["flat_snapshots"]["full_cover"]
        result.coverage.full_cover_snapshots += int(is_full_cover.sum())
        cells = search_cells(tasks, graph, result)
        has_graph = evidence.can_be_judged_by_address(tasks) & ~cells.has_bad_graph
        by_address, has_operands = np.zeros((2, tasks.task.size), bool)
        for touches in self._operands.of(tasks):
            judge = TaskJudge(touches, origins, graph, has_graph, self._has_baseline)
            judge.judge([own for own in cells.pairs if touches.wanted[own[0]]], result)
            self._lane_judge.add(touches, origins)
            coverage.count_operands(result.coverage, touches, judge.judged)
            by_address |= judge.judged
            has_operands |= touches.complete
            for index in np.flatnonzero(judge.judged & ~touches.has_addresses).tolist():
                result.unknown.append(evidence.unknown(tasks.place(index), "no_workspace"))
        is_left = ~by_address & ~cells.has_bad_graph
        result.unknown += evidence.task_unknowns(tasks, is_left, has_operands)
        coverage.count_tasks(result.coverage, tasks, cells.searched, by_address)
        self._file_notes |= dict.fromkeys(origins.notes)

    def _operands_again(self) -> Iterator[tuple[Touches, Origins]]:
        for tasks in self._stretch.tasks((*LAUNCH_TABLES, *ADDRESS_TABLES, "fills", "lookups")):
            origins = Origins(tasks)
            yield from ((touches, origins) for touches in self._operands.of(tasks))
            self._file_notes |= dict.fromkeys(origins.notes)

    def run(self) -> Checked:
        stretch, result = self._stretch, self._result
        for tasks in stretch.tasks((*LAUNCH_TABLES, *_CELL_TABLES, *ADDRESS_TABLES)):
            self._check_tasks(tasks)
        self._lane_judge.finish(self._operands_again, result)
        result.overlaps = list(with_executions(stretch, result.overlaps))
        add_outcomes(stretch, result)
        notes = []
        for number, launch in stretch.launches.items():
            result.unknown += evidence.launch_unknowns((stretch.stream, number, -1), launch)
            notes += [(number, note) for note in launch.files.notes]
            result.coverage.launches += launch.outline.announced or launch.outline.first_task >= 0
        for number, note in dict.fromkeys((*notes, *self._operands.notes, *self._file_notes)):
            result.notes.append(Remark(stretch.stream, number, -1, -1, -1, "side_files", note))
        with_file = self._operands.launches_with_file
        result.unknown = [
            evidence.with_own_remedy(item, stretch.launches[item.launch], item.launch in with_file)
            for item in result.unknown
        ]
        return Checked(result, cache_use(stretch))


def check_stretch(stretch: Stretch, has_baseline: bool = False) -> Checked:
    return _StretchCheck(stretch, has_baseline).run()


def _check_stretches(has_baseline: bool, stretches: Iterator[Stretch]) -> list[Checked]:
    return [check_stretch(stretch, has_baseline) for stretch in stretches]


def _merged(remarks: list[Remark]) -> list[Remark]:
    """One for each task, slot, operation, kind and code, in the words of the first."""
    merged: dict[object, Remark] = {}
    for remark in remarks:
        place = remark.stream, remark.launch, remark.task, remark.slot, remark.op
        what = remark.kind, remark.code, remark._subject
        key = place, what, None if remark.at else remark.message
        first = merged.get(key)
        merged[key] = replace(first, count=first.count + remark.count) if first else remark
    return list(merged.values())


def _settle_unknowns(total: CheckResult, replays: set[tuple[int, int]]) -> None:
    covered = total.coverage
    # Rows whose task is not known can be in several parts of a launch.
    unknown: dict[object, Unknown] = {}
    for item in total.unknown:
        if item.reason != "cached" or (item.stream, item.launch) not in replays:
            unknown.setdefault((item.stream, item.launch, item.task, item.reason), item)
    total.unknown = list(unknown.values())
    if not covered.launches:
        total.unknown.append(evidence.unknown((0, -1, -1), "no_launch"))
    elif not (covered.operands or total.unknown):
        total.unknown.append(evidence.unknown((0, -1, -1), "nothing_judged"))


def combine(
    parts: Iterable[Checked], run: Run, strict: bool = False, accepted: list[Entry] | None = None
) -> CheckResult:
    total, parts = CheckResult(streams=list(run.streams), _arguments=run.arguments), list(parts)
    for part in parts:
        for name in _LISTS:
            getattr(total, name).extend(getattr(part.result, name))
        coverage.add_up(total.coverage, part.result.coverage)
    replays = set(covered_replays(part.cache for part in parts))
    total.coverage.replayed_launches = len(replays)
    total.coverage.not_covered = tuple(coverage.left_unjudged(total.coverage))
    # Whatever the batches were, one task's entries then come in one order.
    total.unknown.sort(key=lambda item: item.reason)
    _settle_unknowns(total, replays)
    add_launcher_errors(run, total)
    for name, why in run.unread.items():
        total.unknown.append(evidence.unknown((-1, -1, -1), "unread_file", f"{name}: {why}"))
    for name in _LISTS:
        getattr(total, name).sort(key=lambda item: (item.stream, item.launch, item.task))
    total.faults, total.notes = _merged(total.faults), _merged(total.notes)
    return without_tolerated(total, accepted, strict)


def check(
    run: Paths | Trace,
    threads: int | None = None,
    *,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    strict: bool = False,
    baseline: PathLike | None = None,
) -> CheckResult:
    """Finds races and faults. Paths are read a few tasks at a time.

    `strict` makes a fault of the note on instances of one scatter, which race if their indices
    repeat. The races that the file `baseline` lists become notes. `scheduler` is the address of a
    Dask scheduler. The other options are those of `read_trace`.
    """
    accepted = None if baseline is None else read_baseline(baseline)
    if not isinstance(run, Trace):
        logs = Logs(run, threads, program, topo, slot_mapping, progress)
        opened = open_for_check(logs, "check")
    elif program or topo or slot_mapping:
        raise Error("with a Trace, give program, topo and slot_mapping to read_trace")
    else:
        opened = open_for_check(run, "check")
    parts = opened.fold(partial(_check_stretches, bool(accepted)), scheduler)
    return combine((checked for part in parts for checked in part), opened, strict, accepted)
