"""The names that the columns of `operands` index."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tilecodec._trace.schema import OPERAND_DETAILS
from tilecodec._trace.table import TraceTable


class DetailNames:
    """Numbers names as they are met, so that the last batch of a run has them all."""

    def __init__(self) -> None:
        columns = "dtype", "tensor", "source_file"
        self._numbers: dict[str, dict[str, int]] = {key: {} for key in columns}
        self._lists: dict[str, Sequence[str]] = {key: [""] for key in columns}

    def number(self, column: str, name: str | None) -> int:
        if not name:
            return -1
        numbers = self._numbers[column]
        return numbers.setdefault(name, len(numbers))

    def completed(self, operands: TraceTable, earlier: DetailNames | None = None) -> TraceTable:
        """Returns the table with the names so far. If its columns index `earlier` names, they get
        the numbers of these. A detail that nothing tells is -1, and takes no memory."""
        columns = dict(operands)
        for key, listed in earlier._numbers.items() if earlier else ():
            numbers = [self.number(key, name) for name in listed]
            if numbers != list(range(len(numbers))):
                columns[key] = np.array([*numbers, -1], OPERAND_DETAILS[key])[columns[key]]
        for key, dtype in OPERAND_DETAILS.items():
            if key not in columns:
                columns[key] = np.broadcast_to(np.array(-1, dtype), operands.n_rows)
        for key, known in self._numbers.items():
            if len(known) >= len(self._lists[key]):
                self._lists[key] = [*known, ""]  # a new list, because workers read the old one
        names = operands.names | self._lists
        return TraceTable(operands.name, columns, names, operands.function_names)
