"""What can be missing from a log, and what would make up for it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tilecodec._analysis.results import Unknown, location_of
from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._log.loss import LOCAL_LOSS, LOSS_MEANINGS, gaps_in, has_reason
from tilecodec._native.log import REASONS
from tilecodec._run.launch import Launch
from tilecodec._run.stretch import Tasks

_HOST_LOG = (
    "the host's log (pypto-simulation-*.log) of the launch that was stitched, "
    "or a device build with ENABLE_COMPILE_VERBOSE_LOG 1"
)
_WHOLE_LOG = "the whole log: all of its rotated files, after the process has ended"

# reason: (message, remedy)
_UNKNOWNS = {
    "lost_records": ("records are lost", _WHOLE_LOG),
    "not_submitted": (
        "the task was never submitted, so its graph is not final",
        "a log that goes on to the task's submission",
    ),
    "launch_unfinished": (
        "the log ends before the launch does, so later tasks may be missing",
        _WHOLE_LOG,
    ),
    "cached": (
        "no access is logged: the control-flow cache served it, or the build does not log them",
        _HOST_LOG,
    ),
    "release_0.2": (
        "release 0.2 logs no look-ups, fills or edges",
        "a run with PyPTO 9.1 or later",
    ),
    "cut_graph": (
        "the logger cut a task graph, and its missing static edges may order a pair",
        "the run's output folder, or --program or --topo",
    ),
    "no_launch": (
        "the input has no launch",
        f"a run with ASCEND_GLOBAL_LOG_LEVEL=0, and {_HOST_LOG}",
    ),
}


def unknown(place: tuple[int, int, int], reason: str, detail: str = "") -> Unknown:
    message, remedy = _UNKNOWNS[reason]
    return Unknown(*place, reason, f"{message} ({detail})" if detail else message, remedy)


def lost_records(tasks: Tasks) -> dict[int, str]:
    """By the index of each task that has lost records, its first loss in words."""
    gaps, lost = gaps_in(tasks.rows["losses"]), {}
    for row in keys.first_rows(gaps["task_index"]).tolist():
        meaning = LOSS_MEANINGS[REASONS[gaps["reason"][row]]]
        lost[int(gaps["task_index"][row])] = f"{meaning}; at {location_of(gaps, row)}"
    return lost


def can_be_searched(tasks: Tasks) -> Array:
    """For each task, whether a pair that is found in it is real."""
    gaps = gaps_in(tasks.rows["losses"])
    has_stray_rows = tasks.having(gaps.take(~has_reason(gaps, LOCAL_LOSS)))
    # Lost records cannot have taken an edge from dyn_topo.txt.
    has_all_edges = ~tasks.having(gaps) | (tasks.having(tasks.topo.ops) & ~has_stray_rows)
    is_whole = tasks.having(tasks.rows["functions"]) & tasks.having(tasks.rows["tasks"])
    searched: Array = is_whole & has_all_edges & ~tasks.is_release_02
    return searched


def task_unknowns(tasks: Tasks) -> Iterator[Unknown]:
    lost = lost_records(tasks)
    for index, detail in lost.items():
        yield unknown(tasks.place(index), "lost_records", detail)
    begun, submitted = tasks.having(tasks.rows["functions"]), tasks.having(tasks.rows["tasks"])
    is_old = tasks.is_release_02
    for index in np.flatnonzero((begun != submitted) | (begun & is_old)).tolist():
        if is_old[index]:
            yield unknown(tasks.place(index), "release_0.2")
        elif begun[index]:
            yield unknown(tasks.place(index), "not_submitted")
        elif index not in lost:
            yield unknown(tasks.place(index), "cached")


def launch_unknowns(place: tuple[int, int, int], launch: Launch) -> Iterator[Unknown]:
    outline = launch.outline
    if outline.announced and outline.first_task < 0:
        yield unknown(place, "cached" if outline.ended else "launch_unfinished")
    if outline.announced and outline.first_task > 0 and not launch.has_gaps:
        yield unknown(place, "cached", f"tasks 0 to {outline.first_task - 1}")
    if outline.first_task >= 0 and not outline.ended and not outline.last_task_open:
        yield unknown(place, "launch_unfinished")
