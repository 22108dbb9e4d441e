"""What `decode` prints."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from tilecodec._analysis.summary import LAUNCH_COUNTS, SLOT_COUNTS, Summary
from tilecodec._log.loss import LOSS_MEANINGS
from tilecodec._present.text import plural, table_lines, the_rest

_LAUNCH_HEADER = ("stream", "launch", "log", *LAUNCH_COUNTS, "accesses")
_SLOT_HEADER = ("stream", "slot", "snapshots", "cut", "cells", "fills", "look-ups", "edges", "flat")
_TOTALS = {
    "snapshots": "snapshot",
    "cells": "cell",
    "ops": "listed op",
    "fills": "fill",
    "lookups": "look-up",
    "edges": "edge",
    "operands": "operand",
    "executions": "execution",
}
_STREAMS_SHOWN = _SLOTS_SHOWN = 5
_LAUNCHES_SHOWN = _ERRORS_SHOWN = 8
_MESSAGE_WIDTH = 70


def _launches(summary: Summary) -> Iterator[str]:
    accesses: Counter[tuple[int, int]] = Counter()
    for (stream, launch, _), own in summary.slots.items():
        accesses[stream, launch] += own["fills"] + own["lookups"]
    # Those that did not finish come first, because they are what a reader looks for.
    places = sorted(summary.launches, key=lambda at: (not summary.launches[at]["unfinished"], at))
    rows = []
    for place in sorted(places[:_LAUNCHES_SHOWN]):
        counts = (summary.launches[place][key] for key in LAUNCH_COUNTS)
        kind = summary.kinds.get(place, "unknown")
        rows.append((place[0], place[1] if place[1] >= 0 else "-", kind, *counts, accesses[place]))
    if rows:
        yield ""
        yield from table_lines(_LAUNCH_HEADER, rows)
        yield from the_rest(len(places), _LAUNCHES_SHOWN, "launch")


def _shortened(text: str) -> str:
    return text if len(text) <= _MESSAGE_WIDTH else text[: _MESSAGE_WIDTH - 3] + "..."


def _errors(summary: Summary) -> Iterator[str]:
    errors = sorted(summary.errors.values(), key=lambda error: (error.routine, error.code or ""))
    rows = [
        (
            error.code or "no code",
            error.count,
            "(healthy runs have it too)" if error.routine else _shortened(error.message),
        )
        for error in errors[:_ERRORS_SHOWN]
    ]
    if rows:
        yield ""
        yield "Errors:"
        yield from table_lines((), rows)
        yield from the_rest(len(errors), _ERRORS_SHOWN, "code")


def _slots(summary: Summary) -> Iterator[str]:
    slots: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for (stream, _, slot), own in summary.slots.items():
        if slot >= 0:
            slots[stream, slot].update(own)

    def use(place: tuple[int, int]) -> tuple[int, int]:
        own = slots[place]
        return own["fills"] + own["lookups"], own["snapshots"] + own["flat_snapshots"]

    busiest = sorted(sorted(slots), key=use, reverse=True)[:_SLOTS_SHOWN]
    if busiest:
        yield ""
        yield "Slots:" if len(slots) <= _SLOTS_SHOWN else "The slots with the most accesses:"
        rows = [(*place, *(slots[place][key] for key in SLOT_COUNTS)) for place in busiest]
        yield from table_lines(_SLOT_HEADER, rows)
        yield from the_rest(len(slots), _SLOTS_SHOWN, "slot")


def _loss(summary: Summary) -> Iterator[str]:
    yield "Lost:" if summary.loss else "Nothing was lost."
    rows: list[tuple[object, ...]] = []
    for reason, count in summary.loss.items():
        rows.append((count, reason, LOSS_MEANINGS[reason]))
        if example := summary.examples.get(reason):
            rows.append(("", "", f"first: {_shortened(example.text)}"))
            rows.append(("", "", f"at {example.file}:{example.line}"))
    yield from table_lines((), rows)
    if "host_cut_snapshots" in summary.loss:
        yield "`tilecodec show` rebuilds a cut snapshot from the fills."


def lines(summary: Summary) -> Iterator[str]:
    counts = summary.counts
    sizes = {
        "stream": len(summary.streams),
        "file": len(summary.files),
        "launch": counts["launches"],
    }
    yield ", ".join(plural(count, noun) for noun, count in sizes.items())
    for stream, name in enumerate(summary.streams[:_STREAMS_SHOWN]):
        yield f"  stream {stream}: {name}"
    yield from the_rest(len(summary.streams), _STREAMS_SHOWN, "stream")
    yield from _launches(summary)
    yield from _errors(summary)
    yield from _slots(summary)
    yield ""
    yield ", ".join(plural(counts[key], noun) for key, noun in _TOTALS.items())
    yield from _loss(summary)
