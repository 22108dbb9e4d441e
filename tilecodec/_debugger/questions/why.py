"""Why one operation runs after another, or that nothing makes it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tilecodec._arrays import as_int
from tilecodec._debugger.evidence.lanes import Lanes
from tilecodec._debugger.evidence.task_view import PathEdge, SharedCell, edge_origin, shortest_path
from tilecodec._debugger.questions.places import Located, OpLike, locate, open_for_ops
from tilecodec._debugger.questions.shared_boxes import SharedBox, shared_boxes
from tilecodec._debugger.verdict.entries import box_text
from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._run.open_run import Run, RunOptions, RunSource
from tilecodec._text import op_text, plural, table_lines
from tilecodec._trace.decoder import Progress
from tilecodec._trace.results import Answer
from tilecodec.words import OpId

_VERDICTS = {True: "conflict", False: "no conflict", None: "may conflict"}


@dataclass(frozen=True)
class Explanation(Answer):
    """Whether the operations `first` and `second` are `ordered`. They are of `first_function` and
    `second_function`.

    `path` is a shortest chain of edges, in whichever direction there is one. Without one, `ordered`
    is False, or None if something is missing from the run; `doubt` then says what. With a
    `second_task` there is never a path.

    `shared` has the cells that both touch, and `boxes` their operands that meet; it is None unless
    the operands of both are known. `notes` say why a file beside the log is not used.
    """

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


def _order_of_tasks(run: Run, first: Located, second: Located) -> tuple[bool, str | None]:
    """Returns whether the tasks of two operations run one after the other, and why that answer may
    be wrong."""
    lanes, places = Lanes(first.group), (first.view.place[1:], second.view.place[1:])
    one, other = map(lanes.of.get, places)
    is_lost = not run.has_optional_tables or any(place in lanes.lost for place in places)
    is_lost |= first.view.part.is_from_dumps
    doubt = "the log does not tell whether the tasks are parallel" if is_lost else None
    return not (one and other and one.runs_beside(other)), doubt


def _explain(run: Run, first: Located, second: Located) -> Explanation:
    view, path, shared, second_task = first.view, [], [], None
    if view is not second.view:
        (ordered, doubt), second_task = _order_of_tasks(run, first, second), second.view.place[2]
    elif first.op == second.op:
        raise Error(f"{first.op} is given twice; name two operations")
    else:
        ends = np.array([first.node, second.node])
        path = [view.edge(*edge) for edge in shortest_path(view.graph, ends)]
        ordered, doubt = bool(path), None if path else view.doubt(ends)
        shared = view.shared(first.op, second.op)
    boxes = list(dict.fromkeys(shared_boxes(first, second)))
    are_known = all(located.meanings.operands.complete.all() for located in (first, second))
    question = *view.place, first.op, second.op, first.function, second.function
    order = None if doubt else ordered, path, shared, doubt
    notes = list(dict.fromkeys(first.notes + second.notes))
    return Explanation(*question, *order, notes, boxes if boxes or are_known else None, second_task)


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
    """Returns the edges that order two operations, and what they share. Name them as for `op`.

    `second_task` is for a second operation in another task, as in a parallel loop.
    """
    options = RunOptions(threads, program, topo, slot_mapping, progress)
    if task is None and second_task is not None:
        raise Error("a second task needs a first one (`task=`)")
    tasks = task, task if second_task is None else as_int(second_task, "second_task", 2**31 - 1)
    wanted = None if task is None else tasks
    opened = open_for_ops(run, options, "why", stream=stream, launch=launch, task=wanted)
    return _explain(opened, *locate(opened, (first, second), tasks))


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
        (name, "writes" if writes else "reads", box_text(touched), source or "")
        for name, writes, touched, source in sides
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
