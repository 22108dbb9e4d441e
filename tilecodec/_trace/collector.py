"""Makes room in NumPy columns for what a C merger has produced."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.log import (
    COPIED_COLUMNS,
    NAMES,
    REASONS,
    ColumnBlock,
    Handover,
    Merger,
    Target,
)
from tilecodec._trace.batch import Batch, Decoded
from tilecodec._trace.function_names import FunctionNames
from tilecodec._trace.inputs import Inputs
from tilecodec._trace.loss import LossExample
from tilecodec._trace.rows import Selection, empty_table
from tilecodec._trace.schema import CHILDREN, COLUMNS, PRIVATE_TABLES
from tilecodec._trace.table import TraceTable

_ROW_COUNTS = ("cells", "ops", "fills", "lookups", "edges", "flat_snapshots")
COUNTS = (
    "launches",
    "snapshots",
    "cut_snapshots",
    *_ROW_COUNTS,
    "operands",
    "executions",
    "errors",
)
#: A filter keeps the rows of these tables together with the row that they belong to. Each has the
#: table of that row, and the column there which counts them.
_OWNERS = {name: (owner, count) for name, (owner, _, count) in CHILDREN.items()}
_OWNERS |= {"operands": ("operand_spans", "operands"), "operand_axes": ("operand_spans", "axes")}
_MAX_FORECAST = 128


class Copying(NamedTuple):
    """A job that copies rows from a merger into the columns that were reserved for them.

    Any thread can `run` it. Call `finish` after that, and after all earlier jobs have finished.
    """

    rows: Handover
    stream: int
    targets: list[Target]
    #: For each table that has outgrown its memory: the old block, the new one, and the rows so far.
    moves: list[tuple[ColumnBlock, ColumnBlock, int]]

    def run(self) -> None:
        self.rows.copy(self.stream, self.targets)

    def finish(self) -> None:
        for old, new, n_rows in self.moves:
            places = new.columns(n_rows)
            for key, column in old.columns(n_rows).items():
                places[key][:] = column


@cache
def _no_rows(name: str) -> dict[str, Array]:
    return dict(empty_table(name))


class _Tables:
    """Trace tables whose columns grow as rows come in."""

    def __init__(self, names: Iterable[str]) -> None:
        self.n_rows = dict.fromkeys(names, 0)
        self._blocks: dict[str, ColumnBlock] = {}

    def extend(
        self, name: str, count: int, keep: Array | None, forecast: float, copying: Copying
    ) -> None:
        """Reserves `count` more rows of a table, and adds their copying to the job. If the table
        must grow, it gets room for `forecast` times its rows so far."""
        if not count or name not in self.n_rows:
            return
        start, block = self.n_rows[name], self._blocks.get(name)
        self.n_rows[name] = end = start + count
        if not block or end > block.capacity:
            old, capacity = block, max(int(end * min(forecast, _MAX_FORECAST)), 2 * start, end)
            self._blocks[name] = block = ColumnBlock(name, COLUMNS[name], capacity)
            if old:
                copying.moves.append((old, block, start))
        copying.targets.append(Target(block, start, count, keep))

    def columns(self, name: str) -> dict[str, Array]:
        count = self.n_rows[name]
        return self._blocks[name].columns(count) if count else _no_rows(name)


class Collector:
    """Gathers the rows of mergers into batches.

    A batch has the selected rows, and apart from them all rows of the `evidence` tables. The
    `withheld` tables are left empty, because they are made from that evidence later.
    """

    def __init__(
        self,
        inputs: Inputs,
        selection: Selection,
        evidence: Sequence[str],
        withheld: Sequence[str],
        names_functions: bool,
    ) -> None:
        self._functions = FunctionNames() if names_functions else None
        self._inputs, self._selection, self._evidence_names = inputs, selection, evidence
        self._withheld = set(withheld)
        self._messages: list[str] = []
        self._message_numbers: dict[str, int] = {}
        self._about = inputs.stream_names, list(inputs.files), inputs.skipped
        self._names: dict[str, Sequence[str]] = {**NAMES, "message": self._messages}
        self._names |= {"stream": inputs.stream_names, "file": inputs.files}
        self._names["finish_file"] = [*inputs.files, ""]
        self._reset()

    def _reset(self) -> None:
        self._tables = _Tables((*self._selection.tables, *PRIVATE_TABLES))
        self._evidence = _Tables(self._evidence_names)
        self._streams: dict[int, None] = {}
        self._closed: list[int] = []  # of the last stream
        self._counts: Counter[str] = Counter()
        self._loss: Counter[str] = Counter()
        self._function_names: dict[tuple[int, int, int], str] = {}
        self._program_texts: dict[tuple[int, int], bytes] = {}
        self._examples: dict[str, LossExample] = {}
        #: Bytes of rows since the last batch.
        self.size = 0

    def begin_stream(self, stream: int, merger: Merger) -> None:
        self._stream, self._merger, self._closed = stream, merger, []
        self._loss_taken: dict[str, int] = {}
        self._stream_messages = array("i")  # each merger numbers its own

    def _chosen(self, name: str, rows: Handover, count: int) -> tuple[int, Array | None]:
        """Returns how many of a table's `count` new rows are selected, and a mask of them or None
        for all."""
        if not self._selection.wanted or name not in COLUMNS:
            return count, None
        owner, counts = _OWNERS.get(name, (name, None))
        owners = rows.rows(owner)
        keep = self._selection.mask("operands" if owner == "operand_spans" else owner, owners)
        if keep is None:
            return count, None
        if counts and name in COPIED_COLUMNS:
            return int(owners[counts][keep].sum()), keep
        keep = np.repeat(keep, owners[counts]) if counts else keep
        return int(np.count_nonzero(keep)), keep

    def take(self, rows: Handover, forecast: float) -> Copying:
        """Takes the merger's waiting rows into `rows`, and returns the job that copies them into
        columns."""
        merger, copying = self._merger, Copying(rows, self._stream, [], [])
        self._streams[self._stream] = None
        self.size += merger.waiting_bytes
        self._take_texts()
        for name, all_rows in merger.hand_over(rows).items():
            self._evidence.extend(name, all_rows, None, forecast, copying)
            if name == "functions" and self._functions:
                self._functions.add(self._stream, rows.rows(name))
            if name not in self._withheld:
                count, keep = self._chosen(name, rows, all_rows)
                self._counts[name] += count
                self._tables.extend(name, count, keep, forecast, copying)
                self._note(name, rows, keep)
        loss = merger.loss
        if loss != self._loss_taken:
            self._loss.subtract(self._loss_taken)
            self._loss.update(loss)
            self._loss_taken = loss
        return copying

    def _note(self, name: str, rows: Handover, keep: Array | None) -> None:
        """Counts the cut snapshots and the closed launches, which a batch needs before its rows are
        copied."""
        if name == "snapshots":
            is_cut = ~rows.rows(name)["complete"]
            is_cut = is_cut if keep is None else is_cut & keep
            self._counts["cut_snapshots"] += int(np.count_nonzero(is_cut))
        elif name == "closed_launches":
            self._closed += rows.rows(name)["launch"].tolist()

    def _take_texts(self) -> None:
        """Takes the merger's function names, programs, examples of loss and error messages."""
        for kind, key, launch, file, line, data in self._merger.take_texts():
            if kind == "program":
                self._program_texts[self._stream, launch] = data
                continue
            text = data.decode(errors="surrogateescape")
            if kind == "name":
                self._function_names[self._stream, launch, key] = text
            elif kind == "example":
                example = LossExample(self._inputs.files[file], line, text)
                self._examples.setdefault(REASONS[key], example)
            else:
                if text not in self._message_numbers:
                    self._message_numbers[text] = len(self._messages)
                    self._messages.append(text)
                self._stream_messages.append(self._message_numbers[text])
        if self._merger.has_rows("errors"):
            errors = self._merger.peek("errors")
            errors["message"] = np.asarray(self._stream_messages)[errors["message"]]

    def _finished(self, tables: _Tables) -> dict[str, TraceTable]:
        return {
            name: TraceTable(name, tables.columns(name), self._names, self._functions)
            for name in tables.n_rows
        }

    def batch(self) -> Decoded:
        """Returns the rows so far as a batch, and starts the next. Its columns are filled once each
        `Copying` so far has finished."""
        tables, evidence = self._finished(self._tables), self._finished(self._evidence)
        closed, first_fills = map(tables.pop, PRIVATE_TABLES)
        if functions := self._functions:
            functions.names |= self._function_names
            self._functions = functions.carried_on(self._stream, self._closed)
        counts = {key: self._counts[key] for key in COUNTS}
        loss = {reason: self._loss[reason] for reason in REASONS if self._loss.get(reason)}
        texts = self._function_names, self._program_texts
        batch = Batch(tables, counts, loss, *self._about, *texts, self._examples)
        streams = list(self._streams)
        self._reset()
        return Decoded(batch, streams, evidence, self._merger.open_tasks(), closed, first_fills)
