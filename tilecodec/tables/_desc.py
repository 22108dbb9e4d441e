"""The descriptor of a table: its grid of cells, and the words of a cell."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._errors import Error, excerpt, naming
from tilecodec._native.cells import MAX_CELLS

MAX_TABLE_RANK = 5
MAX_CAPACITY = 255  # a meta word's counts are bytes
_MAX_STORED_RANK = 6  # what a program has room for

_NUMBERS = r"(-?[0-9]{1,20}(?:,-?[0-9]{1,20})*)?"
_COUNT = r"([0-9]{1,10})"
_TEXT = re.compile(
    rf"<{_NUMBERS}>x<{_NUMBERS}>(?:memLayout=\[{_COUNT}\]\{{{_COUNT},{_COUNT},{_COUNT}\}})?"
)


def _joined(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))


def _numbers(text: str | None) -> tuple[int, ...]:
    return tuple(map(int, text.split(","))) if text else ()


@dataclass(frozen=True, repr=False)
class TableDesc:
    """The layout of a cell table, which PyPTO prints as `<16,32> x <8,2> memLayout = [4]{1,0,2}`.

    `cell_shape` is the first list: the elements of one cell. `suffix_products` is the second: the
    number of cells from each axis on, so this grid has 4 x 2. A 0 in it is known only at launch.

    `capacity` is the room in each cell for normal writes, atomic writes and reads, or None for a
    flat table. `blank` marks the descriptor that PyPTO prints with 0 words per cell, because it
    never set one up.
    """

    cell_shape: tuple[int, ...]
    suffix_products: tuple[int, ...]
    capacity: tuple[int, int, int] | None = None
    blank: bool = False

    def __post_init__(self) -> None:
        products = _arrays.as_int_tuple(self.suffix_products, "suffix_products", _arrays.MAX_WORD)
        shape = tuple(
            -1 if size == -1 else _arrays.as_int(size, "cell_shape", 2**31 - 1)
            for size in self.cell_shape
        )
        object.__setattr__(self, "cell_shape", shape)
        object.__setattr__(self, "suffix_products", products)
        if len(shape) != len(products) or len(shape) > _MAX_STORED_RANK:
            counts = f"{len(shape)} cell dimensions and {len(products)} suffix products"
            raise Error(f"{counts} do not make a rank")
        if self.n_cells > MAX_CELLS:
            raise Error(f"{self.n_cells:,} cells are above the limit of {MAX_CELLS:,}")
        for outer, inner in pairwise(products if self.n_cells else ()):
            if outer and (not inner or outer % inner):
                cause = f"{inner} does not divide {outer}"
                raise Error(f"<{_joined(products)}> are not suffix products: {cause}")
        if self.capacity is not None:
            capacity = _arrays.as_int_tuple(self.capacity, "capacity", MAX_CAPACITY)
            if len(capacity) != 3:
                raise Error(f"capacity: expected three numbers, for NW, AW and RD, not {capacity}")
            object.__setattr__(self, "capacity", capacity)

    @classmethod
    def parse(cls, text: str) -> TableDesc:
        """Reads PyPTO's text."""
        desc = parse_stored(text)
        if not 1 <= desc.rank <= MAX_TABLE_RANK:
            cause = f"its rank is {desc.rank}, not 1 to {MAX_TABLE_RANK}"
            raise Error(f"descriptor {excerpt(text)}: {cause}")
        if desc.n_cells and 0 in desc.cell_shape:
            raise Error(f"descriptor {excerpt(text)}: a cell's dimensions must be positive")
        return desc

    @classmethod
    def from_grid(
        cls,
        cell_shape: Sequence[int],
        grid: Sequence[int],
        capacity: tuple[int, int, int] | None = None,
    ) -> TableDesc:
        """With `grid` cells along each axis."""
        extents = _arrays.as_int_tuple(grid, "grid", MAX_CELLS)
        products = tuple(math.prod(extents[axis:]) for axis in range(len(extents)))
        return cls(tuple(cell_shape), products, capacity)

    def __str__(self) -> str:
        text = f"<{_joined(self.cell_shape)}> x <{_joined(self.suffix_products)}>"
        if self.capacity is None:
            return text
        return f"{text} memLayout = [{self.cell_words}]{{{_joined(self.capacity)}}}"

    def __repr__(self) -> str:
        return f"TableDesc.parse({str(self)!r})"

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self.cell_shape)

    @property
    def grid(self) -> tuple[int, ...]:
        """Cells along each axis; 0 where that is known only at launch."""
        inner = (*self.suffix_products[1:], 1)
        return tuple(a // b if b else 0 for a, b in zip(self.suffix_products, inner, strict=False))

    @property
    def n_cells(self) -> int:
        """The cells in all; 0 if the grid is known only at launch."""
        return self.suffix_products[0] if self.rank else 0

    @property
    def cell_words(self) -> int:
        """The words of one cell: its meta word and its lists."""
        return 0 if self.blank else 1 + sum(self.capacity or ())

    @property
    def n_words(self) -> int:
        """The words of the whole table."""
        return self.n_cells * self.cell_words

    @property
    def list_offsets(self) -> tuple[int, int, int]:
        """Where the NW, AW and RD lists start within a cell."""
        writes, atomics, _ = list_capacity(self)
        return 1, 1 + writes, 1 + writes + atomics

    def word_offset(self, cell: Any, type: int | None = None, entry: Any = 0) -> Any:
        """The index of a cell's meta word, or of an entry of one of its lists. Takes arrays."""
        offset = self._cell_numbers(cell) * self.cell_words
        if type is not None:
            capacity = list_capacity(self)[_arrays.as_int(type, "type", 2)]
            if not capacity:
                raise Error(f"type: the descriptor {self} has no list for type {type}")
            entries = _arrays.checked_array(entry, "entry", capacity - 1, np.int64)
            _arrays.broadcast_shape({"cell": np.asarray(offset), "entry": entries})
            offset = offset + self.list_offsets[type] + entries
        return offset if np.ndim(offset) else int(offset)

    def cells_of(self, offset: Sequence[int], shape: Sequence[int]) -> Array:
        """The numbers of the cells that a region of elements touches, ascending."""
        starts, sizes = self._per_axis(offset, "offset"), self._per_axis(shape, "shape")
        cells = np.zeros(0 if 0 in sizes else 1, np.int64)
        for axis in range(self.rank if cells.size else 0):
            start, size = starts[axis], sizes[axis]
            side, extent = self.cell_shape[axis], self.grid[axis]
            if start + size > side * extent:
                raise Error(
                    f"axis {axis}: elements {start} to {start + size - 1} are outside the "
                    f"{side * extent} that the table covers"
                )
            along = np.arange(start // side, (start + size - 1) // side + 1)
            cells = np.add.outer(cells * extent, along).reshape(-1)
        return cells

    def cell_at(self, element: Sequence[int]) -> int:
        """The number of the cell that holds an element."""
        return int(self.cells_of(element, (1,) * self.rank)[0])

    def coords_of(self, cell: Any) -> tuple[Any, ...]:
        """A cell's position in the grid. Takes an array too."""
        coords = np.unravel_index(self._cell_numbers(cell), self.grid)
        return tuple(map(int, coords)) if _arrays.is_scalar(cell) else coords

    def region_of(self, cell: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The offset and the shape of a cell's elements. The last cells may overhang the tensor."""
        axes = zip(self.coords_of(cell), self.cell_shape, strict=True)
        return tuple(at * side for at, side in axes), self.cell_shape

    def _require_grid(self) -> None:
        if not has_grid(self):
            raise Error(f"the descriptor {self} has no grid until launch")

    def _cell_numbers(self, cell: Any) -> Array:
        self._require_grid()
        return _arrays.checked_array(cell, "cell", self.n_cells - 1, np.int64)

    def _per_axis(self, values: Sequence[int], name: str) -> tuple[int, ...]:
        self._require_grid()
        numbers = _arrays.as_int_tuple(values, name, 2**63 - 1)
        if len(numbers) != self.rank:
            raise Error(f"{name}: {len(numbers)} numbers for a table of rank {self.rank}")
        return numbers


def parse_stored(text: str) -> TableDesc:
    """Also accepts the unused descriptors of a program, whose rank can be 0."""
    match = _TEXT.fullmatch(re.sub(r"\s*([<>x,=\[\]{}]|^|$)\s*", r"\1", text[:1000]))
    with naming(f"descriptor {excerpt(text)}"):
        if not match or len(text) > 1000:
            raise Error("expected the form <16,32> x <8,2> memLayout = [4]{1,0,2}")
        shape, products = _numbers(match[1]), _numbers(match[2])
        if match[3] is None:
            return TableDesc(shape, products)
        words, capacity = int(match[3]), (int(match[4]), int(match[5]), int(match[6]))
        desc = TableDesc(shape, products, capacity, blank=words == 0)
        if desc.cell_words != words:
            raise Error(f"its lists make {desc.cell_words} words per cell, not {words}")
    return desc


def as_desc(desc: TableDesc | str) -> TableDesc:
    if isinstance(desc, str):
        return TableDesc.parse(desc)
    if not isinstance(desc, TableDesc):
        raise Error(f"desc: expected a TableDesc or its text, not {type(desc).__name__}")
    return desc


def list_capacity(desc: TableDesc) -> tuple[int, int, int]:
    if desc.capacity is None:
        raise Error(f"the descriptor {desc} has no memLayout, so it is one of a FlatTable")
    return desc.capacity


def has_grid(desc: TableDesc) -> bool:
    return desc.n_cells > 0 and min(desc.cell_shape) > 0


def sized(desc: TableDesc, table_words: int) -> TableDesc:
    """The descriptor of a table that is sized at launch. The number of cells settles the grid only
    if just its first extent is open."""
    n_cells, rest = divmod(table_words, desc.cell_words)
    inner = desc.suffix_products[1:]
    if rest or n_cells > MAX_CELLS:
        return desc
    if 0 in inner or -1 in desc.cell_shape or (inner and n_cells % inner[0]):
        return TableDesc((-1,), (n_cells,), desc.capacity)
    return TableDesc(desc.cell_shape, (n_cells, *inner), desc.capacity)


def element_range(desc: TableDesc | None, cell: int) -> str | None:
    """Such as "[16:32, 0:64]", if the descriptor tells."""
    if desc is None or not has_grid(desc) or cell >= desc.n_cells:
        return None
    ranges = (f"{at}:{at + side}" for at, side in zip(*desc.region_of(cell), strict=True))
    return f"[{', '.join(ranges)}]"
