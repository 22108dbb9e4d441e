"""One table of a trace."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import make_dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import import_extra
from tilecodec._trace.function_names import FunctionNames
from tilecodec.words import type_name

#: Raised whenever exported tables change in a way that an old reader would notice.
FORMAT_VERSION = 1
_LINE_BITS = 40
_FUNCTION_COLUMNS = {"func": "function", "src_func": "src_function", "dst_func": "dst_function"}
_TYPE_NAMES = list(dict.fromkeys(map(type_name, range(256))))
_TYPE_INDICES = np.array([_TYPE_NAMES.index(type_name(value)) for value in range(256)], np.uint8)


class TraceTable(Mapping[str, Array]):
    """Maps column names to NumPy arrays of `n_rows` elements.

    A column that is a key of `names`, such as `file`, holds indices into that list.
    """

    def __init__(
        self,
        name: str,
        columns: dict[str, Array],
        names: Mapping[str, Sequence[str]],
        function_names: FunctionNames | None = None,
    ) -> None:
        self.name, self.function_names = name, function_names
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
        n_rows = self.n_rows
        if isinstance(rows, slice) and rows.indices(n_rows) == (0, n_rows, 1):
            return self
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.size == n_rows:
            if np.count_nonzero(rows) == n_rows:
                return self
            rows = np.flatnonzero(rows)
        columns = {key: column[rows] for key, column in self._columns.items()}
        return TraceTable(self.name, columns, self.names, self.function_names)

    def to_arrow(self, *, names: bool = False) -> Any:
        """A `pyarrow.Table` over the same memory; only booleans, which Arrow packs, are copied.

        With `names`, index columns become dictionaries of their names, and `type_name` and
        `function` are added where the table has a type or a function.
        """
        if names and self.function_names:
            return with_names(self).to_arrow(names=True)
        pa = import_extra("pyarrow", "arrow", "Arrow and Parquet output")
        columns = {}
        for key, column in self.items():
            if names and key in self.names:
                indices = _arrow_numbers(pa, column.astype(np.int32, copy=False))
                labels = _arrow_texts(pa, self.names[key])
                columns[key] = pa.DictionaryArray.from_arrays(indices, labels, safe=False)
            else:
                columns[key] = _arrow_numbers(pa, column)
        metadata = {"tilecodec.format_version": str(FORMAT_VERSION), "tilecodec.table": self.name}
        if not names:
            metadata["tilecodec.names"] = json.dumps(self.names)
        return pa.Table.from_arrays(list(columns.values()), list(columns), metadata=metadata)

    def to_pandas(self, *, names: bool = False) -> Any:
        """A `pandas.DataFrame`. `names` is as for `to_arrow`, and gives categories."""
        pd = import_extra("pandas", "pandas", "to_pandas")
        table = with_names(self) if names else self
        columns = dict(table)
        for key, labels in table.names.items() if names else ():
            columns[key] = pd.Categorical.from_codes(table[key], list(map(as_unicode, labels)))
        return pd.DataFrame(columns)

    def to_polars(self, *, names: bool = False) -> Any:
        """A `polars.DataFrame`. `names` is as for `to_arrow`, and gives categories."""
        pl = import_extra("polars", "polars", "to_polars")
        table = with_names(self) if names else self
        columns = dict(table)
        for key, labels in table.names.items() if names else ():
            categories = pl.Series(list(map(as_unicode, labels)), dtype=pl.Categorical)
            columns[key] = categories.gather(table[key].astype(np.int64))
        return pl.DataFrame(columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The rows, as dataclasses. In any other form, `pd.DataFrame(table)` would take a
        mapping for one column. `to_pandas` is much faster, and keeps the dtypes."""
        if copy is False:
            raise ValueError("the columns of a table are separate arrays, so its rows need a copy")
        rows = map(make_dataclass("Row", self), *(column.tolist() for column in self.values()))
        return np.fromiter(rows, dtype or object, self.n_rows)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)


def _arrow_numbers(pa: Any, column: Array) -> Any:
    """`pyarrow.array` would import pandas, which takes longer than most exports."""
    data = np.packbits(column, bitorder="little") if column.dtype == bool else column
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), column.size, buffers, 0)


def _arrow_texts(pa: Any, names: Sequence[str]) -> Any:
    texts = [as_unicode(name).encode() for name in names]
    offsets = np.array([0, *accumulate(map(len, texts))], np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers, 0)


def as_unicode(name: str) -> str:
    """Spells out the bytes of a name that are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def with_columns(table: TraceTable, **columns: Array) -> TraceTable:
    return TraceTable(table.name, table._columns | columns, table.names, table.function_names)


def with_names(table: TraceTable) -> TraceTable:
    """With a column of names for its access type, and for each function. The numbers stay."""
    columns, names = dict(table), dict(table.names)
    if "type" in table:
        columns["type_name"], names["type_name"] = _TYPE_INDICES[table["type"]], _TYPE_NAMES
    if table.function_names and "task" in table:
        for number, name in _FUNCTION_COLUMNS.items():
            if number in table:
                name = "name" if table.name == "functions" else name
                columns[name], names[name] = table.function_names.of(table, number)
    return TraceTable(table.name, columns, names)


def positions(table: TraceTable) -> Array:
    """A number for each row that orders the rows of one stream, across tables, as the log does."""
    return joined_position(table["file"], table["line"])


def joined_position(files: Array, lines: Array) -> Array:
    found: Array = files.astype(np.int64) << _LINE_BITS | lines
    return found


def split_position(position: int) -> tuple[int, int]:
    """The file and the line."""
    return divmod(position, 1 << _LINE_BITS)


def only_used_names(table: TraceTable) -> TraceTable:
    """A run can have thousands of files, and some rows are of a few."""
    columns, names = dict(table), dict(table.names)
    for key, own in table.names.items():
        if table[key].dtype == np.int32:  # the others have a few fixed names
            low, high = (int(table[key].min()), int(table[key].max())) if table.n_rows else (0, -1)
            columns[key] = table[key] - np.int32(low) if low else table[key]
            names[key] = own[low : high + 1]
    return TraceTable(table.name, columns, names)
