"""64-bit words to columns and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._native.binding import ffi, lib, pointer
from tilecodec._native.threads import SHARE_BYTES, call_in_shares, thread_count

_convert_exact = lib.tc_convert_exact
_INTERFACE = "__array_struct__"
_MOST_UNSHARED = 2 * SHARE_BYTES // 8 - 1


class WordLayout:
    """Five fields that fill a word's low half from bit 0 up, and the tag in its high half.

    Small arrays that fit exactly go straight to C. Others, and any failure, take the checked way.
    """

    def __init__(self, names: Sequence[str], bits: Sequence[int]) -> None:
        self.names = names
        self.limits = [2**count - 1 for count in (*bits, 32)]
        self.dtypes = [np.min_scalar_type(limit) for limit in self.limits]
        self.out_names = [f"out.{name}" for name in names]
        fields = [
            (sum(bits[:index]), self.limits[index], self.dtypes[index].itemsize)
            for index in range(len(bits))
        ]
        self.native = ffi.new("tc_word_layout *", [fields])

    def unpack(
        self, values: Any, out: Sequence[Array] | None, threads: int | None
    ) -> Sequence[Any]:
        if isinstance(out, (tuple, list)) and (threads is None or thread_count(threads)):
            given = np.ndarray, _INTERFACE, *out, values
            if _convert_exact(self.native, id(given), False, _MOST_UNSHARED):
                return out
        words = _arrays.as_words(values)
        if out is not None and (not isinstance(out, (tuple, list)) or len(out) != len(self.names)):
            raise Error(f"out: expected a tuple of arrays for {', '.join(self.names)}")
        targets: Sequence[Array | None] = [None] * len(self.names) if out is None else out
        shape = words.shape
        columns = [
            _arrays.output_for(target, name, dtype, shape)
            for target, name, dtype in zip(targets, self.out_names, self.dtypes, strict=True)
        ]
        pointers = [pointer(column, writable=True) for column in columns]
        arguments = self.native, pointer(words), words.size, pointers
        call_in_shares(lib.tc_unpack_words, *arguments, nbytes=words.nbytes, threads=threads)
        if out is None:
            return [int(column) for column in columns] if _arrays.is_scalar(values) else columns
        return list(map(_arrays.deliver, columns, out))

    def pack(self, values: tuple[Any, ...], out: Array | None, threads: int | None) -> Any:
        if out is not None and (threads is None or thread_count(threads)):
            given = np.ndarray, _INTERFACE, *values, out
            if _convert_exact(self.native, id(given), True, _MOST_UNSHARED):
                return out
        # The kernel checks a column that has its field's dtype; others are checked before the cast.
        columns = [
            value
            if type(value) is np.ndarray and value.dtype == dtype
            else _arrays.checked_array(value, name, limit, dtype)
            for value, name, limit, dtype in zip(
                values, self.names, self.limits, self.dtypes, strict=True
            )
        ]
        shape = _arrays.broadcast_shape(dict(zip(self.names, columns, strict=True)))
        if isinstance(out, np.ndarray) and not shape:
            shape = out.shape
        constant, pointers = 0, []
        for index, column in enumerate(columns):
            if column.size == 1:
                constant |= 1 << index
            elif column.shape != shape:
                column = np.broadcast_to(column, shape)
            pointers.append(pointer(_arrays.c_array(column, column.dtype)))
        words = _arrays.output_for(out, "out", _arrays.WORD, shape)
        call_in_shares(
            lib.tc_pack_words,
            self.native,
            pointers,
            constant,
            words.size,
            pointer(words, writable=True),
            nbytes=words.nbytes,
            threads=threads,
            explain=lambda _, bad: _arrays.out_of_range(
                self.names[bad.field], bad.actual, _arrays.at_index(bad.position, shape), bad.limit
            ),
        )
        if out is None and not shape and all(map(_arrays.is_scalar, values)):
            return int(words)
        return _arrays.deliver(words, out)
