"""Runs a program and waits for all its processes. Stops them if time or disk space runs out.

At a terminal the program shares this process's group, as it would under `time`. So it can read the
terminal, and gets Ctrl-C and Ctrl-Z from there.
"""

from __future__ import annotations

import os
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
from tilecodec._trace.recording_file import Ending

GRACE_SECONDS = 5.0
_POLL_SECONDS = 0.02
_LOOK_EVERY_SECONDS = 0.1
_CAUGHT = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)
#: A launcher ends its helpers in these ways, so they are no failure of a worker.
_ORDERLY_ENDS = (0, -signal.SIGTERM, -signal.SIGKILL, -signal.SIGPIPE)
#: Helpers such as multiprocessing's end by themselves a moment after their program.
_PATIENCE_SECONDS = 0.3
#: After Ctrl-Z, a program has this long to restore the terminal and to stop by itself.
_SUSPEND_SECONDS = 0.1
_STILL_RUNNING = "the program got Ctrl-C and is still running. Ctrl-\\ stops it"


class Limits(NamedTuple):
    """The program may run for `seconds`, while the disk of `folder` has `least_free` bytes."""

    seconds: float | None
    folder: Path
    least_free: int

    @property
    def is_disk_full(self) -> bool:
        with suppress(FileNotFoundError):  # the program may remove the folder
            return shutil.disk_usage(self.folder).free < self.least_free
        return False


def _foreground_group() -> int | None:
    """Returns the process group that gets the terminal's keys, or None without a terminal."""
    try:
        terminal = os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK)
        try:
            return os.tcgetpgrp(terminal)
        finally:
            os.close(terminal)
    except OSError:
        return None


@contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Gives a list to which signals are appended. Only the main thread can catch any, and one that
    is ignored, as under nohup, stays so."""
    caught: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in _CAUGHT if is_main}
    numbers = [number for number in handlers if handlers[number] not in (signal.SIG_IGN, None)]
    for number in numbers:
        signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield caught
    finally:
        for number in numbers:
            signal.signal(number, handlers[number])


class _Family:
    """The program and all that it starts. `returncode` is the program's, or if that is 0, that of
    the first worker which outlived it and failed."""

    def __init__(self, supervisor_pid: int, connection: Connection, program_pid: int) -> None:
        self._supervisor_pid, self._program_pid = supervisor_pid, program_pid
        self._connection = connection
        self.returncode: int | None = None

    def is_running(self) -> bool:
        try:
            while self._connection.poll():
                pid, status = self._connection.recv()
                is_program = self.returncode is None and pid == self._program_pid
                if is_program or (self.returncode == 0 and status not in _ORDERLY_ENDS):
                    self.returncode = status
        except (EOFError, OSError):
            return False
        return True

    def members(self) -> list[supervisor.Process]:
        return supervisor.descendants(self._supervisor_pid)

    def ask_to_end(self, number: int) -> None:
        """Signals the groups of the program and of each orphan. Those pass it on to any others."""
        members = self.members()
        groups = {member.group for member in members if member.parent == self._supervisor_pid}
        in_groups = [member for member in members if member.group in groups]
        supervisor.send_signal(number, in_groups, self._program_pid)

    def kill(self) -> None:
        with suppress(OSError):
            self._connection.send("kill")

    def suspend(self) -> None:
        """Stops all of it and then this process, and returns once the shell continues this one.
        Ctrl-Z alone would miss workers that have a session to themselves, as torchrun's do."""
        time.sleep(_SUSPEND_SECONDS)
        supervisor.send_signal(signal.SIGSTOP, self.members(), self._program_pid)
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        supervisor.send_signal(signal.SIGCONT, self.members(), self._program_pid)


def _stop(family: _Family, limits: Limits, caught: list[int]) -> None:
    """Ends the program. It has a moment to do so itself, unless the user insists or the disk is
    full."""
    n_caught, deadline = len(caught), time.monotonic() + GRACE_SECONDS
    family.ask_to_end(caught[0] if caught else signal.SIGTERM)
    while family.is_running():
        if time.monotonic() > deadline or len(caught) > n_caught or limits.is_disk_full:
            break
        time.sleep(_POLL_SECONDS)
    n_caught = len(caught)
    family.kill()
    while family.is_running() and len(caught) == n_caught:
        time.sleep(_POLL_SECONDS)


def _waiting_for(members: list[supervisor.Process]) -> str:
    named = first_few((f"{member.name} (pid {member.pid})" for member in members), len(members))
    return f"the program has ended; waiting for what it started: {named}. Ctrl-C stops that"


class _Watch:
    """Waits until the program ends or must be stopped."""

    def __init__(self, family: _Family, limits: Limits, caught: list[int]) -> None:
        self._family, self._limits, self._caught = family, limits, caught
        self._start = time.monotonic()
        self._ctrl_c_at: float | None = None
        self._ended_at: float | None = None

    def _handle_keys(self) -> None:
        """Takes Ctrl-Z and Ctrl-C out of the caught signals. Those that stay end the recording."""
        while self._caught:
            if self._caught[0] == signal.SIGTSTP:
                suspended_at = time.monotonic()
                self._family.suspend()
                self._start += time.monotonic() - suspended_at
            elif (
                self._caught[0] == signal.SIGINT
                and self._family.returncode is None
                and _foreground_group() == os.getpgrp()
            ):
                # The program got it too, and decides: a debugger goes on.
                self._ctrl_c_at = time.monotonic()
            else:
                return
            self._caught.pop(0)

    def _reason_to_stop(self) -> str | None:
        if self._caught or (self._ctrl_c_at and self._family.returncode):
            return "interrupted"
        if self._limits.is_disk_full:
            return "disk_full"
        seconds = self._limits.seconds
        return "timeout" if seconds and time.monotonic() - self._start > seconds else None

    def _advice(self, members: list[supervisor.Process]) -> tuple[str, str] | None:
        """Returns a topic and a message, if the user may wonder what `record` is waiting for."""
        now = time.monotonic()
        if self._family.returncode is not None:
            self._ended_at = self._ended_at or now
            if members and now - self._ended_at > _PATIENCE_SECONDS:
                return "orphans", _waiting_for(members)
        elif self._ctrl_c_at and now - self._ctrl_c_at > GRACE_SECONDS:
            return "Ctrl-C", _STILL_RUNNING
        return None

    def wait(
        self, observe: Callable[[list[supervisor.Process]], None], tell: Callable[[str], None]
    ) -> str | None:
        """Returns why the program counts as stopped, or None if all of it has ended by itself."""
        next_look, topics_told = 0.0, set()
        while True:
            self._handle_keys()
            if not self._family.is_running():
                is_interrupted = self._family.returncode and (self._ctrl_c_at or self._caught)
                return "interrupted" if is_interrupted else None
            if reason := self._reason_to_stop():
                return reason
            if time.monotonic() >= next_look:
                observe(members := self._family.members())
                next_look = time.monotonic() + _LOOK_EVERY_SECONDS
                if (advice := self._advice(members)) and advice[0] not in topics_told:
                    topics_told.add(advice[0])
                    tell(advice[1])
            time.sleep(_POLL_SECONDS)


@contextmanager
def _started(
    command: Sequence[str], env: Mapping[str, str], stdout: IO[Any] | int | None
) -> Iterator[_Family]:
    """Starts the command under a supervisor, which kills all that is left when the block ends."""
    # Without a terminal, a signal to this process's group must not reach the program twice.
    is_detached = _foreground_group() is None
    connection, supervisor_end = Pipe()
    with connection:
        with supervisor_end:
            descriptor = supervisor_end.fileno()
            words = [sys.executable, "-I", "-S", supervisor.__file__, str(descriptor)]
            process = subprocess.Popen(
                words, stdout=stdout, pass_fds=[descriptor], start_new_session=is_detached
            )
        try:
            connection.send((list(command), dict(env), is_detached))
            answer = connection.recv()
        except (EOFError, OSError):
            answer = "its start was interrupted"
        if isinstance(answer, str):
            process.wait()
            raise Error(f"{command[0]}: cannot run it: {answer}")
        yield _Family(process.pid, connection, answer)
    with suppress(subprocess.TimeoutExpired):  # if something cannot be killed
        process.wait(GRACE_SECONDS)


def run_program(
    command: Sequence[str],
    env: Mapping[str, str],
    stdout: IO[Any] | int | None,
    limits: Limits,
    observe: Callable[[list[supervisor.Process]], None],
    tell: Callable[[str], None],
) -> Ending:
    """Runs the command, and returns how it ended. Meanwhile, `observe` gets its processes several
    times a second, and `tell` gets messages for the user."""
    with _caught_signals() as caught, _started(command, env, stdout) as family:
        if (stopped := _Watch(family, limits, caught).wait(observe, tell)) and family.is_running():
            _stop(family, limits, caught)
    return Ending(-signal.SIGKILL if family.returncode is None else family.returncode, stopped)
