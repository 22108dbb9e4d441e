"""A script that runs a command, and ends only when all that the command started has ended.

On Linux it adopts every orphan below it, so no double fork or new session escapes. That is a
property of a whole process, which is why this is one of its own. It imports nothing of tilecodec.

It gets the command and its environment over the connection that its argument names. It answers with
the command's pid or why it cannot run, and then with the pid and status of each child that ends.
Any further message, or the connection's end, makes it kill all that is left.
"""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36
_KILL_AGAIN_SECONDS = 0.02


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    name: str


def descendants(ancestor: int) -> list[Process]:
    """Only Linux shows them here."""
    running = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):
            start, _, rest = path.read_text(errors="replace").rpartition(")")
            _, parent, group = rest.split()[:3]
            name = start.partition("(")[2]
            running.append(Process(int(path.parent.name), int(parent), int(group), name))
    family = {ancestor}
    while children := {own.pid for own in running if own.parent in family} - family:
        family |= children
    return [own for own in running if own.parent in family]


def signal_groups(groups: set[int], number: int) -> None:
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)


def _kill_when_told(recorder: Connection, leader: int) -> None:
    with suppress(EOFError, OSError):
        recorder.recv()
    while True:  # because one can fork before it is killed
        signal_groups({own.group for own in descendants(os.getpid())} or {leader}, signal.SIGKILL)
        time.sleep(_KILL_AGAIN_SECONDS)


def _supervise(recorder: Connection) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    command, environment = recorder.recv()
    try:
        # In a session of its own it can be stopped whole, and can still read the terminal.
        program = subprocess.Popen(command, env=environment, start_new_session=True)
    except (OSError, ValueError) as error:
        recorder.send(getattr(error, "strerror", None) or str(error))
        return
    threading.Thread(target=_kill_when_told, args=(recorder, program.pid), daemon=True).start()
    with suppress(OSError):
        recorder.send(program.pid)
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            with suppress(OSError):
                recorder.send((pid, os.waitstatus_to_exitcode(status)))


if __name__ == "__main__":
    _supervise(Connection(int(sys.argv[1])))
