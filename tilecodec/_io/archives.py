"""The members of tar and zip files, read in place."""

from __future__ import annotations

import os
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from tilecodec._errors import Error
from tilecodec._io.blocks import BLOCK_BYTES, CutError, Readable, read_fully
from tilecodec._io.compression import MAGIC_BYTES, Members, Unpacked, codec_of, decompressed
from tilecodec._io.source import Source

_BOOKMARK_SPACING = 1 << 20
_LONGEST_TAR_HEADER = 1 << 20
_ZIP_HEADER = struct.Struct("<4s2xHH8xI4xHH")
_ZIP_MAGIC = b"PK\x03\x04"


class Archive(NamedTuple):
    members: list[Source]
    is_cut: bool


class _Member(Source):
    def __init__(self, archive: Source, member: str, size: int) -> None:
        super().__init__(f"{archive.name}/{os.path.normpath(member).lstrip('/')}", size)
        self.path = archive.path


class _Bookmark(NamedTuple):
    position: int
    stored_position: int
    decompressor: Any


class _TarContent:
    """A tar file's bytes, up to `end`, with the forward seeks that tarfile needs.

    `gzip.open` seeks by starting over, which for a run's thousands of files takes quadratic time.
    So gzip is read through zlib, whose state can be copied and resumed.
    """

    def __init__(self, file: BinaryIO, start: _Bookmark | None = None, end: int = 2**63) -> None:
        self._file, self._end = file, end
        self._codec = codec_of(file.read(MAGIC_BYTES))
        self._position = start.position if start else 0
        file.seek(start.stored_position if start else 0)
        self._gzip = Members(file, partial(zlib.decompressobj, wbits=31))
        if start:
            self._gzip.decompressor = start.decompressor.copy()
        self.last_read = b""
        self._reader: Readable = file
        if self._codec == "gzip":
            self._reader = Unpacked(self._gzip, file.tell)
        elif self._codec:
            self._reader = decompressed(file)

    def bookmark(self) -> _Bookmark | None:
        if self._codec != "gzip" or self._gzip.decompressor.eof:
            return None
        stored_position = self._file.tell() - len(self._gzip.unread)
        return _Bookmark(self._position, stored_position, self._gzip.decompressor.copy())

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if not self._codec:
            self._position = self._file.seek(position)
        while position > self._position:
            self.read(min(position - self._position, BLOCK_BYTES))

    def read(self, size: int) -> bytes:
        size = min(size, self._end - self._position, _LONGEST_TAR_HEADER)
        data = read_fully(self._reader, size)
        if size and not data:
            raise CutError("the archive ends before this file does")
        self._position += len(data)
        self.last_read = data
        return data

    def verify(self) -> None:
        while self._reader.read(BLOCK_BYTES):  # the checksum comes last
            pass


class _TarMember(_Member):
    def __init__(self, archive: Source, info: tarfile.TarInfo, start: _Bookmark | None) -> None:
        super().__init__(archive, info.name, info.size)
        self._offset, self._start = info.offset_data, start

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_start": None}  # zlib's state cannot travel

    @contextmanager
    def open_raw(self) -> Iterator[Readable]:
        with open(self.path, "rb") as file:
            content = _TarContent(file, self._start, self._offset + self.size)
            content.seek(self._offset)
            yield content


def _list_tar(archive: Source) -> Archive:
    members: list[Source] = []
    start = None
    with open(archive.path, "rb") as file, suppress(tarfile.TarError, CutError):
        content: Any = _TarContent(file)
        for info in tarfile.TarFile(fileobj=content):
            if content.tell() - (start.position if start else 0) > _BOOKMARK_SPACING:
                start = content.bookmark() or start
            if info.issparse():
                raise Error(f"{info.name} is stored as a sparse file; pack it without --sparse")
            if info.isfile():
                members.append(_TarMember(archive, info, start))
        # tarfile also stops, silently, at a header that is cut or damaged.
        has_end = content.last_read == bytes(tarfile.BLOCKSIZE)
        content.verify()
        return Archive(members, not has_end)
    return Archive(members, True)


class _ZipMember(_Member):
    """`start` is where the data of a member begins that the zip file's directory does not list."""

    def __init__(self, archive: Source, info: zipfile.ZipInfo, start: int | None = None) -> None:
        super().__init__(archive, info.filename, info.compress_size if start else info.file_size)
        self._info, self._start = info, start
        # zipfile would drop its buffer if it met the cut itself.
        self._is_cut = start is not None and start + info.compress_size >= archive.size
        info.compress_size = min(info.compress_size, archive.size - (start or 0))

    @contextmanager
    def open_raw(self) -> Iterator[Readable]:
        if self._info.flag_bits & 1:
            raise Error("it is encrypted")
        with open(self.path, "rb") as file:
            try:
                if self._start:
                    file.seek(self._start)
                    member: Any = zipfile.ZipExtFile(file, "r", self._info)
                else:
                    member = zipfile.ZipFile(file).open(self._info)  # noqa: SIM115
            except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
                raise Error(f"the zip file is damaged or unsupported: {error}") from None
            yield Unpacked(member, file.tell, self._is_cut)


def _deflated_size(file: BinaryIO) -> int:
    start, state = file.tell(), zlib.decompressobj(wbits=-15)
    while not state.eof and (data := file.read(4096)):
        state.decompress(data)
    return file.tell() - len(state.unused_data) - start


def _salvage_zip(archive: Source) -> Iterator[Source]:
    """zipfile needs the directory, which a cut file has lost. But each member has a header."""
    with open(archive.path, "rb") as file, suppress(struct.error, zlib.error):
        while True:
            header = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
            magic, flags, method, size, name_size, extra_size = header
            size_follows = flags & 8 or size == 0xFFFFFFFF
            if magic != _ZIP_MAGIC or flags & 1 or method not in ((8,) if size_follows else (0, 8)):
                return
            info = zipfile.ZipInfo(file.read(name_size).decode(errors="surrogateescape"))
            start = file.seek(extra_size, os.SEEK_CUR)
            info.compress_size = _deflated_size(file) if size_follows else size
            info.compress_type, info.file_size = method, 2**63
            end = file.seek(start + info.compress_size)
            if not info.filename.endswith("/"):
                yield _ZipMember(archive, info, start)
            file.seek(end + max(file.read(28).find(_ZIP_MAGIC), 0))  # past the sizes that follow


def _list_zip(archive: Source) -> Archive:
    try:
        with zipfile.ZipFile(archive.path) as opened:
            files = [info for info in opened.infolist() if not info.filename.endswith("/")]
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        return Archive(list(_salvage_zip(archive)), True)
    return Archive([_ZipMember(archive, info) for info in files], False)


def list_archive(archive: Source, is_zip: bool) -> Archive:
    members, is_cut = _list_zip(archive) if is_zip else _list_tar(archive)
    # A file that was added again replaces the earlier one, as it would on extraction.
    return Archive(list({member.name: member for member in members}.values()), is_cut)
