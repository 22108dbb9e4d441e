"""The tables of a trace, taken from the C core's row structs, and the choice of rows from them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from tilecodec._arrays import as_int
from tilecodec._binding import Array, enum_names, lib, struct_dtype
from tilecodec._errors import Error
from tilecodec._trace.table import TraceTable

Tables = Mapping[str, TraceTable]
Numbers = int | Iterable[int] | None

OUTCOMES = enum_names("tc_outcome", "TC_OUTCOME_")
REASONS = enum_names("tc_loss", "TC_LOSS_")
#: The host's logger cuts every long record, so these say nothing about a log's health.
ROUTINE_LOSS = REASONS[: lib.TC_LOSS_HOST_CUT_GRAPHS + 1]

ROW_KINDS = {name: kind for kind, name in enumerate(enum_names("tc_rows_kind", "TC_ROWS_"))}
ROW_DTYPES = {name: struct_dtype(f"tc_{name}_row") for name in ROW_KINDS}

_INT32 = np.dtype(np.int32)
_KEYS_FIRST = {"snapshot": -1, "flat_snapshot": -1, "file": 1, "line": 1}


def _columns_of(name: str) -> dict[str, np.dtype[Any]]:
    dtype = ROW_DTYPES[name]
    kept = [key for key in dtype.names or () if not (key == "task" and name.startswith("launch"))]
    return {key: dtype[key] for key in sorted(kept, key=lambda key: _KEYS_FIRST.get(key, 0))}


#: The columns of each table, after `stream`.
COLUMNS: dict[str, dict[str, np.dtype[Any]]] = {
    "snapshots": _columns_of("snapshots"),
    "cells": {"snapshot": _INT32, "cell": _INT32, "meta": np.dtype(np.uint64)},
    "ops": {
        "snapshot": _INT32,
        "cell": _INT32,
        "is_prev": np.dtype(bool),
        "func": _INT32,
        "op": _INT32,
    },
    **{name: _columns_of(name) for name in ROW_KINDS if name != "texts"},
}
TABLE_NAMES = tuple(COLUMNS)

#: Tables whose rows belong to those of another, with the column there that counts them.
CHILDREN = {
    "cells": ("snapshots", "cells_seen"),
    "ops": ("snapshots", "ops_seen"),
    "flat_entries": ("flat_snapshots", "entries_seen"),
}


def _listed(values: Any) -> list[Any]:
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def table_names(tables: str | Iterable[str] | None) -> tuple[str, ...]:
    wanted = TABLE_NAMES if tables is None else _listed(tables)
    for name in wanted:
        if name not in TABLE_NAMES:
            raise Error(f"tables: {name!r} is not one of {', '.join(TABLE_NAMES)}")
    return tuple(name for name in TABLE_NAMES if name in wanted)


class RowFilter:
    """Keeps rows by the values of key columns. A table without such a column keeps all."""

    def __init__(self, **wanted: Numbers) -> None:
        self.wanted = {
            key: [-1 if value == -1 else as_int(value, key, 2**31 - 1) for value in _listed(values)]
            for key, values in wanted.items()
            if values is not None
        }

    def mask(self, columns: Iterable[str], rows: Any) -> Array | None:
        masks = [np.isin(rows[key], self.wanted[key]) for key in columns if key in self.wanted]
        return np.logical_and.reduce(masks) if masks else None

    def __call__(self, table: TraceTable) -> Array | None:
        return self.mask(table, table)


def select(tables: Tables, mask_of: Callable[[TraceTable], Array | None]) -> dict[str, TraceTable]:
    """The rows that `mask_of` keeps, with the cells, ops and entries that belong to them."""
    masks = {name: mask_of(table) for name, table in tables.items() if name not in CHILDREN}
    for name, (parent, count) in CHILDREN.items():
        if name in tables:
            mask = masks[parent]
            masks[name] = (
                None if mask is None or mask.all() else np.repeat(mask, tables[parent][count])
            )
    return {
        name: table if (mask := masks[name]) is None else table.take(mask)
        for name, table in tables.items()
    }


def lost_starts(losses: TraceTable) -> TraceTable:
    """A row for each launch whose beginning is not in the log."""
    return losses.take(losses["reason"] == lib.TC_LOSS_MISSING_START)


def concatenate(parts: list[Tables]) -> dict[str, TraceTable]:
    joined = {}
    for name, last in parts[-1].items():
        tables = [part[name] for part in parts if part[name].n_rows] or [last]
        columns = (
            {key: np.concatenate([table[key] for table in tables]) for key in last}
            if len(tables) > 1
            else None
        )
        joined[name] = TraceTable(name, columns, last.names) if columns else tables[0]
    return joined
