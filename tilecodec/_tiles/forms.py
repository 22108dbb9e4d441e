"""The forms that stored tiles have, and advice where data seems to be in another one."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._data_types import DataType
from tilecodec._errors import Error, InputWarning
from tilecodec._io.npy import is_npy
from tilecodec._native import tiles

IF_PADDED = "For a matrix padded to whole boxes, as in FRACTAL_NZ, give --padded or padded=True"
_IF_PACKED = "For two values a byte, as on a device, give --packed or packed=True"
_IF_NPY = "It begins like a .npy file; load that with np.load"


class Storage(NamedTuple):
    """A tile whose offsets are a permutation. `padded_bytes` is its size in whole boxes."""

    boxes: tiles.Boxes
    dtype: DataType
    shape: tuple[int, int]
    stored_shape: tuple[int, int]
    size: int
    nbytes: int
    padded_bytes: int

    @property
    def has_nibbles(self) -> bool:
        return self.nbytes < self.size

    @property
    def is_loose_int4(self) -> bool:
        return self.dtype is DataType.INT4 and not self.has_nibbles


def _advice(tile: Storage, source: Array, is_batch: bool) -> str | None:
    data = source.reshape(-1).view(np.uint8)
    if is_npy(data):
        return _IF_NPY
    # Alone in its byte, a value is a code up to 15, or a negative number down to -8.
    if tile.is_loose_int4 and (data.view(np.int8).max() > 15 or data.view(np.int8).min() < -8):
        return f"It has bytes that are no INT4 value. {_IF_PACKED}"
    if tile.padded_bytes > tile.nbytes and not is_batch and data.size % tile.padded_bytes == 0:
        return f"Its size fits tiles of {tile.padded_bytes} bytes with padding. {IF_PADDED}"
    return None


def count_tiles(tile: Storage, source: Array, is_batch: bool) -> int:
    """With `is_batch`, the last axis of `source` has the size of one tile."""
    n_tiles, rest = divmod(source.nbytes, tile.nbytes)
    advice = _advice(tile, source, is_batch) if source.size else None
    if rest or (not n_tiles and source.ndim < 2):
        if not advice and tile.is_loose_int4 and 2 * rest == tile.nbytes:
            advice = _IF_PACKED
        elif not advice and n_tiles:
            advice = f"If the first {rest} are a header, leave them out (--skip {rest})"
        cause = f"its {source.nbytes} bytes are not a whole number of tiles of {tile.nbytes} bytes"
        raise Error(f"buffer: {cause}. {advice}" if advice else f"buffer: {cause}")
    if advice:
        warnings.warn(f"the data may be in another form. {advice}", InputWarning, stacklevel=4)
    return n_tiles
