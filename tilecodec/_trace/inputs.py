"""What the paths that a user gives turn out to hold."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import takewhile
from operator import eq
from pathlib import Path

from tilecodec._io.source import Source
from tilecodec._once import once
from tilecodec._trace.recording_file import RecordingFile

PROGRAM_TEXT = "program.tifwkbintxt"
PROGRAM_IMAGE = "program.tifwkbin"
TOPO = "dyn_topo.txt"
SLOT_MAPPING = "slot_mapping.csv"
OPERAND_FILE = "mem_rawtensor_access.csv"
SIDE_FILES = (PROGRAM_TEXT, PROGRAM_IMAGE, TOPO, SLOT_MAPPING, OPERAND_FILE)
COMPILED_GRAPHS = "program.json"
CONTROL_FLOW = "controlFlow_host_"
EXPRESSION_TABLE = "control_flow_expr_table_"
EXPRESSION_HEADER = "expression_0.h"
CONFIG = "tile_fwk_config.json"
#: Why the files of plog/ are listed as skipped. Every run has some.
IS_IN_PLOG = "the compiler's log; `check` reads its errors"
_TIME = "%Y%m%d%H%M%S%f"
_SAME_CLOCK = timedelta(minutes=10)

HOW_TO_GET_A_LOG = """\
To get PyPTO's debug log:
  - Run your program with `tilecodec record -- COMMAND`. Or run it with ASCEND_GLOBAL_LOG_LEVEL=0,
    and give the folder ~/ascend/log/debug.
  - Include the host's log, pypto-simulation-*.log. PyPTO works out most dependencies on the host,
    and the NPU replays them from the control-flow cache without logging them.
  - For cell tables from the NPU itself, build PyPTO with ENABLE_COMPILE_VERBOSE_LOG 1."""


@dataclass
class Stream:
    """The rotated files of one process, in order. Times are YYYYMMDDhhmmssmmm, or None."""

    name: str
    pid: int | None
    sources: list[Source] = field(default_factory=list)
    times: list[int | None] = field(default_factory=list)
    first_file: int = 0
    #: Set when its first file is read.
    first_record_time: datetime | None = None

    def on_hosts_clock(self, time: int) -> int:
        """Returns a time from this device's log as the host's clock would give it. A device's clock
        can be hours off, and the host's is in the name of each file."""
        try:
            named, given = (
                datetime.strptime(f"{digits}", _TIME) for digits in (self.times[0], time)
            )
            lead = (self.first_record_time or named) - named
            return int(f"{given - lead:{_TIME}}"[:-3]) if abs(lead) > _SAME_CLOCK else time
        except (ValueError, OverflowError):
            return time


@dataclass(eq=False)
class OutputFolder:
    """The files that one compilation left, by their usual names. `compiled` has program.json and
    the C++ of the control flow, and `files` has the rest."""

    name: str
    pid: int | None = None
    time: int | None = None
    files: dict[str, Source] = field(default_factory=dict)
    compiled: dict[str, Source] = field(default_factory=dict)

    @property
    def has_dumps(self) -> bool:
        return TOPO in self.files or OPERAND_FILE in self.files


@dataclass
class Inputs:
    """All that the given paths hold."""

    streams: list[Stream]
    folders: list[OutputFolder]
    #: Files that were not read, each with the reason.
    skipped: dict[str, str]
    #: Side files named by options, which apply to every launch.
    overrides: dict[str, Source] = field(default_factory=dict)
    #: The skipped files that may hold a log.
    unread: list[str] = field(default_factory=list)
    #: The files of plog/, which hold no launch, but can hold errors.
    launcher_logs: list[Stream] = field(default_factory=list)
    #: What `record` noted, by the folder of each recording.
    recordings: dict[str, RecordingFile] = field(default_factory=dict)

    @once
    def _recordings_by_path(self) -> dict[Path, RecordingFile]:
        return {Path(os.path.abspath(folder)): file for folder, file in self.recordings.items()}

    def recording_of(self, path: str) -> RecordingFile | None:
        """Returns the file of the innermost recording that has this log or output folder."""
        by_path = self._recordings_by_path
        parents = Path(os.path.abspath(path)).parents if by_path else ()
        return next((by_path[parent] for parent in parents if parent in by_path), None)

    def test_at(self, path: str, pid: int | None, time: int | None) -> str | None:
        """Returns the test during which a process wrote to this log or output folder."""
        recording = self.recording_of(path)
        return recording.test_at(pid, time) if recording and pid and time else None

    def test_that_compiled(self, folder: OutputFolder) -> str | None:
        return self.test_at(folder.name, folder.pid, folder.time)

    def name_with_test(self, folder: OutputFolder) -> str:
        """Returns the name of an output folder for a message, with the test that compiled it."""
        return folder.name + in_test(self.test_that_compiled(folder))

    @property
    def sources(self) -> list[Source]:
        return [source for stream in self.streams for source in stream.sources]

    @property
    def stream_names(self) -> list[str]:
        return [stream.name for stream in self.streams]

    @once
    def files(self) -> list[str]:
        first = next((stream.first_file for stream in self.streams if stream.sources), 0)
        # After `only`, the files of earlier streams are gone. The others must keep their numbers.
        return [""] * first + [source.name for source in self.sources]

    def only(self, index: int) -> Inputs:
        """Returns a copy that has the files of only one stream, and so is small enough to send to
        another machine. Streams and files keep their numbers."""
        streams = [Stream(stream.name, stream.pid) for stream in self.streams]
        streams[index] = self.streams[index]
        return replace(self, streams=streams, launcher_logs=[], recordings={})


def in_test(test: str | None) -> str:
    """Returns what a message adds to name a test, if there is one."""
    return f", in test {test}" if test else ""


def nearness(first: str, second: str) -> int:
    """Returns how many leading folders two paths share."""
    parts, other = os.path.abspath(first).split("/"), os.path.abspath(second).split("/")
    return sum(takewhile(bool, map(eq, parts, other)))
