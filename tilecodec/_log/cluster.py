"""Does the same work on each stream: here, or on Dask Distributed over a shared file system."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from tilecodec._errors import Error, import_extra
from tilecodec._log.batch import Batch
from tilecodec._log.decoder import Decoder
from tilecodec._log.inputs import Inputs

T = TypeVar("T")
StreamWork = Callable[[Inputs, int, Iterator[Batch]], T]

_CONNECT_SECONDS = 10


def map_streams(decoder: Decoder, work: StreamWork[T], scheduler: str | None = None) -> list[T]:
    """`work` must be safe to run twice: Dask starts again the tasks of a worker that dies."""
    results = _on_cluster(decoder, work, scheduler) if scheduler else _here(decoder, work)
    decoder.require_records()
    return results


def _here(decoder: Decoder, work: StreamWork[T]) -> list[T]:
    return [work(decoder.inputs, stream, batches) for stream, batches in decoder.streams()]


def _on_worker(decoder: Decoder, work: StreamWork[T]) -> tuple[T, int, bool]:
    for source in decoder.inputs.sources:
        # Locally a missing file was rotated away. Here the file system is more likely not shared.
        if not os.path.exists(source.path):
            cause = f"a worker cannot see {source.path}; all need the same file system"
            raise Error(f"{source.name}: {cause}")
    [result] = _here(decoder, work)
    return result, decoder.bytes_done, decoder.found_records


def _on_cluster(decoder: Decoder, work: StreamWork[T], scheduler: str) -> list[T]:
    inputs = decoder.inputs
    for source in (*inputs.sources, *inputs.overrides.values()):
        if not source.repeatable:
            raise Error(f"{source.name}: a pipe cannot be read on a cluster")
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"{scheduler}: cannot reach the scheduler: {error}") from None
    total = sum(source.size for source in inputs.sources)
    results: dict[int, T] = {}
    with client:
        futures = {}
        for stream in range(len(inputs.streams)):
            part = replace(decoder, inputs=inputs.only(stream), progress=None)
            futures[client.submit(_on_worker, part, work, pure=False)] = stream
        for future in distributed.as_completed(futures, loop=client.loop):
            stream = futures[future]
            try:
                results[stream], size, found_records = future.result()
            except Error:
                raise
            except Exception as error:
                name = inputs.streams[stream].name
                raise Error(f"{name}: its task failed on the cluster: {error!r}") from error
            decoder.bytes_done += size
            decoder.found_records |= found_records
            if decoder.progress:
                decoder.progress(decoder.bytes_done, total)
    return [results[stream] for stream in sorted(results)]
