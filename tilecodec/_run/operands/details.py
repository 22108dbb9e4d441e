"""The last columns of `operands`: what the compiler's files tell of each."""

from __future__ import annotations

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.operands import NO, YES
from tilecodec._native.rows import grouped
from tilecodec._run.compiled.leaves import Access
from tilecodec._run.operands.detail_names import DetailNames
from tilecodec._run.operands.roles import Roles
from tilecodec._run.operands.tensors import Tensors
from tilecodec._trace import keys
from tilecodec._trace.schema import OPERAND_DETAILS

_OF_A_KIND = ("element_bits", "dtype", "tensor", "source_file", "source_line")
#: So many elements of any width still give a count of bits that int64 holds.
_MOST_ELEMENTS = 2**55
_LAST_LINE = 2**31 - 1


def _kinds(roles: Roles) -> tuple[Array, Array]:
    """A number for each operand, and the first operand with each number. Those with one number are
    one operand of one kernel's program, in the same argument or in none."""
    rows, arguments, part = roles.operands.rows, roles.operands.arguments, roles.operands.part
    launches = part.launch[rows["task_index"]].astype(np.int32)
    argument = keys.rows_in(
        [arguments["launch"], arguments["address"].view(np.int64)], [launches, rows["address"]]
    )
    slots = np.append(arguments["slot"], [-1])[argument]
    _, function_of = part.kinds_of(rows)
    return grouped(
        function_of, rows["op"], rows["write"], rows["position"], roles.is_in_place, slots
    )


def _described(roles: Roles, tensors: Tensors, names: DetailNames, row: int) -> tuple[int, ...]:
    """The columns _OF_A_KIND."""
    elements = tensors.elements(row)
    lines = roles.origins.lines(int(roles.operands.rows["node"][row]), roles.role_of(row))
    file, line = lines[0] if lines and lines[0].line <= _LAST_LINE else (None, -1)
    return (
        elements.bits,
        names.number("dtype", elements.dtype),
        names.number("tensor", tensors.of(row).given_name),
        names.number("source_file", file),
        line,
    )


def _moved_bytes(roles: Roles, elements: Array, bits: Array) -> Array:
    """A hub lists whole tensors and moves nothing. A gather or a scatter lists a whole tensor too,
    and only its leaf tells it from a copy."""
    is_indirect = np.isin(roles.reach, (Access.GATHER, Access.SCATTER))
    may_be_indirect = is_indirect | (~roles.told.has_leaf & roles.covers_tensor())
    keeps_to_box = (roles.hubs == NO) & ~may_be_indirect & ~roles.has_unusable_box
    is_known = keeps_to_box & (bits > 0) & (elements >= 0) & (elements <= _MOST_ELEMENTS)
    moved = np.where(is_known, (elements * bits + 7) // 8, -1)
    return np.where(roles.hubs == YES, 0, moved)


def details_of(by_run: Roles, elements: Array, names: DetailNames) -> dict[str, Array]:
    """The OPERAND_DETAILS, for operands with so many `elements`."""
    roles = by_run.with_compiler
    kind_of, firsts = _kinds(roles)
    tensors = Tensors(roles)
    described = np.array([_described(roles, tensors, names, row) for row in firsts.tolist()])
    columns = dict(zip(_OF_A_KIND, described[kind_of].T, strict=True))
    # Without a dtype, a size tells the width if no other width would be padded to that size.
    bits = np.where(columns["element_bits"], columns["element_bits"], by_run.boxes.element_bits())
    columns["element_bits"] = np.where(bits, bits, -1)
    columns["moved_bytes"] = _moved_bytes(roles, elements, bits)
    return {key: columns[key].astype(dtype) for key, dtype in OPERAND_DETAILS.items()}
