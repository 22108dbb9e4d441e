"""A view of a cell-match table."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._errors import Error, FillError
from tilecodec._native import cells
from tilecodec.tables import _memory as memory
from tilecodec.tables._desc import TableDesc, as_desc, list_capacity
from tilecodec.tables._drawing import draw_grid
from tilecodec.words import (
    UNSET,
    AccessType,
    MetaArrays,
    MetaFields,
    OpId,
    type_name,
    unpack_meta,
    unpack_op_ids,
)


class OpLists(NamedTuple):
    """The op ids that cells list, as `words` and split into `func` and `op`. Those of cell `c` lie
    from `offsets[c]` up to `offsets[c + 1]`."""

    offsets: Array
    """One more than there are cells."""
    words: Array
    func: Array
    op: Array


class Cell(NamedTuple):
    """The cell with that `number`: its `meta` word, the `fields` of that, and PyPTO's `text`. `cur`
    lists the operations that touched it last, and `prev` the conflicting ones before them."""

    number: int
    meta: int
    fields: MetaFields[int, int]
    prev: tuple[OpId, ...]
    cur: tuple[OpId, ...]
    text: str

    def __repr__(self) -> str:
        return self.text


class Table:
    """A cell table, as a view of any buffer or memory map. `table[i]` is a `Cell`.

    Words past the descriptor's size are padding, and are ignored. In a notebook it draws itself.
    """

    def __init__(self, words: Any, desc: TableDesc | str) -> None:
        self._desc = desc = as_desc(desc)
        self._capacity = list_capacity(desc)
        view = memory.view_of(words, _arrays.WORD)
        if view.size and not desc.n_cells and not desc.blank:
            raise Error(
                f"the descriptor {desc} has no grid until launch; give the one of the launch"
            )
        if 0 < view.size < desc.n_words:
            raise Error(
                f"cell {view.size // desc.cell_words}: the buffer ends after {view.size} words, "
                f"and the descriptor needs {desc.n_words}"
            )
        self._words = view[: desc.n_words]

    @classmethod
    def empty(cls, desc: TableDesc | str) -> Table:
        """A fresh table, as the runtime starts with."""
        desc = as_desc(desc)
        return cls(memory.unset_words(desc.n_words, _arrays.WORD, UNSET), desc)

    @classmethod
    def parse(cls, text: str | bytes, desc: TableDesc | str | None = None) -> Table:
        """Reads PyPTO's text. Without `desc`, the table is a row of cells just large enough.

        The text lacks the upper bits of op ids, so they get their cell's tag.
        """
        data = memory.as_bytes(text)
        if desc is None:
            n_cells, capacity = cells.measure(data)
            desc = TableDesc((1,), (n_cells,), capacity)
        desc = as_desc(desc)
        if not data or data.isspace():
            return cls(b"", desc)
        return cls(cells.parse(list_capacity(desc), data, 0 if desc.blank else desc.n_cells), desc)

    @property
    def desc(self) -> TableDesc:
        """Its layout."""
        return self._desc

    @property
    def words(self) -> Array:
        """Its memory, as uint64, without a copy."""
        return self._words

    @property
    def meta(self) -> Array:
        """Each cell's meta word, as a view."""
        return self._words[:: max(self._desc.cell_words, 1)]

    @property
    def fields(self) -> MetaArrays:
        """The fields of the meta words, as columns."""
        return unpack_meta(self.meta)

    def __len__(self) -> int:
        return self._desc.n_cells if self._words.size else 0

    def __getitem__(self, cell: int) -> Cell:
        cell = operator.index(cell)
        if not -len(self) <= cell < len(self):
            raise IndexError(f"cell {cell} is outside the table's {len(self)} cells")
        return self.cell(cell % len(self))

    def __iter__(self) -> Iterator[Cell]:
        return map(self.cell, range(len(self)))

    def __repr__(self) -> str:
        return f"<Table {self._desc}, {len(self)} cells>"

    def _repr_html_(self) -> str:
        return draw_grid(self._desc, self.meta, self._describe)

    def _describe(self, cell: int) -> str:
        try:
            return self.cell(cell).text
        except Error as error:
            return str(error)

    def _words_of(self, cell: int) -> Array:
        if not len(self):
            raise Error(f"cell {cell}: the table is empty")
        start = _arrays.as_int(cell, "cell", len(self) - 1) * self._desc.cell_words
        return self._words[start : start + self._desc.cell_words]

    def cell(self, number: int) -> Cell:
        """One cell, with its lists."""
        words = self._words_of(number)
        text = self.render(number, int(number) + 1).rstrip("\n")
        prev, cur = (
            tuple(map(OpId, lists.func.tolist(), lists.op.tolist()))
            for lists in (self._lists(words, 1, previous) for previous in (True, False))
        )
        return Cell(int(number), int(words[0]), unpack_meta(int(words[0])), prev, cur, text)

    def op_lists(self, *, previous: bool = False) -> OpLists:
        """The ids that each cell lists for its current group, or for its previous one."""
        return self._lists(self._words, len(self), previous)

    def _lists(self, words: Array, n_cells: int, previous: bool) -> OpLists:
        offsets, ids = cells.lists(self._capacity, words, n_cells, previous)
        fields = unpack_op_ids(ids)
        return OpLists(offsets, ids, fields.func, fields.op)

    def fill(self, cell: int, type: int | str, tag: int, func: int, op: int) -> None:
        """Records an access as the runtime does. Raises FillError where that would fail."""
        words, kind = self._words_of(cell), _access_type(type)
        if not words.flags.writeable:
            raise Error(
                "the table's buffer is read-only, or is not aligned, contiguous and little-endian"
            )
        op_id = _arrays.as_int(func, "func", 1023) << 16 | _arrays.as_int(op, "op", 65535)
        tag = _arrays.as_int(tag, "tag", 2**32 - 1)
        code = cells.fill(self._capacity, words, kind, tag, op_id)
        if code:
            capacity = self._capacity[kind]
            cause = f"is full at {capacity} entries" if capacity else "has capacity 0"
            raise FillError(
                f"cell {cell}: its {type_name(kind)} list {cause} (code {code:#x})", code
            )

    def lookup(self, cell: int, type: int | str, tag: int) -> tuple[OpId, ...]:
        """The operations that the runtime would make an access wait for."""
        meta = int(self._words_of(cell)[0])
        group = cells.awaited_group(meta, _access_type(type), _arrays.as_int(tag, "tag", 2**32 - 1))
        return getattr(self.cell(cell), group) if group else ()

    def _blocks(self, start: int, stop: int | None) -> Iterator[memoryview]:
        return cells.render(self._capacity, self._words, *memory.cell_range(start, stop, len(self)))

    def render(self, start: int = 0, stop: int | None = None) -> str:
        """PyPTO's text for the cells from `start` up to `stop`."""
        return memory.join_blocks(self._blocks(start, stop))

    def write(self, file: memory.Writable, start: int = 0, stop: int | None = None) -> int:
        """Streams that text to a binary file in bounded memory, and returns its size."""
        return memory.write_blocks(file, self._blocks(start, stop))


def _access_type(value: int | str) -> int:
    if not isinstance(value, str):
        return _arrays.as_int(value, "type", AccessType.RD.value)
    if value not in ("NW", "AW", "RD"):
        raise Error(f"type: {value!r} is not NW, AW or RD")
    return AccessType[value].value
