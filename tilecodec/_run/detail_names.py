"""The names that some columns of `operands` and `functions` index."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tilecodec._arrays import Array
from tilecodec._trace.schema import DETAILS
from tilecodec._trace.table import TraceTable

_COLUMNS = ("dtype", "tensor", "source_file", "iteration")


class DetailNames:
    """Numbers names as they are met, so that the last batch of a run has them all. Each list of
    names ends in "", which is what the number -1 picks."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {key: {} for key in _COLUMNS}
        self._lists: dict[str, Sequence[str]] = {key: [""] for key in _COLUMNS}

    def number(self, column: str, name: str | None) -> int:
        if not name:
            return -1
        numbers = self._numbers[column]
        return numbers.setdefault(name, len(numbers))

    def numbers(self, column: str, names: Sequence[str | None], indices: Array) -> Array:
        """Returns the number of the name that each index picks. The index -1 gives -1."""
        of_names = [self.number(column, name) for name in names]
        numbers: Array = np.array([*of_names, -1], np.int32)[indices]
        return numbers

    def _listed(self, column: str) -> Sequence[str]:
        if len(self._numbers[column]) >= len(self._lists[column]):
            # It is a new list, because workers read the old one.
            self._lists[column] = [*self._numbers[column], ""]
        return self._lists[column]

    def completed(self, table: TraceTable, numbered_by: DetailNames | None = None) -> TraceTable:
        """Returns a table with all its `DETAILS`, and the names so far. If its columns were
        `numbered_by` other names, they get the numbers of these."""
        if table.name not in DETAILS:
            return table
        columns, named = dict(table), [key for key in _COLUMNS if key in DETAILS[table.name]]
        for key in named:
            if numbered_by and key in columns:
                columns[key] = self.numbers(key, numbered_by._listed(key)[:-1], columns[key])
        for key, dtype in DETAILS[table.name].items():
            if key not in columns:  # nothing tells it, and so it takes no memory
                unknown = np.array(False if dtype.kind == "b" else -1, dtype)
                columns[key] = np.broadcast_to(unknown, table.n_rows)
        names = table.names | {key: self._listed(key) for key in named}
        return TraceTable(table.name, columns, names, table.function_names)
