"""The last columns of `operands`: what the compiler's files tell of each."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.operands import NO, YES
from tilecodec._native.rows import grouped
from tilecodec._run.compiled.leaves import Access
from tilecodec._run.folders import CACHED_FOLDERS, KernelFiles
from tilecodec._run.launch import Launch
from tilecodec._run.operands.detail_names import DetailNames
from tilecodec._run.operands.memory import Operands
from tilecodec._run.operands.roles import Roles
from tilecodec._run.operands.tensors import Tensors
from tilecodec._trace import keys
from tilecodec._trace.schema import OPERAND_DETAILS
from tilecodec.programs._model import Function

#: So many elements of any width still give a count of bits that int64 holds.
_MOST_ELEMENTS = 2**55
_LAST_LINE = 2**31 - 1


class _Description(NamedTuple):
    """The columns that are the same for an operand in every instance of its function."""

    element_bits: int
    dtype: int
    tensor: int
    source_file: int
    source_line: int


_Descriptions = dict[tuple[int, ...], _Description]
#: By a function's key and the id of its root in program.json.
_Functions = dict[tuple[int, int], tuple[Function | None, _Descriptions]]


def _argument_slots(operands: Operands) -> Array:
    """For each operand, the slot of the kernel argument that it is in, or -1."""
    rows, arguments = operands.rows, operands.arguments
    launches = operands.part.launch.astype(np.int32)[rows["task_index"]]
    known = arguments["launch"], arguments["address"].view(np.int64)
    return np.append(arguments["slot"], [-1])[keys.rows_in(known, [launches, rows["address"]])]


def _moved_bytes(roles: Roles, elements: Array, bits: Array) -> Array:
    """A hub lists whole tensors and moves nothing. A gather or a scatter lists a whole tensor too,
    and only its leaf tells it from a copy."""
    may_be_indirect = (roles.reach == Access.GATHER) | roles.is_scatter
    if not roles.told.has_leaf.all():
        may_be_indirect |= ~roles.told.has_leaf & roles.covers_tensor()
    keeps_to_box = (roles.hubs == NO) & ~may_be_indirect & ~roles.has_unusable_box
    is_known = keeps_to_box & (bits > 0) & (elements >= 0) & (elements <= _MOST_ELEMENTS)
    moved = np.where(is_known, (elements * bits + 7) // 8, -1)
    return np.where(roles.hubs == YES, 0, moved)


class OperandDetails:
    """For the parts of one stream. An operand of a kernel's program is described only once."""

    def __init__(self, names: DetailNames) -> None:
        self._names = names
        self._functions_of: Callable[[KernelFiles], _Functions]
        self._functions_of = lru_cache(CACHED_FOLDERS)(lambda _: {})

    def _descriptions(self, roles: Roles, launch: Launch, key: int) -> _Descriptions:
        functions, function = self._functions_of(launch.kernel.files), launch.function(key)
        place = key, id(roles.origins.root_of(launch, key))
        if place not in functions or functions[place][0] is not function:  # a log has its own
            functions[place] = function, {}
        return functions[place][1]

    def _describe(self, roles: Roles, tensors: Tensors, row: int) -> _Description:
        elements = tensors.elements(row)
        lines = roles.origins.lines(int(roles.operands.rows["node"][row]), roles.role_of(row))
        file, line = lines[0] if lines and lines[0].line <= _LAST_LINE else (None, -1)
        return _Description(
            elements.bits,
            self._names.number("dtype", elements.dtype),
            self._names.number("tensor", tensors.of(row).given_name),
            self._names.number("source_file", file),
            line,
        )

    def _described(self, roles: Roles) -> dict[str, Array]:
        """The columns of `_Description`."""
        operands, rows, tensors = roles.operands, roles.operands.rows, Tensors(roles)
        functions, function_of = operands.part.kinds_of(rows)
        known = [self._descriptions(roles, *function) for function in functions]
        calls, call_of = roles.origins.calls(operands.operations)
        call_ids = np.array([id(call.own) if call else 0 for call in calls])[call_of]
        traits = [call_ids[rows["operation"]], rows["op"], rows["write"], rows["position"]]
        traits += roles.is_in_place, _argument_slots(operands)
        kind_of, firsts = grouped(function_of, *traits)
        kinds = zip(*(own[firsts].tolist() for own in traits), strict=True)
        found = []
        for row, function, kind in zip(firsts, function_of[firsts].tolist(), kinds, strict=True):
            if kind not in known[function]:
                known[function][kind] = self._describe(roles, tensors, row)
            found.append(known[function][kind])
        columns = zip(_Description._fields, zip(*found, strict=True), strict=True)
        return {key: np.array(values, np.int32)[kind_of] for key, values in columns}

    def of(self, by_run: Roles, elements: Array) -> dict[str, Array]:
        """The OPERAND_DETAILS, for operands with so many `elements`."""
        roles = by_run.with_compiler
        columns = self._described(roles)
        bits = columns["element_bits"]
        if not bits.all():  # a size tells the width if no other width would be padded to it
            bits = np.where(bits, bits, by_run.boxes.element_bits())
        columns["element_bits"] = np.where(bits, bits, -1)
        columns["moved_bytes"] = _moved_bytes(roles, elements, bits)
        return {key: np.asarray(columns[key], dtype) for key, dtype in OPERAND_DETAILS.items()}
