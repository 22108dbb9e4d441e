"""Finds one snapshot of a run, and rebuilds its table."""

from __future__ import annotations

from collections import Counter
from typing import Any

from tilecodec._arrays import as_int
from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._run.open_run import Run, RunOptions, RunSource
from tilecodec._run.rebuild import last_snapshots, no_such_snapshot, only_snapshot, rebuild
from tilecodec._trace.decoder import Progress
from tilecodec._trace.inputs import HOW_TO_GET_A_LOG
from tilecodec._trace.replay import REPLAY_TABLES, Replay
from tilecodec._trace.table import TraceTable


def show(
    run: RunSource,
    snapshot: int | None = None,
    *,
    stream: int | None = None,
    launch: int | None = None,
    task: int | None = None,
    slot: int | str | None = None,
    threads: int | None = None,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Returns the whole cell table at that snapshot, or else at the last one of that launch, task
    and slot.

    Without `stream`, it is of the first stream that has cell tables.
    """
    if snapshot is not None and (launch, task, slot) != (None, None, None):
        raise Error("give either `snapshot=`, or `launch=`, `task=` and `slot=`")
    options = RunOptions(threads, program, topo, slot_mapping, progress)
    wanted: dict[str, Any] = {"stream": stream, "launch": launch, "slot": slot}
    opened = Run(run, options, "show", REPLAY_TABLES, replays=True, **wanted)
    if stream is not None:
        as_int(stream, "stream", len(opened.streams) - 1)
    counts: Counter[int] = Counter()
    matches: dict[tuple[int, int], TraceTable] = {}
    holder = None
    for group in opened.groups():
        for rows in group.rows(["snapshots"], task=task):
            table = opened.of_wanted_slot(group, rows["snapshots"])
            if not table.n_rows:
                continue
            counts[group.stream] += table.n_rows
            table = table if snapshot is None else table.take(table["snapshot"] == snapshot)
            if table.n_rows and group.stream == min(counts):
                matches |= last_snapshots(table)
                holder = group
    stream = min(counts, default=stream or 0)
    if not counts and launch is task is slot is None:
        cause = "the input has no cell tables, or only flat ones."
        raise Error(f"{opened.streams[stream]}: {cause}\n{HOW_TO_GET_A_LOG}")
    if snapshot is not None and not matches:
        raise no_such_snapshot(opened.streams[stream], snapshot, counts[stream])
    found = only_snapshot(matches, opened.streams[stream])
    assert holder  # or nothing would have matched
    replay = rebuild(holder, found)
    if len(counts) > 1:
        replay.notes.append(f"showing stream {stream}; --stream chooses among {list(counts)}")
    replay.notes += holder.launches[replay.launch].notes
    return replay
