"""Where the elements of a tile lie in memory, and how the runtime describes a tensor.

`to_nz` and `from_nz` convert a matrix to and from the NPU's format. `TileLayout` maps elements to
offsets and converts tiles of any layout. `TileTensor` computes addresses as PyPTO's generated code
does. An outcast record is the runtime's note of a function's output buffer.
"""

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
from tilecodec.tiles._nz import from_nz, to_nz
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
    "from_nz",
    "layout_name",
    "outcast_dtype",
    "parse_layout_name",
    "parse_outcast",
    "to_nz",
]
