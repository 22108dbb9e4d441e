"""The shape of a tile's blocks, and which tiles are legal."""

from __future__ import annotations

from tilecodec._data_types import DataType
from tilecodec.tiles._hardware import NZ_ROWS, NZ_WIDTHS, TILE_ALIGNMENT, TileType

_FRACTALS = (32, 512, 1024)

#: Types that a device stores two to a byte. pto-isa's reference does so only for FP4.
FP4_TYPES = (DataType.FP4_E2M1, DataType.FP4_E1M2)
PACKABLE = (DataType.INT4, *FP4_TYPES)


def usual_fractal(layout: str, dtype: DataType, tile_type: TileType) -> int:
    """The chip's. A layout without blocks has no use for another."""
    if layout in ("ND", "DN"):
        return 512
    if dtype is DataType.FP8E8M0 or tile_type in (TileType.ScaleLeft, TileType.ScaleRight):
        return 32
    return 1024 if tile_type is TileType.Acc else 512


def block_shape(
    layout: str, dtype: DataType, fractal: int, packed: bool, c0: int | None
) -> tuple[int, int]:
    if c0 and c0 in NZ_WIDTHS and layout == "Nz":
        return NZ_ROWS, c0
    by_row, per_line = layout in ("Zz", "Nz"), TILE_ALIGNMENT // dtype.bytes * (2 if packed else 1)
    if fractal == 1024:
        return 16, 16
    if fractal == 32:
        return (16, 2) if by_row else (2, 16)
    if layout in ("ND", "DN"):
        return 1, 1
    return (16, per_line) if by_row else (per_line, 16)


def broken_rules(
    layout: str,
    dtype: DataType,
    rows: int,
    cols: int,
    fractal: int,
    tile_type: TileType,
    padded: bool,
    packed: bool,
    c0: int | None,
) -> dict[str, str]:
    height, width = block_shape(layout, dtype, fractal, packed, c0)
    rows_waived = padded or tile_type is TileType.Vec or fractal == 32 or rows == 1
    line = {"ND": cols, "DN": rows}.get(layout, 0) * dtype.bytes
    line_bytes = -(-line // 2) if packed else line
    rules = (
        ("extent", rows > 0 and cols > 0, f"{rows} x {cols} is not a positive shape"),
        ("fractal", fractal in _FRACTALS, f"the fractal is {fractal}, not 32, 512 or 1024"),
        (
            "rows",
            rows_waived or rows % height == 0,
            f"{rows} rows are not a multiple of the block's {height}",
        ),
        (
            "cols",
            padded or cols % width == 0,
            f"{cols} columns are not a multiple of the block's {width}",
        ),
        (
            "align",
            line % (TILE_ALIGNMENT * (2 if packed else 1)) == 0,
            f"a line of {line_bytes} bytes is not a multiple of {TILE_ALIGNMENT}",
        ),
        ("padded", not padded or layout not in ("ND", "DN"), f"{layout} has no blocks to fill up"),
        ("packed", not packed or dtype in PACKABLE, "only INT4 and FP4 have a packed form"),
        (
            "c0",
            c0 is None or (layout == "Nz" and c0 in NZ_WIDTHS),
            "only Nz has a C0, which is 2, 4, 8, 16 or 32",
        ),
    )
    return {rule: cause for rule, holds, cause in rules if not holds}
