"""Sums up, as unknowns, the pairs of operands that may race or may not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.races.sides import RaceSide
from tilecodec._debugger.verdict.entries import Unknown
from tilecodec._debugger.verdict.unknowns import at_line, open_pairs
from tilecodec._native.rows import grouped
from tilecodec._trace import keys


class Doubt(NamedTuple):
    """Some pairs with one `reason`, of which the rows `first` and `second` are an example. If the
    compiler has hidden a box, `hidden` is that operand's row, and otherwise it is -1."""

    reason: str
    first: int
    second: int
    n_pairs: int
    hidden: int


def _with_hidden_operands(pairs: Array, rows: Array, operands: keys.Columns) -> tuple[Array, Array]:
    """Returns these rows of `pairs`, and for each its hidden operand or -1. A pair that has hidden
    operands from two source lines is returned twice, once for each."""
    (firsts, seconds), is_hidden = pairs[rows].T, operands["is_hidden"]
    hidden = np.where(is_hidden[seconds], seconds, np.where(is_hidden[firsts], firsts, -1))
    has_two = is_hidden[firsts] & (operands["source"][firsts] != operands["source"][hidden])
    return np.append(rows, rows[has_two]), np.append(hidden, firsts[has_two])


def summed_doubts(
    pairs: Array, weights: Array, reasons: keys.Columns, operands: keys.Columns
) -> Iterator[Doubt]:
    """Yields one for each reason and `scope`, such as a task. Hidden boxes get one for each
    `source` and `base`, because a baseline accepts them by line and tensor. `operands` has those
    columns, and `is_hidden`. `reasons` marks the pairs that each applies to."""
    for reason, applies in reasons.items():
        rows, hidden = np.flatnonzero(applies), np.full(np.count_nonzero(applies), -1)
        if reason == "no_box":
            rows, hidden = _with_hidden_operands(pairs, rows, operands)
        firsts, seconds = pairs[rows].T
        subjects = (np.where(hidden < 0, 0, operands[key][hidden]) for key in ("source", "base"))
        group_of, examples = grouped(operands["scope"][firsts], hidden < 0, *subjects)
        counts = np.bincount(group_of, weights[rows]).astype(np.int64)
        columns = firsts[examples], seconds[examples], counts, hidden[examples]
        for row in zip(*(column.tolist() for column in columns), strict=True):
            yield Doubt(reason, *row)


def unknown_for(
    doubt: Doubt,
    nodes: Array,
    place: tuple[int, int, int],
    hidden: RaceSide | None,
    second_task: int | None = None,
) -> Unknown:
    """Returns the unknown for a doubt. One about a `hidden` operand names that operand's line."""
    first, second = (keys.op_of(int(nodes[row])) for row in (doubt.first, doubt.second))
    unknown = open_pairs(place, doubt.reason, first, second, doubt.n_pairs, second_task)
    return (
        at_line(unknown, hidden.origin.code, hidden.tensor.name, hidden.side) if hidden else unknown
    )
