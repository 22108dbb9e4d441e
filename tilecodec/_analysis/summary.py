"""What a run holds, added up over its batches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tilecodec._log import keys
from tilecodec._log.batch import Batch
from tilecodec._log.collector import COUNTS
from tilecodec._log.inputs import Inputs
from tilecodec._log.table import TraceTable

SLOT_COUNTS = ("snapshots", "cut_snapshots", "cells", "fills", "lookups", "edges", "flat_snapshots")
#: The tables that a summary is made from.
SUMMARY_TABLES = ("snapshots", "fills", "lookups", "edges", "flat_snapshots")


@dataclass(repr=False)
class Summary:
    """`slots` maps (stream, launch, slot) to counts. Slot -1 has the edges that no look-up made."""

    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    loss: dict[str, int] = field(default_factory=dict)
    slots: dict[tuple[int, int, int], Counter[str]] = field(default_factory=dict)
    streams: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Summary {self.counts}, loss {self.loss}>"

    def to_dict(self) -> dict[str, Any]:
        """What `decode --json` prints."""
        slots = [
            {"stream": stream, "launch": launch, "slot": slot}
            | {key: own[key] for key in SLOT_COUNTS}
            for (stream, launch, slot), own in sorted(self.slots.items())
        ]
        return {**vars(self), "slots": slots}


def _add_totals(total: Summary, part: Summary | Batch) -> None:
    for own, more in ((total.counts, part.counts), (total.loss, part.loss)):
        for key, count in more.items():
            own[key] = own.get(key, 0) + count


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
        for name in SUMMARY_TABLES:
            if batch.tables[name].n_rows:
                _add_slots(summary, stream, batch.tables[name])
    return summary


def joined(parts: Iterable[Summary], inputs: Inputs) -> Summary:
    """The summaries of all streams as one."""
    summary = Summary(streams=inputs.stream_names, files=inputs.files, skipped=inputs.skipped)
    for part in parts:
        _add_totals(summary, part)
        summary.slots |= part.slots
    return summary
