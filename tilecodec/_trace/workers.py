"""The threads that all stages of one job share: scanning, copying, judging and encoding."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from tilecodec._errors import Error

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")
Job = Callable[[], T]

_RESULTS_PER_STEP = 4


def in_one_process(items: Iterator[T]) -> Iterator[T]:
    """Yields the items, but raises if the process has forked between two. A forked child has none
    of the threads, and shares the positions of the open files."""
    pid = os.getpid()
    for item in items:
        yield item
        if os.getpid() != pid:
            raise Error(
                "a trace cannot be read on after a fork; call iter_trace in the new process"
            )


def _raise(error: Exception) -> NoReturn:
    raise error


def _with_failure_last(jobs: Iterable[Job[T]]) -> Iterator[Job[T]]:
    """Yields the jobs, and in place of an error in making one, a job that raises it. The error then
    comes after the earlier results, as it does on one thread."""
    try:
        yield from jobs
    except Exception as error:
        yield partial(_raise, error)


class Workers:
    """A pool of `count` threads. With a count of 1, the calling thread does all. Only the thread
    that made the pool may use it."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool: ThreadPoolExecutor | None = None
        self._is_in_use = False

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        """Keeps the threads alive while a stage uses them. Stages are nested generators, and the
        threads end with the outermost."""
        is_last_stage, pid = not self._is_in_use, os.getpid()
        self._is_in_use = True
        try:
            yield
        finally:
            if is_last_stage:
                pool, self._pool, self._is_in_use = self._pool, None, False
                if pool and os.getpid() == pid:  # after a fork, a lost thread may hold its locks
                    pool.shutdown(cancel_futures=True)

    def _start(self, job: Job[T]) -> Future[T]:
        if not self._pool:
            from concurrent.futures import ThreadPoolExecutor  # slower than reading a small log

            self._pool = ThreadPoolExecutor(self.count, "tilecodec")
        try:
            return self._pool.submit(job)
        except RuntimeError as error:
            raise Error(f"no thread can be started here ({error}); use `threads=1`") from error

    def results(self, jobs: Iterable[Job[T]], ahead: int | None = None) -> Generator[T, None, None]:
        """Yields the result of each job, in order. At most `ahead` jobs are at work, by default one
        for each thread."""
        most = self.count if ahead is None else ahead
        if self.count == 1 or not most:
            yield from (job() for job in jobs)
            return
        with self._in_use():
            jobs = _with_failure_last(jobs)
            first = list(islice(jobs, 2))
            if len(first) == 1:
                yield first.pop()()
            started = deque(map(self._start, first))
            first.clear()
            for future in map(self._start, jobs):
                started.append(future)
                while len(started) > most or (started and started[0].done()):
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()

    def chained(self, jobs: Iterator[Iterator[T]]) -> Generator[T, None, None]:
        """Yields the items of each job in turn. Threads make them ahead, a few in each of several
        jobs."""

        def step(job: Iterator[T]) -> tuple[Iterator[T], Any]:
            return job, self._start(partial(list, islice(job, _RESULTS_PER_STEP)))

        with self._in_use():
            started = deque(map(step, islice(jobs, 2 * self.count)))
            while started:
                job, future = started.popleft()
                results = future.result()
                if len(results) == _RESULTS_PER_STEP:
                    started.appendleft(step(job))
                else:
                    started.extend(map(step, islice(jobs, 1)))
                yield from results
