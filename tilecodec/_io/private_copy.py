"""A file's bytes as an array that no other process can take away, in bounded memory."""

from __future__ import annotations

import os
import tempfile

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._io.blocks import BLOCK_BYTES, Readable, read_fully

IN_MEMORY_BYTES = 64 << 20


def _write(file: int, block: bytes, offset: int) -> None:
    try:
        while block:
            written = os.pwrite(file, block, offset)
            block, offset = block[written:], offset + written
    except OSError as error:
        cause = f"cannot hold it in a temporary file: {error.strerror or error}"
        raise Error(f"{cause}; set TMPDIR to a folder with room") from None


def private_copy(content: Readable, start: int, end: int, limit: int | None) -> tuple[Array, int]:
    """The bytes from `start` up to `end`, and how many there are in all, as far as they were read.

    With a `limit`, all are read, as a checksum needs. Reading a mapped file that has shrunk kills
    the process, so a large part is mapped from an unnamed copy.
    """
    held, total, kept, zeros = bytearray(), 0, 0, bytes(BLOCK_BYTES)
    with tempfile.TemporaryFile() as file:
        while (limit or total < end) and (block := read_fully(content, BLOCK_BYTES)):
            part = block[max(start - total, 0) : max(end - total, 0)]
            total += len(block)
            if limit and total > limit:
                raise Error(f"it unpacks to more than the limit of {limit >> 30} GiB")
            if kept == len(held) < IN_MEMORY_BYTES:
                held += part
            elif part != zeros:
                _write(file.fileno(), part, kept)
            kept += len(part)
        if kept == len(held):
            return np.frombuffer(bytes(held), np.uint8), total
        _write(file.fileno(), bytes(held), 0)
        os.ftruncate(file.fileno(), kept)
        return np.memmap(file, np.uint8, "r"), total
