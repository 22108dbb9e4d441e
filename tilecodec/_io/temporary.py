"""What is too large for memory waits in unnamed temporary files."""

from __future__ import annotations

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import IO, Any, TypeVar

from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._io.blocks import BLOCK_BYTES, CutError, Limited, Readable, read_fully
from tilecodec._io.source import MAX_WHOLE_FILE, Source
from tilecodec._once import once

T = TypeVar("T", bound=Mapping[str, Array])

MEMORY_BYTES = 16 << 20


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot hold a large launch or file in a temporary file: {error.strerror or error}"
        folder = tempfile.tempdir or "TMPDIR"
        raise Error(f"{folder}: {cause}; set TMPDIR to a folder with room") from None


def copy_into(file: IO[bytes], content: Readable, limit: int | None = None) -> None:
    """Zeros, of which an image mostly consists, take no room. After a cut, the file has all that
    came before it."""
    zeros = bytes(BLOCK_BYTES)
    while block := read_fully(content, BLOCK_BYTES):
        if limit and file.tell() + len(block) > limit:
            raise Error(f"it unpacks to more than the limit of {limit >> 30} GiB")
        with _needing_room():
            if block == zeros:
                file.truncate(file.seek(len(block), os.SEEK_CUR))
            else:
                file.write(block)
                file.flush()


def temporary_file() -> IO[bytes]:
    with _needing_room():
        return tempfile.TemporaryFile()


class OpenFile:
    """Reads at any offset. A mapped file that shrinks would kill the process."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        weakref.finalize(self, file.close)

    @property
    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes only at the file's end."""
        data = b""
        while len(data) < size and (
            more := os.pread(self.file.fileno(), size - len(data), offset + len(data))
        ):
            data += more
        return data


class FileRange:
    def __init__(self, file: OpenFile, start: int, end: int) -> None:
        self._file, self._position, self._end = file, start, end

    def read(self, size: int) -> bytes:
        size = min(size, self._end - self._position)
        data = self._file.read(self._position, size)
        if size and not data:
            raise CutError("it ends before the size that was given for it")
        self._position += len(data)
        return data


def seekable(source: Source, content: Readable) -> OpenFile:
    """The file itself if it is plain, or else a copy of `content`, which is the opened source."""
    if source.is_plain_file():
        return OpenFile(open(source.path, "rb"))
    copy = OpenFile(temporary_file())
    copy_into(copy.file, content, MAX_WHOLE_FILE)
    return copy


def padded_copy(content: Readable, useful: int, size: int) -> OpenFile:
    """Returns a file of `size` bytes: the `useful` first ones of `content`, and then zeros. If the
    content ends sooner, so does the file."""
    copy = OpenFile(temporary_file())
    copy_into(copy.file, Limited(content, useful))
    if copy.size == useful:
        with _needing_room():
            copy.file.truncate(size)
    return copy


class Spool:
    """Lasts as long as any of the tables that it has stored. Any thread can load them."""

    def __init__(self) -> None:
        self._bytes = 0

    @once
    def _file(self) -> OpenFile:
        return OpenFile(temporary_file())

    def store(self, tables: Mapping[str, T]) -> Mapping[str, T]:
        self._bytes += sum(column.nbytes for table in tables.values() for column in table.values())
        if self._bytes <= MEMORY_BYTES:
            return tables
        file, bounds = self._file.file, {}
        with _needing_room():
            for name, table in tables.items():
                # Arrays go beside the pickle, which would copy them while it holds the GIL.
                arrays: list[pickle.PickleBuffer] = []
                outline = pickle.dumps(table, 5, buffer_callback=arrays.append)
                bounds[name] = [file.tell()]
                for piece in (memoryview(outline), *(array.raw() for array in arrays)):
                    bounds[name].append(bounds[name][-1] + file.write(piece))
            file.flush()
        return _Stored(self._file, bounds)


class _Stored(Mapping[str, Any]):
    def __init__(self, file: OpenFile, bounds: dict[str, list[int]]) -> None:
        self._file, self._bounds = file, bounds

    def __getitem__(self, name: str) -> Any:
        spans = pairwise(self._bounds[name])
        outline, *arrays = (self._file.read(start, end - start) for start, end in spans)
        return pickle.loads(outline, buffers=arrays)

    def __iter__(self) -> Iterator[str]:
        return iter(self._bounds)

    def __len__(self) -> int:
        return len(self._bounds)
