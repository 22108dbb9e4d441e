"""Runs a program, and stops it with all that it started when time or disk space runs out."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from tilecodec._errors import Error

_POLL_SECONDS = 0.02
GRACE_SECONDS = 5.0
_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Limits(NamedTuple):
    """The disk of `folder` must keep `least_free` bytes."""

    seconds: float | None
    folder: Path
    least_free: int

    @property
    def is_disk_full(self) -> bool:
        with suppress(FileNotFoundError):  # the program may remove the folder
            return shutil.disk_usage(self.folder).free < self.least_free
        return False


@contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Only the main thread can catch any. One that is ignored, as under nohup, stays so."""
    caught: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in _PASSED_ON if is_main}
    before = {number: own for number, own in before.items() if own not in (signal.SIG_IGN, None)}
    for number in before:
        signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _groups_below(leader: int) -> set[int]:
    """torchrun gives each worker a process group of its own. Only Linux shows them here."""
    processes = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):
            _, parent, group = path.read_bytes().rpartition(b")")[2].split()[:3]
            processes.append((int(path.parent.name), int(parent), int(group)))
    family = {leader} | {pid for pid, _, group in processes if group == leader}
    while children := {pid for pid, parent, _ in processes if parent in family} - family:
        family |= children
    return {leader} | {group for pid, _, group in processes if pid in family}


def _signal_groups(groups: set[int], number: int) -> None:
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)


def _stop(process: subprocess.Popen[bytes], number: int, limits: Limits, caught: list[int]) -> None:
    """It has a moment to end by itself, unless the user insists or the disk is full."""
    groups, n_caught = _groups_below(process.pid), len(caught)
    deadline = time.monotonic() + GRACE_SECONDS
    _signal_groups({process.pid}, number)
    while process.poll() is None:
        if time.monotonic() > deadline or len(caught) > n_caught or limits.is_disk_full:
            groups |= _groups_below(process.pid)
            break
        time.sleep(_POLL_SECONDS)
    _signal_groups(groups, signal.SIGKILL)
    process.wait()


def _watch(process: subprocess.Popen[bytes], limits: Limits, caught: list[int]) -> str | None:
    """Why it must be stopped, or None once it has ended."""
    start = time.monotonic()
    while not caught:
        if process.poll() is not None:
            return None
        if limits.is_disk_full:
            return "disk_full"
        if limits.seconds is not None and time.monotonic() - start > limits.seconds:
            return "timeout"
        time.sleep(_POLL_SECONDS)
    return "interrupted"


def run_program(
    command: Sequence[str], env: Mapping[str, str], stdout: IO[Any] | int | None, limits: Limits
) -> tuple[int, str | None]:
    """Its exit status, negative for a signal, and why it was stopped."""
    with _caught_signals() as caught:
        try:
            # In a session of its own it can be stopped whole, and can still read the terminal.
            process = subprocess.Popen(command, env=env, stdout=stdout, start_new_session=True)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise Error(f"{command[0]}: cannot run it: {cause}") from None
        reason: str | None = "interrupted"
        try:
            reason = _watch(process, limits, caught)
        finally:
            if reason:
                _stop(process, caught[0] if caught else signal.SIGTERM, limits, caught)
    return process.returncode, reason
