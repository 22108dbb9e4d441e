"""Words for output. Names from the input must never be taken as anything but text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

_RANGES_SHOWN = 6
_WIDTH = 100
# Control codes, and the marks that reorder text on a screen.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def _spelled(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:  # a byte that is not UTF-8
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"


def visible(name: str) -> str:
    """One line with nothing that a terminal would act on."""
    return _INVISIBLE.sub(_spelled, name)


def visible_lines(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))


def as_html(name: str) -> str:
    import html  # only the report needs it

    return html.escape(visible(name))


def csv_field(name: str) -> str:
    """A leading apostrophe stops a spreadsheet from evaluating a name."""
    text = visible(name)
    if text.lstrip().startswith(("=", "+", "-", "@")):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search('[",;]', text) else text


def dot_string(*lines: str) -> str:
    escaped = (
        visible(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        for line in lines
    )
    return '"' + "\\n".join(escaped) + '"'


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    if noun == "leaf":
        return f"{count:,} leaves"
    return f"{count:,} {noun}{'es' if noun.endswith(('ch', 'ss')) else 's'}"


def op_text(op: object, function: str | None, is_hub: bool = False) -> str:
    return f"{op}{' (hub)' * is_hub}" + (f" in {function}" if function else "")


def ranges(noun: str, numbers: Iterable[int]) -> str:
    """Such as "cells 0-3, 7"."""
    values = sorted(set(numbers))
    runs = [
        [value for _, value in run]
        for _, run in groupby(enumerate(values), key=lambda item: item[1] - item[0])
    ]
    parts = [
        str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs[:_RANGES_SHOWN]
    ]
    more = f", ... ({len(values):,} in all)" if len(runs) > _RANGES_SHOWN else ""
    nouns = plural(min(len(values), 2), noun).partition(" ")[2]
    return f"{nouns} {', '.join(parts)}{more}"


def paragraph(text: str, first: str = "", indent: int = 0) -> list[str]:
    """Wrapped lines, of which the first begins with `first`."""
    wrapper = textwrap.TextWrapper(_WIDTH, first.ljust(indent), " " * indent)
    wrapper.break_long_words = wrapper.break_on_hyphens = False  # so that paths stay whole
    return wrapper.wrap(text)


def table_lines(
    header: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "  "
) -> Iterator[str]:
    """Columns that hold a number are aligned to the right."""
    cells = [list(map(cell_text, row)) for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    columns = range(len(widths))
    numeric = [any(isinstance(row[index], (int, float)) for row in rows) for index in columns]
    for row in cells:
        padded = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        yield indent + "  ".join(padded).rstrip()


def cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else visible(str(value))


def the_rest(count: int, shown: int, noun: str) -> Iterator[str]:
    if count > shown:
        yield f"  and {plural(count - shown, f'more {noun}')}, which --json lists"


def slot_text(slot: int, tensor: str | None) -> str:
    return f"slot {slot}" + (f" (tensor {tensor})" if tensor else "")
