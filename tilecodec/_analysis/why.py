"""Why one operation runs after another, or that nothing makes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tilecodec._analysis.races.lanes import Lanes
from tilecodec._analysis.races.sharing import Operands, SharedBox, shared_boxes
from tilecodec._analysis.races.touches import ADDRESS_TABLES, LAUNCH_WIDE_TABLES, OperandReader
from tilecodec._analysis.results import Result
from tilecodec._analysis.scope import Place, only_place
from tilecodec._analysis.task_view import (
    ACCESS_TABLES,
    PathEdge,
    SharedCell,
    TaskView,
    node_of,
    shortest_path,
)
from tilecodec._arrays import as_int
from tilecodec._errors import Error
from tilecodec._log import keys
from tilecodec._log.rows import stacked
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.run import Run, RunSource
from tilecodec._run.stretch import Stretch
from tilecodec._words import OpId


@dataclass(frozen=True)
class Explanation(Result):
    """`path` is a shortest one, in whichever direction there is one. Without a path, `ordered` is
    False, or None if evidence is missing; `doubt` then says which. `notes` say why a file beside
    the log is not used. `shared` has the cells of both, and `boxes` their operands that meet; it is
    None unless the operands of both are known. With a `second_task` there is never a path."""

    stream: int
    launch: int
    task: int
    first: OpId
    second: OpId
    first_function: str | None
    second_function: str | None
    ordered: bool | None
    path: list[PathEdge]
    shared: list[SharedCell]
    doubt: str | None
    notes: list[str] = field(default_factory=list)
    boxes: list[SharedBox] | None = None
    second_task: int | None = None


def _as_op(op: OpId | tuple[int, int] | str) -> OpId:
    func, index = OpId.parse(op) if isinstance(op, str) else op
    return OpId(as_int(func, "func", 2**11 - 1), as_int(index, "op", 2**20 - 1))


def _open(run: RunSource, stream: int | None, launch: int | None, task: int | None = None) -> Run:
    more = (*ADDRESS_TABLES, *LAUNCH_WIDE_TABLES)
    return Run(run, "why", ACCESS_TABLES, optional=more, stream=stream, launch=launch, task=task)


def _boxes(
    run: Run, stretch: Stretch, launch: int, tasks: Sequence[int], ops: Sequence[OpId]
) -> list[SharedBox] | None:
    reader = OperandReader(stretch, run.has_optional)
    tables = (*LAUNCH_TABLES, *ACCESS_TABLES, *ADDRESS_TABLES)
    first = second = Operands(reader, stretch.task(launch, tasks[0], tables))
    if tasks[1] != tasks[0]:
        second = Operands(reader, stretch.task(launch, tasks[1], tables))
    boxes = list(dict.fromkeys(shared_boxes(first, second, ops)))
    are_known = first.touches.complete.all() and second.touches.complete.all()
    return boxes if boxes or are_known else None


def _across_tasks(
    run: RunSource,
    ops: tuple[OpId, OpId],
    stream: int | None,
    launch: int | None,
    tasks: tuple[int, int],
) -> Explanation:
    def launches_with_both(stretch: Stretch) -> set[Place]:
        holders = [set[Place](), set[Place]()]
        for own, task, op in zip(holders, tasks, ops, strict=True):
            for rows in stretch.rows(["functions"], task=task):
                begun = rows["functions"].take(rows["functions"]["func"] == op.func)
                own.update(keys.distinct_rows(begun, "stream", "launch"))
        return holders[0] & holders[1]

    opened = _open(run, stream, launch)
    what = f"a launch with {ops[0]} in task {tasks[0]} and {ops[1]} in task {tasks[1]}"
    stretch, (stream, launch) = only_place(opened, launches_with_both, what)
    functions = []
    for task, op in zip(tasks, ops, strict=True):
        view = TaskView(stretch, launch, task)
        view.require(op, opened.streams[stream])
        functions.append(view.labels.function(node_of(op)))
    lanes = Lanes(stretch)
    one, other = (lanes.of.get((launch, task)) for task in tasks)
    is_lost = not opened.has_optional or any((launch, task) in lanes.lost for task in tasks)
    doubt = "the log does not tell whether the tasks are parallel" if is_lost else None
    ordered = None if doubt else not (one and other and one.runs_beside(other))
    question = stream, launch, tasks[0], *ops, functions[0], functions[1]
    notes, boxes = list(view.launch.files.notes), _boxes(opened, stretch, launch, tasks, ops)
    return Explanation(*question, ordered, [], [], doubt, notes, boxes, tasks[1])


def why(
    run: RunSource,
    first: OpId | tuple[int, int] | str,
    second: OpId | tuple[int, int] | str,
    *,
    stream: int | None = None,
    launch: int | None = None,
    task: int | None = None,
    second_task: int | None = None,
) -> Explanation:
    """The edges that order two operations, such as "2!0" and "4!0", and what they share.

    `second_task` is for a second operation in another task, as in a parallel loop.
    """
    ops = _as_op(first), _as_op(second)
    if second_task is not None and second_task != task:
        if task is None:
            raise Error("a second task needs a first one (--task)")
        return _across_tasks(run, ops, stream, launch, (task, second_task))
    if ops[0] == ops[1]:
        raise Error(f"{ops[0]} is given twice; name two operations")

    def tasks_with_both(stretch: Stretch) -> Iterator[Place]:
        for rows in stretch.rows(("functions", "graphs"), task=task):
            begun = stacked("functions", list(rows.values()), ["func"])
            holders = (begun.take(begun["func"] == op.func) for op in ops)
            one, other = (keys.distinct_rows(own, "stream", "launch", "task") for own in holders)
            yield from set(one) & set(other)

    opened = _open(run, stream, launch, task)
    what = f"a task with {ops[0]} and {ops[1]}"
    stretch, (stream, launch, task) = only_place(opened, tasks_with_both, what)
    view, where = TaskView(stretch, launch, task), opened.streams[stream]
    if task < 0 and keys.distinct(view.rows["graphs"]["func"]).size < view.rows["graphs"].n_rows:
        cause = "this log does not number its tasks, so their graphs cannot be told apart"
        raise Error(f"{where}: {cause}")
    for op in ops:
        view.require(op, where)
    ends = np.array(list(map(node_of, ops)))
    path = [view.edge(*edge) for edge in shortest_path(view.graph, ends)]
    doubt = None if path else view.doubt(ends)
    functions = view.labels.function(node_of(ops[0])), view.labels.function(node_of(ops[1]))
    question = stream, launch, task, *ops, *functions
    ordered, notes = None if doubt else bool(path), list(view.launch.files.notes)
    boxes = _boxes(opened, stretch, launch, (task, task), ops)
    return Explanation(*question, ordered, path, view.shared(*ops), doubt, notes, boxes)
