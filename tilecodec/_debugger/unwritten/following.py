"""Takes the parts of some launches, in order, through what each launch has written so far."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.races.sides import operand_ids
from tilecodec._debugger.unwritten.buffers import buffers_of, lacks_operands
from tilecodec._native.analysis import Boxes
from tilecodec._native.memory import Memory, Uses
from tilecodec._native.operands import MAY_BE_UNWRITTEN
from tilecodec._run.launch import Launch
from tilecodec._run.operands.arguments import Arguments
from tilecodec._run.operands.bases import NOWHERE
from tilecodec._run.operands.meanings import Meanings
from tilecodec._run.operands.memory import WORKSPACE
from tilecodec._trace import keys
from tilecodec._trace.rows import span
from tilecodec._trace.table import TraceTable

#: How much is known of a task. One that is damaged may lack a write. One that is broken may also
#: lack an allocation.
_WHOLE, _DAMAGED, _BROKEN = range(3)


class _Tasks(NamedTuple):
    """The tasks from `first` to `end` of one launch, which have one `state`, and the `rows` of
    their operands."""

    launch: Launch
    first: int
    end: int
    state: int
    rows: slice


class PartUses(NamedTuple):
    """What a part does to memory."""

    meanings: Meanings
    uses: Uses
    tasks: list[_Tasks]


def _consecutive_tasks(meanings: Meanings, states: Array) -> Iterator[_Tasks]:
    """Yields a part's tasks in stretches that follow one another in one launch, and have one
    state."""
    part = meanings.operands.part
    indices = np.flatnonzero(part.completeness.is_begun & (part.task >= 0))
    steps = part.task[indices] - np.arange(indices.size)
    starts = np.flatnonzero(
        keys.differs_from_previous(part.launch[indices], steps, states[indices])
    )
    firsts, lasts = indices[starts], indices[np.roll(starts, -1) - 1]
    bounds = meanings.operands.columns.task_index.searchsorted([firsts, lasts + 1]).T.tolist()
    for first, last, rows in zip(firsts.tolist(), lasts.tolist(), bounds, strict=True):
        numbers = int(part.task[first]), int(part.task[last]) + 1
        yield _Tasks(part.launches[first], *numbers, int(states[first]), slice(*rows))


def uses_in(meanings: Meanings, arguments: Arguments, part_number: int) -> PartUses:
    """Returns what a part reads and writes of each buffer, in the form that `Follower` takes."""
    operands, part, columns = meanings.operands, meanings.operands.part, meanings.operands.columns
    names, use_columns = buffers_of(operands, arguments)
    task_indices = columns.task_index
    meaning: Array = meanings.meaning
    is_broken = ~operands.complete
    if (is_nameless := names == NOWHERE).any():
        is_lost = is_nameless & (columns.location != WORKSPACE)
        is_broken = is_broken | part.marking(task_indices[is_lost])
        # In the worst case, nothing has written a buffer that is not known.
        meaning = meaning * (~is_nameless | (is_lost & ~columns.write))
    if not operands.complete.all():  # such a task is unknown anyway
        is_skipped = ~operands.complete[task_indices]
        meaning = np.where(is_skipped, meaning | np.uint16(MAY_BE_UNWRITTEN), meaning)
    is_damaged = part.completeness.may_be_misplaced | lacks_operands(operands)
    is_damaged |= np.array([bool(launch.disagreement) for launch in part.launches], bool)
    states = np.where(is_broken, _BROKEN, np.where(is_damaged, _DAMAGED, _WHOLE))

    use_columns |= {
        "operation": columns.operation,
        "write": columns.write,
        "location": columns.location,
    }
    use_columns |= {
        "instance": keys.instance_of(columns.node),
        "is_argument": operands.argument >= 0,
    }
    use_columns |= {"meaning": meaning, "source": meanings.sources}
    boxes = Boxes({**meanings.box_columns, "base": names}, meanings.axes)
    uses = Uses(boxes, use_columns, operand_ids(part_number, 0))
    return PartUses(meanings, uses, list(_consecutive_tasks(meanings, states)))


class Follower:
    """Keeps what each launch of a group has written."""

    def __init__(self, arguments: TraceTable) -> None:
        self._arguments = arguments.take(np.argsort(arguments["launch"], kind="stable"))
        #: By launch, each with the number of its next task.
        self._memories: dict[int, tuple[Memory, int]] = {}

    def _begin(self, launch: Launch) -> Memory:
        """Returns the memory of a launch before its first task. Without the program, only the log's
        list of arguments tells which tensors are the caller's."""
        memory, number = Memory(doubts_incasts=not launch.program), launch.logged.launch
        rows = span(self._arguments["launch"], number, number)
        inputs = self._arguments["index"][rows][~self._arguments["output"][rows]].tolist()
        if not launch.program and (not inputs or set(inputs) != set(range(len(inputs)))):
            memory.doubt()
        return memory

    def follow(self, part: PartUses) -> Iterator[Array]:
        """Applies a part's writes, and yields the unwritten boxes of its reads, as rows of
        `tc_unwritten_box`."""
        for launch, first, end, state, rows in part.tasks:
            number = launch.logged.launch
            memory, expected = self._memories.get(number) or (self._begin(launch), 0)
            self._memories[number] = memory, end
            if state == _BROKEN:
                memory.forget()
            elif first != expected:
                memory.doubt()
            unwritten_boxes = memory.follow(part.uses, rows)
            if state != _WHOLE:
                unwritten_boxes["is_certain"] = False
                memory.doubt()
            if unwritten_boxes.size:
                yield unwritten_boxes

    def unwritten_boxes_in_arguments(self) -> Iterator[tuple[int, Array]]:
        """Yields each launch that has written an argument only in part, with the boxes that it
        left."""
        for launch, (memory, _) in self._memories.items():
            if (unwritten_boxes := memory.unwritten_boxes_in_arguments()).size:
                yield launch, unwritten_boxes
