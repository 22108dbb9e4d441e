"""The file in which `record` notes what it ran, which tests that had, and how it ended."""

from __future__ import annotations

import json
import os
import signal
from bisect import bisect_right
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tilecodec._errors import Error, naming
from tilecodec._io.output import atomic_file
from tilecodec._io.source import Source
from tilecodec._io.text import read_json
from tilecodec._once import once

RECORDING_FILE = "tilecodec-recording.json"
FORMAT_VERSION = 1
_STOPPED = {
    "timeout": "was stopped, because it outlasted its timeout",
    "disk_full": "was stopped, because its disk was about to fill",
    "interrupted": "was interrupted",
}


@dataclass
class RecordedTest:
    """A test that pytest ran in process `pid`. `start` and `end` are local times as the logs have
    them, YYYYMMDDhhmmssmmm. A test that never finished has no end."""

    id: str
    pid: int
    start: int
    end: int | None = None
    failed: bool = False


@dataclass
class Ending:
    """How the program ended. The two fields are those of `Recording`."""

    returncode: int
    stopped: str | None

    @property
    def succeeded(self) -> bool:
        return not self.returncode and not self.stopped

    def __str__(self) -> str:
        """Returns the words that follow "the program"."""
        if self.stopped:
            return _STOPPED.get(self.stopped, "was stopped")
        if self.returncode > 0:
            return f"failed with status {self.returncode}"
        with suppress(ValueError):
            return f"was killed by {signal.Signals(-self.returncode).name}"
        return f"was killed by signal {-self.returncode}"


@dataclass
class RecordingFile:
    """The contents of the file. docs/logs.md describes each field."""

    format_version: int
    command: list[str]
    pypto: str | None
    settings: dict[str, object]
    ending: Ending | None
    tests: list[RecordedTest] = field(default_factory=list)
    parents: dict[int, int] = field(default_factory=dict)
    unrecorded: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    @property
    def ended_well(self) -> bool:
        return self.ending is not None and self.ending.succeeded

    @once
    def _tests_by_pid(self) -> dict[int, list[RecordedTest]]:
        by_pid = defaultdict(list)
        for test in sorted(self.tests, key=lambda test: test.start):
            by_pid[test.pid].append(test)
        return dict(by_pid)

    def _test_of_process(self, pid: int, time: int) -> str | None:
        tests = self._tests_by_pid.get(pid, [])
        n_started = bisect_right(tests, time, key=lambda test: test.start)
        if not n_started:
            return None
        latest = tests[n_started - 1]
        return latest.id if latest.end is None or time <= latest.end else None

    def test_at(self, pid: int, time: int) -> str | None:
        """Returns the test that a process, or its nearest ancestor, was running at that time."""
        if pid not in self.parents and pid not in self._tests_by_pid:
            # It ended before `record` saw it. With one pytest process, that must have started it.
            if len(self._tests_by_pid) != 1:
                return None
            [pid] = self._tests_by_pid
        for _ in range(len(self.parents) + 1):  # reused pids can make a loop
            if test := self._test_of_process(pid, time):
                return test
            pid = self.parents.get(pid, 0)
        return None

    def save(self, folder: Path) -> None:
        with atomic_file(folder / RECORDING_FILE, force=True) as file:
            file.write(json.dumps(asdict(self), indent=1).encode() + b"\n")


def read_recording_file(source: Source) -> RecordingFile:
    import msgspec  # slow to import, and most inputs have no such file

    with naming(source.name):
        content = read_json(source)
        version = content.get("format_version") if isinstance(content, dict) else None
        if version != FORMAT_VERSION:
            raise Error(f"format_version is {version!r}, and only {FORMAT_VERSION} can be read")
        try:
            return msgspec.convert(content, RecordingFile, str_keys=True)
        except msgspec.ValidationError as error:
            raise Error(f"it is damaged: {error}") from None


def recording_file_above(path: str) -> str | None:
    """Returns the file of the recording in whose log/ or output/ a path lies, if there is one."""
    absolute = Path(os.path.abspath(path))
    for folder in (absolute, *absolute.parents):
        if folder.name in ("log", "output") and os.path.isfile(folder.with_name(RECORDING_FILE)):
            return str(folder.with_name(RECORDING_FILE))
    return None
