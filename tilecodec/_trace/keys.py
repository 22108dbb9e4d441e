"""Operations and edges as single integers, so that NumPy can sort and match them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tilecodec._binding import Array

Columns = Mapping[str, Array]

_OP_BITS, _FUNC_BITS = 20, 11  # the widths of release 0.2, which are the widest
TASK_SHIFT = _OP_BITS + _FUNC_BITS


def node_keys(task: Any, func: Any, op: Any = 0) -> Array:
    """Sorts by task, then function, then operation."""
    keys: Array = (np.asarray(task, np.int64) << _FUNC_BITS | func) << _OP_BITS | op
    return keys


def task_of(keys: Array) -> Array:
    return keys >> TASK_SHIFT


def function_of(keys: Array) -> Array:
    """The key of operation 0 of the same function instance."""
    return keys >> _OP_BITS << _OP_BITS


def split_key(key: int) -> tuple[int, int]:
    return key >> _OP_BITS & (2**_FUNC_BITS - 1), key & (2**_OP_BITS - 1)


def edge_keys(edges: Columns) -> tuple[Array, Array]:
    """Sources and targets, of stitched edges or of static ones."""
    ends = ("func", "func") if "func" in edges else ("src_func", "dst_func")
    return node_keys(edges["task"], edges[ends[0]], edges["src_op"]), node_keys(
        edges["task"], edges[ends[1]], edges["dst_op"]
    )


def distinct(values: Array) -> Array:
    ordered = np.sort(values)
    return ordered[starts_of_runs(ordered)]


def starts_of_runs(*columns: Array) -> Array:
    """True for each row that differs from the one before."""
    starts = np.zeros(columns[0].size, bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def look_up(keys: Array, values: Array, wanted: Array, missing: int) -> Array:
    """The value of each wanted key; for a repeated key, the first."""
    if not keys.size:
        return np.full(wanted.size, missing, np.int64)
    order = np.argsort(keys, kind="stable")
    at = order[np.minimum(np.searchsorted(keys[order], wanted), keys.size - 1)]
    return np.where(keys[at] == wanted, values[at].astype(np.int64), missing)


def contains(keys: Array, wanted: Array) -> Array:
    ordered = np.sort(keys)
    return np.not_equal(np.searchsorted(ordered, wanted), np.searchsorted(ordered, wanted, "right"))


def pair_keys(*pairs: tuple[Array, Array]) -> list[Array]:
    """For each list of edges, keys that are equal where source and target are."""
    sources = distinct(np.concatenate([source for source, _ in pairs]))
    return [
        np.searchsorted(sources, source) << TASK_SHIFT | target & (2**TASK_SHIFT - 1)
        for source, target in pairs
    ]
