"""Converts a matrix to and from CANN's format FRACTAL_NZ in one call."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._native import tiles
from tilecodec.tiles._elements import bits_of, like_given
from tilecodec.tiles._hardware import NZ_ROWS, NZ_WIDTHS, TILE_ALIGNMENT
from tilecodec.tiles._shapes import meaning_as_nz, nz_shape

if TYPE_CHECKING:
    from typing import Protocol

    class _TorchTensor(Protocol):
        def detach(self) -> Any: ...

    Tensor = TypeVar("Tensor", bound=_TorchTensor)

#: ml_dtypes gives each of these values a byte, and a device half of one.
_FOUR_BIT_TYPES = ("int4", "uint4", "float4_e2m1fn")


def _usual_c0(dtype: np.dtype[Any]) -> int:
    return 2 * TILE_ALIGNMENT if dtype.name in _FOUR_BIT_TYPES else TILE_ALIGNMENT // dtype.itemsize


def _require_c0(c0: object, dtype: np.dtype[Any], subject: str) -> None:
    allowed = sorted({*NZ_WIDTHS, _usual_c0(dtype)})
    if not isinstance(c0, (int, np.integer)) or c0 not in allowed:
        raise Error(f"{subject} is {c0!r}, and C0 must be one of {', '.join(map(str, allowed))}")


def _copy(matrix: Array, stored: Array, *, to_storage: bool, threads: int | None) -> None:
    if not matrix.size:
        return
    block_cols, block_rows, _, c0 = stored.shape[-4:]
    sizes = block_rows * NZ_ROWS, block_cols * c0, NZ_ROWS.bit_length() - 1, c0.bit_length() - 1
    blocks = tiles.Blocks(
        *sizes, blocks_by_column=True, elements_by_column=False, width=matrix.itemsize
    )
    tiles.copy(blocks, matrix, stored, to_storage=to_storage, threads=threads)


@overload
def to_nz(matrix: Tensor, c0: int | None = None, *, threads: int | None = None) -> Tensor: ...
@overload
def to_nz(matrix: ArrayLike, c0: int | None = None, *, threads: int | None = None) -> Array: ...
def to_nz(matrix: Any, c0: int | None = None, *, threads: int | None = None) -> Any:
    """Returns a matrix of shape (..., R, C) in CANN's format FRACTAL_NZ, padded with zeros.

    That is an array of shape (..., ceil(C / c0), ceil(R / 16), 16, c0). By default `c0` is the
    number of elements in 32 bytes. Give another for a format such as FRACTAL_NZ_C0_16.

    The result has the dtype of `matrix`, so a 4-bit type of ml_dtypes still takes a byte for each
    value. A torch tensor on the CPU gives a torch tensor.
    """
    source = bits_of(matrix, "matrix")
    if source.ndim < 2:
        raise Error(f"matrix: its shape is {source.shape}, and it needs rows and columns")
    c0 = _usual_c0(source.dtype) if c0 is None else c0
    _require_c0(c0, source.dtype, "c0: it")
    stored = np.empty((*source.shape[:-2], *nz_shape(source.shape[-2:], int(c0))), source.dtype)
    _copy(_arrays.c_array(source, source.dtype), stored, to_storage=True, threads=threads)
    return like_given(stored, matrix)


def _matrix_shape(shape: Sequence[int], leading: tuple[int, ...]) -> tuple[int, ...]:
    """`shape` may repeat the leading axes."""
    try:
        extents = tuple(map(operator.index, shape))
    except TypeError:
        extents = ()
    if len(extents) < 2 or min(extents) < 0:
        raise Error(f"shape: {shape!r} is not a number of rows and a number of columns")
    if extents[:-2] not in ((), leading):
        raise Error(f"shape: it begins with {extents[:-2]}, and the array begins with {leading}")
    return extents[-2:]


@overload
def from_nz(stored: Tensor, shape: Sequence[int], *, threads: int | None = None) -> Tensor: ...
@overload
def from_nz(stored: ArrayLike, shape: Sequence[int], *, threads: int | None = None) -> Array: ...
def from_nz(stored: Any, shape: Sequence[int], *, threads: int | None = None) -> Any:
    """Returns the matrix that an array holds in CANN's format FRACTAL_NZ, as `to_nz` gives it.

    `shape` is the matrix's rows and columns, which the padding hides. The dtype, C0 and any leading
    axes are taken from `stored`. A torch tensor on the CPU gives a torch tensor.
    """
    source = bits_of(stored, "stored")
    if source.ndim < 4 or source.shape[-2] != NZ_ROWS:
        raise Error(
            f"stored: its shape is {source.shape}, and that of FRACTAL_NZ ends in "
            "(ceil(C / C0), ceil(R / 16), 16, C0). For a flat dump, use `TileLayout.unpack`"
        )
    leading, c0 = source.shape[:-4], source.shape[-1]
    _require_c0(c0, source.dtype, "stored: its last axis")
    wanted = _matrix_shape(shape, leading)
    if source.shape[-4:] != nz_shape(wanted, c0):
        raise Error(
            f"stored: its shape is {source.shape}, and a matrix of {wanted[0]} x {wanted[1]} would "
            f"end in {nz_shape(wanted, c0)}. {meaning_as_nz(source.shape, wanted)}"
        )
    matrix = np.empty((*leading, *wanted), source.dtype)
    _copy(matrix, _arrays.c_array(source, source.dtype), to_storage=False, threads=threads)
    return like_given(matrix, stored)
