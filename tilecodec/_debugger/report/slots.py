"""Each slot's accesses, from which the page replays any snapshot."""

from __future__ import annotations

import json
from collections import defaultdict

import numpy as np

from tilecodec._debugger.verdict.entries import UnorderedPair
from tilecodec._run.group import LaunchGroup
from tilecodec._text import slot_text, visible
from tilecodec._trace import keys
from tilecodec._trace.rows import concatenate
from tilecodec._trace.table import TraceTable, joined_position, positions
from tilecodec._trace.task_rows import TaskRows
from tilecodec.tables._desc import has_grid

_BUDGET_BYTES = 7 << 20
_LEAST_BYTES_PER_ROW = 15
_MAX_SLOTS = 200
_MAX_CELLS = 1 << 20
_ACCESS_COLUMNS = ("cell", "type", "func", "op", "task", "file", "line", "outcome")
_SNAPSHOT_COLUMNS = ("snapshot", "task", "incast", "file", "line")

#: A stream, a launch and a slot.
Place = tuple[int, ...]


def _rows_that_fit(group: LaunchGroup, launch: int, slot: int, room: int) -> TaskRows | None:
    """Returns the accesses and snapshots of one slot, or None if they would take more than `room`
    bytes on the page."""
    parts, tables = [], ("snapshots", "fills", "lookups")
    for rows in group.rows((*tables, "functions"), launch=launch, slot=slot):
        room -= _LEAST_BYTES_PER_ROW * sum(rows[name].n_rows for name in tables)
        if room < 0:
            return None
        parts.append(rows)
    return TaskRows(concatenate(parts))


def _racing_rows(accesses: TraceTable, pairs: list[UnorderedPair]) -> list[int]:
    """Returns the accesses that are a side of a pair."""
    files = {name: number for number, name in enumerate(accesses.names["file"])}
    sides = [(files[at.file], at.line) for pair in pairs for at in (pair.first_at, pair.second_at)]
    wanted = joined_position(*np.array(sides, np.int64).reshape(-1, 2).T)
    rows: list[int] = np.flatnonzero(keys.contains(wanted, positions(accesses))).tolist()
    return rows


def _slot_json(
    group: LaunchGroup, place: Place, pairs: list[UnorderedPair], room: int
) -> str | None:
    """Returns what the page's script needs of one slot, or None if that is too large."""
    stream, number, slot = place
    part, launch = _rows_that_fit(group, number, slot, room), group.launches[number]
    if part is None:
        return None
    snapshots, functions = part.rows["snapshots"], part.rows["functions"]
    accesses = part.accesses.take(np.argsort(positions(part.accesses), kind="stable"))
    instances = keys.instance_keys(functions)
    function_keys = keys.look_up(instances, functions["key"], keys.instance_keys(accesses))
    names = {key: launch.logged.names.get(key, "") for key in function_keys.tolist()}
    desc = launch.desc(slot)
    cells_in_log = max(snapshots["cells_seen"].max(), accesses["cell"].max(initial=-1) + 1)
    n_cells = max(desc.n_cells if desc else 0, int(cells_in_log))
    if n_cells > _MAX_CELLS:
        return None
    grid = desc if desc and has_grid(desc) and desc.n_cells == n_cells else None
    files = keys.distinct(np.append(accesses["file"], snapshots["file"])).tolist()
    tensor = slot_text(slot, launch.slot_names.get(slot))
    data = {
        "id": place,
        "title": visible(f"Stream {stream}, launch {number}, {tensor}"),
        "desc": str(desc) if desc else None,
        "cells": n_cells,
        "sizeKnown": bool(grid or snapshots["complete"].any()),
        "hasLoss": launch.has_loss,
        "grid": grid.grid if grid else None,
        "cellShape": grid.cell_shape if grid else None,
        "flagged": sorted({pair.cell for pair in pairs}),
        "racing": _racing_rows(accesses, pairs),
        "files": {file: visible(snapshots.names["file"][file]) for file in files},
        "functions": {key: visible(name) for key, name in sorted(names.items())},
        "snapshots": {key: snapshots[key].astype(np.int64).tolist() for key in _SNAPSHOT_COLUMNS}
        | {"accesses": np.searchsorted(positions(accesses), positions(snapshots)).tolist()},
        "accesses": {key: accesses[key].tolist() for key in _ACCESS_COLUMNS}
        | {"key": function_keys.tolist()},
    }
    return json.dumps(data, separators=(",", ":"))


class _Shelf:
    """Takes slots for as long as they fit on a page. After many that did not fit it gives up,
    because each is slow to prepare."""

    def __init__(self) -> None:
        self.kept: dict[Place, str] = {}
        self.left_out: list[Place] = []
        self._room = _BUDGET_BYTES

    @property
    def room(self) -> int:
        return self._room if max(len(self.kept), len(self.left_out)) < _MAX_SLOTS else 0

    def offer(self, place: Place, data: str | None) -> None:
        if data and len(data) < self.room:
            self.kept[place] = data
            self._room -= len(data)
        else:
            self.left_out.append(place)


class Slots:
    """Chooses the slots that the page shows. Those with findings come first. A later slot may have
    some, so each kind gets a page's worth until the run has ended."""

    def __init__(self) -> None:
        self._flagged, self._others = _Shelf(), _Shelf()

    def add(self, group: LaunchGroup, pairs: list[UnorderedPair]) -> None:
        flagged: dict[Place, list[UnorderedPair]] = defaultdict(list)
        for pair in pairs:
            flagged[pair.stream, pair.launch, pair.slot].append(pair)
        places: set[Place] = set()
        for rows in group.rows(["snapshots"]):
            placed = rows["snapshots"].take(rows["snapshots"]["slot"] >= 0)
            places.update(keys.distinct_rows(placed, "stream", "launch", "slot"))
        for place in sorted(places):
            shelf = self._flagged if flagged[place] else self._others
            data = _slot_json(group, place, flagged[place], shelf.room) if shelf.room else None
            shelf.offer(place, data)

    def finish(self) -> tuple[str, list[str]]:
        """Returns a JSON list of the slots that fit, and the names of the others."""
        page = self._flagged
        for place, data in self._others.kept.items():
            page.offer(place, data)
        left_out = page.left_out + self._others.left_out
        names = ["stream {}, launch {}, slot {}".format(*place) for place in left_out]
        return f"[{','.join(page.kept.values())}]", names
