"""Tile layouts, tile tensors and outcast records."""

from tilecodec._data_types import DataType
from tilecodec.tiles._hardware import (
    BLayout,
    Hardware,
    SLayout,
    TileType,
    layout_name,
    parse_layout_name,
)
from tilecodec.tiles._layout import TileLayout
from tilecodec.tiles._outcasts import (
    OutcastProperty,
    decode_outcasts,
    encode_outcasts,
    format_outcast,
    outcast_dtype,
    parse_outcast,
)
from tilecodec.tiles._tensor import TileInfo, TileTensor

__all__ = [
    "BLayout",
    "DataType",
    "Hardware",
    "OutcastProperty",
    "SLayout",
    "TileInfo",
    "TileLayout",
    "TileTensor",
    "TileType",
    "decode_outcasts",
    "encode_outcasts",
    "format_outcast",
    "layout_name",
    "outcast_dtype",
    "parse_layout_name",
    "parse_outcast",
]
