"""Completes a decoder's tables with what only the files beside the log can tell.

Without a file that could do better, the decoder's own operands are final. Otherwise they are held
back as evidence, and a launch's operands follow once it is closed. The ledger's gaps come last.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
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
from tilecodec._trace.workers import Workers

if TYPE_CHECKING:
    from tilecodec._run.folders import Folders
    from tilecodec._run.stream_operands import StreamOperands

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

    @staticmethod
    def _completed(batches: Iterable[Decoded], operands: StreamOperands) -> Iterator[Decoded]:
        """One stream's batches, and between them some that have only operands."""
        for decoded in batches:
            yield decoded
            blank = _emptied(decoded)
            for tables in operands.of(operands.groups.add(decoded, decoded.evidence)):
                yield blank._replace(batch=_with_operands(blank.batch, tables))
        for tables in operands.of(operands.groups.finish()):
            yield blank._replace(batch=_with_operands(blank.batch, tables))
        if operands.notes:
            yield blank._replace(batch=replace(blank.batch, notes=list(operands.notes)))

    def _follow(self, batches: Iterable[Decoded], ledger: Ledger) -> Iterator[Decoded]:
        names = DetailNames()
        if self.folders:
            batches = chain.from_iterable(
                self._completed(own, self._operands_of(stream, ledger, names))
                for stream, own in by_stream(batches)
            )
        for decoded in batches:
            ledger.enter_closed(decoded.closed_launches)
            yield decoded._replace(batch=_with_details(decoded.batch, names))

    def _loss(self, ledger: Ledger) -> tuple[dict[str, int], dict[str, LossExample]]:
        gaps = list(ledger.gaps(self.inputs, self.folders))
        if gaps and self._strict:
            raise Error(f"{gaps[0]} ({gaps[0].reason}), and strict mode allows no loss")
        return as_loss(gaps)

    def batches(self, decoder: Decoder) -> Iterator[Batch]:
        ledger = Ledger()
        for decoded in self._follow(decoder.batches(), ledger):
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
            chosen += operands.of(operands.groups.add(own, own.evidence))
            chosen += operands.of(operands.groups.finish())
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
        return work(self._follow(batches, ledger), workers), ledger

    def summary(self, decoder: Decoder, work: BatchWork[Summary], scheduler: str | None) -> Summary:
        """Of what `work` gives for the batches."""
        parts, ledger = [], Ledger()
        decoder.joins_streams = not self.folders
        for part, own in map_streams(decoder, partial(self._work_on, work), scheduler):
            parts.append(part)
            ledger.add(own)
        loss, examples = self._loss(ledger)
        return joined_summaries([*parts, Summary(loss=loss, examples=examples)], self.inputs)
