"""The tables of a trace and their columns, taken from the C core's row structs."""

from __future__ import annotations

from typing import Any

import numpy as np

from tilecodec._native.log import COPIED_COLUMNS, ROW_DTYPES

# A column that is added to a released table comes last, so that the others keep their places.
_COLUMN_ORDER = {"file": 1, "line": 1, "kind": 2, "stitch_slot": 3}
_COLUMN_ORDER |= dict.fromkeys(("snapshot", "flat_snapshot", "expression_table"), -1)
_ONLY_FOR_THE_MERGER = ("texts", "operand_spans", "open_tasks")
_OF_DEPENDENCIES = ("launch", "task", "src_func", "src_op", "dst_func", "dst_op", "kind")
_WITHOUT_TASK = ("launches", "launch_ends", "errors", "arguments", "caches", "returns", "workspace")


def _columns_of(name: str) -> dict[str, np.dtype[Any]]:
    dtype = ROW_DTYPES[name]
    columns = sorted(dtype.names or (), key=lambda key: _COLUMN_ORDER.get(key, 0))
    if name in _WITHOUT_TASK:
        columns.remove("task")
    return {key: dtype[key] for key in columns}


#: The columns of each table, after `stream`.
COLUMNS = {
    "snapshots": _columns_of("snapshots"),
    **COPIED_COLUMNS,
    **{name: _columns_of(name) for name in ROW_DTYPES if name not in _ONLY_FOR_THE_MERGER},
    "dependencies": {key: _columns_of("edges")[key] for key in _OF_DEPENDENCIES},
}
#: What a launch must know of the launches before it, so no filter applies to these.
PRIVATE_TABLES = ("closed_launches", "first_fills")
TABLE_NAMES = tuple(name for name in COLUMNS if name not in PRIVATE_TABLES)

#: Tables whose rows belong to those of another: that table, the key, and its column of counts.
CHILDREN = {
    "cells": ("snapshots", "snapshot", "cells_seen"),
    "ops": ("snapshots", "snapshot", "ops_seen"),
    "flat_entries": ("flat_snapshots", "flat_snapshot", "entries_seen"),
    "expression_values": ("expression_tables", "expression_table", "values_seen"),
    "operand_axes": ("operands", "operand", "rank"),
}
#: These come from the task graphs, unless a file beside the log is a better source.
OPERAND_TABLES = ("operands", "operand_axes", "operand_sources")
#: The last columns of `operands`, which only the files beside a log can fill.
OPERAND_DETAILS: dict[str, np.dtype[Any]] = {
    "element_bits": np.dtype(np.int32),
    "moved_bytes": np.dtype(np.int64),
    "dtype": np.dtype(np.int32),
    "tensor": np.dtype(np.int32),
    "source_file": np.dtype(np.int32),
    "source_line": np.dtype(np.int32),
}
#: By table, the last columns, which no record has.
DETAILS: dict[str, dict[str, np.dtype[Any]]] = {
    "operands": OPERAND_DETAILS,
    "functions": {"iteration": np.dtype(np.int32)},
    "tasks": {"complete": np.dtype(bool)},
}
#: Where -1 stands for a quantity or a name that is not known. Outside NumPy it becomes null, so
#: that no sum takes it in. A key keeps its -1, so that its rows still join.
NULLABLE = {
    "flat_snapshots": ("size",),
    "launches": ("time",),
    "errors": ("time",),
    "functions": ("iteration",),
    "operands": ("base", "size", "elements", *OPERAND_DETAILS),
    "executions": ("finish_file", "start_time", "finish_time", "finish_line"),
    "task_endings": ("functions", "function_limit", "operations", "operation_limit"),
}
