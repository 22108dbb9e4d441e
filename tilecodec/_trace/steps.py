"""Decides when a merger hands its rows over to be copied, and where a batch ends."""

from __future__ import annotations

from typing import NamedTuple

from tilecodec._native.log import Chunk, Handover, Merger
from tilecodec._trace.batch import Decoded
from tilecodec._trace.collector import Collector, Copying
from tilecodec._trace.scanning import reuse

#: Rows wait in the chunks that they were scanned into, which take a few megabytes each. So they are
#: copied after every few, unless some more will fill their batch, which then gets its exact size.
_CHUNKS_PER_STEP, _MOST_CHUNKS_PER_BATCH = 2, 4
#: How much more room is made than the rows so far suggest. That of a whole trace is mostly never
#: touched, and so costs nothing.
_SLACK_OF_A_BATCH, _SLACK_OF_A_TRACE = 1.25, 2.0


class Step(NamedTuple):
    """A job that copies some rows into columns.

    The rows came from the `spent` chunks, and perhaps from an `unfinished` one that later rows need
    too. If the step has a `batch`, that is whole once the step is finished.
    """

    copying: Copying
    spent: list[Chunk]
    unfinished: Chunk | None
    batch: Decoded | None

    def run(self) -> Step:
        self.copying.run()
        return self


class Stepper:
    """Makes the steps of one decoding, each with about `step_bytes` of rows. With `in_batches` a
    batch has about as many, and otherwise there is one batch for all."""

    def __init__(self, collector: Collector, step_bytes: int, in_batches: bool) -> None:
        self._collector, self._step_bytes, self._in_batches = collector, step_bytes, in_batches
        self._held: list[Chunk] = []
        self._spare_rows: list[Handover] = []
        #: How much of all the text was merged.
        self.share_done = 0.0

    def begin_stream(self, stream: int, merger: Merger) -> None:
        self._merger = merger
        self._collector.begin_stream(stream, merger)

    @property
    def room(self) -> int:
        """The bytes of rows that the next step should have."""
        used = self._collector.size if self._in_batches else 0
        return max(self._step_bytes - used, 0)

    def _forecast(self) -> float:
        """Returns how many times the rows so far the batch is expected to have in the end."""
        share, slack = self.share_done, _SLACK_OF_A_TRACE
        if self._in_batches:
            share = (self._collector.size + self._merger.waiting_bytes) / self._step_bytes
            slack = _SLACK_OF_A_BATCH
        return slack / share if 0 < share < 1 else 1

    def _step(self, ends_batch: bool, unfinished: Chunk | None = None) -> Step:
        rows = reuse(self._spare_rows, Handover)
        copying = self._collector.take(rows, 1 if ends_batch else self._forecast())
        spent, self._held = self._held, []
        return Step(copying, spent, unfinished, self._collector.batch() if ends_batch else None)

    def at_pause(self, chunk: Chunk) -> Step:
        return self._step(self._in_batches, chunk)

    def after_chunk(self, chunk: Chunk) -> Step | None:
        """Returns a step if enough rows or chunks are waiting now that this chunk is merged."""
        self._held.append(chunk)
        waiting = self._merger.waiting_bytes
        if waiting >= self.room + self._step_bytes:  # the task is long, and has given no pause
            return self._step(self._in_batches)
        share_of_batch = min(waiting / self._step_bytes, 1) if self._in_batches else 0
        most_held = max(_CHUNKS_PER_STEP, share_of_batch * _MOST_CHUNKS_PER_BATCH)
        return self._step(False) if len(self._held) >= most_held else None

    def after_stream(self, *, is_last: bool, may_join_next: bool) -> Step:
        is_full = self._merger.waiting_bytes >= self.room or not may_join_next
        return self._step(is_last or (self._in_batches and is_full))

    def finish(self, step: Step) -> None:
        """Completes a step that has run. Call it for the steps in order."""
        step.copying.finish()
        self._spare_rows.append(step.copying.rows)
