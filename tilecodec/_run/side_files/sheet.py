"""A CSV file as PyPTO wrote it, or as a spreadsheet saved it, a block of lines at a time."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain

from tilecodec._arrays import Array
from tilecodec._errors import Error, excerpt, naming
from tilecodec._io.blocks import Readable
from tilecodec._io.source import Source
from tilecodec._io.text import COLOURS, text_blocks, tidy_blocks
from tilecodec._native.formats import parse_side_file

BLOCK_BYTES = 2 << 20
_LONGEST_LINE = 64 << 20
_LONGEST_HEADER = 1000


def _whole_lines(content: Readable) -> Iterator[bytes]:
    """Yields a text in blocks of whole lines. A last line without a newline is a block by
    itself."""
    waiting = bytearray()
    for block in text_blocks(content, min(BLOCK_BYTES, 256 << 10)):
        waiting += block
        if len(waiting) >= BLOCK_BYTES and b"\n" in block:
            end = waiting.rfind(b"\n") + 1
            yield bytes(waiting[:end])
            del waiting[:end]
        elif len(waiting) > _LONGEST_LINE:
            raise Error(f"a line is longer than the limit of {_LONGEST_LINE >> 20} MiB")
    end = waiting.rfind(b"\n") + 1
    yield from filter(None, (bytes(waiting[:end]), bytes(waiting[end:])))


def _header_in(text: bytes, column: str) -> bytes | None:
    """Returns the header line up to and including this column's name, without a prefix such as
    grep's. Returns None if no line names the column."""
    if not (found := re.search(column.encode(), text, re.IGNORECASE)):
        return None
    start = text.rfind(b"\n", 0, found.start()) + 1
    before = text[max(start, found.start() - _LONGEST_HEADER) : found.start()]
    # The nearest delimiter after the name is the table's own; a launcher's prefix can have another.
    after = re.match(rb"""["' ]*([,;\t|])""", text[found.end() : found.end() + 8])
    delimiter = re.escape(after[1]) if after else rb"[,;\t|]"
    others = re.search(rb"""(?:[\w\x80-\xff .#"'-]*%s)+[ "']*$""" % delimiter, before)
    return (others[0].lstrip(b" ") if others else b"") + found[0]


@lru_cache(16)  # each of a test suite's many folders has the same headers
def _delimiter_of(header: str) -> str:
    return csv.Sniffer().sniff(header, ",;\t|").delimiter


class Sheet:
    """A CSV file whose header has been read. `names` are those of the columns, in lower case, and
    `line` is the header's."""

    def __init__(self, content: Readable, first_column: str) -> None:
        lines = _whole_lines(content)
        first = next(lines, b"")
        anchor = _header_in(COLOURS.sub(b"", first), first_column)
        blocks = tidy_blocks(chain([first], lines), re.compile(re.escape(anchor or b"")))
        if not anchor or (text := next(blocks, None)) is None:
            raise Error(f"line 1: no header with the column {first_column}")
        body = text.lstrip(b"\n")
        self.line = len(text) - len(body) + 1
        first_row, _, rows = body.partition(b"\n")
        header = first_row.decode(errors="replace").lower()
        try:
            self.delimiter = _delimiter_of(header[:_LONGEST_HEADER])
        except csv.Error as error:
            raise Error(f"line {self.line}: the header is not one of a table: {error}") from None
        self.names = [name.strip(" \t\r\"'") for name in header.split(self.delimiter)]
        self.blocks = chain([rows], blocks)
        #: Whether the last line lacks its newline, and whether it is cut so that it is no row.
        self.ends_open = self.ends_cut = False

    def column(self, name: str, *, optional: bool = False) -> int:
        """Returns the index of a column. If there is none, it raises, or returns -1 for an optional
        one."""
        if name.lower() in self.names:
            return self.names.index(name.lower())
        if optional:
            return -1
        raise Error(f"line {self.line}: the header has no column {name}")

    def parse_block(
        self, text: bytes, kind: str, columns: Mapping[str, int], expected: str
    ) -> tuple[Array, Array]:
        """Returns the rows of the current block, and their successors or axes."""

        def explain(offset: int, column: int) -> str:
            line = self.line + text.count(b"\n", 0, offset)
            row = excerpt(text[offset : offset + 200].partition(b"\n")[0])
            name = self.names[min(column, max(columns.values()), len(self.names) - 1)]
            return f"line {line}: column {column + 1} ({name}) is missing or not {expected}: {row}"

        layout: dict[str, int | bytes] = {"delimiter": self.delimiter.encode(), **columns}
        return parse_side_file(kind, text, layout, explain)

    def parse(
        self, parse_block: Callable[[bytes], tuple[Array, Array]]
    ) -> Iterator[tuple[Array, Array]]:
        """Yields the result of `parse_block` for each block that has rows. Meanwhile, `line` is the
        number of that block's first."""
        self.line += 1
        for text in filter(None, self.blocks):
            self.ends_open = not text.endswith(b"\n")
            try:
                rows, children = parse_block(text)
            except Error:
                # A last line that is cut still begins with a digit. Anything else is damage.
                if not self.ends_open or not text[:1].isdigit():
                    raise
                self.ends_cut = True
                return
            if rows.size:
                yield rows, children
            self.line += text.count(b"\n")


@contextmanager
def open_sheet(source: Source, first_column: str) -> Iterator[Sheet]:
    with naming(source.name), source.open() as content:
        yield Sheet(content, first_column)


def read_slot_names(source: Source) -> dict[int, str]:
    with open_sheet(source, "frontendSlotIdx") as sheet:
        slot_at, name_at = sheet.column("runtimeSlotIdx"), sheet.column("tensorName")
        text = io.StringIO(b"".join(sheet.blocks).decode(errors="surrogateescape"))
        reader = csv.reader(text, delimiter=sheet.delimiter, skipinitialspace=True)
        tensors: dict[int, str] = {}
        try:
            for row in filter(any, reader):
                if row[name_at]:
                    tensors.setdefault(int(row[slot_at]), row[name_at])
        except (csv.Error, IndexError, ValueError) as error:
            line = sheet.line + reader.line_num
            raise Error(f"line {line}: not a slot and its tensor's name ({error})") from None
    return tensors
