"""Moves what a C merger has produced into NumPy columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilecodec._arrays import Array
from tilecodec._log.batch import Batch
from tilecodec._log.inputs import Inputs
from tilecodec._log.rows import Selection
from tilecodec._log.schema import CHILDREN, COLUMNS, PRIVATE_TABLES
from tilecodec._log.table import TraceTable
from tilecodec._native.log import CELL_COLUMNS, OUTCOMES, REASONS, Merger

_ROW_COUNTS = ("cells", "ops", "fills", "lookups", "edges", "flat_snapshots")
COUNTS = ("launches", "snapshots", "cut_snapshots", *_ROW_COUNTS)
_PLAIN_TABLES = [name for name in COLUMNS if name not in (*CHILDREN, "snapshots", "flat_snapshots")]
_WORTH_MOVING = 256 << 10
_MAX_FORECAST = 128


class _Columns:
    """Columns that grow. Pages that are never written cost nothing, so the forecast is generous."""

    def __init__(self, dtypes: Mapping[str, np.dtype[Any]]) -> None:
        self._arrays = {key: np.empty(0, dtype) for key, dtype in dtypes.items()}
        self._capacity = self._used = 0
        self._stream_ends: dict[int, int] = {}

    def extend(self, count: int, stream: int, forecast: float) -> dict[str, Array]:
        """Room for `count` rows. All rows together are expected to be `forecast` times these."""
        start, end = self._used, self._used + count
        if end > self._capacity:
            self._capacity = max(int(end * min(forecast, _MAX_FORECAST)), 2 * start, end)
            for key, old in self._arrays.items():
                self._arrays[key] = np.empty(self._capacity, old.dtype)
                self._arrays[key][:start] = old[:start]
        self._used = self._stream_ends[stream] = end
        return {key: array[start:end] for key, array in self._arrays.items()}

    def finish(self) -> dict[str, Array]:
        streams, start = np.zeros(self._used, np.int32), 0
        for stream, end in self._stream_ends.items():
            if stream:
                streams[start:end] = stream
            start = end
        columns = {key: array[: self._used] for key, array in self._arrays.items()}
        return {"stream": streams, **columns}


class Collector:
    def __init__(self, inputs: Inputs, selection: Selection) -> None:
        self._inputs, self._selection = inputs, selection
        self._names: dict[str, Sequence[str]] = {"outcome": OUTCOMES, "reason": REASONS}
        self._names |= {"stream": inputs.stream_names, "file": inputs.files}
        #: How much of the batch's text has been seen.
        self.share_done = 1.0
        self._reset()

    def _reset(self) -> None:
        tables = (*self._selection.tables, *PRIVATE_TABLES)
        self._columns = {name: _Columns(COLUMNS[name]) for name in tables}
        self._counts: Counter[str] = Counter()
        self._loss: Counter[str] = Counter()
        self._function_names: dict[tuple[int, int, int], str] = {}
        self._program_texts: dict[tuple[int, int], bytes] = {}
        #: Bytes of rows since the last batch.
        self.size = 0

    def begin_stream(self, stream: int, merger: Merger) -> None:
        self._stream, self._merger = stream, merger
        self._loss_taken: dict[str, int] = {}

    def _room(self, name: str, count: int) -> dict[str, Array]:
        self._counts[name] += count
        if not count or name not in self._columns:
            return {}
        forecast = 1.5 / self.share_done if self.share_done < 1 else 1
        return self._columns[name].extend(count, self._stream, forecast)

    def _store(self, name: str, rows: Array, keep: Array | None) -> Array:
        self.size += rows.nbytes
        kept = rows if keep is None else rows[keep]
        for key, column in self._room(name, kept.size).items():
            column[:] = kept[key]
        return kept

    def take_rows(self, *, everything: bool) -> None:
        """Call after each step of the merger, while its chunk is still there. Short tables wait
        until they are worth a call for each column."""
        merger, least = self._merger, 1 if everything else _WORTH_MOVING
        if merger.waiting_bytes("snapshots"):
            self._take_snapshots()
        for name in _PLAIN_TABLES:
            if merger.waiting_bytes(name) >= least:
                rows = merger.take(name)
                self._store(name, rows, self._selection.mask(name, rows))
        if merger.waiting_bytes("flat_snapshots") + merger.waiting_bytes("flat_entries") >= least:
            self._take_flat_snapshots()
        if merger.waiting_bytes("texts") >= least:
            self._take_texts()
        if everything:
            self._loss.subtract(self._loss_taken)
            self._loss_taken = merger.loss
            self._loss.update(self._loss_taken)

    def _take_snapshots(self) -> None:
        rows = self._merger.take("snapshots")
        keep = self._selection.mask("snapshots", rows)
        kept = self._store("snapshots", rows, keep)
        self._counts["cut_snapshots"] += kept.size - int(np.count_nonzero(kept["complete"]))
        keep = np.ones(rows.size, bool) if keep is None else keep
        for name in CELL_COLUMNS:
            if columns := self._room(name, int(kept[f"{name}_seen"].sum())):
                self._merger.copy_cells(name, keep, columns)
                self.size += sum(column.nbytes for column in columns.values())

    def _take_flat_snapshots(self) -> None:
        rows = self._merger.take("flat_snapshots")
        keep = self._selection.mask("flat_snapshots", rows)
        self._store("flat_snapshots", rows, keep)
        keep = None if keep is None else np.repeat(keep, rows["entries_seen"])
        self._store("flat_entries", self._merger.take("flat_entries"), keep)

    def _take_texts(self) -> None:
        for launch, key, text in self._merger.take_texts():
            self.size += len(text)
            if key < 0:
                self._program_texts[self._stream, launch] = text
            else:
                name = text.decode(errors="surrogateescape")
                self._function_names[self._stream, launch, key] = name

    def batch(self) -> Batch:
        tables = {
            name: TraceTable(name, columns.finish(), self._names)
            for name, columns in self._columns.items()
        }
        private = {name: tables.pop(name) for name in PRIVATE_TABLES}
        counts = {key: self._counts[key] for key in COUNTS}
        loss = {reason: self._loss[reason] for reason in REASONS if self._loss[reason]}
        inputs = self._inputs.stream_names, list(self._inputs.files), self._inputs.skipped
        batch = Batch(
            tables, counts, loss, *inputs, self._function_names, self._program_texts, private
        )
        self._reset()
        return batch
