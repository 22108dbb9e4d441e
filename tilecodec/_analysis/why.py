"""Why one operation runs after another, or that nothing makes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tilecodec._analysis.op_names import OpLike, OpName, hinting_at_hex, op_name
from tilecodec._analysis.races.lanes import Lanes
from tilecodec._analysis.races.sharing import Operands, SharedBox, shared_boxes
from tilecodec._analysis.races.touches import ADDRESS_TABLES, OperandReader
from tilecodec._analysis.results import Result
from tilecodec._analysis.scope import Place, only_place, tasks_with
from tilecodec._analysis.task_view import (
    ACCESS_TABLES,
    PathEdge,
    SharedCell,
    TaskView,
    node_of,
    open_for_views,
    shortest_path,
)
from tilecodec._arrays import as_int
from tilecodec._errors import Error
from tilecodec._printing import Printable
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.run import Run, RunSource
from tilecodec._run.stretch import Stretch
from tilecodec._words import OpId


@dataclass(frozen=True)
class Explanation(Result, Printable):
    """`path` is a shortest one, in whichever direction there is one. Without a path, `ordered` is
    False, or None if evidence is missing; `doubt` then says which. `notes` say why a file beside
    the log is not used. `shared` has the cells of both, and `boxes` their operands that meet; it is
    None unless the operands of both are known. With a `second_task` there is never a path."""

    _wording = "why"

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
    names: Sequence[OpName],
    stream: int | None,
    launch: int | None,
    tasks: tuple[int, int],
) -> Explanation:
    def launches_with_both(stretch: Stretch) -> set[Place]:
        one, other = (
            {place[:2] for place in tasks_with(stretch, [name.within(stretch).func], task)}
            for name, task in zip(names, tasks, strict=True)
        )
        return one & other

    opened = open_for_views(run, "why", stream=stream, launch=launch)
    both = f"{names[0].text} in task {tasks[0]} and {names[1].text} in task {tasks[1]}"
    stretch, (stream, launch) = only_place(opened, launches_with_both, f"a launch with {both}")
    ops = names[0].within(stretch), names[1].within(stretch)
    functions = []
    for task, name, op in zip(tasks, names, ops, strict=True):
        view = TaskView(stretch, launch, task)
        name.require_in(view, stretch, opened.streams[stream])
        functions.append(view.labels.function(node_of(op)))
    lanes = Lanes(stretch)
    one, other = (lanes.of.get((launch, task)) for task in tasks)
    is_lost = not opened.has_optional or any((launch, task) in lanes.lost for task in tasks)
    doubt = "the log does not tell whether the tasks are parallel" if is_lost else None
    ordered = None if doubt else not (one and other and one.runs_beside(other))
    question = stream, launch, tasks[0], *ops, functions[0], functions[1]
    notes, boxes = list(view.launch.files.notes), _boxes(opened, stretch, launch, tasks, ops)
    return Explanation(*question, ordered, [], [], doubt, notes, boxes, tasks[1])


def _in_one_task(
    run: RunSource,
    names: Sequence[OpName],
    stream: int | None,
    launch: int | None,
    task: int | None,
) -> Explanation:
    def tasks_with_both(stretch: Stretch) -> Iterator[Place]:
        return tasks_with(stretch, [name.within(stretch).func for name in names], task)

    opened = open_for_views(run, "why", stream=stream, launch=launch, task=task)
    what = f"a task with {names[0].text} and {names[1].text}"
    stretch, (stream, launch, task) = only_place(opened, tasks_with_both, what)
    ops = names[0].within(stretch), names[1].within(stretch)
    if ops[0] == ops[1]:
        raise Error(f"{ops[0]} is given twice; name two operations")
    view = TaskView(stretch, launch, task)
    for name in names:
        name.require_in(view, stretch, opened.streams[stream])
    ends = np.array(list(map(node_of, ops)))
    path = [view.edge(*edge) for edge in shortest_path(view.graph, ends)]
    doubt = None if path else view.doubt(ends)
    functions = view.labels.function(node_of(ops[0])), view.labels.function(node_of(ops[1]))
    question = stream, launch, task, *ops, *functions
    ordered, notes = None if doubt else bool(path), list(view.launch.files.notes)
    boxes = _boxes(opened, stretch, launch, (task, task), ops)
    return Explanation(*question, ordered, path, view.shared(*ops), doubt, notes, boxes)


def why(
    run: RunSource,
    first: OpLike,
    second: OpLike,
    *,
    stream: int | None = None,
    launch: int | None = None,
    task: int | None = None,
    second_task: int | None = None,
) -> Explanation:
    """The edges that order two operations, and what they share. Name them as for `op`.

    `second_task` is for a second operation in another task, as in a parallel loop.
    """
    names = op_name(first), op_name(second)
    with hinting_at_hex(*names):
        if second_task is None or second_task == task:
            answer = _in_one_task(run, names, stream, launch, task)
        elif task is None:
            raise Error("a second task needs a first one (--task)")
        else:
            tasks = as_int(task, "task", 2**31 - 1), as_int(second_task, "second_task", 2**31 - 1)
            answer = _across_tasks(run, names, stream, launch, tasks)
    answer.notes.extend((*names[0].notes(answer.first), *names[1].notes(answer.second)))
    return answer
