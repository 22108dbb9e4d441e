"""One input: a file, standard input, bytes, or a member of an archive."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np

from tilecodec._errors import Error, naming
from tilecodec._io.blocks import BLOCK_BYTES, Readable
from tilecodec._io.compression import MAGIC_BYTES, codec_of, decompressed

PathLike = str | os.PathLike[str]

MAX_WHOLE_FILE = 4 << 30
MAX_TEXT_FILE = 512 << 20  # for a program or a side file


class Source:
    """A file on disk. `name` is how messages and results refer to it."""

    #: Whether it can be opened more than once.
    repeatable = True
    #: Whether it is the last log in an archive that is cut, so that more may be missing.
    ends_cut_archive = False

    def __init__(self, name: str, size: int = 0) -> None:
        self.name, self.path = name, os.path.abspath(name)
        self.size = size

    def open_raw(self) -> AbstractContextManager[Readable]:
        return open(self.path, "rb", buffering=0)

    def is_file(self) -> bool:
        """Whether `path` can be read at any offset."""
        return type(self) is Source

    def is_plain_file(self) -> bool:
        if not self.is_file():
            return False
        with self.open_raw() as raw:
            return codec_of(raw.read(MAGIC_BYTES)) is None

    @contextmanager
    def open(self) -> Iterator[Readable]:
        """The content, decompressed."""
        with self.open_raw() as raw:
            yield decompressed(raw)

    def read_bytes(self, limit: int = MAX_WHOLE_FILE) -> bytes:
        with self.open() as reader:
            return read_whole(reader, limit)

    def read_buffer(self) -> memoryview:
        """Returns the same as `read_bytes`. A large plain file is read several times as fast,
        because NumPy asks the system for huge pages."""
        if not self.is_plain_file() or self.size > MAX_WHOLE_FILE:
            return memoryview(self.read_bytes())
        with open(self.path, "rb") as file:
            buffer = np.empty(os.fstat(file.fileno()).st_size, np.uint8).data
            return buffer[: file.readinto(buffer)]


def read_whole(reader: Readable, limit: int = MAX_WHOLE_FILE) -> bytes:
    whole = io.BytesIO()
    while block := reader.read(BLOCK_BYTES):
        if whole.tell() + len(block) > limit:
            raise Error(f"it is larger than the limit of {limit >> 20:,} MiB")
        whole.write(block)
    return whole.getvalue()


class Pipe(Source):
    repeatable = False


class StandardInput(Pipe):
    def open_raw(self) -> AbstractContextManager[Readable]:
        if sys.stdin is None:
            raise Error("it is closed")
        # A thread that waits inside the buffered layer would hold its lock when Python exits.
        return nullcontext(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))


class InMemory(Source):
    def __init__(self, data: bytes, name: str = "<bytes>") -> None:
        super().__init__(name, len(data))
        self.data = data

    def open_raw(self) -> AbstractContextManager[Readable]:
        return io.BytesIO(self.data)


def source_of(path: PathLike | bytes | bytearray | memoryview | Source) -> Source:
    if isinstance(path, Source):
        return path
    if isinstance(path, (bytes, bytearray, memoryview)):
        return InMemory(bytes(path))
    name = os.fsdecode(path)
    if name == "-":
        return StandardInput("<stdin>")
    with naming(name):
        if "\0" in name:
            raise Error("a path cannot hold a NUL")
        status = os.stat(name)
        if stat.S_ISDIR(status.st_mode):
            raise Error("it is a folder, and a file is needed")
    return Source(name, status.st_size) if stat.S_ISREG(status.st_mode) else Pipe(name)
