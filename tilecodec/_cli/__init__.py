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
from tilecodec._errors import Error, InputWarning
from tilecodec._text import visible

INPUT_ERROR = 2

#: The module here that has `add_<command>` and `run_<command>`, and the help.
_COMMANDS = {
    "record": ("checking", "run a PyPTO program with its evidence switched on, and check it"),
    "decode": ("questions", "sum up logs, and write their tables"),
    "check": (
        "checking",
        "find races, unwritten reads, accesses out of bounds, hangs and other faults",
    ),
    "tasks": ("questions", "show the schedule, task by task"),
    "op": ("questions", "print all that is known of one operation"),
    "show": ("questions", "print one table of a log, whole"),
    "why": ("questions", "show the edges that order two operations"),
    "history": ("questions", "list every access to a cell"),
    "diff": ("questions", "compare two runs or two programs"),
    "report": ("checking", "write findings and tables as one HTML page"),
    "program": ("program", "sum up, print or draw a device program"),
    "table": ("words", "print table memory as PyPTO would"),
    "explain": ("words", "name the fields of one word"),
    "layout": ("layout", "describe a tile layout, map offsets, convert dumps"),
}
#: Their status is an answer, so one that is cut short must not look like success.
_VERDICTS = ("check", "diff", "why", "record")
_EXIT_STATUS = (
    "exit status: 0 success, 1 findings or differences, 2 usage or input error, "
    "3 check has only unknowns"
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
        print(f"tilecodec {tc.__version__} ({tc.kernel()} kernel)", flush=True)
        parser.exit()


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    about = "Reads PyPTO's trace logs, tables, programs and tiles."
    parser = _Parser(prog="tilecodec", description=about, epilog=_EXIT_STATUS)
    version = "print the version and the kernel in use"
    parser.add_argument("--version", action=_Version, nargs=0, help=version)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    for name, (module_name, help) in _COMMANDS.items():
        about = f"{help[0].upper()}{help[1:]}."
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
        return str(error)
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
