"""`record` as a job of a shell, on a pseudo-terminal."""

import os
import pty
import select
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest
from helpers import COMMAND
from recorded import SLEEP, is_gone, program, wait_for

pytestmark = pytest.mark.usefixtures("installed")

CLEAN = "refill-fenced"
#: Starts a worker in a session of its own, as torchrun does.
WORKER = (
    "import subprocess; worker = subprocess.Popen(['sleep', '600'], start_new_session=True); "
    "(recording / 'pids').write_text(f'{os.getpid()} {worker.pid}')"
)


class Terminal:
    def __init__(self):
        self._keys, device = pty.openpty()
        self._screen = ""

        def take_terminal():
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
                signal.signal(number, signal.SIG_DFL)
            os.close(os.open(os.ttyname(0), os.O_RDWR))

        self._shell = subprocess.Popen(
            ["bash", "--norc", "--noediting", "+o", "history", "-i"],
            **dict.fromkeys(("stdin", "stdout", "stderr"), device),
            start_new_session=True,
            preexec_fn=take_terminal,
        )
        os.close(device)

    def type(self, keys):
        os.write(self._keys, keys.encode())

    def expect(self, text):
        deadline = time.monotonic() + 120
        while text not in self._screen:
            assert time.monotonic() < deadline, self._screen
            if select.select([self._keys], [], [], 0.1)[0]:
                self._screen += os.read(self._keys, 4096).decode(errors="replace")
        self._screen = self._screen.partition(text)[2]

    def record(self, *steps, options=()):
        command = [*COMMAND, "record", "-o", "out", *options, "--", *program(CLEAN, *steps)]
        self.type(f"ulimit -c 0; {shlex.join(map(str, command))}\n")

    def expect_status(self, status):
        self.expect("The recording is in")
        self.type("echo status=$?.\n")
        self.expect(f"status={status}.")

    def close(self):
        os.close(self._keys)
        self._shell.wait()


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    opened.close()


def started_pids():
    wait_for(Path("out/ready").exists)
    return Path("out/pids").read_text().split()


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("T")


def test_the_program_can_open_the_terminal(terminal):
    terminal.record("print('name' + '?', flush=True); print(open('/dev/tty').readline().upper())")
    terminal.expect("name?")
    terminal.type("ada\n")
    terminal.expect("ADA")
    terminal.expect_status(0)


def test_ctrl_c_at_a_debuggers_prompt_ends_nothing(terminal):
    terminal.record("import pdb; pdb.set_trace(); pass")
    terminal.expect("(Pdb)")
    time.sleep(0.5)  # until it reads
    terminal.type("\x03")
    terminal.expect("KeyboardInterrupt")
    terminal.expect("(Pdb)")
    terminal.type("continue\n")
    terminal.expect_status(0)


@pytest.mark.parametrize(
    ("key", "step"), [("\x03", "pass"), ("\x1c", "import signal; signal.signal(3, signal.SIG_IGN)")]
)
def test_a_key_that_ends_the_program_ends_its_workers(terminal, key, step):
    terminal.record(WORKER, step, SLEEP)
    pids = started_pids()
    terminal.type(key)
    terminal.expect("was interrupted")
    terminal.expect_status(3)
    assert all(map(is_gone, pids))


def test_ctrl_z_suspends_everything_until_fg(terminal):
    finish = (
        "import time; (recording / 'ready').touch()\n"
        "while not (recording / 'go').exists(): time.sleep(0.02)\n"
        "worker.kill()"
    )
    terminal.record(WORKER, finish)
    pids = started_pids()
    terminal.type("\x1a")
    terminal.expect("Stopped")
    wait_for(lambda: all(map(is_stopped, pids)))
    terminal.type("fg\n")
    wait_for(lambda: not any(map(is_stopped, pids)))
    Path("out/go").touch()
    terminal.expect_status(0)
