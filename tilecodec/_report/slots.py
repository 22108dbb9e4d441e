"""Each slot's accesses, from which the page replays any snapshot."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from tilecodec._analysis.results import CheckResult
from tilecodec._text import visible
from tilecodec._trace import keys
from tilecodec._trace.replay import table_words
from tilecodec._trace.replaying import gaps_in
from tilecodec._trace.schema import RowFilter, Tables, select
from tilecodec._trace.table import positions
from tilecodec._trace.trace import Trace
from tilecodec._wording import slot_text

_BUDGET_BYTES = 7 << 20
_LEAST_BYTES_PER_ACCESS = 20
_MAX_SLOTS = 200
_MAX_CELLS = 1 << 20
_FILL = -1  # in place of a look-up's outcome


def _one_slot(
    trace: Trace, where: tuple[int, int, int], rows: Tables, flagged: set[int]
) -> dict[str, Any] | None:
    stream, launch, slot = where
    files, snapshots, lookups, fills = (
        trace.launch_files(launch, stream),
        rows["snapshots"],
        rows["lookups"],
        rows["fills"],
    )
    at = np.concatenate([positions(lookups), positions(fills)])
    order = np.argsort(at, kind="stable")
    columns = {
        key: np.concatenate([lookups[key], fills[key]])[order]
        for key in ("cell", "type", "func", "op", "task", "file", "line")
    }
    columns["outcome"] = np.concatenate([lookups["outcome"], np.full(fills.n_rows, _FILL)])[order]
    functions = rows["functions"]
    columns["key"] = keys.look_up(
        keys.node_keys(functions["task"], functions["func"]),
        functions["key"],
        keys.node_keys(columns["task"], columns["func"]),
        -1,
    )

    desc = files.desc(slot, table_words(rows, slot, 0))
    shown = int(snapshots["cells_seen"].max(initial=0))
    n_cells = max(desc.n_cells if desc else 0, shown, int(columns["cell"].max(initial=-1)) + 1)
    if n_cells > _MAX_CELLS:
        return None
    has_grid = desc is not None and desc.n_cells == n_cells and min(desc.cell_shape) > 0
    return {
        "id": list(where),
        "title": visible(
            f"Stream {stream}, launch {launch}, {slot_text(slot, files.slot_names.get(slot))}"
        ),
        "desc": str(desc) if desc else None,
        "cells": n_cells,
        "sizeKnown": has_grid or bool(snapshots["complete"].any()),
        "gaps": bool(gaps_in(rows["losses"]).n_rows),
        "grid": desc.grid if desc and has_grid else None,
        "cellShape": desc.cell_shape if desc and has_grid else None,
        "flagged": sorted(flagged),
        "files": {
            file: visible(trace.files[file])
            for file in keys.distinct(np.append(columns["file"], snapshots["file"])).tolist()
        },
        "functions": {
            key: visible(trace.function_names.get((stream, launch, key), ""))
            for key in keys.distinct(columns["key"]).tolist()
        },
        "snapshots": {
            **{
                key: snapshots[key].astype(np.int64).tolist()
                for key in ("snapshot", "task", "incast", "file", "line")
            },
            "accesses": np.searchsorted(at[order], positions(snapshots)).tolist(),
        },
        "accesses": {key: column.tolist() for key, column in columns.items()},
    }


def slot_data(trace: Trace, result: CheckResult) -> tuple[list[dict[str, Any]], list[str]]:
    """The slots that fit on the page, those with findings first, and the names of the others."""
    flagged: dict[tuple[int, int, int], set[int]] = {}
    for pair in result.unordered:
        flagged.setdefault((pair.stream, pair.launch, pair.slot), set()).add(pair.cell)
    placed = trace.snapshots.take(trace.snapshots["slot"] >= 0)
    found = set(
        zip(
            placed["stream"].tolist(),
            placed["launch"].tolist(),
            placed["slot"].tolist(),
            strict=True,
        )
    )
    needed = {
        name: trace.tables[name]
        for name in ("snapshots", "fills", "lookups", "functions", "table_sizes", "losses")
    }
    slots: list[dict[str, Any]] = []
    left_out: list[str] = []
    room = _BUDGET_BYTES
    for where in sorted(found, key=lambda where: (where not in flagged, where)):
        data = None
        if len(slots) < _MAX_SLOTS and len(left_out) < _MAX_SLOTS:
            rows = select(needed, RowFilter(stream=where[0], launch=where[1], slot=where[2]))
            if (rows["fills"].n_rows + rows["lookups"].n_rows) * _LEAST_BYTES_PER_ACCESS < room:
                data = _one_slot(trace, where, rows, flagged.get(where, set()))
        if data and (size := len(json.dumps(data, separators=(",", ":")))) < room:
            slots.append(data)
            room -= size
        else:
            left_out.append("stream {}, launch {}, slot {}".format(*where))
    return slots, left_out
