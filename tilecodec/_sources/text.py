"""Text as editors and shells save it, to UTF-8."""

from __future__ import annotations

import codecs
import re

from tilecodec._errors import Error
from tilecodec._sources.compression import Peeked, Readable

HEAD_BYTES = 4096
COLOURS = re.compile(rb"\x1b\[[0-9;]*[mK]")
_WIDE_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _wide_encoding(head: bytes) -> str | None:
    return next((name for mark, name in _WIDE_ENCODINGS if head.startswith(mark)), None)


def is_wide(head: bytes) -> bool:
    return _wide_encoding(head) is not None


def decode_text(data: bytes, errors: str = "strict") -> bytes:
    """UTF-8 without a byte-order mark, with LF line ends. Bytes that are not UTF-8 stay."""
    if encoding := _wide_encoding(data):
        try:
            data = data.decode(encoding, errors).encode()
        except UnicodeDecodeError as error:
            raise Error(f"offset {error.start}: not valid {encoding}: {error.reason}") from None
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\r" not in data:
        return data
    return data.replace(b"\r\n", b"\n") if b"\n" in data else data.replace(b"\r", b"\n")


class _Recoded:
    def __init__(self, reader: Readable, encoding: str) -> None:
        self._reader = reader
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")

    def read(self, size: int) -> bytes:
        # A two-byte unit becomes at most three bytes, so half of `size` always fits.
        while data := self._reader.read(size // 2):
            if text := self._decoder.decode(data):
                return text.encode()
        return b""


class _CarriageReturns:
    def __init__(self, reader: Readable) -> None:
        self._reader = reader

    def read(self, size: int) -> bytes:
        return self._reader.read(size).replace(b"\r", b"\n")


def _ends_records_in_cr(head: bytes) -> bool:
    return b"\n" not in head and b"\r[" in head


def needs_recoding(head: bytes) -> bool:
    """Whether a log that starts with these HEAD_BYTES must pass through `as_utf8`."""
    return is_wide(head) or _ends_records_in_cr(head)


def as_utf8(reader: Readable) -> Readable:
    """The streaming counterpart of `decode_text`. It leaves CRLF to the scanner."""
    peeked = Peeked(reader, HEAD_BYTES)
    if encoding := _wide_encoding(peeked.head):
        return _Recoded(peeked, encoding)
    if peeked.head.startswith(codecs.BOM_UTF8):
        peeked.read(len(codecs.BOM_UTF8))
    return _CarriageReturns(peeked) if _ends_records_in_cr(peeked.head) else peeked


def tidy(text: bytes, anchor: bytes) -> bytes | None:
    """The text from the line that holds `anchor` on, as its writer wrote it; None without one.

    Colour codes, the NULs of a crash and a prefix on each line (from grep or a launcher) go.
    A title becomes blank lines, so that line numbers stay.
    """
    text = decode_text(text).rstrip(b"\0")
    if b"\x1b" in text:
        text = COLOURS.sub(b"", text)
    if b"\0" in text:
        text = re.sub(rb"(?m)^\0+", b"", text)
    found = text.find(anchor)
    if found < 0:
        return None
    start = text.rfind(b"\n", 0, found) + 1
    prefix, body = text[start:found].strip()[:1000], text[found:]
    if prefix.strip(b"\"'"):
        pattern = re.sub(rb"[0-9]+", b"[0-9]+", re.escape(prefix))
        body = re.sub(rb"\n[ \t]*" + pattern, b"\n", body)
    return b"\n" * text.count(b"\n", 0, start) + body
