"""Offsets in tiles and tensors, and copies between a matrix and tile storage."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array, at_index, c_array, out_of_range
from tilecodec._native.binding import CData, call, ffi, lib, pointer
from tilecodec._native.threads import call_in_shares


class Blocks(NamedTuple):
    """A tile as a grid of blocks. A layout without blocks has blocks of 1 x 1."""

    rows: int
    cols: int
    block_rows_log2: int
    block_cols_log2: int
    blocks_by_column: bool
    elements_by_column: bool
    width: int


def _bytes_of(array: Array, *, writable: bool = False) -> CData:
    return pointer(array.reshape(-1).view(np.uint8), writable=writable)


def offsets(tile: Blocks, rows: Array, cols: Array, out: Array) -> None:
    """`rows` and `cols` broadcast to the shape of `out`."""
    arguments = [ffi.new("tc_tile *", tile)]
    for axis in (rows, cols):
        varies = axis.size != 1
        values = np.broadcast_to(axis, out.shape) if varies else axis
        arguments += [pointer(c_array(values, np.int64)), varies]

    def explain(_status: int, bad: CData) -> str:
        value = int(ffi.cast("int64_t", bad.actual))
        where = at_index(bad.position, out.shape)
        return out_of_range(("row", "column")[bad.field], value, where, bad.limit)

    call(lib.tc_tile_offsets, *arguments, out.size, pointer(out, writable=True), explain=explain)


def coords(
    tile: Blocks, offsets: Array, rows: Array, cols: Array, explain: Callable[[int], str]
) -> None:
    """`explain` gets the index of an offset that no element has."""
    source = ffi.new("tc_tile *", tile), pointer(offsets), offsets.size
    out = pointer(rows, writable=True), pointer(cols, writable=True)
    call(lib.tc_tile_coords, *source, *out, explain=lambda _, bad: explain(bad.position))


def copy(
    tile: Blocks, matrices: Array, storage: Array, *, to_storage: bool, threads: int | None
) -> None:
    """The last two axes of `matrices` can be shorter than the tile's, which is then padded."""
    n_tiles = storage.nbytes // (tile.rows * tile.cols * tile.width)
    arrays = _bytes_of(matrices, writable=not to_storage), _bytes_of(storage, writable=to_storage)
    arguments = ffi.new("tc_tile *", tile), *matrices.shape[-2:], to_storage, *arrays, n_tiles
    call_in_shares(lib.tc_tile_copy, *arguments, nbytes=storage.nbytes, threads=threads)


def pack_nibbles(codes: Array, out: Array) -> None:
    """No code is above 15."""
    lib.tc_nibbles_pack(pointer(codes), out.nbytes, _bytes_of(out, writable=True))


def unpack_nibbles(packed: Array) -> Array:
    codes = np.empty(2 * packed.nbytes, np.uint8)
    lib.tc_nibbles_unpack(_bytes_of(packed), packed.nbytes, pointer(codes, writable=True))
    return codes


def add_scaled(sums: Array, terms: Array, factor: int) -> None:
    """`sums += terms * factor`, modulo 2^64."""
    values = c_array(np.broadcast_to(terms, sums.shape), np.uint64)
    lib.tc_add_scaled(pointer(sums, writable=True), pointer(values), factor % 2**64, sums.size)
