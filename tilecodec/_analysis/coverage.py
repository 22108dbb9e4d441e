"""Counts what a check has judged, and says what it has not."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tilecodec._analysis.races.touches import Touches
from tilecodec._analysis.results import Coverage, TaskId
from tilecodec._arrays import Array
from tilecodec._run.stretch import Tasks


def count_operands(coverage: Coverage, touches: Touches, judged: Array) -> None:
    coverage.operands += int((touches.is_placed & judged[touches.operands["task_index"]]).sum())
    coverage.tasks_by_address += int(judged.sum())
    coverage.tasks_with_workspace += int((judged & touches.has_addresses).sum())
    coverage.tasks_with_sizes += int((judged & touches.has_addresses & touches.has_sizes).sum())


def count_tasks(coverage: Coverage, tasks: Tasks, by_cell: Array, by_address: Array) -> None:
    judged = by_cell | by_address
    coverage.tasks += int(judged.sum())
    coverage.tasks_from_dyn_topo += int((judged & tasks.having(tasks.topo.ops)).sum())
    left = np.flatnonzero(tasks.having(tasks.rows["functions"]) & ~by_address)
    coverage.tasks_without_operands += (TaskId(*tasks.place(index)) for index in left.tolist())


def add_up(total: Coverage, part: Coverage) -> None:
    for name, value in vars(part).items():
        vars(total)[name] += value


def left_unjudged(coverage: Coverage) -> Iterator[str]:
    """Each of these tasks is also an unknown, which says why."""
    if count := len(coverage.tasks_without_operands):
        yield f"the operands of {count:,} task{'s' * (count != 1)}"
    if count := coverage.tasks_by_address - coverage.tasks_with_workspace:
        yield f"the reuse of workspace in {count:,} task{'s' * (count != 1)}"
