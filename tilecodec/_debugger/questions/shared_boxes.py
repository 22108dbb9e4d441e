"""The boxes that two given operations share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from tilecodec._debugger.questions.places import Located
from tilecodec._debugger.races.conflicts import conflict
from tilecodec._debugger.races.describing import shared_box, tensor_text
from tilecodec._debugger.verdict.entries import Box
from tilecodec._native.analysis import AXIS_COLUMNS, Boxes
from tilecodec._run.operands.meanings import Meanings
from tilecodec._trace.results import Result


@dataclass(frozen=True)
class SharedBox(Result):
    """An operand of each of two operations, which have the box `shared` of one `tensor` in common.

    The first touches `first_box` at the line `first_source`, and `first_writes` says how.
    `second_box`, `second_source` and `second_writes` are the same for the other. `conflict` says
    whether they need an order, and is None if the run cannot tell.
    """

    tensor: str
    shared: Box
    first_writes: bool
    second_writes: bool
    first_box: Box
    second_box: Box
    first_source: str | None
    second_source: str | None
    conflict: bool | None


def _comparable_rows(found: Located, in_one_task: bool) -> list[int]:
    """Returns an operation's operands whose memory can be compared with the other's. A buffer's
    number means nothing in another task."""
    operands = found.meanings.operands
    usable = operands.columns.is_placed if in_one_task else operands.columns.is_at_address
    return [row for row in operands.span_of(found.node) if usable[row]]


def _side_by_side(first: Meanings, second: Meanings) -> Boxes:
    """Returns the boxes of two parts as one table, those of the first part first."""
    one, other = first.box_columns, dict(second.box_columns)
    other["first_axis"] = other["first_axis"] + first.axes["raw"].size
    operands = {key: np.append(one[key], other[key]) for key in one}
    axes = first.axes, second.axes
    return Boxes(operands, {key: np.append(axes[0][key], axes[1][key]) for key in AXIS_COLUMNS})


def shared_boxes(first: Located, second: Located) -> Iterator[SharedBox]:
    """Yields an entry for each two operands of the operations that share memory, or may."""
    rows = [_comparable_rows(located, first.view is second.view) for located in (first, second)]
    pairs = np.array(list(product(*rows)), np.int64).reshape(-1, 2)
    if not pairs.size:
        return
    boxes, shift = _side_by_side(first.meanings, second.meanings), (0, first.meanings.meaning.size)
    shares, bounds = boxes.shared(pairs + shift, assume_overlap=True)
    pairs, bounds = pairs[shares], bounds[shares]
    certain, possible = (
        conflict(
            first.meanings.access(certain=is_certain)[pairs[:, 0]],
            second.meanings.access(certain=is_certain)[pairs[:, 1]],
        )
        for is_certain in (True, False)
    )
    certain &= boxes.shared(pairs + shift, assume_overlap=False)[0]
    for index, (row, other) in enumerate(pairs.tolist()):
        one, two = first.sides.of(row), second.sides.of(other)
        yield SharedBox(
            tensor=tensor_text(one, two),
            shared=shared_box(one, bounds[index]),
            first_writes=one.write,
            second_writes=two.write,
            first_box=one.side.box,
            second_box=two.side.box,
            first_source=one.origin.source,
            second_source=two.origin.source,
            conflict=True if certain[index] else None if possible[index] else False,
        )
