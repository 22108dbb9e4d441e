"""What `why` prints."""

from __future__ import annotations

from collections.abc import Iterator

from tilecodec._analysis.races.sharing import SharedBox
from tilecodec._analysis.results import box_text
from tilecodec._analysis.task_view import PathEdge, SharedCell
from tilecodec._analysis.why import Explanation
from tilecodec._present.text import plural, table_lines
from tilecodec._present.wording import edge_origin, operation

_VERDICTS = {True: "conflict", False: "no conflict", None: "may conflict"}


def _edge_row(edge: PathEdge) -> tuple[object, ...]:
    ends = f"{edge.source} -> {operation(edge.target, None, edge.target_is_hub)}"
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


def lines(answer: Explanation) -> Iterator[str]:
    other = "" if answer.second_task is None else f" and task {answer.second_task}"
    yield f"stream {answer.stream}, launch {answer.launch}, task {answer.task}{other}"
    yield "  " + operation(answer.first, answer.first_function)
    yield "  " + operation(answer.second, answer.second_function)
    yield from _order_lines(answer)
    if answer.boxes is None:
        yield "Their operands are not all known."
        return
    yield "Both touch:" if answer.boxes else "Their operands do not meet."
    for box in answer.boxes:
        yield from _box_lines(box)
