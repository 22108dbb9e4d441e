"""Checked reads from a stretch of an image."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from tilecodec._errors import Error
from tilecodec._program.image_layouts import ImageLayout
from tilecodec._program.model import Expr, Sym
from tilecodec._tables.desc import TableDesc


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
        return not other.length or (
            on_boundary and self.start <= other.start and other.end <= self.end
        )


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def sym_of(word: int) -> Sym:
    return Expr(word - 2**63) if word >> 63 else word


class Records:
    """`data`, which lies at `base` in the file."""

    def __init__(self, data: bytes, base: int, layout: ImageLayout) -> None:
        self.data, self.base, self.layout = data, base, layout

    def require(self, condition: object, at: int, cause: str) -> None:
        if not condition:
            raise Error(f"offset {self.base + at}: {cause}")

    def unpack(self, codes: str, at: int) -> tuple[Any, ...]:
        self.require(at + struct.calcsize("<" + codes) <= len(self.data), at, "a field is cut")
        return struct.unpack_from("<" + codes, self.data, at)

    def number(self, code: str, at: int) -> int:
        return int(self.unpack(code, at)[0])

    def optional(self, code: str, record: int, field: str) -> int | None:
        offset = self.layout.fields.get(field)
        return None if offset is None else self.number(code, record + offset)

    def numbers(self, code: str, span: Span) -> list[int]:
        return list(self.unpack(f"{span.length}{code}", span.start)) if span.length else []

    def index(self, value: int, count: int, at: int, what: str) -> int:
        self.require(0 <= value < count, at, f"{what} is {value}, and there are {count}")
        return value

    def rank(self, at: int) -> int:
        rank = self.number("i", at)
        self.require(0 <= rank <= self.layout.max_rank, at, f"a rank is {rank}")
        return rank

    def desc(self, at: int) -> TableDesc:
        rank, again = self.rank(at), at + self.layout.fields["desc.rank"]
        self.require(self.number("q", again) == rank, again, "a descriptor's two ranks differ")
        shape, products = self.unpack(f"{rank}i", at + 4), self.unpack(f"{rank}Q", again + 8)
        capacity, words = None, 1
        if (lists := self.layout.fields.get("desc.capacity")) is not None:
            *capacity, words = self.unpack("3I12xI", at + lists)
        try:
            desc = TableDesc(
                shape, products, tuple(capacity) if capacity else None, blank=words == 0
            )
        except Error as error:
            raise Error(f"offset {self.base + at}: a descriptor is damaged: {error}") from None
        self.require(
            desc.cell_words == words,
            at,
            f"a descriptor has {words} words per cell, not {desc.cell_words}",
        )
        return desc
