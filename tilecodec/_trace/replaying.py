"""Runs a launch's fills and snapshots through the C replay."""

from __future__ import annotations

import numpy as np

from tilecodec._binding import (
    Array,
    CData,
    call,
    lib,
    new,
    new_vec,
    owned,
    pointer,
    struct_dtype,
    structs,
    vec_view,
)
from tilecodec._trace import keys
from tilecodec._trace.schema import Tables
from tilecodec._trace.table import TraceTable, positions

# These losses leave every fill in place.
HARMLESS_LOSS = (lib.TC_LOSS_DAMAGED_CELLS, lib.TC_LOSS_REPEATED_SEGMENTS)
_NOTICED_LATE = (lib.TC_LOSS_MISSING_RECORDS, lib.TC_LOSS_MISSING_START)
_END_OF_LOG = 2**62


def gaps_in(losses: TraceTable) -> TraceTable:
    """The losses at which fills may be missing."""
    return losses.take(~np.isin(losses["reason"], HARMLESS_LOSS))


def _gap_positions(rows: Tables) -> Array:
    """A break in the numbering shows only at a later record, so that gap may lie before any fill
    or snapshot since the last function began."""
    losses = gaps_in(rows["losses"])
    noticed = np.sort(positions(losses)[np.isin(losses["reason"], _NOTICED_LATE)])
    if not noticed.size:
        return np.sort(positions(losses))
    steps = np.concatenate([positions(rows["fills"]), positions(rows["snapshots"])])
    begun = np.append(positions(rows["functions"]), _END_OF_LOG)
    next_function = begun[np.searchsorted(begun, steps)]
    suspect = np.searchsorted(noticed, steps) < np.searchsorted(noticed, next_function, "right")
    return np.sort(np.concatenate([positions(losses), steps[suspect]]))


class Replayer:
    """The tables of one launch. Give it the launch's rows in order, in any number of parts."""

    def __init__(self) -> None:
        self.native: CData = owned(lib.tc_replay_new(), lib.tc_replay_free)
        #: Whether fills may be missing from the rows so far.
        self.has_gap = False

    def _first_fills(self, rows: Tables, gaps: Array) -> Array:
        """Which fills bear a tag that no missing fill can have borne. Each task has its own tags,
        so those are the fills of a task that began after the last gap."""
        fills, functions = rows["fills"], rows["functions"]
        starts = functions.take(functions["func"] == 0)
        began = keys.look_up(starts["task"], positions(starts), fills["task"], -1)
        before_fill = np.searchsorted(gaps, positions(fills), "right")
        first: Array = (began >= 0) & (np.searchsorted(gaps, began) == before_fill)
        return first

    def run(self, rows: Tables, until: int = _END_OF_LOG) -> list[tuple[str, int, int, int, int]]:
        """Applies the rows up to position `until`, and returns the contradictions.

        Each is a table's name, a row of it, a cell, and the meta words replayed and shown.
        """
        fills, snapshots = rows["fills"], rows["snapshots"]
        gaps = _gap_positions(rows)
        steps = np.zeros(gaps.size + fills.n_rows + snapshots.n_rows, struct_dtype("tc_step"))
        forget, fill, show = np.split(steps, [gaps.size, gaps.size + fills.n_rows])
        forget["kind"], show["kind"] = lib.TC_STEP_FORGET, lib.TC_STEP_SHOW
        fill["kind"] = np.where(
            self._first_fills(rows, gaps), lib.TC_STEP_FIRST_FILL, lib.TC_STEP_FILL
        )
        for key in ("type", "index", "slot", "cell", "tag"):
            fill[key] = fills[key]
        fill["id"], show["slot"] = fills["func"] << 16 | fills["op"], snapshots["slot"]
        for name in ("cell", "op"):
            counts = snapshots[f"{name}s_seen"]
            show[f"first_{name}"], show[f"n_{name}s"] = (
                np.cumsum(counts, dtype=np.int64) - counts,
                counts,
            )

        where = np.concatenate([gaps, positions(fills), positions(snapshots)])
        order = np.argsort(where, kind="stable")
        order = order[where[order] <= until]
        self.has_gap |= bool(gaps.size and gaps[0] <= until)
        cells, ops = (
            {key: pointer(column) for key, column in rows[name].items() if key != "stream"}
            for name in ("cells", "ops")
        )
        found = new_vec()
        call(
            lib.tc_replay_run,
            self.native,
            structs("tc_step", steps[order]),
            order.size,
            new("tc_cell_columns *", cells),
            new("tc_op_columns *", ops),
            found,
        )
        contradictions = []
        for step, *details in vec_view(found, struct_dtype("tc_contradiction")).tolist():
            row = int(order[step]) - gaps.size
            name, row = ("fills", row) if row < fills.n_rows else ("snapshots", row - fills.n_rows)
            contradictions.append((name, row, details[0], details[1], details[2]))
        return contradictions
