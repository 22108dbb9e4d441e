"""The parsed rows of a file that can be gigabytes long, to be fetched by run and task."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._io.temporary import Spool
from tilecodec._trace import keys


class TaskFile:
    """A run is one launch's part of the file. Each row owns as many children as its field `count`
    says. A place is `keys.joined(run, task)`."""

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
        """`restarts` marks the rows that begin a run, other than the first. Gives their runs."""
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
        """The index's entries for these places, and which place each is for."""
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
        pieces, owners = self._pieces(places)
        return np.bincount(owners, pieces[:, 3], places.size).astype(np.int64)

    def fetch(self, places: Array) -> tuple[Array, Array, Array]:
        """The rows of each place in turn, their children, and the number of each row's place."""
        pieces, owners = self._pieces(places)
        found_rows, found_children = [self._none[0]], [self._none[1]]
        for own in np.split(pieces, np.flatnonzero(keys.differs_from_previous(pieces[:, 1])))[1:]:
            block = self._load(int(own[0, 1]))
            counts = block["rows"][self._count].astype(np.int64)
            rows, _ = keys.spans(own[:, 2], own[:, 3])
            children, _ = keys.spans(starts_of_spans(counts)[rows], counts[rows])
            found_rows.append(block["rows"].take(rows))
            found_children.append(block["children"].take(children))
        row_owners = np.repeat(owners, pieces[:, 3])
        return np.concatenate(found_rows), np.concatenate(found_children), row_owners

    def content(self, place: int) -> bytes:
        """Equal for tasks that have the same rows, wherever those stand."""
        rows, children, _ = self.fetch(np.array([place]))
        columns = [rows[key] for key in rows.dtype.names or () if key != "line"]
        return b"".join(own.tobytes() for own in (*columns, children))


def places_of(dumped_launches: Array, tasks: Array) -> Array:
    """Run or task -1 has no rows."""
    return np.where((dumped_launches < 0) | (tasks < 0), -1, keys.joined(dumped_launches, tasks))
