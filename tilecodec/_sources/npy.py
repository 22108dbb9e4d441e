"""The array in a .npy file's bytes. Unlike `numpy.load`, a forged shape allocates nothing."""

from __future__ import annotations

import io

import numpy as np

from tilecodec._binding import Array
from tilecodec._errors import Error

NPY_MAGIC = b"\x93NUMPY"


def npy_array(data: bytes | Array) -> Array:
    header = io.BytesIO(bytes(data[: 1 << 16]))
    try:
        version = np.lib.format.read_magic(header)
        read = (
            np.lib.format.read_array_header_1_0
            if version == (1, 0)
            else np.lib.format.read_array_header_2_0
        )
        shape, fortran, dtype = read(header)
        if dtype.hasobject:
            raise ValueError("it holds Python objects")
        return np.ndarray(shape, dtype, data, header.tell(), order="F" if fortran else "C")
    except Exception as error:  # NumPy's header parser lets several kinds through
        raise Error(f"not a usable .npy file: {error}") from None
