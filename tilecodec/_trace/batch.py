"""Some rows of a trace."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._native.log import OUTCOMES, REASONS
from tilecodec._trace.loss import ROUTINE_LOSS, LossExample
from tilecodec._trace.rows import of_stream
from tilecodec._trace.schema import TABLE_NAMES
from tilecodec._trace.table import TraceTable


@dataclass(repr=False, eq=False)
class Batch:
    """Tables of rows, with what was counted and lost among them.

    A snapshot is always in one batch with its cells and ops. `counts` and `loss` add up over the
    batches of a trace. `function_names` is keyed by (stream, launch, key), and `program_texts`,
    as a device logged them, by (stream, launch). `skipped` maps each file that was found but not
    read to the reason. `examples` has the file, the line and the text of a record for some reasons
    of loss, and `notes` say why a file beside the log gave no operands.
    """

    tables: dict[str, TraceTable]
    counts: dict[str, int]
    loss: dict[str, int]
    streams: list[str]
    files: list[str]
    skipped: dict[str, str]
    function_names: dict[tuple[int, int, int], str] = field(default_factory=dict)
    program_texts: dict[tuple[int, int], bytes] = field(default_factory=dict)
    examples: dict[str, LossExample] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    outcomes = OUTCOMES
    reasons = REASONS

    if TYPE_CHECKING:  # each table is a property

        def __getattr__(self, table: str) -> TraceTable: ...

    def __repr__(self) -> str:
        shown = ("launches", "snapshots", "fills", "edges")
        counts = ", ".join(f"{self.counts[key]:,} {key}" for key in shown)
        damaged = ", with loss" if self.loss.keys() - ROUTINE_LOSS else ""
        return f"<{type(self).__name__} {counts}{damaged}>"


class Decoded(NamedTuple):
    """A batch, with what else the merger knew at its end.

    `evidence` has the rows of some tables whatever the filters are. `open_tasks` are those that may
    get more rows, and `closed_launches` will get none.
    """

    batch: Batch
    #: The numbers of those that it has rows of, or would have if they had any.
    streams: Sequence[int]
    evidence: Mapping[str, TraceTable]
    open_tasks: Array
    closed_launches: TraceTable
    first_fills: TraceTable

    def of_stream(self, stream: int) -> Decoded:
        if len(self.streams) == 1 and self.streams[0] == stream:
            return self
        batch = replace(self.batch, tables=dict(of_stream(self.batch.tables, stream)))
        launches = of_stream({"closed": self.closed_launches, "fills": self.first_fills}, stream)
        open_tasks = self.open_tasks if stream in self.streams[-1:] else self.open_tasks[:0]
        evidence = of_stream(self.evidence, stream)
        return Decoded(batch, [stream], evidence, open_tasks, *launches.values())


def _table(name: str, batch: Batch) -> TraceTable:
    if name not in batch.tables:
        raise Error(f"the table {name} was left out by `tables`")
    return batch.tables[name]


for _name in TABLE_NAMES:
    setattr(Batch, _name, property(partial(_table, _name), doc=f"The table `{_name}`."))


def by_stream(batches: Iterable[Decoded]) -> Iterator[tuple[int, Iterator[Decoded]]]:
    """For batches that have one stream each."""
    return groupby(batches, lambda decoded: decoded.streams[0])
