"""Judges what a group of launches reads against what it has written.

One pass in the worst case clears most groups. The others are gone through again with all that the
compiler tells, to say what is certain.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.races.sides import RaceSide, RaceSides
from tilecodec._debugger.unwritten.buffers import BufferReader, Buffers
from tilecodec._debugger.unwritten.describing import partly_written, unwritten_read
from tilecodec._debugger.unwritten.effects import needs_compiler
from tilecodec._debugger.unwritten.following import Follower, PartUses, uses_in
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.unknowns import unknown_at
from tilecodec._native.operands import YES
from tilecodec._native.rows import grouped
from tilecodec._run.group import LaunchGroup
from tilecodec._run.launch import Launch
from tilecodec._run.operands.arguments import Arguments
from tilecodec._run.operands.roles import Roles
from tilecodec._trace import keys

#: Of one operand of the program, in one launch. The last counts the rest.
MAX_READS = 256


class _Writers:
    """An example of the writes of each source line to each buffer, by a label for the C core."""

    def __init__(self) -> None:
        self._labels: dict[Hashable, int] = {}
        self._examples: list[RaceSide] = []

    def labels(self, roles: Roles, sides: RaceSides, names: Array, wanted: Array) -> Array:
        operands = roles.operands
        rows = np.flatnonzero(wanted & operands.rows["write"] & (roles.hubs != YES))
        launches = operands.part.launch[operands.rows["task_index"][rows]]
        kind_of, firsts = grouped(launches, names[rows], *roles.kind_columns(rows).values())
        of_kinds = []
        for row in rows[firsts].tolist():
            side = sides.of(row)
            writer = side.place[1], names[row], side.origin.source or side.origin.function
            label = self._labels.setdefault((writer, side.side.shape), len(self._examples))
            if label == len(self._examples):
                self._examples.append(side)
            of_kinds.append(label)
        labels = np.full(names.size, -1, np.int32)
        labels[rows] = np.array(of_kinds, np.int32)[kind_of]
        return labels

    def of(self, gap: Array) -> list[RaceSide]:
        return [self._examples[label] for label in gap["writers"].tolist() if label >= 0]


class _SecondPass:
    """`suspects` are the buffers that have gaps in the worst case."""

    def __init__(
        self, arguments: Arguments, reader: BufferReader, suspects: Array, result: CheckResult
    ) -> None:
        self._reader, self._suspects, self._result = reader, suspects, result
        self._certain = Follower(arguments.table, certain=True)
        self._possible = Follower(arguments.table, certain=False)
        self._writers = _Writers()
        #: By launch and kind of operand: its number of gaps, and the place of its last fault.
        self._counts: Counter[Hashable] = Counter()
        self._lasts: dict[Hashable, int] = {}

    def add(self, roles: Roles) -> None:
        buffers, sides = self._reader.of(roles.operands), RaceSides(roles)
        is_suspect = keys.contains(self._suspects, buffers.names)
        labels = self._writers.labels(roles, sides, buffers.names, is_suspect)
        labelled = Buffers(buffers.names, {**buffers.columns, "label": labels})
        is_damaged = self._reader.lacks_operands(roles.operands)
        is_doubtful = np.zeros(labels.size, bool)
        for gaps in self._possible.follow(uses_in(roles, buffers, certain=False)):
            is_doubtful[gaps["row"]] = True
        for gaps in self._certain.follow(uses_in(roles, labelled, is_damaged, certain=True)):
            is_doubtful[gaps["row"]] = False
            self._add_faults(roles, sides, gaps)
        rows = np.flatnonzero(is_doubtful)
        task_of, firsts = grouped(roles.operands.rows["task_index"][rows])
        for row, count in zip(rows[firsts].tolist(), np.bincount(task_of).tolist(), strict=True):
            read = sides.of(row)
            where = f" at {read.origin.source}" if read.origin.source else ""
            detail = f"{read.op}{where}, on {read.tensor_text}"
            unknown = unknown_at(read.place, "may_be_unwritten", detail)
            self._result.unknown.append(replace(unknown, first=read.op, count=count))

    def _add_faults(self, roles: Roles, sides: RaceSides, gaps: Array) -> None:
        faults, operands = self._result.faults, roles.operands
        launches = operands.part.launch[operands.rows["task_index"][gaps["row"]]]
        kinds = roles.kind_columns(gaps["row"])
        columns = (launches, *(kinds[key] for key in ("key", "op", "write", "position")))
        unlisted: Counter[Hashable] = Counter()
        for index, kind in enumerate(zip(*(own.tolist() for own in columns), strict=True)):
            self._counts[kind] += 1
            if self._counts[kind] > MAX_READS:
                unlisted[kind] += 1
                continue
            gap, self._lasts[kind] = gaps[index], len(faults)
            faults.append(unwritten_read(gap, sides.of(int(gap["row"])), self._writers.of(gap)))
        for own, count in unlisted.items():
            last = faults[self._lasts[own]]
            faults[self._lasts[own]] = replace(last, count=last.count + count)

    def add_arguments(self, launches: Mapping[int, Launch]) -> None:
        for number, gaps in self._certain.gaps_in_arguments():
            if _has_all_tasks(launches[number]):
                described = ((gap, self._writers.of(gap)) for gap in gaps)
                self._result.notes += (partly_written(gap, own) for gap, own in described if own)


def _has_all_tasks(launch: Launch) -> bool:
    return launch.logged.ended and not launch.logged.last_task_open and not launch.has_gaps


class MemoryJudge:
    """Any thread can `add` a part of the group, with its number from 0. `finish` comes last."""

    def __init__(self, group: LaunchGroup, arguments: Arguments) -> None:
        self._group, self._arguments = group, arguments
        self._reader = BufferReader(arguments)
        self._follower = Follower(arguments.table, certain=False)
        self._suspects: set[int] = set()
        self._waiting: dict[int, PartUses] = {}
        self._next_part, self._following = 0, threading.Lock()

    def add(self, number: int, roles: Roles) -> None:
        """No worker waits. A part that comes too early is left to a later call."""
        has_calls = any(launch.kernel.has_calls for launch in roles.operands.part.launches)
        roles = roles.with_compiler if has_calls and needs_compiler(roles) else roles
        self._waiting[number] = uses_in(roles, self._reader.of(roles.operands), certain=False)
        if self._following.acquire(blocking=False):
            try:
                self._follow_waiting_parts()
            finally:
                self._following.release()

    def _follow_waiting_parts(self) -> None:
        while uses := self._waiting.pop(self._next_part, None):
            self._next_part += 1
            for gaps in self._follower.follow(uses):
                self._suspects.update(keys.distinct(gaps["base"]).tolist())

    def finish(self, again: Callable[[], Iterable[Roles]], result: CheckResult) -> None:
        self._follow_waiting_parts()
        for launch, gaps in self._follower.gaps_in_arguments():
            if _has_all_tasks(self._group.launches[launch]):
                self._suspects.update(gaps["base"].tolist())
        if not self._suspects:
            return
        suspects = np.array(list(self._suspects), np.int64)
        second_pass = _SecondPass(self._arguments, self._reader, suspects, result)
        for roles in again():
            second_pass.add(roles)
        second_pass.add_arguments(self._group.launches)
