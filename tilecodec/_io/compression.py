"""Decompression, chosen by content."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from tilecodec._errors import Error, import_extra
from tilecodec._io.blocks import Counted, CutError, Peeked, Readable

MAGIC_BYTES = 10
_MAGIC = {
    "gzip": (b"\x1f\x8b\x08",),
    "xz": (b"\xfd7zXZ\0",),
    # The second starts a skippable frame, which parallel compressors put first.
    "zstd": (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"),
    "bzip2": tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)),
}
_INPUT_BYTES = 64 << 10
_XZ_DICTIONARY = 256 << 20  # four times that of `xz -9`
_XZ_MEMORY_LIMIT = _XZ_DICTIONARY + (1 << 20)  # the decoder's own state counts too
#: By the words in which a library refuses to take more memory.
_LIMITS = {
    "memory usage limit": "its xz dictionary is above the limit of 256 MiB; unpack it with xz -d",
    "too much memory": (
        "its zstd window is above the limit of 128 MiB; unpack it with zstd -d --long=31"
    ),
}
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"


def codec_of(head: bytes) -> str | None:
    return next((codec for codec, magic in _MAGIC.items() if head.startswith(magic)), None)


class Members:
    """Concatenated members, through a library's decompressor.

    `lzma.open` and `bz2.open` would take padding, or a damaged start of a later member, for the
    end of the file, and silently drop the rest of the log.
    """

    def __init__(self, raw: Readable, new_decompressor: Callable[[], Any]) -> None:
        self._raw, self._new_decompressor = raw, new_decompressor
        self._decompressor = new_decompressor()
        self._unread = b""

    def read1(self, size: int) -> bytes:
        while True:
            if self._decompressor.eof:
                while not (rest := self._unread.lstrip(b"\0")):
                    self._unread = self._raw.read(_INPUT_BYTES)
                    if not self._unread:
                        return b""
                self._decompressor, self._unread = self._new_decompressor(), rest
            state = self._decompressor
            data: bytes = state.decompress(self._unread, size)
            self._unread = state.unused_data if state.eof else b""
            if data:
                return data
            if not state.eof and not self._unread:
                self._unread = self._raw.read(_INPUT_BYTES)
                if not self._unread:
                    raise EOFError


class Unpacked:
    """A library's file, with its errors in our words. `where` says how far it has read."""

    def __init__(self, file: Any, where: Callable[[], int]) -> None:
        self._file, self._where = file, where
        self._is_cut = False

    def read(self, size: int) -> bytes:
        try:
            if not self._is_cut:
                data: bytes = self._file.read1(size)  # `read` would drop what precedes a cut
                return data
        except EOFError:
            self._is_cut = True
        except (Error, MemoryError):
            raise
        except Exception as error:  # each library has its own class
            if isinstance(error, OSError) and error.errno:
                raise
            for words, limit in _LIMITS.items():
                if words in str(error).lower():
                    raise Error(limit) from None
            cause = f"the compressed data is damaged before offset {self._where()}: {error}"
            raise Error(cause) from None
        raise CutError(f"the compressed data is cut at offset {self._where()}")


_OPENERS: dict[str, Callable[[Readable], Any]] = {
    "gzip": lambda raw: import_module("gzip").open(raw),
    "zstd": lambda raw: import_extra(_ZSTD, "zstd", "zstd compression").open(raw),
    "bzip2": lambda raw: Members(raw, import_module("bz2").BZ2Decompressor),
    "xz": lambda raw: Members(
        raw, lambda: import_module("lzma").LZMADecompressor(memlimit=_XZ_MEMORY_LIMIT)
    ),
}


def decompressed(raw: Readable) -> Readable:
    peeked = Peeked(raw, MAGIC_BYTES)
    codec = codec_of(peeked.head)
    if codec is None:
        return peeked
    stored = Counted(peeked)
    return Unpacked(_OPENERS[codec](stored), lambda: stored.total)
