"""A launch as one sequence of events, free of all that differs between equal runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tilecodec._analysis.results import Location
from tilecodec._binding import Array
from tilecodec._trace import keys
from tilecodec._trace.schema import OUTCOMES, Tables
from tilecodec._trace.table import TraceTable, positions
from tilecodec._trace.trace import Trace
from tilecodec._words import AccessType, type_name

_FIELDS = ("kind", "task", "slot", "cell", "func", "op", "type", "tag", "x", "y", "z")
_KINDS = {
    "function": "function {func} begins, with key {x} and name {name}",
    "submission": "the task is submitted with {x} functions",
    "look-up": "{func}!{op} looks up cell {cell} of slot {slot} as {type}, "
    "under its tag number {tag}: {outcome}",
    "fill": "{func}!{op} is filled into cell {cell} of slot {slot} as {type}, entry {x}, "
    "under its tag number {tag}",
    "failed fill": "a {type} fill of cell {cell} of slot {slot} fails with code {x:#x}",
    "edge": "edge {x}!{y} -> {func}!{op}{source}",
    "snapshot": "snapshot of slot {slot} with code {y:#x}, under its tag number {tag}",
    "flat snapshot": "flat snapshot of slot {slot}",
    "cell": "cell {cell} of slot {slot} has the low meta word {x:#x}, under its tag number {tag}",
    "listed id": "cell {cell} of slot {slot} lists {x}!{y}",
    "flat entry": "cell {cell} of flat slot {slot} holds {x}!{y}",
    "static edge": "static edge {func}!{op} -> {func}!{x}",
    "graph edge": "the task graph lists the edge {func}!{op} -> {x}!{y}",
}


def _agreeing_prefix(a: TraceTable, b: TraceTable, columns: tuple[str, ...]) -> int:
    count = min(a.n_rows, b.n_rows)
    differs = np.logical_or.reduce([a[key][:count] != b[key][:count] for key in columns])
    return int(np.argmax(differs)) if differs.any() else count


class LaunchEvents:
    """Long records are cut in different places, so their contents count only as far as both
    launches show them. `names` numbers the function names of both."""

    def __init__(
        self, trace: Trace, stream: int, launch: int, rows: Tables, names: dict[str, int]
    ) -> None:
        self.rows, self._files = rows, trace.files
        self._names = trace._names_of(stream, launch)
        self._name_numbers = {
            key: names.setdefault(name, len(names)) for key, name in self._names.items()
        }
        self._parts: list[tuple[Array, Array]] = []
        self._number_tags()

    def _number_tags(self) -> None:
        """A tag becomes the number of other tags that its slot had before."""
        tagged = [self.rows[name] for name in ("snapshots", "fills", "lookups")]
        order = np.argsort(np.concatenate([positions(table) for table in tagged]), kind="stable")
        pairs = np.concatenate(
            [table["slot"].astype(np.int64) << 32 | table["tag"] for table in tagged]
        )[order]
        unique, firsts = np.unique(pairs, return_index=True)
        self._tags = unique[np.lexsort((firsts, unique >> 32))]
        self._tag_numbers = np.arange(unique.size) - np.searchsorted(
            self._tags >> 32, self._tags >> 32
        )

    def _tag(self, slots: Array, tags: Array) -> Array:
        return keys.look_up(
            self._tags, self._tag_numbers, slots.astype(np.int64) << 32 | tags.astype(np.int64), -1
        )

    def _add(self, kind: str, table: TraceTable, **values: Any) -> None:
        columns: dict[str, Any] = {**table, "kind": list(_KINDS).index(kind), **values}
        if "tag" in table and "tag" not in values:
            columns["tag"] = self._tag(table["slot"], table["tag"])
        if "func" not in columns:
            begun = self.rows["functions"]
            columns["func"] = np.append(-1, begun["func"])[
                np.searchsorted(positions(begun), positions(table))
            ]
        events = np.empty((table.n_rows, len(_FIELDS)), np.int64)
        for index, field in enumerate(_FIELDS):
            events[:, index] = columns.get(field, -1)
        self._parts.append((positions(table), events))

    def shown_cells(self, table: str) -> tuple[Array, Array]:
        """For each cell, op or flat entry: its snapshot's row, and a key for its cell."""
        parent = "flat_snapshot" if table == "flat_entries" else "snapshot"
        owners = np.searchsorted(self.rows[parent + "s"][parent], self.rows[table][parent])
        return owners, owners << 32 | self.rows[table]["cell"]

    def _add_contents(self, other: LaunchEvents) -> None:
        rows = self.rows
        snapshots, flats = rows["snapshots"], rows["flat_snapshots"]
        paired = _agreeing_prefix(snapshots, other.rows["snapshots"], ("task", "slot", "incast"))
        for name in ("cells", "ops"):
            owners, cell_keys = self.shown_cells(name)
            both = (owners < paired) & keys.contains(other.shown_cells("cells")[1], cell_keys)
            own, parents = rows[name].take(both), snapshots.take(owners[both])
            if name == "ops":
                self._add(
                    "listed id",
                    parents,
                    cell=own["cell"],
                    x=own["func"],
                    y=own["op"],
                    z=own["is_prev"],
                    tag=-1,
                )
                continue
            low = (own["meta"] & np.uint64(0xFFFFFFFF)).astype(np.int64)
            tags = np.where(
                low & 15 == AccessType.NONE,
                -1,
                self._tag(parents["slot"], own["meta"] >> np.uint64(32)),
            )
            self._add("cell", parents, cell=own["cell"], x=low, tag=tags)

        theirs = other.rows["flat_snapshots"]
        paired = _agreeing_prefix(flats, theirs, ("task", "slot", "full_cover"))
        last_shown = np.full(max(flats.n_rows, theirs.n_rows), -1)
        last_shown[other.shown_cells("flat_entries")[0]] = other.rows["flat_entries"]["cell"]
        last_shown[np.flatnonzero(theirs["complete"])] = 2**31
        owners, entries = self.shown_cells("flat_entries")[0], rows["flat_entries"]
        both = (owners < paired) & (entries["cell"] <= last_shown[owners])
        own = entries.take(both)
        self._add(
            "flat entry",
            flats.take(owners[both]),
            cell=own["cell"],
            x=own["func"],
            y=own["op"],
            tag=-1,
        )

    def _add_graphs(self, other: LaunchEvents) -> None:
        for kind, name, func in (
            ("static edge", "static_edges", "func"),
            ("graph edge", "graph_edges", "src_func"),
        ):
            table = self.rows[name]
            both = np.ones(table.n_rows, bool)
            for graphs in (self.rows["graphs"], other.rows["graphs"]):
                # In a cut graph, the last operation's stitches may be cut too.
                whole_ops = np.where(graphs["complete"], 2**31 - 1, graphs["ops_seen"] - 1)
                both &= table["src_op"] < keys.look_up(
                    keys.node_keys(graphs["task"], graphs["func"]),
                    whole_ops,
                    keys.node_keys(table["task"], table[func]),
                    0,
                )
            own = table.take(both)
            targets = (
                {"x": own["dst_op"]}
                if name == "static_edges"
                else {"x": own["dst_func"], "y": own["dst_op"]}
            )
            self._add(kind, own, func=own[func], op=own["src_op"], **targets)

    def collect(self, other: LaunchEvents) -> None:
        rows = self.rows
        functions, edges = rows["functions"], rows["edges"]
        shared = [key for key in self._names if key in other._names]
        name_numbers = np.array([self._name_numbers[key] for key in shared], np.int64)
        self._add(
            "function",
            functions,
            x=functions["key"],
            y=keys.look_up(np.array(shared, np.int64), name_numbers, functions["key"], -1),
        )
        self._add("submission", rows["tasks"], x=rows["tasks"]["functions"], func=-1)
        self._add("look-up", rows["lookups"], x=rows["lookups"]["outcome"])
        self._add("fill", rows["fills"], x=rows["fills"]["index"])
        self._add("failed fill", rows["failed_fills"], x=rows["failed_fills"]["code"])
        self._add(
            "edge",
            edges,
            func=edges["dst_func"],
            op=edges["dst_op"],
            x=edges["src_func"],
            y=edges["src_op"],
            z=edges["duplicate"],
        )
        self._add(
            "snapshot", rows["snapshots"], x=rows["snapshots"]["incast"], y=rows["snapshots"]["ret"]
        )
        self._add("flat snapshot", rows["flat_snapshots"], x=rows["flat_snapshots"]["size"], tag=-1)
        self._add_contents(other)
        self._add_graphs(other)
        where, events = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(where, kind="stable")
        self._positions, self.events = where[order], events[order]
        self._parts = []

    def first_difference(self, other: LaunchEvents) -> int | None:
        count = min(len(self.events), len(other.events))
        differs = (self.events[:count] != other.events[:count]).any(axis=1)
        if differs.any():
            return int(np.argmax(differs))
        return None if len(self.events) == len(other.events) else count

    def describe(self, index: int) -> tuple[str | None, Location | None]:
        if index >= len(self.events):
            return None, None
        event = dict(zip(_FIELDS, self.events[index].tolist(), strict=True))
        words = {
            "type": type_name(event["type"]),
            "name": self._names.get(event["x"], "unknown"),
            "outcome": OUTCOMES[event["x"] % len(OUTCOMES)],
            "source": f", from cell {event['cell']} of slot {event['slot']}" * (event["slot"] >= 0)
            + " (a duplicate)" * (event["z"] == 1),
        }
        text = list(_KINDS.values())[event["kind"]].format_map({**event, **words})
        file, line = divmod(int(self._positions[index]), 2**40)
        return f"task {event['task']}: {text}", Location(self._files[file], line)

    def count(self, indices: Array) -> Iterator[tuple[tuple[int | None, str | None, str], int]]:
        """How many of these events each slot, function and kind has."""
        functions = self.rows["functions"]
        kind, task, slot, _, func = self.events[indices, :5].T
        key = keys.look_up(
            keys.node_keys(functions["task"], functions["func"]),
            functions["key"],
            keys.node_keys(task, func),
            -1,
        )
        groups, counts = np.unique(np.stack([slot, key, kind], axis=1), axis=0, return_counts=True)
        for (own_slot, own_key, own_kind), count in zip(
            groups.tolist(), counts.tolist(), strict=True
        ):
            name = self._names.get(own_key, f"key {own_key}") if own_key >= 0 else None
            yield (own_slot if own_slot >= 0 else None, name, list(_KINDS)[own_kind]), count


def unmatched(a: LaunchEvents, b: LaunchEvents) -> tuple[Array, Array]:
    """The indices of the events that each side has more often than the other."""
    both = np.concatenate([a.events, b.events])
    order = np.lexsort(both.T)
    group = np.cumsum(keys.starts_of_runs(*both[order].T)) - 1
    surplus = []
    for own in (order < len(a.events), order >= len(a.events)):
        mine, theirs = group[own], np.bincount(group[~own], minlength=group.size)
        occurrence = np.arange(mine.size) - np.searchsorted(mine, mine)
        surplus.append(np.sort(order[own][occurrence >= theirs[mine]]))
    return surplus[0], surplus[1] - len(a.events)
