"""Checks a run for races and faults."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.check.launch_faults import add_launcher_errors, add_outcomes
from tilecodec._debugger.check.table_faults import HARMLESS, table_remarks
from tilecodec._debugger.check.twins import CacheUse, cache_use, covered_replays
from tilecodec._debugger.evidence.gaps import can_be_judged_by_address
from tilecodec._debugger.evidence.graph import Graphs
from tilecodec._debugger.evidence.lanes import Lanes
from tilecodec._debugger.evidence.outcomes import OUTCOME_TABLES
from tilecodec._debugger.evidence.sources import Origins
from tilecodec._debugger.races.across_tasks import LaneJudge
from tilecodec._debugger.races.cells import search_cells
from tilecodec._debugger.races.describing import with_executions
from tilecodec._debugger.races.within_tasks import TaskJudge
from tilecodec._debugger.verdict.baseline import Entry, read_baseline
from tilecodec._debugger.verdict.entries import Remark, Unknown
from tilecodec._debugger.verdict.result import CheckResult, Coverage, TaskId
from tilecodec._debugger.verdict.tolerated import without_tolerated
from tilecodec._debugger.verdict.unknowns import (
    launch_unknowns,
    task_unknowns,
    unknown_at,
    with_own_remedy,
)
from tilecodec._errors import Error as Error
from tilecodec._io.source import PathLike
from tilecodec._native.analysis import ReplayedTables
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.operands.memory import (
    ADDRESS_TABLES,
    LAUNCH_WIDE_TABLES,
    OperandReader,
    Touches,
)
from tilecodec._run.run import Run, RunOptions, RunSource
from tilecodec._run.stretch import LaunchGroup, Part
from tilecodec._run.trace import Trace
from tilecodec._trace.decoder import Progress
from tilecodec._trace.discovery import Paths
from tilecodec._trace.replay import REPLAY_TABLES
from tilecodec._trace.rows import Numbers

_CELL_TABLES = (*REPLAY_TABLES, "lookups", "failed_fills")
_LISTS = ("overlaps", "unordered", "unknown", "faults", "notes")


def count_operands(coverage: Coverage, touches: Touches, judged: Array) -> None:
    coverage.operands += int((touches.is_placed & judged[touches.operands["task_index"]]).sum())
    coverage.tasks_by_address += int(judged.sum())
    coverage.tasks_with_workspace += int((judged & touches.has_addresses).sum())
    coverage.tasks_with_sizes += int((judged & touches.has_addresses & touches.has_sizes).sum())


def count_tasks(coverage: Coverage, part: Part, by_cell: Array, by_address: Array) -> None:
    judged = by_cell | by_address
    coverage.tasks += int(judged.sum())
    coverage.tasks_from_dyn_topo += int((judged & part.having(part.topo.ops)).sum())
    left = np.flatnonzero(part.having(part.rows["functions"]) & ~by_address)
    coverage.tasks_without_operands += (TaskId(*part.place(index)) for index in left.tolist())


def add_up(total: Coverage, part: Coverage) -> None:
    for name, value in vars(part).items():
        vars(total)[name] += value


def left_unjudged(coverage: Coverage) -> Iterator[str]:
    """Each of these tasks is also an unknown, which says why."""
    if count := len(coverage.tasks_without_operands):
        yield f"the operands of {count:,} task{'s' * (count != 1)}"
    if count := coverage.tasks_by_address - coverage.tasks_with_workspace:
        yield f"the reuse of workspace in {count:,} task{'s' * (count != 1)}"


class Checked(NamedTuple):
    """One group's result, and what only the whole run can settle."""

    result: CheckResult
    cache: CacheUse


def open_for_check(
    source: RunSource, options: RunOptions, question: str, launch: Numbers = None
) -> Run:
    tables = (*_CELL_TABLES, *ADDRESS_TABLES, *LAUNCH_WIDE_TABLES, *OUTCOME_TABLES)
    return Run(source, options, question, tables, launch=launch)


class _GroupCheck:
    def __init__(self, group: LaunchGroup, has_baseline: bool) -> None:
        self._group, self._has_baseline, self._result = group, has_baseline, CheckResult()
        self._graphs, self._tables = Graphs(group), ReplayedTables()
        self._operands, self._lanes = OperandReader(group), Lanes(group)
        self._lane_judge = LaneJudge(self._lanes, group.stream)
        self._file_notes: dict[tuple[int, str], None] = {}

    def _check_tasks(self, part: Part) -> None:
        result = self._result
        for remark in table_remarks(part, self._tables):
            (result.notes if remark.kind in HARMLESS else result.faults).append(remark)
        graph, origins = self._graphs.of(part), Origins(part)
        is_full_cover = part.rows["flat_snapshots"]["full_cover"]
        result.coverage.full_cover_snapshots += int(is_full_cover.sum())
        cells = search_cells(part, graph, result)
        has_graph = can_be_judged_by_address(part) & ~cells.has_bad_graph
        by_address, has_operands = np.zeros((2, part.task.size), bool)
        for touches in self._operands.of(part):
            judge = TaskJudge(touches, origins, graph, has_graph, self._has_baseline)
            judge.judge([own for own in cells.pairs if touches.wanted[own[0]]], result)
            self._lane_judge.add(touches, origins)
            count_operands(result.coverage, touches, judge.judged)
            by_address |= judge.judged
            has_operands |= touches.complete
            for index in np.flatnonzero(judge.judged & ~touches.has_addresses).tolist():
                result.unknown.append(unknown_at(part.place(index), "no_workspace"))
        is_left = ~by_address & ~cells.has_bad_graph
        result.unknown += task_unknowns(part, is_left, has_operands)
        count_tasks(result.coverage, part, cells.searched, by_address)
        self._file_notes |= dict.fromkeys(origins.notes)

    def _operands_again(self) -> Iterator[tuple[Touches, Origins]]:
        for part in self._group.parts((*LAUNCH_TABLES, *ADDRESS_TABLES, "fills", "lookups")):
            origins = Origins(part)
            yield from ((touches, origins) for touches in self._operands.of(part))
            self._file_notes |= dict.fromkeys(origins.notes)

    def run(self) -> Checked:
        group, result = self._group, self._result
        for part in group.parts((*LAUNCH_TABLES, *_CELL_TABLES, *ADDRESS_TABLES)):
            self._check_tasks(part)
        self._lane_judge.finish(self._operands_again, result)
        result.overlaps = list(with_executions(group, result.overlaps))
        add_outcomes(group, result)
        notes = []
        for number, launch in group.launches.items():
            result.unknown += launch_unknowns((group.stream, number, -1), launch)
            notes += [(number, note) for note in launch.files.notes]
            result.coverage.launches += launch.logged.announced or launch.logged.first_task >= 0
        for number, note in dict.fromkeys((*notes, *self._operands.notes, *self._file_notes)):
            result.notes.append(Remark(group.stream, number, -1, -1, -1, "side_files", note))
        with_file = self._operands.launches_with_file
        result.unknown = [
            with_own_remedy(item, group.launches[item.launch], item.launch in with_file)
            for item in result.unknown
        ]
        return Checked(result, cache_use(group))


def check_group(group: LaunchGroup, has_baseline: bool = False) -> Checked:
    return _GroupCheck(group, has_baseline).run()


def _check_groups(has_baseline: bool, groups: Iterator[LaunchGroup]) -> list[Checked]:
    return [check_group(group, has_baseline) for group in groups]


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
        total.unknown.append(unknown_at((0, -1, -1), "no_launch"))
    elif not (covered.operands or total.unknown):
        total.unknown.append(unknown_at((0, -1, -1), "nothing_judged"))


def combine(
    parts: Iterable[Checked], run: Run, strict: bool = False, accepted: list[Entry] | None = None
) -> CheckResult:
    total, parts = CheckResult(streams=list(run.streams), _arguments=run.arguments), list(parts)
    for part in parts:
        for name in _LISTS:
            getattr(total, name).extend(getattr(part.result, name))
        add_up(total.coverage, part.result.coverage)
    replays = set(covered_replays(part.cache for part in parts))
    total.coverage.replayed_launches = len(replays)
    total.coverage.not_covered = tuple(left_unjudged(total.coverage))
    # Whatever the batches were, one task's entries then come in one order.
    total.unknown.sort(key=lambda item: item.reason)
    _settle_unknowns(total, replays)
    add_launcher_errors(run, total)
    for name, why in run.unread.items():
        total.unknown.append(unknown_at((-1, -1, -1), "unread_file", f"{name}: {why}"))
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
    options = RunOptions(threads, program, topo, slot_mapping, progress)
    opened = open_for_check(run, options, "check")
    parts = opened.fold(partial(_check_groups, bool(accepted)), scheduler)
    return combine((checked for part in parts for checked in part), opened, strict, accepted)
