"""Printing. All text passes through here, so that no input reaches a terminal as a control code."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from tilecodec._text import table_lines, visible, visible_lines

_PROGRESS_AFTER_SECONDS = 0.5


def say(*lines: str) -> None:
    for line in lines or [""]:
        print(visible(line))


def warn(message: str) -> None:
    """A standard error that is closed or full must change neither the output nor the status."""
    if sys.stderr:
        try:
            print(f"tilecodec: {visible_lines(message)}", file=sys.stderr, flush=True)
        except OSError:
            discard(sys.stderr)


def discard(file: TextIO | None) -> None:
    """Or the flush at exit would fail again."""
    with suppress(OSError, ValueError):
        if file:
            os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())


def warn_of(notes: Sequence[str]) -> None:
    for note in notes:
        warn(f"note: {note}")


def say_json(value: object) -> None:
    print(json.dumps(value, indent=1))


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "") -> None:
    for line in table_lines(header, rows, indent):
        say(line)


def say_result(result: Any, as_json: bool, verbose: bool = False) -> None:
    if as_json:
        result.write_json(sys.stdout)
    else:
        print(result.text(verbose=True) if verbose else result)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A callback that draws a bar on a terminal, once a run has turned out to be long."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from tqdm import tqdm  # slow to import

    tqdm.monitor_interval = 0  # so that it starts no thread
    # A terminal that reports a size of 0 would get no bar at all.
    columns, lines = shutil.get_terminal_size()
    size: dict[str, Any] = {"ncols": (columns or 80) - 1, "nrows": lines or 24}
    with tqdm(delay=_PROGRESS_AFTER_SECONDS, unit="B", unit_scale=True, leave=False, **size) as bar:

        def update(done: int, total: int) -> None:
            bar.total = total or None
            bar.update(done - bar.n)

        yield update
