"""Judges groups of launches. Workers judge the parts, and their results are added up in order."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.check.checked_launches import (
    CheckedLaunch,
    checked_in_part,
    launches_as_logged,
)
from tilecodec._debugger.check.kernel_unknowns import kernel_unknowns
from tilecodec._debugger.check.launch_faults import add_outcomes
from tilecodec._debugger.check.table_faults import split_contradictions, table_remarks
from tilecodec._debugger.evidence.outcomes import OUTCOME_TABLES
from tilecodec._debugger.races.across_tasks import LaneJudge, Shared
from tilecodec._debugger.races.cells import is_in_cell, search_cells
from tilecodec._debugger.races.describing import with_executions
from tilecodec._debugger.races.sides import RaceSide, RaceSides, operand_ids
from tilecodec._debugger.races.within_tasks import TaskJudge, screen, spilling_rows
from tilecodec._debugger.unwritten.judge import MemoryJudge
from tilecodec._debugger.unwritten.unassigned import unassigned_reads
from tilecodec._debugger.verdict import kinds
from tilecodec._debugger.verdict.contents import Coverage, TaskId
from tilecodec._debugger.verdict.entries import Remark
from tilecodec._debugger.verdict.result import CheckResult, add_result
from tilecodec._debugger.verdict.unknowns import (
    launch_unknowns,
    task_unknowns,
    unknown_at,
    with_remedy_for,
)
from tilecodec._native.analysis import ReplayedTables
from tilecodec._native.operands import BY_COMPILER, BY_DATA
from tilecodec._run.graph import Graph, Graphs
from tilecodec._run.group import LaunchGroup
from tilecodec._run.ledger import Ledger
from tilecodec._run.operands.arguments import SharedBuffers
from tilecodec._run.operands.meanings import Meanings
from tilecodec._run.operands.memory import ADDRESS_TABLES, LAUNCH_WIDE_TABLES, OperandReader
from tilecodec._run.origins import Origins
from tilecodec._run.part import Part
from tilecodec._run.verifying import LAUNCH_TABLES
from tilecodec._trace import keys
from tilecodec._trace.replay import REPLAY_TABLES, apply_steps
from tilecodec._trace.row_types import PerTask
from tilecodec._trace.rows import Tables
from tilecodec._trace.table import TraceTable
from tilecodec._trace.workers import Job, Workers

_CELL_TABLES = (*REPLAY_TABLES, "lookups", "failed_fills")
_PART_TABLES = (*LAUNCH_TABLES, *_CELL_TABLES, *ADDRESS_TABLES)
CHECK_TABLES = (*_CELL_TABLES, *ADDRESS_TABLES, *LAUNCH_WIDE_TABLES, *OUTCOME_TABLES)


#: A third of judging holds the GIL, so more would only take memory.
_MOST_PARTS_AT_ONCE = 16


class Checked(NamedTuple):
    """One group's result, and what only the whole run can settle."""

    result: CheckResult
    checked_launches: list[CheckedLaunch]
    ledger: Ledger


def _count(coverage: Coverage, meanings: Meanings, by_cell: PerTask, by_address: PerTask) -> None:
    """Adds a part to the coverage. The masks say which tasks were judged by their cells, and which
    by their operands."""
    operands = meanings.operands
    part, judged = operands.part, by_cell | by_address
    with_workspace = by_address & operands.has_addresses
    coverage.tasks += int(judged.sum())
    coverage.tasks_from_dyn_topo += int((judged & part.completeness.is_dumped).sum())
    coverage.tasks_by_address += int(by_address.sum())
    coverage.tasks_with_workspace += int(with_workspace.sum())
    coverage.tasks_with_sizes += int((with_workspace & operands.has_sizes).sum())
    columns = operands.columns
    is_judged = True if by_address.all() else by_address[columns.task_index]
    is_counted = columns.is_placed & is_judged
    coverage.operands += int(np.count_nonzero(is_counted))
    is_by_data = meanings.meaning & (BY_DATA | BY_COMPILER) == BY_DATA
    coverage.operands_by_data += int(np.count_nonzero(is_counted & is_by_data))
    coverage.operands_hidden += int(np.count_nonzero(is_counted & meanings.is_hidden))
    for records in (part.rows["lookups"], part.rows["fills"]):
        coverage.accesses += int((is_in_cell(records) & by_cell[records["task_index"]]).sum())
    coverage.full_cover_snapshots += int(part.rows["flat_snapshots"]["full_cover"].sum())
    left = np.flatnonzero(part.completeness.is_begun & ~by_address)
    coverage.tasks_without_operands += (TaskId(*part.place(index)) for index in left.tolist())


def _cycle_faults(part: Part, cycles: Array) -> Iterator[Remark]:
    """Yields a fault for each task that has one of these nodes of cycles."""
    for node in cycles[keys.first_rows(keys.task_of(cycles))].tolist():
        message = f"operation {keys.op_of(node)} depends on itself, so the task was not checked"
        yield Remark(*part.place(keys.task_of(node)), -1, -1, kinds.CYCLE.name, message)


def judge_part(
    meanings: Meanings, graph: Graph, has_baseline: bool, result: CheckResult
) -> PerTask:
    """Adds a part's races, faults and unknowns to the result, and returns the tasks that were
    judged in full.

    Their boxes clear most tasks. In the others, the cell tables are searched for the cause.
    """
    operands, part = meanings.operands, meanings.operands.part
    is_searchable = part.completeness.can_be_searched
    has_graph = is_searchable & ~part.completeness.may_lack_stitches
    possible, cycles = screen(meanings, graph, has_graph)
    task_indices = operands.columns.task_index[possible[:, 0]]
    cycles = cycles[is_searchable[keys.task_of(cycles)]]
    result.faults += _cycle_faults(part, cycles)
    has_bad_graph = part.marking(keys.task_of(cycles))

    has_cells = is_searchable & ~part.completeness.is_silent & ~has_bad_graph
    is_cleared = (
        has_graph & operands.complete & operands.has_addresses & ~part.marking(task_indices)
    )
    cells = search_cells(part, meanings.origins, graph, has_cells & ~is_cleared, result)
    has_bad_graph |= cells.has_bad_graph
    possible = possible[~has_bad_graph[task_indices]]
    judged = has_graph & operands.complete & ~has_bad_graph
    sides = RaceSides(meanings)
    if possible.size or cells.pairs or spilling_rows(meanings).size:
        TaskJudge(meanings, sides, judged, has_baseline).judge(graph, possible, cells.pairs, result)
    result.unknown += kernel_unknowns(meanings, sides, judged)

    for index in np.flatnonzero(judged & ~operands.has_addresses).tolist():
        result.unknown.append(unknown_at(part.place(index), "no_workspace"))
    result.unknown += task_unknowns(part, ~judged & ~has_bad_graph, operands.complete)
    _count(result.coverage, meanings, cells.searched | (has_cells & is_cleared), judged)
    return judged & operands.has_addresses


class _Judged(NamedTuple):
    """What one part adds to its group."""

    result: CheckResult
    checked_launches: dict[int, CheckedLaunch]
    shared: Shared | None
    file_notes: list[tuple[int, str]]


class _GroupCheck:
    """The check of one group of launches. The `shared` arguments are taken as one buffer."""

    def __init__(
        self, group: LaunchGroup, shared: SharedBuffers | None, has_baseline: bool
    ) -> None:
        self._group, self._has_baseline = group, has_baseline
        self._graphs, self._reader = Graphs(group), OperandReader(group, shared=shared)
        self._lane_judge = LaneJudge(group)
        self._memory_judge = MemoryJudge(group, self._reader.arguments)
        self._result, self._checked_launches = CheckResult(), dict[int, CheckedLaunch]()
        self._file_notes: dict[tuple[int, str], None] = {}

    def jobs(self) -> Iterator[Job[_Step]]:
        """Yields a job for each part, and a last one that marks the end. A launch's cell tables go
        on from one task to the next, so they are replayed here, in order."""
        tables = ReplayedTables()
        for launch in self._group.launches.values():
            launch.compiled.read_now()
        for number, rows in enumerate(self._group.pieces(_PART_TABLES)):
            yield partial(self._judge, number, rows, apply_steps(tables, rows))
        yield lambda: (self, None)

    def _judge(self, number: int, rows: Tables, contradictions: TraceTable) -> _Step:
        part, result = self._group.part(rows), CheckResult()
        contradictions, losses = split_contradictions(part, contradictions)
        part = part.with_replay_losses(losses)
        for remark in table_remarks(part, contradictions):
            (result.notes if kinds.KINDS[remark.kind].is_quiet else result.faults).append(remark)
        graph = self._graphs.of(part)
        meanings = Meanings(self._reader.of(part), Origins(part))
        judged = judge_part(meanings, graph, self._has_baseline, result)
        checked_launches = checked_in_part(meanings.operands, graph, judged)
        self._memory_judge.add(number, meanings)
        shared = self._lane_judge.shared(number, meanings)
        return self, _Judged(result, checked_launches, shared, list(meanings.origins.notes))

    def add(self, judged: _Judged) -> None:
        add_result(self._result, judged.result)
        for launch, checked_launch in judged.checked_launches.items():
            if self._checked_launches.setdefault(launch, checked_launch) is not checked_launch:
                self._checked_launches[launch].add(checked_launch)
        self._lane_judge.add(judged.shared)
        self._file_notes |= dict.fromkeys(judged.file_notes)

    def _sides_by_id(self, ids: Collection[int]) -> dict[int, RaceSide]:
        """Describes operands of findings that span parts. Those parts are long gone, and are made
        again for this."""
        wanted, found = np.array(sorted(ids), np.int64), dict[int, RaceSide]()
        for number, rows in enumerate(self._group.pieces(_PART_TABLES) if ids else ()):
            first, end = wanted.searchsorted([operand_ids(number, 0), operand_ids(number + 1, 0)])
            if first < end:
                part = self._group.part(rows)
                meanings = Meanings(self._reader.of(part), Origins(part))
                sides, start = RaceSides(meanings), operand_ids(number, 0)
                found |= {
                    operand: sides.of(operand - start) for operand in wanted[first:end].tolist()
                }
                self._file_notes |= dict.fromkeys(meanings.origins.notes)
        return found

    def finish(self) -> Checked:
        """Judges what spans the group's tasks, and returns its whole result."""
        group, result, ledger = self._group, self._result, Ledger()
        self._lane_judge.finish(self._sides_by_id, result)
        self._memory_judge.finish(self._sides_by_id, result)
        result.overlaps = list(with_executions(group, result.overlaps))
        add_outcomes(group, result)
        result.faults += unassigned_reads(group)

        notes = []
        for number, launch in group.launches.items():
            result.unknown += launch_unknowns((group.stream, number, -1), launch)
            notes += [(number, note) for note in launch.notes]
            result.coverage.launches += launch.logged.announced or launch.logged.first_task >= 0
        for number, note in dict.fromkeys((*notes, *self._reader.notes, *self._file_notes)):
            result.notes.append(
                Remark(group.stream, number, -1, -1, -1, kinds.SIDE_FILES.name, note)
            )
        result.unknown = [
            with_remedy_for(unknown, group.launches[unknown.launch]) for unknown in result.unknown
        ]
        ledger.enter_launches(group.stream, group.logged_launches)
        ledger.enter_dumps(group)
        checked_launches = launches_as_logged(group)
        for number, checked_launch in self._checked_launches.items():
            checked_launches[number].add(checked_launch)
        return Checked(result, list(checked_launches.values()), ledger)


#: A group, and the result of one of its parts or None after the last.
_Step = tuple[_GroupCheck, _Judged | None]


def _checked(checks: Iterable[_GroupCheck], workers: Workers) -> Iterator[Checked]:
    """Yields the result of each group. Workers judge the parts, and then finish each group."""

    def finishing() -> Iterator[Job[Checked]]:
        jobs = (job for check in checks for job in check.jobs())
        for check, judged in workers.results(jobs, min(2 * workers.count, _MOST_PARTS_AT_ONCE)):
            if judged:
                check.add(judged)
            else:
                yield check.finish

    return workers.results(finishing())


def check_groups(
    groups: Iterable[LaunchGroup], workers: Workers, has_baseline: bool
) -> list[Checked]:
    return list(_checked((_GroupCheck(group, None, has_baseline) for group in groups), workers))


def check_group(
    group: LaunchGroup, shared: SharedBuffers | None, has_baseline: bool = False
) -> Checked:
    """Checks one group of launches, without worker threads."""
    [checked] = _checked([_GroupCheck(group, shared, has_baseline)], Workers(1))
    return checked
