"""Notices a rotated file that is missing from the middle of a stream.

Files carry no serial number. But the logger starts the next one as soon as one is full, so a pause
between two that is about as long as a file takes to fill means that one is gone.
"""

from __future__ import annotations

import re
from datetime import datetime
from itertools import islice
from typing import NamedTuple

#: How much of a file's start and of its end is searched for a record's time.
EDGE_BYTES = 4096
_FULL_FILE = range(19 << 20, 21 << 20)  # 20 MiB, with room for edits such as replaced paths
_LEAST_PAUSE_SECONDS, _LEAST_SHARE_OF_A_FILE = 0.5, 0.25
_TIME = re.compile(rb"\):(\d{4})-(\d\d)-(\d\d)[ -](\d\d):(\d\d):(\d\d)\.(\d{3})")


class FileEdges(NamedTuple):
    """A file's first and last bytes, and its size, all after decompression."""

    head: bytes
    tail: bytes
    size: int


def _time_in(text: bytes, which: int) -> datetime:
    """Returns the time of the first record in a text if `which` is 0, and of the last if it is
    -1."""
    found = list(islice(_TIME.finditer(text), 1 if which == 0 else None))[which]
    year, month, day, hour, minute, second, milliseconds = map(int, found.groups())
    return datetime(year, month, day, hour, minute, second, 1000 * milliseconds)


def first_time(head: bytes) -> datetime | None:
    try:
        return _time_in(head, 0)
    except (IndexError, ValueError):
        return None


def is_file_missing(before: FileEdges, next_head: bytes) -> bool:
    """Returns whether the pause between a full file and the next is long enough to have filled
    another."""
    if before.size not in _FULL_FILE:
        return False
    try:
        began, ended = _time_in(before.head, 0), _time_in(before.tail, -1)
        pause = _time_in(next_head, 0) - ended
    except (IndexError, ValueError):
        return False
    is_long = pause.total_seconds() >= _LEAST_PAUSE_SECONDS
    return is_long and pause >= (ended - began) * _LEAST_SHARE_OF_A_FILE
