"""Describes unordered pairs, and finds the cause of each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from tilecodec._analysis.accesses import starts_of_accesses
from tilecodec._analysis.labels import Labels
from tilecodec._analysis.results import Location, UnorderedPair, hazard_of, location_of
from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._log.table import TraceTable, positions
from tilecodec._native.log import OUTCOMES
from tilecodec._run.stretch import Tasks
from tilecodec._run.tasks import FILL
from tilecodec._tables.desc import element_range
from tilecodec._words import AccessType, OpId


class _Side(NamedTuple):
    """One access. The last three say what its function did to the cell with that type, because a
    hub looks up for the operations behind it."""

    op: OpId
    function: str | None
    is_hub: bool
    at: Location
    reads: bool
    filled: bool
    looked_up: bool
    found_stale_tag: bool


def _cause(first: _Side, second: _Side) -> str:
    if not first.filled:
        return "reads_not_recorded" if first.reads else "write_not_recorded"
    if not second.looked_up:
        return "lookup_skipped"
    return "stale_tag" if second.found_stale_tag else "edge_absent"


def _any_in_run(starts: Array, flags: Array) -> Array:
    """For each row, whether any row of its run has the flag."""
    return np.repeat(np.logical_or.reduceat(flags, starts), np.diff(starts, append=flags.size))


def describe(tasks: Tasks, records: TraceTable, pairs: Array) -> Iterator[UnorderedPair]:
    """`pairs` are rows of `records`, which are sorted by cell."""
    labels, is_fill = Labels(tasks), records["outcome"] == FILL
    is_new_function = keys.starts_of_runs(records["group"], records["func"], records["type"])
    functions = np.flatnonzero(is_new_function)
    filled, looked_up = _any_in_run(functions, is_fill), _any_in_run(functions, ~is_fill)
    stale = _any_in_run(functions, records["outcome"] == OUTCOMES.index("stale_tag"))
    fills_itself = _any_in_run(starts_of_accesses(records), is_fill)
    where = positions(records)

    @cache
    def side(row: int) -> _Side:
        node = int(records["node"][row])
        is_hub = labels.is_hub(node)
        if is_hub is None:  # the log shows a hub as a look-up whose fill is another operation's
            is_hub = bool(filled[row] and not fills_itself[row])
        reads = records["type"][row] == AccessType.RD
        about = keys.op_of(node), labels.function(node), is_hub, location_of(records, row)
        return _Side(*about, reads, filled[row], looked_up[row], stale[row])

    for first_row, second_row in pairs.tolist():
        first, second = side(first_row), side(second_row)
        index, slot = int(records["task_index"][first_row]), int(records["slot"][first_row])
        tag, cell = int(records["tag"][first_row]), int(records["cell"][first_row])
        launch = tasks.launches[index]
        yield UnorderedPair(
            *tasks.place(index),
            slot=slot,
            tag=tag,
            cell=cell,
            hazard=hazard_of(not first.reads, not second.reads),
            first=first.op,
            second=second.op,
            cause=_cause(first, second),
            tensor=launch.files.slot_names.get(slot),
            elements=element_range(launch.desc(slot, int(where[second_row])), cell),
            first_function=first.function,
            second_function=second.function,
            first_is_hub=first.is_hub,
            second_is_hub=second.is_hub,
            first_at=first.at,
            second_at=second.at,
        )
