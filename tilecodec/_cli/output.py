"""Printing. All text passes through here, so that no input reaches a terminal as a control code."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tilecodec._present.text import visible, visible_lines

_PROGRESS_AFTER_SECONDS = 0.5


def say(*lines: str) -> None:
    for line in lines or [""]:
        print(visible(line))


def warn(message: str) -> None:
    print(f"tilecodec: {visible_lines(message)}", file=sys.stderr)


def warn_of(notes: Sequence[str]) -> None:
    for note in notes:
        warn(f"note: {note}")


def say_json(value: object) -> None:
    print(json.dumps(value, indent=1))


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "") -> None:
    """Columns that hold a number are aligned to the right."""
    cells = [
        [f"{value:,}" if isinstance(value, int) else visible(str(value)) for value in row]
        for row in (header, *rows)
        if row
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(row[index], int) for row in rows) for index in range(len(widths))]
    for row in cells:
        padded = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        say(indent + "  ".join(padded).rstrip())


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A callback that draws a bar on a terminal, once a run has turned out to be long."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm  # slow to import

    # A terminal that reports a size of 0 would get no bar at all.
    columns, lines = shutil.get_terminal_size()
    size: dict[str, Any] = {"ncols": (columns or 80) - 1, "nrows": lines or 24}
    with tqdm(delay=_PROGRESS_AFTER_SECONDS, unit="B", unit_scale=True, leave=False, **size) as bar:

        def update(done: int, total: int) -> None:
            bar.total = total or None
            bar.update(done - bar.n)

        yield update
