"""What a run holds, added up over its batches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from tilecodec._analysis.errors import ROUTINE_CODES, code_name
from tilecodec._log import keys
from tilecodec._log.batch import Batch
from tilecodec._log.collector import COUNTS
from tilecodec._log.inputs import Inputs
from tilecodec._log.launch_kinds import launch_kind
from tilecodec._log.loss import LossExample
from tilecodec._log.table import TraceTable
from tilecodec._printing import Printable

SLOT_COUNTS = ("snapshots", "cut_snapshots", "cells", "fills", "lookups", "edges", "flat_snapshots")
LAUNCH_COUNTS = ("tasks", "functions", "operands", "executions", "unfinished", "errors")
_SLOT_TABLES = ("snapshots", "fills", "lookups", "edges", "flat_snapshots")
#: The tables that a summary is made from.
SUMMARY_TABLES = (*_SLOT_TABLES, "launches", "tasks", "operand_sources", "executions", "errors")


@dataclass
class ErrorCount:
    """The records with one code, and the first of them. `code` is None for those without one."""

    code: str | None
    count: int
    routine: bool
    message: str
    file: str
    line: int


@dataclass(repr=False)
class Summary(Printable):
    """`slots` maps (stream, launch, slot) to counts. Slot -1 has the edges that no look-up made.

    `launches` maps (stream, launch) to counts, and `kinds` to what the log has of that launch.
    `errors` are by code. `examples` and `notes` are those of a `Batch`.
    """

    _wording = "decode"

    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    loss: dict[str, int] = field(default_factory=dict)
    slots: dict[tuple[int, int, int], Counter[str]] = field(default_factory=dict)
    streams: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    launches: dict[tuple[int, int], Counter[str]] = field(default_factory=dict)
    kinds: dict[tuple[int, int], str] = field(default_factory=dict)
    errors: dict[int, ErrorCount] = field(default_factory=dict)
    examples: dict[str, LossExample] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Summary {self.counts}, loss {self.loss}>"

    def to_dict(self) -> dict[str, Any]:
        """What `decode --json` prints."""
        slots = [
            {"stream": stream, "launch": launch, "slot": slot}
            | {key: own[key] for key in SLOT_COUNTS}
            for (stream, launch, slot), own in sorted(self.slots.items())
        ]
        launches = [
            {
                "stream": stream,
                "launch": launch,
                "kind": self.kinds.get((stream, launch), "unknown"),
            }
            | {key: own[key] for key in LAUNCH_COUNTS}
            for (stream, launch), own in sorted(self.launches.items())
        ]
        plain = {**vars(self), "slots": slots, "launches": launches}
        del plain["kinds"]
        plain["errors"] = [asdict(error) for _, error in sorted(self.errors.items())]
        plain["examples"] = {reason: own._asdict() for reason, own in self.examples.items()}
        return plain


def _add_totals(total: Summary, part: Summary | Batch) -> None:
    for own, more in ((total.counts, part.counts), (total.loss, part.loss)):
        for key, count in more.items():
            own[key] = own.get(key, 0) + count
    total.examples = part.examples | total.examples
    total.notes += (note for note in part.notes if note not in total.notes)


def _add_error(summary: Summary, code: int, error: ErrorCount) -> None:
    if summary.errors.setdefault(code, error) is not error:
        summary.errors[code].count += error.count


def _add_errors(summary: Summary, errors: TraceTable) -> None:
    codes, firsts, counts = np.unique(errors["code"], return_index=True, return_counts=True)
    for code, first, count in zip(codes.tolist(), firsts, counts.tolist(), strict=True):
        row, names = keys.row_of(errors, first), errors.names
        where = names["message"][row["message"]], names["file"][row["file"]], row["line"]
        _add_error(summary, code, ErrorCount(code_name(code), count, code in ROUTINE_CODES, *where))


def _add_launches(summary: Summary, stream: int, batch: Batch) -> None:
    sources, executions = batch.operand_sources, batch.executions
    for key, table, weights in (
        ("begun", batch.launches, None),
        ("tasks", batch.tasks, None),
        ("functions", batch.tasks, batch.tasks["functions"]),
        ("operands", sources, sources["operands"]),
        ("executions", executions, None),
        ("unfinished", executions, ~executions["finished"]),
        ("errors", batch.errors, None),
    ):
        if table.n_rows:
            launches = keys.distinct(table["launch"])
            sums = np.bincount(np.searchsorted(launches, table["launch"]), weights).tolist()
            for launch, count in zip(launches.tolist(), sums, strict=True):
                summary.launches.setdefault((stream, launch), Counter())[key] += int(count)
    closed = batch._private["closed_launches"]
    for values in zip(*(column.tolist() for column in closed.values()), strict=True):
        outline = dict(zip(closed, values, strict=True))
        summary.kinds[stream, outline["launch"]] = launch_kind(outline)


def _add_slots(summary: Summary, stream: int, table: TraceTable) -> None:
    places = keys.joined(table["launch"], table["slot"])
    groups = keys.distinct(places)
    group_of = np.searchsorted(groups, places)
    sums = {table.name: np.bincount(group_of)}
    if table.name == "snapshots":
        sums["cut_snapshots"] = np.bincount(group_of, ~table["complete"])
        sums["cells"] = np.bincount(group_of, table["cells_seen"])
    rows = np.stack([groups >> 32, groups.astype(np.int32), *sums.values()], axis=1)
    for launch, slot, *counts in rows.astype(np.int64).tolist():
        own = summary.slots.setdefault((stream, launch, slot), Counter())
        own.update(dict(zip(sums, counts, strict=True)))


def summarise(_inputs: Inputs, stream: int, batches: Iterable[Batch]) -> Summary:
    summary = Summary()
    for batch in batches:
        _add_totals(summary, batch)
        _add_launches(summary, stream, batch)
        _add_errors(summary, batch.errors)
        for name in _SLOT_TABLES:
            if batch.tables[name].n_rows:
                _add_slots(summary, stream, batch.tables[name])
    return summary


def joined(parts: Iterable[Summary], inputs: Inputs) -> Summary:
    """The summaries of all streams as one."""
    summary = Summary(streams=inputs.stream_names, files=inputs.files, skipped=inputs.skipped)
    for part in parts:
        _add_totals(summary, part)
        summary.slots |= part.slots
        summary.launches |= part.launches
        summary.kinds |= part.kinds
        for code, error in part.errors.items():
            _add_error(summary, code, error)
    return summary
