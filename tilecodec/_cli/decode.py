"""`tilecodec decode`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from typing import Any

import tilecodec as tc
from tilecodec._analysis.summary import LAUNCH_COUNTS, SLOT_COUNTS
from tilecodec._cli.options import (
    add_filter,
    add_flag,
    add_force,
    add_json,
    add_logs,
    add_scheduler,
)
from tilecodec._cli.output import progress_bar, say, say_json, say_table, warn, warn_of
from tilecodec._log.inputs import HOW_TO_GET_TABLES
from tilecodec._log.launch_kinds import ADVICE
from tilecodec._log.loss import LOSS_MEANINGS
from tilecodec._present.decode import FORMATS
from tilecodec._present.text import plural, ranges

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
_SKIPPED_SHOWN = _STREAMS_SHOWN = _SLOTS_SHOWN = 5
_LAUNCHES_SHOWN = _ERRORS_SHOWN = 8
_MESSAGE_WIDTH = 70


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser, side_files=False)
    add_json(parser)
    parser.add_argument("--out", metavar="DIR", help="write each table to DIR/<table>.<format>")
    parser.add_argument("--format", choices=FORMATS, help="default: csv")
    add_force(parser)
    add_flag(parser, "--strict", "make any loss an error, except the host's routine cuts")
    for name in ("launch", "task", "slot"):
        add_filter(parser, f"--{name}", f"keep only rows of this {name}")
    names: dict[str, Any] = {"type": lambda text: text.split(","), "metavar": "NAME[,NAME]"}
    parser.add_argument(
        "--table", "--tables", action="extend", help="write only this table", **names
    )
    add_scheduler(parser)


def _say_rest(count: int, shown: int, noun: str) -> None:
    if count > shown:
        say(f"  and {plural(count - shown, f'more {noun}')}, which --json lists")


def _say_launches(summary: tc.Summary) -> None:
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
        say()
        say_table(_LAUNCH_HEADER, rows, "  ")
        _say_rest(len(places), _LAUNCHES_SHOWN, "launch")


def _shortened(text: str) -> str:
    return text if len(text) <= _MESSAGE_WIDTH else text[: _MESSAGE_WIDTH - 3] + "..."


def _say_errors(summary: tc.Summary) -> None:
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
        say("", "Errors:")
        say_table((), rows, "  ")
        _say_rest(len(errors), _ERRORS_SHOWN, "code")


def _say_slots(summary: tc.Summary) -> None:
    slots: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for (stream, _, slot), own in summary.slots.items():
        if slot >= 0:
            slots[stream, slot].update(own)

    def use(place: tuple[int, int]) -> tuple[int, int]:
        own = slots[place]
        return own["fills"] + own["lookups"], own["snapshots"] + own["flat_snapshots"]

    busiest = sorted(sorted(slots), key=use, reverse=True)[:_SLOTS_SHOWN]
    if busiest:
        say("", "Slots:" if len(slots) <= _SLOTS_SHOWN else "The slots with the most accesses:")
        rows = [(*place, *(slots[place][key] for key in SLOT_COUNTS)) for place in busiest]
        say_table(_SLOT_HEADER, rows, "  ")
        _say_rest(len(slots), _SLOTS_SHOWN, "slot")


def _say_loss(summary: tc.Summary) -> None:
    say("Lost:" if summary.loss else "Nothing was lost.")
    rows: list[tuple[object, ...]] = []
    for reason, count in summary.loss.items():
        rows.append((count, reason, LOSS_MEANINGS[reason]))
        if example := summary.examples.get(reason):
            rows.append(("", "", f"first: {_shortened(example.text)}"))
            rows.append(("", "", f"at {example.file}:{example.line}"))
    say_table((), rows, "  ")
    if "host_cut_snapshots" in summary.loss:
        say("`tilecodec show` rebuilds a cut snapshot from the fills.")


def _say_summary(summary: tc.Summary) -> None:
    counts = summary.counts
    sizes = {
        "stream": len(summary.streams),
        "file": len(summary.files),
        "launch": counts["launches"],
    }
    say(", ".join(plural(count, noun) for noun, count in sizes.items()))
    for stream, name in enumerate(summary.streams[:_STREAMS_SHOWN]):
        say(f"  stream {stream}: {name}")
    _say_rest(len(summary.streams), _STREAMS_SHOWN, "stream")
    _say_launches(summary)
    _say_errors(summary)
    _say_slots(summary)
    say("", ", ".join(plural(counts[key], noun) for key, noun in _TOTALS.items()))
    _say_loss(summary)


def _advice(summary: tc.Summary, is_filtered: bool) -> list[str]:
    launches = defaultdict(list)
    for stream, launch in summary.launches:
        if (kind := summary.kinds.get((stream, launch))) in ADVICE:
            launches[kind].append((stream, launch))
    advice = []
    for kind, places in launches.items():
        streams, numbers = zip(*places, strict=True)
        advice.append(f"{ranges('stream', streams)}; {ranges('launch', numbers)}: {ADVICE[kind]}")
    tables = ("snapshots", "flat_snapshots", "fills", "lookups", "operands", "executions")
    if advice or any(summary.counts[key] for key in tables):
        return advice
    no_tables = f"the input has no tables.\n{HOW_TO_GET_TABLES}"
    return ["no tables match the filters" if is_filtered else no_tables]


def run(options: Namespace) -> int:
    filters = {key: getattr(options, key) for key in ("launch", "task", "slot")}
    names = ("out", "format", "force", "threads", "strict", "scheduler")
    given = {key: getattr(options, key) for key in names} | filters
    with progress_bar() as progress:
        summary = tc.decode(options.paths, tables=options.table, progress=progress, **given)
    if options.json:
        say_json(summary.to_dict())
    else:
        _say_summary(summary)
        for name, reason in list(summary.skipped.items())[:_SKIPPED_SHOWN]:
            warn(f"skipped {name}: {reason}")
        if len(summary.skipped) > _SKIPPED_SHOWN:
            warn(f"skipped {len(summary.skipped) - _SKIPPED_SHOWN} more files, which --json lists")
    warn_of(summary.notes)
    for line in _advice(summary, any(filters.values())):
        warn(line)
    return 0
