"""Options that several commands have."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tilecodec._cli.output import progress_bar

OPERATION_HELP = (
    "an operation, as check --verbose prints it: '2!0' is operation 0 of function instance "
    "2. Also its decimal id in dyn_topo.txt, or 0x and its id in an error message"
)
SCOPES = {
    "stream": "stream (the log of one process)",
    "launch": "launch (one run of a kernel, from 0)",
    "task": "task of the launch",
}


def number(text: str) -> int:
    return int(text, 16 if text.lower().startswith("0x") else 10)


def numbers(text: str) -> list[int]:
    return [number(part.strip()) for part in text.split(",")]


def slot(text: str) -> int | str:
    try:
        return number(text.strip())
    except ValueError:
        return text.strip()


def add_slot(parser: Any, help: str, **more: Any) -> None:
    parser.add_argument(
        "--slot",
        type=slot,
        metavar="S",
        help=f"{help}: a tensor's name, or the runtime's number for it",
        **more,
    )


def add_flag(parser: Any, name: str, help: str) -> None:
    parser.add_argument(name, action="store_true", help=help)


def add_int(parser: Any, name: str, metavar: str, help: str, **more: Any) -> None:
    parser.add_argument(name, type=int, metavar=metavar, help=help, **more)


def add_filter(parser: ArgumentParser, name: str, help: str) -> None:
    parser.add_argument(name, type=numbers, action="extend", metavar="N[,N]", help=help)


def add_json(parser: Any) -> None:
    add_flag(parser, "--json", "print JSON")


def add_force(parser: ArgumentParser) -> None:
    add_flag(parser, "--force", "replace files that exist")


def add_scheduler(parser: ArgumentParser) -> None:
    help = "share the logs among the workers of this Dask scheduler"
    parser.add_argument("--scheduler", metavar="ADDRESS", help=help)


def add_logs(parser: ArgumentParser, *, side_files: bool = True) -> None:
    path = "a folder that record left, a log, an archive, or - for standard input"
    parser.add_argument("paths", nargs="+", metavar="PATH", help=path)
    add_int(parser, "--threads", "N", "threads to work with (default: all cores, up to 32)")
    if side_files:
        group = parser.add_argument_group("files to use instead of those beside the logs")
        group.add_argument(
            "--program",
            metavar="FILE",
            help="the compiled program: program.tifwkbin, its text, or a .pyptokb",
        )
        group.add_argument(
            "--topo", metavar="FILE", help="a dyn_topo.txt, which has the dependencies"
        )
        group.add_argument(
            "--slot-mapping", metavar="FILE", help="a slot_mapping.csv, which has tensors' names"
        )


@contextmanager
def reading(options: Namespace) -> Iterator[dict[str, Any]]:
    """The keywords that the options of `add_logs` and `add_scope` stand for, and a progress bar."""
    names = ("threads", "program", "topo", "slot_mapping", "stream", "launch", "task")
    with progress_bar() as progress:
        yield {"progress": progress} | {
            key: getattr(options, key) for key in names if key in options
        }


def add_scope(parser: ArgumentParser) -> None:
    for name, meaning in SCOPES.items():
        add_int(parser, f"--{name}", "N", f"if there are several, which {meaning}")
