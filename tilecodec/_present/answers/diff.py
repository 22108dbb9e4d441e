"""What `diff` prints."""

from __future__ import annotations

from collections.abc import Iterator

from tilecodec._analysis.diff.tally import Diff, DiffCount
from tilecodec._present.text import table_lines

_HEADER = ("slot", "function", "what", "only in A", "only in B")


def _row(count: DiffCount) -> tuple[object, ...]:
    slot = "-" if count.slot is None else count.slot
    return slot, count.function or "-", count.what, count.only_a, count.only_b


def lines(found: Diff) -> Iterator[str]:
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
