"""Finds launches that timed out or returned an error, and their operations that never finished."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tilecodec._analysis.races.origins import ORIGIN_TABLES, Origins, Role
from tilecodec._analysis.results import Remark, location_of
from tilecodec._log import keys
from tilecodec._log.table import TraceTable
from tilecodec._run.stretch import Stretch

_TIMEOUT = 0x72001


def _failed_launches(stretch: Stretch) -> dict[int, Remark]:
    failed: dict[int, Remark] = {}

    def add(table: TraceTable, words: str) -> None:
        for index in keys.first_rows(table["launch"]).tolist():
            row = keys.row_of(table, index)
            place = stretch.stream, row["launch"], -1, -1, -1
            at = location_of(table, index)
            remark = Remark(*place, "launch_failed", words.format_map(row), at=at)
            failed.setdefault(row["launch"], remark)

    for rows in stretch.rows(["errors"]):
        timeouts = rows["errors"].take(rows["errors"]["code"] == _TIMEOUT)
        add(timeouts, "the launch timed out with F{code:X}")
    for rows in stretch.rows(["returns"]):
        refusals = rows["returns"].take(rows["returns"]["ret"] != 0)
        add(refusals, "the launch returned the error {ret}")
    return failed


def _unfinished(stretch: Stretch, sent: TraceTable) -> Iterator[Remark]:
    for launch, task in keys.distinct_rows(sent, "launch", "task"):
        tasks = stretch.task(launch, task, ORIGIN_TABLES)
        origins = Origins(tasks)
        for index in np.flatnonzero((sent["launch"] == launch) & (sent["task"] == task)).tolist():
            row = keys.row_of(sent, index)
            node = int(keys.node_keys(0, row["func"], row["op"]))
            op = keys.op_of(node)
            source = origins.of(node, Role(write=True)).source if tasks.launches else None
            message = f"{op}, of leaf {row['leaf']}, went to core {row['core']} and never finished"
            place = stretch.stream, launch, task, -1, -1
            yield Remark(*place, "unfinished", message, 1, location_of(sent, index), op, source)


def failures(stretch: Stretch) -> Iterator[Remark]:
    failed = _failed_launches(stretch)
    yield from failed.values()
    for rows in stretch.rows(["executions"], launch=list(failed)) if failed else ():
        yield from _unfinished(stretch, rows["executions"].take(~rows["executions"]["finished"]))
