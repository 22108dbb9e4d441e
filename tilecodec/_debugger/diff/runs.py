"""Compares two runs, launch by launch: a few tasks or many small launches at a time, and how each
ended."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from tilecodec._debugger.diff.contents import Compared, TagNumbers, with_common_places
from tilecodec._debugger.diff.events import COMPARED_TABLES, Events, events_of, unmatched
from tilecodec._debugger.diff.result import Diff, Divergence, Tally
from tilecodec._debugger.evidence.outcomes import ErrorGroups, Outcome, failure_words, outcomes_of
from tilecodec._errors import first_few
from tilecodec._run.group import LaunchGroup
from tilecodec._run.open_run import Run
from tilecodec._trace import keys
from tilecodec._trace.cutter import split_at_task
from tilecodec._trace.results import Location
from tilecodec._trace.rows import Tables

DIFF_TABLES = (*COMPARED_TABLES, "launches", "launch_ends")
_SIGNS_OF_A_LAUNCH = (*DIFF_TABLES, "graphs", "table_sizes")


def _ending(outcome: Outcome) -> tuple[str, Location | None]:
    """Returns how a launch ended in words, and the line that shows it. The cores are left out,
    because they differ between equal runs."""
    left = sorted(held[:2] for held in outcome.running)
    named = first_few((f"{op} of task {task}" for task, op in left), outcome.n_running)
    unfinished = f"; unfinished: {named}" if left else ""
    if outcome.has_failed:
        return f"the launch {failure_words(outcome)}{unfinished}", outcome.failed_at
    if outcome.is_cut_short:
        at = outcome.running[0].at if left else None
        return f"the log ends before the launch does{unfinished}", at
    return "the launch ends without a failure", None


def compare_errors(a: ErrorGroups, b: ErrorGroups, where: str, tally: Tally) -> None:
    """Adds the error codes that only one side has. How often each is logged depends on the threads,
    and does not count."""
    for side, (errors, other) in enumerate(((a, b), (b, a))):
        for group in (group for key, group in errors.items() if key not in other):
            if group.is_routine:
                if group.is_of_runtime:  # the simulator's chart errors are not worth a note
                    tally.note(f"only {'AB'[side]} has {group.name}, which healthy runs log too")
                continue
            shown = f"{group.name}: {group.message}"
            only = (shown, None, group.at, None) if side == 0 else (None, shown, None, group.at)
            tally.first = tally.first or Divergence(where, *only)
            what = f"error {group.name}" if group.code else "error"
            tally.add((None, None, what), side, group.times)


def compare_endings(first: Outcome, second: Outcome, where: str, tally: Tally) -> None:
    (words_a, at_a), (words_b, at_b) = _ending(first), _ending(second)
    if words_a != words_b:
        tally.first = tally.first or Divergence(where, words_a, words_b, at_a, at_b)
        for side in (0, 1):
            tally.add((None, None, "outcome"), side)
    compare_errors(first.errors, second.errors, where, tally)


def _groups(run: Run, stray_errors: ErrorGroups) -> Iterator[LaunchGroup]:
    """Yields a run's launches, without the rows that are outside any. The errors among those go
    into `stray_errors`."""
    for group in run.groups():
        tables = (table for part in group.rows(_SIGNS_OF_A_LAUNCH) for table in part.values())
        columns = (keys.distinct(table["launch"]) for table in tables if "launch" in table)
        real = {launch for column in columns for launch in column.tolist()}
        start = 0
        for is_real, alike in groupby(logged.launch in real for logged in group.logged_launches):
            end = start + len(list(alike))
            if is_real:
                yield group.only(start, end)
            else:
                for outcome in outcomes_of(group.only(start, end)).values():
                    stray_errors |= outcome.errors | stray_errors
            start = end


def _side_by_side(
    runs: Sequence[Iterator[LaunchGroup]],
) -> Iterator[tuple[LaunchGroup | None, LaunchGroup | None]]:
    """Yields equally many launches of each run at a time: as many as fit one part on both sides, or
    else one. A run that has ended gives None."""
    groups, starts = [next(run, None) for run in runs], [0, 0]
    while any(groups):
        left = [(group, start) for group, start in zip(groups, starts, strict=True) if group]
        count = min(len(group.logged_launches) - start for group, start in left)
        while count > 1 and any(group.only(at, at + count).n_parts > 1 for group, at in left):
            count //= 2
        a, b = (
            group and group.only(at, at + count) for group, at in zip(groups, starts, strict=True)
        )
        yield a, b
        for side, group in enumerate(groups):
            starts[side] += count
            if group and starts[side] == len(group.logged_launches):
                groups[side], starts[side] = next(runs[side], None), 0


def _last_task(rows: Tables) -> int:
    return max(int(rows[name]["task"].max(initial=-1)) for name in ("functions", "tasks"))


def _in_step(*groups: LaunchGroup) -> Iterator[list[Tables]]:
    """Yields the rows of both sides, cut at the same tasks. A group of several launches must be in
    one part."""
    parts = [group.rows((*COMPARED_TABLES, "graphs")) for group in groups]
    heads, coming = [next(of_side) for of_side in parts], [next(of_side, None) for of_side in parts]
    while any(coming):
        limit = min(_last_task(head) for head, more in zip(heads, coming, strict=True) if more)
        in_step = []
        for side, (group, more) in enumerate(zip(groups, coming, strict=True)):
            if more and _last_task(heads[side]) == limit:
                rows, heads[side], coming[side] = heads[side], more, next(parts[side], None)
            else:
                rows, heads[side] = split_at_task(
                    heads[side], group.logged_launches[0].launch, limit + 1
                )
            in_step.append(rows)
        yield in_step
    yield heads


def _first_difference(events: list[Events]) -> int:
    """Returns the index of the first event in which the sides differ."""
    count = min(len(of_side.values) for of_side in events)
    differs = (events[0].values[:count] != events[1].values[:count]).any(axis=1)
    return int(np.argmax(np.append(differs, [True])))


def _where(group: LaunchGroup, pair: int) -> str:
    return f"stream {group.stream}, launch {group.logged_launches[pair].launch}"


def _divergence(where: str, events: list[Events]) -> Divergence:
    """Returns the first difference between the events of two launches."""
    index, surplus = _first_difference(events), unmatched(*events)
    # Where one side only has more, the other's record at this place is no difference.
    sides = [side for side in (0, 1) if index in surplus[side]]
    sides = sides or [side for side in (0, 1) if index < len(events[side].values)]
    tasks = {side: events[side].task(index) for side in sides}
    if min(tasks.values()) >= 0:
        sides = [side for side in sides if tasks[side] == min(tasks.values())]
    shown = {side: events[side].describe(index) for side in sides}
    (a, a_at), (b, b_at) = (shown.get(side, (None, None)) for side in (0, 1))
    return Divergence(where, a, b, a_at, b_at)


def _compare_tasks(a: LaunchGroup, b: LaunchGroup, tally: Tally) -> dict[int, Divergence]:
    """Counts the differences of two groups. Returns the first, by its launch's place in the
    groups."""
    groups, first = (a, b), dict[int, Divergence]()
    names = [[logged.names for logged in group.logged_launches] for group in groups]
    tags = list(map(TagNumbers, groups))
    for in_step in _in_step(a, b):
        rows = with_common_places(list(zip(in_step, groups, strict=True)))
        events = events_of(*map(Compared, rows, names, tags))
        if np.array_equal(events[0].values, events[1].values):
            continue
        if not first:
            index = _first_difference(events)
            pair = min(
                int(of_side.pairs[index]) for of_side in events if index < len(of_side.values)
            )
            first[pair] = _divergence(
                _where(a, pair), [of_side.of_pair(pair) for of_side in events]
            )
        for side, surplus in enumerate(unmatched(*events)):
            for group, count in events[side].tally(surplus):
                tally.add(group, side, count)
    return first


def _compare_launches(a: LaunchGroup, b: LaunchGroup, has_outcomes: bool, tally: Tally) -> None:
    first = _compare_tasks(a, b, tally)
    outcomes = [list(outcomes_of(group).values()) for group in (a, b) if has_outcomes]
    for pair in range(len(a.logged_launches)):
        tally.first = tally.first or first.get(pair)
        if has_outcomes:
            compare_endings(outcomes[0][pair], outcomes[1][pair], _where(a, pair), tally)


def compare_runs(run_a: Run, run_b: Run) -> Diff:
    """Returns the differences of two runs. Their launches are compared in order, the first with the
    first."""
    tally = Tally()
    strays = ErrorGroups(), ErrorGroups()
    has_outcomes = run_a.has_optional_tables and run_b.has_optional_tables
    for a, b in _side_by_side([_groups(run_a, strays[0]), _groups(run_b, strays[1])]):
        if a and b:
            _compare_launches(a, b, has_outcomes, tally)
        elif only := a or b:
            shown = ("a launch", None) if a else (None, "a launch")
            tally.first = tally.first or Divergence(_where(only, 0), *shown)
            tally.add((None, None, "launch"), 0 if a else 1, len(only.logged_launches))
    if has_outcomes:
        compare_errors(*strays, "errors outside any launch", tally)
    for label, run in (("A", run_a), ("B", run_b)):
        if run.loss_note:
            tally.note(f"run {label} {run.loss_note}, which can show as differences")
        if not run.has_optional_tables:
            tally.note(f"trace {label} lacks tables, so outcomes and errors were not compared")
    return tally.result("runs")
