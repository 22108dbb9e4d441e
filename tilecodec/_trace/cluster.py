"""Works on the batches of a run: here, or on Dask Distributed over a shared file system."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from tilecodec._errors import Error, import_extra
from tilecodec._trace.batch import Decoded
from tilecodec._trace.decoder import Decoder
from tilecodec._trace.workers import Workers

T = TypeVar("T")
BatchWork = Callable[[Iterator[Decoded], Workers], T]

_CONNECT_SECONDS = 10
WORKER_SECONDS = 20
_POLL_SECONDS = 0.05


def map_streams(decoder: Decoder, work: BatchWork[T], scheduler: str | None = None) -> list[T]:
    """Returns the results of `work` on the decoder's batches.

    Without a scheduler, `work` runs once on all streams. On Dask it runs on each stream, and must
    be safe to run twice, because Dask starts again the tasks of a worker that dies.
    """
    results = (
        _on_cluster(decoder, work, scheduler)
        if scheduler
        else [work(decoder.batches(), decoder.workers)]
    )
    decoder.require_records()
    return results


def _on_worker(decoder: Decoder, work: BatchWork[T]) -> tuple[T, int, bool]:
    """Returns the result of `work`, the bytes that were read, and whether they had any record."""
    for source in decoder.inputs.sources:
        # Locally a missing file was rotated away. Here the file system is more likely not shared.
        if not os.path.exists(source.path):
            cause = f"a worker cannot see {source.path}; all need the same file system"
            raise Error(f"{source.name}: {cause}")
    result = work(decoder.batches(), decoder.workers)
    return result, decoder.bytes_done, decoder.found_records


def _as_completed(client: Any, waiting: list[Any], scheduler: str) -> Iterator[Any]:
    """Yields each future once it is done. Raises if the scheduler has no worker, for which Dask
    itself would wait for ever."""
    last_worker_seen = time.monotonic()
    while waiting:
        done = [future for future in waiting if future.done()]
        waiting = [future for future in waiting if future not in done]
        yield from done
        if done or client.nthreads():
            last_worker_seen = time.monotonic()
        elif time.monotonic() - last_worker_seen > WORKER_SECONDS:
            raise Error(
                f"{scheduler}: the scheduler has had no worker for {WORKER_SECONDS} seconds"
            )
        time.sleep(0 if done else _POLL_SECONDS)


def _on_cluster(decoder: Decoder, work: BatchWork[T], scheduler: str) -> list[T]:
    """Returns the result of `work` on each stream, in order. Dask's workers do them."""
    inputs = decoder.inputs
    for source in (*inputs.sources, *inputs.overrides.values()):
        if not source.repeatable:
            raise Error(f"{source.name}: a pipe cannot be read on a cluster")
    distributed = import_extra("distributed", "dask", "`scheduler=`")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"{scheduler}: cannot reach the scheduler: {error}") from None
    total = sum(source.size for source in inputs.sources)
    results: dict[int, T] = {}
    with client:
        futures = {}
        for stream in range(len(inputs.streams)):
            part = Decoder(
                inputs.only(stream), decoder.selection, decoder.options._replace(progress=None)
            )
            futures[client.submit(_on_worker, part, work, pure=False)] = stream
        for future in _as_completed(client, list(futures), scheduler):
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
            if decoder.options.progress:
                decoder.options.progress(decoder.bytes_done, total)
    return [results[stream] for stream in sorted(results)]
