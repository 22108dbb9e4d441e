"""Counts what a check has judged, and says what it has not."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tilecodec._analysis.races.touches import Touches
from tilecodec._analysis.results import Coverage, TaskId
from tilecodec._arrays import Array
from tilecodec._run.stretch import Tasks

_MORE = (
    "Run with runtime_debug_mode 3, and give the output folder with its "
    "dep_verify_dump/mem_rawtensor_access.csv"
)
_NO_OPERANDS = "the operands of {}, and so all that no cell table recorded there"
_NO_ADDRESSES = "the reuse of workspace in {}, whose operands have no addresses"
_NO_SIZES = (
    "tensors that overlap from different addresses, as reused workspace can, in {} without sizes; "
    "equal addresses were compared"
)
_ONLY_ARGUMENTS = (
    "all but kernel arguments between the iterations of a parallel loop, in a launch that only "
    "built the cache. Give a log in which the schedulers ran the launch that was stitched"
)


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


def _tasks(count: int) -> str:
    return f"{count:,} task{'s' * (count != 1)}"


def left_unjudged(coverage: Coverage, has_inferred_lanes: bool) -> Iterator[str]:
    for count, words in (
        (len(coverage.tasks_without_operands), _NO_OPERANDS),
        (coverage.tasks_by_address - coverage.tasks_with_workspace, _NO_ADDRESSES),
        (coverage.tasks_with_workspace - coverage.tasks_with_sizes, _NO_SIZES),
    ):
        if count:
            yield f"{words.format(_tasks(count))}. {_MORE}"
    if has_inferred_lanes:
        yield _ONLY_ARGUMENTS
