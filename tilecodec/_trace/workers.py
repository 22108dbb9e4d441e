"""Runs generators on threads, and gives what they yield in order and in bounded memory."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Generator, Iterator
from typing import Generic, TypeVar

from tilecodec._errors import Error

T = TypeVar("T")
Job = Generator[T, None, None]

_RESULTS_PER_JOB = 4
_MAX_THREADS = 1024


def thread_count(threads: int | None) -> int:
    if threads is None:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if not isinstance(threads, int) or not 1 <= threads <= _MAX_THREADS:
        raise Error(f"threads: {threads!r} is not a number from 1 to {_MAX_THREADS}")
    return threads


class _Outbox(Generic[T]):
    def __init__(self) -> None:
        self.results: deque[T] = deque()
        self.done = False
        self.error: BaseException | None = None


class _Pool(Generic[T]):
    """Jobs start in order, so the one that the consumer waits for is always running."""

    def __init__(self, jobs: Iterator[Job[T]], threads: int) -> None:
        self._jobs, self._threads = jobs, threads
        self._outboxes: deque[_Outbox[T]] = deque()
        self._changed = threading.Condition()
        self._exhausted = self._stopped = False
        self._started = 0

    def _start_thread(self) -> None:
        self._started += 1
        # A daemon, because nothing can wake a thread that waits on a silent pipe.
        threading.Thread(target=self._work, name="tilecodec", daemon=True).start()

    def _work(self) -> None:
        while True:
            outbox: _Outbox[T] = _Outbox()
            try:
                with self._changed:
                    self._changed.wait_for(
                        lambda: self._stopped or len(self._outboxes) < 2 * self._threads
                    )
                    if self._stopped or self._exhausted:
                        return
                    self._outboxes.append(outbox)
                    job = next(self._jobs, None)
                    self._exhausted = job is None
                    if job and self._started < self._threads:
                        self._start_thread()
                if job:
                    self._run(job, outbox)
            except BaseException as error:
                outbox.error = error
            finally:
                with self._changed:
                    outbox.done = True
                    self._changed.notify_all()

    def _run(self, job: Job[T], outbox: _Outbox[T]) -> None:
        for result in job:
            with self._changed:
                outbox.results.append(result)
                self._changed.notify_all()
                self._changed.wait_for(
                    lambda: self._stopped or len(outbox.results) < _RESULTS_PER_JOB
                )
                if self._stopped:
                    break
        job.close()

    def _has_news(self) -> bool:
        if not self._outboxes:
            return self._exhausted
        return bool(self._outboxes[0].results) or self._outboxes[0].done

    def results(self) -> Job[T]:
        self._start_thread()
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(self._has_news)
                    if not self._outboxes:
                        return
                    head = self._outboxes[0]
                    self._changed.notify_all()
                    if not head.results:
                        self._outboxes.popleft()
                        if head.error:
                            raise head.error
                        continue
                    result = head.results.popleft()
                yield result
        finally:
            with self._changed:
                self._stopped = True
                self._changed.notify_all()


def run_here(jobs: Iterator[Job[T]]) -> Job[T]:
    for job in jobs:
        yield from job


def run_on_threads(jobs: Iterator[Job[T]], threads: int) -> Job[T]:
    return _Pool(jobs, threads).results()
