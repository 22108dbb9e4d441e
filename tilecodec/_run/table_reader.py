"""Completes a decoder's tables with what only whole launches and the files beside the log can tell.

The decoder holds those tables back, and each launch's rows of them follow once it is closed. The
ledger's open entries come last.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from tilecodec._errors import Error
from tilecodec._run.detail_names import DetailNames
from tilecodec._run.ledger import Ledger, as_loss
from tilecodec._trace.batch import Batch, Decoded, by_stream
from tilecodec._trace.cluster import BatchWork, map_streams
from tilecodec._trace.decoder import Decoder, DecoderOptions
from tilecodec._trace.inputs import (
    COMPILED_GRAPHS,
    CONTROL_FLOW,
    OPERAND_FILE,
    PROGRAM_IMAGE,
    PROGRAM_TEXT,
    TOPO,
    Inputs,
)
from tilecodec._trace.loss import LossExample
from tilecodec._trace.rows import Selection, Tables, concatenate
from tilecodec._trace.schema import DETAILS, OPERAND_TABLES
from tilecodec._trace.summary import Summary, joined_summaries
from tilecodec._trace.table import TraceTable
from tilecodec._trace.workers import Job, Workers, in_one_process

if TYPE_CHECKING:
    from tilecodec._run.folders import Folders
    from tilecodec._run.group import LoggedGroups
    from tilecodec._run.stream_tables import PartTables, StreamTables

T = TypeVar("T")
#: The tables that need all edges of a task, even if there is only a log.
OF_WHOLE_TASKS = ("dependencies", "tasks")
_WITH_OPERANDS = {OPERAND_FILE, PROGRAM_IMAGE, PROGRAM_TEXT}


def _emptied(decoded: Decoded) -> Decoded:
    """Returns a batch with the same tables and no rows."""

    def none_of(table: TraceTable) -> TraceTable:
        return table.take(np.zeros(0, np.intp))

    full = decoded.batch
    tables = {name: none_of(table) for name, table in full.tables.items()}
    batch = Batch(tables, dict.fromkeys(full.counts, 0), {}, full.streams, full.files, full.skipped)
    launches = none_of(decoded.closed_launches), none_of(decoded.first_fills)
    return Decoded(batch, decoded.streams, {}, decoded.open_tasks[:0], *launches)


def _with_tables(batch: Batch, tables: Tables) -> Batch:
    chosen = {name: tables.get(name, table) for name, table in batch.tables.items()}
    counts = {"operands": tables["operands"].n_rows} if "operands" in tables else {}
    return replace(batch, tables=chosen, counts=batch.counts | counts)


def with_joined_parts(batch: Batch, parts: Sequence[Tables]) -> Batch:
    """Returns the batch with the derived tables of these parts in place of its own."""
    if not parts:
        return batch
    names = next(iter(batch.tables.values())).function_names if batch.tables else None
    joined = concatenate(parts).items()
    return _with_tables(
        batch, {name: TraceTable(name, dict(table), table.names, names) for name, table in joined}
    )


def _with_details(batch: Batch, names: DetailNames) -> Batch:
    completed = {
        name: names.completed(batch.tables[name]) for name in DETAILS.keys() & batch.tables
    }
    return replace(batch, tables=batch.tables | completed)


def has_side_files(inputs: Inputs) -> bool:
    return bool(inputs.overrides) or any(
        folder.files or folder.compiled for folder in inputs.folders
    )


class TableReader:
    """Reads the selected tables of a run, in batches or whole.

    `completed` are those that are to have all their rows and columns. A summary selects others
    only to count them.
    """

    def __init__(
        self,
        inputs: Inputs,
        selection: Selection,
        options: DecoderOptions,
        completed: Collection[str],
    ) -> None:
        self.inputs, self.selection, self._options = inputs, selection, options
        self.folders: Folders | None = None
        self._evidence: Sequence[str] = ()
        names = {
            name for folder in inputs.folders for name in folder.files
        } | inputs.overrides.keys()
        compiled = {name for folder in inputs.folders for name in folder.compiled}
        has_operands = bool(names & _WITH_OPERANDS)
        self._has_details = "operands" in completed and (
            has_operands or COMPILED_GRAPHS in compiled
        )
        #: The tables that are made from whole launches.
        self._derived = [name for name in OF_WHOLE_TASKS if name in completed]
        self._derived += OPERAND_TABLES if has_operands or self._has_details else ()
        if "functions" in completed and any(name.startswith(CONTROL_FLOW) for name in compiled):
            self._derived.append("functions")
        if TOPO in names or self._derived:
            # These are slower to import than a small log is to read.
            from tilecodec._run import folders, stream_tables

            self.folders = folders.Folders(inputs)
            self._evidence = stream_tables.evidence_for(self._derived, self._has_details)

    def _decoder(self, **needs: Any) -> Decoder:
        """Returns a decoder with the user's options, and with those that the caller `needs`."""
        options = self._options._replace(evidence=self._evidence, withheld=self._derived, **needs)
        return Decoder(self.inputs, self.selection, options)

    def _readers_of(
        self, stream: int, ledger: Ledger, names: DetailNames
    ) -> tuple[LoggedGroups, StreamTables]:
        """Returns the objects that cut one stream into groups, and make its derived tables from
        those."""
        from tilecodec._run.group import LoggedGroups
        from tilecodec._run.stream_tables import StreamTables

        assert self.folders
        groups = LoggedGroups(self.inputs, stream, Selection(self._evidence), self.folders)
        wanted = Selection(self._derived, (), **self.selection.wanted)
        return groups, StreamTables(wanted, self._has_details, ledger, names)

    def _jobs(
        self, batches: Iterable[Decoded], ledger: Ledger, names: DetailNames
    ) -> Iterator[Job[Decoded | PartTables]]:
        """Yields jobs whose results are each decoded batch, and after it the derived tables of the
        launches that it closes."""
        for stream, of_stream in by_stream(batches):
            groups, derived = self._readers_of(stream, ledger, names)
            for decoded in of_stream:
                yield partial(Decoded._make, decoded)  # a job that does nothing, to keep the order
                yield from derived.jobs(groups.add(decoded, decoded.evidence))
            yield from derived.jobs(groups.finish())
            yield derived.last_job

    def _with_derived_batches(
        self, batches: Iterable[Decoded], ledger: Ledger, names: DetailNames, workers: Workers
    ) -> Iterator[Decoded]:
        """Yields the batches, and between them some that have only derived tables or notes."""
        # What a pipe has given should not wait for what it has yet to give.
        has_pipe = not all(source.repeatable for source in self.inputs.sources)
        jobs, blank = self._jobs(batches, ledger, names), None
        for result in in_one_process(workers.results(jobs, 0 if has_pipe else 2 * workers.count)):
            if isinstance(result, Decoded):
                yield result
                blank = blank or _emptied(result)
                blank = blank._replace(streams=result.streams)
                continue
            assert blank  # a stream begins with a batch
            if tables := result.stream.numbered_in_stream(result):
                yield blank._replace(batch=_with_tables(blank.batch, tables))
            elif result.is_last and result.stream.notes:
                yield blank._replace(batch=replace(blank.batch, notes=list(result.stream.notes)))

    def _completed_batches(
        self, batches: Iterable[Decoded], ledger: Ledger, workers: Workers
    ) -> Iterator[Decoded]:
        names = DetailNames()
        if self.folders:
            batches = self._with_derived_batches(batches, ledger, names, workers)
        for decoded in batches:
            ledger.enter_closed(decoded.closed_launches)
            yield decoded._replace(batch=_with_details(decoded.batch, names))

    def _loss(self, ledger: Ledger) -> tuple[dict[str, int], dict[str, LossExample]]:
        """Returns the ledger's open entries as loss. In strict mode, it raises for the first."""
        entries = list(ledger.open_entries(self.inputs, self.folders))
        if entries and self._options.strict:
            raise Error(f"{entries[0]} ({entries[0].reason}), and strict mode allows no loss")
        return as_loss(entries)

    def batches(self) -> Iterator[Batch]:
        # The decoder is made at once, so that a wrong option does not wait for the first batch.
        return self._batches(self._decoder(with_function_names=True))

    def _batches(self, decoder: Decoder) -> Iterator[Batch]:
        ledger = Ledger()
        for decoded in self._completed_batches(decoder.batches(), ledger, decoder.workers):
            yield decoded.batch
        decoder.require_records()
        loss, examples = self._loss(ledger)
        if loss:
            yield replace(_emptied(decoded).batch, loss=loss, examples=examples)

    def whole(self) -> Decoded:
        decoder = self._decoder(with_first_fills=True, with_function_names=True)
        whole, ledger, detail_names = decoder.whole(), Ledger(), DetailNames()
        chosen, notes = list[Tables](), dict[str, None]()
        ledger.enter_closed(whole.closed_launches)
        for stream in range(len(self.inputs.streams)) if self.folders else ():
            groups, derived = self._readers_of(stream, ledger, detail_names)
            decoded = whole.of_stream(stream)
            jobs = derived.jobs(groups.of_whole(decoded, decoded.evidence))
            parts = decoder.workers.results(jobs)
            chosen += filter(None, map(derived.numbered_in_stream, parts))
            notes |= derived.notes
        batch = with_joined_parts(whole.batch, chosen)
        batch = _with_details(batch, detail_names)
        loss, examples = self._loss(ledger)
        batch = replace(batch, loss=batch.loss | loss, examples=batch.examples | examples)
        return whole._replace(batch=replace(batch, notes=list(notes)), evidence={})

    def _work_on(
        self, work: BatchWork[T], batches: Iterator[Decoded], workers: Workers
    ) -> tuple[T, Ledger]:
        ledger = Ledger()
        return work(self._completed_batches(batches, ledger, workers), workers), ledger

    def summary(self, work: BatchWork[Summary], scheduler: str | None) -> Summary:
        """Runs `work` on the batches, and joins the summaries that it returns."""
        parts, ledger = [], Ledger()
        decoder = self._decoder(joins_streams=not self.folders)
        for part, part_ledger in map_streams(decoder, partial(self._work_on, work), scheduler):
            parts.append(part)
            ledger.add(part_ledger)
        loss, examples = self._loss(ledger)
        return joined_summaries([*parts, Summary(loss=loss, examples=examples)], self.inputs)
