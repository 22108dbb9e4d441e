"""Reading bytes a block at a time, so that all that came before a cut is kept."""

from __future__ import annotations

from contextlib import suppress
from typing import Protocol

from tilecodec._errors import Error

BLOCK_BYTES = 256 << 10


class Readable(Protocol):
    """Gives up to `size` bytes, and none only at the end."""

    def read(self, size: int, /) -> bytes: ...


class CutError(Error):
    """The data ends before its container says it does. Every later read raises this again."""


def read_fully(reader: Readable, size: int) -> bytes:
    """`size` bytes, or all that there are before the end or a cut."""
    parts = []
    try:
        while size and (part := reader.read(min(size, BLOCK_BYTES))):
            parts.append(part)
            size -= len(part)
    except CutError:
        if not parts:
            raise
    return b"".join(parts)


class Counted:
    def __init__(self, reader: Readable) -> None:
        self._reader = reader
        self.total = 0

    def read(self, size: int) -> bytes:
        data = read_fully(self._reader, size)
        self.total += len(data)
        return data


class Limited:
    """The first `size` bytes of a reader."""

    def __init__(self, reader: Readable, size: int) -> None:
        self._reader, self._left = reader, size

    def read(self, size: int) -> bytes:
        data = self._reader.read(min(size, self._left)) if self._left else b""
        self._left -= len(data)
        return data


class Peeked:
    """A reader whose first bytes are known."""

    def __init__(self, reader: Readable, size: int) -> None:
        self._reader = reader
        self.head = self._unread = b""
        with suppress(CutError):
            self.head = self._unread = read_fully(reader, size)

    def read(self, size: int) -> bytes:
        part, self._unread = self._unread[:size], self._unread[size:]
        return part or self._reader.read(size)
