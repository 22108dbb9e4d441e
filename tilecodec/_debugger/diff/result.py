"""What `diff` finds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tilecodec._text import table_lines
from tilecodec._trace.results import Answer, Location, Result

#: A slot, a function and a kind of record or value.
Group = tuple[int | None, str | None, str]
_HEADER = ("slot", "function", "what", "only in A", "only in B")


@dataclass(frozen=True)
class Divergence(Result):
    """What `a` and `b` each have at the place `where`, in words; None for nothing. `a_at` and
    `b_at` are their lines in the logs."""

    where: str
    a: str | None
    b: str | None
    a_at: Location | None = None
    b_at: Location | None = None


@dataclass(frozen=True)
class DiffCount(Result):
    """How many records of a kind (`what`) only one side has, `only_a` or `only_b`, for one `slot`
    and `function`."""

    slot: int | None
    function: str | None
    what: str
    only_a: int
    only_b: int


@dataclass(frozen=True)
class Diff(Answer):
    """What `diff` found. `kind` says whether runs or programs were compared. Unless they are
    `equal`, `first` is the first difference, and `summary` counts them all. `notes` are on what was
    not compared, or does not count."""

    kind: str
    equal: bool
    first: Divergence | None
    summary: list[DiffCount]
    notes: list[str]

    def _lines(self) -> Iterator[str]:
        return _diff_lines(self)


class Tally:
    """Counts the differences while two runs or programs are compared, and keeps the `first`."""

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


def _row(count: DiffCount) -> tuple[object, ...]:
    slot = "-" if count.slot is None else count.slot
    return slot, count.function or "-", count.what, count.only_a, count.only_b


def _diff_lines(found: Diff) -> Iterator[str]:
    if not (first := found.first):
        yield f"The {found.kind} are equal."
        return
    yield f"First divergence, at {first.where}:"
    for label, text, at in (("A", first.a, first.a_at), ("B", first.b, first.b_at)):
        yield f"  {label}: {text or 'nothing like it'}"
        if at:
            yield f"     {at}"
    yield ""
    if found.summary:
        yield "By slot and function:"
        yield from table_lines(_HEADER, list(map(_row, found.summary)))
    else:
        yield "Both have the same records, in another order."
