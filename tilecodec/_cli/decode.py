"""`tilecodec decode`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from itertools import groupby
from typing import Any

import tilecodec as tc
from tilecodec._analysis.summary import SLOT_COUNTS
from tilecodec._cli.options import (
    add_filter,
    add_flag,
    add_force,
    add_json,
    add_logs,
    add_scheduler,
)
from tilecodec._cli.output import progress_bar, say, say_json, say_table, warn
from tilecodec._log.inputs import HOW_TO_GET_TABLES
from tilecodec._log.loss import LOSS_MEANINGS
from tilecodec._present.decode import FORMATS
from tilecodec._present.text import plural

_HEADER = ("launch", "slot", "snapshots", "cut", "cells", "fills", "look-ups", "edges", "flat")
_TOTALS = {
    "snapshots": "snapshot",
    "cells": "cell",
    "ops": "listed op",
    "fills": "fill",
    "lookups": "look-up",
    "edges": "edge",
}
_SKIPPED_SHOWN = 5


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


def _say_summary(summary: tc.Summary) -> None:
    counts = summary.counts
    say(
        f"{plural(len(summary.streams), 'stream')}, {plural(len(summary.files), 'file')}, "
        f"{plural(counts['launches'], 'launch')}"
    )
    for stream, slots in groupby(sorted(summary.slots.items()), key=lambda item: item[0][0]):
        say("", f"stream {stream}: {summary.streams[stream]}")
        rows = [
            (launch, slot if slot >= 0 else "-", *(own[key] for key in SLOT_COUNTS))
            for (_, launch, slot), own in slots
        ]
        say_table(_HEADER, rows, "  ")
    say("", ", ".join(plural(counts[key], noun) for key, noun in _TOTALS.items()))
    say("Lost:" if summary.loss else "Nothing was lost.")
    losses = [(count, reason, LOSS_MEANINGS[reason]) for reason, count in summary.loss.items()]
    say_table((), losses, "  ")
    if "host_cut_snapshots" in summary.loss:
        say("`tilecodec show` rebuilds a cut snapshot from the fills.")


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
    if not any(summary.counts[key] for key in ("snapshots", "flat_snapshots", "fills", "lookups")):
        no_tables = f"the input has no tables.\n{HOW_TO_GET_TABLES}"
        warn("no tables match the filters" if any(filters.values()) else no_tables)
    return 0
