"""`tilecodec decode`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from typing import Any

import tilecodec as tc
from tilecodec._cli.options import (
    add_filter,
    add_flag,
    add_force,
    add_json,
    add_logs,
    add_scheduler,
    slot,
)
from tilecodec._cli.output import progress_bar, say_result, warn, warn_of
from tilecodec._log.inputs import HOW_TO_GET_TABLES
from tilecodec._log.launch_kinds import ADVICE
from tilecodec._present.decode import FORMATS
from tilecodec._present.text import ranges

_SKIPPED_SHOWN = 5


def _slots(text: str) -> list[int | str]:
    return list(map(slot, text.split(",")))


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser, side_files=False)
    add_json(parser)
    parser.add_argument("--out", metavar="DIR", help="write each table to DIR/<table>.<format>")
    parser.add_argument("--format", choices=FORMATS, help="default: csv")
    add_force(parser)
    add_flag(parser, "--strict", "make any loss an error, except the host's routine cuts")
    for name in ("launch", "task"):
        add_filter(parser, f"--{name}", f"keep only rows of this {name}")
    slots = "keep only rows of this slot, by number or tensor"
    parser.add_argument("--slot", type=_slots, action="extend", metavar="S[,S]", help=slots)
    names: dict[str, Any] = {"type": lambda text: text.split(","), "metavar": "NAME[,NAME]"}
    parser.add_argument(
        "--table", "--tables", action="extend", help="write only this table", **names
    )
    add_scheduler(parser)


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
    say_result(summary, options.json)
    if not options.json:
        for name, reason in list(summary.skipped.items())[:_SKIPPED_SHOWN]:
            warn(f"skipped {name}: {reason}")
        if len(summary.skipped) > _SKIPPED_SHOWN:
            warn(f"skipped {len(summary.skipped) - _SKIPPED_SHOWN} more files, which --json lists")
    warn_of(summary.notes)
    for line in _advice(summary, any(filters.values())):
        warn(line)
    return 0
