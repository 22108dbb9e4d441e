"""Turns logged boxes into boxes that hold all that their operands can touch."""

from __future__ import annotations

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._run.compiled.computed_boxes import AS_LOGGED, MOST_AXES, WHOLE_AXIS
from tilecodec._run.operands.memory import OperandColumns
from tilecodec._run.operands.rows import UNKNOWN_EXTENT
from tilecodec._trace import keys

_MOST_BYTES = 2**55


def _axes_of(operands: OperandColumns, rows: Array) -> tuple[Array, Array, Array]:
    """Returns the axes of these operands. For each axis, it also returns the index of its operand
    in `rows`, and its number in that operand."""
    firsts = operands.first_axis[rows]
    axes, owners = keys.spans(firsts, operands.rank[rows].astype(np.int64))
    return axes, owners, axes - firsts[owners]


def with_first_extents(operands: OperandColumns, axes: keys.Columns, bits: Array) -> keys.Columns:
    """Returns the axes with a number for each first extent that PyPTO has logged as not known.

    A tensor's size tells where it ends. Without the size, or the `bits` of its elements, the tensor
    is taken to end with the last row that any of these operands touches.
    """
    if axes["raw"].max(initial=0) < UNKNOWN_EXTENT:
        return axes
    rows = np.flatnonzero(operands.has_box)
    rows = rows[axes["raw"][operands.first_axis[rows]] == UNKNOWN_EXTENT]
    of_rows, owners, numbers = _axes_of(operands, rows)
    row_bits = bits[rows].astype(float)
    np.multiply.at(row_bits, owners[numbers > 0], axes["raw"][of_rows[numbers > 0]])

    firsts, sizes = operands.first_axis[rows], operands.size[rows]
    tensors = keys.numbered_rows(operands.task_index[rows], operands.base[rows])
    ends = np.ones(rows.size, np.int64)
    np.maximum.at(ends, tensors, axes["offset"][firsts] + axes["valid"][firsts])
    is_sized = (row_bits > 0) & (sizes > 0) & (sizes < _MOST_BYTES)
    by_size = np.where(is_sized, sizes, 0) * 8 // np.maximum(row_bits, 1)
    raw = axes["raw"].copy()
    raw[firsts] = np.where(by_size > 0, by_size, ends[tensors])
    return {**axes, "raw": raw}


def with_computed_boxes(
    operands: OperandColumns, axes: keys.Columns, rows: Array, reach: Array
) -> keys.Columns:
    """Returns the axes with the boxes of these rows widened to their bounds. `reach` has a row of
    the kernel's table for each."""
    of_rows, owners, numbers = _axes_of(operands, rows)
    of_axes = reach[owners, np.minimum(numbers, MOST_AXES - 1)]
    offset, valid, raw = (axes[key].copy() for key in AXIS_COLUMNS)
    whole = of_rows[of_axes == WHOLE_AXIS]
    offset[whole], valid[whole] = 0, raw[whole]
    tiles = of_rows[of_axes > AS_LOGGED]
    valid[tiles] = np.minimum(of_axes[of_axes > AS_LOGGED], raw[tiles] - offset[tiles])
    return dict(zip(AXIS_COLUMNS, (offset, valid, raw), strict=True))
