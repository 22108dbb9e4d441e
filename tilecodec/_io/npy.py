"""The array in a .npy file."""

from __future__ import annotations

import io
import math

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import Error

_LONGEST_HEADER = 64 << 10


def is_npy(data: bytes | Array) -> bool:
    return bytes(data[: len(np.lib.format.MAGIC_PREFIX)]) == np.lib.format.MAGIC_PREFIX


def load_npy(data: bytes | Array) -> Array:
    """A view of the data, which may be mapped."""
    # NumPy saves float8_e5m2 under a name that it cannot load.
    head = bytes(data[:_LONGEST_HEADER]).replace(b"'descr': '<f1'", b"'descr': '|V1'", 1)
    header, forms = io.BytesIO(head), np.lib.format
    try:
        is_short = forms.read_magic(header) == (1, 0)
        read_header = forms.read_array_header_1_0 if is_short else forms.read_array_header_2_0
        shape, by_column, dtype = read_header(header)
        values = np.frombuffer(data, dtype, math.prod(shape), header.tell())
        return values.reshape(shape, order="F" if by_column else "C")
    except Exception as error:  # NumPy's header parser lets several kinds through
        raise Error(f"not a usable .npy file: {error}") from None
