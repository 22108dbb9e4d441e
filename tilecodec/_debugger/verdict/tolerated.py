"""Takes the races that do not count out of a result, without hiding any other."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tilecodec._debugger.verdict.baseline import accept
from tilecodec._debugger.verdict.baseline_entries import Entry, Named, Namer
from tilecodec._debugger.verdict.entries import Overlap, Race, Remark
from tilecodec._debugger.verdict.kinds import DISTINCT_INDICES, PARTLY_WRITTEN
from tilecodec._debugger.verdict.result import CheckResult, with_races

_IF_DISTINCT = (
    "That is right as long as no index or offset occurs twice, which the log cannot show."
)


def _task_of(race: Race) -> tuple[int, int, int]:
    return race.stream, race.launch, race.task


def _names(races: Sequence[Race], result: CheckResult) -> set[Named]:
    return {named for _, named in Namer(result.calls).races(races)}


def _with_partial_writes_as_faults(result: CheckResult) -> CheckResult:
    tails = [note for note in result.notes if note.kind == PARTLY_WRITTEN.name]
    notes = [note for note in result.notes if note.kind != PARTLY_WRITTEN.name]
    return replace(result, faults=result.faults + tails, notes=notes)


def _scatter_remark(overlaps: list[Overlap]) -> Remark:
    first = overlaps[0]
    by_operations = {
        (overlap.first, overlap.second_task, overlap.second): overlap.count for overlap in overlaps
    }
    count = sum(by_operations.values())
    message = f"nothing orders the instances of one scatter into {first.tensor}"
    remark = Remark(
        *_task_of(first), -1, -1, DISTINCT_INDICES.name, message, count, op=first.second
    )
    remark = replace(remark, source=first.second_source, remedy=_IF_DISTINCT, subject=first.tensor)
    return replace(remark, tensor=first.tensor, side=first.second_side, is_write=True)


def _note_scatters(result: CheckResult, strict: bool) -> CheckResult:
    """Returns the result with a note in place of the races within each scatter, or with `strict` a
    fault. Instances of one scatter race only if their indices repeat."""
    groups = defaultdict(list)
    for overlap in result.overlaps:
        if overlap.is_one_scatter:
            groups[_task_of(overlap), overlap.second_source, overlap.tensor].append(overlap)
    remarks = list(map(_scatter_remark, groups.values()))
    left = with_races(result, [race for race in result.races if not race.is_one_scatter])
    if not strict:
        return replace(left, notes=result.notes + remarks)
    set_aside = _names([race for race in result.races if race.is_one_scatter], result)
    return replace(left, faults=result.faults + remarks, set_aside=[*result.set_aside, *set_aside])


def _n_direct_overlaps(result: CheckResult) -> Counter[tuple[int, int, int]]:
    """Returns how many overlaps each task has that do not follow from others."""
    return Counter(_task_of(overlap) for overlap in result.overlaps if not overlap.is_implied)


def without_tolerated(
    result: CheckResult, accepted: list[Entry] | None, strict: bool
) -> CheckResult:
    """Returns the result without the races that the baseline accepts, and without those within one
    scatter.

    A race that follows from others goes away with them, so it is listed only in a task where some
    are tolerated.
    """
    left = _note_scatters(result if accepted is None else accept(result, accepted), strict)
    left = _with_partial_writes_as_faults(left) if strict else left
    # These are the tasks from which an overlap was taken out.
    tolerant = _n_direct_overlaps(result) - _n_direct_overlaps(left)
    listed, implied = list[Overlap](), list[Overlap]()
    for overlap in left.overlaps:
        is_left_out = overlap.is_implied and _task_of(overlap) not in tolerant
        (implied if is_left_out else listed).append(overlap)
    return replace(left, overlaps=listed, set_aside=[*left.set_aside, *_names(implied, result)])
