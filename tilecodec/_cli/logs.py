"""`decode` and `show`."""

from __future__ import annotations

import sys
from argparse import Namespace
from itertools import groupby
from typing import Any

import tilecodec as tc
from tilecodec._cli.output import progress_bar, say, say_json, say_table, warn
from tilecodec._summary import SLOT_COUNTS
from tilecodec._text import plural
from tilecodec._trace.decoding import LOSS_MEANINGS
from tilecodec._trace.discovery import HOW_TO_GET_TABLES

_HEADER = ("launch", "slot", "snapshots", "cut", "cells", "fills", "look-ups", "edges", "flat")
_SKIPPED_SHOWN = 5


def side_files(options: Namespace) -> dict[str, Any]:
    return {"program": options.program, "topo": options.topo, "slot_mapping": options.slot_mapping}


def read_trace(options: Namespace, **filters: Any) -> tc.Trace:
    with progress_bar() as progress:
        return tc.read_trace(
            options.paths, options.threads, progress=progress, **side_files(options), **filters
        )


def warn_of_side_files(trace: tc.Trace, launch: int, stream: int) -> None:
    for note in trace.launch_files(launch, stream).notes:
        warn(f"note: {note}")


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
    totals = (
        ("snapshots", "snapshot"),
        ("cells", "cell"),
        ("ops", "listed op"),
        ("fills", "fill"),
        ("lookups", "look-up"),
        ("edges", "edge"),
    )
    say(
        "",
        ", ".join(plural(counts[key], noun) for key, noun in totals),
        "Lost:" if summary.loss else "Nothing was lost.",
    )
    say_table(
        (), [(count, reason, LOSS_MEANINGS[reason]) for reason, count in summary.loss.items()], "  "
    )
    if "host_cut_snapshots" in summary.loss:
        say("`tilecodec show` rebuilds a cut snapshot from the fills.")


def decode(options: Namespace) -> int:
    filters = {key: getattr(options, key) for key in ("launch", "task", "slot")}
    with progress_bar() as progress:
        summary = tc.decode(
            options.paths,
            options.out,
            options.format,
            force=options.force,
            threads=options.threads,
            tables=options.table,
            strict=options.strict,
            scheduler=options.scheduler,
            progress=progress,
            **filters,
        )
    if options.json:
        say_json(summary.to_dict())
    else:
        _say_summary(summary)
        for name, reason in list(summary.skipped.items())[:_SKIPPED_SHOWN]:
            warn(f"skipped {name}: {reason}")
        if len(summary.skipped) > _SKIPPED_SHOWN:
            warn(f"skipped {len(summary.skipped) - _SKIPPED_SHOWN} more files, which --json lists")
    if not any(summary.counts[key] for key in ("snapshots", "flat_snapshots", "fills", "lookups")):
        warn(
            "no tables match the filters"
            if any(filters.values())
            else f"the input has no tables.\n{HOW_TO_GET_TABLES}"
        )
    return 0


def show(options: Namespace) -> int:
    where = {key: getattr(options, key) for key in ("launch", "task", "slot")}
    if options.snapshot is not None and any(value is not None for value in where.values()):
        raise tc.Error("give either --snapshot, or --launch, --task and --slot")
    trace, stream = read_trace(options), options.stream
    if stream is None:
        with_tables = sorted(set(trace.snapshots["stream"].tolist()))
        if not with_tables:
            raise tc.Error(
                f"{trace.streams[0]}: the input has no tables with meta words.\n{HOW_TO_GET_TABLES}"
            )
        stream = with_tables[0]
        if len(with_tables) > 1:
            warn(f"showing stream {stream}; --stream chooses among {with_tables}")
    replay = trace.replay(
        trace.find_snapshot(stream=stream, **where)
        if options.snapshot is None
        else options.snapshot,
        stream,
    )
    if options.json:
        about = {
            key: getattr(replay, key)
            for key in (
                "stream",
                "snapshot",
                "launch",
                "task",
                "slot",
                "n_cells",
                "complete",
                "doubts",
            )
        }
        say_json({**about, "desc": replay.desc and str(replay.desc), "text": replay.render()})
    else:
        replay.write(sys.stdout.buffer)
        sys.stdout.flush()
        for doubt in replay.doubts:
            warn(f"snapshot {replay.snapshot}: {doubt}")
    warn_of_side_files(trace, replay.launch, stream)
    return 0
