"""PyPTO's tile tensors, and the addresses in them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tilecodec import _arrays
from tilecodec._data_types import DataType, DataTypeLike, member_of
from tilecodec._errors import Error
from tilecodec._native.tiles import add_scaled
from tilecodec.tiles._hardware import Hardware

_AXES, _MAX_RANK = 5, 6
_KINDS = ("local", "static", "dynamic", "gm")

HardwareLike = Hardware | str | int


class TileInfo(NamedTuple):
    """A tile's shape in five axes, padded with 1: `tile0`, `tile1`, `tile2`, and then its rows
    `tileH` and its columns `tileW`."""

    tile0: int
    tile1: int
    tile2: int
    tileH: int
    tileW: int


def _five(values: Sequence[Any], pad: int) -> tuple[Any, ...]:
    return (*[pad] * _AXES, *values)[-_AXES:]


def _dense_strides(tile: Sequence[int]) -> tuple[int, ...]:
    sizes = _arrays.as_int_tuple(tile, "tile", _arrays.MAX_WORD)
    return tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))


@dataclass(frozen=True, repr=False)
class TileTensor:
    """A tensor as PyPTO's generated code addresses it. Make one with `local`, `static`, `dynamic`
    or `gm`; `kind` says which.

    It has elements of `dtype` at `addr` in the memory `hardware`, with a `shape` and a `stride`.
    `tile` is the shape of its allocation, if it has one.

    PyPTO sees every tensor in five axes. As there, a tensor of rank 6 loses its first axis, sums
    wrap at 2**64, and offsets are not checked against the shape. Offsets broadcast, and give
    uint64.
    """

    kind: str
    dtype: DataType
    hardware: Hardware
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    tile: tuple[int, ...] | None = None
    addr: int = 0

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise Error(f"kind: {self.kind!r} is not one of {', '.join(_KINDS)}")
        lists = {
            name: _arrays.as_int_tuple(values, name, _arrays.MAX_WORD)
            for name in ("shape", "stride", "tile")
            if (values := getattr(self, name)) is not None
        }
        ranks = {len(values) for values in lists.values()}
        if len(ranks) != 1 or not 1 <= ranks.pop() <= _MAX_RANK:
            raise Error(f"the lists must have one rank, from 1 to {_MAX_RANK}: {lists}")
        vars(self).update(
            lists,
            dtype=DataType.parse(self.dtype),
            hardware=member_of(Hardware, self.hardware),
            addr=_arrays.as_int(self.addr, "addr", _arrays.MAX_WORD),
        )
        if self.hardware is Hardware.MAX:
            raise Error("hardware: MAX is not a memory")

    @classmethod
    def _make(cls, *fields: Any) -> TileTensor:
        return cls(*fields)

    @classmethod
    def local(
        cls,
        dtype: DataTypeLike,
        shape: Sequence[int],
        tile: Sequence[int],
        *,
        addr: int = 0,
        hardware: HardwareLike = "UB",
    ) -> TileTensor:
        """A shape known at run time, in an allocation of shape `tile`, which gives the strides."""
        return cls._make("local", dtype, hardware, shape, _dense_strides(tile), tile, addr)

    @classmethod
    def static(
        cls,
        dtype: DataTypeLike,
        shape: Sequence[int],
        tile: Sequence[int],
        *,
        addr: int = 0,
        hardware: HardwareLike = "UB",
    ) -> TileTensor:
        """Like `local`, with a shape known at compile time."""
        return replace(cls.local(dtype, shape, tile, addr=addr, hardware=hardware), kind="static")

    @classmethod
    def dynamic(
        cls,
        dtype: DataTypeLike,
        shape: Sequence[int],
        stride: Sequence[int],
        *,
        addr: int = 0,
        hardware: HardwareLike = "UB",
    ) -> TileTensor:
        """A shape and strides that are both known at run time."""
        return cls._make("dynamic", dtype, hardware, shape, stride, None, addr)

    @classmethod
    def gm(
        cls,
        dtype: DataTypeLike,
        shape: Sequence[int],
        stride: Sequence[int] | None = None,
        *,
        addr: int = 0,
    ) -> TileTensor:
        """A dynamic layout in global memory. The strides are dense unless given."""
        strides = _dense_strides(shape) if stride is None else stride
        return cls._make("gm", dtype, "GM", shape, strides, None, addr)

    def __repr__(self) -> str:
        return (
            f"<TileTensor {self.kind} {self.dtype.name} {list(self.shape)} in "
            f"{self.hardware.name} at {self.addr:#x}>"
        )

    def at(self, addr: int) -> TileTensor:
        """The same tensor at another address."""
        return replace(self, addr=addr)

    @property
    def is_static(self) -> bool:
        """Whether its shape is known at compile time."""
        return self.kind == "static"

    @property
    def shape5(self) -> tuple[int, ...]:
        """Its shape in five axes, padded in front with 1."""
        return _five(self.shape, 1)

    @property
    def stride5(self) -> tuple[int, ...]:
        """Its strides in five axes, padded in front with 0."""
        return _five(self.stride, 0)

    def _tile5(self, pad: int) -> tuple[int, ...]:
        if self.tile is None:
            raise Error(f"a {self.kind} layout has no tile shape")
        return _five(self.tile, pad)

    @property
    def tile_info(self) -> TileInfo:
        """Its `tile` in five axes, padded with 1. Only for `local` and `static`."""
        return TileInfo(*self._tile5(1))

    @property
    def layout_tile5(self) -> tuple[int, ...]:
        """The same, padded with 0, as PyPTO's layout object gives it."""
        return self._tile5(0)

    @staticmethod
    def coord5(coord: Sequence[Any]) -> tuple[Any, ...]:
        """A coordinate in five axes, padded in front with 0."""
        return _five(coord, 0)

    def _sum(self, base: int, offsets: Sequence[Any], scale: int = 1) -> Any:
        terms = {f"offset {axis}": offset for axis, offset in enumerate(offsets)}
        for name, offset in terms.items():
            terms[name] = _arrays.checked_array(offset, name, _arrays.MAX_WORD, np.uint64)
        sums = np.full(_arrays.broadcast_shape(terms), base, np.uint64)
        for term, stride in zip(terms.values(), self.stride5, strict=False):
            if stride and term.any():
                add_scaled(sums, term, stride * scale)
        return int(sums) if all(map(_arrays.is_scalar, offsets)) else sums

    def linear_address(self, o0: Any = 0, o1: Any = 0, o2: Any = 0) -> Any:
        """The byte address of a plane. The offsets index the first three of the five axes."""
        if self.hardware is Hardware.GM:
            raise Error("a tensor in GM has no linear address; use element_offset")
        return self._sum(self.addr, (o0, o1, o2), self.dtype.bytes)

    def plane_offset(self, o0: Any = 0, o1: Any = 0, o2: Any = 0) -> Any:
        """Elements from the start to a plane."""
        return self._sum(0, (o0, o1, o2))

    def row_offset(self, o0: Any = 0, o1: Any = 0, o2: Any = 0, o3: Any = 0) -> Any:
        """Elements from the start to a row."""
        return self._sum(0, (o0, o1, o2, o3))

    def element_offset(self, *coord: Any) -> Any:
        """Elements from the start to an element. Give a coordinate per axis, or all five."""
        if len(coord) not in (len(self.shape), _AXES):
            raise Error(f"{len(coord)} coordinates for a tensor of rank {len(self.shape)}")
        return self._sum(0, self.coord5(coord))
