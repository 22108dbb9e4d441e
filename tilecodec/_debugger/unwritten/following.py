"""Takes the parts of some launches, in order, through what each has written so far."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.evidence.gaps import has_gaps
from tilecodec._debugger.unwritten.buffers import Buffers
from tilecodec._debugger.unwritten.effects import effects_of
from tilecodec._native.analysis import Boxes
from tilecodec._native.memory import EFFECTS, Memory, Uses
from tilecodec._run.launch import Launch
from tilecodec._run.operands.memory import NOWHERE, WORKSPACE
from tilecodec._run.operands.roles import Roles
from tilecodec._trace import keys
from tilecodec._trace.rows import span
from tilecodec._trace.table import TraceTable


class _Tasks(NamedTuple):
    """Those from `first` to `end` of one launch, and the `rows` of their operands."""

    launch: Launch
    first: int
    end: int
    are_whole: bool
    rows: slice


class PartUses(NamedTuple):
    uses: Uses
    tasks: list[_Tasks]
    has_casts: set[int]


def _runs_of_tasks(roles: Roles, is_whole: Array) -> Iterator[_Tasks]:
    part = roles.operands.part
    indices = np.flatnonzero(part.having(part.rows["functions"]) & (part.task >= 0))
    steps = part.task[indices] - np.arange(indices.size)
    starts = np.flatnonzero(keys.starts_of_runs(part.launch[indices], steps, is_whole[indices]))
    firsts, lasts = indices[starts], indices[np.roll(starts, -1) - 1]
    bounds = roles.operands.rows["task_index"].searchsorted([firsts, lasts + 1]).T.tolist()
    for first, last, rows in zip(firsts.tolist(), lasts.tolist(), bounds, strict=True):
        numbers = int(part.task[first]), int(part.task[last]) + 1
        yield _Tasks(part.launches[first], *numbers, bool(is_whole[first]), slice(*rows))


def uses_in(
    roles: Roles, buffers: Buffers, is_damaged: Array | None = None, *, certain: bool
) -> PartUses:
    """`is_damaged` marks more tasks whose writes may be lost."""
    operands, part = roles.operands, roles.operands.part
    owners, is_known = operands.rows["task_index"], buffers.names != NOWHERE
    is_lost = ~is_known & (operands.rows["location"] != WORKSPACE)
    is_whole = operands.complete & ~part.having({"task_index": owners[is_lost]})
    if certain:
        is_whole &= ~has_gaps(part, only_wide=True)
        is_whole &= np.array([not own.disagreement for own in part.launches], bool)
    if is_damaged is not None:
        is_whole &= ~is_damaged
    # In the worst case, nothing has written a buffer that is not known.
    is_followed = is_known if certain else is_known | (is_lost & ~operands.rows["write"])
    effects = effects_of(roles, is_followed, certain=certain)
    if not operands.complete.all():  # such a task is unknown anyway
        effects[~operands.complete[owners] & (effects < EFFECTS["write"])] = EFFECTS["none"]
    boxes = Boxes(roles.box_columns() | {"base": buffers.names}, operands.axes, not certain)
    uses = Uses(boxes, {**buffers.columns_for(certain=certain), "effect": effects})
    has_casts = set(part.launch[part.having(part.rows["casts"])].tolist())
    return PartUses(uses, list(_runs_of_tasks(roles, is_whole)), has_casts)


class Follower:
    """With `certain`, each gap that it gives is real. Otherwise it misses none."""

    def __init__(self, arguments: TraceTable, *, certain: bool) -> None:
        self._arguments = arguments.take(np.argsort(arguments["launch"], kind="stable"))
        self._certain = certain
        #: By launch, each with the number of its next task.
        self._memories: dict[int, tuple[Memory | None, int]] = {}

    def _begin(self, launch: Launch, has_casts: bool) -> Memory | None:
        number = launch.logged.launch
        own = span(self._arguments["launch"], number, number)
        addresses, is_output = self._arguments["address"][own], self._arguments["output"][own]
        if not (addresses.size or launch.program or has_casts or launch.logged.kind == "stock"):
            return None  # nothing tells of any tensor where it is from, so each may be an argument
        trusts_incasts = self._certain and not launch.program
        memory = Memory(addresses, is_lenient=self._certain, trusts_incasts=trusts_incasts)
        inputs = self._arguments["index"][own][~is_output].tolist()
        if trusts_incasts and (not inputs or set(inputs) != set(range(len(inputs)))):
            memory.forget()  # the log has lost an argument
        return memory

    def follow(self, part: PartUses) -> Iterator[Array]:
        """Rows of `tc_gap`."""
        for launch, first, end, are_whole, rows in part.tasks:
            number = launch.logged.launch
            # In the worst case, all that was written so far is of tensors that are gone.
            if number not in self._memories or not (are_whole or self._certain):
                self._memories[number] = self._begin(launch, number in part.has_casts), 0
            memory, expected = self._memories[number]
            self._memories[number] = memory, end
            if memory and self._certain and (first != expected or not are_whole):
                memory.forget()
            if memory and (are_whole or not self._certain):
                gaps = memory.follow(part.uses, rows)
                if gaps.size:
                    yield gaps

    def gaps_in_arguments(self) -> Iterator[tuple[int, Array]]:
        """Each with its launch."""
        for launch, (memory, _) in self._memories.items():
            if memory and (gaps := memory.gaps_in_arguments()).size:
                yield launch, gaps
