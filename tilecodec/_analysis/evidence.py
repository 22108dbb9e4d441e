"""What can be missing from a log, and what would make up for it."""

from __future__ import annotations

import numpy as np

from tilecodec._analysis.results import Unknown, location_of
from tilecodec._binding import Array, lib
from tilecodec._trace.decoding import LOSS_MEANINGS
from tilecodec._trace.replaying import gaps_in
from tilecodec._trace.schema import REASONS, Tables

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

# With these losses, what the log does show is still in its right task.
_LOCAL = (
    lib.TC_LOSS_CUT_RECORDS,
    lib.TC_LOSS_DAMAGED_RECORDS,
    lib.TC_LOSS_LOST_SEGMENTS,
    lib.TC_LOSS_ORPHAN_SEGMENTS,
)


def unknown(stream: int, launch: int, task: int, reason: str, detail: str = "") -> Unknown:
    message, remedy = _UNKNOWNS[reason]
    return Unknown(
        stream, launch, task, reason, f"{message} ({detail})" if detail else message, remedy
    )


def lost_records(rows: Tables) -> dict[int, str]:
    """The tasks that have lost records, each with its first loss in words."""
    gaps = gaps_in(rows["losses"])
    tasks, firsts = np.unique(gaps["task"], return_index=True)
    return {
        int(task): f"{LOSS_MEANINGS[REASONS[gaps['reason'][row]]]}; at {location_of(gaps, row)}"
        for task, row in zip(tasks, firsts, strict=True)
    }


def tasks_with_stray_rows(rows: Tables) -> Array:
    """The tasks that may have been given another task's accesses."""
    gaps = gaps_in(rows["losses"])
    tasks: Array = gaps["task"][~np.isin(gaps["reason"], _LOCAL)]
    return tasks
