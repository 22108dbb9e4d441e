"""Batches: the portions in which a decoder hands out the rows of a trace."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._native.log import OUTCOMES, REASONS
from tilecodec._trace.loss import ROUTINE_LOSS, LossExample
from tilecodec._trace.rows import of_stream
from tilecodec._trace.table import TraceTable


def table_named(name: str, tables: Mapping[str, TraceTable]) -> TraceTable:
    if name not in tables:
        raise Error(f"the trace table {name} was left out by `tables`")
    return tables[name]


class _Table:
    """An attribute of a `Batch` that gives the table of its name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, batch: Batch | None, owner: type) -> TraceTable:
        if batch is None:
            return self  # type: ignore[return-value]
        return batch.table(self._name)


@dataclass(repr=False, eq=False)
class Batch:
    """Some rows of each trace table, as `iter_trace` gives them. Each table is an attribute.

    A snapshot is always in one batch with its cells. `dependencies` and `tasks` come in batches
    of their own, after their launch's other rows. So do the operands and `functions`, where files
    beside the log tell of them.
    """

    tables: dict[str, TraceTable]
    """The trace tables by name."""
    counts: dict[str, int]
    """How many snapshots, fills, operands and so on it has. These add up over the batches of a
    run."""
    loss: dict[str, int]
    """For each reason, how much is missing from the log. These add up too."""
    streams: list[str]
    """The name of each stream. The column `stream` indexes it."""
    files: list[str]
    """The name of each log file. The column `file` indexes it."""
    skipped: dict[str, str]
    """Each file that was found and not read, with the reason."""
    function_names: dict[tuple[int, int, int], str] = field(default_factory=dict)
    """By stream, launch and the function's key."""
    program_texts: dict[tuple[int, int], bytes] = field(default_factory=dict)
    """The programs that a device logged, by stream and launch."""
    examples: dict[str, LossExample] = field(default_factory=dict)
    """For some reasons of loss, the file, the line and the text of the first record."""
    notes: list[str] = field(default_factory=list)
    """Why a file beside the log is not used."""

    outcomes = OUTCOMES
    """The names that the column `outcome` indexes."""
    reasons = REASONS
    """The names that the column `reason` indexes."""

    operands = _Table()
    """A row for each operand."""
    operand_axes = _Table()
    """A row for each axis of an operand's box."""
    executions = _Table()
    """A row for each operation sent to a core."""
    dependencies = _Table()
    """A row for each edge of each task, from whichever source."""
    edges = _Table()
    """A row for each logged edge between function instances."""
    functions = _Table()
    """A row for each function instance."""
    launches = _Table()
    """A row for each start of a launch."""
    launch_ends = _Table()
    """A row for each end of a launch."""
    arguments = _Table()
    """A row for each kernel argument."""
    workspace = _Table()
    """A row for each launch's allocation of workspace, and for each of its pools."""
    returns = _Table()
    """A row for each thread's return code."""
    errors = _Table()
    """A row for each logged error."""
    losses = _Table()
    """A row for each loss in the log, other than the logger's cuts."""
    caches = _Table()
    """A row for each count of cached tasks."""
    tasks = _Table()
    """A row for each submitted task."""
    task_endings = _Table()
    """A row for each reason for ending a task."""
    device_tasks = _Table()
    """A row for each task given to the schedulers."""
    lanes = _Table()
    """A row for each task that the schedulers took."""
    operand_sources = _Table()
    """A row for each task's source of operands."""
    casts = _Table()
    """A row for each incast or outcast."""
    expression_tables = _Table()
    """A row for each function instance's run-time values."""
    expression_values = _Table()
    """A row for each value of an expression table."""
    graphs = _Table()
    """A row for each task graph."""
    operations = _Table()
    """A row for each operation of a task graph."""
    static_edges = _Table()
    """A row for each edge of a task graph, inside its function."""
    graph_edges = _Table()
    """A row for each edge of a task graph, to another function."""
    lookups = _Table()
    """A row for each look-up."""
    fills = _Table()
    """A row for each fill."""
    failed_fills = _Table()
    """A row for each fill that failed."""
    snapshots = _Table()
    """A row for each snapshot."""
    cells = _Table()
    """A row for each whole cell of a snapshot."""
    ops = _Table()
    """A row for each operation that a cell of a snapshot lists."""
    flat_snapshots = _Table()
    """A row for each snapshot of a flat table."""
    flat_entries = _Table()
    """A row for each entry of a flat snapshot."""
    table_sizes = _Table()
    """A row for each new size of a cell table."""
    slot_listings = _Table()
    """A row for each slot that a verbose build lists."""

    def table(self, name: str) -> TraceTable:
        """Returns the trace table of this name, as the attribute of that name does."""
        return table_named(name, self.tables)

    def __repr__(self) -> str:
        shown = ("launches", "snapshots", "fills", "edges")
        counts = ", ".join(f"{self.counts[key]:,} {key}" for key in shown)
        damaged = ", with loss" if self.loss.keys() - ROUTINE_LOSS else ""
        return f"<{type(self).__name__} {counts}{damaged}>"


class Decoded(NamedTuple):
    """A batch, with what else the merger knew at its end.

    `evidence` has all rows of some tables, whatever the filters are. `open_tasks` are the tasks
    that may get more rows in a later batch, and `closed_launches` are the launches that will get
    none.
    """

    batch: Batch
    #: The streams that the batch covers, also those of which it has no row.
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


def by_stream(batches: Iterable[Decoded]) -> Iterator[tuple[int, Iterator[Decoded]]]:
    """Yields each stream's number with its batches. Every batch must be of one stream."""
    return groupby(batches, lambda decoded: decoded.streams[0])
