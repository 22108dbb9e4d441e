"""What `record` prints."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import suppress

from tilecodec._present.answers import check
from tilecodec._record import Recording

_STOPPED = {
    "timeout": "was stopped, because it outlasted its timeout",
    "disk_full": "was stopped, because its disk was about to fill",
    "interrupted": "was interrupted",
}


def _fate(recording: Recording) -> str:
    if recording.stopped:
        return _STOPPED[recording.stopped]
    if recording.returncode > 0:
        return f"failed with status {recording.returncode}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-recording.returncode).name}"
    return f"was killed by signal {-recording.returncode}"


def lines(recording: Recording) -> Iterator[str]:
    if not recording.succeeded:
        checked = "What it left was checked" if recording.check else "Nothing was checked"
        yield f"The program {_fate(recording)}. {checked}."
    if recording.check:
        yield from (*check.lines(recording.check), "")
    yield f"The recording is in {recording.folder}"
