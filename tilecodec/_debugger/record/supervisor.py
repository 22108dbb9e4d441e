"""A script that runs a command, and ends only when all that the command started has ended.

On Linux it adopts every orphan below it, so no double fork or new session escapes. That is a
property of a whole process, which is why this is a separate one. It imports nothing of tilecodec.

Over the connection that its argument names, it gets the command, the environment, and whether to
start a new session. It answers with the command's pid or why it cannot run, and then with the pid
and status of each child that ends. Any further message, or the connection's end, makes it kill all
that is left.
"""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.02


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    name: str


def descendants(ancestor: int) -> list[Process]:
    """Returns all processes below one. The list is empty on other systems than Linux."""
    running = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):
            start, _, rest = path.read_text(errors="replace").rpartition(")")
            _, parent, group = rest.split()[:3]
            name = start.partition("(")[2]
            running.append(Process(int(path.parent.name), int(parent), int(group), name))
    family = {ancestor}
    while children := {process.pid for process in running if process.parent in family} - family:
        family |= children
    return [process for process in running if process.parent in family]


def send_signal(number: int, processes: list[Process], program_pid: int) -> None:
    """Signals these processes. Where the system lists none, it signals the program alone."""
    pids = [process.pid for process in processes] if sys.platform == "linux" else [program_pid]
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _report_ended_children(recorder: Connection) -> bool:
    """Returns whether any child is left."""
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            with suppress(OSError):
                recorder.send((ended[0], os.waitstatus_to_exitcode(ended[1])))
        return True
    return False


def _supervise(recorder: Connection) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    command, environment, is_detached = recorder.recv()
    try:
        program = subprocess.Popen(command, env=environment, start_new_session=is_detached)
    except (OSError, ValueError) as error:
        recorder.send(getattr(error, "strerror", None) or str(error))
        return
    if not is_detached:
        os.setpgid(0, 0)  # so that the terminal's keys do not reach this process
    with suppress(OSError):
        recorder.send(program.pid)
    while _report_ended_children(recorder):
        if recorder.poll(_POLL_SECONDS):  # again and again, because one can fork before it dies
            send_signal(signal.SIGKILL, descendants(os.getpid()), program.pid)
            time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    _supervise(Connection(int(sys.argv[1])))
