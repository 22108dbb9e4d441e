"""Writes executions in the Trace Event format: a process for each stream, a track for each core."""

from __future__ import annotations

import json
from typing import BinaryIO

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.formats import TextColumn, render_rows
from tilecodec._run.group import LaunchGroup
from tilecodec._trace import keys
from tilecodec._trace.rows import Numbers
from tilecodec._trace.table import TraceTable, with_bytes_escaped

_ROWS_AT_ONCE = 1 << 14
_ARGUMENTS = ("launch", "task", "leaf", "line")


def _end_of_launches(group: LaunchGroup) -> dict[int, int]:
    """Returns the time of the last execution in each launch."""
    ends: dict[int, int] = {}
    for rows in group.rows(["executions"]):
        sent = rows["executions"]
        times = np.maximum(sent["start_time"], sent["finish_time"])
        order = np.argsort(-times, kind="stable")
        for row in order[keys.first_rows(sent["launch"][order])].tolist():
            launch = int(sent["launch"][row])
            ends[launch] = max(ends.get(launch, 0), int(times[row]))
    return ends


class TraceEvents:
    def __init__(self, file: BinaryIO, streams: list[str]) -> None:
        self._file, self._streams = file, streams
        self._busy_until: dict[tuple[int, int], int] = {}  # by stream and core
        self.count = 0
        file.write(b'{"traceEvents":[\n')

    def _slices(self, stream: int, sent: TraceTable, ends: dict[int, int]) -> tuple[Array, Array]:
        """Returns the start and the duration of each execution.

        A core gets its next operation while it still runs one. That starts once the core is free,
        which also keeps the slices of a track from overlapping, as viewers require.
        """
        finishes = sent["finish_time"].copy()
        unfinished = np.flatnonzero(~sent["finished"])
        last_times = np.array(list(ends)), np.array(list(ends.values()))
        finishes[unfinished] = keys.look_up(*last_times, sent["launch"][unfinished])
        starts = np.where(sent["start_time"] < 0, finishes, sent["start_time"])
        order = np.argsort(sent["core"], kind="stable")
        for rows in np.split(
            order, np.flatnonzero(keys.differs_from_previous(sent["core"][order]))
        )[1:]:
            track = stream, int(sent["core"][rows[0]])
            free_from = self._busy_until.get(track, 0)
            busy = np.maximum.accumulate(np.append([free_from], finishes[rows]))
            starts[rows] = np.maximum(starts[rows], busy[:-1])
            self._busy_until[track] = int(busy[-1])
        return starts, np.maximum(finishes - starts, 0)

    def _write(self, group: LaunchGroup, sent: TraceTable, ends: dict[int, int]) -> None:
        starts, durations = self._slices(group.stream, sent, ends)
        kinds, kind_of = np.unique(keys.joined(sent["launch"], sent["key"]), return_inverse=True)
        names = (
            group.launches[kind >> 32].function_name(kind & 0xFFFFFFFF) for kind in kinds.tolist()
        )
        quoted = [json.dumps(name and with_bytes_escaped(name)).encode() for name in names]
        columns = [
            TextColumn(b'{"name":"', sent["func"]),
            TextColumn(b"!", sent["op"]),
            TextColumn(b'","ph":"X","pid":%d,"tid":' % (group.stream + 1), sent["core"]),
            TextColumn(b',"ts":', starts),
            TextColumn(b',"dur":', durations),
            TextColumn(b',"args":{"function":', kind_of, quoted),
            TextColumn(b',"finished":', sent["finished"], [b"false", b"true"]),
            *(TextColumn(f',"{key}":'.encode(), sent[key]) for key in _ARGUMENTS),
        ]
        for first in range(0, sent.n_rows, _ROWS_AT_ONCE):
            some = [
                column._replace(values=column.values[first : first + _ROWS_AT_ONCE])
                for column in columns
            ]
            render_rows(some, b"}},\n").write_to(self._file)
        self.count += sent.n_rows

    def add(self, group: LaunchGroup, task: Numbers) -> None:
        ends = _end_of_launches(group)
        for rows in group.rows(["executions"], task=task):
            if rows["executions"].n_rows:
                self._write(group, rows["executions"], ends)

    def finish(self) -> None:
        events = []
        for stream, core in sorted(self._busy_until):
            track = {"ph": "M", "pid": stream + 1, "tid": core}
            events.append({**track, "name": "thread_name", "args": {"name": f"core {core}"}})
            events.append({**track, "name": "thread_sort_index", "args": {"sort_index": core}})
        for stream in sorted({stream for stream, _ in self._busy_until}):
            name = {"name": with_bytes_escaped(self._streams[stream])}
            events.append({"ph": "M", "pid": stream + 1, "name": "process_name", "args": name})
        self._file.write((",\n".join(map(json.dumps, events)) + "\n]}\n").encode())
