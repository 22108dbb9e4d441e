"""Rows that must wait. Beyond a limit they do so in an unnamed temporary file."""

from __future__ import annotations

import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, BinaryIO, TypeVar

from tilecodec._arrays import Array
from tilecodec._errors import Error

T = TypeVar("T", bound=Mapping[str, Array])

MEMORY_BYTES = 16 << 20


class Spool:
    """Lasts as long as any of the tables that it has stored."""

    def __init__(self) -> None:
        self._bytes = 0
        self._lock = threading.Lock()  # the users of one Trace share its side files

    @cached_property
    def _file(self) -> BinaryIO:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def store(self, tables: Mapping[str, T]) -> Mapping[str, T]:
        self._bytes += sum(column.nbytes for table in tables.values() for column in table.values())
        if self._bytes <= MEMORY_BYTES:
            return tables
        offsets = {}
        try:
            for name, table in tables.items():
                offsets[name] = self._file.seek(0, os.SEEK_END)
                pickle.dump(table, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            folder = tempfile.tempdir or "TMPDIR"
            cause = (
                f"cannot hold a large launch or file in a temporary file: {error.strerror or error}"
            )
            raise Error(f"{folder}: {cause}; set TMPDIR to a folder with room") from None
        return _Stored(self, offsets)

    def load(self, offset: int) -> Any:
        with self._lock:
            self._file.seek(offset)
            return pickle.load(self._file)


class _Stored(Mapping[str, Any]):
    def __init__(self, spool: Spool, offsets: dict[str, int]) -> None:
        self._spool, self._offsets = spool, offsets

    def __getitem__(self, name: str) -> Any:
        return self._spool.load(self._offsets[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)
