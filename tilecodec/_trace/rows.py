"""Choosing, splitting and joining rows in all tables at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from tilecodec._arrays import Array, as_int
from tilecodec._errors import Error
from tilecodec._trace.schema import CHILDREN, COLUMNS, PRIVATE_TABLES, TABLE_NAMES
from tilecodec._trace.table import TraceTable

Tables = Mapping[str, TraceTable]
Numbers = int | Iterable[int] | None
_Choice = Array | slice | None


def listed(values: Any) -> list[Any]:
    """Returns a list of the values, which may also be given as just one."""
    is_one = isinstance(values, str) or not isinstance(values, Iterable)
    return [values] if is_one else list(values)


def _is_among(column: Array, values: list[int]) -> Array:
    found: Array = column == values[0] if len(values) == 1 else np.isin(column, values)
    return found


class Selection:
    """Says which tables and rows to keep. `wanted` has the values to keep of some key columns.

    A table without such a column keeps all its rows. The `spared` tables are filtered only by
    launch.
    """

    def __init__(
        self,
        tables: str | Iterable[str] | None = None,
        spared: Sequence[str] = (),
        **wanted: Numbers,
    ) -> None:
        names = TABLE_NAMES if tables is None else listed(tables)
        for name in names:
            if name not in TABLE_NAMES:
                raise Error(f"tables: {name!r} is not one of {', '.join(TABLE_NAMES)}")
        self.tables = tuple(name for name in TABLE_NAMES if name in names)
        self._spared = spared
        self.wanted = {
            key: [-1 if value == -1 else as_int(value, key, 2**31 - 1) for value in listed(values)]
            for key, values in wanted.items()
            if values is not None
        }

    def within(self, other: Selection) -> Selection:
        """Returns this selection with only the rows that the other keeps too."""
        both = copy(self)
        both.wanted = other.wanted | {
            key: [value for value in values if other.keeps(key, value)]
            for key, values in self.wanted.items()
        }
        return both

    def keeps(self, key: str, value: int) -> bool:
        return key not in self.wanted or value in self.wanted[key]

    def mask(self, name: str, rows: Any) -> Array | None:
        """Returns which rows of a table are kept, or None if no filter applies to it."""
        columns = ("launch",) if name in self._spared else COLUMNS[name]
        masks = [_is_among(rows[key], self.wanted[key]) for key in columns if key in self.wanted]
        return np.logical_and.reduce(masks) if masks and name not in PRIVATE_TABLES else None

    def of(self, tables: Tables) -> Tables:
        """Returns the selected tables and rows of one stream's tables."""
        kept = {name: tables[name] for name in self.tables}
        if not self.wanted:
            return kept
        return select(kept, lambda table: self.mask(table.name, table))


def empty_table(name: str) -> TraceTable:
    dtypes = {"stream": np.dtype(np.int32), **COLUMNS[name]}
    return TraceTable(name, {key: np.zeros(0, dtype) for key, dtype in dtypes.items()}, {})


def span(column: Array, first: int, last: int) -> slice:
    """Returns the rows of a sorted column that hold these values or any between them."""
    value = column.dtype.type  # any other type would make NumPy convert the whole column
    return slice(column.searchsorted(value(first)), column.searchsorted(value(last), "right"))


def of_stream(tables: Tables, stream: int) -> Tables:
    return {
        name: table.take(span(table["stream"], stream, stream)) for name, table in tables.items()
    }


def _cheapest(rows: _Choice) -> _Choice:
    """Returns the cheapest way to pick these rows: None for all, a slice, or the mask itself. A
    slice saves a copy but keeps the whole table alive, so it must be a good part of that."""
    if not isinstance(rows, np.ndarray) or rows.all():
        return rows if isinstance(rows, slice) else None
    first, count = int(rows.argmax()), int(np.count_nonzero(rows))
    is_slice = 4 * count > rows.size and rows[first : first + count].all()
    return slice(first, first + count) if is_slice else rows


def select(tables: Tables, choose: Callable[[TraceTable], _Choice]) -> Tables:
    """Returns the rows that `choose` picks of each table of one stream. The rows of `CHILDREN` go
    with their parents."""
    chosen = {
        name: _cheapest(choose(table)) if table.n_rows else None
        for name, table in tables.items()
        if name not in CHILDREN
    }
    for name in CHILDREN.keys() & tables.keys():
        parent, key, count = CHILDREN[name]
        rows = chosen[parent]
        if isinstance(rows, slice):
            owners = tables[parent][key][rows]
            chosen[name] = span(tables[name][key], *owners[[0, -1]]) if owners.size else slice(0)
        else:
            chosen[name] = None if rows is None else np.repeat(rows, tables[parent][count])
    return {
        name: table if (rows := chosen[name]) is None else table.take(rows)
        for name, table in tables.items()
    }


def concatenate(parts: Sequence[Tables]) -> Tables:
    joined = {}
    for name, last in parts[-1].items():
        tables = [part[name] for part in parts if part[name].n_rows] or [last]
        joined[name] = tables[0]
        if len(tables) > 1:
            columns = {key: np.concatenate([table[key] for table in tables]) for key in last}
            joined[name] = TraceTable(name, columns, last.names)
    return joined


def stacked(name: str, tables: Sequence[TraceTable], columns: Sequence[str] = ()) -> TraceTable:
    """Returns one table with the rows of several. It has their places in the log, and these
    `columns`."""
    kept = ("stream", "launch", "task", "file", "line", *columns)
    joined = {key: np.concatenate([table[key] for table in tables]) for key in kept}
    return TraceTable(name, joined, tables[0].names)
