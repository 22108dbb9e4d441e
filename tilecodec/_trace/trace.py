"""A whole trace, and the functions that read one."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tilecodec._arrays import as_int
from tilecodec._errors import Error
from tilecodec._sources.source import PathLike, naming
from tilecodec._trace.batch import Batch
from tilecodec._trace.decoding import Decoding, Progress
from tilecodec._trace.discovery import Paths, find_inputs
from tilecodec._trace.scanning import CHUNK_BYTES
from tilecodec._trace.schema import (
    CHILDREN,
    TABLE_NAMES,
    Numbers,
    RowFilter,
    Tables,
    lost_starts,
    select,
    table_names,
)

if TYPE_CHECKING:
    from tilecodec._program.program import Program
    from tilecodec._trace.pairing import LaunchFiles
    from tilecodec._trace.replay import Replay


class Trace(Batch):
    """All rows of a run, and the files beside its logs. Get one from `read_trace`."""

    def __init__(self, batch: Batch, decoding: Decoding) -> None:
        super().__init__(**vars(batch))
        self._inputs, self._filter = decoding.inputs, decoding.row_filter
        self._forget_files()

    def _forget_files(self) -> None:
        self._launch_files: dict[int, dict[int, LaunchFiles]] = {}
        self._compared: set[tuple[int, int]] = set()
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_launch_files": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget_files()

    def _rows(self, purpose: str, **wanted: Numbers) -> Tables:
        if {*TABLE_NAMES} - {*CHILDREN} - {*self.tables} or self._filter.wanted.keys() - {"launch"}:
            raise Error(
                f"{purpose} needs whole launches: read the trace without `tables`, "
                "`task` and `slot`"
            )
        return select(self.tables, RowFilter(**wanted))

    def _names_of(self, stream: int, launch: int) -> dict[int, str]:
        """The names of a launch's functions, by key."""
        return {
            key: name
            for (*where, key), name in self.function_names.items()
            if where == [stream, launch]
        }

    def _launches_of(self, stream: int) -> list[int]:
        found = (
            table["launch"][table["stream"] == stream]
            for table in (self.launches, self.losses, self.snapshots)
        )
        return sorted(set(np.concatenate(list(found)).tolist()))

    def launch_files(self, launch: int = 0, stream: int = 0) -> LaunchFiles:
        """The program, dyn_topo.txt and slot names that were paired with a launch."""
        from tilecodec._trace.pairing import Pairing

        as_int(stream, "stream", len(self.streams) - 1)
        with self._lock:
            if stream not in self._launch_files:
                self._rows("pairing files with launches")
                pairing, paired = Pairing(self._inputs, stream), {}
                small = {
                    name: table
                    for name, table in self.tables.items()
                    if name in ("launches", "losses")
                }
                for number in self._launches_of(stream):
                    paired[number] = pairing.files_for(
                        select(small, RowFilter(stream=stream, launch=number))
                    )
                self._launch_files[stream] = paired
            files = self._launch_files[stream].get(launch)
            if files is None:
                raise Error(
                    f"{self.streams[stream]}: it has no launch {launch}; "
                    f"it has {list(self._launch_files[stream])}"
                )
            if (stream, launch) not in self._compared:
                names = self._names_of(stream, launch)
                files._compare(
                    self._rows("", stream=stream, launch=launch),
                    names,
                    self.program_texts.get((stream, launch)),
                )
                self._compared.add((stream, launch))
        return files

    def program(self, launch: int = 0, stream: int = 0) -> Program | None:
        """A launch's program, from the files beside the log or else from the log itself."""
        return self.launch_files(launch, stream).program

    @cached_property
    def programs(self) -> dict[tuple[int, int], Program]:
        """The programs that a device logged, by (stream, launch)."""
        from tilecodec._program.reader import parse_text

        programs = {}
        for (stream, launch), text in self.program_texts.items():
            with naming(f"{self.streams[stream]}: the program of launch {launch}"):
                programs[stream, launch] = parse_text(text)
        return programs

    def find_snapshot(
        self,
        *,
        launch: int | None = None,
        task: int | None = None,
        slot: int | None = None,
        stream: int = 0,
    ) -> int:
        """The last snapshot that matches. Asks for a launch or a slot if several do."""
        as_int(stream, "stream", len(self.streams) - 1)
        matches = select(
            {"snapshots": self.snapshots},
            RowFilter(stream=stream, launch=launch, task=task, slot=slot),
        )["snapshots"]
        if not matches.n_rows:
            raise Error(f"{self.streams[stream]}: no snapshot matches")
        for key in ("launch", "slot"):
            if len(values := np.unique(matches[key]).tolist()) > 1:
                raise Error(f"{self.streams[stream]}: say which {key} (--{key}): {values}")
        return int(matches["snapshot"][-1])

    def replay(self, k: int, stream: int = 0) -> Replay:
        """The whole table at snapshot `k`, also where the log cut it."""
        from tilecodec._trace.replay import Replay

        as_int(stream, "stream", len(self.streams) - 1)
        snapshots, fills = self.snapshots, self.fills
        own = snapshots["stream"] == stream
        found = np.flatnonzero(own & (snapshots["snapshot"] == as_int(k, "snapshot", 2**31 - 1)))
        if not found.size:
            raise Error(
                f"{self.streams[stream]}: there is no snapshot {k}; "
                f"it has {np.count_nonzero(own)}, from 0"
            )
        launch, slot = int(snapshots["launch"][found[0]]), int(snapshots["slot"][found[0]])
        files = self.launch_files(launch, stream)
        needed = {
            name: getattr(self, name)
            for name in ("snapshots", "cells", "ops", "fills", "functions", "losses", "table_sizes")
        }
        # Pasted tables have no slot, and nothing to do with each other.
        rows = select(
            needed,
            RowFilter(stream=stream, launch=launch, slot=slot, snapshot=k if slot < 0 else None),
        )
        earlier = None
        unannounced = lost_starts(self.losses)
        if launch > 0 or (
            launch == 0 and (unannounced["launch"][unannounced["stream"] == stream] < 0).any()
        ):
            earlier = fills["cell"][
                (fills["stream"] == stream) & (fills["slot"] == slot) & (fills["launch"] < launch)
            ]
        return Replay(rows, int(np.searchsorted(rows["snapshots"]["snapshot"], k)), files, earlier)


def _chunk_bytes(chunk_size: int | None) -> int:
    if chunk_size is not None and as_int(chunk_size, "chunk_size", 2**40) == 0:
        raise Error("chunk_size: it must be at least 1")
    return chunk_size or CHUNK_BYTES


def read_trace(
    paths: Paths,
    threads: int | None = None,
    *,
    launch: Numbers = None,
    task: Numbers = None,
    slot: Numbers = None,
    tables: str | Iterable[str] | None = None,
    strict: bool = False,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    chunk_size: int | None = None,
    progress: Progress | None = None,
) -> Trace:
    """Decodes logs: files, folders, archives, or "-" for standard input.

    `launch`, `task`, `slot` and `tables` keep only those rows and tables. `strict` makes any loss
    an Error, except the host's routine cuts. `program`, `topo` and `slot_mapping` replace the files
    found beside the logs. `threads` and `chunk_size` (bytes) never change the result.
    """
    decoding = Decoding(
        find_inputs(paths, program, topo, slot_mapping),
        threads,
        table_names(tables),
        RowFilter(launch=launch, task=task, slot=slot),
        strict,
        _chunk_bytes(chunk_size),
        progress,
    )
    return Trace(decoding.whole(), decoding)


def iter_trace(
    paths: Paths,
    threads: int | None = None,
    *,
    launch: Numbers = None,
    task: Numbers = None,
    slot: Numbers = None,
    tables: str | Iterable[str] | None = None,
    strict: bool = False,
    chunk_size: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Batch]:
    """The tables of `read_trace` in batches of about 10 MB, each from one stream."""
    row_filter = RowFilter(launch=launch, task=task, slot=slot)
    return Decoding(
        find_inputs(paths),
        threads,
        table_names(tables),
        row_filter,
        strict,
        _chunk_bytes(chunk_size),
        progress,
    ).batches()
