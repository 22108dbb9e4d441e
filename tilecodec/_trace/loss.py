"""The reasons for lost data, and what each costs."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.log import REASONS
from tilecodec._trace.table import TraceTable

LOSS_MEANINGS = {
    "host_cut_snapshots": "snapshots that the host's logger cut at 1,023 bytes, as it always does",
    "host_cut_flat_snapshots": "flat snapshots that the host's logger cut, as it always does",
    "host_cut_graphs": "task graphs that the host's logger cut, as it always does",
    "device_cut_flat_snapshots": "flat snapshots that the device's logger cut at 1,023 bytes",
    "cut_records": "records that end early, as a killed process leaves them",
    "damaged_records": "records that do not parse, or disagree with themselves",
    "damaged_cells": "cells that are missing from a snapshot, or disagree with their meta word",
    "stray_cells": "lines of a cell table whose first line is missing",
    "lost_segments": "pieces of long messages that never arrived",
    "orphan_segments": "pieces of a long message whose first piece is missing",
    "repeated_segments": "segments that arrived twice",
    "missing_start": "launches whose beginning is not in the log",
    "missing_records": "breaks in the numbering of tasks and functions",
    "unplaced_fills": "accesses to a cell table whose slot is not known",
    "over_limit": "lines above 64 MiB, and parts of messages above 4 GiB",
    "cut_files": "compressed files and archives that end early",
    "missing_files": "pauses so long that a log file seems to be missing",
    "changed_files": "files that grew, shrank or vanished while they were read",
    "host_cut_expressions": "expression tables that the host's logger cut, as it always does",
    "device_cut_expressions": "expression tables that the device's logger cut, as it always does",
    "unknown_records": "records that look like the runtime's, in a wording that is not known",
    "unpaired_records": "records without the record that they belong to",
    "damaged_details": "cut or damaged records that hold no access, edge or task",
    # These are of the input as a whole, so the table `losses` has no row of them.
    "unread_files": "files that may hold a log or a dump, and could not be read",
    "empty_logs": "logs that are empty, or have no launch",
    "missing_logs": "output folders whose kernel no log launches",
    "unlogged_tasks": "tasks that PyPTO dumped, and that no log has whole",
}
#: The loggers cut every such record that is long, so these say nothing about a log's health.
ROUTINE_LOSS = tuple(reason for reason in REASONS if reason.startswith("host_cut"))
ROUTINE_LOSS += ("device_cut_expressions",)
#: These leave every access and edge in place.
HARMLESS_LOSS = ("damaged_cells", "repeated_segments")
#: With these, what the log does show is still in its right task.
LOCAL_LOSS: tuple[str, ...] = ("cut_records", "damaged_records", "lost_segments", "orphan_segments")
LOCAL_LOSS += ("unknown_records", "unpaired_records")
#: These show only at a later record.
LATE_LOSS = ("missing_records", "missing_start", "unpaired_records")


class LossExample(NamedTuple):
    """The start of the first record that was lost for some reason, or what it lacks in words."""

    file: str
    line: int
    text: str


@cache
def _flags_of(reasons: tuple[str, ...]) -> Array:
    return np.array([reason in reasons for reason in REASONS])


def has_reason(losses: TraceTable, reasons: tuple[str, ...]) -> Array:
    flags: Array = _flags_of(reasons)[losses["reason"]]
    return flags


def harmful_losses(losses: TraceTable) -> TraceTable:
    """Returns the losses at which accesses or edges may be missing."""
    return losses.take(~has_reason(losses, HARMLESS_LOSS))


def misplacing_losses(losses: TraceTable) -> TraceTable:
    """Returns the losses after which rows can be in the wrong task or function."""
    return losses.take(~has_reason(losses, (*HARMLESS_LOSS, *LOCAL_LOSS)))
