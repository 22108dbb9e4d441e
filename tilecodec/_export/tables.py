"""Writes the batches of a trace into one file per table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from tilecodec._export.formats import WRITERS, TableWriter
from tilecodec._trace import keys
from tilecodec._trace.batch import Batch
from tilecodec._trace.table import TraceTable
from tilecodec._words import unpack_meta


class _Enricher:
    """Adds what exports have beyond the tables: the fields of meta words, and function names."""

    def __init__(self) -> None:
        self._numbers = {"": 0}
        self._named: dict[tuple[int, int, int], int] = {}

    def tables_of(self, batch: Batch, wanted: tuple[str, ...]) -> Iterator[TraceTable]:
        for where, name in batch.function_names.items():
            self._named[where] = self._numbers.setdefault(name, len(self._numbers))
        for name in wanted:
            table = batch.tables[name]
            if name == "cells":
                yield TraceTable(
                    name, {**table, **unpack_meta(table["meta"])._asdict()}, table.names
                )
            elif name == "functions":
                yield self._with_names(table)
            else:
                yield table

    def _with_names(self, functions: TraceTable) -> TraceTable:
        where = [functions[key] for key in ("stream", "launch", "key")]
        starts = keys.starts_of_runs(*where)
        numbers = [
            self._named.get(key, 0)
            for key in zip(*(column[starts].tolist() for column in where), strict=True)
        ]
        column = np.array(numbers, np.int32)[np.cumsum(starts) - 1]
        return TraceTable(
            functions.name,
            {**functions, "name": column},
            {**functions.names, "name": list(self._numbers)},
        )


def written(
    batches: Iterable[Batch], folder: Path, format: str, wanted: tuple[str, ...]
) -> Iterator[Batch]:
    """Passes the batches on. The files in `folder` are whole once the last has been taken."""
    writers: dict[str, TableWriter] = {}
    enricher = _Enricher()
    try:
        for batch in batches:
            for table in enricher.tables_of(batch, wanted):
                if table.name not in writers:
                    writers[table.name] = WRITERS[format](folder / f"{table.name}.{format}")
                writers[table.name].write(table)
            yield batch
        for writer in writers.values():
            writer.finish()
            writer.close()
    finally:
        for writer in writers.values():
            with suppress(Exception):  # the first error is the one to report
                writer.close()
