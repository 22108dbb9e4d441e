"""Drives scanners and mergers over the streams of a run."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import NamedTuple

from tilecodec._arrays import as_int
from tilecodec._errors import Error
from tilecodec._io.source import Source
from tilecodec._native.log import REASONS, Merger
from tilecodec._native.threads import thread_count
from tilecodec._trace.batch import Decoded
from tilecodec._trace.collector import Collector
from tilecodec._trace.inputs import HOW_TO_GET_A_LOG, Inputs, Stream
from tilecodec._trace.loss import LOSS_MEANINGS, ROUTINE_LOSS
from tilecodec._trace.other_inputs import OtherInput, other_input
from tilecodec._trace.rotation import first_time, is_file_missing
from tilecodec._trace.rows import Selection
from tilecodec._trace.scanning import CHUNK_BYTES, Piece, Scanning
from tilecodec._trace.schema import PRIVATE_TABLES
from tilecodec._trace.steps import Step, Stepper
from tilecodec._trace.workers import Workers, in_one_process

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


class DecoderOptions(NamedTuple):
    """How a `Decoder` works. The first four are as for `read_trace`."""

    threads: int | None = None
    strict: bool = False
    chunk_size: int | None = None
    progress: Progress | None = None
    #: Whether to note the first fill of each cell, which a replay of a later launch needs.
    with_first_fills: bool = False
    #: Whether the tables can name their functions.
    with_function_names: bool = False
    #: The tables of which `Decoded.evidence` has all rows, whatever the selection is.
    evidence: Sequence[str] = ()
    #: The tables that are left empty, because the caller makes them from the evidence.
    withheld: Sequence[str] = ()
    #: Whether small streams share a batch, so that Python does not pay for each.
    joins_streams: bool = False
    #: Makes the batches so many times smaller, and so many times fewer are made ahead.
    batch_divisor: int = 1


class Decoder:
    """Decodes the selected rows of a run's logs, once. Code that works on the batches can share
    its `workers`. `bytes_done`, `found_records` and `loss` say what it has met so far."""

    def __init__(
        self, inputs: Inputs, selection: Selection, options: DecoderOptions | None = None
    ) -> None:
        self.inputs, self.selection, self.options = inputs, selection, options or DecoderOptions()
        self.workers = Workers(thread_count(self.options.threads))
        self.bytes_done, self.found_records, self.loss = 0, False, Counter[str]()
        self._in_pipe: OtherInput | None = None  # a file is recognised before it is read
        size = self.options.chunk_size
        self._chunk_bytes = CHUNK_BYTES if size is None else as_int(size, "chunk_size", 2**40)
        if self._chunk_bytes == 0:
            raise Error("chunk_size: it must be at least 1")

    def whole(self) -> Decoded:
        """Returns all rows as one batch."""
        [decoded] = self._run(in_batches=False)
        self.require_records()
        return decoded

    def batches(self) -> Iterator[Decoded]:
        """Yields the rows in batches. Each stream is in at least one, even if it has no row."""
        return in_one_process(self._run(in_batches=True))

    def require_records(self) -> None:
        """Raises if the logs that were read had no PyPTO record at all."""
        if self.bytes_done and not self.found_records:
            files = self.inputs.files
            if self._in_pipe and len(files) == 1:
                raise self._in_pipe.error(files[0])
            more = f" and {len(files) - 1} more" if len(files) > 1 else ""
            cause = "no line is a PyPTO log record."
            raise Error(f"{files[0]}{more}: {cause}\n{HOW_TO_GET_A_LOG}")

    def _run(self, in_batches: bool) -> Iterator[Decoded]:
        """Yields the decoded rows, in batches or as one. Workers scan and copy, and this thread
        merges."""
        streams = {
            number: stream
            for number, stream in enumerate(self.inputs.streams)
            if stream.sources and self.selection.keeps("stream", number)
        }
        sources = [source for stream in streams.values() for source in stream.sources]
        chunk_bytes, options = self._chunk_bytes, self.options
        scanning = Scanning(sources, self.workers, chunk_bytes)
        collector = Collector(
            self.inputs,
            self.selection,
            options.evidence,
            options.withheld,
            options.with_function_names,
        )
        stepper = Stepper(
            collector, min(BATCH_BYTES // options.batch_divisor, chunk_bytes), in_batches
        )
        # What a pipe has given should not wait for what it has yet to give.
        has_pipe = not all(source.repeatable for source in sources)
        ahead = 0 if has_pipe else max(self.workers.count // options.batch_divisor, 1)
        with closing(scanning.pieces()) as pieces:
            steps = self._steps(streams, pieces, stepper)
            for step in self.workers.results((step.run for step in steps), ahead):
                stepper.finish(step)
                for chunk in step.spent:
                    scanning.hand_back(chunk)
                if step.batch:
                    yield step.batch

    def _steps(
        self, streams: dict[int, Stream], pieces: Iterator[Piece], stepper: Stepper
    ) -> Iterator[Step]:
        """Merges the pieces of each stream in order, and yields a step whenever rows are ready to
        be copied."""
        total = sum(source.size for stream in streams.values() for source in stream.sources)
        kept, last = (
            {*self.selection.tables, *self.options.evidence, *PRIVATE_TABLES},
            max(streams, default=0),
        )
        for number, stream in streams.items():
            one_process = stream.pid is not None
            merger = Merger(
                kept, one_process=one_process, with_first_fills=self.options.with_first_fills
            )
            stepper.begin_stream(number, merger)
            for piece, source in self._pieces_of(stream, merger, pieces):
                self.bytes_done += piece.size
                stepper.share_done = self.bytes_done / max(total, 1)
                while self._merge(merger, piece, source, stepper.room):
                    yield stepper.at_pause(piece.chunk)
                if self.options.progress:
                    self.options.progress(self.bytes_done, total)
                if step := stepper.after_chunk(piece.chunk):
                    yield step
            merger.finish()
            self._inspect(merger, stream.sources[-1].name)
            self.loss.update(merger.loss)
            yield stepper.after_stream(
                is_last=number == last, may_join_next=self.options.joins_streams
            )

    def _pieces_of(
        self, stream: Stream, merger: Merger, pieces: Iterator[Piece]
    ) -> Iterator[tuple[Piece, Source]]:
        """Yields the pieces of one stream with their files, and tells the merger where each file
        begins or is missing."""
        before = None
        for file, source in enumerate(stream.sources, stream.first_file):
            first = next(pieces)
            if not source.repeatable:
                self._in_pipe = other_input(source.name, first.head)
            if before and is_file_missing(before, first.head):
                merger.lose("missing_files")
            if file == stream.first_file:
                stream.first_record_time = first_time(first.head)
            merger.begin_file(file)
            for piece in chain([first], pieces):
                yield piece, source
                if before := piece.edges:
                    break

    def _merge(self, merger: Merger, piece: Piece, source: Source, enough_bytes: int) -> bool:
        """Feeds a piece to the merger. Returns True if that has paused inside it, and needs the
        same piece again."""
        has_paused = merger.add(piece.chunk, enough_bytes)
        if not has_paused and (piece.loss or (piece.edges and source.ends_cut_archive)):
            merger.lose(piece.loss or "cut_files")
        self._inspect(merger, source.name)
        return has_paused

    def _inspect(self, merger: Merger, where: str) -> None:
        """Notes whether the merger has seen records. Raises for loss in strict mode, and for loss
        in the mixed lines of several processes."""
        tables = map(merger.has_rows, ("snapshots", "flat_snapshots", "losses"))
        self.found_records = self.found_records or merger.has_records or any(tables)
        rivals = merger.rival_prefixes
        if not (self.options.strict or rivals) or merger.loss.keys() <= set(ROUTINE_LOSS):
            return
        if rivals:  # which does no harm as long as their records stay whole and apart
            raise _mixed_ranks(where, rivals)
        reason = next(reason for reason in merger.loss if reason not in ROUTINE_LOSS)
        if merger.has_rows("losses"):
            first = merger.peek("losses")[0]
            where = f"{self.inputs.files[first['file']]}: line {first['line']}"
            reason = REASONS[first["reason"]]
        elif examples := [text for text in merger.take_texts() if text.kind == "example"]:
            where = f"{self.inputs.files[examples[0].file]}: line {examples[0].line}"
        raise Error(f"{where}: {reason} ({LOSS_MEANINGS[reason]}), and strict mode allows no loss")
