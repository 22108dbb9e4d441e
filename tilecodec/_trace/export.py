"""Writes the batches of a trace into one file per table."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from tilecodec._errors import Error, naming
from tilecodec._io.output import staged, writing_errors
from tilecodec._io.source import PathLike, source_of
from tilecodec._io.text import read_json
from tilecodec._trace.batch import Decoded
from tilecodec._trace.cluster import StreamWork
from tilecodec._trace.inputs import Inputs
from tilecodec._trace.schema import TABLE_NAMES
from tilecodec._trace.summary import Summary, summarise
from tilecodec._trace.table import FORMAT_VERSION, TraceTable, with_columns, with_names
from tilecodec._trace.writers import WRITERS, TableWriter, parquet_module
from tilecodec._version import __version__
from tilecodec.words import unpack_meta


class _Exporter:
    """The files in `folder` are whole once its `with` block has ended without an error."""

    def __init__(self, folder: Path, format: str, tables: tuple[str, ...]) -> None:
        self._folder, self._format, self._tables = folder, format, tables
        self._writers: dict[str, TableWriter] = {}
        self._name_numbers = {"": 0}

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

    def take(self, inputs: Inputs, stream: int, batches: Iterable[Decoded]) -> Summary:
        return summarise(inputs, stream, self._written(batches))

    def _written(self, batches: Iterable[Decoded]) -> Iterator[Decoded]:
        for decoded in batches:
            batch = decoded.batch
            for name in batch.function_names.values():
                self._number_of(name)
            for name in self._tables:
                if name not in self._writers:
                    path = self._folder / f"{name}.{self._format}"
                    self._writers[name] = WRITERS[self._format](path)
                self._writers[name].write(self._enriched(batch.tables[name]))
            yield decoded

    def _enriched(self, table: TraceTable) -> TraceTable:
        """Exports add the fields of meta words, and names. A function's has one number in all."""
        if table.name == "cells":
            return with_columns(table, **unpack_meta(table["meta"])._asdict())
        named = with_names(table)
        columns, names = dict(named), dict(named.names)
        for key in named.keys() - table.keys() - {"type_name"}:
            columns[key] = np.array(list(map(self._number_of, names[key])), np.int32)[named[key]]
            names[key] = list(self._name_numbers)
        return TraceTable(table.name, columns, names)

    def _number_of(self, name: str) -> int:
        return self._name_numbers.setdefault(name, len(self._name_numbers))


def _export_stream(
    stage: Path, tables: tuple[str, ...], inputs: Inputs, stream: int, batches: Iterator[Decoded]
) -> Summary:
    """Each attempt has its own folder, and only whole files leave it, so what a dead worker left is
    never picked up."""
    attempt = stage / f"attempt-{os.urandom(8).hex()}"
    with writing_errors(attempt):
        with _Exporter(attempt, "parquet", tables) as exporter:
            attempt.mkdir()
            summary = exporter.take(inputs, stream, batches)
        for name in (f"{table}.parquet" for table in tables):
            (stage / name).mkdir(exist_ok=True)
            (attempt / name).replace(stage / name / f"stream-{stream:05}.parquet")
    return summary


def _is_exported(path: Path) -> bool:
    """A file, or a folder that has only what a cluster writes."""
    if not path.is_dir() or path.is_symlink():
        return True
    names = os.listdir(path)
    return bool(names) and all(re.fullmatch(r"stream-[0-9]+\.parquet", name) for name in names)


def _earlier_export(manifest: Path, format: str) -> list[Path]:
    """What that manifest lists. Only a table's name counts, whatever else the file says."""
    if not manifest.is_file():
        return []
    with naming(str(manifest)):
        about = read_json(source_of(manifest))
        if not isinstance(about, dict) or not isinstance(listed := about.get("tables"), list):
            raise Error("it does not list its tables, so they cannot be replaced; remove it")
        paths = (manifest.with_name(f"{name}.{format}") for name in TABLE_NAMES if name in listed)
        return list(filter(_is_exported, paths))


def export(
    run: Callable[[StreamWork[Summary]], Summary],
    out: PathLike,
    format: str,
    tables: tuple[str, ...],
    filters: Mapping[str, list[int]],
    *,
    force: bool,
    on_cluster: bool,
) -> Summary:
    """`run` does some work on each stream's batches, and adds up the results."""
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
