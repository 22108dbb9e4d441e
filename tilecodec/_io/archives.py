"""The members of tar and zip files."""

from __future__ import annotations

import os
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

from tilecodec._errors import Error
from tilecodec._io.blocks import CutError, Readable
from tilecodec._io.compression import Unpacked
from tilecodec._io.source import Source
from tilecodec._io.temporary import FileRange, OpenFile, copy_into, temporary_file
from tilecodec._once import once


class Archive(NamedTuple):
    members: list[Source]
    #: The names of its links, which are not followed.
    links: list[str]
    is_cut: bool


def _member_name(archive: Source, member: str) -> str:
    return f"{archive.name}/{os.path.normpath(member).lstrip('/')}"


class _Member(Source):
    def __init__(self, archive: Source, member: str, size: int) -> None:
        super().__init__(_member_name(archive, member), size)
        self.path = archive.path


class _Tar:
    """A compressed one can only be read from its start, so it is unpacked once."""

    def __init__(self, archive: Source) -> None:
        self._archive, self.is_cut = archive, False

    def __getstate__(self) -> dict[str, Any]:
        return {"_archive": self._archive}

    @once
    def content(self) -> OpenFile:
        if self._archive.is_plain_file():
            return OpenFile(open(self._archive.path, "rb"))
        unpacked = OpenFile(temporary_file())
        try:
            with self._archive.open() as content:
                copy_into(unpacked.file, content)
        except CutError:
            self.is_cut = True
        unpacked.file.seek(0)
        return unpacked


class _TarMember(_Member):
    def __init__(self, archive: Source, tar: _Tar, info: tarfile.TarInfo) -> None:
        super().__init__(archive, info.name, info.size)
        self._tar, self._offset = tar, info.offset_data

    def open_raw(self) -> AbstractContextManager[Readable]:
        return nullcontext(FileRange(self._tar.content, self._offset, self._offset + self.size))


def _list_tar(archive: Source) -> Archive:
    tar, members, links, has_end = _Tar(archive), list[Source](), list[str](), False
    with suppress(tarfile.TarError), tarfile.TarFile(fileobj=tar.content.file) as opened:
        for info in opened:
            if info.issparse():
                raise Error(f"{info.name} is stored as a sparse file; pack it without --sparse")
            if info.isfile():
                members.append(_TarMember(archive, tar, info))
            elif info.issym() or info.islnk():
                links.append(_member_name(archive, info.name))
        # tarfile also stops, silently, at a header that is cut or damaged.
        has_end = tar.content.read(opened.offset, tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
    return Archive(members, links, tar.is_cut or not has_end)


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise Error(f"the zip file is cut, damaged or unsupported: {error}") from None


class _ZipMember(_Member):
    def __init__(self, archive: Source, info: zipfile.ZipInfo) -> None:
        super().__init__(archive, info.filename, info.file_size)
        self._info = info

    @contextmanager
    def open_raw(self) -> Iterator[Readable]:
        if self._info.flag_bits & 1:
            raise Error("it is encrypted")
        with open(self.path, "rb") as file:
            with _zip_errors():
                member = zipfile.ZipFile(file).open(self._info)  # noqa: SIM115
            yield Unpacked(member, file.tell)


def _list_zip(archive: Source) -> Archive:
    with _zip_errors(), zipfile.ZipFile(archive.path) as opened:
        files = [info for info in opened.infolist() if not info.filename.endswith("/")]
    listed = Archive([], [], is_cut=False)
    for info in files:
        if stat.S_ISLNK(info.external_attr >> 16):
            listed.links.append(_member_name(archive, info.filename))
        else:
            listed.members.append(_ZipMember(archive, info))
    return listed


def list_archive(archive: Source, is_zip: bool) -> Archive:
    members, links, is_cut = _list_zip(archive) if is_zip else _list_tar(archive)
    # A file that was added again replaces the earlier one, as it would on extraction.
    return Archive(list({member.name: member for member in members}.values()), links, is_cut)
