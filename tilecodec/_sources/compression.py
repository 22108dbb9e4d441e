"""Decompression, chosen by content.

The standard file classes drop the last block of a cut file and cannot seek without starting over.
This reader drives the same libraries' decompressors, and does both.
"""

from __future__ import annotations

import sys
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from tilecodec._errors import Error, import_extra

BLOCK_BYTES = 256 << 10
_INPUT_BYTES = 64 << 10
_XZ_MEMORY_LIMIT = 256 << 20  # four times what `xz -9` needs


class Readable(Protocol):
    """Gives up to `size` bytes, and none only at the end."""

    def read(self, size: int, /) -> bytes: ...


class CutError(Error):
    """The data ends before its container says it does. All that came before is good."""


def _xz() -> Any:
    import lzma

    return lzma.LZMADecompressor(memlimit=_XZ_MEMORY_LIMIT)


def _bzip2() -> Any:
    import bz2

    return bz2.BZ2Decompressor()


def _zstd() -> Any:
    module = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    return import_extra(module, "zstd", "zstd compression").ZstdDecompressor()


def _gzip() -> Any:
    return zlib.decompressobj(wbits=31)


_MAGIC: list[tuple[tuple[bytes, ...], Callable[[], Any]]] = [
    ((b"\x1f\x8b\x08",), _gzip),
    ((b"\xfd7zXZ\0",), _xz),
    # The second starts a skippable frame, which parallel compressors put first.
    ((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), _zstd),
    (tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)), _bzip2),
]
MAGIC_BYTES = 10


def codec_of(head: bytes) -> Callable[[], Any] | None:
    return next((codec for magic, codec in _MAGIC if head.startswith(magic)), None)


class Checkpoint(NamedTuple):
    """A place in a gzip file from which reading can go on."""

    position: int
    consumed: int
    state: Any


class Decompressed:
    """The content of one or more concatenated members."""

    def __init__(
        self, raw: Readable, codec: Callable[[], Any], start: Checkpoint | None = None
    ) -> None:
        self._raw, self._codec = raw, codec
        self._state = start.state.copy() if start else codec()
        self.position = start.position if start else 0
        self._taken = start.consumed if start else 0
        self._pending = b""

    def checkpoint(self) -> Checkpoint | None:
        if not hasattr(self._state, "copy") or self._state.eof:
            return None
        return Checkpoint(self.position, self._taken - len(self._pending), self._state.copy())

    def _take(self) -> bool:
        self._pending = self._raw.read(_INPUT_BYTES)
        self._taken += len(self._pending)
        return bool(self._pending)

    def read(self, size: int) -> bytes:
        while size:
            if self._state.eof:
                self._pending = self._pending.lstrip(b"\0")
                if self._pending:
                    self._state = self._codec()
                elif not self._take():
                    break
                continue
            state = self._state
            try:
                data: bytes = state.decompress(self._pending, size)
            except MemoryError:
                raise
            except Exception as error:  # each library has its own class
                raise Error(
                    f"the compressed data is damaged before offset {self._taken}: {error}"
                ) from None
            self._pending = (
                state.unused_data if state.eof else getattr(state, "unconsumed_tail", b"")
            )
            if data:
                self.position += len(data)
                return data
            if not state.eof and not self._pending and not self._take():
                raise CutError(f"the compressed data is cut at offset {self._taken}")
        return b""


def read_fully(reader: Readable, size: int) -> bytes:
    """`size` bytes, or all that there are."""
    parts = []
    while size and (part := reader.read(min(size, BLOCK_BYTES))):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


class Peeked:
    """A reader whose first bytes are known. An error among them waits for its turn."""

    def __init__(self, reader: Readable, size: int) -> None:
        self._reader = reader
        self._cut: CutError | None = None
        head = bytearray()
        try:
            while len(head) < size and (part := reader.read(min(size - len(head), BLOCK_BYTES))):
                head += part
        except CutError as error:
            self._cut = error
        self.head = self._unread = bytes(head)

    def read(self, size: int) -> bytes:
        if self._unread:
            part, self._unread = self._unread[:size], self._unread[size:]
            return part
        if self._cut:
            raise self._cut
        return self._reader.read(size)


def decompressed(raw: Readable) -> Readable:
    peeked = Peeked(raw, MAGIC_BYTES)
    codec = codec_of(peeked.head)
    return Decompressed(peeked, codec) if codec else peeked
