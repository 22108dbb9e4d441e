"""Moves what a C merger has produced into NumPy columns."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.log import NAMES, REASONS, Merger
from tilecodec._trace.batch import Batch, Decoded
from tilecodec._trace.function_names import FunctionNames
from tilecodec._trace.inputs import Inputs
from tilecodec._trace.loss import LossExample
from tilecodec._trace.rows import Selection
from tilecodec._trace.schema import CHILDREN, COLUMNS, OPERAND_TABLES, PRIVATE_TABLES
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
_OWNERS = {owner for owner, _, _ in CHILDREN.values()}
_PLAIN_TABLES = [name for name in COLUMNS if name not in (*CHILDREN, *_OWNERS, "errors")]
_WORTH_MOVING = 256 << 10
_MAX_FORECAST = 128


class _Columns:
    """Columns that grow. Pages that are never written cost nothing, so the forecast is generous."""

    def __init__(self, dtypes: Mapping[str, np.dtype[Any]]) -> None:
        self._arrays = {key: np.empty(0, dtype) for key, dtype in dtypes.items()}
        self._capacity = self._used = 0
        self._stream_ends: dict[int, int] = {}

    def extend(self, count: int, stream: int, forecast: float) -> dict[str, Array]:
        """Room for `count` rows. All rows together are expected to be `forecast` times these."""
        start, end = self._used, self._used + count
        if end > self._capacity:
            self._capacity = max(int(end * min(forecast, _MAX_FORECAST)), 2 * start, end)
            for key, old in self._arrays.items():
                self._arrays[key] = np.empty(self._capacity, old.dtype)
                self._arrays[key][:start] = old[:start]
        self._used = self._stream_ends[stream] = end
        return {key: own[start:end] for key, own in self._arrays.items()}

    def finish(self) -> dict[str, Array]:
        streams, start = np.zeros(self._used, np.int32), 0
        for stream, end in self._stream_ends.items():
            if stream:
                streams[start:end] = stream
            start = end
        columns = {key: own[: self._used] for key, own in self._arrays.items()}
        return {"stream": streams, **columns}


class Collector:
    """Keeps the selected rows, and apart from them all rows of the `evidence` tables. Operands that
    are evidence are not yet part of the batch."""

    def __init__(
        self, inputs: Inputs, selection: Selection, evidence: Sequence[str], names_functions: bool
    ) -> None:
        self._functions = FunctionNames() if names_functions else None
        self._inputs, self._selection, self._evidence_names = inputs, selection, evidence
        self._withheld = set(OPERAND_TABLES).intersection(evidence)
        self._messages: list[str] = []
        self._message_numbers: dict[str, int] = {}
        self._names: dict[str, Sequence[str]] = {**NAMES, "message": self._messages}
        self._names |= {"stream": inputs.stream_names, "file": inputs.files}
        #: How much of the batch's text has been seen.
        self.share_done = 1.0
        self._reset()

    def _reset(self) -> None:
        tables = (*self._selection.tables, *PRIVATE_TABLES)
        self._columns = {name: _Columns(COLUMNS[name]) for name in tables}
        self._evidence = {name: _Columns(COLUMNS[name]) for name in self._evidence_names}
        self._counts: Counter[str] = Counter()
        self._loss: Counter[str] = Counter()
        self._function_names: dict[tuple[int, int, int], str] = {}
        self._program_texts: dict[tuple[int, int], bytes] = {}
        self._examples: dict[str, LossExample] = {}
        #: Bytes of rows since the last batch.
        self.size = 0

    def begin_stream(self, stream: int, merger: Merger) -> None:
        self._stream, self._merger = stream, merger
        self._loss_taken: dict[str, int] = {}
        self._stream_messages = array("i")  # each merger numbers its own

    def _room(self, columns: _Columns | None, count: int) -> dict[str, Array]:
        if not count or columns is None:
            return {}
        forecast = 1.5 / self.share_done if self.share_done < 1 else 1
        return columns.extend(count, self._stream, forecast)

    def _store(self, name: str, rows: Array, keep: Array | None) -> Array:
        self.size += rows.nbytes
        if self._functions and name == "functions":
            columns = {key: rows[key].copy() for key in COLUMNS[name]}
            self._functions.instances.append(
                {"stream": np.full(rows.size, self._stream), **columns}
            )
        for key, column in self._room(self._evidence.get(name), rows.size).items():
            column[:] = rows[key]
        if name in self._withheld:
            return rows[:0]
        kept = rows if keep is None else rows[keep]
        self._counts[name] += kept.size
        for key, column in self._room(self._columns.get(name), kept.size).items():
            column[:] = kept[key]
        return kept

    def _copy(self, name: str, counts: Array, keep: Array | None) -> None:
        """`counts` has the number of rows of each snapshot or span."""
        is_withheld = name in self._withheld
        keep = np.ones(counts.size, bool) if keep is None or is_withheld else keep
        count = int(counts[keep].sum())
        self._counts[name] += 0 if is_withheld else count
        target = self._evidence[name] if is_withheld else self._columns.get(name)
        if columns := self._room(target, count):
            self._merger.copy(name, keep, columns)
            self.size += sum(column.nbytes for column in columns.values())

    def take_rows(self, *, everything: bool) -> None:
        """Call after each step of the merger, while its chunk is still there. Short tables wait
        until they are worth a call for each column."""
        merger, least = self._merger, 1 if everything else _WORTH_MOVING
        waiting = merger.waiting_bytes
        if waiting("snapshots"):
            self._take_snapshots()
        if waiting("operand_spans"):
            spans = merger.take("operand_spans")
            keep = self._selection.mask("operands", spans)
            self._copy("operands", spans["operands"], keep)
            self._copy("operand_axes", spans["axes"], keep)
        for name in _PLAIN_TABLES:
            if waiting(name) >= least:
                rows = merger.take(name)
                self._store(name, rows, self._selection.mask(name, rows))
        for name in ("flat_entries", "expression_values"):
            if waiting(name) + waiting(CHILDREN[name][0]) >= least:
                self._take_with_owners(name)
        if waiting("texts") + waiting("errors") >= least:
            self._take_texts()
        if everything:
            self._loss.subtract(self._loss_taken)
            self._loss_taken = merger.loss
            self._loss.update(self._loss_taken)

    def _take_snapshots(self) -> None:
        rows = self._merger.take("snapshots")
        keep = self._selection.mask("snapshots", rows)
        kept = self._store("snapshots", rows, keep)
        self._counts["cut_snapshots"] += kept.size - int(np.count_nonzero(kept["complete"]))
        for name in ("cells", "ops"):
            self._copy(name, rows[f"{name}_seen"], keep)

    def _take_with_owners(self, name: str) -> None:
        owner, _, count = CHILDREN[name]
        owners = self._merger.take(owner)
        keep = self._selection.mask(owner, owners)
        self._store(owner, owners, keep)
        keep = None if keep is None else np.repeat(keep, owners[count])
        self._store(name, self._merger.take(name), keep)

    def _take_texts(self) -> None:
        for kind, key, launch, file, line, data in self._merger.take_texts():
            self.size += len(data)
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
        errors = self._merger.take("errors")
        if errors.size:
            errors["message"] = np.asarray(self._stream_messages)[errors["message"]]
            self._store("errors", errors, self._selection.mask("errors", errors))

    def _finished(self, tables: dict[str, _Columns]) -> dict[str, TraceTable]:
        return {
            name: TraceTable(name, own.finish(), self._names, self._functions)
            for name, own in tables.items()
        }

    def batch(self) -> Decoded:
        tables, evidence = self._finished(self._columns), self._finished(self._evidence)
        closed, first_fills = map(tables.pop, PRIVATE_TABLES)
        if functions := self._functions:
            functions.names |= self._function_names
            self._functions = functions.carried_on(self._stream, closed["launch"])
        counts = {key: self._counts[key] for key in COUNTS}
        loss = {reason: self._loss[reason] for reason in REASONS if self._loss[reason]}
        inputs = self._inputs.stream_names, list(self._inputs.files), self._inputs.skipped
        texts = self._function_names, self._program_texts
        batch = Batch(tables, counts, loss, *inputs, *texts, self._examples)
        self._reset()
        return Decoded(batch, evidence, self._merger.open_tasks(), closed, first_fills)
