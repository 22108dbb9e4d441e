"""Writes the batches of a trace into one file per table."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from tilecodec._errors import Error, naming
from tilecodec._io.output import staged, writing_errors
from tilecodec._io.source import PathLike, source_of
from tilecodec._io.text import read_json
from tilecodec._trace.batch import Decoded
from tilecodec._trace.cluster import BatchWork
from tilecodec._trace.function_names import FunctionNames
from tilecodec._trace.parquet import parquet_module
from tilecodec._trace.rows import concatenate
from tilecodec._trace.schema import TABLE_NAMES
from tilecodec._trace.summary import Summary, add_to_summary
from tilecodec._trace.table import FORMAT_VERSION, TraceTable, with_columns, with_names
from tilecodec._trace.workers import Job, Workers
from tilecodec._trace.writers import WRITERS, TableWriter
from tilecodec._version import __version__
from tilecodec.words import unpack_meta

_Encoding = Job[tuple[TableWriter, object]]
#: A table with few rows waits for more, but its batches' function names wait with it.
_MOST_BATCHES_WAITING = 64


def _joined(pieces: list[TraceTable]) -> TraceTable:
    if len(pieces) == 1:
        return pieces[0]
    [table] = concatenate([{piece.name: piece} for piece in pieces]).values()
    functions = FunctionNames.joined(
        piece.function_names for piece in pieces if piece.function_names
    )
    return TraceTable(table.name, dict(table), pieces[-1].names, functions)


def _enriched(table: TraceTable, name_numbers: Mapping[str, int]) -> TraceTable:
    """Returns a table with the columns that only exports have: the fields of meta words, and names.
    `name_numbers` gives each function's name one number in all batches."""
    if table.name == "cells":
        return with_columns(table, **unpack_meta(table["meta"], threads=1)._asdict())
    named = with_names(table)
    columns, names = dict(named), dict(named.names)
    for key in named.keys() - table.keys() - {"type_name"}:
        numbers = np.array([name_numbers[name] for name in names[key]], np.int32)
        columns[key], names[key] = numbers.take(named[key]), list(name_numbers)
    return TraceTable(table.name, columns, names)


def _encoded(
    writer: TableWriter, pieces: list[TraceTable], name_numbers: Mapping[str, int]
) -> tuple[TableWriter, object]:
    return writer, writer.encode(_enriched(_joined(pieces), name_numbers))


class _Exporter:
    """Writes batches into one file for each table. The files in `folder` are whole once its `with`
    block has ended without an error."""

    def __init__(self, folder: Path, format: str, tables: tuple[str, ...]) -> None:
        self._folder, self._format, self._tables = folder, format, tables
        self._writers: dict[str, TableWriter] = {}
        self._waiting: dict[str, list[TraceTable]] = {name: [] for name in tables}
        self._name_numbers = {"": 0}  # replaced and never changed, because workers read it

    def __enter__(self) -> _Exporter:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                for writer in self._writers.values():
                    writer.finish()
                    writer.close()
        finally:
            for writer in self._writers.values():
                with suppress(Exception):  # the first error is the one to report
                    writer.close()

    def take(self, batches: Iterable[Decoded], workers: Workers) -> Summary:
        """Writes all batches, and returns their summary."""
        summary = Summary()
        for name in self._tables:
            self._writers[name] = WRITERS[self._format](self._folder / f"{name}.{self._format}")
        for writer, encoded in workers.results(self._jobs(batches, summary), 4 * workers.count):
            writer.append(encoded)
        return summary

    def _jobs(self, batches: Iterable[Decoded], summary: Summary) -> Iterator[_Encoding]:
        for decoded in batches:
            add_to_summary(summary, decoded)
            for name in decoded.batch.function_names.values():
                if name not in self._name_numbers:
                    self._name_numbers = self._name_numbers | {name: len(self._name_numbers)}
            for name in self._tables:
                yield from self._add(decoded.batch.tables[name])
        # Every table is written at least once, and in the end with all names.
        for name, waiting in self._waiting.items():
            waiting.append(decoded.batch.tables[name].take(slice(0)))
            yield self._job(name)

    def _add(self, table: TraceTable) -> Iterator[_Encoding]:
        """Yields a job for each piece of the table that is worth encoding. Small pieces wait for
        more rows."""
        most_rows, waiting = self._writers[table.name].rows_at_once, self._waiting[table.name]
        n_pieces = math.ceil(table.n_rows / most_rows)
        for piece in range(n_pieces):
            start, end = (table.n_rows * at // n_pieces for at in (piece, piece + 1))
            waiting.append(table.take(slice(start, end)))
            is_enough = 2 * sum(rows.n_rows for rows in waiting) >= most_rows
            if is_enough or len(waiting) >= _MOST_BATCHES_WAITING:
                yield self._job(table.name)

    def _job(self, name: str) -> _Encoding:
        pieces = self._waiting[name].copy()
        self._waiting[name].clear()
        return partial(_encoded, self._writers[name], pieces, self._name_numbers)


def _export_stream(
    stage: Path, tables: tuple[str, ...], batches: Iterator[Decoded], workers: Workers
) -> Summary:
    """Writes one stream's Parquet files on a Dask worker, and returns its summary.

    Each attempt has a new folder, and only whole files leave that. So what a dead worker left is
    never picked up.
    """
    first = next(batches)
    [stream] = first.streams
    attempt = stage / f"attempt-{os.urandom(8).hex()}"
    with writing_errors(attempt):
        with _Exporter(attempt, "parquet", tables) as exporter:
            attempt.mkdir()
            summary = exporter.take(chain([first], batches), workers)
        for name in (f"{table}.parquet" for table in tables):
            (stage / name).mkdir(exist_ok=True)
            (attempt / name).replace(stage / name / f"stream-{stream:05}.parquet")
    return summary


def _is_exported(path: Path) -> bool:
    """Returns whether a path can be an exported table: a file, or a folder with only what a cluster
    writes."""
    if not path.is_dir() or path.is_symlink():
        return True
    names = os.listdir(path)
    return bool(names) and all(re.fullmatch(r"stream-[0-9]+\.parquet", name) for name in names)


def _earlier_export(manifest: Path, format: str) -> list[Path]:
    """Returns the files of the export that a manifest describes. Their paths are made from the
    names of known tables, so the manifest cannot point elsewhere."""
    if not manifest.is_file():
        return []
    with naming(str(manifest)):
        about = read_json(source_of(manifest))
        if not isinstance(about, dict) or not isinstance(listed := about.get("tables"), list):
            raise Error("it does not list its tables, so they cannot be replaced; remove it")
        paths = (manifest.with_name(f"{name}.{format}") for name in TABLE_NAMES if name in listed)
        return list(filter(_is_exported, paths))


def export(
    run: Callable[[BatchWork[Summary]], Summary],
    out: PathLike,
    format: str,
    tables: tuple[str, ...],
    filters: Mapping[str, list[int]],
    *,
    force: bool,
    on_cluster: bool,
) -> Summary:
    """Writes the tables and their manifest into the folder `out`, and returns the run's summary.

    `run` decodes the run, gives its batches to the function that it gets, and joins the results.
    """
    if format == "parquet":
        parquet_module()
    manifest = f"manifest-{format}.json"
    names = [*(f"{name}.{format}" for name in tables), manifest]
    earlier = partial(_earlier_export, Path(out, manifest), format)
    with staged(Path(out), names, force, earlier) as stage:
        if on_cluster:
            summary = run(partial(_export_stream, stage.absolute(), tables))
        else:
            with _Exporter(stage, format, tables) as exporter:
                summary = run(exporter.take)
        about = {"format_version": FORMAT_VERSION, "tilecodec": __version__, "format": format}
        about |= {"tables": tables, "filters": filters, **summary.to_dict()}
        (stage / manifest).write_text(json.dumps(about, indent=1) + "\n", "ascii")
    return summary
