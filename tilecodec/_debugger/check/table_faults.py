"""Finds what is wrong with the cell tables themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.verdict import kinds
from tilecodec._debugger.verdict.entries import Remark
from tilecodec._native.cells import LIST_FULL, NO_LIST
from tilecodec._run.inferred_losses import InferredLoss
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.loss import HARMLESS_LOSS, LOSS_MEANINGS, has_reason
from tilecodec._trace.results import location_of
from tilecodec._trace.table import TraceTable, positions, with_columns
from tilecodec.words import INVALID_COUNT, AccessType, type_name, unpack_meta

_HANDLED = kinds.LIST_FULL.name
_WIDEST_CAPACITY = (1, 255, 255)

Row = dict[str, int]


class _Findings(NamedTuple):
    """Rows that each show something of one `kind`, and the `words` for a row. A row counts once, or
    as often as its column `times` says."""

    rows: TraceTable
    kind: str
    words: Callable[[Row], str]


def _failure_words(kind: str, row: Row) -> str:
    which = f"the {type_name(row['type'])} list" if "type" in row else "a list"
    code = row["code"]
    if kind == _HANDLED:
        return f"{which} was full, and the runtime ended the task early, which is safe"
    if code == LIST_FULL:
        cause = f"{which} was full ({code:#x})"
        return f"a fill failed because {cause}, and the task was not submitted at once"
    if code == NO_LIST:
        cause = f"{which} has capacity 0 ({code:#x})"
        return f"a fill failed because {cause}; the runtime skips the fills after it"
    return f"the fills ended with code {code:#x}"


def _failures(part: Part) -> Iterator[_Findings]:
    """Yields the fills that failed: those that the runtime handled by ending the task, and those
    that are faults."""
    failed, snapshots = part.rows["failed_fills"], part.rows["snapshots"]
    has_ended = part.completeness.has_ended
    latest_first = part.rows["functions"].take(slice(None, None, -1))
    # A snapshot's code tells of a failure whose own record is not there.
    coded = with_columns(snapshots, code=snapshots["ret"]).take(snapshots["ret"] != 0)
    recorded = keys.joined(failed["task_index"], failed["slot"])
    coded = coded.take(~keys.contains(recorded, keys.joined(coded["task_index"], coded["slot"])))
    for table in (failed, coded):
        if not table.n_rows:
            continue
        begun = latest_first["task_index"], positions(latest_first)
        last_begun = keys.look_up(*begun, table["task_index"])
        submitted = part.completeness.is_submitted[table["task_index"]]
        handled = (table["code"] == LIST_FULL) & submitted & (positions(table) > last_begun)
        # Only records that are all there can show that a full list did not end the task.
        went_on = (positions(table) < last_begun) | has_ended[table["task_index"]]
        is_shown = went_on & ~part.completeness.has_loss[table["task_index"]] & (table["task"] >= 0)
        is_fault = ~handled & ((table["code"] != LIST_FULL) | is_shown)
        for kind, chosen in ((_HANDLED, handled), (kinds.FAILED_FILL.name, is_fault)):
            yield _Findings(table.take(chosen), kind, partial(_failure_words, kind))


def _capacities(part: Part, groups: TraceTable) -> Array:
    """Returns how many entries the list that each row is about can hold."""
    places = keys.joined(groups["task_index"], groups["slot"] + 1)
    tables, table_of = np.unique(places, return_inverse=True)
    capacities = np.zeros((tables.size, len(_WIDEST_CAPACITY)), np.int64)
    for at, table in enumerate(tables.tolist()):
        index, slot = divmod(table, 2**32)
        desc = part.launches[index].declared_desc(slot - 1)
        capacities[at] = desc.capacity if desc and desc.capacity else _WIDEST_CAPACITY
    return capacities[table_of, groups["type"]]


def _over_capacity_words(row: Row) -> str:
    count = f"the {type_name(row['type'])} count of {row['entries']}"
    return f"{count} is above the capacity of {row['capacity']}"


def _bad_groups(part: Part, groups: TraceTable) -> Iterator[_Findings]:
    """Yields the rows whose access type does not exist, and those with more entries than their list
    holds. Each row says that a cell's list of some `type` has so many `entries`."""
    is_known = groups["type"] <= AccessType.RD
    unknown = groups.take(~is_known)
    yield _Findings(unknown, kinds.UNKNOWN_TYPE.name, "access type {type} is unknown".format_map)
    # One normal write always fits, so most tables need no descriptor.
    doubtful = groups.take(is_known & (groups["entries"] > (groups["type"] == AccessType.NW)))
    doubtful = with_columns(doubtful, capacity=_capacities(part, doubtful))
    over = doubtful.take(doubtful["entries"] > doubtful["capacity"])
    yield _Findings(over, kinds.ABOVE_CAPACITY.name, _over_capacity_words)


def _groups_in_snapshots(part: Part) -> Iterator[TraceTable]:
    """Yields the lists that snapshots show, in the form that `_bad_groups` takes. Those that cannot
    be wrong are left out."""
    snapshots, cells = part.rows["snapshots"], part.rows["cells"]
    if not cells.n_rows:
        return
    cells = cells.take(keys.differs_from_previous(cells["snapshot"], cells["meta"]))
    meta = unpack_meta(cells["meta"])
    owners = np.searchsorted(snapshots["snapshot"], cells["snapshot"])
    previous_count = np.where(meta.prev_count == INVALID_COUNT, 0, meta.prev_count)
    for types, counts in ((meta.cur_type, meta.cur_count), (meta.prev_type, previous_count)):
        is_plain = (types == AccessType.NONE) | ((types == AccessType.NW) & (counts <= 1))
        rows = np.flatnonzero(~is_plain)
        found = {"cell": cells["cell"][rows], "type": types[rows], "entries": counts[rows]}
        yield with_columns(snapshots.take(owners[rows]), **found)


def _contradiction_words(row: Row) -> str:
    replayed = f"meta={row['replayed']:#x}"
    if row["is_fill"]:
        return f"a fill's place in its list contradicts the fills before it, which give {replayed}"
    shown = "other ids" if row["shown"] == row["replayed"] else f"meta={row['shown']:#x}"
    return f"a snapshot shows {shown} where the fills before it give {replayed}"


def _has_repeats(part: Part) -> Array:
    """Returns for each task whether a fill is there twice, or a function's snapshot of one slot."""
    functions, snapshots = part.rows["functions"], part.rows["snapshots"]
    begun = np.searchsorted(np.sort(positions(functions)), positions(snapshots))
    found = np.zeros(part.task.size, bool)
    for table, columns in (
        (part.rows["fills"], ("slot", "cell", "type", "index", "func", "op")),
        (with_columns(snapshots, begun=begun), ("slot", "incast", "begun")),
    ):
        ordered = [table[key] for key in ("task_index", *columns)]
        order = np.lexsort(ordered)
        is_repeat = ~keys.differs_from_previous(*(column[order] for column in ordered))
        found[table["task_index"][order[is_repeat]]] = True
    return found


def split_contradictions(
    part: Part, contradictions: TraceTable
) -> tuple[TraceTable, dict[int, InferredLoss]]:
    """Sorts the contradictions of a replay into faults and losses.

    Returns the rows that are the runtime's fault. For each task in which lost or repeated lines
    could explain them, it returns a loss instead.
    """
    found = contradictions.take(contradictions["slot"] >= 0)
    if not found.n_rows:
        return found, {}
    places = keys.joined(part.launch, part.task + 1)
    owners = np.searchsorted(places, keys.joined(found["launch"], found["task"] + 1))
    is_damaged = _has_repeats(part) | part.completeness.has_loss | ~part.completeness.is_submitted
    is_doubtful = found["may_be_loss"] | is_damaged[owners]
    losses = {}
    for row in np.flatnonzero(is_doubtful)[keys.first_rows(owners[is_doubtful])].tolist():
        words = f"{_contradiction_words(keys.row_of(found, row))}; at {location_of(found, row)}"
        losses[int(owners[row])] = InferredLoss(words, may_misplace=False)
    return found.take(~np.isin(owners, owners[is_doubtful])), losses


def _findings(part: Part, contradictions: TraceTable) -> Iterator[_Findings]:
    yield _Findings(contradictions, kinds.CONTRADICTION.name, _contradiction_words)
    yield from _failures(part)
    # After a loss, a fill can have been given another slot, with other capacities.
    accesses = part.accesses.take(~part.completeness.has_loss[part.accesses["task_index"]])
    for groups in (*_groups_in_snapshots(part), accesses):
        yield from _bad_groups(part, groups) if groups.n_rows else ()
    losses = with_columns(part.rows["losses"], times=part.rows["losses"]["count"])
    for reason in HARMLESS_LOSS:
        of_reason = losses.take(has_reason(losses, (reason,)))
        yield _Findings(of_reason, reason, LOSS_MEANINGS[reason].format_map)


def table_remarks(part: Part, contradictions: TraceTable) -> list[Remark]:
    """Returns the faults and notes about a part's cell tables, in log order. Alike ones in one task
    and slot are one remark. `contradictions` are from `split_contradictions`."""
    remarks = []
    for rows, kind, words in _findings(part, contradictions):
        if not rows.n_rows:
            continue
        places = np.stack([rows[key] for key in ("launch", "task", "slot") if key in rows], axis=1)
        _, firsts, group_of = np.unique(places, axis=0, return_index=True, return_inverse=True)
        counts = np.bincount(group_of.reshape(-1), rows.get("times")).tolist()
        for first, position, count in zip(firsts, positions(rows)[firsts], counts, strict=True):
            row = keys.row_of(rows, first)
            task = row["stream"], row["launch"], row["task"]
            place = *task, row.get("slot", -1), row.get("cell", -1)
            remark = Remark(*place, kind, words(row), int(count), location_of(rows, first))
            remarks.append((position, remark))
    return [remark for _, remark in sorted(remarks, key=lambda item: item[0])]
