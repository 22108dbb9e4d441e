"""Feeds files to the C scanners: a plain file in ranges, anything else from start to end."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from tilecodec._binding import CData, chars, feed_file, lib, owned
from tilecodec._sources.compression import BLOCK_BYTES, CutError, Readable, codec_of, decompressed
from tilecodec._sources.source import Source, naming
from tilecodec._sources.text import HEAD_BYTES, as_utf8, needs_recoding
from tilecodec._trace.rotation import EDGE_BYTES, FileEdges
from tilecodec._trace.workers import Job, run_here, run_on_threads

CHUNK_BYTES = 8 << 20
_OVERRUN_BYTES = 8 << 10


class Piece(NamedTuple):
    """The events of one stretch of a file. `size` counts its bytes as they are stored, and `head`
    is how the file starts. Only a file's last piece has `edges`."""

    chunk: CData
    size: int
    head: bytes
    edges: FileEdges | None = None
    loss: int | None = None


class _Counted:
    def __init__(self, raw: Readable) -> None:
        self._raw = raw
        self.total = 0

    def read(self, size: int) -> bytes:
        data = self._raw.read(size)
        self.total += len(data)
        return data


class Scanning:
    """Gives the pieces of `sources` in order. Hand each chunk back, to reuse its pages."""

    def __init__(self, sources: list[Source], threads: int, chunk_bytes: int) -> None:
        self._sources, self._threads, self._chunk_bytes = sources, threads, chunk_bytes
        self._spare_chunks: list[CData] = []
        self._spare_blocks: list[bytearray] = []

    def pieces(self) -> Job[Piece]:
        jobs = (job for source in self._sources for job in self._jobs_for(source))
        return run_on_threads(jobs, self._threads) if self._threads > 1 else run_here(jobs)

    def hand_back(self, chunk: CData) -> None:
        lib.tc_chunk_clear(chunk)
        self._spare_chunks.append(chunk)

    def _chunk(self) -> CData:
        try:
            return self._spare_chunks.pop()
        except IndexError:
            return owned(lib.tc_chunk_new(), lib.tc_chunk_free)

    @contextmanager
    def _block(self) -> Iterator[tuple[memoryview, CData]]:
        try:
            block = self._spare_blocks.pop()
        except IndexError:
            block = bytearray(BLOCK_BYTES)
        yield memoryview(block), chars(block, writable=True)
        self._spare_blocks.append(block)

    def _jobs_for(self, source: Source) -> Iterator[Job[Piece]]:
        if not source.is_file():
            yield self._scan_whole(source)
            return
        with naming(source.name):
            try:
                with open(source.path, "rb", buffering=0) as file:
                    head, size = file.read(HEAD_BYTES), os.fstat(file.fileno()).st_size
            except FileNotFoundError:  # rotated away since it was listed
                head, size = b"", source.size
        if codec_of(head) or needs_recoding(head):
            yield self._scan_whole(source)
            return
        first = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        for start in range(first, max(size, first + 1), self._chunk_bytes):
            yield self._scan_range(
                source, start, min(start + self._chunk_bytes, size), size, start > first, head
            )

    def _scan_range(
        self, source: Source, start: int, end: int, size: int, mid_file: bool, head: bytes
    ) -> Job[Piece]:
        """Reads rather than maps, because a mapped file that shrinks kills the process."""
        scanner, chunk = owned(lib.tc_scanner_new(mid_file), lib.tc_scanner_free), self._chunk()
        # The byte before the range tells whether a line begins with it.
        position, wanted, due = start - mid_file, True, end + CHUNK_BYTES
        tail = b""
        with naming(source.name), self._block() as (_, text):
            try:
                with open(source.path, "rb", buffering=0) as file:
                    while wanted and position < size:
                        # Past its range, a scanner mostly needs just the rest of one line.
                        more = min(max(_OVERRUN_BYTES, position - end), CHUNK_BYTES)
                        stop = end if position < end else min(position + more, size)
                        count, wanted = feed_file(
                            scanner, file, position, stop - position, text, chunk
                        )
                        position += count
                        if wanted and position == end < size:
                            wanted = lib.tc_scanner_hand_over(scanner)
                        if position >= due:
                            yield Piece(chunk, 0, head)
                            chunk, due = self._chunk(), position + CHUNK_BYTES
                    if end == size:
                        tail = os.pread(file.fileno(), EDGE_BYTES, max(size - EDGE_BYTES, 0))
                    changed = os.fstat(file.fileno()).st_size != size or size < source.size
            except FileNotFoundError:
                changed = True
        lib.tc_scanner_finish(scanner, chunk)
        edges = FileEdges(head, tail, size) if end == size else None
        yield Piece(
            chunk,
            end - start,
            head,
            edges,
            lib.TC_LOSS_CHANGED_FILES if edges and changed else None,
        )

    def _scan_whole(self, source: Source) -> Job[Piece]:
        scanner, chunk = owned(lib.tc_scanner_new(False), lib.tc_scanner_free), self._chunk()
        loss, reported, scanned, due = None, 0, 0, self._chunk_bytes
        head = tail = b""
        with naming(source.name), source.open_raw() as raw, self._block() as (block, text):
            counted = _Counted(raw)
            try:
                with closing(self._blocks_of(counted)) as blocks:
                    for data in blocks:
                        block[: len(data)] = data
                        lib.tc_scanner_feed(scanner, text, len(data), chunk)
                        scanned += len(data)
                        head += data[: EDGE_BYTES - len(head)]
                        tail = (tail + data[-EDGE_BYTES:])[-EDGE_BYTES:]
                        if scanned >= due:
                            total = counted.total
                            yield Piece(chunk, total - reported, head)
                            chunk, reported, due = self._chunk(), total, scanned + self._chunk_bytes
            except CutError:
                loss = lib.TC_LOSS_CUT_FILES
        lib.tc_scanner_finish(scanner, chunk)
        yield Piece(chunk, counted.total - reported, head, FileEdges(head, tail, scanned), loss)

    def _blocks_of(self, raw: Readable) -> Job[bytes]:
        def read() -> Job[bytes]:
            content = as_utf8(decompressed(raw))
            while data := content.read(max(min(self._chunk_bytes, BLOCK_BYTES), 16)):
                yield data

        # With too few files to occupy the cores, decompression gets a thread of its own.
        return run_on_threads(iter([read()]), 1) if len(self._sources) < self._threads else read()
