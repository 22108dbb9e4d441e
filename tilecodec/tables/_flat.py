"""A view of a table that holds one id per cell."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._native import cells
from tilecodec.tables import _memory as memory
from tilecodec.words import UNSET, OpIdArrays, pack_op_ids, unpack_op_ids


def _dtype(full_cover: bool) -> np.dtype[Any]:
    return np.dtype(np.uint32) if full_cover else _arrays.WORD


def _dialect(full_cover: bool) -> str:
    return "9.1" if full_cover else "0.2"


class FlatTable:
    """The simpler kind of cell table, with one entry for each cell: the operation that wrote it.

    In a full-cover table, those are 32-bit operation numbers. In a partial table of release 0.2,
    they are 64-bit op ids. `full_cover` says which, and may be left out for an array of such
    elements.
    """

    def __init__(self, ids: Any, *, full_cover: bool | None = None) -> None:
        if full_cover is None:
            if not isinstance(ids, np.ndarray) or ids.itemsize not in (4, 8):
                raise Error("full_cover: say whether the ids have 32 bits (True) or 64 (False)")
            full_cover = ids.itemsize == 4
        self._ids = memory.view_of(ids, _dtype(full_cover))

    @classmethod
    def empty(cls, n_cells: int, *, full_cover: bool) -> FlatTable:
        """A table in which no entry is set."""
        count = _arrays.as_int(n_cells, "n_cells", cells.MAX_CELLS)
        return cls(memory.unset_words(count, _dtype(full_cover), UNSET))

    @classmethod
    def parse(cls, text: str | bytes) -> FlatTable:
        """Reads `{size = N -> ...}`. A table without entries is taken as full-cover."""
        size, entries = cells.parse_flat(memory.as_bytes(text))
        tagged = entries["tag"] >= 0
        if tagged.any() != tagged.all() and entries.size:
            raise Error(
                f"cell {entries['cell'][np.argmax(tagged != tagged[0])]}: "
                "func!op and tag!func!op are mixed"
            )
        table = cls.empty(size, full_cover=not tagged.any())
        tags = np.maximum(entries["tag"], 0)
        ids = pack_op_ids(
            op=entries["op"], func=entries["func"], tag=tags, dialect=_dialect(table.full_cover)
        )
        table._ids[entries["cell"]] = ids
        return table

    @property
    def ids(self) -> Array:
        """The entries, as a view."""
        return self._ids

    @property
    def full_cover(self) -> bool:
        """Whether its entries have 32 bits."""
        return self._ids.itemsize == 4

    @property
    def is_set(self) -> Array:
        """For each cell, whether an operation wrote it."""
        return np.not_equal(self._ids, UNSET)

    @property
    def fields(self) -> OpIdArrays[NDArray[np.uint16 | np.uint32]]:
        """The fields of the ids, as columns. They mean nothing where `is_set` is false."""
        return unpack_op_ids(self._ids, _dialect(self.full_cover))

    def __len__(self) -> int:
        return self._ids.size

    def __repr__(self) -> str:
        return f"<FlatTable {'full-cover' if self.full_cover else 'partial'}, {len(self)} cells>"

    def _blocks(self, start: int, stop: int | None) -> Iterator[bytes | memoryview]:
        start, stop = memory.cell_range(start, stop, len(self))
        yield b"{size = %d -> " % len(self)
        yield from cells.render_flat(self._ids, start, stop)
        yield b"}"

    def render(self, start: int = 0, stop: int | None = None) -> str:
        """PyPTO's text, with the entries from `start` up to `stop`."""
        return memory.join_blocks(self._blocks(start, stop))

    def write(self, file: memory.Writable, start: int = 0, stop: int | None = None) -> int:
        """Streams that text to a binary file in bounded memory, and returns its size."""
        return memory.write_blocks(file, self._blocks(start, stop))
