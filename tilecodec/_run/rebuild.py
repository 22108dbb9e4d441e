"""Rebuilds the table at one snapshot from the fills, and works out how much of it is known."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tilecodec._arrays import MAX_WORD, Array
from tilecodec._errors import Error
from tilecodec._native.analysis import ReplayedTables, TableState
from tilecodec._run.group import LaunchGroup
from tilecodec._trace import keys
from tilecodec._trace.replay import REPLAY_TABLES, Replay, apply_steps
from tilecodec._trace.table import TraceTable, positions
from tilecodec.tables._desc import TableDesc, sized
from tilecodec.words import UNSET

_CONTRADICTIONS_SHOWN = 10


def last_snapshots(snapshots: TraceTable) -> dict[tuple[int, int], TraceTable]:
    """Returns the row of the last snapshot of each launch and slot."""
    backwards = snapshots.take(slice(None, None, -1))
    lasts = backwards.take(keys.first_rows(keys.joined(backwards["launch"], backwards["slot"])))
    places = zip(lasts["launch"].tolist(), lasts["slot"].tolist(), strict=True)
    return {place: lasts.take(slice(row, row + 1)) for row, place in enumerate(places)}


def only_snapshot(matches: Mapping[tuple[int, int], TraceTable], stream_name: str) -> TraceTable:
    """Returns the one match. Raises if there is none, or if the user must choose a launch or a
    slot."""
    if not matches:
        raise Error(f"{stream_name}: no snapshot matches")
    for key, values in zip(("launch", "slot"), zip(*matches, strict=True), strict=True):
        if len(set(values)) > 1:
            raise Error(f"{stream_name}: say which {key} (`{key}=`): {sorted(set(values))}")
    [snapshot] = matches.values()
    return snapshot


def no_such_snapshot(stream_name: str, k: int, count: int) -> Error:
    return Error(f"{stream_name}: there is no snapshot {k}; it has {count}, from 0")


def _fits(desc: TableDesc, state: TableState, cells_shown: int | None) -> bool:
    """Returns whether a descriptor from the program can be that of the table which the log
    shows."""
    holds_lists = all(map(int.__le__, state.capacity, desc.capacity or ()))
    if cells_shown is None:
        return holds_lists and desc.n_cells >= state.n_cells
    return holds_lists and desc.n_cells == cells_shown


def _starting_word(state: TableState, is_fresh: bool) -> int | None:
    """Returns the word that the table was full of when the launch began, if that is known."""
    if state.has_loss or state.began_otherwise or (state.began_unset and state.began_all_ones):
        return None
    if state.began_all_ones:
        return MAX_WORD
    return UNSET if state.began_unset or is_fresh else None


def _doubts(known: Array, n_cells: int | None, state: TableState) -> list[str]:
    """Returns in words what is not known of the table's cells and size."""
    doubts = []
    if unknown := known.size - int(np.count_nonzero(known)):
        cause = "an earlier launch may have left something in them"
        if state.has_loss:
            cause = "records before this snapshot are missing"
        doubts.append(f"{unknown} of {known.size} cells are unknown, because {cause}")
    if n_cells is None:
        least = f"it has at least {known.size} cells"
        doubts.append(f"the table's size is unknown; {least}. The program would tell")
    elif state.n_cells > n_cells:
        doubts.append(f"the log also names cell {state.n_cells - 1}, past the table's end")
    return doubts


def rebuild(group: LaunchGroup, snapshot: TraceTable) -> Replay:
    """Returns the whole cell table at a snapshot, which is given as one row of the table
    `snapshots`."""
    record = keys.row_of(snapshot, 0)
    slot, position = record["slot"], int(positions(snapshot)[0])
    launch = group.launches[record["launch"]]
    leftovers = np.zeros(0, np.int32) if launch.is_fresh else launch.cells_filled_earlier(slot)
    n_cells = record["cells_seen"] if record["complete"] and not record["cells_damaged"] else None
    tables, doubts = ReplayedTables(), list[str]()

    # Pasted tables have no slot, and nothing to do with each other.
    only = record["snapshot"] if slot < 0 else None
    for rows in group.rows(REPLAY_TABLES, launch=record["launch"], slot=slot, snapshot=only):
        found = apply_steps(tables, rows, position).take(slice(_CONTRADICTIONS_SHOWN - len(doubts)))
        for line, cell in zip(found["line"], found["cell"], strict=True):
            doubts.append(f"line {line} contradicts the fills before it, in cell {cell}")
        # A table that gets new memory can change its size, so only snapshots of one tag are asked.
        others, cells = rows["snapshots"], rows["cells"]
        whole = (
            others["complete"] & (others["cells_damaged"] == 0) & (others["tag"] == record["tag"])
        )
        if n_cells is None and whole.any():
            n_cells = int(others["cells_seen"][whole][0])
        if keys.contains(leftovers, cells["cell"][cells["meta"] == UNSET]).any():
            leftovers = leftovers[:0]  # the table was reset since

    state = tables.state(slot)
    start = _starting_word(state, launch.is_fresh)
    background = None if doubts else start
    desc = launch.desc(slot, position)
    if desc and not desc.n_cells:
        desc = sized(desc, n_cells * desc.cell_words) if n_cells else desc
    elif desc and _fits(desc, state, n_cells):
        n_cells = desc.n_cells
    elif desc:
        doubts.append(f"the program's descriptor {desc} does not fit the log, and is not used")
        desc = None

    known = np.full(n_cells or state.n_cells, start == UNSET)
    known[leftovers[leftovers < known.size]] = False
    tables.mark_known(slot, known)
    doubts += _doubts(known, n_cells, state)
    place = record["stream"], record["snapshot"], record["launch"], record["task"], slot
    where = f"{snapshot.names['file'][record['file']]}: line {record['line']}"
    return Replay(*place, n_cells, desc, known, doubts, where, tables, background)
