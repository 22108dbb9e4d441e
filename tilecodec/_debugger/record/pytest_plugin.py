"""A pytest plugin that notes when each test starts and ends.

`record` copies this file to where the recorded pytest finds it. That may be another environment, so
it imports nothing of tilecodec. Each note is a line of JSON, in a file beside the copy.
"""

from __future__ import annotations

import json
import os
from collections.abc import Generator
from contextlib import suppress
from time import localtime, strftime, time
from typing import Any

import pytest

_NOTES = os.path.join(os.path.dirname(__file__), "tests.jsonl")
_failed: set[str] = set()


def _now() -> int:
    """Returns the local time as the logs have it, YYYYMMDDhhmmssmmm."""
    seconds, milliseconds = divmod(int(time() * 1000), 1000)
    return int(strftime("%Y%m%d%H%M%S", localtime(seconds))) * 1000 + milliseconds


def _note(test: dict[str, object]) -> None:
    # One write in append mode keeps the lines of xdist's workers apart.
    with suppress(OSError), open(_NOTES, "ab", buffering=0) as notes:
        notes.write(json.dumps(test).encode() + b"\n")


# Under xdist, only the workers call this hook.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Generator[None, Any, None]:
    test = {"id": item.nodeid, "pid": os.getpid(), "start": _now()}
    _note(test)
    outcome = yield
    if not outcome.excinfo:  # such as a KeyboardInterrupt, which leaves the test unfinished
        _note({**test, "end": _now(), "failed": item.nodeid in _failed})


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        _failed.add(report.nodeid)
