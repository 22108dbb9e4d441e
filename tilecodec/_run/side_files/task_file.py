"""The parsed rows of a dump, which can be gigabytes long, to be fetched by launch and task."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._io.temporary import Spool
from tilecodec._trace import keys


class TaskFile:
    """The rows of a dump, in blocks that may wait on disk.

    Its launches are numbered from 0, and a place is `keys.joined(launch, task)`. Each row has as
    many children as its field `count` says: its successors, or its axes.
    """

    def __init__(
        self, row_dtype: np.dtype[np.void], child_dtype: np.dtype[np.generic], count: str
    ) -> None:
        self._none, self._count = (np.zeros(0, row_dtype), np.zeros(0, child_dtype)), count
        self._spool = Spool()
        self._blocks: list[Mapping[str, Mapping[str, Array]]] = []
        self._index: list[Array] = [np.zeros((0, 4), np.int64)]
        self._load = lru_cache(2)(lambda block, blocks=self._blocks: blocks[block]["block"])
        self.n_launches = 0

    def add(self, rows: Array, children: Array, restarts: Array) -> Array:
        """Adds a block of rows, and returns each row's launch. `restarts` marks the rows that begin
        a launch other than the first."""
        dumped_launches: Array = max(self.n_launches - 1, 0) + np.cumsum(restarts)
        self.n_launches = int(dumped_launches[-1]) + 1
        places = keys.joined(dumped_launches, rows["task"])
        starts = np.flatnonzero(keys.differs_from_previous(places))
        block = np.full(starts.size, len(self._blocks))
        counts = np.diff(starts, append=rows.size)
        self._index.append(np.stack([places[starts], block, starts, counts], axis=1))
        self._blocks.append(self._spool.store({"block": {"rows": rows, "children": children}}))
        return dumped_launches

    def _pieces(self, places: Array) -> tuple[Array, Array]:
        """Returns the rows of `index` that have these places, and for each the number of its
        place."""
        index = self.index
        starts = np.searchsorted(index[:, 0], places)
        entries, owners = keys.spans(starts, np.searchsorted(index[:, 0], places, "right") - starts)
        return index[entries], owners

    @property
    def index(self) -> Array:
        """A row for each task in each block: its place, the block, its first row and its count."""
        if len(self._index) > 1:
            self._index = [np.asfortranarray(np.concatenate(self._index))]
        return self._index[0]

    @property
    def places(self) -> Array:
        return keys.distinct(self.index[:, 0])

    @property
    def last_place(self) -> int:
        return int(self.index[-1, 0]) if self.n_launches else -1

    def sizes(self, places: Array) -> Array:
        """Returns how many rows each place has."""
        pieces, owners = self._pieces(places)
        return np.bincount(owners, pieces[:, 3], places.size).astype(np.int64)

    def fetch(self, places: Array) -> tuple[Array, Array, Array]:
        """Returns the rows of each place in turn, their children, and the number of each row's
        place."""
        pieces, owners = self._pieces(places)
        found_rows, found_children = [self._none[0]], [self._none[1]]
        for of_block in np.split(pieces, np.flatnonzero(keys.differs_from_previous(pieces[:, 1])))[
            1:
        ]:
            block = self._load(int(of_block[0, 1]))
            counts = block["rows"][self._count].astype(np.int64)
            rows, _ = keys.spans(of_block[:, 2], of_block[:, 3])
            children, _ = keys.spans(starts_of_spans(counts)[rows], counts[rows])
            found_rows.append(block["rows"].take(rows))
            found_children.append(block["children"].take(children))
        row_owners = np.repeat(owners, pieces[:, 3])
        return np.concatenate(found_rows), np.concatenate(found_children), row_owners

    def content(self, place: int) -> bytes:
        """Returns bytes that are equal for tasks that have the same rows, wherever those stand in
        their files."""
        rows, children, _ = self.fetch(np.array([place]))
        columns = [rows[key] for key in rows.dtype.names or () if key != "line"]
        return b"".join(column.tobytes() for column in (*columns, children))


def places_of(dumped_launches: Array, tasks: Array) -> Array:
    """Returns the place of each launch and task. Where either is -1, so is the place, which has no
    rows."""
    return np.where((dumped_launches < 0) | (tasks < 0), -1, keys.joined(dumped_launches, tasks))
