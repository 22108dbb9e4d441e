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
from tilecodec._trace.schema import NULLABLE
from tilecodec.words import type_name

FORMAT_VERSION = 3
"""The version of the exported tables. It rises with each change that a reader would notice."""
_LINE_BITS = 40
_FUNCTION_COLUMNS = {"func": "function", "src_func": "src_function", "dst_func": "dst_function"}
_TYPE_NAMES = list(dict.fromkeys(map(type_name, range(256))))
_TYPE_INDICES = np.array([_TYPE_NAMES.index(type_name(value)) for value in range(256)], np.uint8)


class TraceTable(Mapping[str, Array]):
    """One trace table. It maps column names to NumPy arrays of `n_rows` elements.

    In those arrays, -1 stands for what is not known. `to_arrow`, `to_pandas` and `to_polars` make
    that null in the `nullable` columns. DuckDB and Polars also take the table as it is.
    """

    name: str
    """Such as `"operands"`."""
    names: dict[str, Sequence[str]]
    """For each column of indices, such as `file`, the list that they index. If the column is
    nullable, the list ends in `""`, so that -1 picks that."""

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
        """The number of rows. `len(table)` is that of the columns."""
        return self._columns["stream"].size

    @property
    def nullable(self) -> tuple[str, ...]:
        """The columns in which -1 is a quantity or a name that is not known. Leave those values
        out of a sum."""
        return tuple(key for key in NULLABLE.get(self.name, ()) if key in self._columns)

    def take(self, rows: Array | slice) -> TraceTable:
        """Returns the rows that a mask, an array of indices or a slice picks."""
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
        """Returns a `pyarrow.Table` over the same memory. Booleans, which Arrow packs, are copied.

        With `names`, index columns become dictionaries of their names, and `type_name` and
        `function` are added where the table has an access type or a function.
        """
        if names and self.function_names:
            return with_names(self).to_arrow(names=True)
        pa = import_extra("pyarrow", "arrow", "Arrow and Parquet output")
        columns = {}
        for key, column in self.items():
            is_known = column != -1 if key in self.nullable else None
            if names and key in self.names:
                # Some readers follow an index even where it is null.
                indices = column if is_known is None else np.maximum(column, 0)
                numbers = _arrow_numbers(pa, indices.astype(np.int32, copy=False), is_known)
                labels = _arrow_texts(pa, self.names[key])
                columns[key] = pa.DictionaryArray.from_arrays(numbers, labels, safe=False)
            else:
                columns[key] = _arrow_numbers(pa, column, is_known)
        metadata = {"tilecodec.format_version": str(FORMAT_VERSION), "tilecodec.table": self.name}
        if not names:
            metadata["tilecodec.names"] = json.dumps(self.names)
        return pa.Table.from_arrays(list(columns.values()), list(columns), metadata=metadata)

    def to_pandas(self, *, names: bool = False) -> Any:
        """Returns a `pandas.DataFrame`. Nullable columns get a dtype that can hold `pd.NA`, such as
        `Int64`. `names` is as for `to_arrow`, and gives categories."""
        pd = import_extra("pandas", "pandas", "to_pandas")
        table = with_names(self) if names else self
        columns = dict(table)
        for key, column in table.items():
            if names and key in table.names:
                labels = table.names[key][:-1] if key in table.nullable else table.names[key]
                columns[key] = pd.Categorical.from_codes(
                    column, list(map(with_bytes_escaped, labels))
                )
            elif key in table.nullable:
                columns[key] = pd.arrays.IntegerArray(column.copy(), column == -1)
        return pd.DataFrame(columns)

    def to_polars(self, *, names: bool = False) -> Any:
        """Returns a `polars.DataFrame`. `names` is as for `to_arrow`, and gives categories."""
        pl = import_extra("polars", "polars", "to_polars")
        table = with_names(self) if names else self
        columns = {key: pl.Series(np.ascontiguousarray(column)) for key, column in table.items()}
        for key in table.nullable:
            columns[key] = columns[key].set(columns[key] == -1, None)
        for key, labels in table.names.items() if names else ():
            categories = pl.Series(list(map(with_bytes_escaped, labels)), dtype=pl.Categorical)
            columns[key] = categories.gather(columns[key].cast(pl.UInt32))
        return pl.DataFrame(columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """Returns the rows as dataclasses, so that `pd.DataFrame(table)` gets the right columns.
        `to_pandas` is much faster, and keeps the dtypes."""
        if copy is False:
            raise ValueError("the columns of a table are separate arrays, so its rows need a copy")
        nulled = {key: np.ma.masked_equal(self[key], -1) for key in self.nullable}
        columns = (column.tolist() for column in (self._columns | nulled).values())
        return np.fromiter(map(make_dataclass("Row", self), *columns), dtype or object, self.n_rows)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)


def _arrow_buffer(pa: Any, column: Array) -> Any:
    data = np.packbits(column, bitorder="little") if column.dtype == bool else column
    return pa.py_buffer(np.ascontiguousarray(data))


def _arrow_numbers(pa: Any, column: Array, is_known: Array | None) -> Any:
    """Returns a column as an Arrow array. `pyarrow.array` would import pandas, which takes longer
    than most exports."""
    validity = None if is_known is None or is_known.all() else _arrow_buffer(pa, is_known)
    buffers = [validity, _arrow_buffer(pa, column)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), column.size, buffers)


def _arrow_texts(pa: Any, names: Sequence[str]) -> Any:
    texts = [with_bytes_escaped(name).encode() for name in names]
    offsets = np.array([0, *accumulate(map(len, texts))], np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers, 0)


def with_bytes_escaped(name: str) -> str:
    """Returns a name that any library can encode. Its bytes that are not UTF-8 become escapes such
    as `\\xff`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def with_columns(table: TraceTable, **columns: Array) -> TraceTable:
    return TraceTable(table.name, table._columns | columns, table.names, table.function_names)


def with_names(table: TraceTable) -> TraceTable:
    """Returns the table with a column of names for its access type, and one for each function. The
    numbers stay."""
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
    """Returns a number for each row that orders the rows of one stream, across tables, as the log
    does."""
    return joined_position(table["file"], table["line"])


def joined_position(files: Array, lines: Array) -> Array:
    """Returns the `positions` of these files and lines."""
    found: Array = files.astype(np.int64) << _LINE_BITS | lines
    return found


def split_position(position: int) -> tuple[int, int]:
    """Returns the file and the line of a position."""
    return divmod(position, 1 << _LINE_BITS)


def only_used_names(table: TraceTable) -> TraceTable:
    """Returns the table with each list of names cut to the range that its rows use. A run can have
    thousands of files, of which some rows name only a few."""
    columns, names = dict(table), dict(table.names)
    for key, labels in table.names.items():
        column = table[key]
        if column.dtype == np.int32 and column.size:  # only int32 indexes long lists of names
            low, high = max(int(column.min()), 0), int(column.max())
            columns[key] = column - np.int32(low) if low else column
            names[key] = labels[low : max(high, 0) + 1]
        elif column.dtype == np.int32:
            names[key] = []
    return TraceTable(table.name, columns, names)
