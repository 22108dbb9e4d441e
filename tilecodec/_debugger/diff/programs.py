"""Compares two programs, value by value."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from itertools import zip_longest
from typing import Any

from tilecodec._debugger.diff.result import Diff, Divergence, Group, Tally
from tilecodec.programs._model import SlotUpdate
from tilecodec.programs._program import Program
from tilecodec.tables._desc import TableDesc

_PRINTING_FAULTS = ("overrun", "printed_offset", "printed_shape")
_SIZES = ("mem", "mem_out", "offset")  # of which a text has only the low 32 bits

#: The names and indices that lead from a program to a value.
_Path = tuple[Any, ...]


def _differences(a: Any, b: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any, Any]]:
    """Yields the path to each value in which two programs differ, with both values."""
    if isinstance(a, list) and isinstance(b, list):
        for index, (in_a, in_b) in enumerate(zip_longest(a, b)):
            yield from _differences(in_a, in_b, (*path, index))
    elif is_dataclass(a) and type(a) is type(b) and not isinstance(a, TableDesc):
        # A text has a slot's descriptor only if it has its table.
        lacks_desc = isinstance(a, SlotUpdate) and not (a.desc and getattr(b, "desc", None))
        ignored = ("desc",) if lacks_desc else _PRINTING_FAULTS
        for name in (item.name for item in fields(a) if item.compare and item.name not in ignored):
            yield from _differences(getattr(a, name), getattr(b, name), (*path, name))
    elif a != b:
        yield path, a, b


def _shown(value: Any) -> str | None:
    if isinstance(value, bytes):
        return f"{len(value)} bytes, {value[:8].hex()}..."
    return None if value is None else str(value)[:200]


def _group_of(path: _Path, names: list[str]) -> Group:
    """Returns the slot, the function and the kind of value under which a difference is counted."""
    what = str(path[2] if len(path) > 2 else path[0])
    if path[0] == "slot_updates":
        return path[1], None, what
    return (None, names[path[1]], what) if path[0] == "functions" else (None, None, path[0])


def compare_programs(a: Program, b: Program) -> Diff:
    tally = Tally()
    names = [function.name for function in a.functions + b.functions[len(a.functions) :]]
    for path, in_a, other in _differences(a, b):
        is_printed_size = path[-1] in _SIZES and isinstance(in_a, int) and not (a.image and b.image)
        if is_printed_size and (in_a - other) % 2**32 == 0:
            continue
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]
        tally.first = tally.first or Divergence(where, _shown(in_a), _shown(other))
        for side, value in enumerate((in_a, other)):
            if value is not None:
                tally.add(_group_of(path, names), side)
    return tally.result("programs")
