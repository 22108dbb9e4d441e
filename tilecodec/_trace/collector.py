"""Moves what a C merger has produced into NumPy columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from tilecodec._binding import Array, CData, lib, new, pointer, vec_bytes, vec_view
from tilecodec._trace.batch import Batch
from tilecodec._trace.discovery import Inputs
from tilecodec._trace.schema import COLUMNS, OUTCOMES, REASONS, ROW_DTYPES, ROW_KINDS, RowFilter
from tilecodec._trace.table import TraceTable

COUNTS = (
    "launches",
    "snapshots",
    "cut_snapshots",
    "cells",
    "ops",
    "fills",
    "lookups",
    "edges",
    "flat_snapshots",
)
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
        return {
            "stream": streams,
            **{key: array[: self._used] for key, array in self._arrays.items()},
        }


class Collector:
    def __init__(self, inputs: Inputs, tables: tuple[str, ...], row_filter: RowFilter) -> None:
        self._names = {
            "stream": [stream.name for stream in inputs.streams],
            "file": inputs.files,
            "outcome": OUTCOMES,
            "reason": REASONS,
        }
        self._tables, self._filter, self._skipped = tables, row_filter, inputs.skipped
        self.forecast = 1.0
        self._reset()

    def _reset(self) -> None:
        self._columns = {name: _Columns(COLUMNS[name]) for name in self._tables}
        self._counts: Counter[str] = Counter()
        self._loss: Counter[str] = Counter()
        self._function_names: dict[tuple[int, int, int], str] = {}
        self._program_texts: dict[tuple[int, int], bytes] = {}
        #: Bytes of rows since the last batch.
        self.size = 0

    def _take(self, out: CData, name: str) -> Array:
        vec = out.rows[ROW_KINDS[name]]
        rows = vec_view(vec, ROW_DTYPES[name])
        self.size += vec.size
        vec.size = 0
        return rows

    def _store(self, name: str, rows: Array, keep: Array | None, stream: int) -> Array:
        rows = rows if keep is None else rows[keep]
        self._counts[name] += rows.size
        if rows.size and name in self._columns:
            for key, column in self._columns[name].extend(rows.size, stream, self.forecast).items():
                column[:] = rows[key]
        return rows

    def take_snapshots(self, merger: CData, stream: int) -> None:
        """Call after each step of the merger, while its chunk is still there."""
        rows = self._take(lib.tc_merger_output(merger), "snapshots")
        if not rows.size:
            return
        keep = self._filter.mask(COLUMNS["snapshots"], rows)
        flags = pointer(np.ones(rows.size, bool) if keep is None else keep)
        rows = self._store("snapshots", rows, keep, stream)
        self._counts["cut_snapshots"] += rows.size - int(np.count_nonzero(rows["complete"]))
        for name, struct, copy in (
            ("cells", "tc_cell_columns *", lib.tc_merger_copy_cells),
            ("ops", "tc_op_columns *", lib.tc_merger_copy_ops),
        ):
            count = int(rows[f"{name}_seen"].sum())
            self._counts[name] += count
            if count and name in self._columns:
                columns = self._columns[name].extend(count, stream, self.forecast)
                copy(
                    merger,
                    flags,
                    new(
                        struct,
                        {key: pointer(column, writable=True) for key, column in columns.items()},
                    ),
                )
                self.size += count * sum(column.itemsize for column in columns.values())

    def take_rows(self, merger: CData, stream: int, *, everything: bool) -> None:
        """Short tables wait until they are worth a call for each column."""
        out = lib.tc_merger_output(merger)
        for name, kind in ROW_KINDS.items():
            size = out.rows[kind].size
            if name == "flat_snapshots":
                size += out.rows[ROW_KINDS["flat_entries"]].size
            elif name == "texts":
                size += out.text.size
            if name == "flat_entries" or size < (1 if everything else _WORTH_MOVING):
                continue
            rows = self._take(out, name)
            if name == "texts":
                self._take_texts(out, rows, stream)
                continue
            keep = self._filter.mask(COLUMNS[name], rows)
            self._store(name, rows, keep, stream)
            if name == "flat_snapshots":
                keep = None if keep is None else np.repeat(keep, rows["entries_seen"])
                self._store("flat_entries", self._take(out, "flat_entries"), keep, stream)
        if everything:
            self._loss.update(dict(zip(REASONS, out.loss, strict=True)))
            out.loss = [0] * len(REASONS)

    def _take_texts(self, out: CData, rows: Array, stream: int) -> None:
        text = vec_bytes(out.text)
        self.size += len(text)
        out.text.size = 0
        for launch, key, offset, size in rows[["launch", "key", "offset", "size"]].tolist():
            if key < 0:
                self._program_texts[stream, launch] = text[offset : offset + size]
            else:
                self._function_names[stream, launch, key] = text[offset : offset + size].decode(
                    errors="surrogateescape"
                )

    def batch(self) -> Batch:
        batch = Batch(
            {
                name: TraceTable(name, columns.finish(), self._names)
                for name, columns in self._columns.items()
            },
            {key: self._counts[key] for key in COUNTS},
            {reason: count for reason, count in self._loss.items() if count},
            list(self._names["stream"]),
            list(self._names["file"]),
            self._skipped,
            self._function_names,
            self._program_texts,
        )
        self._reset()
        return batch
