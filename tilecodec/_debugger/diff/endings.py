"""Compares how two launches ended."""

from __future__ import annotations

from tilecodec._debugger.diff.result import Divergence, Tally
from tilecodec._debugger.evidence.outcomes import ErrorGroups, Outcome, failure_words, outcomes_of
from tilecodec._errors import first_few
from tilecodec._run.stretch import LaunchGroup
from tilecodec._trace.results import Location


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
