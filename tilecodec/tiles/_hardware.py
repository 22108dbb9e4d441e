"""Tile types, the memories that they live in, and how much those hold."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from tilecodec._data_types import member_of
from tilecodec._errors import Error

TILE_ALIGNMENT = 32
#: CANN's name for Nz as a device stores it: padded to whole blocks, with 4-bit values packed.
DEVICE_FORMAT = "FRACTAL_NZ"
#: The rows of a block in that format. Its columns are called C0, and these can be chosen by name.
NZ_ROWS, NZ_WIDTHS = 16, (2, 4, 8, 16, 32)
#: By the name of each of CANN's formats, its C0 unless that follows from the dtype.
DEVICE_FORMATS = {DEVICE_FORMAT: None} | {f"{DEVICE_FORMAT}_C0_{c0}": c0 for c0 in NZ_WIDTHS}

# architecture: (arch numbers, KiB for each tile type in order). 0 means no such buffer.
_ARCHITECTURES = {
    "A2A3": ((2201,), (192, 512, 64, 64, 128, 1, 2, 0, 0)),
    "A5": ((3101, 3510), (256, 512, 64, 64, 256, 4, 4, 4, 4)),
    "A6": ((9201,), (256, 512, 64, 64, 256, 4, 4, 4, 4)),
    "KIRIN9030": ((3113,), (128, 512, 32, 32, 64, 1, 7, 0, 0)),
    "KIRINX90": ((3003,), (128, 1024, 64, 64, 128, 1, 6, 0, 0)),
    "KIRINDEV0000": ((5101,), (128, 1536, 0, 128, 0, 1, 0, 0, 0)),
}
ARCHITECTURES = tuple(_ARCHITECTURES)

_BUFFERS = (
    "UB",
    "L1",
    "L0A",
    "L0B",
    "L0C",
    "bias table",
    "FBuffer",
    "scale area of L0A",
    "scale area of L0B",
    None,
)
_SPACES = ("ubuf", "cbuf", "ca", "cb", "cc", "biasbuf", "fbuf", "ca", "cb", None)


def architecture_named(architecture: str | int) -> str:
    for name, (numbers, _) in _ARCHITECTURES.items():
        if str(architecture).upper() in (name, *map(str, numbers)):
            return name
    names = ", ".join(ARCHITECTURES)
    raise Error(f"architecture: {architecture!r} is not one of {names}, or the number of one")


class Handle(NamedTuple):
    """How a tile refers to its data: `kind` is "pointer", "element" or "uint64"."""

    kind: str
    address_space: str | None


class TileType(IntEnum):
    """What a tile is for, which decides the on-chip buffer that holds it. `Vec` is for the vector
    unit. `Mat`, `Left`, `Right` and `Acc` are a matrix product's staged input, its two operands and
    its accumulator."""

    Vec = 0
    Mat = 1
    Left = 2
    Right = 3
    Acc = 4
    Bias = 5
    Scaling = 6
    ScaleLeft = 7
    ScaleRight = 8
    Ctrl = 9

    @property
    def buffer(self) -> str | None:
        """The name of that buffer, such as "UB" or "L0A"; None for `Ctrl`."""
        return _BUFFERS[self]

    def address_space(self, *, c220_cube: bool = False) -> str | None:
        """The qualifier of a pointer to it, such as "ubuf". `Bias` has one only in a build for the
        C220 cube core, and `Ctrl` never."""
        return None if self is TileType.Bias and not c220_cube else _SPACES[self]

    def handle(self, *, c220_cube: bool = False, automatic: bool = False) -> Handle:
        """How the generated code refers to such a tile's data. `automatic` stands for a build with
        automatic placement (`__PTO_AUTO__`)."""
        space = self.address_space(c220_cube=c220_cube)
        return Handle("uint64" if space is None else "element" if automatic else "pointer", space)

    def capacity(self, architecture: str | int) -> int:
        """The default size of its buffer in bytes; 0 if the chip has none."""
        _, sizes = _ARCHITECTURES[architecture_named(architecture)]
        if self is TileType.Ctrl:
            raise Error("a Ctrl tile has no buffer, and so no capacity")
        return sizes[self] * 1024


class Hardware(IntEnum):
    """The memory that a tile tensor lives in: global memory (`GM`), or a buffer on the chip. `MAX`
    is neither a memory nor the largest value."""

    GM = 0
    UB = 1
    L1 = 2
    L0A = 3
    L0B = 4
    L0C = 5
    BIAS = 6
    FIXBUF = 7
    MAX = 8
    L0A_MX = 9
    L0B_MX = 10


class BLayout(IntEnum):
    """The order of a tile's blocks, or of its elements if it has no blocks."""

    RowMajor = 0
    ColMajor = 1


class SLayout(IntEnum):
    """The order of the elements in a block."""

    NoneBox = 0
    RowMajor = 1
    ColMajor = 2


_NAMES = {(0, 0): "ND", (1, 0): "DN", (0, 1): "Zz", (1, 1): "Nz", (0, 2): "Zn", (1, 2): "Nn"}
_CUSTOMARY = {"NZ": "Nz", "ZN": "Zn", "ZZ": "Zz"} | dict.fromkeys(DEVICE_FORMATS, "Nz")


def layout_name(b_layout: int, s_layout: int) -> str:
    """PyPTO's name for a pair, which is "Unknown" for values that it does not define."""
    return _NAMES.get((b_layout, s_layout), "Unknown")


def parse_layout_name(name: str) -> tuple[BLayout, SLayout]:
    """Takes PyPTO's names, and the customary NZ, ZN and ZZ, and CANN's FRACTAL_NZ formats."""
    if name in ("zN", "nZ"):
        raise Error(
            f"the layout {name} is ambiguous: some Ascend material writes the inner order first "
            f"and means {name[::-1]}, while ignoring case would give {name.capitalize()}, its "
            "transpose. Write Nz for blocks by column and elements by row, or Zn for the reverse"
        )
    for (b_layout, s_layout), known in _NAMES.items():
        if known == _CUSTOMARY.get(name, name):
            return member_of(BLayout, b_layout), member_of(SLayout, s_layout)
    names = ", ".join((*_NAMES.values(), *_CUSTOMARY))
    raise Error(f"the layout {name!r} is not one of {names}; case matters")
