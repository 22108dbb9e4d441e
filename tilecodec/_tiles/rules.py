"""The shape of a tile's boxes, and which tiles are legal."""

from __future__ import annotations

from tilecodec._data_types import DataType
from tilecodec._tiles.hardware import TILE_ALIGNMENT, TileType

_FRACTALS = (32, 512, 1024)


def box_shape(layout: str, dtype: DataType, fractal: int) -> tuple[int, int]:
    by_row, per_line = layout in ("Zz", "Nz"), TILE_ALIGNMENT // dtype.bytes
    if fractal == 1024:
        return 16, 16
    if fractal == 32:
        return (16, 2) if by_row else (2, 16)
    if layout in ("ND", "DN"):
        return 1, 1
    return (16, per_line) if by_row else (per_line, 16)


def broken_rules(
    layout: str, dtype: DataType, rows: int, cols: int, fractal: int, tile_type: TileType
) -> dict[str, str]:
    height, width = box_shape(layout, dtype, fractal)
    rows_waived = tile_type is TileType.Vec or fractal == 32 or rows == 1
    line = {"ND": cols, "DN": rows}.get(layout, 0) * dtype.bytes
    rules = (
        ("extent", rows > 0 and cols > 0, f"{rows} x {cols} is not a positive shape"),
        ("fractal", fractal in _FRACTALS, f"the fractal is {fractal}, not 32, 512 or 1024"),
        (
            "rows",
            rows_waived or rows % height == 0,
            f"{rows} rows are not a multiple of the box's {height}",
        ),
        ("cols", cols % width == 0, f"{cols} columns are not a multiple of the box's {width}"),
        (
            "align",
            line % TILE_ALIGNMENT == 0,
            f"a line of {line} bytes is not a multiple of {TILE_ALIGNMENT}",
        ),
    )
    return {rule: cause for rule, holds, cause in rules if not holds}
