"""What a leaf does to each operand of its calls, as its operations in program.json tell.

A leaf's incasts and outcasts are its calls' operands, in order. Each names a tensor, and only the
operations on that tensor decide what the operand's box means.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from tilecodec._native.operands import (
    ANYWHERE,
    ATOMIC,
    BY_COMPILER,
    BY_DATA,
    FOLLOWS_WRITE,
    MAY_BE_ATOMIC,
    MAY_BE_UNWRITTEN,
    SCATTER,
    SHARED,
    TOUCHES,
)
from tilecodec._once import once
from tilecodec._run.compiled import opcodes
from tilecodec._run.compiled.computed_boxes import ComputedAxis, computed_axes, is_computed
from tilecodec._run.compiled.opcodes import ALIASES, HIDDEN_IN_BOX, NO_ACCESS, PICKED_IN_BOX
from tilecodec._run.compiled.program_json import Function, Operation, raw_tensors_of

#: Where several operations may have made one operand, these hold only if they hold for all.
_ONLY_IF_ALL = ATOMIC | SCATTER | MAY_BE_UNWRITTEN


class LeafOperand(NamedTuple):
    """What a leaf does to one operand. `axes` are there if the kernel computes the box.

    For an input, `fed_outputs` has the positions of all outputs that its values go into. It is
    empty if they may go elsewhere too.
    """

    meaning: int
    axes: tuple[ComputedAxis, ...] = ()
    fed_outputs: tuple[int, ...] = ()


class Leaf(NamedTuple):
    is_hub: bool
    inputs: list[LeafOperand]
    outputs: list[LeafOperand]


class _Use(NamedTuple):
    """One use of a tensor: it is the input or output `position` of the leaf's operation number
    `step`."""

    step: int
    position: int


def _uses_by_tensor(lists: Sequence[tuple[int, ...]]) -> dict[int, list[_Use]]:
    uses = defaultdict(list)
    for index, tensors in enumerate(lists):
        for position, tensor in enumerate(tensors):
            uses[tensor].append(_Use(index, position))
    return dict(uses)


def _merged(operands: Sequence[LeafOperand]) -> LeafOperand:
    """Returns the operand that any of these may be."""
    accessing = [operand for operand in operands if operand.meaning != NO_ACCESS]
    if len(accessing) <= 1:
        return accessing[0] if accessing else LeafOperand(NO_ACCESS)
    meanings = [operand.meaning for operand in accessing]
    in_any, in_all = reduce(or_, meanings), reduce(int.__and__, meanings)
    meaning = in_any & ~_ONLY_IF_ALL | in_all
    if in_any & ~in_all & ATOMIC:
        meaning |= MAY_BE_ATOMIC
    axes = {operand.axes for operand in accessing}
    return LeafOperand(meaning, axes.pop()) if len(axes) == 1 else LeafOperand(meaning | ANYWHERE)


def _with_computed_box(meaning: int, operation: Operation, *, write: bool) -> LeafOperand:
    """Returns an operand with this meaning, which becomes one by data if the kernel computes its
    box."""
    if not meaning & TOUCHES or not is_computed(operation):
        return LeafOperand(meaning)
    axes = () if meaning & (BY_DATA | BY_COMPILER) else computed_axes(operation)
    if not axes:
        return LeafOperand(meaning | BY_DATA | ANYWHERE)
    is_scatter = write and any(axis.has_computed_offset for axis in axes)
    return LeafOperand(meaning | BY_DATA | SCATTER * is_scatter, axes)


class _LeafReader:
    def __init__(self, leaf: Function) -> None:
        self._operations = [step for step in leaf.operations if step.inputs or step.outputs]
        self._readers = _uses_by_tensor([step.inputs for step in self._operations])
        self._writers = _uses_by_tensor([step.outputs for step in self._operations])
        self._raw_tensors = raw_tensors_of(leaf)
        self._inputs = [cast.tensor for cast in leaf.incasts]
        self._outputs = [cast.tensor for cast in leaf.outcasts]

    def _uses_of(self, tensors: list[int], uses: dict[int, list[_Use]]) -> Iterator[list[_Use]]:
        """Yields the uses that may have made each operand. A tensor that is listed as often as it
        is used has an operand for each use, in the order that their attributes give."""

        def order(use: _Use) -> int:
            attributes = self._operations[use.step].op_attr
            return max(attributes.order, attributes.order_in_02)

        in_turn = {}
        for tensor, count in Counter(tensors).items():
            orders = set(map(order, uses.get(tensor, ()))) - {-1}
            if len(orders) == len(uses.get(tensor, ())) == count:
                in_turn[tensor] = iter(sorted(uses[tensor], key=order))
        for tensor in tensors:
            yield [next(in_turn[tensor])] if tensor in in_turn else uses.get(tensor, [])

    def _past_aliases(self, uses: Sequence[_Use], *, write: bool) -> list[_Use]:
        """Returns these uses with each alias replaced by the uses of the tensor on its other side,
        and then the aliases themselves."""
        found, aliases, waiting = [], dict[int, _Use](), list(uses)
        for use in waiting:
            operation = self._operations[use.step]
            if operation.opcode not in ALIASES:
                found.append(use)
            elif use.step not in aliases:
                aliases[use.step] = use
                for tensor in operation.inputs if write else operation.outputs:
                    waiting += (self._writers if write else self._readers).get(tensor, ())
        return [*found, *aliases.values()]

    def _direct(self, use: _Use, *, write: bool) -> LeafOperand:
        """Returns the operand that an operation makes which is no alias."""
        operation = self._operations[use.step]
        if write:
            return _with_computed_box(opcodes.output_meaning(operation), operation, write=True)
        meaning = opcodes.input_meaning(operation, use.position)
        return _with_computed_box(meaning, operation, write=False)

    def _through_alias(self, alias: _Use, *, write: bool) -> LeafOperand:
        """Returns the operand that a view or a reshape makes. The log has the alias's box, and not
        those of the operations behind it."""
        uses = self._past_aliases([alias], write=write)
        steps = [self._operations[use.step] for use in uses]
        working = (use for use, step in zip(uses, steps, strict=True) if step.opcode not in ALIASES)
        behind = _merged([self._direct(use, write=write) for use in working]).meaning
        if not behind & TOUCHES:
            return LeafOperand(behind)
        is_computed_box = any(map(is_computed, steps))
        is_viewed = all(step.opcode != "RESHAPE" for step in steps)
        meaning = PICKED_IN_BOX if behind == PICKED_IN_BOX and is_viewed else HIDDEN_IN_BOX
        kept = behind & (ATOMIC | MAY_BE_ATOMIC | MAY_BE_UNWRITTEN | SHARED)
        return LeafOperand(meaning | kept | ANYWHERE * is_computed_box)

    def _operand(self, uses: list[_Use], *, write: bool) -> LeafOperand:
        if not uses:
            # It is a scalar that the core loads, or a tile that the chip A5 passes on directly.
            return LeafOperand(HIDDEN_IN_BOX)
        return _merged(
            [
                self._through_alias(use, write=write)
                if self._operations[use.step].opcode in ALIASES
                else self._direct(use, write=write)
                for use in uses
            ]
        )

    @once
    def _first_writes(self) -> dict[int, int]:
        """The first step that writes into each raw tensor, by the raw tensor's number."""
        firsts: dict[int, int] = {}
        for tensor in self._outputs:
            for use in self._past_aliases(self._writers.get(tensor, ()), write=True):
                if self._operations[use.step].opcode not in ALIASES:
                    raw = self._raw_tensors.get(tensor, -1)
                    firsts[raw] = min(firsts.get(raw, use.step), use.step)
        return firsts

    def _follows_write(self, tensor: int, uses: list[_Use]) -> bool:
        """Returns whether the leaf itself writes an input's memory before it reads it."""
        writers = self._past_aliases(self._writers.get(tensor, ()), write=True)
        if any(self._operations[use.step].opcode not in ALIASES for use in writers):
            return True
        first_write = self._first_writes.get(
            self._raw_tensors.get(tensor, -2), len(self._operations)
        )
        return any(first_write < use.step for use in uses)

    def _fed_outputs(self, uses_of_outputs: list[list[_Use]]) -> list[int]:
        """Returns a bit mask for each operation, of the outputs that its results go into. The bit
        after those is set if they may go elsewhere."""
        masks, elsewhere = [0] * len(self._operations), 1 << len(self._outputs)
        for position, uses in enumerate(uses_of_outputs):
            for use in uses:
                masks[use.step] |= 1 << position
        for index in reversed(range(len(masks))):  # a leaf lists its operations in their order
            mask = masks[index]
            for tensor in self._operations[index].outputs:
                for use in self._readers.get(tensor, ()):
                    mask |= masks[use.step] if use.step > index else elsewhere
            masks[index] = mask or elsewhere
        return masks

    def inputs_and_outputs(self) -> tuple[list[LeafOperand], list[LeafOperand]]:
        uses_of_outputs = list(self._uses_of(self._outputs, self._writers))
        masks, inputs = self._fed_outputs(uses_of_outputs), []
        uses_of_inputs = self._uses_of(self._inputs, self._readers)
        for tensor, uses in zip(self._inputs, uses_of_inputs, strict=True):
            meaning, axes, _ = self._operand(uses, write=False)
            if self._follows_write(tensor, uses):
                meaning |= FOLLOWS_WRITE
            mask = reduce(or_, (masks[use.step] for use in uses), 0)
            fed_outputs = () if mask >> len(self._outputs) else tuple(_positions_in(mask))
            inputs.append(LeafOperand(meaning, axes, fed_outputs))
        return inputs, [self._operand(uses, write=True) for uses in uses_of_outputs]


def _positions_in(mask: int) -> Iterator[int]:
    """Yields the positions of the bits that are set."""
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def read_leaf(leaf: Function) -> Leaf:
    names = {operation.opcode for operation in leaf.operations}
    is_hub = len(names) == 1 and names.pop() in opcodes.HUBS
    return Leaf(is_hub, *_LeafReader(leaf).inputs_and_outputs())
