"""Compares two runs, launch by launch and a few tasks at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.diff.endings import compare_endings, compare_errors
from tilecodec._debugger.diff.events import COMPARED_TABLES, Events, events_of, unmatched
from tilecodec._debugger.diff.result import Diff, Divergence, Tally
from tilecodec._debugger.diff.side import Compared, TagNumbers
from tilecodec._debugger.evidence.outcomes import ErrorGroups, outcomes_of
from tilecodec._run.run import Run
from tilecodec._run.stretch import LaunchGroup
from tilecodec._trace.rows import Tables, last_task, split_at_task

DIFF_TABLES = (*COMPARED_TABLES, "launches", "launch_ends")
_SIGNS_OF_A_LAUNCH = (*DIFF_TABLES, "graphs", "table_sizes")


def _launches(run: Run, stray_errors: ErrorGroups) -> Iterator[LaunchGroup]:
    """Gathers the errors that are outside any."""
    for group in run.groups():
        for launch in group.split():
            if any(part[name].n_rows for part in launch.held for name in _SIGNS_OF_A_LAUNCH):
                yield launch
            else:
                [outcome] = outcomes_of(launch).values()
                stray_errors |= outcome.errors | stray_errors


def _in_step(a: LaunchGroup, b: LaunchGroup) -> Iterator[list[Tables]]:
    """The rows of two launches, cut at the same tasks."""
    queues = [deque(a.held), deque(b.held)]
    while True:
        heads: list[Tables] = [dict(queue.popleft()) for queue in queues]
        limits = [last_task(head) for head, queue in zip(heads, queues, strict=True) if queue]
        if not limits:
            yield heads
            return
        for side, queue in enumerate(queues):
            if not queue or last_task(heads[side]) > min(limits):
                heads[side], rest = split_at_task(heads[side], min(limits) + 1)
                queue.appendleft(rest)
        yield heads


def _divergence(where: str, events: list[Events], surplus: list[Array]) -> Divergence:
    count = min(len(own.values) for own in events)
    differs = (events[0].values[:count] != events[1].values[:count]).any(axis=1)
    index = int(np.argmax(np.append(differs, True)))
    # Where one side only has more, the other's record at this place is no difference.
    sides = [side for side in (0, 1) if index in surplus[side]]
    sides = sides or [side for side in (0, 1) if index < len(events[side].values)]
    tasks = {side: events[side].task(index) for side in sides}
    if min(tasks.values()) >= 0:
        sides = [side for side in sides if tasks[side] == min(tasks.values())]
    shown = {side: events[side].describe(index) for side in sides}
    (a, a_at), (b, b_at) = (shown.get(side, (None, None)) for side in (0, 1))
    return Divergence(where, a, b, a_at, b_at)


def _compare_launches(a: LaunchGroup, b: LaunchGroup, where: str, tally: Tally) -> None:
    tags_a, tags_b = TagNumbers(a), TagNumbers(b)
    for rows_a, rows_b in _in_step(a, b):
        side_a = Compared(rows_a, a.logged_launches[0].names, tags_a)
        events = events_of(side_a, Compared(rows_b, b.logged_launches[0].names, tags_b))
        if np.array_equal(events[0].values, events[1].values):
            continue
        surplus = unmatched(*events)
        tally.first = tally.first or _divergence(where, events, surplus)
        for side in (0, 1):
            for group, count in events[side].tally(surplus[side]):
                tally.add(group, side, count)


def compare_runs(run_a: Run, run_b: Run) -> Diff:
    tally = Tally()
    strays = ErrorGroups(), ErrorGroups()
    has_outcomes = run_a.has_optional and run_b.has_optional
    for a, b in zip_longest(_launches(run_a, strays[0]), _launches(run_b, strays[1])):
        where = f"stream {(a or b).stream}, launch {(a or b).logged_launches[0].launch}"
        if a and b:
            _compare_launches(a, b, where, tally)
            if has_outcomes:
                compare_endings(a, b, where, tally)
        else:
            shown = ("a launch", None) if a else (None, "a launch")
            tally.first = tally.first or Divergence(where, *shown)
            tally.add((None, None, "launch"), 0 if a else 1)
    if has_outcomes:
        compare_errors(*strays, "errors outside any launch", tally)
    for label, run in (("A", run_a), ("B", run_b)):
        if run.loss_note:
            tally.note(f"run {label} {run.loss_note}, which can show as differences")
        if not run.has_optional:
            tally.note(f"trace {label} lacks tables, so outcomes and errors were not compared")
    return tally.result("runs")
