"""Drives scanners and mergers over the streams of a run."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, groupby
from operator import itemgetter

from tilecodec._arrays import as_int
from tilecodec._errors import Error
from tilecodec._native.log import REASONS, Merger
from tilecodec._native.threads import thread_count
from tilecodec._trace.batch import Decoded
from tilecodec._trace.collector import Collector
from tilecodec._trace.inputs import HOW_TO_GET_TABLES, Inputs, Stream
from tilecodec._trace.loss import LOSS_MEANINGS, ROUTINE_LOSS
from tilecodec._trace.rotation import first_time, is_file_missing
from tilecodec._trace.rows import Selection
from tilecodec._trace.scanning import CHUNK_BYTES, Piece, Scanning, in_one_process

#: Gets the stored bytes that were read so far, and their total (0 for a pipe).
Progress = Callable[[int, int], None]

BATCH_BYTES = 8 << 20


def _mixed_ranks(file: str, prefixes: list[bytes]) -> Error:
    first, second = (prefix.decode(errors="replace") for prefix in prefixes)
    cause = (
        f"the lines of several processes are mixed, with prefixes such as {first!r} and {second!r}"
    )
    split = f"grep -aF -e {shlex.quote(first)} FILE > first.log"
    return Error(f"{file}: {cause}. Give each a file of its own, as with: {split}")


@dataclass
class Decoder:
    """Decodes once. The last three fields say what it has met so far."""

    inputs: Inputs
    selection: Selection
    threads: int | None = None
    strict: bool = False
    chunk_size: int | None = None
    progress: Progress | None = None
    with_first_fills: bool = False
    #: Whether its tables can name their functions.
    with_function_names: bool = False
    evidence: Sequence[str] = ()
    #: How many times smaller than usual its batches are.
    batch_divisor: int = 1
    bytes_done: int = field(default=0, init=False)
    found_records: bool = field(default=False, init=False)
    loss: Counter[str] = field(default_factory=Counter, init=False)

    def __post_init__(self) -> None:
        if self.chunk_size is not None:
            self.chunk_size = as_int(self.chunk_size, "chunk_size", 2**40)
        if self.chunk_size == 0:
            raise Error("chunk_size: it must be at least 1")

    def whole(self) -> Decoded:
        [(_, batch)] = self._run(in_batches=False)
        self.require_records()
        return batch

    def streams(self) -> Iterator[tuple[int, Iterator[Decoded]]]:
        """Each stream's number and its batches, of which there is at least one."""
        for stream, items in groupby(in_one_process(self._run(in_batches=True)), itemgetter(0)):
            yield stream, map(itemgetter(1), items)

    def require_records(self) -> None:
        if self.bytes_done and not self.found_records:
            files = self.inputs.files
            more = f" and {len(files) - 1} more" if len(files) > 1 else ""
            cause = "no line is a PyPTO log record, so there are no tables."
            raise Error(f"{files[0]}{more}: {cause}\n{HOW_TO_GET_TABLES}")

    def _run(self, in_batches: bool) -> Iterator[tuple[int, Decoded]]:
        streams = {
            number: stream
            for number, stream in enumerate(self.inputs.streams)
            if stream.sources and self.selection.keeps("stream", number)
        }
        sources = [source for stream in streams.values() for source in stream.sources]
        total = sum(source.size for source in sources)
        chunk_bytes = self.chunk_size or CHUNK_BYTES
        batch_bytes = min(BATCH_BYTES // self.batch_divisor, chunk_bytes)
        scanning = Scanning(sources, thread_count(self.threads), chunk_bytes)
        collector = Collector(self.inputs, self.selection, self.evidence, self.with_function_names)
        with closing(scanning.pieces()) as pieces:
            for number, stream in streams.items():
                one_process = stream.pid is not None
                merger = Merger(one_process=one_process, with_first_fills=self.with_first_fills)
                collector.begin_stream(number, merger)
                for piece in self._merge(merger, stream, pieces):
                    if self.progress:
                        self.progress(self.bytes_done, total)
                    if not in_batches and self.bytes_done:
                        collector.share_done = self.bytes_done / max(total, self.bytes_done)
                    collector.take_rows(everything=False)
                    scanning.hand_back(piece.chunk)
                    if in_batches and collector.size >= batch_bytes:
                        collector.take_rows(everything=True)
                        yield number, collector.batch()
                merger.finish()
                self._inspect(merger, stream.sources[-1].name)
                self.loss.update(merger.loss)
                collector.take_rows(everything=True)
                if in_batches or number == max(streams):
                    yield number, collector.batch()

    def _merge(self, merger: Merger, stream: Stream, pieces: Iterator[Piece]) -> Iterator[Piece]:
        before = None
        for file, source in enumerate(stream.sources, stream.first_file):
            first = next(pieces)
            if before and is_file_missing(before, first.head):
                merger.lose("missing_files")
            if file == stream.first_file:
                stream.first_record_time = first_time(first.head)
            merger.begin_file(file)
            for piece in chain([first], pieces):
                merger.add(piece.chunk)
                if piece.loss or (piece.edges and source.ends_cut_archive):
                    merger.lose(piece.loss or "cut_files")
                self.bytes_done += piece.size
                self._inspect(merger, source.name)
                yield piece
                if before := piece.edges:
                    break

    def _inspect(self, merger: Merger, where: str) -> None:
        tables = map(merger.waiting_bytes, ("snapshots", "flat_snapshots", "losses"))
        self.found_records = self.found_records or merger.has_records or any(tables)
        rivals = merger.rival_prefixes
        if not (self.strict or rivals) or merger.loss.keys() <= set(ROUTINE_LOSS):
            return
        if rivals:  # which does no harm as long as their records stay whole and apart
            raise _mixed_ranks(where, rivals)
        reason = next(reason for reason in merger.loss if reason not in ROUTINE_LOSS)
        if merger.waiting_bytes("losses"):
            first = merger.peek("losses")[0]
            where = f"{self.inputs.files[first['file']]}: line {first['line']}"
            reason = REASONS[first["reason"]]
        elif examples := [text for text in merger.take_texts() if text.kind == "example"]:
            where = f"{self.inputs.files[examples[0].file]}: line {examples[0].line}"
        raise Error(f"{where}: {reason} ({LOSS_MEANINGS[reason]}), and strict mode allows no loss")
