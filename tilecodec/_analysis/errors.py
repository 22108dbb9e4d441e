"""Groups a log's errors by code, and tells which of them matter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._analysis.results import Location, location_of
from tilecodec._log import keys
from tilecodec._log.table import TraceTable

#: Healthy runs have these: of a slot without a table, of printing a task graph, and of the
#: simulator failing to draw a chart.
ROUTINE_CODES = (0x76006, 0x77003, 0x77004, 0x1637F)
#: The last of those as release 0.2 has it, without a code.
_FAILED_CHART = re.compile(r"cmd error: .*swim_lane\.py")
_RUNTIME_CODES = range(0x70000, 0x80000)


def code_name(code: int) -> str | None:
    return f"F{code:05X}" if code else None


class ErrorGroup(NamedTuple):
    """The errors of one launch with one code, in the words and at the place of the first."""

    launch: int
    code: int
    is_routine: bool
    times: int
    message: str
    at: Location

    @property
    def is_of_runtime(self) -> bool:
        return self.code in _RUNTIME_CODES

    @property
    def name(self) -> str:
        return code_name(self.code) or "an error without a code"


def groups_in(errors: TraceTable) -> Iterator[ErrorGroup]:
    if not errors.n_rows:
        return
    messages, codes = errors.names["message"], errors["code"]
    uncoded = keys.distinct(errors["message"][codes == 0]).tolist()
    charts = [number for number in uncoded if _FAILED_CHART.match(messages[number])]
    is_routine = np.isin(codes, ROUTINE_CODES) | np.isin(errors["message"], charts)
    groups = keys.joined(2 * errors["launch"].astype(np.int64) + is_routine, codes)
    _, firsts, counts = np.unique(groups, return_index=True, return_counts=True)
    for first, count in sorted(zip(firsts.tolist(), counts.tolist(), strict=True)):
        group = int(errors["launch"][first]), int(codes[first]), bool(is_routine[first])
        message = messages[errors["message"][first]]
        yield ErrorGroup(*group, count, message, location_of(errors, first))
