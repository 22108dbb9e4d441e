"""What a baseline calls each finding."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from tilecodec._debugger.verdict.entries import Race, Remark, Unknown
from tilecodec._debugger.verdict.findings import by_subject
from tilecodec._debugger.verdict.kinds import KINDS

_BY_SHAPE = re.compile(r"a \[.*\] tensor")
_UNNAMED = "unnamed"


class RaceEntry(NamedTuple):
    first: str
    second: str
    tensor: str
    hazard: str

    def __str__(self) -> str:
        return f"{self.hazard} on {self.tensor}, from {self.first} to {self.second}"


class FaultEntry(NamedTuple):
    kind: str
    source: str
    tensor: str

    def __str__(self) -> str:
        return f"{self.kind} on {self.tensor}, at {self.source}"


Entry = RaceEntry | FaultEntry


class Named(NamedTuple):
    """A finding's `entry`, and the `others` that accept it too. Those have what its tensor is
    called without program.json, as in format version 1."""

    entry: Entry
    others: frozenset[Entry] = frozenset()


def portable(source: str) -> str:
    """Relative to the working folder if it is in there, so that it is the same in any checkout."""
    path, folder = PurePath(source), os.getcwd()
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _without_shape(tensor: str) -> str:
    return _UNNAMED if _BY_SHAPE.fullmatch(tensor) else tensor


def named_races(races: Sequence[Race]) -> Iterator[tuple[Race, Named]]:
    """A cell pair goes with the overlaps that it explains."""
    for finding in by_subject(races):
        first, second = map(portable, finding.subject[:2])
        tensors = {own.plain_tensor for own in finding.overlaps or finding.pairs}
        for hazard in dict.fromkeys(race.hazard for race in finding.races):
            entry = RaceEntry(first, second, _without_shape(finding.subject.tensor), hazard)
            named = Named(entry, frozenset(entry._replace(tensor=own) for own in tensors))
            yield from ((race, named) for race in finding.races if race.hazard == hazard)


def named_remarks(remarks: Iterable[Remark]) -> Iterator[tuple[Remark, Named]]:
    """Only those that a baseline can accept."""
    for own in remarks:
        if KINDS[own.kind].is_acceptable and own.side and own.tensor and not own.is_unassigned:
            source = portable(own.source or own.side.function or "?")
            yield own, Named(FaultEntry(own.kind, source, _without_shape(own.tensor)))


def named_unknowns(unknowns: Iterable[Unknown]) -> Iterator[tuple[Unknown, Named]]:
    """Yields those that the kernel itself causes, because only they can be accepted."""
    for unknown in unknowns:
        if unknown.source:
            entry = unknown.reason, portable(unknown.source), unknown.tensor or _UNNAMED
            yield unknown, Named(FaultEntry(*entry))
