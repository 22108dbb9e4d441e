"""Words for output. Names from the input must never be taken as anything but text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby

_RANGES_SHOWN = 6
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
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "ss")) else "s"
    return f"{count:,} {noun}{ending}"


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
