"""Why each task ended, and which of PyPTO's options moves that limit."""

from __future__ import annotations

from dataclasses import dataclass

from tilecodec._analysis.results import Result
from tilecodec._log import keys
from tilecodec._native.cells import LIST_FULL
from tilecodec._native.log import NAMES
from tilecodec._run.stretch import Stretch

ENDING_TABLES = ("task_endings", "failed_fills")


@dataclass(frozen=True)
class TaskEnding(Result):
    """`cause` is as in the table `task_endings`, or "list_full"."""

    cause: str
    message: str
    option: str | None = None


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


def _ending(row: dict[str, int]) -> TaskEnding:
    cause = NAMES["cause"][row["cause"]]
    message, option = _ENDINGS[cause]
    if cause == "stitch_limit" and 0 <= row["function_limit"] <= row["functions"]:
        message = f"the limit of {row['function_limit']:,} functions"
    elif cause == "stitch_limit" and row["operation_limit"] >= 0:
        message, option = f"the limit of {row['operation_limit']:,} operations", None
    return TaskEnding(cause, message, option)


def endings_of(stretch: Stretch) -> dict[tuple[int, int], TaskEnding]:
    """By launch and task. A full list ends a task without a record of that."""
    found: dict[tuple[int, int], TaskEnding] = {}
    for rows in stretch.rows(ENDING_TABLES):
        endings, failed = rows["task_endings"], rows["failed_fills"]
        for place in keys.distinct_rows(failed.take(failed["code"] == LIST_FULL), "launch", "task"):
            found.setdefault((place[0], place[1]), TaskEnding("list_full", *_ENDINGS["list_full"]))
        for values in zip(*(column.tolist() for column in endings.values()), strict=True):
            row = dict(zip(endings, values, strict=True))
            found[row["launch"], row["task"]] = _ending(row)
    return found
