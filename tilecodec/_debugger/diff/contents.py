"""What two launches show, free of tags and of the places where their loggers cut snapshots."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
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
    """Equal runs have different tags, so a tag becomes the number that its slot had before it."""

    def __init__(self, launch: LaunchGroup) -> None:
        seen = np.zeros(0, np.int64)
        for rows in launch.rows(("snapshots", "fills", "lookups")):
            tagged = stacked("tagged", list(rows.values()), ("slot", "tag"))
            order = np.argsort(positions(tagged), kind="stable")
            seen = np.append(seen, keys.joined(tagged["slot"], tagged["tag"])[order])
            seen = seen[np.sort(keys.first_rows(seen))]
        self._tags, self._numbers = seen, keys.ordinals(seen >> 32)

    def of(self, slots: Array, tags: Array) -> Array:
        return keys.look_up(self._tags, self._numbers, keys.joined(slots, tags))


class Compared(NamedTuple):
    """Some tasks of a launch, with the names of its functions by key."""

    rows: Tables
    names: dict[int, str]
    tags: TagNumbers


def _paired(a: TraceTable, b: TraceTable) -> tuple[Array, Array]:
    """The rows of each task's snapshots, up to the first that are not alike."""
    places = [keys.joined(table["task"], keys.ordinals(table["task"])) for table in (a, b)]
    _, in_a, in_b = np.intersect1d(places[0], places[1], return_indices=True)
    differs = np.logical_or.reduce([a[key][in_a] != b[key][in_b] for key in _ALIKE[a.name]])
    tasks = a["task"][in_a]
    ends = keys.look_up(tasks[differs], np.flatnonzero(differs), tasks, missing=tasks.size)
    is_paired = np.arange(tasks.size) < ends
    return in_a[is_paired], in_b[is_paired]


def _shown(side: Compared, name: str, snapshots: Array) -> Columns:
    """The cells, ops or flat entries of those snapshots. `pair` says which snapshot has each."""
    parent, _, count = CHILDREN[name]
    counts, table = side.rows[parent][count], side.rows[name]
    rows, pair = keys.spans(keys.starts_of_spans(counts)[snapshots], counts[snapshots])
    shown = {"pair": pair, "cell": table["cell"][rows]}
    if name == "cells":
        meta = table["meta"][rows]
        tags = side.tags.of(side.rows[parent]["slot"][snapshots][pair], meta >> np.uint64(32))
        low_word = meta.astype(np.uint32)
        is_unset = low_word & 15 == AccessType.NONE
        return shown | {"low_word": low_word, "tag_number": np.where(is_unset, -1, tags)}
    if name == "ops":
        shown["is_prev"] = table["is_prev"][rows]
    return shown | {"listed_func": table["func"][rows], "listed_op": table["op"][rows]}


def _both_show(own: Columns, other: Compared, name: str, snapshots: Array) -> Array:
    if name != "flat_entries":
        cells = _shown(other, "cells", snapshots)
        wanted = keys.joined(own["pair"], own["cell"])
        return keys.contains(keys.joined(cells["pair"], cells["cell"]), wanted)
    # A flat snapshot leaves out its empty cells.
    entries = _shown(other, name, snapshots)
    last_shown = np.full(snapshots.size, -1)
    last_shown[entries["pair"]] = entries["cell"]
    last_shown[other.rows["flat_snapshots"]["complete"][snapshots]] = 2**31
    is_shown: Array = own["cell"] <= last_shown[own["pair"]]
    return is_shown


def _places(shown: Columns) -> Array:
    """A key for each cell, or for each entry of its two lists."""
    cells = keys.joined(shown["pair"], shown["cell"])
    if "is_prev" not in shown:
        return cells
    lists = cells << 1 | shown["is_prev"]
    entries: Array = lists << 8 | keys.ordinals(lists)
    return entries


def _differing(own: Columns, other: Columns) -> Array:
    counterparts = keys.look_up(_places(other), np.arange(other["cell"].size), _places(own))
    differs = counterparts < 0
    found = np.flatnonzero(~differs)
    for key, column in own.items():
        differs[found] |= column[found] != other[key][counterparts[found]]
    return differs


def differences(a: Compared, b: Compared, name: str) -> Iterator[tuple[int, TraceTable]]:
    """A side, 0 or 1, and its snapshots that differ in a cell which both of them show. Each has
    the columns of the first such thing, and in `times` their number."""
    parent, _, count = CHILDREN[name]
    sides, paired = (a, b), _paired(a.rows[parent], b.rows[parent])
    sizes = np.maximum(a.rows[parent][count][paired[0]], b.rows[parent][count][paired[1]]) + 1
    starts = np.flatnonzero(keys.starts_of_runs(np.cumsum(sizes) // _BLOCK_ROWS))[1:]
    for block in zip(np.split(paired[0], starts), np.split(paired[1], starts), strict=True):
        shown = _shown(a, name, block[0]), _shown(b, name, block[1])
        if all(np.array_equal(column, shown[1][key]) for key, column in shown[0].items()):
            continue
        for side, other in ((0, 1), (1, 0)):
            own = shown[side]
            is_compared = _both_show(own, sides[other], name, block[other])
            rows = np.flatnonzero(_differing(own, shown[other]) & is_compared)
            owners = own["pair"][rows]
            pairs, firsts, times = np.unique(owners, return_index=True, return_counts=True)
            details = {key: column[rows[firsts]] for key, column in own.items()}
            snapshots = sides[side].rows[parent].take(block[side][pairs])
            yield side, with_columns(snapshots, **details, times=times)
