"""Copies between matrices and tile storage. Values are moved as bits, and never converted."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._data_types import DataType, ml_dtypes_name
from tilecodec._errors import Error
from tilecodec._native import tiles

_BYTE = np.dtype(np.uint8)


class Storage(NamedTuple):
    """A tile whose offsets are a permutation."""

    boxes: tiles.Boxes
    dtype: DataType
    shape: tuple[int, int]
    size: int
    nbytes: int


def _holds_elements(tile: Storage, dtype: np.dtype[Any]) -> bool:
    """The type itself, or its bits as unsigned integers."""
    own = tile.dtype.numpy_dtype()
    names = own.name, f"uint{8 * own.itemsize}", ml_dtypes_name(tile.dtype)
    return dtype.name in names or (dtype.name == "int8" and tile.dtype is DataType.INT4)


def _elements(tile: Storage, values: Any, name: str) -> Array:
    own = tile.dtype.numpy_dtype()
    if isinstance(values, (list, tuple)):
        # As raw bits, the float 1.0 would become another number.
        if tile.dtype.is_float and own.kind == "u":
            values = _arrays.checked_array(values, name, 256**own.itemsize - 1, own)
        else:
            values = _exactly(values, own, name)
    array = np.asarray(values)
    if not _holds_elements(tile, array.dtype):
        raise Error(
            f"{name}: its dtype is {array.dtype}, and {tile.dtype.name} needs {own} or raw "
            f"uint{8 * own.itemsize}; convert it first"
        )
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return _arrays.c_array(array, native)


def _exactly(values: Any, dtype: np.dtype[Any], name: str) -> Array:
    try:
        with np.errstate(all="ignore"):
            given = np.asarray(values)
            array = given.astype(dtype)
        if np.array_equal(array, given, equal_nan=dtype.kind == "f"):
            return array
    except (ValueError, TypeError, OverflowError):
        pass
    raise Error(f"{name}: its values are not an array that {dtype} holds exactly")


def _output(
    tile: Storage, out: Array | None, dtype: np.dtype[Any], shape: tuple[int, ...]
) -> Array:
    if isinstance(out, np.ndarray) and out.dtype.isnative and _holds_elements(tile, out.dtype):
        dtype = out.dtype
    return _arrays.output_for(out, "out", dtype, shape)


def pack(tile: Storage, matrix: Any, out: Array | None) -> Array:
    nibbles = tile.nbytes < tile.size
    if nibbles and isinstance(matrix, np.ndarray) and matrix.dtype.kind in "iu":
        matrix = _arrays.checked_array(matrix, "matrix", 15, _BYTE)
    source = _elements(tile, matrix, "matrix")
    if source.shape[-2:] != tile.shape:
        raise Error(f"matrix: its shape is {source.shape}, which does not end in {tile.shape}")
    shape = (*source.shape[:-2], tile.nbytes if nibbles else tile.size)
    if isinstance(out, np.ndarray) and out.nbytes == source.size // tile.size * tile.nbytes:
        # Storage is just bytes, so any shape of the right size will do.
        storage = _output(tile, out, _BYTE, out.shape)
    else:
        storage = _arrays.output_for(out, "out", _BYTE if nibbles else source.dtype, shape)
    if not nibbles:
        tiles.copy(tile.boxes, source, storage, to_storage=True)
        return _arrays.deliver(storage, out)
    ordered = np.empty(source.size, _BYTE)
    tiles.copy(tile.boxes, source, ordered, to_storage=True)

    def explain() -> str:
        codes = source.view(_BYTE).reshape(-1)
        index = int(np.argmax(codes > 15))
        where = _arrays.at_index(index, source.shape)
        return _arrays.out_of_range("matrix", codes[index], where, 15)

    tiles.pack_nibbles(ordered, storage, explain)
    return _arrays.deliver(storage, out)


def unpack(tile: Storage, buffer: Any, out: Array | None, ml_dtypes: bool) -> Array:
    source = _arrays.raw_bytes(buffer)
    if source is None:
        is_bytes = isinstance(buffer, np.ndarray) and buffer.dtype == _BYTE
        source = _arrays.c_array(buffer, _BYTE) if is_bytes else _elements(tile, buffer, "buffer")
    n_tiles, rest = divmod(source.nbytes, tile.nbytes)
    if rest or (not n_tiles and source.ndim < 2):
        raise Error(
            f"buffer: its {source.nbytes} bytes are not a whole number of tiles of "
            f"{tile.nbytes} bytes"
        )
    if source.ndim > 1 and source.shape[-1] * source.itemsize == tile.nbytes:
        batch = source.shape[:-1]
    else:
        batch = () if n_tiles == 1 else (n_tiles,)
    has_room = isinstance(out, np.ndarray) and out.size == n_tiles * tile.size
    if has_room and out is not None and out.shape[-2:] == tile.shape:
        batch = out.shape[:-2]
    matrix = _output(tile, out, tile.dtype.numpy_dtype(ml_dtypes=ml_dtypes), (*batch, *tile.shape))
    if tile.nbytes < tile.size:
        source = tiles.unpack_nibbles(source)
    tiles.copy(tile.boxes, source, matrix, to_storage=False)
    return _arrays.deliver(matrix, out)
