"""Text as editors and shells save it, to UTF-8."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import webencodings

from tilecodec._errors import Error

COLOURS = re.compile(rb"\x1b\[[0-9;]*[mK]")


def _decoder(errors: str) -> Any:
    return io.IncrementalNewlineDecoder(webencodings.IncrementalDecoder("utf-8", errors), True)


def decode_text(data: bytes, errors: str = "surrogateescape") -> bytes:
    """UTF-8 without a byte-order mark, with LF line ends. Bytes that are not UTF-8 stay."""
    try:
        text: str = _decoder(errors).decode(data, True)
    except UnicodeDecodeError as error:
        raise Error(f"offset {error.start}: not valid {error.encoding}: {error.reason}") from None
    return text.encode(errors=errors)


def decode_blocks(blocks: Iterable[bytes]) -> Iterator[bytes]:
    decoder = _decoder("replace")
    for block in blocks:
        yield decoder.decode(block).encode()
    yield decoder.decode(b"", True).encode()


def is_plain_text(head: bytes) -> bool:
    """Whether a log with this start is UTF-8 with LF line ends already. The scanners then take its
    bytes as they are, which is several times faster, and lets them work in parallel."""
    has_mark = webencodings.decode(head[:3], "ascii")[1] is not webencodings.lookup("ascii")
    return not has_mark and (b"\n" in head or b"\r" not in head)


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
