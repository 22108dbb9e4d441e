"""Cell-match tables and flat tables: their rules and their text."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from tilecodec._arrays import WORD, Array
from tilecodec._errors import excerpt
from tilecodec._native.binding import CData, call, chars, ffi, lib, new_vec, pointer, vec_items

#: Entries in a cell's NW, AW and RD lists.
Capacity = tuple[int, int, int]

MAX_CELLS: int = lib.TC_MAX_CELLS
LIST_FULL: int = lib.TC_LIST_FULL
NO_LIST: int = lib.TC_NO_LIST

_BLOCK_BYTES = 256 << 10  # text that is still in L2 when it is written out
_SHORTEST_CELL_TEXT = 60


def layout_of(capacity: Capacity) -> CData:
    return ffi.new("tc_cell_layout *", [capacity])


def explain_capacity(_status: int, bad: CData) -> str:
    return (
        f"cell {bad.position}: its {('NW', 'AW', 'RD')[bad.field]} count of {bad.actual} is above "
        f"the capacity of {bad.limit}"
    )


def _explain_text(text: bytes, n_cells: int, status: int, bad: CData) -> str:
    if status == lib.TC_OVER_CAPACITY:
        cause = explain_capacity(status, bad)
    elif status == lib.TC_WRONG_NUMBER:
        cause = f"found cell {bad.actual} where cell {bad.limit} belongs"
    elif status == lib.TC_TOO_FEW:
        cause = f"the text ends before cell {bad.actual}, and the descriptor has {n_cells} cells"
    elif status == lib.TC_TOO_MANY:
        cause = f"cell {bad.position} is beyond the descriptor's {bad.limit} cells"
    else:
        line = excerpt(text[bad.offset : bad.offset + 300].split(b"\n")[0], 160)
        cause = f"cell {bad.position} is malformed or disagrees with its meta word: {line}"
    number = text.count(b"\n", 0, bad.offset) + 1
    return f"line {number}: {cause}"


def render(
    capacity: Capacity, words: Array, start: int, stop: int, first_number: int = 0
) -> Iterator[memoryview]:
    """Blocks of text, each valid until the next is asked for."""
    block = bytearray(min(_BLOCK_BYTES, (stop - start) * 256 + lib.TC_MAX_CELL_TEXT))
    position, used = ffi.new("size_t *", start), ffi.new("size_t *")
    cells = layout_of(capacity), pointer(words), first_number, position, stop
    text = chars(block, writable=True), len(block), used
    while position[0] < stop:
        call(lib.tc_table_render, *cells, *text, explain=explain_capacity)
        yield memoryview(block)[: used[0]]


def measure(text: bytes) -> tuple[int, Capacity]:
    """The number of cells in a table's text, and the smallest capacity that holds them."""
    layout, count = ffi.new("tc_cell_layout *"), ffi.new("size_t *")
    explain = partial(_explain_text, text, 0)
    call(lib.tc_table_measure, chars(text), len(text), layout, count, explain=explain)
    return count[0], tuple(layout.capacity)


def parse(capacity: Capacity, text: bytes, n_cells: int) -> Array:
    # The text bounds the cells that can be reached, whatever a descriptor claims.
    reachable = min(n_cells, len(text) // _SHORTEST_CELL_TEXT + 1)
    words = np.empty(reachable * (1 + sum(capacity)), WORD)
    source = layout_of(capacity), chars(text), len(text)
    explain = partial(_explain_text, text, n_cells)
    call(lib.tc_table_parse, *source, pointer(words, writable=True), reachable, explain=explain)
    return words


def lists(capacity: Capacity, words: Array, n_cells: int, previous: bool) -> tuple[Array, Array]:
    """Where each cell's ids begin, and those ids."""
    offsets = np.empty(n_cells + 1, np.int64)
    table = layout_of(capacity), pointer(words), n_cells, previous, pointer(offsets, writable=True)
    call(lib.tc_table_lists, *table, ffi.NULL, explain=explain_capacity)
    ids = np.empty(offsets[-1], WORD)
    changed = "the table changed while it was read"
    call(lib.tc_table_lists, *table, pointer(ids, writable=True), explain=lambda *_: changed)
    return offsets, ids[: offsets[-1]]


def fill(capacity: Capacity, cell: Array, type: int, tag: int, op_id: int) -> int:
    """0, or the runtime's code for a failed fill."""
    return int(
        lib.tc_cell_fill(layout_of(capacity), pointer(cell, writable=True), type, tag, op_id)
    )


def awaited_group(meta: int, type: int, tag: int) -> str | None:
    return (None, "cur", "prev")[int(lib.tc_cell_lookup(meta, type, tag))]


def render_flat(ids: Array, start: int, stop: int) -> Iterator[memoryview]:
    block, position = bytearray(_BLOCK_BYTES), ffi.new("size_t *", start)
    text = chars(block, writable=True)
    while position[0] < stop:
        used = lib.tc_flat_render(pointer(ids), ids.itemsize, position, stop, text, len(block))
        yield memoryview(block)[:used]


def parse_flat(text: bytes) -> tuple[int, Array]:
    """The number of cells, and the entries' `cell`, `func`, `op` and `tag`."""

    def explain(_status: int, bad: CData) -> str:
        return f"offset {bad.offset}: not a flat table from {excerpt(text[bad.offset :], 40)} on"

    size, entries = ffi.new("uint32_t *"), new_vec()
    call(lib.tc_flat_parse, chars(text), len(text), size, entries, explain=explain)
    return size[0], vec_items(entries, "tc_flat_entry")
