"""The main job: decodes a run in bounded memory, sums it up, and writes its tables."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._run.slot_names import Slots, slot_numbers
from tilecodec._run.table_reader import TableReader
from tilecodec._trace.decoder import DecoderOptions, Progress
from tilecodec._trace.discovery import Paths, find_inputs
from tilecodec._trace.rows import Numbers, Selection
from tilecodec._trace.summary import SUMMARY_TABLES, Summary, summarise

FORMATS = ("csv", "jsonl", "npz", "parquet")


def decode(
    paths: Paths,
    out: PathLike | None = None,
    format: str | None = None,
    *,
    force: bool = False,
    threads: int | None = None,
    launch: Numbers = None,
    task: Numbers = None,
    slot: Slots = None,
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
        formats = ", ".join(FORMATS)
        raise Error(f"format: it must be one of {formats}, and needs a folder to write to (`out=`)")
    if scheduler and format not in (None, "parquet"):
        raise Error(f"format: a cluster writes parquet, not {format}")
    exported = Selection(tables).tables
    needed = SUMMARY_TABLES if out is None else SUMMARY_TABLES + exported
    inputs = find_inputs(paths)
    selection = Selection(needed, launch=launch, task=task, slot=slot_numbers(slot, inputs))
    options = DecoderOptions(threads, strict, None, progress, with_function_names=out is not None)
    reader = TableReader(inputs, selection, options, () if out is None else exported)
    run = partial(reader.summary, scheduler=scheduler)
    if out is None:
        return run(summarise)
    from tilecodec._trace.export import export  # the writers are slow to import

    format = format or ("parquet" if scheduler else "csv")
    return export(
        run, out, format, exported, selection.wanted, force=force, on_cluster=bool(scheduler)
    )
