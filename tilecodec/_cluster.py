"""Runs one task per stream on Dask Distributed, over a shared file system."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import TypeVar

from tilecodec._errors import Error, import_extra
from tilecodec._trace.batch import Batch
from tilecodec._trace.decoding import Decoding

T = TypeVar("T")
StreamWork = Callable[[Decoding, int, Iterator[Batch]], T]

_CONNECT_SECONDS = 10


def _run_stream(work: StreamWork[T], decoding: Decoding, stream: int) -> tuple[T, bool, bool]:
    for source in decoding.inputs.streams[stream].sources:
        # Locally a missing file was rotated away. Here the file system is more likely not shared.
        if not os.path.exists(source.path):
            raise Error(
                f"{source.name}: a worker cannot see {source.path}; all need the same file system"
            )
    result = work(decoding, stream, (batch for _, batch in decoding.stream_batches([stream])))
    return result, decoding.found_bytes, decoding.found_records


def map_streams(decoding: Decoding, scheduler: str, work: StreamWork[T]) -> list[T]:
    """`work` must be safe to run twice: Dask starts again the tasks of a worker that dies."""
    streams = decoding.inputs.streams
    for source in (
        *(source for stream in streams for source in stream.sources),
        *decoding.inputs.overrides.values(),
    ):
        if not source.repeatable:
            raise Error(f"{source.name}: a pipe cannot be read on a cluster")
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"{scheduler}: cannot reach the scheduler: {error}") from None
    sizes = [sum(source.size for source in stream.sources) for stream in streams]
    results: dict[int, T] = {}
    with client:
        futures = {
            client.submit(_run_stream, work, decoding.of_stream(index), index, pure=False): index
            for index in range(len(streams))
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            index = futures[future]
            try:
                results[index], found_bytes, found_records = future.result()
            except Error:
                raise
            except Exception as error:
                raise Error(
                    f"{streams[index].name}: its task failed on the cluster: {error!r}"
                ) from error
            decoding.found_bytes |= found_bytes
            decoding.found_records |= found_records
            if decoding.progress:
                decoding.progress(sum(sizes[done] for done in results), sum(sizes))
    decoding.require_records()
    return [results[index] for index in range(len(streams))]
