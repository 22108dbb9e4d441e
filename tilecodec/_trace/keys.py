"""Operations and edges as single integers, so that NumPy can sort and match them.

A node key packs an operation's task index, function instance and number. An instance key is the
node key of that instance's operation 0. The rest of this module groups and matches rows of
integers.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._native.rows import grouped
from tilecodec.words import OpId

Columns = Mapping[str, Array]

_OP_BITS, _FUNC_BITS = 20, 11  # the widths of release 0.2, which are the widest
_TASK_SHIFT = _OP_BITS + _FUNC_BITS


def node_keys(task_index: Any, func: Any, op: Any = 0) -> Array:
    """Returns the key of each operation. Keys sort by task, then function, then operation."""
    keys: Array = (np.asarray(task_index, np.int64) << _FUNC_BITS | func) << _OP_BITS | op
    return keys


def instance_keys(table: Columns) -> Array:
    """Returns the key of the function instance that each row is in."""
    return node_keys(table["task_index"], table["func"])


def edge_keys(edges: Columns) -> tuple[Array, Array]:
    """Returns the node keys of the sources and of the targets, for stitched edges or static
    ones."""
    source, target = ("func", "func") if "func" in edges else ("src_func", "dst_func")
    sources = node_keys(edges["task_index"], edges[source], edges["src_op"])
    return sources, node_keys(edges["task_index"], edges[target], edges["dst_op"])


def node_key(task_index: int, op: OpId) -> int:
    """Returns what `node_keys` does for one operation, as a Python integer."""
    return (int(task_index) << _FUNC_BITS | int(op.func)) << _OP_BITS | int(op.op)


def task_of(nodes: Any) -> Any:
    """Returns the task index in each node key."""
    return nodes >> _TASK_SHIFT


def instance_of(nodes: Any) -> Any:
    """Returns the instance key of each node key."""
    return nodes >> _OP_BITS << _OP_BITS


def op_of(node: int) -> OpId:
    return OpId(node >> _OP_BITS & (2**_FUNC_BITS - 1), node & (2**_OP_BITS - 1))


def columns_of(nodes: Array) -> Columns:
    """Returns node keys as the columns `task_index`, `func` and `op`."""
    func, op = nodes >> _OP_BITS & (2**_FUNC_BITS - 1), nodes & (2**_OP_BITS - 1)
    return {"task_index": task_of(nodes), "func": func, "op": op}


def joined(high: Any, low: Any) -> Array:
    """Returns each two 32-bit numbers packed into one 64-bit key."""
    keys: Array = np.asarray(high, np.int64) << 32 | np.asarray(low).astype(np.uint32)
    return keys


def differs_from_previous(*columns: Array) -> Array:
    """Returns for each row whether it differs from the one before. The first row does."""
    starts = np.empty(columns[0].size, bool)
    starts[:1] = True
    later = starts[1:]
    np.not_equal(columns[0][1:], columns[0][:-1], out=later)
    for column in columns[1:]:
        later |= column[1:] != column[:-1]
    return starts


def distinct(values: Array) -> Array:
    """Returns the distinct values, sorted."""
    if not values.size:
        return values
    ordered = np.sort(values[differs_from_previous(values)])
    return ordered[differs_from_previous(ordered)]


def numbered_rows(*columns: Array) -> Array:
    """Returns a number for each row, which only equal rows share."""
    return grouped(*columns)[0]


def ranked_rows(*columns: Array) -> Array:
    """Returns each row's place among the distinct ones, when those are sorted."""
    numbers, firsts = grouped(*columns)
    ranks: Array = np.argsort(np.lexsort([column[firsts] for column in reversed(columns)]))
    return ranks[numbers]


def rows_in(known: Sequence[Array], wanted: Sequence[Array]) -> Array:
    """Returns for each row of the wanted columns, the first known row that is equal to it, or
    -1."""
    count = known[0].size
    numbers, firsts = grouped(*map(np.concatenate, zip(known, wanted, strict=True)))
    rows: Array = np.where(firsts < count, firsts, -1)[numbers[count:]]
    return rows


def distinct_rows(table: Columns, *columns: str) -> list[tuple[int, ...]]:
    """Returns the distinct rows of these columns, sorted."""
    chosen = [table[key] for key in columns]
    if not chosen[0].size:
        return []
    _, firsts = grouped(*chosen)
    return sorted(zip(*(column[firsts].tolist() for column in chosen), strict=True))


def sums_by(
    table: Columns, columns: Sequence[str], *weights: Array | None
) -> list[tuple[int, ...]]:
    """Returns each distinct row of these columns, followed by its sum of each of the weights. A
    weight of None counts rows."""
    numbers, firsts = grouped(*(table[key] for key in columns))
    sums = (np.bincount(numbers, weight).astype(np.int64) for weight in weights)
    found = (*(table[key][firsts] for key in columns), *sums)
    return list(zip(*(column.tolist() for column in found), strict=True))


def first_rows(values: Array) -> Array:
    """Returns the first row with each value."""
    rows: Array = np.unique(values, return_index=True)[1] if values.size else np.zeros(0, np.intp)
    return rows


def row_of(table: Columns, index: Any) -> dict[str, int]:
    return {key: int(column[index]) for key, column in table.items()}


def ordinals(values: Array) -> Array:
    """Returns for each row how many earlier rows have the same value."""
    order = np.argsort(values, kind="stable")
    numbers = np.arange(values.size)
    group_starts = np.maximum.accumulate(numbers * differs_from_previous(values[order]))
    numbers[order] = numbers - group_starts
    return numbers


def pooled(arrays: list[Array], chosen: Array) -> tuple[Array, tuple[Array, Array]]:
    """Returns the arrays joined into one pool, and where each `chosen` array starts in that, with
    its length."""
    counts = np.array(list(map(len, arrays)), np.int64)
    return np.concatenate(arrays), (starts_of_spans(counts)[chosen], counts[chosen])


def spans(starts: Array, counts: Array) -> tuple[Array, Array]:
    """Returns the indices of all rows in these spans, and for each row the number of its span."""
    owners = np.repeat(np.arange(counts.size), counts)
    shifts = starts - starts_of_spans(counts)
    return np.arange(owners.size) + shifts[owners], owners


def groups_of_size(sizes: Array, limit: int) -> Iterator[slice]:
    """Yields slices of consecutive rows, whose sizes add up to about `limit` in each."""
    starts = np.flatnonzero(differs_from_previous(starts_of_spans(sizes) // limit)).tolist()
    return starmap(slice, pairwise([*starts, sizes.size]))


def look_up(keys: Array, values: Array, wanted: Array, missing: int = -1) -> Array:
    """Returns the value of each wanted key, or `missing`. A repeated key has its first value."""
    order = np.argsort(keys, kind="stable")
    return look_up_sorted(keys[order], values[order], wanted, missing)


def look_up_sorted(keys: Array, values: Array, wanted: Array, missing: int = -1) -> Array:
    """Returns the same as `look_up`, for keys that are sorted already."""
    if not keys.size:
        return np.full(wanted.size, missing, np.int64)
    at = np.minimum(np.searchsorted(keys, wanted), keys.size - 1)
    return np.where(keys[at] == wanted, values[at].astype(np.int64), missing)


def contains(keys: Array, wanted: Array) -> Array:
    """Returns for each wanted key whether it is among the keys."""
    if not keys.size:
        return np.zeros(np.shape(wanted), bool)
    ordered = np.sort(keys)
    found: Array = ordered.take(ordered.searchsorted(wanted), mode="clip") == wanted
    return found


def has_edges(known: tuple[Array, Array], wanted: tuple[Array, Array]) -> Array:
    """Returns whether each wanted edge is among the known."""
    sources = distinct(np.concatenate([known[0], wanted[0]]))

    def packed(source: Array, target: Array) -> Array:
        return joined(np.searchsorted(sources, source), within_task(target))

    return contains(packed(*known), packed(*wanted))


def within_task(nodes: Any) -> Any:
    """Returns node keys without their task index."""
    return nodes & (2**_TASK_SHIFT - 1)
