"""Tells what a file is by its content: a log, an archive, other data, or a copy of another file."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from tilecodec._errors import Error, naming
from tilecodec._io.blocks import BLOCK_BYTES, CutError, Peeked, Readable, read_fully
from tilecodec._io.source import Source
from tilecodec._io.text import COLOURS, decode_text, text_blocks

if TYPE_CHECKING:
    from tilecodec._io.archives import Archive

HEAD_BYTES = 4096
#: A program can print much before a log's first record, or before a header.
LONG_HEAD_BYTES = 1 << 20
#: The suffixes that a file which we read may have gained.
ADDED_SUFFIX = r"(?:\.(?:gz|xz|zst|zstd|bz2|txt))?"

_RECORD = re.compile(rb"\] (?:PYPTO|AICPU)\([0-9]")
#: The errors that `scan_foreign_error` reads in C, though they are not records of PyPTO's log.
_FOREIGN_ERROR = re.compile(
    rb"\[ERROR\] RUNTIME\(|\[Error\]: [^\n]{0,200}, device_id: "
    rb"|E(?<![0-9A-Za-z]E)[0-9A-Z][0-9]{4}(?::|\[PID: )"
    rb"|The error from device\(|reason=\[?aicore exception"
)
_CONTROL_CODES = re.compile(rb"[\0-\6\x0e-\x1a\x1c-\x1f]")
_ARCHIVE_NAME = re.compile(r"(?i)\.(zip|tar|t[abglx]z2?|tzst|7z|rar|cpio|iso|lz4|lzma|br)(\.|$)")
#: zip, tar, 7z, rar, cpio, ar, squashfs, lz4, lzip, lzma, compress, and what is compressed twice.
_ARCHIVE_START = re.compile(
    rb"(?s)PK\x03\x04|PK\x05\x06|.{257}ustar|7z\xbc\xaf|Rar!\x1a|07070[127]|!<arch>|hsqs"
    rb"|\x04\x22\x4d\x18|LZIP|\x5d\0\0.{2}\xff{8}|\x1f\x9d\x90|\x1f\x8b\x08|\xfd7zXZ|\x28\xb5\x2f\xfd"
    rb"|BZh[1-9]1AY"
)
#: Formats that never hold a log. Some are archives inside.
_DATA_NAME = re.compile(
    r"(?i)\.(np[yz]|pth?|ckpt|safetensors|onnx|om|pkl|pickle|h5|parquet|db|sqlite3?|pyptokb|tifwkbin"
    r"|py[cd]|so[0-9.]*|[oa]|whl|sw[a-p]|png|jpe?g|gif|webp|ico|pdf|xlsx?|docx?|pptx?|pack|idx|rev)"
    rf"{ADDED_SUFFIX}$"
)
#: With one of these suffixes or with none, only a binary file's start can show it to be an archive.
_RAW_SUFFIX = re.compile(r"(?i)(\.(bin|dat|data|raw|dump|out|[0-9]+))?")


def has_records(head: bytes) -> bool:
    return bool(
        _RECORD.search(head) or _RECORD.search(COLOURS.sub(b"", decode_text(head, errors="ignore")))
    )


def head_of(source: Source, size: int = HEAD_BYTES) -> bytes:
    with naming(source.name), source.open() as content:
        return Peeked(content, size).head


def _is_binary(head: bytes) -> bool:
    sample = decode_text(head, "ignore").strip(b"\0")[:HEAD_BYTES]
    return len(_CONTROL_CODES.findall(sample)) > len(sample) // 20


def holds_records(source: Source) -> bool:
    """Searches all of a text, because a program can print any amount before its first kernel."""
    with naming(source.name), source.open() as opened:
        content = Peeked(opened, LONG_HEAD_BYTES)
        if has_records(content.head):
            return True
        if _is_binary(content.head):
            return False
        tail = b""
        for block in text_blocks(content):
            text = COLOURS.sub(b"", tail + block)
            if _RECORD.search(text) or _FOREIGN_ERROR.search(text):
                return True
            tail = block[-300:]
    return False


def is_data(source: Source) -> bool:
    """Returns whether its name is that of a format which holds no log, such as a tensor's."""
    return bool(_DATA_NAME.search(source.name))


def opened_archive(source: Source, head: bytes) -> Archive | None:
    """Returns the members of a tar or zip file, or None for any other file."""
    is_zip = head.startswith((b"PK\x03\x04", b"PK\x05\x06")) and source.is_plain_file()
    if not (source.is_file() and (is_zip or head[257:262] == b"ustar")):
        return None
    from tilecodec._io.archives import list_archive

    with naming(source.name):
        return list_archive(source, is_zip)


def why_unopened(source: Source, head: bytes) -> str | None:
    """Returns why a file that `opened_archive` refused may hide logs, or None if it cannot.

    A binary file is taken to hide some unless its name says what else it is.
    """
    name = os.path.basename(source.name)
    if is_data(source):
        return None
    if _ARCHIVE_START.match(head):
        where = "that tilecodec does not open" if source.is_file() else "inside an archive"
        return f"it is an archive or a compressed file {where}. Unpack it"
    if has_records(head):
        return None
    is_compressed = name.endswith((".gz", ".xz", ".zst", ".zstd", ".bz2"))
    if not head.strip(b"\0") and (is_compressed or _ARCHIVE_NAME.search(name)):
        return "it is an empty archive. Copy it again and unpack it, or leave it out"
    suffix = os.path.splitext(os.path.splitext(name)[0] if is_compressed else name)[1]
    is_unknown_binary = _is_binary(head) and not _RAW_SUFFIX.fullmatch(suffix)
    if is_unknown_binary or _ARCHIVE_NAME.search(name):
        return "it may be an archive of a kind that tilecodec does not open. Unpack it"
    return None


def _next_block(content: Readable) -> bytes:
    with suppress(CutError):
        return read_fully(content, BLOCK_BYTES)
    return b""


def fuller_copy(first: Source, second: Source) -> Source | None:
    """Returns the file that has all of the other, once both are unpacked. That is the first if they
    are equal, and None if neither is a copy."""
    with suppress(Error, OSError), first.open() as first_content, second.open() as second_content:
        while True:
            first_block, second_block = _next_block(first_content), _next_block(second_content)
            if first_block != second_block or not first_block:
                break
        if first_block.startswith(second_block):
            return first
        return second if second_block.startswith(first_block) else None
    return None
