"""What became of each launch and task that the logs speak of.

A task is settled once it is judged, or covered by its twin: the same task in a launch that the host
stitched. Any other is unknown, also where nothing has found out why.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.verdict import kinds
from tilecodec._debugger.verdict.entries import Unknown
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.unknowns import unknown_at
from tilecodec._native.operands import box_sums
from tilecodec._run.graph import Graph
from tilecodec._run.group import LaunchGroup
from tilecodec._run.operands.memory import Operands
from tilecodec._run.part import Part
from tilecodec._text import ranges
from tilecodec._trace import keys
from tilecodec._trace.logged_launch import LoggedLaunch
from tilecodec._trace.row_types import PerTask

_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)
#: The tables whose rows name a task.
_NAMING_TASKS = ("tasks", "device_tasks", "lanes", "executions")


@dataclass(slots=True)
class CheckedLaunch:
    """What the check has learnt of one launch. `named` are the tasks that any record names, and
    `judged` those that were judged in full. `sizes` has each task's number of operations, where the
    log gives it."""

    stream: int
    logged: LoggedLaunch
    kernel: str | None = None
    #: The slot and the address of each kernel argument.
    arguments: list[tuple[int, int]] = field(default_factory=list)
    named: set[int] = field(default_factory=set)
    judged: set[int] = field(default_factory=set)
    sizes: dict[int, int] = field(default_factory=dict)
    #: A checksum of its functions and stitched edges. It is free of addresses, as is the next.
    checksum: int = 0
    #: Checksums of its boxes. They are NaN if some of its boxes are missing.
    box_sums: Array | float = 0.0
    #: For each argument with a made-up address: its bytes or 1, and whether it is written.
    uses: dict[int, tuple[int, bool]] = field(default_factory=dict)

    @property
    def slots(self) -> tuple[int, ...]:
        return tuple(slot for slot, _ in self.arguments)

    @property
    def place(self) -> tuple[int, int]:
        return self.stream, self.logged.launch

    def add_use(self, address: int, size: int, is_written: bool) -> None:
        most, was_written = self.uses.get(address, (1, False))
        self.uses[address] = max(most, size), was_written or is_written

    def add(self, part: CheckedLaunch) -> None:
        self.named |= part.named
        self.judged |= part.judged
        self.checksum += part.checksum
        self.box_sums = self.box_sums + part.box_sums
        for address, use in part.uses.items():
            self.add_use(address, *use)


def _slim(logged: LoggedLaunch) -> LoggedLaunch:
    """Returns a launch without its large fields, because it is kept until the check ends."""
    return replace(logged, names={}, program_text=None, first_fills=())


def _mixed(*columns: Array) -> Array:
    """Returns a hash of each row. It has 24 bits, so that sums of them are exact as floats."""
    mixed = np.ones(columns[0].size, np.uint64)
    for column, mixer in zip(columns, _MIXERS, strict=False):
        mixed += column.astype(np.int64, copy=False).view(np.uint64)
        mixed *= mixer
    return mixed >> np.uint64(40)


def launches_as_logged(group: LaunchGroup) -> dict[int, CheckedLaunch]:
    """Returns each launch of a group by its number, with what the log tells before any judging."""
    found = {
        number: CheckedLaunch(group.stream, _slim(launch.logged), launch.kernel_name)
        for number, launch in group.launches.items()
    }
    for rows in group.rows(("arguments", *_NAMING_TASKS)):
        columns = "launch", "output", "index", "slot", "address"
        for launch, _, _, slot, address in keys.distinct_rows(rows["arguments"], *columns):
            found[launch].arguments.append((slot, address))
        for name in _NAMING_TASKS:
            for launch, task in keys.distinct_rows(rows[name], "launch", "task"):
                if task >= 0:
                    found[launch].named.add(task)
        sized = keys.distinct_rows(rows["device_tasks"], "launch", "task", "operations")
        for launch, task, count in sized:
            found[launch].sizes[task] = count
    return found


def _checksums(part: Part, graph: Graph) -> Array:
    """Returns a checksum of each task's functions and stitched edges."""
    functions, n_tasks = part.rows["functions"], part.task.size
    mixed = _mixed(functions["func"], functions["key"])
    sums = np.bincount(functions["task_index"], mixed, n_tasks)
    is_stitched = keys.instance_of(graph.sources) != keys.instance_of(graph.targets)
    ends = graph.sources[is_stitched], graph.targets[is_stitched]
    # Two sources can list one edge.
    mixed = _mixed(*map(keys.within_task, ends)).astype(np.int64)
    edges = keys.distinct(keys.joined(keys.task_of(ends[0]), mixed))
    found: Array = sums + np.bincount(edges >> 32, edges & 0xFFFFFFFF, n_tasks)
    return found


def _add_boxes(operands: Operands, checked_launches: dict[int, CheckedLaunch]) -> None:
    """Adds the operands' boxes to the checksums of their launches."""
    part = operands.part
    launches, launch_of = np.unique(part.launch, return_inverse=True)
    sums = box_sums(operands.columns._asdict(), operands.axes, part.task, launch_of)
    for launch, launch_sums in zip(launches.tolist(), sums, strict=True):
        checked_launches[launch].box_sums = checked_launches[launch].box_sums + launch_sums


def _add_uses(operands: Operands, checked_launches: dict[int, CheckedLaunch]) -> None:
    """Notes the size of each argument that has a made-up address, and whether it is written."""
    columns = operands.columns
    if columns.base is columns.address:
        return
    moved = np.flatnonzero(columns.base != columns.address)
    used = columns.take(moved)
    used["launch"] = operands.part.launch[used["task_index"]]
    for address, size, write, launch in keys.distinct_rows(
        used, "address", "size", "write", "launch"
    ):
        checked_launches[launch].add_use(address, size, bool(write))


def checked_in_part(operands: Operands, graph: Graph, judged: PerTask) -> dict[int, CheckedLaunch]:
    """Returns what one part adds to each of its launches, by the launch's number."""
    part = operands.part
    found = {
        launch.logged.launch: CheckedLaunch(part.stream, launch.logged) for launch in part.launches
    }
    begun = part.completeness.is_begun.tolist()
    tasks = zip(
        part.launch.tolist(), part.task.tolist(), _checksums(part, graph).tolist(), strict=True
    )
    for index, (launch, task, checksum) in enumerate(tasks):
        checked_launch = found[launch]
        if begun[index]:
            checked_launch.named.add(task)
            checked_launch.checksum += int(checksum) * (task + 1)
        if begun[index] and not operands.is_listed[index]:
            checked_launch.box_sums = math.nan
        if judged[index]:
            checked_launch.judged.add(task)
    if operands.columns.op.size:
        _add_boxes(operands, found)
        _add_uses(operands, found)
    return found


def unexplained(
    checked_launches: Iterable[CheckedLaunch],
    is_covered: Callable[[int, int, int], bool],
    result: CheckResult,
) -> Iterator[Unknown]:
    """Yields an unknown for each launch with a task that was neither judged nor covered by a twin,
    unless the result says why already."""
    stops = (
        fault
        for fault in result.faults
        if fault.kind in (kinds.CYCLE.name, kinds.LAUNCH_FAILED.name)
    )
    explained = {(fault.stream, fault.launch, fault.task) for fault in stops}
    # What a baseline may yet accept must not stand for anything else.
    explained |= {
        (unknown.stream, unknown.launch, unknown.task)
        for unknown in result.unknown
        if not unknown.source
    }
    for checked_launch in checked_launches:
        logged, place = checked_launch.logged, checked_launch.place
        if (*place, -1) in explained or logged.launch < 0:  # whose start counts as lost
            continue
        unjudged = (
            task
            for task in checked_launch.named - checked_launch.judged
            if not is_covered(*place, task)
        )
        left = [task for task in unjudged if (*place, task) not in explained]
        if left:
            yield unknown_at((*place, -1), "not_judged", ranges("task", left))
        elif logged.announced and not checked_launch.named:
            yield unknown_at((*place, -1), "not_judged", "it has no task")
