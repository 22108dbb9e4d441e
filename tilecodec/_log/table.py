"""One table of a trace."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import import_extra

#: Raised whenever exported tables change in a way that an old reader would notice.
FORMAT_VERSION = 1
_LINE_BITS = 40


class TraceTable(Mapping[str, Array]):
    """Maps column names to NumPy arrays of `n_rows` elements.

    A column that is a key of `names`, such as `file`, holds indices into that list.
    """

    def __init__(
        self, name: str, columns: dict[str, Array], names: Mapping[str, Sequence[str]]
    ) -> None:
        self.name = name
        self._columns = columns
        self.names = {column: values for column, values in names.items() if column in columns}

    def __getitem__(self, column: str) -> Array:
        return self._columns[column]

    def __contains__(self, column: object) -> bool:
        return column in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping):
            return NotImplemented
        has_same_columns = self.keys() == other.keys()
        return has_same_columns and all(np.array_equal(self[key], other[key]) for key in self)

    def __repr__(self) -> str:
        return f"<TraceTable {self.name}, {self.n_rows:,} rows of {', '.join(self)}>"

    @property
    def n_rows(self) -> int:
        return self._columns["stream"].size

    def take(self, rows: Array | slice) -> TraceTable:
        """The rows that a mask, an array of indices or a slice picks."""
        if isinstance(rows, slice) and rows.indices(self.n_rows) == (0, self.n_rows, 1):
            return self
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.size == self.n_rows:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        columns = {key: column[rows] for key, column in self._columns.items()}
        return TraceTable(self.name, columns, self.names)

    def to_arrow(self, *, names: bool = False) -> Any:
        """A `pyarrow.Table` over the same memory; only booleans, which Arrow packs, are copied.

        With `names`, index columns become dictionaries of their names.
        """
        pa = import_extra("pyarrow", "arrow", "Arrow and Parquet output")
        columns = {}
        for key, column in self.items():
            columns[key] = pa.array(column)
            if names and key in self.names:
                labels = pa.array(list(map(as_unicode, self.names[key])), pa.string())
                indices = columns[key].cast(pa.int32())
                columns[key] = pa.DictionaryArray.from_arrays(indices, labels)
        metadata = {"tilecodec.format_version": str(FORMAT_VERSION), "tilecodec.table": self.name}
        if not names:
            metadata["tilecodec.names"] = json.dumps(self.names)
        return pa.table(columns, metadata=metadata)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)


def as_unicode(name: str) -> str:
    """Spells out the bytes of a name that are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def with_columns(table: TraceTable, **columns: Array) -> TraceTable:
    return TraceTable(table.name, table._columns | columns, table.names)


def positions(table: TraceTable) -> Array:
    """A number for each row that orders the rows of one stream, across tables, as the log does."""
    return joined_position(table["file"], table["line"])


def joined_position(files: Array, lines: Array) -> Array:
    found: Array = files.astype(np.int64) << _LINE_BITS | lines
    return found


def split_position(position: int) -> tuple[int, int]:
    """The file and the line."""
    return divmod(position, 1 << _LINE_BITS)
