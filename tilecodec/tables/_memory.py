"""What both kinds of table need: a view of their memory, and text that streams."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._errors import Error


class Writable(Protocol):
    def write(self, data: Any, /) -> int | None: ...


def view_of(buffer: Any, dtype: np.dtype[Any]) -> Array:
    """A flat view. Where only a copy will do it is read-only, so that no write is silently lost."""
    data = _arrays.raw_bytes(buffer)
    if data is None and isinstance(buffer, np.ndarray) and buffer.dtype == np.uint8:
        data = buffer
    if data is not None:
        words = _arrays.c_array(_arrays.view_bytes(data, dtype, "table"), dtype)
    elif (width := getattr(buffer, "itemsize", dtype.itemsize)) < dtype.itemsize:
        # It could hold parts of words, or small words.
        advice = f"give its bytes with .view(np.uint8), or its values with .astype(np.{dtype})"
        raise Error(
            f"table: its elements have {8 * width} bits, not {8 * dtype.itemsize}; {advice}"
        )
    elif dtype == _arrays.WORD:
        words = _arrays.as_words(buffer)
    else:
        words = _arrays.checked_array(buffer, "ids", 2**32 - 1, dtype)
    source = buffer if data is None else data
    if isinstance(source, np.ndarray) and words.size and not np.may_share_memory(words, source):
        words.flags.writeable = False
    return words.reshape(-1)


def unset_words(count: int, dtype: np.dtype[Any], word: int) -> Array:
    try:
        return np.full(count, word, dtype)
    except MemoryError:
        raise Error(f"a table of {count * dtype.itemsize:,} bytes does not fit in memory") from None


def cell_range(start: int, stop: int | None, n_cells: int) -> tuple[int, int]:
    end = n_cells if stop is None else _arrays.as_int(stop, "stop", n_cells)
    return _arrays.as_int(start, "start", end), end


def as_bytes(text: str | bytes | bytearray | memoryview) -> bytes:
    data = text.encode(errors="replace") if isinstance(text, str) else bytes(text)
    return data.removeprefix(b"\xef\xbb\xbf")


def write_blocks(file: Writable, blocks: Iterable[bytes | memoryview]) -> int:
    total = 0
    for block in blocks:
        total += len(block)
        while block:  # an unbuffered file may take only a part
            written = file.write(block)
            block = block[len(block) if written is None else written :]
    return total


def join_blocks(blocks: Iterable[bytes | memoryview]) -> str:
    """Gathers the text in an array, because NumPy asks for huge pages. Joining strings spends most
    of its time in page faults."""
    text, size = np.empty(0, np.uint8), 0
    for block in blocks:
        end = size + len(block)
        if end > len(text):
            earlier, text = text, np.empty(4 * end, np.uint8)  # pages not written cost nothing
            text[:size] = earlier[:size]
            del earlier
        text.data[size:end] = block
        size = end
    return str(text.data[:size], "ascii")
