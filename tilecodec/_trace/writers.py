"""A writer for each file format. Each takes one table some rows at a time, in bounded memory."""

from __future__ import annotations

import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from tilecodec._native.formats import RenderedRows, TextColumn, render_rows
from tilecodec._text import csv_field
from tilecodec._trace.parquet import ParquetWriter
from tilecodec._trace.table import FORMAT_VERSION, TraceTable, only_used_names, with_bytes_escaped

_SPOOL_BYTES = 256 << 10


class TableWriter(Protocol):
    """Writes one table to a file. Any thread can `encode` some rows, about `rows_at_once` of them.
    One thread then appends the results in order."""

    rows_at_once: int

    def encode(self, table: TraceTable) -> Any: ...
    def append(self, encoded: Any, /) -> None: ...
    def finish(self) -> None: ...
    def close(self) -> None: ...


@lru_cache(1 << 14)
def _spelled(name: str, as_json: bool) -> bytes:
    return (json.dumps(with_bytes_escaped(name)) if as_json else csv_field(name)).encode()


class _TextWriter:
    """Writes CSV, or with `as_json` a JSON object on each line. 64-bit words are hexadecimal
    strings."""

    rows_at_once = 1 << 15

    def __init__(self, path: Path, as_json: bool) -> None:
        self._file, self._as_json = path.open("xb"), as_json
        self._needs_header = not as_json
        self._null = b"null" if as_json else b""

    def encode(self, table: TraceTable) -> tuple[list[str], RenderedRows]:
        table = only_used_names(table)
        opening, quote, ending = ("{", '"', "}\n") if self._as_json else ("", "", "\n")
        columns: list[TextColumn] = []
        closing = ""
        for key, values in table.items():
            label = f'"{key}":' if self._as_json else ""
            before = closing + ("," if columns else opening) + label
            names, closing = None, ""
            if key in table.names:
                names = [_spelled(name, self._as_json) for name in table.names[key]]
            elif values.dtype == bool:
                names = [b"false", b"true"]
            elif values.dtype == np.uint64:
                before += quote + "0x"
                closing = quote
            null = self._null if key in table.nullable else None
            columns.append(TextColumn(before.encode(), values, names, null, self._as_json))
        return list(table), render_rows(columns, (closing + ending).encode())

    def append(self, encoded: tuple[list[str], RenderedRows]) -> None:
        header, rows = encoded
        if self._needs_header:
            self._file.write(",".join(header).encode() + b"\n")
            self._needs_header = False
        rows.write_to(self._file)

    def finish(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()


class _NpzWriter:
    """Writes a NumPy archive. That holds one column after another, so the columns wait in unnamed
    files beside it."""

    rows_at_once = 1 << 17

    def __init__(self, path: Path) -> None:
        self._path = path
        self._spools: dict[str, Any] = {}
        self._empty: TraceTable | None = None

    def _new_spool(self) -> Any:
        return tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(self._path.parent))

    def encode(self, table: TraceTable) -> TraceTable:
        return table

    def append(self, table: TraceTable) -> None:
        self._empty = table.take(np.zeros(0, np.intp))
        for key, column in table.items():
            if key not in self._spools:
                self._spools[key] = self._new_spool()
            self._spools[key].write(np.ascontiguousarray(column).data)

    def finish(self) -> None:
        assert self._empty is not None  # every table is written at least once
        extras = {
            f"{key}_names": np.array(list(map(with_bytes_escaped, names)), str)
            for key, names in self._empty.names.items()
        }
        with zipfile.ZipFile(self._path, "x") as archive:
            for key, spool in self._spools.items():
                dtype = self._empty[key].dtype
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    shape = (spool.tell() // dtype.itemsize,)
                    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
                    np.lib.format.write_array_header_1_0(member, header)
                    spool.seek(0)
                    shutil.copyfileobj(spool, member, 1 << 20)
                spool.close()
            for key, array in {**extras, "format_version": np.array(FORMAT_VERSION)}.items():
                with archive.open(f"{key}.npy", "w") as member:
                    np.lib.format.write_array(member, array)

    def close(self) -> None:
        for spool in self._spools.values():
            spool.close()


WRITERS: dict[str, Callable[[Path], TableWriter]] = {
    "csv": lambda path: _TextWriter(path, as_json=False),
    "jsonl": lambda path: _TextWriter(path, as_json=True),
    "npz": _NpzWriter,
    "parquet": ParquetWriter,
}
