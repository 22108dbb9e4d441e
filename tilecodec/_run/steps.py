"""Runs fills and snapshots through the C replay."""

from __future__ import annotations

import numpy as np

from tilecodec._log import keys
from tilecodec._log.loss import LATE_LOSS, gaps_in, has_reason
from tilecodec._log.rows import Tables, stacked
from tilecodec._log.table import TraceTable, positions, with_columns
from tilecodec._native.analysis import STEP, STEP_KINDS, ReplayedTables

REPLAY_TABLES = ("snapshots", "cells", "ops", "fills", "functions", "tasks", "losses")


def apply_steps(tables: ReplayedTables, rows: Tables, until: int | None = None) -> TraceTable:
    """Applies the rows, or one launch's up to a position, and returns the contradictions: the place
    of each, with its `slot`, `cell`, `is_fill`, `may_be_loss`, and the meta words `replayed` and
    `shown`."""
    gaps, functions = gaps_in(rows["losses"]), rows["functions"]
    fills, snapshots = rows["fills"], rows["snapshots"]
    # Gaps come first, so that they stay before the record that revealed them.
    sources = [gaps, functions, rows["tasks"], fills, snapshots]
    places = stacked("contradictions", sources)
    steps = np.zeros(places.n_rows, STEP)
    steps["launch"] = places["launch"]
    ends = np.cumsum([table.n_rows for table in sources[:-1]])
    gap, begin, submit, fill, show = np.split(steps, ends)

    gap["kind"] = np.where(has_reason(gaps, LATE_LOSS), STEP_KINDS["late_gap"], STEP_KINDS["gap"])
    begin["kind"] = np.where(functions["func"], STEP_KINDS["boundary"], STEP_KINDS["task_begins"])
    submit["kind"] = STEP_KINDS["boundary"]
    fill["kind"] = STEP_KINDS["fill"]
    for key in ("type", "index", "slot", "cell", "tag", "func", "op"):
        fill[key] = fills[key]
    show["kind"] = STEP_KINDS["show"]
    show["slot"] = snapshots["slot"]
    for name in ("cell", "op"):
        counts = snapshots[f"{name}s_seen"]
        show[f"first_{name}"] = keys.starts_of_spans(counts)
        show[f"n_{name}s"] = counts

    where = positions(places)
    order = np.lexsort((where, places["launch"]))
    n_wanted = order.size if until is None else int(np.count_nonzero(where <= until))
    found = tables.run(steps.take(order), n_wanted, rows)
    culprits = order[found["step"]]
    is_fill = steps["kind"][culprits] == STEP_KINDS["fill"]
    details = {key: found[key] for key in ("cell", "replayed", "shown", "may_be_loss")}
    details |= {"slot": steps["slot"][culprits], "is_fill": is_fill}
    return with_columns(places.take(culprits), **details)
