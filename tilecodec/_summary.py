"""What a run holds, added up over its batches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tilecodec._trace import keys
from tilecodec._trace.batch import Batch
from tilecodec._trace.collector import COUNTS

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
            {
                **dict(zip(("stream", "launch", "slot"), where, strict=True)),
                **{key: counts[key] for key in SLOT_COUNTS},
            }
            for where, counts in sorted(self.slots.items())
        ]
        return {**vars(self), "slots": slots}


def _add_totals(total: Summary, part: Summary | Batch) -> None:
    for own, more in ((total.counts, part.counts), (total.loss, part.loss)):
        for key, count in more.items():
            own[key] = own.get(key, 0) + count


def summarise(batches: Iterable[Batch]) -> Summary:
    """Each batch is of one stream."""
    summary = Summary()
    for batch in batches:
        _add_totals(summary, batch)
        for name in SUMMARY_TABLES:
            table = batch.tables[name]
            if not table.n_rows:
                continue
            where = table["launch"].astype(np.int64) << 32 | table["slot"].astype(np.uint32)
            groups = keys.distinct(where)
            inverse = np.searchsorted(groups, where)
            weights = {
                name: None,
                **(
                    {"cut_snapshots": ~table["complete"], "cells": table["cells_seen"]}
                    if name == "snapshots"
                    else {}
                ),
            }
            sums = {
                key: np.bincount(inverse, values).astype(np.int64).tolist()
                for key, values in weights.items()
            }
            launches, slots = (groups >> 32).tolist(), groups.astype(np.int32).tolist()
            for index, (launch, slot) in enumerate(zip(launches, slots, strict=True)):
                own = summary.slots.setdefault((int(table["stream"][0]), launch, slot), Counter())
                own.update({key: values[index] for key, values in sums.items()})
    return summary


def joined(parts: Iterable[Summary]) -> Summary:
    """The summaries of different streams as one."""
    summary = Summary()
    for part in parts:
        _add_totals(summary, part)
        summary.slots |= part.slots
    return summary
