"""The members of tar and zip files, read in place."""

from __future__ import annotations

import os
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tilecodec._errors import Error
from tilecodec._sources.compression import (
    BLOCK_BYTES,
    MAGIC_BYTES,
    Checkpoint,
    CutError,
    Decompressed,
    Readable,
    codec_of,
    read_fully,
)
from tilecodec._sources.source import Source

_CHECKPOINT_SPACING = 1 << 20


class _Window:
    """The next `size` bytes of a reader."""

    def __init__(self, reader: Readable, size: int) -> None:
        self._reader, self._left = reader, size

    def read(self, size: int) -> bytes:
        if not self._left:
            return b""
        data = self._reader.read(min(size, self._left))
        if not data:
            raise CutError(f"the archive ends {self._left} bytes before this file does")
        self._left -= len(data)
        return data


class _Content:
    """A tar file's bytes, with the forward seeks that tarfile needs."""

    def __init__(self, file: Any, start: Checkpoint | None = None) -> None:
        codec = codec_of(file.read(MAGIC_BYTES))
        file.seek(start.consumed if start else 0)
        self._file = file
        self.inflated = Decompressed(file, codec, start) if codec else None
        self.reader: Readable = self.inflated or file
        self.last_read = b""

    def tell(self) -> int:
        return self.inflated.position if self.inflated else int(self._file.tell())

    def seek(self, position: int) -> None:
        if not self.inflated:
            self._file.seek(position)
            return
        while position > self.tell() and self.reader.read(min(position - self.tell(), BLOCK_BYTES)):
            pass

    def read(self, size: int) -> bytes:
        self.last_read = read_fully(self.reader, min(size, _CHECKPOINT_SPACING))
        return self.last_read


class _Member(Source):
    def __init__(self, archive: Source, member: str, size: int) -> None:
        super().__init__(f"{archive.name}/{os.path.normpath(member).lstrip('/')}", size)
        self.path = archive.path


class _TarMember(_Member):
    def __init__(self, archive: Source, info: tarfile.TarInfo, start: Checkpoint | None) -> None:
        super().__init__(archive, info.name, info.size)
        self._offset, self._start = info.offset_data, start

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_start": None}  # zlib's state cannot travel

    @contextmanager
    def open_raw(self) -> Iterator[Readable]:
        with open(self.path, "rb") as file:
            content = _Content(file, self._start)
            content.seek(self._offset)
            yield _Window(content.reader, self.size)


class _ZipMember(_Member):
    def __init__(self, archive: Source, info: zipfile.ZipInfo) -> None:
        super().__init__(archive, info.filename, info.file_size)
        self._info = info

    @contextmanager
    def open_raw(self) -> Iterator[Readable]:
        if self._info.flag_bits & 1:
            raise Error("it is encrypted")
        try:
            with zipfile.ZipFile(self.path) as archive, archive.open(self._info) as member:
                yield member
        except (zipfile.BadZipFile, NotImplementedError, EOFError, zlib.error) as error:
            raise Error(f"the zip file is damaged or unsupported: {error}") from None


def _raw_deflate() -> Any:
    return zlib.decompressobj(wbits=-15)


class _SalvagedZipMember(_Member):
    def __init__(
        self, archive: Source, member: str, span: tuple[int, int], codec: Callable[[], Any] | None
    ) -> None:
        super().__init__(archive, member, span[1])
        self._offset, self._codec = span[0], codec

    @contextmanager
    def open_raw(self) -> Iterator[Readable]:
        with open(self.path, "rb") as file:
            file.seek(self._offset)
            stored = _Window(file, self.size)
            yield Decompressed(stored, self._codec) if self._codec else stored


def _deflated_size(file: Any) -> int:
    start, state = file.tell(), _raw_deflate()
    while not state.eof and (data := file.read(4096)):
        state.decompress(data)
    return int(file.tell() - len(state.unused_data) - start)


def _salvage_zip(archive: Source) -> Iterator[Source]:
    """A cut zip file has lost its directory, but each member has a header of its own."""
    header = struct.Struct("<4s2xHH8xI4xHH")
    with open(archive.path, "rb") as file, suppress(struct.error, zlib.error):
        while True:
            magic, flags, method, size, name_size, extra_size = header.unpack(
                file.read(header.size)
            )
            size_follows = flags & 8 or size == 0xFFFFFFFF
            if (
                magic != b"PK\x03\x04"
                or method not in (0, 8)
                or flags & 1
                or (size_follows and not method)
            ):
                return
            name = file.read(name_size).decode(errors="surrogateescape")
            start = file.seek(extra_size, os.SEEK_CUR)
            size = _deflated_size(file) if size_follows else size
            if not name.endswith("/"):
                yield _SalvagedZipMember(
                    archive, name, (start, size), _raw_deflate if method else None
                )
            file.seek(start + size)
            file.seek(start + size + max(file.read(28).find(b"PK\x03\x04"), 0))


def _list_zip(archive: Source) -> tuple[list[Source], bool]:
    try:
        with zipfile.ZipFile(archive.path) as opened:
            return [
                _ZipMember(archive, info) for info in opened.infolist() if not info.is_dir()
            ], False
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        return list(_salvage_zip(archive)), True


def _list_tar(archive: Source) -> tuple[list[Source], bool]:
    members: list[Source] = []
    start = None
    with open(archive.path, "rb") as file:
        content: Any = _Content(file)
        try:
            for info in tarfile.TarFile(fileobj=content):
                if (
                    content.inflated
                    and content.tell() - (start.position if start else 0) > _CHECKPOINT_SPACING
                ):
                    start = content.inflated.checkpoint() or start
                if info.issparse():
                    raise Error(f"{info.name} is stored as a sparse file; pack it without --sparse")
                if info.isfile():
                    members.append(_TarMember(archive, info, start))
            ended = content.last_read == bytes(tarfile.BLOCKSIZE)
            while content.reader.read(BLOCK_BYTES):  # the checksum comes last
                pass
        except (tarfile.TarError, CutError):
            ended = False
    return members, not ended


def list_members(archive: Source, is_zip: bool) -> tuple[list[Source], bool]:
    """The files in the order of the archive, and whether it is cut."""
    members, cut = _list_zip(archive) if is_zip else _list_tar(archive)
    # A file that was added again replaces the earlier one, as it would on extraction.
    return list({member.name: member for member in members}.values()), cut
