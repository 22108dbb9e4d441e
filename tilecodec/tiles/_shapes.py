"""What the axes of a stored array say about the tiles in it."""

from __future__ import annotations

import math

from tilecodec._errors import Error
from tilecodec.tiles._forms import Storage
from tilecodec.tiles._hardware import DEVICE_FORMAT, NZ_ROWS, NZ_WIDTHS

Shape = tuple[int, ...]


def nz_shape(shape: Shape, c0: int) -> Shape:
    """Returns the shape that a matrix has in FRACTAL_NZ."""
    rows, cols = shape
    return -(-cols // c0), -(-rows // NZ_ROWS), NZ_ROWS, c0


def meaning_as_nz(stored: Shape, wanted: Shape) -> str:
    """Says which matrix an array of FRACTAL_NZ holds, for one who expected the shape `wanted`."""
    block_cols, block_rows, _, c0 = stored[-4:]
    size = f"up to {block_rows * NZ_ROWS} x {block_cols * c0}"
    meaning = f"As FRACTAL_NZ, its axes mean a matrix of {size}, with C0 = {c0}"
    if stored[-4:] == nz_shape(wanted, c0) and c0 in NZ_WIDTHS:
        return f"{meaning}. That is the layout {DEVICE_FORMAT}_C0_{c0}"
    if stored[-4:] == nz_shape(wanted[::-1], c0):
        return f"{meaning}. It may be transposed: read it as {wanted[1]} x {wanted[0]}"
    return meaning


def _axes_of(tile: Storage) -> Shape:
    """Returns the axes of a tile's storage from the outermost in: two that count its blocks, and
    two inside a block. A layout without blocks has only two."""
    (rows, cols), blocks = tile.stored_shape, tile.blocks
    block = 1 << blocks.block_rows_log2, 1 << blocks.block_cols_log2
    grid = -(-rows // block[0]), cols // block[1]
    outer = grid[::-1] if blocks.blocks_by_column else grid
    return (
        outer
        if block == (1, 1)
        else (*outer, *(block[::-1] if blocks.elements_by_column else block))
    )


def _in_elements(tile: Storage, shape: Shape, itemsize: int) -> Shape:
    """Returns the shape with its last axis counted in elements, or as -1 if those are not whole.
    An array can hold the elements as bytes, or several in each of its items."""
    count, rest = divmod(shape[-1] * itemsize * tile.size, tile.nbytes)
    return *shape[:-1], -1 if rest else count


def leading_axes(tile: Storage, shape: Shape, itemsize: int) -> Shape | None:
    """Returns the axes of an array before those of one tile, or None if no axes are one tile's."""
    if len(shape) < 2:
        return None
    given, axes = _in_elements(tile, shape, itemsize), _axes_of(tile)
    endings = [axes, (tile.size,), tile.stored_shape]
    # The two middle axes can be merged, as in (C1, rows, C0). But four axes that end like a block
    # describe a grid of blocks, and are not a batch of those three.
    if len(axes) == 4 and (len(given) < 4 or given[-2] != axes[2]):
        endings.append((axes[0], tile.size // (axes[0] * axes[3]), axes[3]))
    return next((given[: -len(end)] for end in endings if given[-len(end) :] == end), None)


def require_no_other_shape(tile: Storage, shape: Shape, itemsize: int) -> None:
    """Raises unless an array without `leading_axes` is flat, or is a list of lines or of blocks."""
    if len(shape) < 2 or not math.prod(shape):
        return
    given, axes = _in_elements(tile, shape, itemsize), _axes_of(tile)
    items = [axes[-1:], axes[2:], (math.prod(axes[-2:]),)]
    if given[1:] in items or given[-1] % tile.size == 0:
        return
    is_nz = tile.blocks.blocks_by_column and len(given) >= 4 and given[-2] == NZ_ROWS
    meaning = meaning_as_nz(given, tile.shape) if is_nz and given[-1] > 0 else ""
    causes = (
        f"buffer: its shape is {shape}, but this layout stores {tile.shape[0]} x {tile.shape[1]} "
        f"elements in the shape {axes}",
        meaning or "If its axes mean nothing, flatten it first",
    )
    raise Error(". ".join(causes))
