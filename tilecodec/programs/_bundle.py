"""Kernel bundles (.pyptokb)."""

from __future__ import annotations

import struct
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tilecodec._errors import Error, naming
from tilecodec._io.blocks import Peeked
from tilecodec._io.output import atomic_file, writing_errors
from tilecodec._io.source import PathLike, source_of
from tilecodec._io.temporary import seekable
from tilecodec.programs._image import read_image
from tilecodec.programs._image_records import RandomAccess
from tilecodec.programs._program import Program

MAGIC = b"PYPTOKB\0"
_HEADER, _ENTRY = struct.Struct("<8sI4xI4xQ28xI"), struct.Struct("<I4xQQI4x")
_MAX_ENTRIES = 4096
_PROGRAM = 3
_NAMES = {
    1: "aicore_kernel.o",
    2: "aicpu_library.so",
    _PROGRAM: "program.tifwkbin",
    4: "control_flow_cache.bin",
    5: "size_formulas.json",
}


class BundleEntry(NamedTuple):
    """One file in a bundle: `size` bytes from `offset` on, with the checksum `crc`. `type` is
    PyPTO's number for what it holds."""

    type: int
    offset: int
    size: int
    crc: int

    @property
    def name(self) -> str:
        """The file name that `Bundle.extract` gives it."""
        return _NAMES.get(self.type, f"type_{self.type}.bin")


class Bundle:
    """A `.pyptokb` file: a kernel's code and its program in one archive. Get one from
    `read_bundle`. `entries` lists what it holds."""

    def __init__(self, data: RandomAccess, name: str) -> None:
        self._data, self._name = data, name
        header = data.read(0, _HEADER.size, "a bundle's header")
        magic, version, count, size, crc = _HEADER.unpack(header)
        length = data.size
        for fine, offset, cause in (
            (magic == MAGIC, 0, "not a bundle: it does not start with PYPTOKB"),
            (crc == zlib.crc32(header[:-4]), 60, "the header's CRC is wrong"),
            (version <= 1, 8, f"bundle version {version} is unknown; 1 is known"),
            (size == length, 24, f"the bundle states a length of {size} bytes and has {length}"),
            (count <= _MAX_ENTRIES, 16, f"{count} entries are above the limit of {_MAX_ENTRIES}"),
        ):
            if not fine:
                raise Error(f"offset {offset}: {cause}")
        table = data.read(_HEADER.size, count * _ENTRY.size, "the entry table")
        self.entries = tuple(map(BundleEntry._make, _ENTRY.iter_unpack(table)))
        for entry in self.entries:
            self._value(entry)
        if sum(entry.size for entry in self.entries) > data.size:
            raise Error(f"offset {_HEADER.size}: the entries overlap")

    def __repr__(self) -> str:
        return f"<Bundle {self._name!r}, {len(self.entries)} entries>"

    def _value(self, entry: BundleEntry) -> RandomAccess:
        return self._data.part(entry.offset, entry.size, entry.name)

    def is_intact(self, entry: BundleEntry) -> bool:
        """Whether the entry's bytes have the checksum that the bundle states."""
        crc = 0
        with naming(self._name):
            for block in self._value(entry).blocks():
                crc = zlib.crc32(block, crc)
        return crc == entry.crc

    def verify(self, *entries: BundleEntry) -> None:
        """Raises an Error for the first of these entries, or of all, whose CRC is wrong."""
        for entry in entries or self.entries:
            if not self.is_intact(entry):
                cause = f"the CRC of {entry.name} is wrong"
                raise Error(f"{self._name}: offset {entry.offset}: {cause}")

    def read(self, entry: BundleEntry) -> bytes:
        """Verifies the entry, and gives its bytes."""
        self.verify(entry)
        with naming(self._name):
            return self._value(entry).read(0, entry.size, entry.name)

    def _by_type(self) -> dict[int, BundleEntry]:
        return {entry.type: entry for entry in self.entries}  # as in PyPTO, the last of a type wins

    def extract(self, folder: PathLike, *, force: bool = False) -> list[Path]:
        """Verifies the entries, and writes each to a file in `folder`."""
        self.verify()
        targets = {Path(folder, entry.name): entry for entry in self._by_type().values()}
        with writing_errors(Path(folder)), ExitStack() as stack:
            Path(folder).mkdir(parents=True, exist_ok=True)
            for path, entry in targets.items():
                file = stack.enter_context(atomic_file(path, force))
                file.writelines(self._value(entry).blocks())
                file.close()
        return list(targets)

    def program(self, *, load_address: int = 0) -> Program:
        """Verifies the entries, and reads the program's image."""
        self.verify()
        entry = self._by_type().get(_PROGRAM)
        with naming(self._name):
            if entry is None or not entry.size:
                raise Error(f"offset {_HEADER.size}: the bundle has no program")
            return read_image(self._value(entry), self._name, load_address)


def read_bundle(path: PathLike | bytes) -> Bundle:
    """Opens a bundle, compressed or not, and checks its header and its entry table."""
    source = source_of(path)
    with naming(source.name), source.open() as content:
        peeked = Peeked(content, len(MAGIC))
        if peeked.head != MAGIC:
            raise Error("offset 0: not a bundle: it does not start with PYPTOKB")
        return Bundle(RandomAccess(seekable(source, peeked)), source.name)
