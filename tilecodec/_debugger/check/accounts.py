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
from tilecodec._debugger.evidence.graph import Graph
from tilecodec._debugger.verdict.entries import Unknown
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.unknowns import unknown_at
from tilecodec._run.group import LaunchGroup
from tilecodec._run.operands.memory import Operands
from tilecodec._run.part import Part
from tilecodec._text import ranges
from tilecodec._trace import keys
from tilecodec._trace.logged_launch import LoggedLaunch

_BUCKETS = 64
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)
#: The tables whose rows name a task.
_NAMING_TASKS = ("tasks", "device_tasks", "lanes", "executions")


@dataclass(slots=True)
class Account:
    """One launch. `sizes` has each task's number of operations, where the log gives it."""

    stream: int
    logged: LoggedLaunch
    #: The slot and the address of each.
    arguments: list[tuple[int, int]] = field(default_factory=list)
    named: set[int] = field(default_factory=set)
    judged: set[int] = field(default_factory=set)
    sizes: dict[int, int] = field(default_factory=dict)
    #: Of its functions and stitched edges. Like the next, it is free of addresses.
    checksum: int = 0
    #: Of its boxes, by operation. One that lacks some of its boxes is not a number.
    box_sums: Array | float = 0.0
    #: By made-up address: an argument's bytes or 1, and whether it is written.
    uses: dict[int, tuple[int, bool]] = field(default_factory=dict)

    @property
    def slots(self) -> tuple[int, ...]:
        return tuple(slot for slot, _ in self.arguments)

    @property
    def place(self) -> tuple[int, int]:
        return self.stream, self.logged.launch


def _slim(logged: LoggedLaunch) -> LoggedLaunch:
    """An account lasts as long as the check."""
    return replace(logged, names={}, program_text=None, first_fills=())


def _mixed(*columns: Array) -> Array:
    """24 bits for each row, so that sums of them are exact as floats."""
    mixed = np.ones(columns[0].size, np.uint64)
    for column, mixer in zip(columns, _MIXERS, strict=False):
        mixed += column.astype(np.int64, copy=False).view(np.uint64)
        mixed *= mixer
    return mixed >> np.uint64(40)


class Accounts:
    """Those of one group of launches."""

    def __init__(self, group: LaunchGroup) -> None:
        self.of = {own.launch: Account(group.stream, _slim(own)) for own in group.logged_launches}
        for rows in group.rows(("arguments", *_NAMING_TASKS)):
            columns = "launch", "output", "index", "slot", "address"
            for launch, _, _, slot, address in keys.distinct_rows(rows["arguments"], *columns):
                self.of[launch].arguments.append((slot, address))
            for name in _NAMING_TASKS:
                table = rows[name]
                places = keys.distinct(
                    keys.joined(table["launch"], table["task"])[table["task"] >= 0]
                )
                for place in places.tolist():
                    self.of[place >> 32].named.add(place & 0xFFFFFFFF)
            sized = keys.distinct_rows(rows["device_tasks"], "launch", "task", "operations")
            for launch, task, count in sized:
                self.of[launch].sizes[task] = count

    def add(self, operands: Operands, graph: Graph, judged: Array) -> None:
        part = operands.part
        begun = part.having(part.rows["functions"]).tolist()
        checksums = self._checksums(part, graph)
        tasks = zip(part.launch.tolist(), part.task.tolist(), checksums.tolist(), strict=True)
        for index, (launch, task, checksum) in enumerate(tasks):
            account = self.of[launch]
            if begun[index]:
                account.named.add(task)
                account.checksum += int(checksum) * (task + 1)
            if begun[index] and not operands.is_listed[index]:
                account.box_sums = math.nan
            if judged[index]:
                account.judged.add(task)
        if operands.rows["op"].size:
            self._add_boxes(operands)
            self._add_uses(operands)

    @staticmethod
    def _checksums(part: Part, graph: Graph) -> Array:
        functions, n_tasks = part.rows["functions"], part.task.size
        sums = np.bincount(
            functions["task_index"], _mixed(functions["func"], functions["key"]), n_tasks
        )
        is_stitched = keys.instance_of(graph.sources) != keys.instance_of(graph.targets)
        ends = graph.sources[is_stitched], graph.targets[is_stitched]
        # Two sources can list one edge.
        mixed = _mixed(*map(keys.within_task, ends)).astype(np.int64)
        edges = keys.distinct(keys.joined(keys.task_of(ends[0]), mixed))
        found: Array = sums + np.bincount(edges >> 32, edges & 0xFFFFFFFF, n_tasks)
        return found

    def _add_boxes(self, operands: Operands) -> None:
        part, rows = operands.part, operands.rows
        launches, launch_of = np.unique(part.launch, return_inverse=True)
        buckets = launch_of[rows["task_index"]] * _BUCKETS + rows["op"] % _BUCKETS
        of_axes = _mixed(operands.axes["offset"], operands.axes["valid"])
        mixed = np.append(np.zeros(1, np.uint64), of_axes.cumsum())
        of_boxes = mixed[rows["first_axis"] + rows["rank"]] - mixed[rows["first_axis"]]
        weights = _mixed(of_boxes, rows["func"], part.task[rows["task_index"]])
        sums = np.bincount(buckets, weights, launches.size * _BUCKETS).reshape(-1, _BUCKETS)
        sums.flat[buckets[~rows["has_box"]]] = math.nan
        for at, launch in enumerate(launches.tolist()):
            self.of[launch].box_sums = self.of[launch].box_sums + sums[at]

    def _add_uses(self, operands: Operands) -> None:
        rows = operands.rows
        moved = np.flatnonzero(rows["base"] != rows["address"])
        used = {key: rows[key][moved] for key in ("address", "size", "write")}
        used["launch"] = operands.part.launch[rows["task_index"][moved]]
        for address, size, write, launch in keys.distinct_rows(used, *used):
            most, is_written = self.of[launch].uses.get(address, (1, False))
            self.of[launch].uses[address] = max(most, size), is_written or bool(write)


def unexplained(
    accounts: Iterable[Account], is_covered: Callable[[int, int, int], bool], result: CheckResult
) -> Iterator[Unknown]:
    """For all that is not settled, unless the result says why already."""
    stops = (own for own in result.faults if own.kind in ("cycle", "launch_failed"))
    explained = {(own.stream, own.launch, own.task) for own in stops}
    explained |= {(own.stream, own.launch, own.task) for own in result.unknown}
    for account in accounts:
        logged, place = account.logged, account.place
        if (*place, -1) in explained or logged.launch < 0:  # whose start counts as lost
            continue
        unjudged = (task for task in account.named - account.judged if not is_covered(*place, task))
        left = [task for task in unjudged if (*place, task) not in explained]
        if left:
            yield unknown_at((*place, -1), "not_judged", ranges("task", left))
        elif logged.announced and not account.named:
            yield unknown_at((*place, -1), "not_judged", "it has no task")
