"""What a baseline calls each finding."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from tilecodec._debugger.verdict.calls import KernelCall
from tilecodec._debugger.verdict.entries import Race, Remark, Side, Unknown
from tilecodec._debugger.verdict.findings import by_subject
from tilecodec._debugger.verdict.kinds import HAZARDS, KINDS

_BY_SHAPE = re.compile(r"a \[.*\] tensor")
_FILE_AND_LINE = re.compile(r"(?s)([^\0]+):([0-9]{1,9})")
_UNNAMED = "unnamed"


def portable(path: str) -> str:
    """Returns a path relative to the working folder if it is in there, and else absolute."""
    for spelling in (os.path.abspath(path), os.path.realpath(path)):
        if PurePath(spelling).is_relative_to(os.getcwd()):
            return os.path.relpath(spelling)
    return os.path.abspath(path)


class Line(NamedTuple):
    """A line of a kernel, with its real path and its text, which is empty if it is not known.
    Where no line is known, `file` is a function's name and `number` is 0."""

    file: str
    number: int = 0
    text: str = ""

    def __str__(self) -> str:
        return f"{portable(self.file)}:{self.number}" if self.number else self.file

    def seen_from(self, folder: str) -> str:
        """Returns "file:line" for a baseline in that folder. A file that has no folder in common
        with it is of no checkout, and keeps its absolute path."""
        if not self.number:
            return self.file
        is_near = os.path.commonpath([self.file, folder]) != "/" or folder == "/"
        return f"{os.path.relpath(self.file, folder) if is_near else self.file}:{self.number}"


def parse_line(source: str, text: str | None, folder: str = ".") -> Line:
    """Returns the line that "file:line" means in a folder."""
    if parts := _FILE_AND_LINE.fullmatch(source):
        return Line(os.path.realpath(os.path.join(folder, parts[1])), int(parts[2]), text or "")
    return Line(source)


class Entry(NamedTuple):
    """What a baseline accepts. A race has its hazard as its `kind`, and two `lines`; anything else
    has one. An entry with an empty `kernel` is for any kernel."""

    kind: str
    tensor: str
    lines: tuple[Line, ...]
    kernel: str = ""

    def __str__(self) -> str:
        place = "from {} to {}" if self.kind in HAZARDS else "at {}"
        return f"{self.kind} on {self.tensor}, {place.format(*self.lines)}"


class Named(NamedTuple):
    """A finding as a baseline sees it.

    `plain_tensors` are what its tensor is called without program.json, as in format version 1. If
    its source `is_edited` since the run, the texts in its `entry` may be those of other lines.
    """

    entry: Entry
    plain_tensors: frozenset[str] = frozenset()
    is_edited: bool = False


class Namer:
    """Gives each finding of one check the entry that a baseline would have for it. `calls` tell the
    findings' kernels."""

    def __init__(self, calls: Sequence[KernelCall]) -> None:
        self._kernels = {(call.stream, call.launch): call.kernel for call in calls}
        self._parse_line = lru_cache(None)(parse_line)

    def _named(
        self, item: Race | Remark | Unknown, kind: str, tensor: str, *sides: tuple[str, Side]
    ) -> Named:
        lines = tuple(self._parse_line(source, side.text) for source, side in sides)
        kernel = self._kernels.get((item.stream, item.launch)) or ""
        entry = Entry(kind, _UNNAMED if _BY_SHAPE.fullmatch(tensor) else tensor, lines, kernel)
        return Named(entry, is_edited=any(side.is_edited for _, side in sides))

    def races(self, races: Sequence[Race]) -> Iterator[tuple[Race, Named]]:
        """Yields each race with its name. A cell pair has the lines of the overlaps that it
        explains."""
        for finding in by_subject(races):
            (first, second, tensor), example = finding.subject, finding.example
            sides = (first, example.first_side), (second, example.second_side)
            plain = frozenset(race.plain_tensor for race in finding.overlaps or finding.pairs)
            for race in finding.races:
                yield (
                    race,
                    self._named(race, race.hazard, tensor, *sides)._replace(plain_tensors=plain),
                )

    def remarks(self, remarks: Iterable[Remark]) -> Iterator[tuple[Remark, Named]]:
        """Yields the faults and notes that a baseline can accept, each with its name."""
        for remark in remarks:
            is_acceptable = KINDS[remark.kind].is_acceptable and not remark.is_unassigned
            if is_acceptable and remark.side and remark.tensor:
                side = remark.source or remark.side.function or "?", remark.side
                yield remark, self._named(remark, remark.kind, remark.tensor, side)

    def unknowns(self, unknowns: Iterable[Unknown]) -> Iterator[tuple[Unknown, Named]]:
        """Yields the unknowns that the kernel itself causes, each with its name."""
        for unknown in unknowns:
            if unknown.source and unknown.side:
                side = unknown.source, unknown.side
                yield (
                    unknown,
                    self._named(unknown, unknown.reason, unknown.tensor or _UNNAMED, side),
                )
