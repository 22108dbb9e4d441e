"""Accounts for all that a run's input holds or speaks of: files, streams, folders and dumped tasks.

Each must turn out to be in a log that was read, a copy of something that is, or of no interest. Any
other is an open entry, whatever has caused it.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tilecodec._text import ranges
from tilecodec._trace import keys
from tilecodec._trace.inputs import (
    COMPILED_GRAPHS,
    OPERAND_FILE,
    SLOT_MAPPING,
    TOPO,
    Inputs,
    OutputFolder,
    Stream,
)
from tilecodec._trace.logged_launch import LoggedLaunch, launches_in
from tilecodec._trace.loss import LossExample
from tilecodec._trace.table import TraceTable
from tilecodec._trace.task_rows import TaskRows

if TYPE_CHECKING:  # slower to import than a small log is to read
    from tilecodec._run.folders import Folders
    from tilecodec._run.group import LaunchGroup

_HOST_LOG = "pypto-simulation-"


class OpenEntry(NamedTuple):
    """Something in the input that no log accounts for. `reason` is a key of `LOSS_MEANINGS`.

    An entry for tasks in a folder's dumps has their `places`. `disagreement` says how the log
    contradicts them, and `is_damaged` says that they are of a logged launch all the same.
    """

    reason: str
    name: str
    cause: str
    folder: OutputFolder | None = None
    places: Sequence[int] = ()
    disagreement: str | None = None
    is_damaged: bool = False

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


def _open_entries_of_stream(
    stream: Stream, has_launch: bool, processes: set[int | None]
) -> Iterator[OpenEntry]:
    """Yields the entries for a stream's empty files, or for a host's log without a launch.

    Only the host's log must have one. A device may log just its errors, or nothing, and a saved
    console output is read for its errors too.
    """
    is_of_host = os.path.basename(stream.name).startswith(_HOST_LOG) and stream.pid is not None
    is_beside_host = not is_of_host and stream.pid is not None and stream.pid in processes
    empty = [source for source in stream.sources if source.repeatable and not source.size]
    if has_launch or not is_beside_host:
        yield from (OpenEntry("empty_logs", source.name, "it is empty") for source in empty)
    if is_of_host and not has_launch and not empty:
        yield OpenEntry("empty_logs", stream.sources[0].name, "it has no launch")


@dataclass
class Ledger:
    """What the logs account for. Folders go by their names, because a ledger can come from another
    machine."""

    #: The streams that have a launch.
    streams: set[int] = field(default_factory=set)
    #: By folder: the places in its dumps, and those files that cannot be read. This spares reading
    #: them again at the end.
    dumped: dict[str, tuple[set[int], dict[str, str]]] = field(default_factory=dict)
    #: By folder, the places in its dumps of which a log has the whole task.
    logged: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    #: The folders whose kernel a log launches.
    launched: set[str] = field(default_factory=set)
    #: By folder and dumped launch: how the log contradicts it, and whether their functions agree.
    disputes: dict[tuple[str, int], tuple[str, bool]] = field(default_factory=dict)

    def enter_launches(self, stream: int, launches: Iterable[LoggedLaunch]) -> None:
        if any(logged.announced or logged.first_task >= 0 for logged in launches):
            self.streams.add(stream)

    def enter_closed(self, launches: TraceTable) -> None:
        """Does what `enter_launches` does, for rows of the table `closed_launches`."""
        for stream, logged in zip(launches["stream"].tolist(), launches_in(launches), strict=True):
            self.enter_launches(stream, [logged])

    def enter_dumps(self, group: LaunchGroup) -> None:
        """Notes which kernels a group launches, and which tasks of its dumps its log has whole."""
        from tilecodec._run.completeness import Completeness  # slow to import

        dumped_launches, dumps = {}, next(iter(group.launches.values())).dumps
        if dumps.folder.name not in self.dumped:
            self.dumped[dumps.folder.name] = dumps.places(), dumps.unreadable()
        for number, launch in group.launches.items():
            logged, pairing = launch.logged, launch.pairing
            # A launch from the cache does not show its kernel, but the one that built it does.
            if logged.has_functions or (logged.announced and logged.cached_tasks <= 0):
                self.launched.add(launch.kernel.files.folder.name)
            if launch.dump_disagreement:
                dispute = launch.dump_disagreement, pairing.is_alike
                self.disputes.setdefault((pairing.folder.name, pairing.dumped_launch), dispute)
            elif pairing.is_alike and (logged.is_on_device or not launch.has_other_addresses):
                dumped_launches[number] = launch.dumped_launch
        for rows in group.rows(("functions", "tasks", "losses")) if dumped_launches else ():
            tasks = TaskRows(rows)
            is_whole = Completeness(tasks.rows, tasks.task.size).has_all_functions
            in_dumps = np.array(
                [dumped_launches.get(number, -1) for number in tasks.launch.tolist()], np.int64
            )
            places = keys.joined(in_dumps, tasks.task)[is_whole & (in_dumps >= 0)]
            self.logged[dumps.folder.name].update(places.tolist())

    def add(self, other: Ledger) -> None:
        self.streams |= other.streams
        self.launched |= other.launched
        self.dumped |= other.dumped
        self.disputes = other.disputes | self.disputes
        for name, places in other.logged.items():
            self.logged[name] |= places

    def open_entries(self, inputs: Inputs, folders: Folders | None) -> Iterator[OpenEntry]:
        """Yields all that is not accounted for, once the whole run is entered. `folders` are needed
        if any has dumps."""
        yield from (OpenEntry("unread_files", name, inputs.skipped[name]) for name in inputs.unread)
        processes = {inputs.streams[number].pid for number in self.streams}
        for number, stream in enumerate(inputs.streams):
            yield from _open_entries_of_stream(stream, number in self.streams, processes)
        copies = defaultdict(list)
        for folder in inputs.folders:
            copies[folder.pid, folder.time].append(folder)
        for alike in copies.values():
            found = list(self._open_entries_of_dumps(alike, folders)) if folders else []
            yield from found
            recording = inputs.recording_of(alike[0].name)
            if found or (recording and recording.ended_well):
                continue
            if self._lacks_launch(alike, processes, is_paired=folders is not None):
                cause = "a kernel was compiled there, and no log launches it"
                yield OpenEntry("missing_logs", alike[0].name, cause, alike[0])

    def _lacks_launch(
        self, copies: list[OutputFolder], processes: set[int | None], is_paired: bool
    ) -> bool:
        """Returns whether these copies of a folder have a kernel that no log launches. Unless each
        launch `is_paired` with its folder, only the `processes` that have launches can tell."""
        names = {name for folder in copies for name in (*folder.compiled, *folder.files)}
        names -= {TOPO, OPERAND_FILE, SLOT_MAPPING}
        if not names or any(folder.name in self.launched for folder in copies):
            return False
        if copies[0].pid is not None and not processes & {copies[0].pid, None}:
            return True
        # Healthy runs can have a folder with a lone program.json, and no code to launch.
        return is_paired and names != {COMPILED_GRAPHS}

    def _open_entries_of_dumps(
        self, alike: list[OutputFolder], folders: Folders
    ) -> Iterator[OpenEntry]:
        """Yields the entries for the dumps of some folders. Those have one pid and time, or none,
        so a task that is equal in two of them counts once."""
        counted = {folder: set(self.logged.get(folder.name, ())) for folder in alike}
        for folder in sorted(alike, key=lambda folder: -len(counted[folder])):
            dumps = folders.dumps(folder)
            dumped, unreadable = self.dumped.get(folder.name) or (
                dumps.places(),
                dumps.unreadable(),
            )
            yield from (OpenEntry("unread_files", *problem) for problem in unreadable.items())
            left = dumped - counted[folder]
            for other in alike:
                copied, theirs = left & counted[other], partial(folders.dumps, other)
                left -= {
                    place for place in copied if dumps.content(place) == theirs().content(place)
                }
            counted[folder] |= left
            yield from self._unlogged(folder, sorted(left))

    def _unlogged(self, folder: OutputFolder, places: list[int]) -> Iterator[OpenEntry]:
        """Yields an entry for each dumped launch that has some of these places."""
        for dumped_launch, in_launch in groupby(places, lambda place: place >> 32):
            unlogged, file = list(in_launch), folder.files.get(TOPO) or folder.files[OPERAND_FILE]
            tasks = ranges("task", (place & 0xFFFFFFFF for place in unlogged))
            cause = f"no log has the whole of {tasks} of its launch {dumped_launch}"
            dispute = self.disputes.get((folder.name, dumped_launch), (None, False))
            yield OpenEntry("unlogged_tasks", file.name, cause, folder, unlogged, *dispute)


def as_loss(entries: Iterable[OpenEntry]) -> tuple[dict[str, int], dict[str, LossExample]]:
    """Returns the entries as loss: a count for each reason, and an example of each."""
    counts, examples = Counter[str](), dict[str, LossExample]()
    for entry in entries:
        counts[entry.reason] += len(entry.places) or 1
        examples.setdefault(entry.reason, LossExample(entry.name, 1, entry.cause))
    return dict(counts), examples
