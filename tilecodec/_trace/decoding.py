"""Drives scanners and mergers over the streams of a run."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from tilecodec._binding import CData, call, lib, owned, vec_view
from tilecodec._errors import Error
from tilecodec._trace.batch import Batch
from tilecodec._trace.collector import Collector
from tilecodec._trace.discovery import HOW_TO_GET_TABLES, Inputs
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
    "missing_records": "gaps in the sequence of tasks and functions, as a missing file leaves them",
    "unplaced_fills": "fills whose slot nothing tells",
    "over_limit": "lines above 64 MiB, and parts of messages above 4 GiB",
    "cut_files": "compressed files and archives that end early",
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

    def whole(self) -> Batch:
        [batch] = self._run(range(len(self.inputs.streams)), in_batches=False)
        self.require_records()
        return batch

    def batches(self) -> Iterator[Batch]:
        for _, batch in self.stream_batches(range(len(self.inputs.streams))):
            yield batch
        self.require_records()

    def stream_batches(self, streams: Sequence[int]) -> Iterator[tuple[int, Batch]]:
        """Each stream gives at least one batch, and no batch has rows of two."""
        with closing(self._run(streams, in_batches=True)) as batches:
            for batch in batches:
                yield self._stream, batch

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

    def _run(self, streams: Sequence[int], in_batches: bool) -> Generator[Batch, None, None]:
        sources = [source for index in streams for source in self.inputs.streams[index].sources]
        self._done, self._total = 0, sum(source.size for source in sources)
        scanning = Scanning(sources, thread_count(self.threads), self.chunk_bytes)
        collector = Collector(self.inputs, self.tables, self.row_filter)
        with closing(scanning.pieces()) as pieces:
            for self._stream in streams:
                merger = owned(lib.tc_merger_new(), lib.tc_merger_free)
                for piece in self._merge(merger, pieces):
                    if not in_batches and self._done:
                        collector.forecast = (
                            1.5 * self._total / self._done if self._done < self._total else 1
                        )
                    collector.take_snapshots(merger, self._stream)
                    scanning.hand_back(piece.chunk)
                    collector.take_rows(merger, self._stream, everything=False)
                    if in_batches and collector.size >= min(BATCH_BYTES, self.chunk_bytes):
                        collector.take_rows(merger, self._stream, everything=True)
                        yield collector.batch()
                call(lib.tc_merger_finish, merger)
                self._inspect(merger)
                collector.take_snapshots(merger, self._stream)
                collector.take_rows(merger, self._stream, everything=True)
                if in_batches:
                    yield collector.batch()
        if not in_batches:
            yield collector.batch()

    def _merge(self, merger: CData, pieces: Iterator[Piece]) -> Iterator[Piece]:
        stream = self.inputs.streams[self._stream]
        for self._file, source in enumerate(stream.sources, stream.first_file):
            lib.tc_merger_begin_file(merger, self._file)
            for piece in pieces:
                call(lib.tc_merger_add, merger, piece.chunk)
                if piece.loss is not None:
                    lib.tc_merger_lose(merger, piece.loss)
                elif piece.ends_file and source.ends_cut_archive:
                    lib.tc_merger_lose(merger, lib.TC_LOSS_CUT_FILES)
                self._done += piece.size
                self._inspect(merger)
                if self.progress:
                    self.progress(self._done, self._total)
                yield piece
                if piece.ends_file:
                    break

    def _inspect(self, merger: CData) -> None:
        out = lib.tc_merger_output(merger)
        self.found_bytes |= self._done > 0
        self.found_records |= bool(
            out.has_records
            or any(
                out.rows[ROW_KINDS[name]].size for name in ("snapshots", "flat_snapshots", "losses")
            )
        )
        if not self.strict:
            return
        losses = vec_view(out.rows[ROW_KINDS["losses"]], ROW_DTYPES["losses"])
        files = self.inputs.files
        if losses.size:
            where, reason = (
                f"{files[losses['file'][0]]}: line {losses['line'][0]}",
                REASONS[losses["reason"][0]],
            )
        else:
            where = files[self._file]
            reason = next(
                (
                    r
                    for r, count in zip(REASONS, out.loss, strict=True)
                    if count and r not in ROUTINE_LOSS
                ),
                "",
            )
        if reason:
            raise Error(
                f"{where}: {reason} ({LOSS_MEANINGS[reason]}), and strict mode allows no loss"
            )
