"""Finds one snapshot of a run, and rebuilds its table."""

from __future__ import annotations

from collections import Counter

from tilecodec._arrays import as_int
from tilecodec._errors import Error
from tilecodec._log.inputs import HOW_TO_GET_TABLES
from tilecodec._log.table import TraceTable
from tilecodec._run.rebuild import last_snapshots, no_such_snapshot, only_snapshot, rebuild
from tilecodec._run.replay import Replay
from tilecodec._run.run import Run, RunSource
from tilecodec._run.steps import REPLAY_TABLES


def show(
    source: RunSource,
    snapshot: int | None,
    stream: int | None,
    launch: int | None,
    task: int | None,
    slot: int | str | None,
) -> tuple[Replay, list[int], list[str]]:
    """The table at that snapshot, or else at the last that matches. With it come the streams that
    have tables, of which the first was used, and the notes on its launch's files."""
    run = Run(source, "show", REPLAY_TABLES, replays=True, stream=stream, launch=launch, slot=slot)
    if stream is not None:
        as_int(stream, "stream", len(run.streams) - 1)
    counts: Counter[int] = Counter()
    matches: dict[tuple[int, int], TraceTable] = {}
    holder = None
    for stretch in run.stretches():
        for rows in stretch.rows(["snapshots"], task=task):
            table = run.of_wanted_slot(stretch, rows["snapshots"])
            if not table.n_rows:
                continue
            counts[stretch.stream] += table.n_rows
            table = table if snapshot is None else table.take(table["snapshot"] == snapshot)
            if table.n_rows and stretch.stream == min(counts):
                matches |= last_snapshots(table)
                holder = stretch
    stream = min(counts, default=stream or 0)
    if not counts and launch is task is slot is None:
        cause = "the input has no tables with meta words."
        raise Error(f"{run.streams[stream]}: {cause}\n{HOW_TO_GET_TABLES}")
    if snapshot is not None and not matches:
        raise no_such_snapshot(run.streams[stream], snapshot, counts[stream])
    found = only_snapshot(matches, run.streams[stream])
    assert holder  # or nothing would have matched
    replay = rebuild(holder, found)
    return replay, list(counts), holder.launches[replay.launch].files.notes
