"""Groups a log's errors by code, and tells which of them matter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._trace import keys
from tilecodec._trace.results import Location, location_of
from tilecodec._trace.table import TraceTable

#: Healthy runs have these: of a slot without a table, of printing a task graph, and of the
#: simulator failing to draw a chart.
ROUTINE_CODES = (0x76006, 0x77003, 0x77004, 0x1637F)
#: The last of those as release 0.2 has it, without a code.
_FAILED_CHART = re.compile(r"cmd error: .*swim_lane\.py")
#: As CANN words it in its log and on the console, and as PyPTO does on the console.
_CORE_FAILED = re.compile(
    r"there is an (exception of|aicore error|aivec error)|reason=\[?aicore exception"
    r"|, retcode: -?[0-9]+, kernelName: "
)
_CANN_CODE = re.compile(r"E[0-9A-Z][0-9]{4}\b")
_CORE = re.compile(r"core id is ([0-9]{1,9})")
_KERNEL = re.compile(r"kernelName: ([^\s,]+)")
TIMEOUT_CODES = (0x72001, 0x72002, 0x72006, 0x7200A, 0x7200C, 0x72005)
_RUNTIME_CODES = range(0x70000, 0x80000)


def code_name(code: int) -> str | None:
    return f"F{code:05X}" if code else None


class Nature(IntEnum):
    OTHER = 0
    ROUTINE = 1
    CORE_FAILED = 2


class ErrorGroup(NamedTuple):
    """The errors of one launch that have one code and nature. `message` and `at` are those of the
    first. Errors about failed cores may name the `cores` and the `kernels`."""

    launch: int
    code: int
    nature: Nature
    times: int
    message: str
    at: Location
    #: When the first was logged, as YYYYMMDDhhmmssmmm, or -1.
    time: int
    cores: frozenset[int] = frozenset()
    kernels: frozenset[str] = frozenset()

    @property
    def is_routine(self) -> bool:
        return self.nature is Nature.ROUTINE

    @property
    def is_of_runtime(self) -> bool:
        return self.code in _RUNTIME_CODES

    @property
    def name(self) -> str:
        if _CANN_CODE.match(self.message):
            return "an error of CANN"
        return code_name(self.code) or "an error without a code"

    def joined(self, later: ErrorGroup) -> ErrorGroup:
        named = self.cores | later.cores, self.kernels | later.kernels
        return self._replace(times=self.times + later.times, cores=named[0], kernels=named[1])


def _natures(errors: TraceTable) -> Array:
    """Returns the `Nature` of each error."""
    messages, codes = errors.names["message"], errors["code"]
    numbers = keys.distinct(errors["message"]).tolist()
    charts = [number for number in numbers if _FAILED_CHART.match(messages[number])]
    of_cores = [number for number in numbers if _CORE_FAILED.search(messages[number])]
    is_routine = np.isin(codes, ROUTINE_CODES) | (np.isin(errors["message"], charts) & (codes == 0))
    return np.where(np.isin(errors["message"], of_cores), Nature.CORE_FAILED, is_routine)


def are_routine(errors: TraceTable) -> Array:
    return _natures(errors) == Nature.ROUTINE if errors.n_rows else np.zeros(0, bool)


def groups_in(errors: TraceTable) -> Iterator[ErrorGroup]:
    if not errors.n_rows:
        return
    messages, natures = errors.names["message"], _natures(errors)
    group_of = keys.ranked_rows(errors["launch"], natures, errors["code"])
    _, firsts, counts = np.unique(group_of, return_index=True, return_counts=True)
    for first, count in sorted(zip(firsts.tolist(), counts.tolist(), strict=True)):
        kind = int(errors["launch"][first]), int(errors["code"][first]), Nature(natures[first])
        message, time = messages[errors["message"][first]], int(errors["time"][first])
        group = ErrorGroup(*kind, count, message, location_of(errors, first), time)
        if group.nature is Nature.CORE_FAILED:
            numbers = keys.distinct(errors["message"][group_of == group_of[first]]).tolist()
            text = "\n".join(messages[number] for number in numbers)
            cores, kernels = map(int, _CORE.findall(text)), _KERNEL.findall(text)
            group = group._replace(cores=frozenset(cores), kernels=frozenset(kernels))
        yield group
