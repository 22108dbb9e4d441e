"""A stretch of a trace."""

from __future__ import annotations

from dataclasses import dataclass, field

from tilecodec._errors import Error
from tilecodec._trace.schema import OUTCOMES, REASONS, ROUTINE_LOSS
from tilecodec._trace.table import TraceTable


class _Table:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, batch: Batch, owner: type) -> TraceTable:
        if batch is None:
            return self
        if self._name not in batch.tables:
            raise Error(f"the table {self._name} was left out by `tables`")
        return batch.tables[self._name]


@dataclass(repr=False, eq=False)
class Batch:
    """Tables of rows, with what was counted and lost among them.

    A snapshot is always in one batch with its cells and ops. `counts` and `loss` add up over the
    batches of a trace. `function_names` is keyed by (stream, launch, key), and `program_texts`,
    as a device logged them, by (stream, launch). `skipped` maps each file that was found but not
    read to the reason.
    """

    tables: dict[str, TraceTable]
    counts: dict[str, int]
    loss: dict[str, int]
    streams: list[str]
    files: list[str]
    skipped: dict[str, str]
    function_names: dict[tuple[int, int, int], str] = field(default_factory=dict)
    program_texts: dict[tuple[int, int], bytes] = field(default_factory=dict)

    outcomes = OUTCOMES
    reasons = REASONS

    snapshots, cells, ops = _Table(), _Table(), _Table()
    fills, lookups, edges = _Table(), _Table(), _Table()
    flat_snapshots, flat_entries = _Table(), _Table()
    functions, failed_fills, static_edges, slot_listings = _Table(), _Table(), _Table(), _Table()
    launches, launch_ends, tasks = _Table(), _Table(), _Table()
    graphs, graph_edges, table_sizes, losses = _Table(), _Table(), _Table(), _Table()

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{self.counts[key]:,} {key}" for key in ("launches", "snapshots", "fills", "edges")
        )
        damaged = ", with loss" if self.loss.keys() - ROUTINE_LOSS else ""
        return f"<{type(self).__name__} {counts}{damaged}>"
