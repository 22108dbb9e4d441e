"""The operations of a function as arrays. A model's functions have millions of attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, starmap
from typing import TypeVar

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec.programs._deferred import builder_of
from tilecodec.programs._model import Expr, Function, Operand, OperandPositions, Operation, Sym

T = TypeVar("T")

#: An attribute with this bit is an `Expr`, and its other bits are the index.
EXPRESSION_BIT = 2**63


def syms_of(words: Array) -> list[Sym]:
    return [
        Expr(word - EXPRESSION_BIT) if word >= EXPRESSION_BIT else word for word in words.tolist()
    ]


def in_lists(items: Iterable[T], lengths: Array) -> Iterator[list[T]]:
    """Cuts the items into consecutive lists of these lengths."""
    rest = iter(items)
    return (list(islice(rest, length)) for length in lengths.tolist())


def interleaved(inputs: Array, outputs: Array, n_inputs: Array, n_outputs: Array) -> Array:
    """Returns the first operation's inputs, then its outputs, then those of the next, and so on."""
    is_output = np.repeat(
        np.arange(2 * n_inputs.size) % 2 == 1, np.ravel([n_inputs, n_outputs], "F")
    )
    both = np.empty((is_output.size, *inputs.shape[1:]), inputs.dtype)
    both[~is_output], both[is_output] = inputs, outputs
    return both


@dataclass(eq=False)
class OperationArrays:
    """The arrays from `n_inputs` to `opmagic` have an entry for each operation. The others hold
    the lists of all operations in turn, and the `n_` arrays have the lengths of those lists."""

    n_inputs: Array
    n_outputs: Array
    n_attributes: Array
    n_successors: Array
    n_groups: Array
    pred_count: Array
    stitch_index: Array
    #: The number of its leaf, or -1.
    leaf: Array
    #: Only an image has it.
    opmagic: Array | None
    #: A row of `Operand` for each of an operation's inputs, and then for each of its outputs.
    operands: Array
    #: A row of `OperandPositions` for each operand. Only an image has them.
    positions: Array | None
    attributes: Array
    successors: Array
    groups: Array

    def __len__(self) -> int:
        return self.n_inputs.size

    @property
    def n_operands(self) -> Array:
        counts: Array = self.n_inputs + self.n_outputs
        return counts

    @cached_property
    def list_starts(self) -> Array:
        """For each operation, the rows of `operands` at which its inputs and its outputs start."""
        return starts_of_spans(np.ravel([self.n_inputs, self.n_outputs], "F")).reshape(-1, 2)

    def raw_tensor_of(self, op: int, position: int, *, write: bool) -> int:
        """Returns the raw tensor of an input or an output, or -1 if there is no such operand."""
        if op >= len(self) or position >= (self.n_outputs if write else self.n_inputs)[op]:
            return -1
        return int(self.operands[self.list_starts[op, int(write)] + position, 1])

    def __call__(self) -> list[Operation]:
        """Returns the operations as objects. This makes the arrays a `build` for `defer`."""
        operands = in_lists(starmap(Operand, self.operands.tolist()), self.n_operands)
        sides = zip(operands, self.n_inputs.tolist(), strict=True)
        listed = zip(
            in_lists(syms_of(self.attributes), self.n_attributes),
            self.pred_count.tolist(),
            in_lists(self.successors.tolist(), self.n_successors),
            in_lists(self.groups.tolist(), self.n_groups),
            self.stitch_index.tolist(),
            strict=True,
        )
        operations = [
            Operation(both[n_inputs:], both[:n_inputs], *rest)
            for (both, n_inputs), rest in zip(sides, listed, strict=True)
        ]
        if self.positions is not None and self.opmagic is not None:
            positions = in_lists(
                starmap(OperandPositions, self.positions.tolist()), self.n_operands
            )
            in_image = self.leaf.tolist(), positions, self.opmagic.tolist()
            for op, leaf, of_operands, opmagic in zip(operations, *in_image, strict=True):
                op.leaf, op.positions, op.opmagic = leaf, of_operands, opmagic
        return operations


def arrays_of(function: Function) -> OperationArrays:
    """Returns the operations of a function that was read, as they were in its file."""
    arrays: OperationArrays = builder_of(function, "operations")
    return arrays
