"""Rows that must wait. Beyond a limit they do so in an unnamed temporary file."""

from __future__ import annotations

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import BinaryIO

from tilecodec._errors import Error
from tilecodec._log.rows import Tables
from tilecodec._log.table import TraceTable

MEMORY_BYTES = 16 << 20


class Spool:
    """Lasts as long as any of the tables that it has stored."""

    def __init__(self) -> None:
        self._bytes = 0

    @cached_property
    def _file(self) -> BinaryIO:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def store(self, tables: Tables) -> Tables:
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
            cause = f"cannot hold a large launch in a temporary file: {error.strerror or error}"
            raise Error(f"{folder}: {cause}; set TMPDIR to a folder with room") from None
        return _Stored(self, offsets)

    def load(self, offset: int) -> TraceTable:
        self._file.seek(offset)
        table: TraceTable = pickle.load(self._file)
        return table


class _Stored(Mapping[str, TraceTable]):
    def __init__(self, spool: Spool, offsets: dict[str, int]) -> None:
        self._spool, self._offsets = spool, offsets

    def __getitem__(self, name: str) -> TraceTable:
        return self._spool.load(self._offsets[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)
