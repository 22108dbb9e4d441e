"""Bytes that are read only where they are needed, and only after a check of the bounds."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator

from tilecodec._errors import Error
from tilecodec._io.blocks import BLOCK_BYTES, Readable, read_fully
from tilecodec._io.compression import codec_of
from tilecodec._io.source import MAX_WHOLE_FILE, InMemory, Source


class RandomAccess:
    """`size` bytes. `base` is their offset in the file, for messages."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int, base: int = 0) -> None:
        self._fetch, self.size, self.base = fetch, size, base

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
        return RandomAccess(self._fetch, size, self.base + offset)

    def blocks(self) -> Iterator[bytes]:
        for offset in range(0, self.size, BLOCK_BYTES):
            yield self._fetch(self.base + offset, min(BLOCK_BYTES, self.size - offset))


class _OpenFile:
    """Reads rather than maps, because a mapped file that shrinks kills the process."""

    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._fd)
        self.size = os.fstat(self._fd).st_size

    def fetch(self, offset: int, size: int) -> bytes:
        data = os.pread(self._fd, size, offset)
        while len(data) < size:
            if not (more := os.pread(self._fd, size - len(data), offset + len(data))):
                raise Error(f"offset {offset + len(data)}: the file shrank while it was read")
            data += more
        return data


def _hold_sparsely(reader: Readable) -> RandomAccess:
    """An image is nearly all zeros, and its blocks of zeros share one object."""
    zeros = bytes(BLOCK_BYTES)
    blocks: list[bytes] = []
    total = 0
    while block := read_fully(reader, BLOCK_BYTES):
        blocks.append(zeros if block == zeros else block)
        total += len(block)
        if total > MAX_WHOLE_FILE:
            raise Error(f"it unpacks to more than the limit of {MAX_WHOLE_FILE >> 30} GiB")

    def fetch(offset: int, size: int) -> bytes:
        first, skip = divmod(offset, BLOCK_BYTES)
        return b"".join(blocks[first : (offset + size - 1) // BLOCK_BYTES + 1])[skip : skip + size]

    return RandomAccess(fetch, total)


def random_access(source: Source, content: Readable) -> RandomAccess:
    """`content` is the opened source, which is read through only where nothing better exists."""
    if source.is_plain_file():
        file = _OpenFile(source.path)
        return RandomAccess(file.fetch, file.size)
    if isinstance(source, InMemory) and not codec_of(data := source.data):
        return RandomAccess(lambda offset, size: data[offset : offset + size], len(data))
    return _hold_sparsely(content)
