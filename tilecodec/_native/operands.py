"""Single passes over the operands of a part."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.binding import call, column_pointers, ffi, lib, new_columns, pointer

UNSURE: int = lib.TC_UNSURE
NO: int = lib.TC_NO
YES: int = lib.TC_YES
#: The bits of an operand's `reach`.
UNTOLD: int = lib.TC_UNTOLD
ANYWHERE: int = lib.TC_ANYWHERE
SCATTERS: int = lib.TC_SCATTERS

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


def assign_roles(told: _Columns) -> dict[str, Array]:
    """From the columns of `tc_told` to those of `tc_roles`."""
    count = told["operation"].size
    given = column_pointers("tc_told", told) | {"count": count}
    roles, native = new_columns("tc_roles", count)
    call(lib.tc_assign_roles, ffi.new("tc_told *", given), native)
    return roles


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
