"""Turns pairs of operands into the entries of a result."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.races.remedies import bounds_remedy, is_reused_memory, remedy
from tilecodec._debugger.races.sides import RaceSide
from tilecodec._debugger.verdict import kinds
from tilecodec._debugger.verdict.entries import (
    Overlap,
    Remark,
    UnorderedPair,
    box_text,
    hazard_of,
    unnamed_tensor,
)
from tilecodec._run.group import LaunchGroup
from tilecodec._trace import keys
from tilecodec._trace.results import with_fields
from tilecodec._trace.table import joined_position

#: The most pairs that are listed of one task or parallel loop. Every two operands can overlap.
MAX_PAIRS = 20_000


def tensor_text(first: RaceSide, second: RaceSide, *, plain: bool = False) -> str:
    """Returns what to call the tensor of a race. With `plain`, names from program.json are not
    used."""
    if is_reused_memory(first, second):
        return "reused workspace"
    given = () if plain else (first.tensor.given_name, second.tensor.given_name)
    names = *given, first.tensor.plain_name, second.tensor.plain_name
    return next(filter(None, names), None) or unnamed_tensor(first.side.shape)


def shared_box(first: RaceSide, bounds: Array) -> tuple[tuple[int, int], ...]:
    return tuple(map(tuple, bounds[: len(first.side.shape)].tolist()))


def distinct_pairs(operands: keys.Columns, pairs: Array) -> Array:
    """Returns one of the pairs for each two operations, hazard and tensor, in the order of the
    operations."""
    nodes, reads = operands["node"][pairs], ~operands["write"][pairs]
    columns = [*nodes.T, *reads.T, operands["base"][pairs[:, 0]]]
    order = np.lexsort([pairs[:, 1], pairs[:, 0], *columns[::-1]])
    return pairs[order[keys.differs_from_previous(*(column[order] for column in columns))]]


def of_other_kinds(examples: Array, listed: Array, kind_of: Array) -> Array:
    """Returns the first example of each two kinds of operand that no listed pair has."""
    example_kinds, known = (keys.joined(*kind_of[pairs].T) for pairs in (examples, listed))
    firsts = np.sort(keys.first_rows(example_kinds))
    found: Array = examples[firsts[~keys.contains(known, example_kinds[firsts])]]
    return found


def subjects_of(rows: Array, groups: Array, side_of: Callable[[int], RaceSide]) -> Array:
    """Returns a number for each operand, which is equal where two of one group make the same
    findings. It is 0 for those that are not among `rows`."""
    numbers: dict[Hashable, int] = {}
    found = np.zeros(groups.size, np.int64)
    for row in keys.distinct(rows.reshape(-1)).tolist():
        found[row] = numbers.setdefault((groups[row], side_of(row).subject), len(numbers) + 1)
    return found


def of_other_findings(
    examples: Array, listed: Array, groups: Array, side_of: Callable[[int], RaceSide]
) -> Array:
    """Returns the examples that make a finding, or a hazard of one, that their group does not list
    yet."""
    if not examples.size:
        return examples
    subjects = subjects_of(np.concatenate([examples, listed]), groups, side_of)
    return of_other_kinds(examples, listed, subjects)


def _is_one_scatter(first: RaceSide, second: RaceSide) -> bool:
    is_same = first.scatter is not None and first.scatter == second.scatter
    return is_same and not is_reused_memory(first, second)


def _common(first: RaceSide, second: RaceSide, cause: str | None) -> dict[str, Any]:
    """Returns the fields of a `Race` that follow from its two sides."""
    advice = remedy(first, second, cause)
    return {
        "first_source": first.origin.source,
        "second_source": second.origin.source,
        "first_side": first.side,
        "second_side": second.side,
        "at_fault": advice.at_fault,
        "remedy": advice.text,
        "fix": advice.fix,
        "is_one_scatter": _is_one_scatter(first, second),
    }


def overlap(
    first: RaceSide,
    second: RaceSide,
    bounds: Array,
    cause: str | None = None,
    is_implied: bool = False,
    count: int = 1,
) -> Overlap:
    """Returns the entry for two operands that race, and share the box `bounds`."""
    is_one_view = first.tensor.base == second.tensor.base and first.side.shape == second.side.shape
    is_indirect = first.side.lists_whole_tensor or second.side.lists_whole_tensor
    return Overlap(
        *first.place,
        first=first.op,
        second_task=second.place[2],
        second=second.op,
        hazard=hazard_of(first.write, second.write),
        tensor=tensor_text(first, second),
        plain_tensor=tensor_text(first, second, plain=True),
        shared=shared_box(first, bounds),
        is_one_view=is_one_view and not is_indirect,
        is_implied=is_implied,
        count=count,
        **_common(first, second, cause),
    )


class RaceEntries:
    """Makes the entries for the races of one part. What only repeats in another task is copied."""

    def __init__(self) -> None:
        self._overlaps: dict[Hashable, Overlap] = {}
        self._common: dict[Hashable, dict[str, Any]] = {}

    def overlap(self, first: RaceSide, second: RaceSide, bounds: Array, *details: Any) -> Overlap:
        """Returns the same as `overlap`, for two operands of one task."""
        kind = first.likeness, second.likeness, bounds.tobytes(), *details
        if kind not in self._overlaps:
            self._overlaps[kind] = overlap(first, second, bounds, *details)
        _, launch, task = first.place
        sides = {"first_side": first.side, "second_side": second.side}
        return with_fields(
            self._overlaps[kind], launch=launch, task=task, second_task=task, **sides
        )

    def with_sides(self, pair: UnorderedPair, first: RaceSide, second: RaceSide) -> UnorderedPair:
        """Returns a cell pair with the source lines and the remedy of these two operands."""
        kind = first.likeness, second.likeness, pair.cause
        if kind not in self._common or None in kind:
            self._common[kind] = _common(first, second, pair.cause)
        sides = {"first_side": first.side, "second_side": second.side}
        return with_fields(pair, **self._common[kind] | sides)


def about(access: RaceSide, remark: Remark) -> Remark:
    """Returns the remark with the fields that say which access it is about."""
    tensor = access.tensor_text if access.side.shape else None
    remark = with_fields(remark, op=access.op, source=access.origin.source, tensor=tensor)
    return with_fields(remark, side=access.side, is_write=access.write)


def out_of_bounds(access: RaceSide) -> Remark:
    side, verb = access.side, "writes" if access.write else "reads"
    when = f" ({side.iteration})" if side.iteration else ""
    tensor = f"{access.tensor.name or 'a tensor'}, whose shape is {list(side.shape)}"
    message = f"{access.op}{when} {verb} {box_text(side.box)} of {tensor}"
    advice = bounds_remedy(access)
    fault = Remark(*access.place, -1, -1, kinds.OUT_OF_BOUNDS.name, message)
    fault = with_fields(fault, box=side.box, remedy=advice.text, fix=advice.fix)
    return about(access, with_fields(fault, subject=f"{verb} {tensor}"))


def _how_they_ran(start: int, finish: int, later_start: int, later_finish: int) -> str | None:
    """Returns the value of `Overlap.ran`, from where in the log two operations start and finish."""
    if min(start, later_start) < 0:
        return None
    if finish < later_start:
        return "in_order"
    return "reversed" if later_finish < start else "together"


def with_executions(group: LaunchGroup, overlaps: Sequence[Overlap]) -> Iterator[Overlap]:
    """Yields the overlaps, each with how its two operations really ran. Lines of the log tell that
    better than times, which can be equal."""
    if not overlaps:
        return
    ends = [
        ((race.launch, race.task, *race.first), (race.launch, race.second_task, *race.second))
        for race in overlaps
    ]
    launch, task, func, op = np.array(ends).reshape(-1, 4).T
    places, place_of = np.unique(keys.joined(launch, task), return_inverse=True)
    wanted = keys.node_keys(place_of, func, op)
    starts, finishes = np.full((2, wanted.size), -1)
    for rows in group.rows(["executions"]):
        sent = rows["executions"]
        sent = sent.take(sent["finished"] & (sent["start_time"] >= 0))
        sent_places = keys.joined(sent["launch"], sent["task"])
        indices = keys.look_up(places, np.arange(places.size), sent_places)
        nodes = keys.node_keys(indices, sent["func"], sent["op"])
        for found, prefix in ((starts, ""), (finishes, "finish_")):
            lines = joined_position(sent[f"{prefix}file"], sent[f"{prefix}line"])
            np.maximum(found, keys.look_up(nodes, lines, wanted), out=found)
    spans = np.stack([starts, finishes], axis=1).reshape(-1, 2, 2).tolist()
    for race, (first, second) in zip(overlaps, spans, strict=True):
        ran, logged = _how_they_ran(*first, *second), group.launches[race.launch].logged
        yield with_fields(race, ran=ran, ran_on_device=bool(ran) and logged.is_on_device)
