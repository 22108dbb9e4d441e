"""Compares the cells that two launches' snapshots show, whatever their tags and wherever they were
cut."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._native.rows import grouped
from tilecodec._run.group import LaunchGroup
from tilecodec._trace import keys
from tilecodec._trace.rows import Tables, stacked
from tilecodec._trace.schema import CHILDREN
from tilecodec._trace.table import TraceTable, positions, with_columns
from tilecodec.words import AccessType

_BLOCK_ROWS = 1 << 16
#: What two snapshots must share to be compared.
_ALIKE = {"snapshots": ("slot", "incast"), "flat_snapshots": ("slot", "full_cover")}

Columns = dict[str, Array]


class TagNumbers:
    """Replaces tags by numbers that equal runs agree on. A tag's number is how many tags its slot
    had before it in its launch."""

    def __init__(self, launches: LaunchGroup) -> None:
        seen = [np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.uint32)]
        for rows in launches.rows(("snapshots", "fills", "lookups")):
            tagged = stacked("tagged", list(rows.values()), ("slot", "tag"))
            order = np.argsort(positions(tagged), kind="stable")
            more = (tagged[key][order] for key in ("launch", "slot", "tag"))
            seen = list(map(np.concatenate, zip(seen, more, strict=True)))
            _, firsts = grouped(*seen)
            seen = [column[firsts] for column in seen]
        self._seen = seen
        self._numbers = np.append(keys.ordinals(keys.joined(*seen[:2])), [-1])

    def of(self, launches: Array, slots: Array, tags: Array) -> Array:
        numbers: Array = self._numbers[keys.rows_in(self._seen, [launches, slots, tags])]
        return numbers


class Compared(NamedTuple):
    """Some tasks of one of the two runs.

    Each row with a launch has its `pair`, which is the launch's place among those that are
    compared. It also has a `task_index` that means the same in the other run. `names` has the
    functions' names of each pair, by key.
    """

    rows: Tables
    names: list[dict[int, str]]
    tags: TagNumbers


def with_common_places(sides: Sequence[tuple[Tables, LaunchGroup]]) -> list[Tables]:
    """Returns the rows of each run with the columns `pair` and `task_index`."""
    places = []
    for rows, group in sides:
        launches = np.array([logged.launch for logged in group.logged_launches], np.int32)
        places.append(
            {
                name: keys.joined(launches.searchsorted(table["launch"]), table["task"] + 1)
                for name, table in rows.items()
                if "task" in table
            }
        )
    common = keys.distinct(
        np.concatenate([column for of_run in places for column in of_run.values()])
    )
    found: list[Tables] = []
    for (rows, _), of_run in zip(sides, places, strict=True):
        placed = {
            name: with_columns(
                rows[name], pair=column >> 32, task_index=common.searchsorted(column)
            )
            for name, column in of_run.items()
        }
        found.append({**rows, **placed})
    return found


def _paired(a: TraceTable, b: TraceTable) -> tuple[Array, Array]:
    """Returns the rows of the snapshots that correspond in two runs: in each task, those before the
    first two that are not alike."""
    places = [
        keys.joined(table["task_index"], keys.ordinals(table["task_index"])) for table in (a, b)
    ]
    _, in_a, in_b = np.intersect1d(places[0], places[1], return_indices=True)
    differs = np.logical_or.reduce([a[key][in_a] != b[key][in_b] for key in _ALIKE[a.name]])
    tasks = a["task_index"][in_a]
    ends = keys.look_up(tasks[differs], np.flatnonzero(differs), tasks, missing=tasks.size)
    is_paired = np.arange(tasks.size) < ends
    return in_a[is_paired], in_b[is_paired]


def _shown(side: Compared, name: str, snapshots: Array) -> Columns:
    """Returns the cells, ops or flat entries of these snapshots, as `name` says. The column `owner`
    tells which snapshot has each."""
    parent, _, count = CHILDREN[name]
    counts, table = side.rows[parent][count], side.rows[name]
    rows, owners = keys.spans(starts_of_spans(counts)[snapshots], counts[snapshots])
    shown = {"owner": owners, "cell": table["cell"][rows]}
    if name == "cells":
        meta = table["meta"][rows]
        launches, slots = (side.rows[parent][key][snapshots][owners] for key in ("launch", "slot"))
        tags = side.tags.of(launches, slots, (meta >> np.uint64(32)).astype(np.uint32))
        low_word = meta.astype(np.uint32)
        is_unset = low_word & 15 == AccessType.NONE
        return shown | {"low_word": low_word, "tag_number": np.where(is_unset, -1, tags)}
    if name == "ops":
        shown["is_prev"] = table["is_prev"][rows]
    return shown | {"listed_func": table["func"][rows], "listed_op": table["op"][rows]}


def _both_show(shown: Columns, other: Compared, name: str, snapshots: Array) -> Array:
    """Returns for each shown row whether the other run's snapshot shows its cell too."""
    if name != "flat_entries":
        cells = _shown(other, "cells", snapshots)
        wanted = keys.joined(shown["owner"], shown["cell"])
        return keys.contains(keys.joined(cells["owner"], cells["cell"]), wanted)
    # A flat snapshot leaves out its empty cells.
    entries = _shown(other, name, snapshots)
    last_shown = np.full(snapshots.size, -1)
    last_shown[entries["owner"]] = entries["cell"]
    last_shown[other.rows["flat_snapshots"]["complete"][snapshots]] = 2**31
    is_shown: Array = shown["cell"] <= last_shown[shown["owner"]]
    return is_shown


def _places(shown: Columns) -> Array:
    """Returns a key for each cell, or for each entry of its two lists."""
    cells = keys.joined(shown["owner"], shown["cell"])
    if "is_prev" not in shown:
        return cells
    lists = cells << 1 | shown["is_prev"]
    entries: Array = lists << 8 | keys.ordinals(lists)
    return entries


def _differing(shown: Columns, other: Columns) -> Array:
    """Returns for each shown row whether the other run lacks it, or has other values in it."""
    counterparts = keys.look_up(_places(other), np.arange(other["cell"].size), _places(shown))
    differs = counterparts < 0
    found = np.flatnonzero(~differs)
    for key, column in shown.items():
        differs[found] |= column[found] != other[key][counterparts[found]]
    return differs


def differences(a: Compared, b: Compared, name: str) -> Iterator[tuple[int, TraceTable]]:
    """Yields each side, 0 or 1, with its snapshots that differ in a cell which both sides show.
    Each has the columns of its first difference, and their number in `times`."""
    parent, _, count = CHILDREN[name]
    sides, paired = (a, b), _paired(a.rows[parent], b.rows[parent])
    sizes = np.maximum(a.rows[parent][count][paired[0]], b.rows[parent][count][paired[1]]) + 1
    starts = np.flatnonzero(keys.differs_from_previous(np.cumsum(sizes) // _BLOCK_ROWS))[1:]
    for block in zip(np.split(paired[0], starts), np.split(paired[1], starts), strict=True):
        shown = _shown(a, name, block[0]), _shown(b, name, block[1])
        if all(np.array_equal(column, shown[1][key]) for key, column in shown[0].items()):
            continue
        for side, other in ((0, 1), (1, 0)):
            of_side = shown[side]
            is_compared = _both_show(of_side, sides[other], name, block[other])
            rows = np.flatnonzero(_differing(of_side, shown[other]) & is_compared)
            owners = of_side["owner"][rows]
            pairs, firsts, times = np.unique(owners, return_index=True, return_counts=True)
            details = {key: column[rows[firsts]] for key, column in of_side.items()}
            snapshots = sides[side].rows[parent].take(block[side][pairs])
            yield side, with_columns(snapshots, **details, times=times)
