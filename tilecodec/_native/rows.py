"""Groups equal rows."""

from __future__ import annotations

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.binding import call, chars, ffi, lib, new_vec, pointer, vec_items


def grouped(*columns: Array) -> tuple[Array, Array]:
    """For each row of these integer columns, a number that only equal rows share; and each
    number's first row. Numbers count from 0 in the order of those rows."""
    n_rows = columns[0].size
    if any(column.shape != (n_rows,) or column.dtype.kind not in "biu" for column in columns):
        raise ValueError("the columns are not integers of one length")
    described = [(chars(np.ascontiguousarray(column)), column.itemsize) for column in columns]
    numbers, firsts = np.empty(n_rows, np.int64), new_vec()
    given = ffi.new("tc_key_column[]", described), len(columns), n_rows
    call(lib.tc_number_rows, *given, pointer(numbers, writable=True), firsts)
    return numbers, vec_items(firsts, "int64_t")
