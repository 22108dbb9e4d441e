"""Compares two runs or two programs."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from itertools import zip_longest
from typing import Any

from tilecodec._analysis.events import LaunchEvents, unmatched
from tilecodec._analysis.results import Location, Result
from tilecodec._analysis.windows import by_launch
from tilecodec._errors import Error
from tilecodec._program import reader
from tilecodec._program.model import SlotUpdate
from tilecodec._program.program import Program
from tilecodec._sources.compression import Peeked
from tilecodec._sources.source import naming, source_of
from tilecodec._tables.desc import TableDesc
from tilecodec._trace.discovery import Paths, has_records
from tilecodec._trace.schema import ROUTINE_LOSS, Tables
from tilecodec._trace.trace import Trace, read_trace

_PRINTING_FAULTS = ("overrun", "printed_offset", "printed_shape")
_SIZES = ("mem", "mem_out", "offset")


@dataclass(frozen=True)
class Divergence(Result):
    """What each side has at one place, in words; None for nothing."""

    where: str
    a: str | None
    b: str | None
    a_at: Location | None = None
    b_at: Location | None = None


@dataclass(frozen=True)
class DiffCount(Result):
    """How many records, or values, of a slot and a function only one side has."""

    slot: int | None
    function: str | None
    what: str
    only_a: int
    only_b: int


@dataclass(frozen=True)
class Diff(Result):
    kind: str
    equal: bool
    first: Divergence | None
    summary: list[DiffCount]
    notes: list[str]


Tally = Counter[tuple[int | None, str | None, str, int]]


def _result(kind: str, first: Divergence | None, tally: Tally, notes: list[str]) -> Diff:
    groups = sorted(
        {key[:3] for key in tally},
        key=lambda key: (key[0] is None, key[0] or 0, key[1] or "", key[2]),
    )
    summary = [DiffCount(*group, tally[(*group, 0)], tally[(*group, 1)]) for group in groups]
    return Diff(kind, first is None, first, summary, notes)


def _launches(trace: Trace) -> Iterator[tuple[int, int, Tables]]:
    for stream in range(len(trace.streams)):
        for launch, rows in by_launch(trace._rows("diff", stream=stream)):
            if any(table.n_rows for name, table in rows.items() if name != "losses"):
                yield stream, launch, rows


def _diff_runs(traces: tuple[Trace, Trace]) -> Diff:
    first, tally = None, Tally()
    for sides in zip_longest(*map(_launches, traces)):
        stream, launch, _ = sides[0] or sides[1]
        where = f"stream {stream}, launch {launch}"
        if None in sides:
            first = first or Divergence(where, sides[0] and "a launch", sides[1] and "a launch")
            tally[None, None, "launch", sides.index(None) ^ 1] += 1
            continue
        names: dict[str, int] = {}
        events = [
            LaunchEvents(trace, side[0], side[1], side[2], names)
            for trace, side in zip(traces, sides, strict=True)
        ]
        for own, other in (events, events[::-1]):
            own.collect(other)
        index = events[0].first_difference(events[1])
        if index is None:
            continue
        rest = unmatched(*events)
        if first is None:
            # Where one side only has more, the other's record at this place is no difference.
            extra = [index in own for own in rest]
            shown = [
                own.describe(index) if is_extra or not any(extra) else (None, None)
                for own, is_extra in zip(events, extra, strict=True)
            ]
            first = Divergence(where, shown[0][0], shown[1][0], shown[0][1], shown[1][1])
        for side, (own, rows) in enumerate(zip(events, rest, strict=True)):
            for key, count in own.count(rows):
                tally[(*key, side)] += count
    notes = [
        f"run {label} has lost records ({', '.join(lost)}), which can show as differences"
        for label, trace in zip("AB", traces, strict=True)
        if (lost := sorted(trace.loss.keys() - {*ROUTINE_LOSS, "device_cut_flat_snapshots"}))
    ]
    return _result("runs", first, tally, notes)


def _differences(
    a: Any, b: Any, path: tuple[str | int, ...], exact_sizes: bool
) -> Iterator[tuple[tuple[str | int, ...], Any, Any]]:
    if isinstance(a, list) and isinstance(b, list):
        for index, pair in enumerate(zip_longest(a, b)):
            yield from _differences(*pair, (*path, index), exact_sizes)
    elif is_dataclass(a) and type(a) is type(b) and not isinstance(a, TableDesc):
        # A text has a slot's descriptor only if it has its table.
        skipped = (
            ("desc",)
            if isinstance(a, SlotUpdate) and isinstance(b, SlotUpdate) and not (a.desc and b.desc)
            else _PRINTING_FAULTS
        )
        for item in fields(a):
            if item.compare and item.name not in skipped:
                yield from _differences(
                    getattr(a, item.name), getattr(b, item.name), (*path, item.name), exact_sizes
                )
    elif a != b and (
        exact_sizes or path[-1] not in _SIZES or not isinstance(a, int) or (a - b) % 2**32
    ):
        yield path, a, b


def _shown(value: Any) -> str | None:
    if value is None:
        return None
    return (
        f"{len(value)} bytes, {value[:8].hex()}..."
        if isinstance(value, bytes)
        else str(value)[:200]
    )


def _diff_programs(a: Program, b: Program) -> Diff:
    first, tally = None, Tally()
    for path, *values in _differences(a, b, (), bool(a.image and b.image)):
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]
        first = first or Divergence(where, _shown(values[0]), _shown(values[1]))
        index = path[1] if len(path) > 1 and isinstance(path[1], int) else 0
        slot = index if path[0] == "slot_updates" else None
        function = (
            (a.functions + b.functions[len(a.functions) :])[index].name
            if path[0] == "functions"
            else None
        )
        what = str(path[2] if len(path) > 2 and (function or slot is not None) else path[0])
        tally.update(
            (slot, function, what, side) for side, value in enumerate(values) if value is not None
        )
    return _result("programs", first, tally, [])


def _open(item: Paths | Trace | Program) -> Trace | Program:
    if isinstance(item, (Trace, Program)):
        return item
    if isinstance(item, (str, os.PathLike)) and os.path.isfile(item):
        source = source_of(item)
        with naming(source.name), source.open() as opened:
            content = Peeked(opened, reader.HEAD_BYTES)
            if reader.looks_like_program(content.head) and not has_records(content.head):
                return reader.read_opened(source, content)
    return read_trace(item)


def diff(a: Paths | Trace | Program, b: Paths | Trace | Program) -> Diff:
    """Compares two runs, launch by launch, or two programs.

    Addresses, times, thread ids, the values of tags, framing and the places of cuts do not count.
    """
    first, second = _open(a), _open(b)
    if isinstance(first, Program) and isinstance(second, Program):
        return _diff_programs(first, second)
    if isinstance(first, Trace) and isinstance(second, Trace):
        return _diff_runs((first, second))
    raise Error(f"{a} and {b}: one is a program and the other a run; give two of a kind")
