"""A whole table at one snapshot, rebuilt from the fills."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from tilecodec._binding import Array, CData, call, lib, new, pointer
from tilecodec._errors import Error
from tilecodec._tables import memory
from tilecodec._tables.desc import cell_layout
from tilecodec._tables.table import Table, explain_capacity, render_cells
from tilecodec._trace import keys
from tilecodec._trace.pairing import LaunchFiles, sized
from tilecodec._trace.replaying import Replayer
from tilecodec._trace.schema import Tables
from tilecodec._trace.table import positions
from tilecodec._words import UNSET

_ALL_ONES = 2**64 - 1
_BLOCK_WORDS = 1 << 17


def table_words(rows: Tables, slot: int, position: int) -> int | None:
    """The size that the log gave last before `position`, or else first after it."""
    sizes = rows["table_sizes"].take(rows["table_sizes"]["slot"] == slot)
    if not sizes.n_rows:
        return None
    return int(sizes["words"][max(int(np.searchsorted(positions(sizes), position)) - 1, 0)])


class Replay:
    """The table of one slot at one snapshot. Get one from `Trace.replay`.

    `n_cells` is None if nothing tells the table's size, and `desc` if no program is at hand.
    `known` marks the cells that the log determines. `doubts` says in words what is not known, and
    where the log contradicts itself; a cell that the log shows wins over the replay.
    """

    def __init__(
        self, rows: Tables, row: int, files: LaunchFiles, earlier_cells: Array | None
    ) -> None:
        """`rows` are those of the slot in its launch. `earlier_cells` were filled by earlier
        launches; it is None if there were none."""
        snapshots = rows["snapshots"]
        self.stream, self.snapshot, self.launch, self.task, self.slot = (
            int(snapshots[key][row]) for key in ("stream", "snapshot", "launch", "task", "slot")
        )
        self._where = (
            f"{snapshots.names['file'][snapshots['file'][row]]}: line {snapshots['line'][row]}"
        )
        position = int(positions(snapshots)[row])
        self._replayer = Replayer()
        contradictions = self._replayer.run(rows, position)
        self._summary: CData = new("tc_replay_summary *")
        lib.tc_replay_summarise(self._replayer.native, self.slot, self._summary)
        self.doubts = [
            f"line {rows[name]['line'][at]} contradicts the fills before it, in cell {cell}"
            for name, at, cell, *_ in contradictions[:10]
        ]
        self.desc = files.desc(self.slot, table_words(rows, self.slot, position))
        self.n_cells = self._size(rows, row)
        self._start = self._starting_word(files._is_first_of_compilation or earlier_cells is None)
        self._exact = self._start is not None and not contradictions

        self.known: Array = np.full(self.n_cells or self._summary.n_cells, self._start == UNSET)
        if (
            earlier_cells is not None
            and not files._is_first_of_compilation
            and not self._was_reset(rows, earlier_cells)
        ):
            self.known[earlier_cells[earlier_cells < self.known.size]] = False
        lib.tc_replay_known(
            self._replayer.native, self.slot, self.known.size, pointer(self.known, writable=True)
        )
        if unknown := self.known.size - int(np.count_nonzero(self.known)):
            cause = (
                "records before this snapshot are missing"
                if self._replayer.has_gap
                else "the launch may have begun from other contents"
            )
            self.doubts.append(f"{unknown} of {self.known.size} cells are unknown, because {cause}")
        if self.n_cells is not None and self._summary.n_cells > self.n_cells:
            self.doubts.append(
                f"the log also names cell {self._summary.n_cells - 1}, past the table's end"
            )
        if self.n_cells is None:
            self.doubts.append(
                f"the table's size is unknown; it has at least {self.known.size} cells. "
                "The program would tell"
            )

    def _size(self, rows: Tables, row: int) -> int | None:
        snapshots, highest = rows["snapshots"], int(self._summary.n_cells)
        whole = snapshots["complete"] & (snapshots["cells_damaged"] == 0)
        # A table that gets new memory can change its size, so only snapshots of one tag are asked.
        shown = snapshots["cells_seen"][whole & (snapshots["tag"] == snapshots["tag"][row])]
        size = (
            int(snapshots["cells_seen"][row])
            if whole[row]
            else int(shown[0])
            if shown.size
            else None
        )
        if self.desc and self.desc.n_cells:
            fits = all(map(int.__le__, self._summary.layout.capacity, self.desc.capacity or ()))
            if fits and (
                self.desc.n_cells >= highest if size is None else self.desc.n_cells == size
            ):
                return self.desc.n_cells
            self.doubts.append(
                f"the program's descriptor {self.desc} does not fit the log, and is not used"
            )
            self.desc = None
        elif self.desc and size:
            self.desc = sized(self.desc, size * self.desc.cell_words)
        return size

    def _starting_word(self, fresh_program: bool) -> int | None:
        summary = self._summary
        if (
            self._replayer.has_gap
            or summary.began_otherwise
            or (summary.began_unset and summary.began_all_ones)
        ):
            return None
        if summary.began_all_ones:
            return _ALL_ONES
        return UNSET if summary.began_unset or fresh_program else None

    @staticmethod
    def _was_reset(rows: Tables, earlier_cells: Array) -> bool:
        """Whether the launch shows as unset a cell that an earlier one filled."""
        cells = rows["cells"]
        return bool(keys.contains(earlier_cells, cells["cell"][cells["meta"] == UNSET]).any())

    @property
    def complete(self) -> bool:
        """Whether the size and every cell are known."""
        return self.n_cells is not None and bool(self.known.all())

    def __repr__(self) -> str:
        size = "?" if self.n_cells is None else self.n_cells
        return (
            f"<Replay of snapshot {self.snapshot}, slot {self.slot}, "
            f"{np.count_nonzero(self.known)} of {size} cells known>"
        )

    def _repr_html_(self) -> str | None:
        return Table.parse(self.render(), self.desc)._repr_html_() if self.complete else None

    def _export(self, layout: CData, first: int, count: int, background: int) -> Array:
        words = memory.unset_words(
            count * (1 + sum(layout.capacity)), np.dtype(np.uint64), background
        )
        call(
            lib.tc_replay_export,
            self._replayer.native,
            self.slot,
            layout,
            first,
            count,
            pointer(words, writable=True),
            explain=explain_capacity,
        )
        return words

    @cached_property
    def words(self) -> Array:
        """The runtime's memory. Raises an Error unless every word is known."""
        if not (self.desc and self.desc.n_cells):
            raise Error(
                f"{self._where}: the table's words need its descriptor, which is in the program"
            )
        if not (self.complete and self._exact and self._start is not None):
            cause = "; ".join(self.doubts) or "nothing shows what its unused entries began with"
            raise Error(f"{self._where}: not all of the table's words are known: {cause}")
        return self._export(cell_layout(self.desc), 0, self.desc.n_cells, self._start)

    @property
    def table(self) -> Table:
        """A view of `words`."""
        words = self.words
        assert self.desc  # or there would be no words
        return Table(words, self.desc)

    def _blocks(self) -> Iterator[bytes | memoryview]:
        layout = new("tc_cell_layout *", self._summary.layout)
        step = _BLOCK_WORDS // (1 + sum(layout.capacity))
        bounds = [*np.flatnonzero(keys.starts_of_runs(self.known)).tolist(), self.known.size]
        for start, end in pairwise(bounds):
            if not self.known[start]:
                yield (
                    b"cell[%d]: unknown\n" % start
                    if end == start + 1
                    else b"cell[%d..%d]: unknown\n" % (start, end - 1)
                )
                continue
            for first in range(start, end, step):
                count = min(step, end - first)
                yield from render_cells(
                    layout, self._export(layout, first, count, UNSET), 0, count, first
                )
        if self.n_cells is None:
            yield b"cell[%d..]: unknown, if the table goes on\n" % self.known.size

    def render(self) -> str:
        """PyPTO's text. Each run of cells that are not known is one line that ends in `unknown`."""
        return memory.join_blocks(self._blocks())

    def write(self, file: memory.Writable) -> int:
        """Streams that text to a binary file, and returns its size."""
        return memory.write_blocks(file, self._blocks())
