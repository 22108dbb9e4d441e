"""A writer for each file format. Each takes one table in batches, in bounded memory."""

from __future__ import annotations

import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from tilecodec._errors import import_extra
from tilecodec._native.formats import TextColumn, render_rows
from tilecodec._text import csv_field
from tilecodec._trace.table import FORMAT_VERSION, TraceTable, as_unicode

_SPOOL_BYTES = 256 << 10


class TableWriter(Protocol):
    def write(self, table: TraceTable) -> None: ...
    def finish(self) -> None: ...
    def close(self) -> None: ...


def _only_used_names(table: TraceTable) -> TraceTable:
    """A run can have thousands of files, and a batch has rows of a few."""
    columns, names = dict(table), dict(table.names)
    for key in names.keys() & {"stream", "file", "message"}:
        low, high = (int(table[key].min()), int(table[key].max())) if table.n_rows else (0, -1)
        columns[key] = table[key] - np.int32(low) if low else table[key]
        names[key] = names[key][low : high + 1]
    return TraceTable(table.name, columns, names)


class _TextWriter:
    """CSV, or with `as_json` a JSON object per line. 64-bit words are hexadecimal strings."""

    def __init__(self, path: Path, as_json: bool) -> None:
        self._file, self._as_json = path.open("xb"), as_json
        self._needs_header = not as_json

    def _spelled(self, name: str) -> bytes:
        return (json.dumps(as_unicode(name)) if self._as_json else csv_field(name)).encode()

    def write(self, table: TraceTable) -> None:
        if self._needs_header:
            self._file.write(",".join(table).encode() + b"\n")
            self._needs_header = False
        table = _only_used_names(table)
        opening, quote, ending = ("{", '"', "}\n") if self._as_json else ("", "", "\n")
        columns: list[TextColumn] = []
        closing = ""
        for key, values in table.items():
            label = f'"{key}":' if self._as_json else ""
            before = closing + ("," if columns else opening) + label
            names, closing = None, ""
            if key in table.names:
                names = list(map(self._spelled, table.names[key]))
            elif values.dtype == bool:
                names = [b"false", b"true"]
            elif values.dtype == np.uint64:
                before += quote + "0x"
                closing = quote
            columns.append(TextColumn(before.encode(), values, names))
        for block in render_rows(columns, (closing + ending).encode()):
            self._file.write(block.data)

    def finish(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()


class _NpzWriter:
    """An archive holds one column after another, so they wait in unnamed files beside it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._spools: dict[str, Any] = {}
        self._empty: TraceTable | None = None

    def _new_spool(self) -> Any:
        return tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(self._path.parent))

    def write(self, table: TraceTable) -> None:
        self._empty = table.take(np.zeros(0, np.intp))
        for key, column in table.items():
            if key not in self._spools:
                self._spools[key] = self._new_spool()
            self._spools[key].write(np.ascontiguousarray(column).data)

    def finish(self) -> None:
        assert self._empty is not None  # every table is written at least once
        extras = {
            f"{key}_names": np.array(list(map(as_unicode, names)), str)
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


def parquet_module() -> Any:
    return import_extra("pyarrow.parquet", "parquet", "Parquet output")


class _ParquetWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("xb")
        self._writer: Any = None

    def write(self, table: TraceTable) -> None:
        if self._writer and not table.n_rows:
            return
        batch = _only_used_names(table).to_arrow(names=True)
        self._writer = self._writer or parquet_module().ParquetWriter(self._file, batch.schema)
        if table.n_rows:
            self._writer.write_table(batch)

    def finish(self) -> None:
        self._writer.close()

    def close(self) -> None:
        with self._file:
            if self._writer:
                self._writer.close()


WRITERS: dict[str, Callable[[Path], TableWriter]] = {
    "csv": lambda path: _TextWriter(path, as_json=False),
    "jsonl": lambda path: _TextWriter(path, as_json=True),
    "npz": _NpzWriter,
    "parquet": _ParquetWriter,
}
