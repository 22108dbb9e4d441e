"""Puts the chosen operands into a trace's batches.

Without a file beside the log that could do better, the decoder's own operands are final. Otherwise
they are held back as evidence, and a launch's operands follow once it is closed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tilecodec._run.backlog import Backlog
from tilecodec._run.launch_files import FileCache
from tilecodec._run.operands.choice import EVIDENCE_TABLES, OperandTables
from tilecodec._run.stretch import LaunchGroup
from tilecodec._trace.batch import Batch
from tilecodec._trace.inputs import Inputs
from tilecodec._trace.rows import Selection, Tables, concatenate
from tilecodec._trace.schema import OPERAND_TABLES


@dataclass
class OperandBatches:
    selection: Selection
    cache: FileCache

    def _chosen(self, groups: Iterable[LaunchGroup], maker: OperandTables) -> Iterator[Tables]:
        wanted = Selection(OPERAND_TABLES, (), **self.selection.wanted)
        return (wanted.of(tables) for group in groups for tables in maker.of(group))

    def _backlog(self, inputs: Inputs, stream: int) -> Backlog:
        return Backlog(inputs, stream, [Selection(EVIDENCE_TABLES)], self.cache)

    def _put(self, batch: Batch, tables: Tables) -> None:
        for name in tables.keys() & batch.tables.keys():
            tables[name]._functions = tables[name]._functions or batch.tables[name]._functions
            batch.tables[name] = tables[name]
        batch.counts["operands"] = tables["operands"].n_rows

    def follow(self, inputs: Inputs, stream: int, batches: Iterable[Batch]) -> Iterator[Batch]:
        """One stream's batches, and between them some that have only operands."""
        backlog, maker = self._backlog(inputs, stream), OperandTables()

        def batches_of(groups: Iterable[LaunchGroup]) -> Iterator[Batch]:
            for tables in self._chosen(groups, maker):
                extra = _emptied(blank)
                self._put(extra, tables)
                yield extra

        for batch in batches:
            evidence, batch._evidence = batch._evidence, {}
            groups, blank = backlog.add(batch, evidence), _emptied(batch)
            yield batch
            yield from batches_of(groups)
        yield from batches_of(backlog.finish())
        if maker.notes:
            yield replace(blank, notes=list(maker.notes))

    def complete(self, inputs: Inputs, whole: Batch) -> None:
        """For one batch that has all rows of all streams."""
        parts: list[Tables] = []
        for stream in range(len(inputs.streams)):
            backlog, maker = self._backlog(inputs, stream), OperandTables()
            parts += self._chosen(backlog.add(whole, whole._evidence), maker)
            parts += self._chosen(backlog.finish(), maker)
            whole.notes += (note for note in maker.notes if note not in whole.notes)
        whole._evidence = {}
        if parts:
            self._put(whole, concatenate(parts))


def _emptied(batch: Batch) -> Batch:
    tables, private = (
        {name: table.take(np.zeros(0, np.intp)) for name, table in own.items()}
        for own in (batch.tables, batch._private)
    )
    counts = dict.fromkeys(batch.counts, 0)
    return Batch(tables, counts, {}, batch.streams, batch.files, batch.skipped, _private=private)
