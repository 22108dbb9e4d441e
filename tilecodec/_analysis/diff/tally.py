"""What `diff` finds."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from tilecodec._analysis.results import Location, Result
from tilecodec._printing import Printable

#: A slot, a function and a kind of record or value.
Group = tuple[int | None, str | None, str]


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
class Diff(Result, Printable):
    _wording = "diff"

    kind: str
    equal: bool
    first: Divergence | None
    summary: list[DiffCount]
    notes: list[str]


class Tally:
    def __init__(self) -> None:
        self.first: Divergence | None = None
        self._counts: dict[Group, list[int]] = defaultdict(lambda: [0, 0])
        self._notes: dict[str, None] = {}

    def note(self, note: str) -> None:
        self._notes[note] = None

    def add(self, group: Group, side: int, count: int = 1) -> None:
        self._counts[group][side] += count

    def result(self, kind: str) -> Diff:
        summary = [DiffCount(*group, *counts) for group, counts in self._counts.items()]
        summary.sort(
            key=lambda row: (row.slot is None, row.slot or 0, row.function or "", row.what)
        )
        return Diff(kind, self.first is None, self.first, summary, list(self._notes))
