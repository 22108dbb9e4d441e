"""The boxes that two given operations share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from tilecodec._analysis.races.describing import shared_box, tensor_text
from tilecodec._analysis.races.origins import Origins
from tilecodec._analysis.races.parties import Parties
from tilecodec._analysis.races.roles import Roles
from tilecodec._analysis.races.touches import OperandReader, Touches
from tilecodec._analysis.results import Box, Result
from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._native.analysis import ATOMIC, AXIS_COLUMNS, IGNORED, WRITES, Boxes
from tilecodec._run.stretch import Tasks
from tilecodec._words import OpId


@dataclass(frozen=True)
class SharedBox(Result):
    """An operand of each operation, as in `Overlap`. `conflict` says whether they need an order,
    and is None if the evidence cannot tell."""

    tensor: str
    shared: Box
    first_writes: bool
    second_writes: bool
    first_box: Box
    second_box: Box
    first_source: str | None
    second_source: str | None
    conflict: bool | None


class Operands:
    """One task's."""

    def __init__(self, reader: OperandReader, tasks: Tasks) -> None:
        """`tasks` has just that task."""
        [self.touches], origins = reader.of(tasks), Origins(tasks)
        self.parties, self._roles = Parties(self.touches, origins), Roles(self.touches, origins)

    def rows(self, op: OpId, in_one_task: bool) -> list[int]:
        """Those of `op` that can be compared. A buffer's number means nothing in another task."""
        usable = self.touches.is_placed if in_one_task else self.touches.operands["base"] >= 0
        return [row for row in self.touches.span_of(keys.node_key(0, op)) if usable[row]]

    def access(self, *, certain: bool) -> Array:
        while self._roles.learn():
            pass
        return self._roles.access(certain=certain)


def _side_by_side(first: Touches, second: Touches) -> Boxes:
    columns = ("base", "size", "rank", "first_axis")
    operands = {key: np.append(first.operands[key], second.operands[key]) for key in columns}
    operands["first_axis"][first.is_placed.size :] += first.axes["raw"].size
    if not (first.has_sizes.all() and second.has_sizes.all()):
        operands["size"][:] = -1
    axes = {key: np.append(first.axes[key], second.axes[key]) for key in AXIS_COLUMNS}
    return Boxes(operands, axes)


def _conflicts(first: Operands, second: Operands, pairs: Array, *, certain: bool) -> Array:
    one = first.access(certain=certain)[pairs[:, 0]]
    other = second.access(certain=certain)[pairs[:, 1]]
    either, both = one | other, one & other
    found: Array = (either & WRITES > 0) & (either & IGNORED == 0) & (both & ATOMIC == 0)
    return found


def shared_boxes(first: Operands, second: Operands, ops: Sequence[OpId]) -> Iterator[SharedBox]:
    """For two operations of one task, give the same `Operands` twice."""
    in_one_task = first is second
    rows = first.rows(ops[0], in_one_task), second.rows(ops[1], in_one_task)
    pairs = np.array(list(product(*rows)), np.int64).reshape(-1, 2)
    boxes, shift = _side_by_side(first.touches, second.touches), (0, first.touches.is_placed.size)
    shares, bounds = boxes.shared(pairs + shift, assume_overlap=True)
    pairs, bounds = pairs[shares], bounds[shares]
    if not pairs.size:
        return
    certain = _conflicts(first, second, pairs, certain=True)
    possible = _conflicts(first, second, pairs, certain=False)
    certain &= boxes.shared(pairs + shift, assume_overlap=False)[0]
    for index, (own, other) in enumerate(pairs.tolist()):
        one, two = first.parties.of(own), second.parties.of(other)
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
