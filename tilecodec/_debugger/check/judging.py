"""Judges one group of launches, a part after another."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.check.accounts import Account, Accounts
from tilecodec._debugger.check.launch_faults import add_outcomes
from tilecodec._debugger.check.table_faults import HARMLESS, table_remarks
from tilecodec._debugger.evidence.gaps import can_be_searched, may_lack_stitches
from tilecodec._debugger.evidence.graph import Graph, Graphs
from tilecodec._debugger.evidence.outcomes import OUTCOME_TABLES
from tilecodec._debugger.evidence.sources import Origins
from tilecodec._debugger.races.across_tasks import LaneJudge
from tilecodec._debugger.races.cells import is_in_cell, search_cells
from tilecodec._debugger.races.describing import with_executions
from tilecodec._debugger.races.roles import YES, Roles
from tilecodec._debugger.races.within_tasks import TaskJudge, screen
from tilecodec._debugger.verdict.entries import Remark
from tilecodec._debugger.verdict.result import CheckResult, Coverage, TaskId
from tilecodec._debugger.verdict.unknowns import (
    launch_unknowns,
    task_unknowns,
    unknown_at,
    with_own_remedy,
)
from tilecodec._native.analysis import ReplayedTables
from tilecodec._run.group import LaunchGroup
from tilecodec._run.ledger import Ledger
from tilecodec._run.operands.arguments import SharedBuffers
from tilecodec._run.operands.memory import (
    ADDRESS_TABLES,
    LAUNCH_WIDE_TABLES,
    OperandReader,
    Operands,
)
from tilecodec._run.part import Part
from tilecodec._run.vetting import LAUNCH_TABLES
from tilecodec._trace import keys
from tilecodec._trace.replay import REPLAY_TABLES

_CELL_TABLES = (*REPLAY_TABLES, "lookups", "failed_fills")
CHECK_TABLES = (*_CELL_TABLES, *ADDRESS_TABLES, *LAUNCH_WIDE_TABLES, *OUTCOME_TABLES)


class Checked(NamedTuple):
    """One group's result, and what only the whole run can settle."""

    result: CheckResult
    accounts: list[Account]
    ledger: Ledger


def _count(coverage: Coverage, operands: Operands, by_cell: Array, by_address: Array) -> None:
    part, judged = operands.part, by_cell | by_address
    with_workspace = by_address & operands.has_addresses
    coverage.tasks += int(judged.sum())
    coverage.tasks_from_dyn_topo += int((judged & part.having(part.topo.ops)).sum())
    coverage.tasks_by_address += int(by_address.sum())
    coverage.tasks_with_workspace += int(with_workspace.sum())
    coverage.tasks_with_sizes += int((with_workspace & operands.has_sizes).sum())
    rows = operands.rows
    coverage.operands += int((rows["is_placed"] & by_address[rows["task_index"]]).sum())
    for records in (part.rows["lookups"], part.rows["fills"]):
        coverage.accesses += int((is_in_cell(records) & by_cell[records["task_index"]]).sum())
    coverage.full_cover_snapshots += int(part.rows["flat_snapshots"]["full_cover"].sum())
    left = np.flatnonzero(part.having(part.rows["functions"]) & ~by_address)
    coverage.tasks_without_operands += (TaskId(*part.place(index)) for index in left.tolist())


def _cycle_faults(part: Part, cycles: Array) -> Iterator[Remark]:
    for node in cycles[keys.first_rows(keys.task_of(cycles))].tolist():
        message = f"operation {keys.op_of(node)} depends on itself, so the task was not checked"
        yield Remark(*part.place(keys.task_of(node)), -1, -1, "cycle", message)


def judge_part(roles: Roles, graph: Graph, has_baseline: bool, result: CheckResult) -> Array:
    """Adds to the result, and gives the tasks that were judged in full. `roles` are those that the
    run tells, which clear most tasks. The cell tables and the compiler are asked about the rest."""
    operands, part = roles.operands, roles.operands.part
    is_searchable = can_be_searched(part)
    has_graph = is_searchable & ~may_lack_stitches(part)
    possible, cycles = screen(roles, graph, has_graph)
    owners = operands.rows["task_index"][possible[:, 0]]
    cycles = cycles[is_searchable[keys.task_of(cycles)]]
    result.faults += _cycle_faults(part, cycles)
    has_bad_graph = part.having({"task_index": keys.task_of(cycles)})

    has_cells = is_searchable & ~part.is_silent & ~has_bad_graph
    is_cleared = (
        has_graph
        & operands.complete
        & operands.has_addresses
        & ~part.having({"task_index": owners})
    )
    cells = search_cells(part, graph, has_cells & ~is_cleared, result)
    has_bad_graph |= cells.has_bad_graph
    possible = possible[~has_bad_graph[owners]]
    judged: Array = has_graph & operands.complete & ~has_bad_graph
    may_spill = (roles.hubs[operands.rows["is_outside"]] != YES).any()
    if possible.size or cells.pairs or may_spill:
        judge = TaskJudge(roles, judged, has_baseline)
        judge.judge(graph, possible, cells.pairs, result)

    for index in np.flatnonzero(judged & ~operands.has_addresses).tolist():
        result.unknown.append(unknown_at(part.place(index), "no_workspace"))
    result.unknown += task_unknowns(part, ~judged & ~has_bad_graph, operands.complete)
    _count(result.coverage, operands, cells.searched | (has_cells & is_cleared), judged)
    return judged & operands.has_addresses


def check_group(
    group: LaunchGroup, shared: SharedBuffers | None, has_baseline: bool = False
) -> Checked:
    """With `shared`, those arguments are taken as one buffer."""
    result, accounts, ledger = CheckResult(), Accounts(group), Ledger()
    graphs, tables, reader = Graphs(group), ReplayedTables(), OperandReader(group, shared=shared)
    lane_judge = LaneJudge(group)
    file_notes: dict[tuple[int, str], None] = {}

    def all_roles() -> Iterator[Roles]:
        for part in group.parts((*LAUNCH_TABLES, *ADDRESS_TABLES, "fills", "lookups")):
            origins = Origins(part)
            yield Roles(reader.of(part), origins).with_compiler()
            file_notes.update(dict.fromkeys(origins.notes))

    for part in group.parts((*LAUNCH_TABLES, *_CELL_TABLES, *ADDRESS_TABLES)):
        for remark in table_remarks(part, tables):
            (result.notes if remark.kind in HARMLESS else result.faults).append(remark)
        graph = graphs.of(part)
        roles = Roles(reader.of(part), Origins(part))
        accounts.add(roles.operands, graph, judge_part(roles, graph, has_baseline, result))
        lane_judge.add(roles)
        file_notes.update(dict.fromkeys(roles.origins.notes))
    lane_judge.finish(all_roles, result)
    result.overlaps = list(with_executions(group, result.overlaps))
    add_outcomes(group, result)

    notes = []
    for number, launch in group.launches.items():
        result.unknown += launch_unknowns((group.stream, number, -1), launch)
        notes += [(number, note) for note in launch.notes]
        result.coverage.launches += launch.logged.announced or launch.logged.first_task >= 0
    for number, note in dict.fromkeys((*notes, *reader.notes, *file_notes)):
        result.notes.append(Remark(group.stream, number, -1, -1, -1, "side_files", note))
    result.unknown = [with_own_remedy(own, group.launches[own.launch]) for own in result.unknown]
    ledger.enter_launches(group.stream, group.logged_launches)
    ledger.enter_dumps(group)
    return Checked(result, list(accounts.of.values()), ledger)
