"""The public `check`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from tilecodec._analysis.check import check_stream, combine
from tilecodec._analysis.results import CheckResult
from tilecodec._errors import Error
from tilecodec._sources.source import PathLike
from tilecodec._trace.batch import Batch
from tilecodec._trace.decoding import Decoding, Progress
from tilecodec._trace.discovery import Paths, find_inputs
from tilecodec._trace.schema import TABLE_NAMES
from tilecodec._trace.trace import Trace

_TABLES = tuple(name for name in TABLE_NAMES if name not in ("flat_entries", "slot_listings"))


def _work(decoding: Decoding, stream: int, batches: Iterator[Batch]) -> CheckResult:
    return check_stream(decoding.inputs, stream, batches)


def _check_trace(trace: Trace) -> CheckResult:
    if set(_TABLES) - set(trace.tables):
        raise Error("check needs every table: read the trace without `tables`")
    parts = (
        Batch(
            dict(trace._rows("check", stream=stream)),
            {},
            {},
            [],
            [],
            {},
            trace.function_names,
            trace.program_texts,
        )
        for stream in range(len(trace.streams))
    )
    return combine(
        (check_stream(trace._inputs, stream, [part]) for stream, part in enumerate(parts)),
        trace._inputs,
    )


def check(
    run: Paths | Trace,
    threads: int | None = None,
    *,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> CheckResult:
    """Finds unordered pairs and table faults. Paths are read a few tasks at a time.

    `scheduler` is the address of a Dask scheduler. The other options are those of `read_trace`.
    """
    if isinstance(run, Trace):
        if program or topo or slot_mapping or scheduler:
            raise Error(
                "with a Trace, give program, topo and slot_mapping to read_trace; "
                "a scheduler needs paths"
            )
        return _check_trace(run)
    decoding = Decoding(
        find_inputs(run, program, topo, slot_mapping), threads, _TABLES, progress=progress
    )
    if scheduler:
        from tilecodec._cluster import map_streams

        return combine(map_streams(decoding, scheduler, _work), decoding.inputs)
    streams = groupby(
        decoding.stream_batches(range(len(decoding.inputs.streams))), key=lambda item: item[0]
    )
    results = [_work(decoding, stream, (batch for _, batch in items)) for stream, items in streams]
    decoding.require_records()
    return combine(results, decoding.inputs)
