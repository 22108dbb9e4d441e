"""Regroups a stream's batches into whole launches, so that no answer depends on where they end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import groupby
from typing import Any

import numpy as np

from tilecodec._io.spool import Spool
from tilecodec._run.folders import FolderChoice, Folders
from tilecodec._run.launch import LoggedLaunch
from tilecodec._run.launch_files import FileCache
from tilecodec._run.stretch import LaunchGroup
from tilecodec._trace import keys
from tilecodec._trace.batch import Batch
from tilecodec._trace.inputs import Inputs
from tilecodec._trace.rows import (
    Selection,
    Tables,
    by_launch,
    concatenate,
    last_task,
    of_stream,
    split_at_task,
)
from tilecodec._trace.table import TraceTable

_OUTLINE_FIELDS = {field.name for field in fields(LoggedLaunch)}


class _HeldLaunch:
    """A task is whole once a later one has begun, because its graphs follow its submission."""

    def __init__(self) -> None:
        self._whole: list[Tables] = []
        self._unfinished: list[Tables] = []
        self._task = -1

    def add(self, rows: Tables, spool: Spool) -> None:
        self._unfinished.append(rows)
        if (task := last_task(rows)) > self._task:
            self._task = task
            whole, rest = split_at_task(concatenate(self._unfinished), task)
            self._whole.append(spool.store(whole))
            self._unfinished = [rest]

    def put_away(self, spool: Spool) -> None:
        """For a launch that is closed, and waits for one that began before it."""
        self._whole.append(spool.store(concatenate(self._unfinished)))
        self._unfinished = []

    def parts(self) -> list[Tables]:
        return self._whole + ([concatenate(self._unfinished)] if self._unfinished else [])


class Backlog:
    """Holds each launch until it is closed, and gives them in the order in which they began.

    A whole `Trace` is one batch. The last of `selections` is applied here, and the batches have
    passed the others.
    """

    def __init__(
        self, inputs: Inputs, stream: int, selections: Sequence[Selection], cache: FileCache
    ) -> None:
        self._number, self._stream = stream, inputs.streams[stream]
        self._selections, self._cache = selections, cache
        self._folders = Folders(inputs.folders)
        self._held: dict[int, _HeldLaunch] = defaultdict(_HeldLaunch)
        self._spool = Spool()
        self._closed: dict[int, dict[str, Any]] = {}  # by their order
        self._next_order = 0
        self._names: dict[int, dict[int, str]] = defaultdict(dict)
        self._program_texts: dict[int, bytes] = {}
        self._first_fills: list[TraceTable] = []

    def groups(self, batches: Iterable[Batch]) -> Iterator[LaunchGroup]:
        for batch in batches:
            yield from self.add(batch, batch.tables)
        yield from self.finish()

    def add(self, batch: Batch, tables: Tables) -> Iterator[LaunchGroup]:
        rows = self._selections[-1].of(of_stream(tables, self._number))
        closed = self._take_notes(batch)
        ready = list(self._ready())
        self._hold(rows, closed, {logged.launch for logged in ready})
        return self._release(ready, rows)

    def finish(self) -> Iterator[LaunchGroup]:
        if self._held:  # rows outside any launch
            yield LaunchGroup(
                self._number, [LoggedLaunch()], self._held.pop(-1).parts(), self._cache
            )

    def _take_notes(self, batch: Batch) -> set[int]:
        """Keeps what a batch has beside its tables, and returns the launches that it closes."""
        for (stream, launch, key), name in batch.function_names.items():
            if stream == self._number:
                self._names[launch][key] = name
        for (stream, launch), text in batch.program_texts.items():
            if stream == self._number:
                self._program_texts[launch] = text
        private = of_stream(batch._private, self._number)
        if private["first_fills"].n_rows:
            self._first_fills.append(private["first_fills"])
        closed = private["closed_launches"]
        for values in zip(*(column.tolist() for column in closed.values()), strict=True):
            row = dict(zip(closed, values, strict=True))
            self._closed[row["order"]] = row
        return set(closed["launch"].tolist())

    def _ready(self) -> Iterator[LoggedLaunch]:
        while row := self._closed.pop(self._next_order, None):
            self._next_order += 1
            launch = row["launch"]
            logged = LoggedLaunch(**{key: row[key] for key in row.keys() & _OUTLINE_FIELDS})
            is_unnamed = self._stream.pid is None and row["pid"] >= 0
            logged.process = row["pid"] if is_unnamed else self._stream.pid
            logged.choice = self._folder_for(row, logged.process)
            logged.names = self._names.pop(launch, {})
            logged.program_text = self._program_texts.pop(launch, None)
            logged.first_fills = self._first_fills
            if all(selection.keeps("launch", launch) for selection in self._selections):
                yield logged

    def _folder_for(self, row: dict[str, int], pid: int | None) -> FolderChoice:
        stream = self._stream
        time = row["time"] if row["time"] >= 0 else None
        if time is not None and row["pid"] >= 0 and stream.times[0]:
            time = stream.on_hosts_clock(time)
        if not row["announced"]:
            time = stream.times[row["file"] - stream.first_file]
        is_replayed = row["cached_tasks"] > 0 and not row["has_functions"]
        return self._folders.choose(pid, time, not is_replayed)

    def _hold(self, rows: Tables, closed: set[int], ready: set[int]) -> None:
        if not self._held.keys() - ready - {-1}:
            self._spool = Spool()  # so that the old one goes with its launches
        columns = [table["launch"] for table in rows.values() if "launch" in table]
        for launch in keys.distinct(np.concatenate(columns)).tolist():
            if launch in self._held or launch not in ready:
                self._held[launch].add(Selection(rows, launch=launch).of(rows), self._spool)
        for launch in (closed - ready) & self._held.keys():
            self._held[launch].put_away(self._spool)

    def _release(self, ready: list[LoggedLaunch], rows: Tables) -> Iterator[LaunchGroup]:
        def group_of(logged: LoggedLaunch) -> tuple[object, ...]:
            return logged.launch in self._held and logged, logged.choice.folder

        groups = [list(group) for _, group in groupby(ready, group_of)]
        ranges = [(group[0].launch, group[-1].launch) for group in groups]
        for group, own in zip(groups, by_launch(rows, ranges), strict=True):
            held = self._held.pop(group[0].launch, None)
            yield LaunchGroup(self._number, group, held.parts() if held else [own], self._cache)
