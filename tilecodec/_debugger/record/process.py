"""Runs a program to the end of all that it starts, or stops all that if time or space runs out."""

from __future__ import annotations

import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, Any, NamedTuple

from tilecodec._debugger.record import supervisor
from tilecodec._errors import Error, first_few

_POLL_SECONDS = 0.02
GRACE_SECONDS = 5.0
_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
#: A launcher ends its helpers in these ways, so they are no failure of a worker.
_ORDERLY_ENDS = (0, -signal.SIGTERM, -signal.SIGKILL, -signal.SIGPIPE)
#: Helpers such as multiprocessing's end by themselves a moment after their program.
_PATIENCE_SECONDS = 0.3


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


class _Family:
    """The program and all that it starts. `returncode` is the program's, or if that is 0, that of
    the first worker which outlived it and failed."""

    def __init__(self, supervisor_pid: int, connection: Connection, leader: int) -> None:
        self._supervisor_pid, self._connection, self._leader = supervisor_pid, connection, leader
        self.returncode: int | None = None

    def is_running(self) -> bool:
        try:
            while self._connection.poll():
                pid, status = self._connection.recv()
                is_program = self.returncode is None and pid == self._leader
                if is_program or (self.returncode == 0 and status not in _ORDERLY_ENDS):
                    self.returncode = status
        except (EOFError, OSError):
            return False
        return True

    def members(self) -> list[supervisor.Process]:
        return supervisor.descendants(self._supervisor_pid)

    def signal(self, number: int) -> None:
        """To the program and to each orphan, who pass it on as they see fit."""
        groups = {own.group for own in self.members() if own.parent == self._supervisor_pid}
        supervisor.signal_groups(groups or {self._leader}, number)

    def kill(self) -> None:
        with suppress(OSError):
            self._connection.send("kill")


def _stop(family: _Family, limits: Limits, caught: list[int]) -> None:
    """It has a moment to end by itself, unless the user insists or the disk is full."""
    n_caught, deadline = len(caught), time.monotonic() + GRACE_SECONDS
    family.signal(caught[0] if caught else signal.SIGTERM)
    while family.is_running():
        if time.monotonic() > deadline or len(caught) > n_caught or limits.is_disk_full:
            break
        time.sleep(_POLL_SECONDS)
    n_caught = len(caught)
    family.kill()
    while family.is_running() and len(caught) == n_caught:
        time.sleep(_POLL_SECONDS)


def _waiting_for(members: list[supervisor.Process]) -> str:
    named = first_few((f"{own.name} (pid {own.pid})" for own in members), len(members))
    return f"the program has ended; waiting for what it started: {named}. Ctrl-C stops that"


def _watch(
    family: _Family, limits: Limits, caught: list[int], tell: Callable[[str], None]
) -> str | None:
    """Why it must be stopped, or None once all of it has ended."""
    start, tell_at, has_told = time.monotonic(), None, False
    while not caught:
        if not family.is_running():
            return None
        now = time.monotonic()
        if limits.is_disk_full:
            return "disk_full"
        if limits.seconds is not None and now - start > limits.seconds:
            return "timeout"
        if family.returncode is not None and not has_told:
            tell_at = tell_at or now + _PATIENCE_SECONDS
            if now >= tell_at and (members := family.members()):
                tell(_waiting_for(members))
                has_told = True
        time.sleep(_POLL_SECONDS)
    return "interrupted"


@contextmanager
def _started(
    command: Sequence[str], env: Mapping[str, str], stdout: IO[Any] | int | None
) -> Iterator[_Family]:
    own_end, other_end = Pipe()
    with own_end:
        with other_end:
            words = [sys.executable, "-I", "-S", supervisor.__file__, str(other_end.fileno())]
            process = subprocess.Popen(
                words, stdout=stdout, pass_fds=[other_end.fileno()], start_new_session=True
            )
        own_end.send((list(command), dict(env)))
        leader = own_end.recv()
        if isinstance(leader, str):
            process.wait()
            raise Error(f"{command[0]}: cannot run it: {leader}")
        yield _Family(process.pid, own_end, leader)
    with suppress(subprocess.TimeoutExpired):  # if something cannot be killed
        process.wait(GRACE_SECONDS)


def run_program(
    command: Sequence[str],
    env: Mapping[str, str],
    stdout: IO[Any] | int | None,
    limits: Limits,
    tell: Callable[[str], None],
) -> tuple[int, str | None]:
    """Its exit status, negative for a signal, and why it was stopped."""
    with _caught_signals() as caught, _started(command, env, stdout) as family:
        if reason := _watch(family, limits, caught, tell):
            _stop(family, limits, caught)
    return -signal.SIGKILL if family.returncode is None else family.returncode, reason
