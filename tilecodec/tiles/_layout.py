"""Where each element of a tile is stored."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from tilecodec import _arrays
from tilecodec._arrays import Array, Integer, Integers
from tilecodec._data_types import DataType, DataTypeLike, member_of
from tilecodec._errors import Error
from tilecodec._native import tiles
from tilecodec.tiles import (
    _forms as forms,
    _hardware as hardware,
    _packing as packing,
    _rules as rules,
)
from tilecodec.tiles._hardware import BLayout, SLayout, TileType, layout_name, parse_layout_name

_INT64 = np.dtype(np.int64)
_MAX_EXTENT = 2**31 - 1


class _Facts(NamedTuple):
    """The fields of a `TileLayout`."""

    layout: str
    dtype: DataType
    rows: int
    cols: int
    fractal: int
    tile_type: TileType
    padded: bool | None
    packed: bool | None
    c0: int | None

    def broken_rules(self) -> dict[str, str]:
        return rules.broken_rules(*self[:6], bool(self.padded), bool(self.packed), self.c0)


def _facts_of(
    layout: str | tuple[int, int],
    dtype: DataTypeLike,
    rows: int,
    cols: int,
    fractal: int | None,
    tile_type: TileType | str | int,
    padded: bool | None,
    packed: bool | None,
    c0: int | None,
) -> _Facts:
    given = layout if isinstance(layout, str) else layout_name(*layout)
    name = layout_name(*parse_layout_name(given))
    kind, role = DataType.parse(dtype), member_of(TileType, tile_type)
    fractal = rules.usual_fractal(name, kind, role) if fractal is None else fractal
    try:
        numbers = operator.index(rows), operator.index(cols), operator.index(fractal)
    except TypeError:
        raise Error(
            f"rows, cols and fractal must be integers, not {rows!r}, {cols!r} and {fractal!r}"
        ) from None
    c0 = None if c0 is None else _arrays.as_int(c0, "c0", _MAX_EXTENT)
    if given in hardware.DEVICE_FORMATS:
        named = hardware.DEVICE_FORMATS[given]
        if named and c0 not in (None, named):
            raise Error(f"c0: it is {c0}, but the layout is {given}")
        c0 = named or c0
        padded = True if padded is None else padded
        packed = True if packed is None and kind in rules.PACKABLE else packed
    padded, packed = (None if flag is None else bool(flag) for flag in (padded, packed))
    return _Facts(name, kind, *numbers, role, padded, packed, c0)


def _signed(values: Any, name: str, limit: int) -> Array:
    """int64 values. Those that have this dtype already are left for the C core to check."""
    array = _arrays.integer_array(values, name)
    return array if array.dtype == _INT64 else _arrays.checked_array(array, name, limit, _INT64)


@dataclass(frozen=True, init=False, repr=False)
class TileLayout:
    """Where each element of a tile of `rows` x `cols` lies in memory. Offsets count elements.

    `layout` is a name such as "Nz", or a pair of a `BLayout` and an `SLayout`. `dtype` and
    `tile_type` take names too, and `dtype` also a dtype of NumPy or torch. A layout other than ND
    and DN stores the tile in blocks, whose size is the `fractal`. That is by default the chip's for
    the dtype and the tile type.

    A `padded` tile is any matrix, stored in whole blocks as FRACTAL_NZ is. A `packed` one has 4-bit
    values as on a device: two to a byte, and 64 to a line of a block. False chooses the form of
    pto-isa's CPU reference. So does None, but data that also fits the other form is then refused.

    `c0` gives the blocks of Nz so many columns, whatever the dtype. The names of CANN's formats set
    all of these: "FRACTAL_NZ", and for a `c0` of 16, "FRACTAL_NZ_C0_16".

    `pack` and `unpack` never convert values. They also take void arrays, which is how NumPy loads a
    saved BF16 or FP8, and torch tensors on the CPU.
    """

    layout: str
    dtype: DataType
    rows: int
    cols: int
    fractal: int
    tile_type: TileType
    padded: bool | None = None
    packed: bool | None = None
    c0: int | None = None

    def __init__(
        self,
        layout: str | tuple[int, int],
        dtype: DataTypeLike,
        rows: int,
        cols: int,
        fractal: int | None = None,
        tile_type: TileType | str | int = "Vec",
        *,
        padded: bool | None = None,
        packed: bool | None = None,
        c0: int | None = None,
    ) -> None:
        facts = _facts_of(layout, dtype, rows, cols, fractal, tile_type, padded, packed, c0)
        vars(self).update(facts._asdict())
        if broken := facts.broken_rules():
            causes = "; ".join(f"'{rule}': {cause}" for rule, cause in broken.items())
            if broken.keys() <= {"rows", "cols"} and self.s_layout is not SLayout.NoneBox:
                causes += f". {forms.IF_PADDED}"
            raise Error(
                f"illegal {self.layout} tile of {self.dtype.name}: it breaks the rule {causes}"
            )
        if max(self.stored_shape) > _MAX_EXTENT or self.size >= 2**56:
            raise Error(f"a tile of {self.rows} x {self.cols} is too large to address")

    @staticmethod
    def broken_rules(
        layout: str | tuple[int, int],
        dtype: DataTypeLike,
        rows: int,
        cols: int,
        fractal: int | None = None,
        tile_type: TileType | str | int = "Vec",
        *,
        padded: bool | None = None,
        packed: bool | None = None,
        c0: int | None = None,
    ) -> dict[str, str]:
        """Each rule that such a tile would break, with the cause. Empty for a legal tile."""
        facts = _facts_of(layout, dtype, rows, cols, fractal, tile_type, padded, packed, c0)
        return facts.broken_rules()

    def __repr__(self) -> str:
        flags = {"padded": self.padded, "packed": self.packed, "c0": self.c0}
        form = "".join(f", {name}={flag}" for name, flag in flags.items() if flag is not None)
        return (
            f"TileLayout({self.layout!r}, {self.dtype.name!r}, {self.rows}, {self.cols}, "
            f"fractal={self.fractal}, tile_type={self.tile_type.name!r}{form})"
        )

    @property
    def b_layout(self) -> BLayout:
        """The order of its blocks."""
        return parse_layout_name(self.layout)[0]

    @property
    def s_layout(self) -> SLayout:
        """The order of the elements in a block."""
        return parse_layout_name(self.layout)[1]

    @property
    def shape(self) -> tuple[int, int]:
        """Its rows and columns."""
        return self.rows, self.cols

    @property
    def box(self) -> tuple[int, int]:
        """The rows and columns of one block. pto-isa calls a block a box."""
        return rules.block_shape(self.layout, self.dtype, self.fractal, bool(self.packed), self.c0)

    @property
    def _in_whole_blocks(self) -> tuple[int, int]:
        height, width = (1, 1) if self.s_layout is SLayout.NoneBox else self.box
        return -(-self.rows // height) * height, -(-self.cols // width) * width

    @cached_property
    def stored_shape(self) -> tuple[int, int]:
        """Its shape with the padding."""
        return self._in_whole_blocks if self.padded else self.shape

    @property
    def size(self) -> int:
        """The elements in its storage."""
        return math.prod(self.stored_shape)

    @property
    def nbytes(self) -> int:
        """The bytes of its storage."""
        is_halved = self.packed or self.dtype in rules.FP4_TYPES
        return self.size // 2 if is_halved else self.size * self.dtype.bytes

    @property
    def is_ragged(self) -> bool:
        """Whether its last row of blocks is incomplete."""
        return self.stored_shape != self._in_whole_blocks

    @property
    def is_permutation(self) -> bool:
        """Whether its offsets are exactly 0 to `size - 1`, padding included, as `pack` needs."""
        is_one_column = self.layout == "Zz" and self.cols == self.box[1]
        return not self.is_ragged or self.layout == "Nz" or is_one_column

    def fits(self, architecture: str | int, address: int = 0) -> bool:
        """Whether a device build accepts the tile at this byte address of its buffer."""
        start = _arrays.as_int(address, "address", _arrays.MAX_WORD)
        end = start + (self.nbytes if self.packed else self.size * self.dtype.bytes)
        is_aligned = start % hardware.TILE_ALIGNMENT == 0
        return is_aligned and end <= self.tile_type.capacity(architecture)

    def _describe(self, rows: int) -> tiles.Blocks:
        by_column, has_blocks = (
            self.b_layout is BLayout.ColMajor,
            self.s_layout is not SLayout.NoneBox,
        )
        height, width = self.box if has_blocks else (1, 1)
        elements_by_column = self.s_layout is SLayout.ColMajor if has_blocks else by_column
        block_log2 = height.bit_length() - 1, width.bit_length() - 1
        orders = by_column, elements_by_column
        return tiles.Blocks(rows, self.stored_shape[1], *block_log2, *orders, self.dtype.bytes)

    @cached_property
    def _blocks(self) -> tiles.Blocks:
        return self._describe(self.stored_shape[0])

    @overload
    def offsets(self, r: Integer, c: Integer, *, out: None = None) -> int: ...  # type: ignore[overload-overlap]
    @overload
    def offsets(
        self, r: Integers, c: Integers, *, out: Array | None = None
    ) -> NDArray[np.int64]: ...
    def offsets(self, r: Integers, c: Integers, *, out: Array | None = None) -> Any:
        """The offsets of elements, as int64. `r` and `c` broadcast; integers give an integer."""
        rows, cols = _signed(r, "row", self.rows - 1), _signed(c, "column", self.cols - 1)
        if self.padded:  # the C core would accept a place in the padding
            _arrays.check_range(rows, "row", self.rows - 1)
            _arrays.check_range(cols, "column", self.cols - 1)
        shape = _arrays.broadcast_shape({"row": rows, "column": cols})
        result = _arrays.output_for(out, "out", _INT64, shape)
        tiles.offsets(self._blocks, rows, cols, result)
        if out is None and _arrays.is_scalar(r) and _arrays.is_scalar(c):
            return int(result)
        return _arrays.deliver(result, out)

    def device_offsets(self, r: Any, c: Any) -> Any:
        """The offsets by which the chip prints a tile. They differ only for ragged Nz tiles."""
        if self.layout == "Nn":
            raise Error("the device's offset function does not define the layout Nn")
        offsets = self.offsets(r, c)
        if self.layout != "Nz" or self.padded:
            return offsets
        height, width = self.box
        shifted = offsets - np.asarray(c, _INT64) // width * (self.rows % height * width)
        return int(shifted) if isinstance(offsets, int) else shifted

    @overload
    def coords(self, offsets: Integer, *, out: None = None) -> tuple[int, int]: ...  # type: ignore[overload-overlap]
    @overload
    def coords(
        self, offsets: Integers, *, out: tuple[Array, Array] | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
    def coords(
        self, offsets: Integers, *, out: tuple[Array, Array] | None = None
    ) -> tuple[Any, Any]:
        """The rows and the columns of the elements at these offsets."""
        if self.layout == "Nn" and self.is_ragged and self.cols > self.box[1]:
            raise Error(
                f"{self!r} is ragged, so its columns of blocks overlap and an offset can stand for "
                "two elements"
            )
        array = _arrays.c_array(_signed(offsets, "offset", 2**63 - 1), _INT64)
        rows, cols = (
            _arrays.output_for(target, "out", _INT64, array.shape) for target in out or (None, None)
        )
        # One column of blocks is stored the same way with its last block filled up.
        is_filled_up = self.padded or (self.layout == "Nn" and self.is_ragged)
        n_rows = self._in_whole_blocks[0] if is_filled_up else self.rows
        tiles.coords(self._describe(n_rows), array, rows, cols, partial(self._no_element, array))
        if is_filled_up and (is_outside := (rows >= self.rows) | (cols >= self.cols)).any():
            raise Error(self._no_element(array, int(np.argmax(is_outside))))
        if out is None:
            return (int(rows), int(cols)) if _arrays.is_scalar(offsets) else (rows, cols)
        return _arrays.deliver(rows, out[0]), _arrays.deliver(cols, out[1])

    def _no_element(self, offsets: Array, index: int) -> str:
        return (
            f"offset: no element of the {self.rows} x {self.cols} tile is at "
            f"{offsets.flat[index]}{_arrays.at_index(index, offsets.shape)}"
        )

    def _other_forms(self) -> Iterator[forms.OtherForm]:
        """The legal ones that nothing rules out, and that store the matrix differently."""
        facts = _Facts(*(getattr(self, name) for name in _Facts._fields))
        choices = ([False, True] if flag is None else [flag] for flag in (self.padded, self.packed))
        seen = {self._arrangement}
        for padded, packed in product(*choices):
            if facts._replace(padded=padded, packed=packed).broken_rules():
                continue
            other = TileLayout(*facts[:6], padded=padded, packed=packed, c0=self.c0)
            if other.is_permutation and other._arrangement not in seen:
                seen.add(other._arrangement)
                added = padded and not self.padded, packed and not self.packed
                yield forms.OtherForm(other.nbytes, *added)

    @property
    def _arrangement(self) -> tuple[object, ...]:
        return self.stored_shape, self.nbytes, self.box

    @cached_property
    def _storage(self) -> forms.Storage:
        if not self.is_permutation:
            raise Error(
                f"{self!r} is ragged, so its offsets are not a permutation and it cannot be "
                f"packed or unpacked. {forms.IF_PADDED}"
            )
        sizes = self.shape, self.stored_shape, self.size, self.nbytes
        return forms.Storage(self._blocks, self.dtype, *sizes, tuple(self._other_forms()))

    def pack(self, matrix: Any, *, out: Array | None = None, threads: int | None = None) -> Array:
        """Tile storage of shape (..., size) for a matrix, or a batch, of shape (..., rows, cols).

        An FP4 matrix has one code from 0 to 15 per byte, and its storage is (..., nbytes) bytes.
        So is that of packed INT4. Padding is zero.
        """
        return packing.pack(self._storage, matrix, out, threads)

    def unpack(
        self,
        buffer: Any,
        *,
        out: Array | None = None,
        ml_dtypes: bool = False,
        threads: int | None = None,
    ) -> Array:
        """The matrix in tile storage, given as bytes or as elements. Several tiles give a batch.

        An array whose axes are those of another layout or another matrix is refused. Axes before
        those of one tile are kept.

        A type that NumPy lacks comes as unsigned integers, or with `ml_dtypes` as its type.
        Packed INT4 comes as int8.
        """
        return packing.unpack(self._storage, buffer, out, ml_dtypes, threads)
