"""Feeds files to the C scanners on threads: a plain file in ranges, anything else whole."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

from tilecodec._errors import Error, naming
from tilecodec._io.blocks import BLOCK_BYTES, Counted, CutError, Readable
from tilecodec._io.compression import codec_of, decompressed
from tilecodec._io.source import Source
from tilecodec._io.text import HEAD_BYTES, is_plain_text, text_blocks
from tilecodec._native.log import Chunk, Scanner
from tilecodec._trace.rotation import EDGE_BYTES, FileEdges
from tilecodec._trace.workers import Workers

T = TypeVar("T")

CHUNK_BYTES = 8 << 20
_SMALL_FILE_BYTES = 64 << 10
_FIRST_OVERRUN_BYTES = 8 << 10
_RECORD = rb"\[[A-Z ]{4,7}\] (?:PYPTO|AICPU)\([0-9]"
_OPENS_QUOTE = re.compile(rb"""(?:^|[,;:\t\[] ?)b?["']$""")
#: The escapes of a quoted string, of syslog and of HTML. Separate patterns are found faster.
_ESCAPES = (
    re.compile(rb"\\n" + _RECORD),
    re.compile(rb"#012"),
    re.compile(rb"&(?:(?<=-&)gt|(?:(?<=name\{&)|(?<=[a-z] &))(?:quot|#34));"),
)


def _refuse_wrapped(head: bytes) -> None:
    """Raises if a log that starts with `head` is wrapped in quotes or escapes, in which its long
    records would be lost."""
    if not (first := re.search(_RECORD, head)):
        return
    line_start = head.rfind(b"\n", 0, first.start()) + 1
    is_escaped = any(escape.search(head, first.start()) for escape in _ESCAPES)
    if is_escaped or _OPENS_QUOTE.search(head[line_start : first.start()]):
        raise Error(
            "the log is wrapped in JSON, quotes or escapes. Give its plain text, such as "
            "`jq -j .log` makes of Docker's"
        )


class Piece(NamedTuple):
    """The events of one stretch of a file. `size` counts its bytes as they are stored, and `head`
    is how the file starts. Only a file's last piece has `edges`, or a `loss`."""

    chunk: Chunk
    size: int
    head: bytes
    edges: FileEdges | None = None
    loss: str | None = None


def reuse(spares: list[T], make: Callable[[], T]) -> T:
    """Returns one of the spares, or a new object if there is none."""
    try:
        return spares.pop()
    except IndexError:
        return make()


class Scanning:
    """Gives the pieces of `sources` in order. Hand each chunk back, to reuse its pages."""

    def __init__(self, sources: list[Source], workers: Workers, chunk_bytes: int) -> None:
        self._sources, self._chunk_bytes = sources, chunk_bytes
        # A source that cannot be read twice is a pipe. The calling thread must read that, because
        # Ctrl-C could not interrupt a worker that waits on it.
        self._threads = workers.count if all(source.repeatable for source in sources) else 1
        self._workers = workers
        self._spare_chunks: list[Chunk] = []
        self._spare_blocks: list[bytearray] = []

    def pieces(self) -> Generator[Piece, None, None]:
        jobs = chain.from_iterable(map(self._jobs_for, self._sources))
        is_one_job = len(self._sources) == 1 and self._sources[0].size <= self._chunk_bytes
        if self._threads == 1 or is_one_job:
            yield from chain.from_iterable(jobs)
        else:
            yield from self._workers.chained(jobs)

    def hand_back(self, chunk: Chunk) -> None:
        """Takes a chunk whose events are no longer needed, so that its memory is used again."""
        self._spare_chunks.append(chunk)

    def _chunk(self) -> Chunk:
        chunk = reuse(self._spare_chunks, Chunk)
        chunk.clear()
        return chunk

    @contextmanager
    def _scanner(self, mid_file: bool = False) -> Iterator[Scanner]:
        block = reuse(self._spare_blocks, partial(bytearray, BLOCK_BYTES))
        yield Scanner(block, mid_file=mid_file)
        self._spare_blocks.append(block)

    def _jobs_for(self, source: Source) -> Iterator[Iterator[Piece]]:
        """Yields the jobs that scan one file. A job yields its pieces when a worker iterates over
        it."""
        if not source.is_file():
            yield self._scan_whole(source)
            return
        with naming(source.name):
            try:
                with open(source.path, "rb", buffering=0) as file:
                    head = file.read(HEAD_BYTES)
                    size = os.fstat(file.fileno()).st_size
                    tail = os.pread(file.fileno(), EDGE_BYTES, max(size - EDGE_BYTES, 0))
            except FileNotFoundError:  # rotated away since it was listed
                head, tail, size = b"", b"", source.size
        if codec_of(head) or not is_plain_text(head):
            yield self._scan_whole(source)
            return
        with naming(source.name):
            _refuse_wrapped(head)
        edges = FileEdges(head[:EDGE_BYTES], tail, size)
        for start in range(0, max(size, 1), self._chunk_bytes):
            yield self._scan_range(source, edges, start, min(start + self._chunk_bytes, size))

    def _scan_range(
        self, source: Source, edges: FileEdges, start: int, end: int
    ) -> Iterator[Piece]:
        """Yields the pieces of the records that begin in a range of a plain file. It reads and
        never maps, because a mapped file that shrinks kills the process."""
        chunk = self._chunk()
        with naming(source.name), self._scanner(mid_file=start > 0) as scanner:
            try:
                with open(source.path, "rb", buffering=0) as file:
                    # The byte before the range tells whether a line begins with it.
                    scanner.read(file.fileno(), max(start - 1, 0), end, chunk)
                    if end < edges.size:
                        scanner.hand_over()
                    for low, high in _overruns(end, edges.size):
                        if not scanner.wants_more:
                            break
                        if high - low == CHUNK_BYTES:
                            yield Piece(chunk, 0, edges.head)
                            chunk = self._chunk()
                        scanner.read(file.fileno(), low, high, chunk)
                    size_now = os.fstat(file.fileno()).st_size
            except FileNotFoundError:
                size_now = -1
            scanner.finish(chunk)
        if end < edges.size:
            yield Piece(chunk, end - start, edges.head)
        else:
            changed = size_now != edges.size or size_now < source.size
            yield Piece(chunk, end - start, edges.head, edges, "changed_files" if changed else None)

    def _scan_whole(self, source: Source) -> Iterator[Piece]:
        """Yields the pieces of a file that can only be read from its start, such as a compressed
        one or a pipe."""
        chunk, loss = self._chunk(), None
        scanned = reported = 0
        due = self._chunk_bytes
        head = tail = b""
        with naming(source.name), source.open_raw() as raw, self._scanner() as scanner:
            stored = Counted(raw)
            try:
                for data in self._blocks_of(source, stored):
                    if not scanned:
                        _refuse_wrapped(data[:HEAD_BYTES])
                    scanner.feed(data, chunk)
                    scanned += len(data)
                    head += data[: EDGE_BYTES - len(head)]
                    tail = (tail + data[-EDGE_BYTES:])[-EDGE_BYTES:]
                    if scanned >= due:
                        size = stored.total - reported
                        yield Piece(chunk, size, head)
                        chunk = self._chunk()
                        reported += size
                        due = scanned + self._chunk_bytes
            except CutError:
                loss = "cut_files"
            scanner.finish(chunk)
        yield Piece(chunk, stored.total - reported, head, FileEdges(head, tail, scanned), loss)

    def _blocks_of(self, source: Source, raw: Readable) -> Iterator[bytes]:
        blocks = text_blocks(decompressed(raw), max(min(self._chunk_bytes, BLOCK_BYTES), 16))
        # With too few files to occupy the cores, decompression gets a thread of its own.
        is_worth_it = len(self._sources) < self._threads and source.size > _SMALL_FILE_BYTES
        return Workers(1).chained(iter([blocks])) if is_worth_it else blocks


def _overruns(start: int, size: int) -> Iterator[tuple[int, int]]:
    """Yields growing ranges from `start` on, in which a scanner can finish its last record. Mostly
    it needs just the rest of one line."""
    step = _FIRST_OVERRUN_BYTES
    while start < size:
        yield start, min(start + step, size)
        start += step
        step = min(2 * step, CHUNK_BYTES)
