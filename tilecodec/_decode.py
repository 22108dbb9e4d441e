"""The main job: decodes a run in bounded memory, sums it up, and writes its tables."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from tilecodec._errors import Error
from tilecodec._sources.source import PathLike
from tilecodec._summary import SUMMARY_TABLES, Summary, joined, summarise
from tilecodec._trace.batch import Batch
from tilecodec._trace.decoding import Decoding, Progress
from tilecodec._trace.discovery import Paths, find_inputs
from tilecodec._trace.schema import Numbers, RowFilter, table_names
from tilecodec._trace.table import FORMAT_VERSION
from tilecodec._version import __version__

FORMATS = ("csv", "jsonl", "npz", "parquet")


def _write(batches: Iterable[Batch], folder: Path, format: str, tables: tuple[str, ...]) -> Summary:
    from tilecodec._export.tables import written

    return summarise(written(batches, folder, format, tables))


def _summarise_stream(_decoding: Decoding, _stream: int, batches: Iterator[Batch]) -> Summary:
    return summarise(batches)


def _write_stream(
    stage: Path,
    tables: tuple[str, ...],
    _decoding: Decoding,
    _stream: int,
    batches: Iterator[Batch],
) -> tuple[Path, Summary]:
    """Each attempt has its own folder, so what a dead worker left is never picked up."""
    from tilecodec._atomic import writing_errors

    attempt = stage / f"attempt-{os.urandom(8).hex()}"
    with writing_errors(attempt):
        attempt.mkdir()
        return attempt, _write(batches, attempt, "parquet", tables)


def _run(
    decoding: Decoding,
    scheduler: str | None,
    stage: Path | None,
    format: str,
    tables: tuple[str, ...],
) -> Summary:
    if not scheduler:
        summary = (
            _write(decoding.batches(), stage, format, tables)
            if stage
            else summarise(decoding.batches())
        )
    else:
        from tilecodec._cluster import map_streams

        if stage is None:
            summary = joined(map_streams(decoding, scheduler, _summarise_stream))
        else:
            parts = map_streams(
                decoding, scheduler, partial(_write_stream, stage.absolute(), tables)
            )
            for name in (f"{table}.parquet" for table in tables):
                (stage / name).mkdir()
                for stream, (attempt, _) in enumerate(parts):
                    (attempt / name).rename(stage / name / f"stream-{stream:05}.parquet")
            summary = joined(part for _, part in parts)
    inputs = decoding.inputs
    return replace(
        summary,
        streams=[stream.name for stream in inputs.streams],
        files=inputs.files,
        skipped=inputs.skipped,
    )


def decode(
    paths: Paths,
    out: PathLike | None = None,
    format: str | None = None,
    *,
    force: bool = False,
    threads: int | None = None,
    launch: Numbers = None,
    task: Numbers = None,
    slot: Numbers = None,
    tables: str | Iterable[str] | None = None,
    strict: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Sums up a run, and with `out` writes each table to `out/<table>.<format>`.

    `format` is "csv" (the default), "jsonl", "npz" or "parquet". Files appear only once all are
    whole, and replace others only with `force`. With the address of a Dask `scheduler`, the format
    is Parquet, and each table is a folder with a file per stream. The rest is as in `read_trace`.
    """
    if format is not None and (format not in FORMATS or out is None):
        raise Error(
            f"format: it must be one of {', '.join(FORMATS)}, "
            "and needs a folder to write to (--out)"
        )
    if scheduler and format not in (None, "parquet"):
        raise Error(f"format: a cluster writes parquet, not {format}")
    format, wanted = format or ("parquet" if scheduler else "csv"), table_names(tables)
    decoding = Decoding(
        find_inputs(paths),
        threads,
        table_names((*SUMMARY_TABLES, *(() if out is None else wanted))),
        RowFilter(launch=launch, task=task, slot=slot),
        strict,
        progress=progress,
    )
    if out is None:
        return _run(decoding, scheduler, None, format, wanted)

    from tilecodec._export.formats import parquet_module
    from tilecodec._export.staging import staged

    if format == "parquet":
        parquet_module()
    manifest = f"manifest-{format}.json"
    with staged(Path(out), [*(f"{name}.{format}" for name in wanted), manifest], force) as stage:
        summary = _run(decoding, scheduler, stage, format, wanted)
        about = {
            "format_version": FORMAT_VERSION,
            "tilecodec": __version__,
            "format": format,
            "tables": wanted,
            "filters": decoding.row_filter.wanted,
        }
        (stage / manifest).write_text(
            json.dumps({**about, **summary.to_dict()}, indent=1) + "\n", "ascii"
        )
    return summary
