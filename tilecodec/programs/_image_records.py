"""Checked reads from a stretch of an image."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._errors import Error, naming
from tilecodec._io.blocks import BLOCK_BYTES
from tilecodec._io.temporary import OpenFile
from tilecodec.programs._image_layouts import ImageLayout
from tilecodec.tables._desc import TableDesc


class RandomAccess:
    """`size` bytes. `base` is their offset in the file, for messages."""

    def __init__(self, file: OpenFile, size: int | None = None, base: int = 0) -> None:
        self._file, self.size, self.base = file, file.size if size is None else size, base

    def _fetch(self, offset: int, size: int) -> bytes:
        data = self._file.read(offset, size)
        if len(data) < size:
            raise Error(f"offset {offset + len(data)}: the file shrank while it was read")
        return data

    def _check(self, offset: int, size: int, what: str) -> None:
        if offset + size > self.size:
            raise Error(
                f"offset {self.base + offset}: {what} takes {size} bytes, and the data ends at "
                f"offset {self.base + self.size}"
            )

    def read(self, offset: int, size: int, what: str) -> bytes:
        self._check(offset, size, what)
        return self._fetch(self.base + offset, size)

    def part(self, offset: int, size: int, what: str) -> RandomAccess:
        self._check(offset, size, what)
        return RandomAccess(self._file, size, self.base + offset)

    def blocks(self) -> Iterator[bytes]:
        for offset in range(0, self.size, BLOCK_BYTES):
            yield self._fetch(self.base + offset, min(BLOCK_BYTES, self.size - offset))


class Span(NamedTuple):
    """A list: where it starts, how many elements it has, and the size of one."""

    start: int
    length: int
    step: int

    @property
    def size(self) -> int:
        return self.length * self.step

    @property
    def end(self) -> int:
        return self.start + self.size

    @property
    def positions(self) -> range:
        return range(self.start, self.end, self.step)

    def holds(self, other: Span) -> bool:
        on_boundary = (other.start - self.start) % self.step == 0
        is_inside = self.start <= other.start and other.end <= self.end
        return not other.length or (on_boundary and is_inside)


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


class Spans(NamedTuple):
    """Several lists whose elements have one size."""

    starts: Array
    lengths: Array
    step: int

    @property
    def positions(self) -> Array:
        """Where each element of each list is."""
        shifts = np.repeat(self.starts - self.step * starts_of_spans(self.lengths), self.lengths)
        positions: Array = shifts + self.step * np.arange(shifts.size)
        return positions


class Block:
    """`data`, which lies at `base` in the file."""

    def __init__(self, data: bytes, base: int, layout: ImageLayout) -> None:
        self.data, self.base, self.layout = data, base, layout

    def require(self, condition: object, at: int, cause: str) -> None:
        if not condition:
            raise Error(f"offset {self.base + at}: {cause}")

    def unpack(self, codes: str, at: int) -> tuple[Any, ...]:
        self.require(at + struct.calcsize("<" + codes) <= len(self.data), at, "a field is cut")
        return struct.unpack_from("<" + codes, self.data, at)

    def array(self, code: str, span: Span) -> Array:
        return np.frombuffer(self.data, "<" + code, span.length, span.start)

    def gathered(self, code: str, positions: Array, count: int = 1) -> Array:
        """Returns a row of `count` numbers from each position, which need not be aligned."""
        size = struct.calcsize("<" + code)
        shape = len(self.data) - count * size + 1, count
        rows: Array = np.ndarray(shape, "<" + code, self.data, strides=(1, size))[positions]
        return rows

    def indices(self, values: Array, count: int, positions: Array, what: str) -> Array:
        """As `index`, for many values."""
        is_wrong = (values < 0) | (values >= count)
        if is_wrong.any():
            self.index(int(values[is_wrong][0]), count, int(positions[is_wrong][0]), what)
        return values.astype(np.int64)

    def index(self, value: int, count: int, at: int, what: str) -> int:
        self.require(0 <= value < count, at, f"{what} is {value}, and there are {count}")
        return value

    def records(self, kind: str, span: Span) -> list[Record]:
        return [Record(self, kind, start) for start in span.positions]


class Record:
    """Fields by name, at the places that the layout gives for a `kind` of record."""

    def __init__(self, block: Block, kind: str, start: int = 0) -> None:
        self.block, self.kind, self.start = block, kind, start
        self._fields = block.layout.records[kind]

    def __contains__(self, field: str) -> bool:
        return field in self._fields

    def __getitem__(self, field: str) -> int:
        return self.several(field, 1)[0]

    def get(self, field: str, default: int = 0) -> int:
        return self[field] if field in self._fields else default

    def at(self, field: str) -> int:
        return self.start + self._fields[field][1]

    def several(self, field: str, count: int) -> tuple[int, ...]:
        return self.block.unpack(f"{count}{self._fields[field][0]}", self.at(field))

    def require(self, condition: object, field: str, cause: str) -> None:
        self.block.require(condition, self.at(field), cause)

    def index(self, field: str, count: int, what: str) -> int:
        return self.block.index(self[field], count, self.at(field), what)

    def rank(self) -> int:
        rank = self["rank"]
        self.require(0 <= rank <= self.block.layout.max_rank, "rank", f"a rank is {rank}")
        return rank

    def desc(self) -> TableDesc:
        stored = Record(self.block, "desc", self.at("desc"))
        rank, words = stored.rank(), stored.get("cell_words", 1)
        ranks_agree = stored["second_rank"] == rank
        stored.require(ranks_agree, "second_rank", "a descriptor's two ranks differ")
        shape, products = stored.several("cell_shape", rank), stored.several("products", rank)
        capacity: Any = stored.several("capacity", 3) if "capacity" in stored else None
        with naming(f"offset {self.block.base + stored.start}: a descriptor is damaged"):
            desc = TableDesc(shape, products, capacity, blank=words == 0)
        cause = f"a descriptor has {words} words per cell, not {desc.cell_words}"
        self.require(desc.cell_words == words, "desc", cause)
        return desc


class Records:
    """As `Record`, for many records at these `starts`. Each field is an array."""

    def __init__(self, block: Block, kind: str, starts: Array) -> None:
        self.block, self.kind, self.starts = block, kind, starts
        self._fields = block.layout.records[kind]

    def __contains__(self, field: str) -> bool:
        return field in self._fields

    def __iter__(self) -> Iterator[Record]:
        return (Record(self.block, self.kind, start) for start in self.starts.tolist())

    def __getitem__(self, field: str) -> Array:
        return self.several(field, 1)[:, 0]

    def at(self, field: str) -> Array:
        return self.starts + self._fields[field][1]

    def several(self, field: str, count: int) -> Array:
        return self.block.gathered(self._fields[field][0], self.at(field), count)

    def require(self, conditions: Array, field: str, cause: str) -> None:
        if not conditions.all():
            self.block.require(False, int(self.at(field)[conditions.argmin()]), cause)

    def indices(self, field: str, count: int, what: str) -> Array:
        return self.block.indices(self[field], count, self.at(field), what)

    def ranks(self) -> Array:
        return self.indices("rank", self.block.layout.max_rank + 1, "a rank")
