"""Drives scanners and mergers over the streams of a run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, compress

from tilecodec._binding import CData, call, lib, owned, vec_view
from tilecodec._errors import Error
from tilecodec._trace.batch import Batch
from tilecodec._trace.collector import Collector
from tilecodec._trace.discovery import HOW_TO_GET_TABLES, Inputs, Stream
from tilecodec._trace.rotation import is_file_missing
from tilecodec._trace.scanning import CHUNK_BYTES, Piece, Scanning
from tilecodec._trace.schema import (
    REASONS,
    ROUTINE_LOSS,
    ROW_DTYPES,
    ROW_KINDS,
    TABLE_NAMES,
    RowFilter,
)
from tilecodec._trace.workers import thread_count

#: Gets the stored bytes that were read so far, and their total (0 for a pipe).
Progress = Callable[[int, int], None]

BATCH_BYTES = 8 << 20

LOSS_MEANINGS = {
    "host_cut_snapshots": "snapshots that the host's logger cut at 1,023 bytes, as it always does",
    "host_cut_flat_snapshots": "flat snapshots that the host's logger cut, as it always does",
    "host_cut_graphs": "task graphs that the host's logger cut, as it always does",
    "device_cut_flat_snapshots": "flat snapshots that the device's logger cut at 1,023 bytes",
    "cut_records": "records that end early, as a killed process leaves them",
    "damaged_records": "records that do not parse, or disagree with themselves",
    "damaged_cells": "cells that are missing from a snapshot, or disagree with their meta word",
    "stray_cells": "lines of a table whose first line is missing",
    "lost_segments": "segments of long messages that never arrived",
    "orphan_segments": "segments that are unusable without their message's first",
    "repeated_segments": "segments that arrived twice",
    "missing_start": "launches whose beginning is not in the log",
    "missing_records": "breaks in the numbering of tasks and functions",
    "unplaced_fills": "fills whose slot nothing tells",
    "over_limit": "lines above 64 MiB, and parts of messages above 4 GiB",
    "cut_files": "compressed files and archives that end early",
    "missing_files": "pauses between two rotated files that are long enough for a third",
    "changed_files": "files that grew, shrank or vanished while they were read",
}


@dataclass
class Decoding:
    inputs: Inputs
    threads: int | None = None
    tables: tuple[str, ...] = TABLE_NAMES
    row_filter: RowFilter = field(default_factory=RowFilter)
    strict: bool = False
    chunk_bytes: int = CHUNK_BYTES
    progress: Progress | None = None
    #: Whether any stream so far had any content, and whether it had a record or a table.
    found_bytes: bool = False
    found_records: bool = False
    _bytes_done: int = field(default=0, init=False)
    _bytes_total: int = field(default=0, init=False)

    def whole(self) -> Batch:
        [(_, batch)] = self._run(range(len(self.inputs.streams)), in_batches=False)
        self.require_records()
        return batch

    def batches(self) -> Iterator[Batch]:
        for _, batch in self.stream_batches(range(len(self.inputs.streams))):
            yield batch
        self.require_records()

    def stream_batches(self, streams: Sequence[int]) -> Iterator[tuple[int, Batch]]:
        """Each stream gives at least one batch, and no batch has rows of two."""
        return self._run(streams, in_batches=True)

    def require_records(self) -> None:
        if self.found_bytes and not self.found_records:
            files = self.inputs.files
            more = f" and {len(files) - 1} more" if len(files) > 1 else ""
            raise Error(
                f"{files[0]}{more}: no line is a PyPTO log record, "
                f"so there are no tables.\n{HOW_TO_GET_TABLES}"
            )

    def of_stream(self, stream: int) -> Decoding:
        """The part of the work that another machine can do."""
        return replace(self, inputs=self.inputs.only(stream), progress=None)

    def _run(self, streams: Sequence[int], in_batches: bool) -> Iterator[tuple[int, Batch]]:
        sources = [source for index in streams for source in self.inputs.streams[index].sources]
        self._bytes_total = sum(source.size for source in sources)
        scanning = Scanning(sources, thread_count(self.threads), self.chunk_bytes)
        collector = Collector(self.inputs, self.tables, self.row_filter)
        with closing(scanning.pieces()) as pieces:
            for stream in streams:
                merger = owned(lib.tc_merger_new(), lib.tc_merger_free)
                for piece in self._merge(merger, self.inputs.streams[stream], pieces):
                    collector.forecast = 1 if in_batches else self._forecast()
                    collector.take_snapshots(merger, stream)
                    scanning.hand_back(piece.chunk)
                    collector.take_rows(merger, stream, everything=False)
                    if in_batches and collector.size >= min(BATCH_BYTES, self.chunk_bytes):
                        collector.take_rows(merger, stream, everything=True)
                        yield stream, collector.batch()
                call(lib.tc_merger_finish, merger)
                self._inspect(merger, self.inputs.streams[stream].sources[-1].name)
                collector.take_snapshots(merger, stream)
                collector.take_rows(merger, stream, everything=True)
                if in_batches or stream == streams[-1]:
                    yield stream, collector.batch()

    def _forecast(self) -> float:
        done, total = self._bytes_done, self._bytes_total
        return 1.5 * total / done if 0 < done < total else 1

    def _merge(self, merger: CData, stream: Stream, pieces: Iterator[Piece]) -> Iterator[Piece]:
        before = None
        for file, source in enumerate(stream.sources, stream.first_file):
            first = next(pieces)
            if before and is_file_missing(before, first.head):
                lib.tc_merger_lose(merger, lib.TC_LOSS_MISSING_FILES)
            lib.tc_merger_begin_file(merger, file)
            for piece in chain([first], pieces):
                call(lib.tc_merger_add, merger, piece.chunk)
                if piece.loss is not None:
                    lib.tc_merger_lose(merger, piece.loss)
                elif piece.edges and source.ends_cut_archive:
                    lib.tc_merger_lose(merger, lib.TC_LOSS_CUT_FILES)
                self._bytes_done += piece.size
                self._inspect(merger, source.name)
                if self.progress:
                    self.progress(self._bytes_done, self._bytes_total)
                yield piece
                if before := piece.edges:
                    break

    def _inspect(self, merger: CData, file: str) -> None:
        out = lib.tc_merger_output(merger)
        sizes = (
            out.rows[ROW_KINDS[name]].size for name in ("snapshots", "flat_snapshots", "losses")
        )
        self.found_bytes |= self._bytes_done > 0
        self.found_records |= out.has_records or any(sizes)
        if self.strict:
            self._refuse_loss(out, file)

    def _refuse_loss(self, out: CData, where: str) -> None:
        reasons = [reason for reason in compress(REASONS, out.loss) if reason not in ROUTINE_LOSS]
        if not reasons:
            return
        reason = reasons[0]
        for first in vec_view(out.rows[ROW_KINDS["losses"]], ROW_DTYPES["losses"])[:1]:
            where = f"{self.inputs.files[first['file']]}: line {first['line']}"
            reason = REASONS[first["reason"]]
        raise Error(f"{where}: {reason} ({LOSS_MEANINGS[reason]}), and strict mode allows no loss")
