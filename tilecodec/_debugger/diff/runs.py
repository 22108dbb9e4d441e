"""Compares two runs, launch by launch: a few tasks at a time, and then how each ended."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.diff.contents import Compared, TagNumbers
from tilecodec._debugger.diff.events import COMPARED_TABLES, Events, events_of, unmatched
from tilecodec._debugger.diff.result import Diff, Divergence, Tally
from tilecodec._debugger.evidence.outcomes import ErrorGroups, Outcome, failure_words, outcomes_of
from tilecodec._errors import first_few
from tilecodec._run.group import LaunchGroup
from tilecodec._run.open_run import Run
from tilecodec._trace.cutter import split_at_task
from tilecodec._trace.results import Location
from tilecodec._trace.rows import Tables

DIFF_TABLES = (*COMPARED_TABLES, "launches", "launch_ends")
_SIGNS_OF_A_LAUNCH = (*DIFF_TABLES, "graphs", "table_sizes")


def _ending(outcome: Outcome) -> tuple[str, Location | None]:
    """Without the cores, which differ between equal runs."""
    left = sorted(own[:2] for own in outcome.running)
    named = first_few((f"{op} of task {task}" for task, op in left), outcome.n_running)
    unfinished = f"; unfinished: {named}" if left else ""
    if outcome.has_failed:
        return f"the launch {failure_words(outcome)}{unfinished}", outcome.failed_at
    if outcome.is_cut_short:
        at = outcome.running[0].at if left else None
        return f"the log ends before the launch does{unfinished}", at
    return "the launch ends without a failure", None


def compare_errors(a: ErrorGroups, b: ErrorGroups, where: str, tally: Tally) -> None:
    """By code. Their number follows that of the threads."""
    for side, (own, other) in enumerate(((a, b), (b, a))):
        for group in (group for key, group in own.items() if key not in other):
            if group.is_routine:
                if group.is_of_runtime:  # only the simulator draws charts, and can fail to
                    tally.note(f"only {'AB'[side]} has {group.name}, which healthy runs log too")
                continue
            shown = f"{group.name}: {group.message}"
            only = (shown, None, group.at, None) if side == 0 else (None, shown, None, group.at)
            tally.first = tally.first or Divergence(where, *only)
            what = f"error {group.name}" if group.code else "error"
            tally.add((None, None, what), side, group.times)


def compare_endings(a: LaunchGroup, b: LaunchGroup, where: str, tally: Tally) -> None:
    [first], [second] = outcomes_of(a).values(), outcomes_of(b).values()
    (words_a, at_a), (words_b, at_b) = _ending(first), _ending(second)
    if words_a != words_b:
        tally.first = tally.first or Divergence(where, words_a, words_b, at_a, at_b)
        for side in (0, 1):
            tally.add((None, None, "outcome"), side)
    compare_errors(first.errors, second.errors, where, tally)


def _launches(run: Run, stray_errors: ErrorGroups) -> Iterator[LaunchGroup]:
    """Gathers the errors that are outside any."""
    for group in run.groups():
        for launch in group.split():
            if any(part[name].n_rows for part in launch.rows(_SIGNS_OF_A_LAUNCH) for name in part):
                yield launch
            else:
                [outcome] = outcomes_of(launch).values()
                stray_errors |= outcome.errors | stray_errors


def _last_task(rows: Tables) -> int:
    return max(int(rows[name]["task"].max(initial=-1)) for name in ("functions", "tasks"))


def _in_step(*launches: LaunchGroup) -> Iterator[list[Tables]]:
    """The rows of two launches, cut at the same tasks."""
    parts = [launch.rows((*COMPARED_TABLES, "graphs")) for launch in launches]
    heads, coming = [next(own) for own in parts], [next(own, None) for own in parts]
    while any(coming):
        limit = min(_last_task(head) for head, more in zip(heads, coming, strict=True) if more)
        in_step = []
        for side, (launch, more) in enumerate(zip(launches, coming, strict=True)):
            if more and _last_task(heads[side]) == limit:
                own, heads[side], coming[side] = heads[side], more, next(parts[side], None)
            else:
                own, heads[side] = split_at_task(
                    heads[side], launch.logged_launches[0].launch, limit + 1
                )
            in_step.append(own)
        yield in_step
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
