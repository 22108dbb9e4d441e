"""The array in a .npy file."""

from __future__ import annotations

import io

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import Error


def load_npy(data: bytes | Array) -> Array:
    """The array of a mapped file is mapped too."""
    try:
        if isinstance(data, np.memmap):
            return np.asarray(np.lib.format.open_memmap(str(data.filename), "r"))
        return np.asarray(np.lib.format.read_array(io.BytesIO(bytes(data))))
    except Exception as error:  # NumPy's header parser lets several kinds through
        raise Error(f"not a usable .npy file: {error}") from None
