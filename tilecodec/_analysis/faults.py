"""Finds what is wrong with the tables themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tilecodec._analysis.results import Remark, location_of
from tilecodec._binding import Array, lib
from tilecodec._trace import keys
from tilecodec._trace.pairing import LaunchFiles
from tilecodec._trace.replaying import Replayer
from tilecodec._trace.schema import Tables
from tilecodec._trace.table import TraceTable, positions
from tilecodec._words import INVALID_COUNT, AccessType, type_name, unpack_meta

HARMLESS = "list_full_then_submitted"


def _remarks(
    table: TraceTable, rows: Array, cells: Array, kind: str, message: Callable[[int], str]
) -> Iterator[Remark]:
    """One remark for each task and slot among `rows`. `message` gets a position in `rows`."""
    if not rows.size:
        return
    tables = table["task"][rows].astype(np.int64) << 32 | table["slot"][rows].astype(np.uint32)
    _, firsts, counts = np.unique(tables, return_index=True, return_counts=True)
    for at, count in zip(firsts.tolist(), counts.tolist(), strict=True):
        stream, launch, task, slot = (
            int(table[key][rows[at]]) for key in ("stream", "launch", "task", "slot")
        )
        yield Remark(
            stream,
            launch,
            task,
            slot,
            int(cells[at]),
            kind,
            message(at),
            count,
            location_of(table, rows[at]),
        )


def _failures(rows: Tables) -> Iterator[Remark]:
    failed, snapshots, functions, tasks = (
        rows[name] for name in ("failed_fills", "snapshots", "functions", "tasks")
    )
    # A snapshot's code tells of a failure whose own record is not there.
    coded = snapshots.take(snapshots["ret"] != 0)
    coded = coded.take(
        ~keys.contains(
            keys.node_keys(failed["task"], 0) + failed["slot"],
            keys.node_keys(coded["task"], 0) + coded["slot"],
        )
    )
    for table, codes in ((failed, failed["code"]), (coded, coded["ret"])):
        if not table.n_rows:
            continue
        last_begun = keys.look_up(
            functions["task"][::-1], positions(functions)[::-1], table["task"], -1
        )
        handled = (
            (codes == lib.TC_LIST_FULL)
            & keys.contains(tasks["task"], table["task"])
            & (positions(table) > last_begun)
        )
        cells = table["cell"] if "cell" in table else np.full(table.n_rows, -1)
        for kind, chosen in (
            (HARMLESS, np.flatnonzero(handled)),
            ("failed_fill", np.flatnonzero(~handled)),
        ):
            texts = [_failure_text(table, row, int(codes[row]), kind) for row in chosen.tolist()]
            yield from _remarks(table, chosen, cells[chosen], kind, texts.__getitem__)


def _failure_text(table: TraceTable, row: int, code: int, kind: str) -> str:
    which = f"the {type_name(table['type'][row])} list" if "type" in table else "a list"
    if kind == HARMLESS:
        return f"{which} was full, and the runtime ended the task early, which is safe"
    if code == lib.TC_LIST_FULL:
        return (
            f"a fill failed because {which} was full ({code:#x}), "
            "and the task was not submitted at once"
        )
    if code == lib.TC_NO_LIST:
        return (
            f"a fill failed because {which} has capacity 0 ({code:#x}); "
            "the runtime skips the fills after it"
        )
    return f"the fills ended with code {code:#x}"


def _bad_groups(
    table: TraceTable, rows: Array, cells: Array, types: Array, counts: Array, files: LaunchFiles
) -> Iterator[Remark]:
    """`rows` are those of `table` that have a group of these types and counts."""
    may_be_none = table.name == "snapshots"
    odd = np.flatnonzero((types > AccessType.RD) & ~(may_be_none & (types == AccessType.NONE)))
    yield from _remarks(
        table,
        rows[odd],
        cells[odd],
        "unknown_type",
        lambda at: f"access type {types[odd[at]]} is unknown",
    )
    # One normal write always fits, so most tables need no descriptor.
    doubtful = np.flatnonzero((types <= AccessType.RD) & (counts > (types == AccessType.NW)))
    slots, capacity = table["slot"][rows[doubtful]], np.zeros(doubtful.size, np.int64)
    for slot in keys.distinct(slots).tolist():
        desc = files.desc(slot)
        limits = np.array(desc.capacity if desc and desc.capacity else (1, 255, 255))
        capacity[slots == slot] = limits[types[doubtful[slots == slot]]]
    over = counts[doubtful] > capacity
    bad, capacity = doubtful[over], capacity[over]
    yield from _remarks(
        table,
        rows[bad],
        cells[bad],
        "count_above_capacity",
        lambda at: (
            f"the {type_name(types[bad[at]])} count of {counts[bad[at]]} is above the capacity of "
            f"{capacity[at]}"
        ),
    )


def _bad_words(rows: Tables, files: LaunchFiles) -> Iterator[Remark]:
    snapshots, cells = rows["snapshots"], rows["cells"]
    changed = np.flatnonzero(keys.starts_of_runs(cells["snapshot"], cells["meta"]))
    meta, owners = (
        unpack_meta(cells["meta"][changed]),
        np.searchsorted(snapshots["snapshot"], cells["snapshot"][changed]),
    )
    previous_counts = np.where(meta.prev_count == INVALID_COUNT, 0, meta.prev_count)
    yield from _bad_groups(
        snapshots,
        np.tile(owners, 2),
        np.tile(cells["cell"][changed], 2),
        np.concatenate([meta.cur_type, meta.prev_type]),
        np.concatenate([meta.cur_count, previous_counts]),
        files,
    )
    for table in (rows["fills"], rows["lookups"]):
        counts = (
            table["index"] + np.int32(1) if "index" in table else np.zeros(table.n_rows, np.int32)
        )
        yield from _bad_groups(
            table, np.arange(table.n_rows), table["cell"], table["type"], counts, files
        )


def _contradictions(rows: Tables, replayer: Replayer) -> Iterator[Remark]:
    found = replayer.run(rows)
    for name in ("fills", "snapshots"):
        own = [item[1:] for item in found if item[0] == name and rows[name]["slot"][item[1]] >= 0]

        def message(at: int, own: list[tuple[int, int, int, int]] = own, name: str = name) -> str:
            replayed, shown = own[at][2:]
            if name == "fills":
                return (
                    "a fill's place in its list contradicts the replay, "
                    f"which has meta={replayed:#x}"
                )
            what = "other ids" if shown == replayed else f"meta={shown:#x}"
            return f"a snapshot shows {what} where the replay of the fills gives meta={replayed:#x}"

        at_rows, cells = (np.array([item[column] for item in own], np.int64) for column in (0, 1))
        yield from _remarks(rows[name], at_rows, cells, "replay_contradiction", message)


def table_remarks(rows: Tables, files: LaunchFiles, replayer: Replayer) -> list[Remark]:
    """Faults, and full lists of kind HARMLESS."""
    merged: dict[object, Remark] = {}
    for remark in (*_failures(rows), *_bad_words(rows, files), *_contradictions(rows, replayer)):
        key = remark.task, remark.slot, remark.kind
        merged[key] = (
            replace(merged[key], count=merged[key].count + remark.count)
            if key in merged
            else remark
        )
    return list(merged.values())
