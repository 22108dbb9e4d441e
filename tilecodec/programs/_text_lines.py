"""A program's text as lines to be taken one by one. Indentation and blank lines carry nothing."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from tilecodec._errors import Error, excerpt
from tilecodec._native.formats import parse_code, parse_operations
from tilecodec.programs._grammar import Line, OperandRows
from tilecodec.programs._operation_arrays import OperationArrays, interleaved

_NEXT_LINE = re.compile(rb"\s*([^\n]*)")


class Lines:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._taken_at = 0
        self._load(0)

    def _load(self, offset: int) -> None:
        found = _NEXT_LINE.match(self._data, offset)
        assert found  # the pattern also matches nothing
        self._start, self._end = found.span(1)
        #: The next line, without blanks around it; empty at the end of the text.
        self.next = found[1].rstrip().decode(errors="surrogateescape")

    def _where(self, offset: int) -> str:
        number = self._data.count(b"\n", 0, offset) + 1
        return f"line {number}"

    @property
    def mark(self) -> int:
        """Stands for the line last taken, in a later call of `wrong`."""
        return self._taken_at

    def wrong(self, cause: str, mark: int | None = None) -> Error:
        return Error(f"{self._where(self._taken_at if mark is None else mark)}: {cause}")

    def unexpected(self, wanted: object) -> Error:
        found = excerpt(self.next) if self.next else "the end of the text"
        return self.wrong(f"expected {wanted}, found {found}", self._start)

    def advance(self) -> str:
        line, self._taken_at = self.next, self._start
        self._load(self._end)
        return line

    def take_if(self, line: Line) -> list[Any] | None:
        values = line.match(self.next)
        if values is not None:
            self.advance()
        return values

    def take(self, line: Line) -> list[Any]:
        values = self.take_if(line)
        if values is None:
            raise self.unexpected(f"'{line}'")
        return values

    def part(self, line: Line, text: str) -> list[Any]:
        """Matches a part of the line last taken."""
        values = line.match(text)
        if values is None:
            raise self.wrong(f"expected '{line}', found {excerpt(text)}")
        return values

    def numbered(self, values: list[Any], index: int) -> list[Any]:
        if values[0] != index:
            raise self.wrong(f"it is numbered {values[0]}, where {index} belongs")
        return values[1:]

    def take_listing(self, listing: OperandRows) -> list[Any]:
        items = (
            self.numbered(self.take(listing.item), i) for i in range(self.take(listing.heading)[0])
        )
        return [item[0] if len(item) == 1 else tuple(item) for item in items]

    def take_code(self, size: int) -> bytes:
        if not size:
            return b""

        def explain(text_offset: int, code_offset: int) -> str:
            self._load(self._start + text_offset)
            return str(self.unexpected(f"the row at {code_offset:#08x} of {size} bytes of code"))

        code, used = parse_code(np.frombuffer(self._data, np.uint8)[self._start :], size, explain)
        self._load(self._start + used)
        return code

    def take_operations(self, stitch_label: str) -> OperationArrays:
        """Takes all of a function's. Their leaves are left at -1."""

        def explain(offset: int, index: int) -> str:
            self._taken_at = at = self._start + offset
            rest = self._data[at : at + 200].partition(b"\n")[0].decode(errors="surrogateescape")
            place = f"before {excerpt(rest)}" if rest.strip() else "at the line's end"
            return str(self.wrong(f"operation {index} is not as PyPTO writes it, {place}"))

        text = np.frombuffer(self._data, np.uint8)[self._start :]
        lists, used = parse_operations(text, stitch_label, explain)
        if used:
            self._taken_at = self._start + used - 1
            self._load(self._start + used)
        rows = lists.pop("rows")
        sides = lists.pop("inputs").reshape(-1, 2), lists.pop("outputs").reshape(-1, 2)
        return OperationArrays(
            **{field: rows[field] for field in rows.dtype.names or ()},
            **lists,
            leaf=np.full(rows.size, -1),
            opmagic=None,
            operands=interleaved(*sides, rows["n_inputs"], rows["n_outputs"]).astype(np.int64),
            positions=None,
        )
