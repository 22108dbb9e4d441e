"""The `tilecodec` command."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import tilecodec as tc
from tilecodec._cli.output import discard, warn
from tilecodec._cli.spelling import with_flags
from tilecodec._errors import Error, InputWarning
from tilecodec._text import visible

INPUT_ERROR = 2

_CELL_TABLES = (
    "To order operations, PyPTO's runtime cuts a tensor into cells, and notes in a cell table who "
    "last touched each."
)
#: The module here that has `add_<command>` and `run_<command>`; its line in the list; and more.
_COMMANDS = {
    "record": (
        "checking",
        "run a PyPTO program with its debug output on, and check it",
        "It leaves a folder that every other command takes.",
    ),
    "check": (
        "checking",
        "find races, reads of unwritten memory, accesses out of bounds and hangs",
        "It names the kernel's lines, and says what to change.",
    ),
    "report": (
        "checking",
        "write what check finds as one HTML page, with pictures",
        "The page needs no network.",
    ),
    "decode": (
        "questions",
        "sum up a run, and export it as rows and columns",
        "Each kind of log record gives a trace table, such as operands or executions.",
    ),
    "tasks": (
        "questions",
        "show how parallel each task is, and why it ended",
        "A task is a batch of operations that the runtime orders and schedules together.",
    ),
    "op": (
        "questions",
        "print all that is known of one operation",
        "An operation is one piece of work for one core.",
    ),
    "why": (
        "questions",
        "show what makes one operation wait for another",
        "If nothing does, it shows the memory that both touch.",
    ),
    "history": ("questions", "list every access to one cell of a tensor", _CELL_TABLES),
    "show": ("questions", "print one cell table whole, also where the log cut it", _CELL_TABLES),
    "diff": (
        "questions",
        "compare two runs, or two compiled programs",
        "Addresses, times and thread ids do not count.",
    ),
    "program": (
        "program",
        "sum up, print or draw the program that a kernel was compiled to",
        "Its text is program.tifwkbintxt, its image program.tifwkbin, and a bundle a .pyptokb.",
    ),
    "table": ("words", "print a memory dump of a cell table as PyPTO would", _CELL_TABLES),
    "explain": ("words", "name the fields of one 64-bit word of a cell table", _CELL_TABLES),
    "layout": (
        "layout",
        "show where a tile's elements lie in memory, and convert dumps",
        "A layout other than ND and DN stores the tile in small blocks.",
    ),
}
#: Their status is an answer, so one that is cut short must not look like success.
_VERDICTS = ("check", "diff", "why", "record")
_EXIT_STATUS = (
    "Exit status: 0 success, 1 findings or differences, 2 usage or input error, "
    "3 nothing found, but not everything could be checked. docs/runtime.md defines the terms."
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(allow_abbrev=False, **options)

    def print_help(self, file: Any = None) -> None:
        print(self.format_help(), end="", file=file, flush=True)  # argparse would hide a failure

    def error(self, message: str) -> NoReturn:
        super().error(visible(message))


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"tilecodec {tc.__version__} (instruction set: {tc.kernel()})", flush=True)
        parser.exit()


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    about = "Checks PyPTO kernels for races, and decodes what PyPTO's runtime logs."
    parser = _Parser(prog="tilecodec", description=about, epilog=_EXIT_STATUS)
    version = "print the version, and the instruction set in use"
    parser.add_argument("--version", action=_Version, nargs=0, help=version)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    for name, (module_name, help, more) in _COMMANDS.items():
        about = f"{help[0].upper()}{help[1:]}. {more}"
        command = commands.add_parser(name, help=help, description=about, epilog=_EXIT_STATUS)
        if name == chosen:  # so that a command pays only for its own imports
            module = importlib.import_module(f"{__name__}.{module_name}")
            getattr(module, f"add_{name}")(command)
            command.set_defaults(run=getattr(module, f"run_{name}"))
    return parser.parse_args(arguments)


def _terminate(number: int, _frame: object) -> None:
    raise SystemExit(128 + number)  # which, unlike the default, removes partial files


def _prepare_process(command: str | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        if isinstance(sys.stdout.buffer, io.FileIO):
            # With PYTHONUNBUFFERED, what a write does not take at once would be dropped.
            whole = open(sys.stdout.fileno(), "wb", closefd=False)  # noqa: SIM115
            sys.stdout = io.TextIOWrapper(whole, sys.stdout.encoding, line_buffering=True)
        sys.stdout.reconfigure(errors="backslashreplace")
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, _terminate)
    if command != "record":  # whose program would inherit it
        # Nothing here uses BLAS, whose threads would spin while the scanners need the cores.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _run(arguments: Sequence[str]) -> int:
    if sys.stdout is None:
        raise Error("standard output: it is closed")
    options = _parse(arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = lambda message, *_, **__: warn(f"warning: {message}")
        status: int = options.run(options)
    sys.stdout.flush()
    return status


def _failure(error: Exception) -> str:
    if isinstance(error, Error):
        return with_flags(str(error))
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError):
        discard(sys.stdout)
        return f"{error.filename or 'standard output'}: {error.strerror or error}"
    place = traceback.extract_tb(error.__traceback__)[-1]
    return visible(f"a bug in tilecodec, at {place.filename}:{place.lineno}: {error!r}")


def main(argv: Sequence[str] | None = None) -> int:
    """Python would end with status 1 for any exception, and that status is for findings."""
    arguments = sys.argv[1:] if argv is None else argv
    command = next(iter(arguments), None)
    _prepare_process(command)
    try:
        return _run(arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception as error:
        if isinstance(error, BrokenPipeError) or isinstance(error.__cause__, BrokenPipeError):
            discard(sys.stdout)
            has_verdict = command in _VERDICTS or "--entries" in arguments
            return 128 + signal.SIGPIPE if has_verdict else 0
        warn(f"error: {_failure(error)}")
        return INPUT_ERROR
