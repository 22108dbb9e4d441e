"""Completes a decoder's tables with what only the files beside the log can tell.

Without a file that could do better, the decoder's own operands are final. Otherwise they are held
back as evidence, and a launch's operands follow once it is closed. The ledger's gaps come last.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from tilecodec._errors import Error
from tilecodec._run.ledger import Ledger, as_loss
from tilecodec._run.operands.detail_names import DetailNames
from tilecodec._trace.batch import Batch, Decoded, by_stream
from tilecodec._trace.cluster import BatchWork, map_streams
from tilecodec._trace.decoder import Decoder, Progress
from tilecodec._trace.inputs import (
    COMPILED_GRAPHS,
    OPERAND_FILE,
    PROGRAM_IMAGE,
    PROGRAM_TEXT,
    TOPO,
    Inputs,
)
from tilecodec._trace.loss import LossExample
from tilecodec._trace.rows import Selection, Tables, concatenate
from tilecodec._trace.summary import Summary, joined_summaries
from tilecodec._trace.table import TraceTable
from tilecodec._trace.workers import Job, Workers, in_one_process

if TYPE_CHECKING:
    from tilecodec._run.folders import Folders
    from tilecodec._run.stream_operands import PartOperands, StreamOperands

T = TypeVar("T")
_WITH_OPERANDS = {OPERAND_FILE, PROGRAM_IMAGE, PROGRAM_TEXT}


def _emptied(decoded: Decoded) -> Decoded:
    def none_of(table: TraceTable) -> TraceTable:
        return table.take(np.zeros(0, np.intp))

    full = decoded.batch
    tables = {name: none_of(table) for name, table in full.tables.items()}
    batch = Batch(tables, dict.fromkeys(full.counts, 0), {}, full.streams, full.files, full.skipped)
    launches = none_of(decoded.closed_launches), none_of(decoded.first_fills)
    return Decoded(batch, decoded.streams, {}, decoded.open_tasks[:0], *launches)


def _with_operands(batch: Batch, tables: Tables) -> Batch:
    own = {name: tables.get(name, table) for name, table in batch.tables.items()}
    return replace(batch, tables=own, counts=batch.counts | {"operands": tables["operands"].n_rows})


def _with_details(batch: Batch, names: DetailNames) -> Batch:
    if "operands" not in batch.tables:
        return batch
    return replace(batch, tables=batch.tables | {"operands": names.completed(batch.operands)})


class TableReader:
    """`evidence` names the tables that it needs whatever the filters are."""

    def __init__(self, inputs: Inputs, selection: Selection, strict: bool) -> None:
        self.inputs, self.selection, self._strict = inputs, selection, strict
        self.folders: Folders | None = None
        self.evidence: Sequence[str] = ()
        names = {name for own in inputs.folders for name in own.files} | inputs.overrides.keys()
        has_operands = bool(names & _WITH_OPERANDS)
        has_calls = any(COMPILED_GRAPHS in own.compiled for own in inputs.folders)
        has_details = "operands" in selection.tables and (has_operands or has_calls)
        if TOPO in names or has_operands or has_details:
            # These are slower to import than a small log is to read.
            from tilecodec._run import folders, stream_operands

            self.folders = folders.Folders(inputs)
            self.evidence = stream_operands.evidence_for(has_operands, has_details)

    def decoder(
        self, threads: int | None, chunk_size: int | None, progress: Progress | None
    ) -> Decoder:
        options = threads, self._strict, chunk_size, progress
        return Decoder(self.inputs, self.selection, *options, evidence=self.evidence)

    def _operands_of(self, stream: int, ledger: Ledger, names: DetailNames) -> StreamOperands:
        from tilecodec._run.group import LoggedGroups
        from tilecodec._run.stream_operands import StreamOperands

        assert self.folders
        groups = LoggedGroups(self.inputs, stream, Selection(self.evidence), self.folders)
        return StreamOperands(groups, self.evidence, self.selection, ledger, names)

    def _jobs(
        self, batches: Iterable[Decoded], ledger: Ledger, names: DetailNames
    ) -> Iterator[Job[Decoded | PartOperands]]:
        for stream, of_stream in by_stream(batches):
            operands = self._operands_of(stream, ledger, names)
            for decoded in of_stream:
                yield partial(Decoded._make, decoded)  # which only keeps its place in the order
                yield from operands.jobs(operands.groups.add(decoded, decoded.evidence))
            yield from operands.jobs(operands.groups.finish())
            yield operands.last_job

    def _completed(
        self, batches: Iterable[Decoded], ledger: Ledger, names: DetailNames, workers: Workers
    ) -> Iterator[Decoded]:
        """Yields the batches, and between them some that have only operands or notes."""
        # What a pipe has given should not wait for what it has yet to give.
        has_pipe = not all(source.repeatable for source in self.inputs.sources)
        jobs = self._jobs(batches, ledger, names)
        for result in in_one_process(workers.results(jobs, 0 if has_pipe else 2 * workers.count)):
            if isinstance(result, Decoded):
                yield result
                blank = _emptied(result)
            elif tables := result.stream.tables_of(result):
                yield blank._replace(batch=_with_operands(blank.batch, tables))
            elif result.is_last and result.stream.notes:
                yield blank._replace(batch=replace(blank.batch, notes=list(result.stream.notes)))

    def _follow(
        self, batches: Iterable[Decoded], ledger: Ledger, workers: Workers
    ) -> Iterator[Decoded]:
        names = DetailNames()
        for decoded in (
            self._completed(batches, ledger, names, workers) if self.folders else batches
        ):
            ledger.enter_closed(decoded.closed_launches)
            yield decoded._replace(batch=_with_details(decoded.batch, names))

    def _loss(self, ledger: Ledger) -> tuple[dict[str, int], dict[str, LossExample]]:
        gaps = list(ledger.gaps(self.inputs, self.folders))
        if gaps and self._strict:
            raise Error(f"{gaps[0]} ({gaps[0].reason}), and strict mode allows no loss")
        return as_loss(gaps)

    def batches(self, decoder: Decoder) -> Iterator[Batch]:
        ledger = Ledger()
        for decoded in self._follow(decoder.batches(), ledger, decoder.workers):
            yield decoded.batch
        decoder.require_records()
        loss, examples = self._loss(ledger)
        if loss:
            yield replace(_emptied(decoded).batch, loss=loss, examples=examples)

    def whole(self, decoder: Decoder) -> Decoded:
        whole, ledger, detail_names = decoder.whole(), Ledger(), DetailNames()
        chosen, notes = list[Tables](), dict[str, None]()
        ledger.enter_closed(whole.closed_launches)
        for stream in range(len(self.inputs.streams)) if self.folders else ():
            own, operands = whole.of_stream(stream), self._operands_of(stream, ledger, detail_names)
            parts = decoder.workers.results(operands.jobs(operands.groups.of_whole(own)))
            chosen += filter(None, map(operands.tables_of, parts))
            notes |= operands.notes
        batch = whole.batch
        if chosen:
            names = next(iter(batch.tables.values()), chosen[0]["operands"]).function_names
            joined = concatenate(chosen).items()
            tables = {key: TraceTable(key, dict(own), own.names, names) for key, own in joined}
            batch = _with_operands(batch, tables)
        batch = _with_details(batch, detail_names)
        loss, examples = self._loss(ledger)
        batch = replace(batch, loss=batch.loss | loss, examples=batch.examples | examples)
        return whole._replace(batch=replace(batch, notes=list(notes)), evidence={})

    def _work_on(
        self, work: BatchWork[T], batches: Iterator[Decoded], workers: Workers
    ) -> tuple[T, Ledger]:
        ledger = Ledger()
        return work(self._follow(batches, ledger, workers), workers), ledger

    def summary(self, decoder: Decoder, work: BatchWork[Summary], scheduler: str | None) -> Summary:
        """Of what `work` gives for the batches."""
        parts, ledger = [], Ledger()
        decoder.joins_streams = not self.folders
        for part, own in map_streams(decoder, partial(self._work_on, work), scheduler):
            parts.append(part)
            ledger.add(own)
        loss, examples = self._loss(ledger)
        return joined_summaries([*parts, Summary(loss=loss, examples=examples)], self.inputs)
