"""Single passes over the operands of a part."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.binding import call, column_pointers, ffi, lib, new_columns, pointer

#: The bits of an operand's meaning, which `tc_meaning` explains.
TOUCHES: int = lib.TC_MEANING_TOUCHES
BY_DATA: int = lib.TC_MEANING_BY_DATA
BY_COMPILER: int = lib.TC_MEANING_BY_COMPILER
ANYWHERE: int = lib.TC_MEANING_ANYWHERE
SCATTER: int = lib.TC_MEANING_SCATTER
SHARED: int = lib.TC_MEANING_SHARED
ATOMIC: int = lib.TC_MEANING_ATOMIC
MAY_BE_ATOMIC: int = lib.TC_MEANING_MAY_BE_ATOMIC
MAY_BE_UNWRITTEN: int = lib.TC_MEANING_MAY_BE_UNWRITTEN
UNPROVEN: int = lib.TC_MEANING_UNPROVEN
MAY_BE_HUB: int = lib.TC_MEANING_MAY_BE_HUB
NO_NUMBERS: int = lib.TC_MEANING_NO_NUMBERS
FOLLOWS_WRITE: int = lib.TC_MEANING_FOLLOWS_WRITE

_Columns = Mapping[str, Array]


def place_operands(operands: _Columns, axes: _Columns) -> tuple[dict[str, Array], Array]:
    """The columns of `tc_operand_places`, and the first row of each operation."""
    count = operands["rank"].size
    if operands["rank"].sum() > axes["raw"].size:
        raise ValueError("an operand's axes are not in the table")
    given = column_pointers("tc_listed_operands", {**operands, **axes}) | {"count": count}
    (places, native), first_rows = (
        new_columns("tc_operand_places", count),
        np.empty(count, np.int64),
    )
    listed = ffi.new("tc_listed_operands *", given)
    n_operations = lib.tc_place_operands(listed, native, pointer(first_rows, writable=True))
    return places, first_rows[:n_operations]


def assign_accesses(operands: _Columns) -> dict[str, Array]:
    """From the columns of `tc_described_operands` to those of `tc_operand_accesses`."""
    count = operands["operation"].size
    given = column_pointers("tc_described_operands", operands) | {"count": count}
    accesses, native = new_columns("tc_operand_accesses", count)
    call(lib.tc_assign_accesses, ffi.new("tc_described_operands *", given), native)
    return accesses


def box_sums(operands: _Columns, axes: _Columns, tasks: Array, launches: Array) -> Array:
    """A row of checksums for each launch. `tasks` has the number of each `task_index`, and
    `launches` its row."""
    places = {key: operands[key] for key in ("first_axis", "rank")}
    boxes = column_pointers("tc_operands", {**places, **axes}) | {"count": operands["rank"].size}
    of_tasks = {"task": operands["task_index"], "task_numbers": tasks, "launches": launches}
    owners = column_pointers("tc_operand_owners", {**operands, **of_tasks})
    sums = np.zeros((launches.max() + 1, lib.TC_BOX_SUMS))
    given = ffi.new("tc_operands *", boxes), ffi.new("tc_operand_owners *", owners)
    lib.tc_sum_boxes(*given, ffi.from_buffer("double[]", sums, require_writable=True))
    return sums
