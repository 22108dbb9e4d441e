"""Replays fills and snapshots, to get a slot's whole table at one snapshot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._errors import Error
from tilecodec._native import cells
from tilecodec._native.analysis import STEP, STEP_KINDS, ReplayedTables
from tilecodec._trace import keys
from tilecodec._trace.loss import LATE_LOSS, harmful_losses, has_reason
from tilecodec._trace.rows import Tables, stacked
from tilecodec._trace.table import TraceTable, positions, with_columns
from tilecodec.tables import _memory as memory
from tilecodec.tables._desc import TableDesc
from tilecodec.tables._table import Table
from tilecodec.words import UNSET

REPLAY_TABLES = ("snapshots", "cells", "ops", "fills", "functions", "tasks", "losses")
_BLOCK_WORDS = 1 << 17


def apply_steps(tables: ReplayedTables, rows: Tables, until: int | None = None) -> TraceTable:
    """Replays the fills and snapshots of these rows into `tables`, and returns the contradictions.

    With `until`, the rows are of one launch, and the replay stops at that position. A contradiction
    has its place in the log, its `slot`, `cell`, `is_fill` and `may_be_loss`, and the meta words
    `replayed` and `shown`.
    """
    losses, functions = harmful_losses(rows["losses"]), rows["functions"]
    fills, snapshots = rows["fills"], rows["snapshots"]
    # Losses come first, so that they stay before the record that revealed them.
    sources = [losses, functions, rows["tasks"], fills, snapshots]
    places = stacked("contradictions", sources)
    steps = np.zeros(places.n_rows, STEP)
    steps["launch"] = places["launch"]
    ends = np.cumsum([table.n_rows for table in sources[:-1]])
    loss, begin, submit, fill, show = np.split(steps, ends)

    loss["kind"] = np.where(
        has_reason(losses, LATE_LOSS), STEP_KINDS["late_loss"], STEP_KINDS["loss"]
    )
    begin["kind"] = np.where(functions["func"], STEP_KINDS["boundary"], STEP_KINDS["task_begins"])
    submit["kind"] = STEP_KINDS["boundary"]
    fill["kind"] = STEP_KINDS["fill"]
    for key in ("type", "index", "slot", "cell", "tag", "func", "op"):
        fill[key] = fills[key]
    show["kind"] = STEP_KINDS["show"]
    show["slot"] = snapshots["slot"]
    for name in ("cell", "op"):
        counts = snapshots[f"{name}s_seen"]
        show[f"first_{name}"] = starts_of_spans(counts)
        show[f"n_{name}s"] = counts

    where = positions(places)
    order = np.lexsort((where, places["launch"]))
    n_wanted = order.size if until is None else int(np.count_nonzero(where <= until))
    found = tables.run(steps.take(order), n_wanted, rows)
    culprits = order[found["step"]]
    is_fill = steps["kind"][culprits] == STEP_KINDS["fill"]
    details = {key: found[key] for key in ("cell", "replayed", "shown", "may_be_loss")}
    details |= {"slot": steps["slot"][culprits], "is_fill": is_fill}
    return with_columns(places.take(culprits), **details)


@dataclass(repr=False, eq=False)
class Replay:
    """The whole cell table of one `slot` at one `snapshot`, rebuilt from the log's fills. Get one
    from `show` or `Trace.replay`.

    `known` marks the cells that the log determines, and `doubts` says in words what it does not.
    Where the log shows a cell, that wins over the fills. `n_cells` is None if nothing tells the
    table's size, and `desc` is None without a program. `notes` say why a file beside the log is not
    used.

    A table is known to start empty in a stream's first launch, in a launch with an output folder of
    its own, and where the log shows it so. In any other launch, a cell is unknown until it is shown
    or filled.
    """

    stream: int
    snapshot: int
    launch: int
    task: int
    slot: int
    n_cells: int | None
    desc: TableDesc | None
    known: Array
    doubts: list[str]
    _where: str
    _tables: ReplayedTables
    #: What the words that no fill wrote hold, if that is certain.
    _background: int | None
    notes: list[str] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        """Whether the size and every cell are known."""
        return self.n_cells is not None and bool(self.known.all())

    def __repr__(self) -> str:
        size = "?" if self.n_cells is None else self.n_cells
        known = f"{np.count_nonzero(self.known)} of {size} cells known"
        return f"<Replay of snapshot {self.snapshot}, slot {self.slot}, {known}>"

    def _repr_html_(self) -> str | None:
        return Table.parse(self.render(), self.desc)._repr_html_() if self.complete else None

    def _export(self, capacity: cells.Capacity, first: int, count: int, background: int) -> Array:
        """Returns the words of `count` cells from `first` on. Those that no fill wrote are
        `background`."""
        words = memory.unset_words(count * (1 + sum(capacity)), np.dtype(np.uint64), background)
        self._tables.export(self.slot, capacity, first, words)
        return words

    @cached_property
    def words(self) -> Array:
        """The runtime's memory. Raises an Error unless every word is known."""
        if not (self.desc and self.desc.n_cells and self.desc.capacity):
            cause = "the cell table's descriptor (its layout) is needed, which only the program has"
            raise Error(f"{self._where}: {cause}")
        if not self.complete or self._background is None:
            cause = "; ".join(self.doubts) or "nothing shows what its unused entries began with"
            raise Error(f"{self._where}: not all of the table's words are known: {cause}")
        return self._export(self.desc.capacity, 0, self.desc.n_cells, self._background)

    @property
    def table(self) -> Table:
        """A view of `words`."""
        words = self.words
        assert self.desc  # or there would be no words
        return Table(words, self.desc)

    def _blocks(self) -> Iterator[bytes | memoryview]:
        """Yields the table's text, a block at a time."""
        capacity = self._tables.state(self.slot).capacity
        step = _BLOCK_WORDS // (1 + sum(capacity))
        bounds = [*np.flatnonzero(keys.differs_from_previous(self.known)).tolist(), self.known.size]
        for start, end in pairwise(bounds):
            if not self.known[start]:
                last = b"" if end == start + 1 else b"..%d" % (end - 1)
                yield b"cell[%d%s]: unknown\n" % (start, last)
                continue
            for first in range(start, end, step):
                count = min(step, end - first)
                words = self._export(capacity, first, count, UNSET)
                yield from cells.render(capacity, words, 0, count, first)
        if self.n_cells is None:
            yield b"cell[%d..]: unknown, if the table goes on\n" % self.known.size

    def render(self) -> str:
        """Returns the table as PyPTO prints it. Consecutive cells that are not known are one line
        that ends in `unknown`."""
        return memory.join_blocks(self._blocks())

    def to_dict(self) -> dict[str, Any]:
        """Returns what `show --json` prints."""
        names = ("stream", "snapshot", "launch", "task", "slot", "n_cells", "complete", "doubts")
        about = {name: getattr(self, name) for name in names}
        return {**about, "desc": self.desc and str(self.desc), "text": self.render()}

    def write(self, file: memory.Writable) -> int:
        """Streams that text to a binary file, and returns its size."""
        return memory.write_blocks(file, self._blocks())
