"""Reads a table from a file: raw memory, .npy, gdb's output or PyPTO's text."""

from __future__ import annotations

import re
import tempfile

import numpy as np

from tilecodec import _arrays
from tilecodec._arrays import Array, is_npy
from tilecodec._errors import Error, excerpt, naming
from tilecodec._io.blocks import Peeked, Readable
from tilecodec._io.source import MAX_WHOLE_FILE, PathLike, read_whole, source_of
from tilecodec._io.temporary import FileRange, OpenFile, copy_into, seekable, temporary_file
from tilecodec._io.text import COLOURS, decode_text, tidy
from tilecodec.tables._desc import TableDesc, as_desc
from tilecodec.tables._flat import FlatTable
from tilecodec.tables._table import Table

_GDB_ROW = re.compile(rb"(?m)^(?:\(gdb\) )?[ \t]*0x([0-9a-f]+)(?: <.*>)?:((?:[ \t]+\S+)+)")
_GDB_WORD = re.compile(rb"0x[0-9a-f]{16}")
_FIRST_CELL = b"cell[0]: meta=0x"
_FLAT = re.compile(rb"\{size = [0-9]+ -> [^}]*\}?")
_SNIFF_BYTES = 1 << 16
IN_MEMORY_BYTES = 64 << 20


def read_table(
    path: PathLike,
    desc: TableDesc | str | None = None,
    *,
    offset: int = 0,
    full_cover: bool = False,
) -> Table | FlatTable:
    """Reads a table, whose form is found from the file's content.

    Memory needs `desc`, and starts `offset` bytes into the data. A descriptor without `memLayout`
    gives a FlatTable of release 0.2, and `full_cover` one of 32-bit entries.
    """
    source = source_of(path)
    desc = None if desc is None else as_desc(desc)
    offset = _arrays.as_int(offset, "offset", 2**63 - 1)
    with naming(source.name), source.open() as opened:
        content = Peeked(opened, _SNIFF_BYTES)
        if is_npy(content.head):
            data = _npy_bytes(content)
            return _view(data[offset:], data.size, desc, offset, full_cover)
        sample = COLOURS.sub(b"", decode_text(content.head, errors="ignore"))
        if not (_FIRST_CELL in sample or _GDB_ROW.search(sample) or _FLAT.search(sample)):
            size = desc.n_cells * _cell_bytes(desc, full_cover) if desc else 0
            file = seekable(source, content)
            return _view(
                _private_copy(file, offset, max(size, 1)), file.size, desc, offset, full_cover
            )
        text = COLOURS.sub(b"", decode_text(read_whole(content)))
        if _GDB_ROW.search(sample):
            data = _gdb_bytes(text)
            return _view(data[offset:], data.size, desc, offset, full_cover)
        if offset:
            raise Error("an offset applies to memory, and this is a table's text")
        if cells := tidy(text, _FIRST_CELL):
            return Table.parse(cells, desc)
        return FlatTable.parse(_FLAT.findall(text)[0])


def _private_copy(file: OpenFile, offset: int, size: int) -> Array:
    """Reading a mapped file that has shrunk kills the process, so only a copy is mapped."""
    size = min(size, max(file.size - offset, 0))
    if size <= IN_MEMORY_BYTES:
        return np.frombuffer(file.read(offset, size), np.uint8)
    with temporary_file() as copy:
        copy_into(copy, FileRange(file, offset, offset + size))
        return np.memmap(copy, np.uint8, "r")


def _npy_bytes(content: Readable) -> Array:
    with tempfile.NamedTemporaryFile() as copy:
        copy_into(copy, content, MAX_WHOLE_FILE)
        try:
            array = np.load(copy.name, mmap_mode="r")
        except Exception as error:  # NumPy's header parser lets several kinds through
            raise Error(f"not a usable .npy file: {error}") from None
    if array.dtype.kind not in "iu":
        raise Error(f"its dtype is {array.dtype}, not an integer type")
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


def _gdb_bytes(text: bytes) -> Array:
    digits: list[bytes] = []
    expected = None
    for row in _GDB_ROW.finditer(text):
        address, words = int(row[1], 16), row[2].split()
        problem = None
        if not all(map(_GDB_WORD.fullmatch, words)):
            problem = f"expected 64-bit words, as x/gx prints them, not {excerpt(row[2].strip())}"
        elif expected not in (None, address):
            problem = f"the address is {address:#x}, and the row above ends at {expected:#x}"
        if problem:
            line = text.count(b"\n", 0, row.start()) + 1
            raise Error(f"line {line}: {problem}")
        digits += words
        expected = address + 8 * len(words)
    packed = bytes.fromhex(b"".join(digits).replace(b"0x", b"").decode())
    return np.frombuffer(packed, ">u8").astype("<u8").view(np.uint8)


def _cell_bytes(desc: TableDesc, full_cover: bool) -> int:
    return 4 if full_cover else 8 * desc.cell_words


def _view(
    data: Array, total: int, desc: TableDesc | None, offset: int, full_cover: bool
) -> Table | FlatTable:
    """`data` begins at the offset, in a file of `total` bytes."""
    if desc is None:
        raise Error("this is table memory, which needs a descriptor (`desc=`)")
    if offset and offset >= total:
        raise Error(f"the offset {offset} is past the data's {total} bytes")
    flat, cell_bytes = full_cover or desc.capacity is None, _cell_bytes(desc, full_cover)
    if not desc.n_cells and data.size:
        raise Error(f"the descriptor {desc} has no grid until launch; give the one of the launch")
    size = desc.n_cells * cell_bytes
    data = data[:size]
    if 0 < data.size < size:
        raise Error(
            f"cell {data.size // cell_bytes}: the data ends after {data.size} bytes, "
            f"and the descriptor needs {size}"
        )
    return FlatTable(data, full_cover=full_cover) if flat else Table(data, desc)
