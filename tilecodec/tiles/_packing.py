"""Copies between matrices and tile storage. Values are moved as bits, and never converted."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._data_types import DataType
from tilecodec._errors import Error
from tilecodec._native import tiles
from tilecodec.tiles._elements import as_array, elements_of, holds_elements, nibble_codes
from tilecodec.tiles._forms import Storage, count_tiles, require_one_form
from tilecodec.tiles._shapes import leading_axes, require_no_other_shape

_BYTE = np.dtype(np.uint8)


def _output(
    tile: Storage, out: Array | None, dtype: np.dtype[Any], shape: tuple[int, ...]
) -> Array:
    if isinstance(out, np.ndarray) and out.dtype.isnative and holds_elements(tile.dtype, out.dtype):
        dtype = out.dtype
    return _arrays.output_for(out, "out", dtype, shape)


def pack(tile: Storage, matrix: Any, out: Array | None, threads: int | None) -> Array:
    source = (nibble_codes if tile.has_nibbles else elements_of)(tile.dtype, matrix, "matrix")
    if source.shape[-2:] != tile.shape:
        raise Error(f"matrix: its shape is {source.shape}, which does not end in {tile.shape}")
    require_one_form(tile)
    batch = source.shape[:-2]
    n_tiles = math.prod(batch)
    if isinstance(out, np.ndarray) and out.nbytes == n_tiles * tile.nbytes:
        # Storage is just bytes, so any shape of the right size will do.
        storage = _output(tile, out, _BYTE, out.shape)
    else:
        shape = (*batch, tile.nbytes // source.itemsize)
        storage = _arrays.output_for(out, "out", source.dtype, shape)
    ordered = np.empty(n_tiles * tile.size, _BYTE) if tile.has_nibbles else storage
    tiles.copy(tile.blocks, source, ordered, to_storage=True, threads=threads)
    if tile.has_nibbles:
        tiles.pack_nibbles(ordered, storage)
    return _arrays.deliver(storage, out)


def _stored(tile: Storage, buffer: Any) -> Array:
    if (data := _arrays.raw_bytes(buffer)) is not None:
        return data
    if not isinstance(buffer, (list, tuple)):
        buffer = as_array(tile.dtype, buffer, "buffer")
        if buffer.dtype == _BYTE:
            return _arrays.c_array(buffer, _BYTE)
        if tile.has_nibbles and tile.dtype is DataType.INT4 and buffer.dtype == np.int32:
            return _arrays.c_array(buffer, np.int32)  # eight values each, as torch holds them
    return elements_of(tile.dtype, buffer, "buffer")


def unpack(
    tile: Storage, buffer: Any, out: Array | None, ml_dtypes: bool, threads: int | None
) -> Array:
    source = _stored(tile, buffer)
    batch = leading_axes(tile, source.shape, source.itemsize)
    n_tiles = count_tiles(tile, source, is_batch=batch is not None)
    if batch is None:
        require_no_other_shape(tile, source.shape, source.itemsize)
        batch = () if n_tiles == 1 else (n_tiles,)
    has_room = isinstance(out, np.ndarray) and out.size == n_tiles * tile.shape[0] * tile.shape[1]
    if has_room and out is not None and out.shape[-2:] == tile.shape:
        batch = out.shape[:-2]
    dtype = tile.dtype.numpy_dtype(ml_dtypes=ml_dtypes)
    if tile.has_nibbles and tile.dtype is DataType.INT4 and not ml_dtypes:
        dtype = np.dtype(np.int8)
    matrix = _output(tile, out, dtype, (*batch, *tile.shape))
    if tile.has_nibbles:
        source = tiles.unpack_nibbles(source)
        if matrix.dtype == np.int8:
            source = (source.view(np.int8) ^ 8) - 8
    tiles.copy(tile.blocks, matrix, source, to_storage=False, threads=threads)
    return _arrays.deliver(matrix, out)
