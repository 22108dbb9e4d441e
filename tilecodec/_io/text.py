"""Text as editors and shells save it, to UTF-8."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import webencodings

from tilecodec._errors import Error
from tilecodec._io.blocks import BLOCK_BYTES, Peeked, Readable
from tilecodec._io.source import MAX_TEXT_FILE, Source

HEAD_BYTES = 64 << 10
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


def _decode_blocks(blocks: Iterable[bytes]) -> Iterator[bytes]:
    decoder = _decoder("replace")
    for block in blocks:
        yield decoder.decode(block).encode()
    yield decoder.decode(b"", True).encode()


def is_plain_text(head: bytes) -> bool:
    """Whether a log with this start is UTF-8 with LF line ends already. The scanners then take its
    bytes as they are, which is several times faster, and lets them work in parallel."""
    has_mark = webencodings.decode(head[:3], "ascii")[1] is not webencodings.lookup("ascii")
    return not has_mark and (b"\n" in head or b"\r" not in head)


def text_blocks(content: Readable, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    peeked = Peeked(content, HEAD_BYTES)
    blocks = iter(partial(peeked.read, size), b"")
    return blocks if is_plain_text(peeked.head) else _decode_blocks(blocks)


def _without_marks(text: bytes) -> bytes:
    text = COLOURS.sub(b"", text) if b"\x1b" in text else text
    return re.sub(rb"(?m)^\0+", b"", text.rstrip(b"\0")) if b"\0" in text else text


def tidy_blocks(blocks: Iterator[bytes], anchor: re.Pattern[bytes]) -> Iterator[bytes]:
    """Blocks of whole lines, from the line that holds `anchor` on, as their writer wrote them.
    There are none unless the first block has that line.

    Colour codes, the NULs of a crash and a prefix on each line (from grep or a launcher) go.
    A title becomes blank lines, so that line numbers stay.
    """
    text = _without_marks(next(blocks, b""))
    if not (found := anchor.search(text)):
        return
    start = text.rfind(b"\n", 0, found.start()) + 1
    prefix = text[start : found.start()].strip()[:1000]
    first = b"\n" * text.count(b"\n", 0, start) + text[found.start() :]
    pattern = rb"(?m)^[ \t]*" + re.sub(rb"[0-9]+", b"[0-9]+", re.escape(prefix))
    for block in chain([first], map(_without_marks, blocks)):
        yield re.sub(pattern, b"", block) if prefix.strip(b"\"'") else block


def tidy(text: bytes, anchor: bytes) -> bytes | None:
    """The same for a whole text."""
    return next(tidy_blocks(iter([decode_text(text)]), re.compile(re.escape(anchor))), None)


def read_utf8(source: Source) -> memoryview:
    """Returns all of a large text. One that is UTF-8 without a mark is not copied."""
    data = source.read_buffer()
    return data if is_plain_text(bytes(data[:HEAD_BYTES])) else memoryview(decode_text(bytes(data)))


def read_json(source: Source) -> Any:
    try:
        return json.loads(decode_text(source.read_bytes(MAX_TEXT_FILE)))
    except (ValueError, RecursionError) as error:
        raise Error(f"it is not JSON: {error}") from None
