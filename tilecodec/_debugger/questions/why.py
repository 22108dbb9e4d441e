"""Why one operation runs after another, or that nothing makes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tilecodec._arrays import as_int
from tilecodec._debugger.evidence.labels import op_text
from tilecodec._debugger.evidence.lanes import Lanes
from tilecodec._debugger.evidence.task_view import (
    ACCESS_TABLES,
    PathEdge,
    SharedCell,
    TaskView,
    edge_origin,
    node_of,
    open_for_views,
    shortest_path,
)
from tilecodec._debugger.questions.places import (
    OpLike,
    OpName,
    Place,
    hinting_at_hex,
    only_place,
    op_name,
    tasks_with,
)
from tilecodec._debugger.questions.shared_boxes import Operands, SharedBox, shared_boxes
from tilecodec._debugger.verdict.entries import box_text
from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.operands.memory import ADDRESS_TABLES, OperandReader
from tilecodec._run.run import Run, RunOptions, RunSource
from tilecodec._run.stretch import LaunchGroup
from tilecodec._text import plural, table_lines
from tilecodec._trace.decoder import Progress
from tilecodec._trace.results import Answer
from tilecodec.words import OpId

_VERDICTS = {True: "conflict", False: "no conflict", None: "may conflict"}


@dataclass(frozen=True)
class Explanation(Answer):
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

    @property
    def status(self) -> int:
        """The command's exit status: 1 if nothing orders two instances that conflict, else 0."""
        are_apart = self.first.func != self.second.func or self.second_task is not None
        conflicts = [cell.conflict for cell in self.shared]
        conflicts += (box.conflict is True for box in self.boxes or ())
        return int(self.ordered is False and are_apart and any(conflicts))

    def _lines(self) -> Iterator[str]:
        return _explanation_lines(self)


def _boxes(
    run: Run, group: LaunchGroup, launch: int, tasks: Sequence[int], ops: Sequence[OpId]
) -> list[SharedBox] | None:
    reader = OperandReader(group, run.has_optional)
    tables = (*LAUNCH_TABLES, *ACCESS_TABLES, *ADDRESS_TABLES)
    first = second = Operands(reader, group.task(launch, tasks[0], tables))
    if tasks[1] != tasks[0]:
        second = Operands(reader, group.task(launch, tasks[1], tables))
    boxes = list(dict.fromkeys(shared_boxes(first, second, ops)))
    are_known = first.touches.complete.all() and second.touches.complete.all()
    return boxes if boxes or are_known else None


def _across_tasks(
    run: RunSource,
    options: RunOptions,
    names: Sequence[OpName],
    stream: int | None,
    launch: int | None,
    tasks: tuple[int, int],
) -> Explanation:
    def launches_with_both(group: LaunchGroup) -> set[Place]:
        one, other = (
            {place[:2] for place in tasks_with(group, [name.within(group).func], task)}
            for name, task in zip(names, tasks, strict=True)
        )
        return one & other

    opened = open_for_views(run, options, "why", stream=stream, launch=launch)
    both = f"{names[0].text} in task {tasks[0]} and {names[1].text} in task {tasks[1]}"
    group, (stream, launch) = only_place(opened, launches_with_both, f"a launch with {both}")
    ops = names[0].within(group), names[1].within(group)
    functions = []
    for task, name, op in zip(tasks, names, ops, strict=True):
        view = TaskView(group, launch, task)
        name.require_in(view, group, opened.streams[stream])
        functions.append(view.labels.function(node_of(op)))
    lanes = Lanes(group)
    one, other = (lanes.of.get((launch, task)) for task in tasks)
    is_lost = not opened.has_optional or any((launch, task) in lanes.lost for task in tasks)
    doubt = "the log does not tell whether the tasks are parallel" if is_lost else None
    ordered = None if doubt else not (one and other and one.runs_beside(other))
    question = stream, launch, tasks[0], *ops, functions[0], functions[1]
    notes, boxes = list(view.launch.files.notes), _boxes(opened, group, launch, tasks, ops)
    return Explanation(*question, ordered, [], [], doubt, notes, boxes, tasks[1])


def _in_one_task(
    run: RunSource,
    options: RunOptions,
    names: Sequence[OpName],
    stream: int | None,
    launch: int | None,
    task: int | None,
) -> Explanation:
    def tasks_with_both(group: LaunchGroup) -> Iterator[Place]:
        return tasks_with(group, [name.within(group).func for name in names], task)

    opened = open_for_views(run, options, "why", stream=stream, launch=launch, task=task)
    what = f"a task with {names[0].text} and {names[1].text}"
    group, (stream, launch, task) = only_place(opened, tasks_with_both, what)
    ops = names[0].within(group), names[1].within(group)
    if ops[0] == ops[1]:
        raise Error(f"{ops[0]} is given twice; name two operations")
    view = TaskView(group, launch, task)
    for name in names:
        name.require_in(view, group, opened.streams[stream])
    ends = np.array(list(map(node_of, ops)))
    path = [view.edge(*edge) for edge in shortest_path(view.graph, ends)]
    doubt = None if path else view.doubt(ends)
    functions = view.labels.function(node_of(ops[0])), view.labels.function(node_of(ops[1]))
    question = stream, launch, task, *ops, *functions
    ordered, notes = None if doubt else bool(path), list(view.launch.files.notes)
    boxes = _boxes(opened, group, launch, (task, task), ops)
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
    threads: int | None = None,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    progress: Progress | None = None,
) -> Explanation:
    """The edges that order two operations, and what they share. Name them as for `op`.

    `second_task` is for a second operation in another task, as in a parallel loop.
    """
    options = RunOptions(threads, program, topo, slot_mapping, progress)
    names = op_name(first), op_name(second)
    with hinting_at_hex(*names):
        if second_task is None or second_task == task:
            answer = _in_one_task(run, options, names, stream, launch, task)
        elif task is None:
            raise Error("a second task needs a first one (--task)")
        else:
            tasks = as_int(task, "task", 2**31 - 1), as_int(second_task, "second_task", 2**31 - 1)
            answer = _across_tasks(run, options, names, stream, launch, tasks)
    answer.notes.extend((*names[0].notes(answer.first), *names[1].notes(answer.second)))
    return answer


def _edge_row(edge: PathEdge) -> tuple[object, ...]:
    ends = f"{edge.source} -> {op_text(edge.target, None, edge.target_is_hub)}"
    return ends, edge_origin(edge), edge.at or "from the program, or another instance"


def _shared_row(cell: SharedCell) -> tuple[object, ...]:
    types = f"{cell.first_type} and {cell.second_type}"
    return f"slot {cell.slot}, cell {cell.cell}", types, _VERDICTS[cell.conflict]


def _box_lines(box: SharedBox) -> Iterator[str]:
    shared = box_text(box.shared) if box.shared else "an unknown part"
    yield f"  {shared} of {box.tensor}: {_VERDICTS[box.conflict]}"
    sides = (
        ("A", box.first_writes, box.first_box, box.first_source),
        ("B", box.second_writes, box.second_box, box.second_source),
    )
    rows = [
        (name, "writes" if writes else "reads", box_text(own), source or "")
        for name, writes, own, source in sides
    ]
    yield from table_lines((), rows, "    ")


def _order_lines(answer: Explanation) -> Iterator[str]:
    if path := answer.path:
        yield f"{path[0].source} runs before {path[-1].target}, by {plural(len(path), 'edge')}:"
        yield from table_lines((), list(map(_edge_row, path)))
    elif answer.doubt:
        yield f"No path is known, but {answer.doubt}."
    elif answer.second_task is not None and answer.ordered:
        yield "Their tasks run one after the other."
    elif answer.second_task is not None:
        yield "Their tasks are iterations of a parallel loop, so nothing orders them."
    else:
        yield "No path orders them, in either direction."
    if not answer.path and answer.second_task is None:
        yield "They share:" if answer.shared else "They share no cell that the log shows."
        yield from table_lines((), list(map(_shared_row, answer.shared)))


def _explanation_lines(answer: Explanation) -> Iterator[str]:
    other = "" if answer.second_task is None else f" and task {answer.second_task}"
    yield f"stream {answer.stream}, launch {answer.launch}, task {answer.task}{other}"
    yield "  " + op_text(answer.first, answer.first_function)
    yield "  " + op_text(answer.second, answer.second_function)
    yield from _order_lines(answer)
    if answer.boxes is None:
        yield "Their operands are not all known."
        return
    yield "Both touch:" if answer.boxes else "Their operands do not meet."
    for box in answer.boxes:
        yield from _box_lines(box)
