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
        if name not in numbers:
            numbers[name] = len(numbers)
            self._lists[column] = [*numbers, ""]  # a new list, because workers read the old one
        return numbers[name]

    def completed(self, operands: TraceTable) -> TraceTable:
        """With the names so far. A detail that nothing tells is -1, and takes no memory."""
        columns = dict(operands)
        for key, dtype in OPERAND_DETAILS.items():
            if key not in columns:
                columns[key] = np.broadcast_to(np.array(-1, dtype), operands.n_rows)
        names = operands.names | self._lists
        return TraceTable(operands.name, columns, names, operands.function_names)
