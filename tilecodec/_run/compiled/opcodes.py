"""What each opcode does to the operands that it takes and gives.

The log prints a box for every operand, but only a plain copy keeps to it. So an opcode is trusted
only if it is listed here.
"""

from __future__ import annotations

from typing import NamedTuple

from tilecodec._native.operands import (
    ANYWHERE,
    ATOMIC,
    BY_COMPILER,
    BY_DATA,
    MAY_BE_UNWRITTEN,
    SCATTER,
    SHARED,
    TOUCHES,
)
from tilecodec._run.compiled.program_json import Operation

NO_ACCESS = 0
EXACT = TOUCHES
#: These touch some part of their box or of their tensor. Indices pick that part, or else the
#: compiler knew it and did not log it.
PICKED_IN_BOX = TOUCHES | BY_DATA
PICKED_IN_TENSOR = PICKED_IN_BOX | ANYWHERE
HIDDEN_IN_BOX = TOUCHES | BY_COMPILER
HIDDEN_IN_TENSOR = HIDDEN_IN_BOX | ANYWHERE


class Opcode(NamedTuple):
    """The meaning of each of an opcode's inputs, of which the last stands for all further ones,
    and the meaning of its outputs."""

    inputs: tuple[int, ...]
    output: int


def _scatter(destination_input: int, bound: int) -> Opcode:
    """Returns the opcode of a scatter. That lists its destination as an input too, though it needs
    nothing of it."""
    listed = bound | SCATTER | MAY_BE_UNWRITTEN
    return Opcode((*[EXACT] * destination_input, listed, EXACT), bound | SCATTER)


_COPY = Opcode((EXACT,), EXACT)
#: Its output is a tile inside the core. No run has shown one as an operand, so it is not trusted.
_GATHER = Opcode((PICKED_IN_BOX, EXACT), HIDDEN_IN_TENSOR)
#: Besides the shared tensor, these have only tokens, which order them and are never touched.
_ON_SHARED_MEMORY = Opcode((NO_ACCESS, SHARED, NO_ACCESS), NO_ACCESS)
_FROM_SHARED_MEMORY = _ON_SHARED_MEMORY._replace(output=HIDDEN_IN_TENSOR)
#: Convolutions and the copies of a reshape are among those that the table lacks.
_UNLISTED = Opcode((HIDDEN_IN_TENSOR,), HIDDEN_IN_TENSOR)

OPCODES = {
    "COPY_IN": _COPY,
    "COPY_OUT": _COPY,
    "TRANSPOSE_MOVEOUT": _COPY,
    "UB_COPY_IN": _COPY,
    "UB_COPY_OUT": _COPY,
    "L1_COPY_IN": _COPY,
    "L1_COPY_OUT": _COPY,
    "L1_COPY_IN_A_SCALE": _COPY,
    "L1_COPY_IN_B_SCALE": _COPY,
    "L0C_COPY_OUT": _COPY,
    "GATHER": _GATHER,
    "GATHER_IN_UB": _GATHER,
    "GATHER_IN_L1": _GATHER,
    "INDEX_OUTCAST": _scatter(2, PICKED_IN_BOX),
    "INDEX_PUT": _scatter(0, PICKED_IN_TENSOR),
    "INDEX_ADD": _scatter(0, PICKED_IN_TENSOR),
    "BIND_TENSOR": Opcode((NO_ACCESS,), SHARED),
    "SHMEM_PUT": Opcode((NO_ACCESS, EXACT, SHARED, NO_ACCESS), NO_ACCESS),
    "SHMEM_STORE": _ON_SHARED_MEMORY,
    "SHMEM_SET": _ON_SHARED_MEMORY,
    "SHMEM_SIGNAL": _ON_SHARED_MEMORY,
    "SHMEM_WAIT_UNTIL": _ON_SHARED_MEMORY,
    "NOP": Opcode((NO_ACCESS,), NO_ACCESS),
}
#: These move nothing. They give a tensor's memory another shape or offset, under a new number.
ALIASES = ("RESHAPE", "VIEW")
#: A leaf with only one of these is a hub.
HUBS = ("RESHAPE", "BIND_TENSOR")
_PRODUCTS = ("A_MUL_B", "A_MULACC_B")


def _opcode_of(operation: Operation) -> Opcode:
    unlisted = _FROM_SHARED_MEMORY if operation.opcode.startswith("SHMEM_") else _UNLISTED
    return OPCODES.get(operation.opcode, unlisted)


def input_meaning(operation: Operation, position: int) -> int:
    if operation.opcode in _PRODUCTS and operation.op_attr.adds_in_memory:
        return NO_ACCESS  # the input only makes the product wait until its output is zeroed
    inputs = _opcode_of(operation).inputs
    return inputs[min(position, len(inputs) - 1)]


def output_meaning(operation: Operation) -> int:
    opcode, attributes = operation.opcode, operation.op_attr
    accumulates = opcode == "INDEX_ADD" or (opcode == "INDEX_PUT" and attributes.accumulates)
    return _opcode_of(operation).output | ATOMIC * bool(accumulates or attributes.is_atomic_add)
