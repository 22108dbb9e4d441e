"""Finds each launch's dumps and its kernel's folder by their contents.

Pids, times and nearness in the tree only decide among those that fit.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from tilecodec._run.completeness import Completeness
from tilecodec._run.folders import NO_FOLDER, DumpIndex, Folders
from tilecodec._run.side_files.topo import checksums_of
from tilecodec._trace import keys
from tilecodec._trace.cutter import LaunchRows
from tilecodec._trace.inputs import TOPO, OutputFolder, Stream, nearness
from tilecodec._trace.logged_launch import LoggedLaunch
from tilecodec._trace.task_rows import TaskRows

_LAUNCHES_TRIED = 8


class Pairing(NamedTuple):
    """Where a launch's files are likely to be. Its rows have yet to bear that out.

    `dumped_launch` is its number in the dumps of `folder`, or -1. It `is_alike` if that has the
    launch's functions. `is_first` says that no earlier launch was paired with the folder.
    """

    folder: OutputFolder
    dumped_launch: int
    is_alike: bool
    is_first: bool
    arguments: set[int]


@dataclass
class _Marks:
    """What a launch is recognised by: its kernel arguments, and each whole task's checksum."""

    arguments: set[int] = field(default_factory=set)
    checksums: dict[int, int] = field(default_factory=dict)

    def fit(self, index: DumpIndex, dumped_launch: int) -> bool:
        """Returns whether a dumped launch has the same tasks. It may lack the last ones, where a
        process was killed."""
        checksums = self.checksums.items()
        return all(
            index.checksums.get(dumped_launch << 32 | task, checksum) == checksum
            for task, checksum in checksums
        )


def _marks_in(rows: LaunchRows) -> dict[int, _Marks]:
    """Returns the marks of each launch in these rows, by its number."""
    marks: dict[int, _Marks] = defaultdict(_Marks)
    for tables in rows.rows(("arguments", "functions", "tasks", "graphs", "losses")):
        for launch, address in keys.distinct_rows(tables["arguments"], "launch", "address"):
            marks[launch].arguments.add(address)
        tasks = TaskRows(tables)
        functions = tasks.working_functions
        is_whole = Completeness(tasks.rows, tasks.task.size).is_logged_whole
        functions = functions.take(is_whole[functions["task_index"]])
        places = keys.joined(functions["launch"], functions["task"])
        for place, checksum in checksums_of(places, functions).items():
            marks[place >> 32].checksums[place & 0xFFFFFFFF] = checksum
    return marks


def _time_of(folder: OutputFolder) -> int:
    return folder.time or 0


class Pairer:
    """Pairs launches with output folders. Give it all launches of one stream in order, also those
    that a filter leaves out."""

    def __init__(self, folders: Folders, stream: Stream) -> None:
        self._folders, self._stream = folders, stream
        self._ranked: dict[int | None, tuple[list[OutputFolder], list[OutputFolder]]] = {}
        self._paired: set[OutputFolder] = set()
        #: The last dumped launch and task that were paired, by folder and by whether that was on
        #: the device. A device stitches again what the host has dumped.
        self._taken: dict[tuple[OutputFolder, bool], tuple[int, float]] = {}

    def _folders_of(self, pid: int | None) -> tuple[list[OutputFolder], list[OutputFolder]]:
        """Returns a process's folders in order of time, and all folders that have dumps, the
        likeliest first."""

        def distance(folder: OutputFolder) -> tuple[int, int]:
            kinship = 1 if folder.pid is None else 0 if pid in (None, folder.pid) else 2
            return kinship, -nearness(folder.name, self._stream.name)

        if pid not in self._ranked:
            distances = {folder: distance(folder) for folder in self._folders.all}
            least = min((rank for rank in distances.values() if rank[0] < 2), default=None)
            of_process = sorted(
                (folder for folder in distances if distances[folder] == least), key=_time_of
            )
            others = sorted(
                self._folders.with_dumps, key=lambda folder: (distances[folder], _time_of(folder))
            )
            self._ranked[pid] = of_process, others
        return self._ranked[pid]

    def _time(self, logged: LoggedLaunch) -> int | None:
        """Returns when a launch began on the host's clock, or without its start when its file
        did."""
        stream = self._stream
        if not logged.announced:
            return stream.times[logged.file - stream.first_file]
        if logged.time >= 0 and logged.is_on_device and stream.times[0]:
            return stream.on_hosts_clock(logged.time)
        return logged.time if logged.time >= 0 else None

    def _latest_compilation(self, logged: LoggedLaunch) -> OutputFolder:
        """Returns the folder that a launch's process had compiled into last, which gets its
        dumps."""
        of_process, time = self._folders_of(logged.process)[0], self._time(logged)
        if not of_process and self._stream.pid is None:
            # Only the name of a device's log has the host's pid and clock.
            of_process, time = self._folders_of(None)[0], None
        if of_process and of_process[0].time and time is not None:
            count = bisect_right(of_process, time, key=_time_of)
            return of_process[count - 1] if count else NO_FOLDER
        return of_process[0] if len(of_process) == 1 else NO_FOLDER

    def _next_in_dumps(self, folder: OutputFolder, logged: LoggedLaunch) -> int:
        """Returns the first launch in a folder's dumps that is not paired yet. A launch that
        stitches only what the cache lacks goes on in the one before that."""
        dumped_launch, last_task = self._taken.get((folder, logged.is_on_device), (-1, math.inf))
        return dumped_launch if logged.first_task > last_task else dumped_launch + 1

    def _match_in_dumps(self, folder: OutputFolder, logged: LoggedLaunch, marks: _Marks) -> int:
        """Returns the first free launch in a folder's dumps that has the launch's functions and
        uses most of its arguments, or -1."""
        index, earliest = self._folders.index(folder), self._next_in_dumps(folder, logged)
        dumped_launches = [earliest]
        if index.checksums:
            alike = index.launches_with_task.get(next(iter(marks.checksums.items()), (-1, 0)), [])
            dumped_launches = alike[(at := bisect_left(alike, earliest)) : at + _LAUNCHES_TRIED]
            if not dumped_launches:
                return -1
        # The operand file is large, and a device has addresses of its own.
        has_choice = index.n_launches > 1 or len(self._folders.with_dumps) > 1
        if has_choice and not logged.is_on_device:
            addresses, arguments = index.addresses, marks.arguments
            dumped_launches = sorted(
                {*dumped_launches, *addresses.launches_using(arguments, earliest)}
            )
            dumped_launches = [
                dumped_launch
                for dumped_launch in dumped_launches
                if not addresses.excludes(dumped_launch, arguments)
            ]
            dumped_launches.sort(
                key=lambda dumped_launch: -addresses.count_used(dumped_launch, arguments)
            )
            if not index.checksums and folder is not self._latest_compilation(logged):
                dumped_launches = [
                    dumped_launch
                    for dumped_launch in dumped_launches
                    if addresses.count_used(dumped_launch, arguments)
                ]
        return next(
            (
                dumped_launch
                for dumped_launch in dumped_launches
                if dumped_launch < index.n_launches and marks.fit(index, dumped_launch)
            ),
            -1,
        )

    def _stitched_in(self, logged: LoggedLaunch, marks: _Marks) -> tuple[OutputFolder, int, bool]:
        """Returns the folder whose dumps should have a launch, its number there or -1, and whether
        their functions agree."""
        latest = self._latest_compilation(logged)
        for folder in chain([latest], self._folders_of(logged.process)[1]):
            if (dumped_launch := self._match_in_dumps(folder, logged, marks)) >= 0:
                return folder, dumped_launch, True
        index, dumped_launch = self._folders.index(latest), self._next_in_dumps(latest, logged)
        if TOPO in self._folders.overrides:
            dumped_launch = min(dumped_launch, index.n_launches - 1)
        if dumped_launch >= index.n_launches:
            return latest, -1, False
        return latest, dumped_launch, marks.fit(index, dumped_launch)

    def _pair(self, logged: LoggedLaunch, marks: _Marks) -> Pairing:
        if logged.has_functions:
            folder, dumped_launch, is_alike = self._stitched_in(logged, marks)
            if is_alike:
                last_task = max(marks.checksums, default=math.inf)
                self._taken[folder, logged.is_on_device] = dumped_launch, last_task
        else:  # it may replay the latest
            folder, is_alike = self._latest_compilation(logged), False
            dumped_launch = self._taken.get((folder, logged.is_on_device), (0,))[0]
        is_first = folder not in self._paired
        self._paired.add(folder)
        return Pairing(folder, dumped_launch, is_alike, is_first, marks.arguments)

    def pair(self, rows: LaunchRows) -> list[Pairing]:
        """Returns a pairing for each launch of the rows."""
        has_dumps = self._folders.with_dumps or TOPO in self._folders.overrides
        if not (has_dumps or self._folders.all):
            return [Pairing(NO_FOLDER, -1, False, False, set())] * len(rows.launches)
        marks = _marks_in(rows) if has_dumps else defaultdict(_Marks)
        return [self._pair(logged, marks[logged.launch]) for logged in rows.launches]


def compiled_before(folders: Folders, dumped_in: OutputFolder) -> Iterator[OutputFolder]:
    """Yields the folders of the other kernels that a folder's process had compiled by then."""
    for folder in folders.all if dumped_in is not NO_FOLDER else ():
        is_earlier = folder is not dumped_in and _time_of(folder) <= _time_of(dumped_in)
        if is_earlier and folder.pid == dumped_in.pid:
            yield folder


def kernel_folders(folders: Folders, dumped_in: OutputFolder) -> Iterator[OutputFolder]:
    """Yields the folders that may have the kernel of a launch, the likeliest first. Mostly only
    that one is needed."""

    def distance(folder: OutputFolder) -> tuple[int, int]:
        return -nearness(folder.name, dumped_in.name), -_time_of(folder)

    yield dumped_in
    yield from sorted(compiled_before(folders, dumped_in), key=distance)
