"""The scanner and the merger of logs, and the tables that they declare."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count, takewhile
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native import binding
from tilecodec._native.binding import (
    CData,
    call,
    chars,
    dtype_of,
    ffi,
    lib,
    owned,
    pointer,
    vec_view,
)

OUTCOMES = binding.enum_names("tc_outcome", "TC_OUTCOME_")
REASONS = binding.enum_names("tc_loss", "TC_LOSS_")[: lib.TC_LOSS_COUNT]
TEXT_KINDS = binding.enum_names("tc_text_kind", "TC_TEXT_")
#: The columns that are indices into a fixed list of names.
NAMES = {
    "outcome": OUTCOMES,
    "reason": REASONS,
    "kind": binding.enum_names("tc_edge_kind", "TC_KIND_"),
    "cause": binding.enum_names("tc_cause", "TC_CAUSE_"),
    "source": binding.enum_names("tc_source", "TC_SOURCE_"),
    "pool": binding.enum_names("tc_pool", "TC_POOL_"),
    "location": binding.enum_names("tc_location", "TC_LOCATION_"),
}

_TABLES = [ffi.string(name).decode() for name in takewhile(bool, map(lib.tc_table_name, count()))]
_NUMBERS = {name: number for number, name in enumerate(_TABLES)}
_COPIED = {
    "cells": "tc_cell_columns",
    "ops": "tc_op_columns",
    "operands": "tc_operand_columns",
    "operand_axes": "tc_axis_columns",
}
ROW_DTYPES = {name: dtype_of(f"tc_{name}_row") for name in _TABLES if name not in _COPIED}
#: The columns of the tables that are copied straight from a chunk.
COPIED_COLUMNS = {
    name: {key: dtype_of(field.type.item.cname) for key, field in ffi.typeof(struct).fields}
    for name, struct in _COPIED.items()
}


class Text(NamedTuple):
    """`key` is a function's, a message's number, or the reason of a loss, as `kind` says."""

    kind: str
    key: int
    launch: int
    file: int
    line: int
    text: bytes


class Chunk:
    """The events of one stretch of a log."""

    def __init__(self) -> None:
        self.native = owned(lib.tc_chunk_new(), lib.tc_chunk_free)

    def clear(self) -> None:
        lib.tc_chunk_clear(self.native)


class Scanner:
    """Turns bytes into events, using `block` as its workspace. With `mid_file`, they begin inside
    a line, and are skipped up to the next record."""

    def __init__(self, block: bytearray, *, mid_file: bool = False) -> None:
        self._native = owned(lib.tc_scanner_new(mid_file), lib.tc_scanner_free)
        self._block = chars(block, writable=True)
        self.wants_more = True

    def feed(self, data: bytes, chunk: Chunk) -> None:
        for start in range(0, len(data), len(self._block)):
            part = data[start : start + len(self._block)]
            ffi.memmove(self._block, part, len(part))
            lib.tc_scanner_feed(self._native, self._block, len(part), chunk.native)

    def read(self, fd: int, start: int, stop: int, chunk: Chunk) -> None:
        """Feeds that part of a file, for as long as the scanner wants it and the file lasts."""
        wanted = ffi.new("bool *")
        block = self._block, len(self._block)
        count = lib.tc_feed_file(
            self._native, fd, start, stop - start, *block, chunk.native, wanted
        )
        if count < 0:
            raise OSError(-count, os.strerror(-count))
        self.wants_more = wanted[0]

    def hand_over(self) -> None:
        """Leaves the records that begin from here on to the scanner of the next stretch."""
        self.wants_more = self.wants_more and lib.tc_scanner_hand_over(self._native)

    def finish(self, chunk: Chunk) -> None:
        lib.tc_scanner_finish(self._native, chunk.native)


@cache
def _fields(table: str, keys: tuple[str, ...]) -> CData:
    if table in _COPIED:
        fields = [(0, dtype.itemsize) for dtype in COPIED_COLUMNS[table].values()]
    else:
        row: Any = ROW_DTYPES[table].fields
        fields = [(row[key][1], row[key][0].itemsize) for key in keys]
    assert len(fields) <= lib.TC_MAX_FIELDS
    return ffi.new("tc_row_field[]", fields)


class ColumnBlock:
    """Room for some rows of a table: `stream`, and then one of its `columns` after another. Pages
    that are never written cost nothing."""

    def __init__(self, table: str, columns: Mapping[str, np.dtype[Any]], least_rows: int) -> None:
        self.capacity = least_rows + -least_rows % 8  # which aligns every column
        self._columns = {"stream": np.dtype(np.int32), **columns}
        row_bytes = sum(dtype.itemsize for dtype in self._columns.values())
        self._bytes = np.empty(self.capacity * row_bytes, np.uint8)
        fields, memory = _fields(table, tuple(columns)), chars(self._bytes, writable=True)
        self.native = _NUMBERS[table], fields, len(fields), memory, self.capacity

    def columns(self, n_rows: int) -> dict[str, Array]:
        found, start = dict[str, Array](), 0
        for key, dtype in self._columns.items():
            found[key] = np.ndarray(n_rows, dtype, self._bytes, start)
            start += self.capacity * dtype.itemsize
        return found


class Target(NamedTuple):
    """As `tc_target`."""

    block: ColumnBlock
    first: int
    n_rows: int
    keep: Array | None


class Handover:
    """Rows that a merger has given away."""

    def __init__(self) -> None:
        self.native = owned(lib.tc_handover_new(), lib.tc_handover_free)
        self._rows = lib.tc_handover_rows(self.native)

    def rows(self, table: str) -> Array:
        return vec_view(self._rows[_NUMBERS[table]]).view(ROW_DTYPES[table])

    def copy(self, stream: int, targets: Sequence[Target]) -> None:
        described = [
            (*block.native, first, n_rows, ffi.NULL if keep is None else pointer(keep))
            for block, first, n_rows, keep in targets
        ]
        lib.tc_handover_copy(self.native, stream, ffi.new("tc_target[]", described), len(targets))


class Merger:
    """Turns a stream's chunks into rows. Arrays that it gives are valid until its next step."""

    def __init__(self, kept: Iterable[str], *, one_process: bool, with_first_fills: bool) -> None:
        """Only the rows of the `kept` tables count among its `waiting_bytes`."""
        bits = sum(1 << _NUMBERS[table] for table in _NUMBERS.keys() & kept)
        self._native = owned(
            lib.tc_merger_new(one_process, with_first_fills, bits), lib.tc_merger_free
        )
        self._out = lib.tc_merger_output(self._native)
        self._rows = lib.tc_merger_rows(self._native)

    def begin_file(self, file: int) -> None:
        lib.tc_merger_begin_file(self._native, file)

    def add(self, chunk: Chunk, enough_bytes: int) -> bool:
        """Says whether it has paused at the end of a task, and so wants the chunk again."""
        call(lib.tc_merger_add, self._native, chunk.native, enough_bytes)
        return bool(self._out.has_paused)

    def hand_over(self, to: Handover) -> dict[str, int]:
        """Gives away all rows, and counts those of each table that has any."""
        counts = ffi.new("int64_t[]", len(_TABLES))
        lib.tc_merger_hand_over(self._native, to.native, counts)
        return dict(filter(itemgetter(1), zip(_TABLES, counts, strict=True)))

    @property
    def waiting_bytes(self) -> int:
        return int(self._out.waiting_bytes)

    def has_rows(self, table: str) -> bool:
        return bool(self._rows[_NUMBERS[table]].size)

    def lose(self, reason: str) -> None:
        """Counts a loss that the caller saw, at the end of the last chunk."""
        lib.tc_merger_lose(self._native, REASONS.index(reason))

    def open_tasks(self) -> Array:
        """The `launch` and `task` of each that may get more rows, with the place where it began."""
        call(lib.tc_merger_list_open_tasks, self._native)
        return self.take("open_tasks").copy()

    def finish(self) -> None:
        call(lib.tc_merger_finish, self._native)

    @property
    def has_records(self) -> bool:
        return bool(self._out.has_records)

    @property
    def rival_prefixes(self) -> list[bytes]:
        """Two whose records take turns, or none."""
        return [prefix for prefix in map(ffi.string, self._out.rivals) if prefix]

    @property
    def loss(self) -> dict[str, int]:
        """All that the stream has lost so far."""
        return {reason: n for reason, n in zip(REASONS, self._out.loss, strict=True) if n}

    def peek(self, table: str) -> Array:
        return vec_view(self._rows[_NUMBERS[table]]).view(ROW_DTYPES[table])

    def take(self, table: str) -> Array:
        rows = self.peek(table)
        self._rows[_NUMBERS[table]].size = 0
        return rows

    def take_texts(self) -> Iterator[Text]:
        if not self.has_rows("texts"):
            return
        text = vec_view(self._out.text).tobytes()
        self._out.text.size = 0
        rows = self.take("texts")[["kind", "key", "launch", "file", "line", "offset", "size"]]
        for kind, key, launch, file, line, offset, size in rows.tolist():
            yield Text(TEXT_KINDS[kind], key, launch, file, line, text[offset : offset + size])
