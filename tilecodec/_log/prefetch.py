"""Runs generators ahead on threads, and gives what they yield in order and in bounded memory."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Iterator
from itertools import islice
from typing import Any, TypeVar

from tilecodec._errors import Error

T = TypeVar("T")

_RESULTS_PER_STEP = 4


def in_one_process(items: Iterator[T]) -> Iterator[T]:
    """A forked child has none of the threads, and shares the positions of the open files."""
    pid = os.getpid()
    for item in items:
        yield item
        if os.getpid() != pid:
            raise Error(
                "a trace cannot be read on after a fork; call iter_trace in the new process"
            )


def run_ahead(jobs: Iterator[Iterator[T]], threads: int) -> Generator[T, None, None]:
    from concurrent.futures import ThreadPoolExecutor  # slower to import than a small log to read

    pool, pid = ThreadPoolExecutor(threads, "tilecodec"), os.getpid()

    def step(job: Iterator[T]) -> tuple[Iterator[T], Any]:
        return job, pool.submit(list, islice(job, _RESULTS_PER_STEP))

    try:
        started = deque(map(step, islice(jobs, 2 * threads)))
        while started:
            job, future = started.popleft()
            results = future.result()
            if len(results) == _RESULTS_PER_STEP:
                started.appendleft(step(job))
            else:
                started.extend(map(step, islice(jobs, 1)))
            yield from results
    finally:
        if os.getpid() == pid:  # after a fork, a thread that is gone may hold its locks
            pool.shutdown(cancel_futures=True)
