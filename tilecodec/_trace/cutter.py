"""Cuts a stream's rows into parts of whole tasks, where the merger says that tasks end.

A launch's parts are handed over when it closes. Its last tasks can show that a file beside the log
is of another run, and only its schedulers tell which tasks were parallel.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._io.temporary import Spool
from tilecodec._trace import keys
from tilecodec._trace.batch import Decoded
from tilecodec._trace.logged_launch import LoggedLaunch, launches_in
from tilecodec._trace.rows import Numbers, Selection, Tables, concatenate, select, span, stacked
from tilecodec._trace.schema import CHILDREN
from tilecodec._trace.table import TraceTable, joined_position, positions

_NEVER = 2**62


def _may_have(table: TraceTable, launch: int, task: int) -> bool:
    """Returns whether a table may have rows from this launch and task on, or rows of no task there.

    This is a quick test. Most tables have none, because the merger pauses where a task begins.
    """
    is_of_launch = table["launch"] >= launch
    first = int(is_of_launch.argmax())
    if not is_of_launch[first] or "task" not in table:
        return bool(is_of_launch[first])
    return int(table["task"][first:].view(np.uint32).max()) >= task


def _split(rows: Tables, launches: Array, tasks: Array, starts: Array) -> tuple[Tables, Tables]:
    """Returns the rows before a cut, and the rows after it.

    Each of the `launches` is cut where its entry of `tasks` begins, which is at the position
    `starts`. A row without a task goes by its position. Other launches are wholly before the cut.
    """
    # The last entry is for any other launch.
    tasks, starts = np.append(tasks, [_NEVER]), np.append(starts, [_NEVER])
    is_later, least_launch, least_task = {}, int(launches.min()), min(int(tasks.min()), 2**31)
    for name, table in rows.items():
        if name not in CHILDREN and table.n_rows and _may_have(table, least_launch, least_task):
            firsts = np.flatnonzero(keys.differs_from_previous(table["launch"]))
            which = keys.look_up(launches, np.arange(launches.size), table["launch"][firsts])
            counts = np.diff(firsts, append=table.n_rows)
            task = table["task"] if "task" in table else np.full(table.n_rows, -1)
            is_later[name] = task >= np.repeat(tasks[which], counts)
            if "line" in table and (task < 0).any():
                is_later[name] |= (task < 0) & (positions(table) > np.repeat(starts[which], counts))
    earlier = select(rows, lambda table: ~is_later[table.name] if table.name in is_later else None)
    return earlier, select(rows, lambda table: is_later.get(table.name, slice(0)))


def split_at_task(rows: Tables, launch: int, task: int) -> tuple[Tables, Tables]:
    """Returns the rows before a task, and the rows from that task on, later launches included."""
    marks = stacked("marks", [rows[name] for name in ("functions", "tasks") if name in rows])
    is_mark = (marks["launch"] == launch) & (marks["task"] >= task)
    start = positions(marks)[is_mark].min(initial=_NEVER)
    later = _launches_of(rows)
    later = later[later > launch]
    from_start = np.full(later.size, -1)
    ends = np.append([launch], later), np.append([task], from_start), np.append([start], from_start)
    return _split(rows, *ends)


def _launches_of(rows: Tables) -> Array:
    columns = [table["launch"] for table in rows.values() if "launch" in table]
    return keys.distinct(np.concatenate(columns))


class _Stored(NamedTuple):
    """One part's rows, which may be on disk. They are of the launches from `first` to `last`."""

    rows: Tables
    first: int
    last: int
    is_sorted: bool

    def of_launches(self, first: int, last: int, tables: Iterable[str]) -> Tables:
        def choose(table: TraceTable) -> Array | slice:
            launch = table["launch"]
            if self.is_sorted:
                return span(launch, first, last)
            return (launch >= first) & (launch <= last)

        rows = {name: self.rows[name] for name in tables}
        return rows if first <= self.first and self.last <= last else select(rows, choose)

    def narrowed(self, first: int, last: int) -> _Stored:
        """Returns the part with only these launches. A part on disk stays as it is, and is narrowed
        each time that it is read."""
        if not isinstance(self.rows, dict):
            return self
        rows = self.of_launches(first, last, self.rows)
        return _Stored(rows, max(first, self.first), min(last, self.last), self.is_sorted)


def _stored(rows: Tables) -> _Stored:
    columns = [table["launch"] for table in rows.values() if "launch" in table and table.n_rows]
    first = min((int(column.min()) for column in columns), default=0)
    last = max((int(column.max()) for column in columns), default=-1)
    is_sorted = first == last or all((column[1:] >= column[:-1]).all() for column in columns)
    return _Stored(rows, first, last, is_sorted)


@dataclass
class LaunchRows:
    """The rows of some whole launches that follow one another.

    Those are many small launches in one part, or a large one in many. There is at least one part.
    """

    launches: list[LoggedLaunch]
    _parts: list[_Stored]

    @classmethod
    def of(cls, launches: list[LoggedLaunch], parts: Iterable[Tables]) -> LaunchRows:
        spool = Spool()
        return cls(launches, [_stored(rows)._replace(rows=spool.store(rows)) for rows in parts])

    @property
    def n_parts(self) -> int:
        return len(self._parts)

    def only(self, launches: list[LoggedLaunch]) -> LaunchRows:
        """Returns the rows of some of its launches, which must follow one another."""
        first, last = launches[0].launch, launches[-1].launch
        overlapping = [part for part in self._parts if part.first <= last and first <= part.last]
        return LaunchRows(
            launches, [part.narrowed(first, last) for part in overlapping or self._parts[-1:]]
        )

    def rows(self, tables: Iterable[str] | None = None, **wanted: Numbers) -> Iterator[Tables]:
        """Yields these tables of each part in turn, with only the `wanted` rows."""
        selection = Selection(self._parts[0].rows if tables is None else tables, (), **wanted)
        ends = self.launches[0].launch, self.launches[-1].launch
        return (selection.of(part.of_launches(*ends, selection.tables)) for part in self._parts)


class PartCutter:
    """Cuts the batches of one stream into parts. Launches come out in the order in which they
    began."""

    def __init__(self, stream: int, pid: int | None) -> None:
        self._stream, self._pid = stream, pid
        self._open_tasks: list[tuple[int, ...]] = []
        self._open_rows: list[Tables] = []
        self._parts: list[_Stored] = []
        #: Launch -1 can get rows at any time, so it has parts of its own.
        self._outside: list[_Stored] = []
        self._spool = Spool()
        self._closed: dict[int, LoggedLaunch] = {}  # by their order
        self._next_order = 0
        self._names: dict[int, dict[int, str]] = defaultdict(dict)
        self._program_texts: dict[int, bytes] = {}
        self._first_fills: list[TraceTable] = []

    def add(self, decoded: Decoded, rows: Tables) -> list[LaunchRows]:
        """Takes the next batch, of which `rows` are some tables. Returns the launches that are now
        whole."""
        ready = self._closed_in_order(decoded)
        self._open_rows.append(rows)
        open_tasks = decoded.open_tasks[["launch", "task"]].tolist()
        if open_tasks and open_tasks == self._open_tasks and not ready:
            return []
        self._open_tasks = open_tasks
        part = _stored(self._cut(decoded.open_tasks))
        released = []
        if part.first < 0:
            outside = part.of_launches(-1, -1, part.rows)
            self._outside.append(_Stored(self._spool.store(outside), -1, -1, True))
        if ready and ready[0].launch < 0:
            released.append(LaunchRows([ready.pop(0)], self._outside or [part]))
            self._outside = []
        if ready:
            released.append(LaunchRows(ready, [*self._parts, part]).only(ready))
            self._parts = [stored for stored in self._parts if stored.last > ready[-1].launch]
            self._spool = Spool()  # so that the old one goes with its launches
        if part.last > (ready[-1].launch if ready else -1):
            self._parts.append(part._replace(rows=self._spool.store(part.rows)))
        return released

    def finish(self) -> list[LaunchRows]:
        """Returns the rows that are outside any launch, if there are any."""
        return [LaunchRows([LoggedLaunch()], self._outside)] if self._outside else []

    def _cut(self, open_tasks: Array) -> Tables:
        """Returns the rows of the tasks that have ended, and keeps those of the open tasks for
        later."""
        whole, self._open_rows = concatenate(self._open_rows), []
        if open_tasks.size:
            starts = joined_position(open_tasks["file"], open_tasks["line"])
            whole, rest = _split(whole, open_tasks["launch"], open_tasks["task"], starts)
            self._open_rows.append(rest)
        return whole

    def _closed_in_order(self, decoded: Decoded) -> list[LoggedLaunch]:
        """Returns the launches that are closed and have no open one before them, each with its
        names and program."""
        for (stream, launch, key), name in decoded.batch.function_names.items():
            if stream == self._stream:
                self._names[launch][key] = name
        for (stream, launch), text in decoded.batch.program_texts.items():
            if stream == self._stream:
                self._program_texts[launch] = text
        if decoded.first_fills.n_rows:
            self._first_fills.append(decoded.first_fills)
        self._closed |= {launch.order: launch for launch in launches_in(decoded.closed_launches)}
        ready = []
        while logged := self._closed.pop(self._next_order, None):
            self._next_order += 1
            logged.process = logged.pid if self._pid is None and logged.is_on_device else self._pid
            logged.names = self._names.pop(logged.launch, {})
            logged.program_text = self._program_texts.pop(logged.launch, None)
            logged.first_fills = self._first_fills
            ready.append(logged)
        return ready
