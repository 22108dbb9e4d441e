"""Tasks as one sequence of events, free of all that differs between equal runs.

The launches of the two runs are compared in pairs, the first with the first. An event's `pair` is
the number of its pair.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.diff.contents import Compared, differences
from tilecodec._debugger.diff.result import Group
from tilecodec._native.log import OUTCOMES
from tilecodec._trace import keys
from tilecodec._trace.results import Location
from tilecodec._trace.schema import CHILDREN
from tilecodec._trace.table import TraceTable, positions, split_position, with_columns
from tilecodec.words import type_name


class _Kind(NamedTuple):
    """A kind of event, with a template for its `words`. Two events are equal if their pair, task,
    slot, function and `details` are."""

    name: str
    details: tuple[str, ...]
    words: str


_UNDER_TAG = ", under its tag number {tag_number}"
_CELL = "cell {cell} of slot {slot}"
#: The kinds of event, by the table that has them.
_KINDS = {
    "functions": _Kind(
        "function", ("key", "is_renamed"), "function {func} begins, with key {key} and name {name}"
    ),
    "tasks": _Kind(
        "submission", ("functions",), "the task is submitted with {functions} functions"
    ),
    "lookups": _Kind(
        "look-up",
        ("op", "cell", "type", "tag_number", "outcome"),
        "{func}!{op} looks up " + _CELL + " as {type}" + _UNDER_TAG + ": {outcome}",
    ),
    "fills": _Kind(
        "fill",
        ("op", "cell", "type", "tag_number", "index"),
        "{func}!{op} is filled into " + _CELL + " as {type}, entry {index}" + _UNDER_TAG,
    ),
    "failed_fills": _Kind(
        "failed fill",
        ("cell", "type", "code"),
        "a {type} fill of " + _CELL + " fails with code {code:#x}",
    ),
    "edges": _Kind(
        "edge",
        ("src_func", "src_op", "dst_op", "cell", "duplicate"),
        "edge {src_func}!{src_op} -> {func}!{dst_op}{origin}",
    ),
    "snapshots": _Kind(
        "snapshot",
        ("incast", "ret", "tag_number"),
        "snapshot of slot {slot} with code {ret:#x}" + _UNDER_TAG,
    ),
    "flat_snapshots": _Kind("flat snapshot", ("size",), "flat snapshot of slot {slot}"),
    "cells": _Kind(
        "cell",
        ("cell", "low_word", "tag_number"),
        _CELL + " has the low meta word {low_word:#x}" + _UNDER_TAG,
    ),
    "ops": _Kind(
        "listed id",
        ("cell", "listed_func", "listed_op"),
        _CELL + " lists {listed_func}!{listed_op}",
    ),
    "flat_entries": _Kind(
        "flat entry",
        ("cell", "listed_func", "listed_op"),
        "cell {cell} of flat slot {slot} holds {listed_func}!{listed_op}",
    ),
    "static_edges": _Kind(
        "static edge", ("src_op", "dst_op"), "static edge {func}!{src_op} -> {func}!{dst_op}"
    ),
    "graph_edges": _Kind(
        "graph edge",
        ("src_op", "dst_func", "dst_op"),
        "the task graph lists the edge {func}!{src_op} -> {dst_func}!{dst_op}",
    ),
}
COMPARED_TABLES = tuple(_KINDS)
_COMMON = ("kind", "task", "slot", "func", "pair")
_WIDTH = len(_COMMON) + max(len(kind.details) for kind in _KINDS.values())


class Events(NamedTuple):
    """The events of one side, by launch and in log order. A row of `values` has the common columns,
    and then its kind's details. An event stands for `times` records."""

    side: Compared
    values: Array
    positions: Array
    times: Array

    def task(self, index: int) -> int:
        return int(self.values[index, _COMMON.index("task")])

    @property
    def pairs(self) -> Array:
        """The number of each event's pair of launches."""
        return self.values[:, _COMMON.index("pair")]

    def of_pair(self, pair: int) -> Events:
        rows = slice(*self.pairs.searchsorted([pair, pair + 1]))
        return Events(self.side, self.values[rows], self.positions[rows], self.times[rows])

    def describe(self, index: int) -> tuple[str, Location]:
        """Returns an event in words, and its line in the log."""
        values = self.values[index].tolist()
        kind = list(_KINDS.values())[values[0]]
        event = dict(zip((*_COMMON, *kind.details), values, strict=False))
        is_from_lookup = "duplicate" in event and event["slot"] >= 0
        origin = f", from {_CELL}".format_map(event) if is_from_lookup else ""
        event["origin"] = origin + " (a duplicate)" * event.get("duplicate", 0)
        event["name"] = self.side.names[event["pair"]].get(event.get("key", -1), "unknown")
        event["type"] = type_name(event.get("type", 0))
        event["outcome"] = OUTCOMES[event.get("outcome", 0)]
        file, line = split_position(int(self.positions[index]))
        at = Location(self.side.rows["functions"].names["file"][file], line)
        return f"task {event['task']}: {kind.words.format_map(event)}", at

    def tally(self, indices: Array) -> Iterator[tuple[Group, int]]:
        """Yields how many records these events stand for, by slot, function and kind."""
        events = dict(zip(_COMMON, self.values[indices].T, strict=False))
        functions, instance = self.side.rows["functions"], ("pair", "task", "func")
        rows = keys.rows_in(*([table[key] for key in instance] for table in (functions, events)))
        events["key"] = np.append(functions["key"], [-1])[rows]
        sums = keys.sums_by(events, ("pair", "slot", "key", "kind"), self.times[indices])
        kinds = list(_KINDS.values())
        for pair, slot, key, kind, count in sorted(sums):
            name = self.side.names[pair].get(key, f"key {key}") if key >= 0 else None
            yield (slot if slot >= 0 else None, name, kinds[kind].name), count


def _in_both_graphs(edges: TraceTable, a: Compared, b: Compared) -> Array:
    """Returns for each edge whether both runs' task graphs go on past its source, so that it can be
    compared."""
    found = np.ones(edges.n_rows, bool)
    for graphs in (a.rows["graphs"], b.rows["graphs"]):
        # In a cut graph, the last operation's stitches may be cut too.
        whole_ops = np.where(graphs["complete"], 2**31 - 1, graphs["ops_seen"] - 1)
        instances = keys.joined(graphs["task_index"], graphs["func"])
        wanted = keys.joined(edges["task_index"], edges["func"])
        found &= edges["src_op"] < keys.look_up(instances, whole_ops, wanted)
    return found


def _records(side: Compared, other: Compared) -> Iterator[tuple[str, TraceTable]]:
    """Yields each table of one side but the contents of snapshots, with the columns that its kind
    of event needs."""
    rows = side.rows
    # Only a name that both logs give can differ, and the later in the alphabet is marked.
    renamed = [
        pair << 32 | key
        for pair, (names, other_names) in enumerate(zip(side.names, other.names, strict=True))
        for key, name in names.items()
        if name > other_names.get(key, name)
    ]
    is_renamed = np.isin(keys.joined(rows["functions"]["pair"], rows["functions"]["key"]), renamed)
    yield "functions", with_columns(rows["functions"], is_renamed=is_renamed)
    yield "tasks", with_columns(rows["tasks"], func=np.full(rows["tasks"].n_rows, -1))
    for name in ("lookups", "fills", "snapshots"):
        numbers = side.tags.of(rows[name]["launch"], rows[name]["slot"], rows[name]["tag"])
        yield name, with_columns(rows[name], tag_number=numbers)
    yield "failed_fills", rows["failed_fills"]
    yield "edges", with_columns(rows["edges"], func=rows["edges"]["dst_func"])
    yield "flat_snapshots", rows["flat_snapshots"]
    stitches = with_columns(rows["graph_edges"], func=rows["graph_edges"]["src_func"])
    for edges in (rows["static_edges"], stitches):
        yield edges.name, edges.take(_in_both_graphs(edges, side, other))


def _current_function(functions: TraceTable, table: TraceTable) -> Array:
    """Returns the function that each row's task had begun last before it, or -1."""
    columns = "task_index", "file", "line"
    places = keys.ranked_rows(*(np.append(functions[key], table[key]) for key in columns))
    order = np.argsort(places[: functions.n_rows], kind="stable")
    last_begun = np.searchsorted(places[order], places[functions.n_rows :])
    is_of_task = np.append([-1], functions["task_index"][order])[last_begun] == table["task_index"]
    return np.where(is_of_task, np.append([-1], functions["func"][order])[last_begun], -1)


def _events(side: Compared, mark: int, records: list[tuple[str, TraceTable]]) -> Events:
    """Returns the records of one side as events. `mark` is the side's number."""
    where = np.concatenate([positions(table) for _, table in records])
    order = np.lexsort((where, np.concatenate([table["pair"] for _, table in records])))
    ends = np.cumsum([table.n_rows for _, table in records])
    values, times = np.full((where.size, _WIDTH), -1, np.int64), np.ones(where.size, np.int64)
    for (name, table), rows in zip(records, np.split(np.argsort(order), ends[:-1]), strict=True):
        if not table.n_rows:
            continue
        columns: dict[str, Array | int] = {"slot": -1, **table, "kind": list(_KINDS).index(name)}
        if "func" not in table:
            columns["func"] = _current_function(side.rows["functions"], table)
        for at, key in enumerate((*_COMMON, *_KINDS[name].details)):
            values[rows, at] = columns[key]
        if name in CHILDREN:  # these are differences already, and must match nothing
            values[rows, -1], times[rows] = mark, table["times"]
    return Events(side, values, where[order], times)


def events_of(a: Compared, b: Compared) -> list[Events]:
    records = list(_records(a, b)), list(_records(b, a))
    for name in filter(_KINDS.__contains__, CHILDREN):
        if a.rows[name].n_rows or b.rows[name].n_rows:
            for side, table in differences(a, b, name):
                records[side].append((name, table))
    return [_events(a, 0, records[0]), _events(b, 1, records[1])]


def unmatched(a: Events, b: Events) -> list[Array]:
    """Returns, for each side, the indices of the events that it has more often than the other."""
    columns = [np.concatenate(both) for both in zip(a.values.T, b.values.T, strict=True)]
    order = np.lexsort(columns)
    groups = np.empty_like(order)  # equal events share a number
    is_new = np.logical_or.reduce([keys.differs_from_previous(column[order]) for column in columns])
    groups[order] = np.cumsum(is_new)
    in_a, in_b = np.split(groups, [len(a.values)])
    return [
        np.flatnonzero(
            keys.ordinals(of_side) >= np.bincount(other, minlength=groups.size + 1)[of_side]
        )
        for of_side, other in ((in_a, in_b), (in_b, in_a))
    ]
