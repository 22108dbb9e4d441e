"""Offsets and valid shapes that a kernel takes from a tensor which it has computed itself.

Only the core evaluates those, and the log has 0 in their place. A copy's `attr` list is

    [is copy out, memory, rank, offset x rank, shape x rank, raw shape x rank, rank, valid x rank]

where each value is two items: 1 and an expression, or 2 and an index into its call's numbers.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tilecodec._run.compiled.program_json import Operation, decoded

#: How far an axis can reach. A positive number is its extent from the logged offset on.
AS_LOGGED, WHOLE_AXIS, TO_THE_END = 0, -1, 2**31 - 1
MOST_AXES = 6
_MARK = "RUNTIME_GetTensorData"
_INDEX = 2
#: An expression that is only a number is this, and then the number.
_NUMBER = 0


class ComputedAxis(NamedTuple):
    """One axis of a copy's box. `tile_index` is where the call's numbers have the tile's extent on
    this axis, or 0."""

    has_computed_offset: bool
    has_computed_extent: bool
    tile_index: int


def is_computed(operation: Operation) -> bool:
    """Returns whether an operation takes an offset or a shape from a tensor's data."""
    return _MARK.encode() in bytes(operation.attr)


def computed_axes(copy: Operation) -> tuple[ComputedAxis, ...]:
    """Returns each axis of a copy, or none if its `attr` has another form than the known one."""
    attr = decoded(copy.attr, list[Any])
    rank = attr[2] if len(attr) > 2 and isinstance(attr[2], int) else 0
    if not 0 < rank <= MOST_AXES or len(attr) != 4 + 8 * rank:
        return ()

    def values_from(start: int) -> list[list[Any]]:
        return [attr[at : at + 2] for at in range(start, start + 2 * rank, 2)]

    offsets, tiles, extents = map(values_from, (3, 3 + 2 * rank, 4 + 6 * rank))
    if _MARK in str(values_from(3 + 4 * rank)):  # the strides would be computed too
        return ()
    return tuple(
        ComputedAxis(_MARK in str(offset), _MARK in str(extent), _index_in(tile))
        for offset, tile, extent in zip(offsets, tiles, extents, strict=True)
    )


def _index_in(value: list[Any]) -> int:
    """Returns the index into a call's numbers that a value of `attr` is, or 0 if it is none."""
    return value[1] if value[0] == _INDEX and isinstance(value[1], int) else 0


def call_numbers(call: Operation) -> dict[int, int]:
    """Returns the numbers that a call passes to its leaf by their index, without those that vary.
    In `attr` each is a list, and they count from 1."""
    values = (item for item in decoded(call.attr, list[Any]) if isinstance(item, list))
    return {
        index: value[1]
        for index, value in enumerate(values, 1)
        if len(value) == 2 and value[0] == _NUMBER and isinstance(value[1], int)
    }


def reach_of(axes: Sequence[ComputedAxis], numbers: dict[int, int]) -> list[int]:
    """Returns how far each axis can reach, in a call with these numbers."""

    def reach(axis: ComputedAxis) -> int:
        if axis.has_computed_offset:
            return WHOLE_AXIS
        if not axis.has_computed_extent:
            return AS_LOGGED
        tile = numbers.get(axis.tile_index, 0)
        return tile if 0 < tile < TO_THE_END else TO_THE_END

    return list(map(reach, axes))
