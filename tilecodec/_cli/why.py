"""`tilecodec why`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._analysis.results import box_text
from tilecodec._cli.options import add_int, add_json, add_logs, add_scope, log_options, scope
from tilecodec._cli.output import progress_bar, say, say_json, say_table, warn_of
from tilecodec._present.text import plural
from tilecodec._present.wording import operation
from tilecodec._run.run import Logs


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument("first", metavar="A", help="an operation, as 'func!op'")
    parser.add_argument("second", metavar="B", help="another")
    add_scope(parser)
    add_int(parser, "--second-task", "N", "the task of B, if it is not that of A")
    add_json(parser)


def _edge_row(edge: tc.PathEdge) -> tuple[object, ...]:
    cell = "unknown" if edge.cell is None else edge.cell
    origin = f"look-up of slot {edge.slot}, cell {cell}" if edge.kind == "lookup" else edge.kind
    ends = f"{edge.source} -> {operation(edge.target, None, edge.target_is_hub)}"
    return ends, origin, edge.at or "from the program, or another instance"


def _shared_row(cell: tc.SharedCell) -> tuple[object, ...]:
    types = f"{cell.first_type} and {cell.second_type}"
    verdict = "conflict" if cell.conflict else "no conflict"
    return f"slot {cell.slot}, cell {cell.cell}", types, verdict


def _say_boxes(boxes: list[tc.SharedBox]) -> None:
    verdicts = {True: "conflict", False: "no conflict", None: "may conflict"}
    for box in boxes:
        shared = box_text(box.shared) if box.shared else "an unknown part"
        say(f"  {shared} of {box.tensor}: {verdicts[box.conflict]}")
        sides = (
            ("A", box.first_writes, box.first_box, box.first_source),
            ("B", box.second_writes, box.second_box, box.second_source),
        )
        rows = [
            (name, "writes" if writes else "reads", box_text(own), source or "")
            for name, writes, own, source in sides
        ]
        say_table((), rows, "    ")


def _say_order(answer: tc.Explanation) -> None:
    if path := answer.path:
        say(f"{path[0].source} runs before {path[-1].target}, by {plural(len(path), 'edge')}:")
        say_table((), list(map(_edge_row, path)), "  ")
    elif answer.doubt:
        say(f"No path is known, but {answer.doubt}.")
    elif answer.second_task is not None and answer.ordered:
        say("Their tasks run one after the other.")
    elif answer.second_task is not None:
        say("Their tasks are iterations of a parallel loop, so nothing orders them.")
    else:
        say("No path orders them, in either direction.")
    if not answer.path and answer.second_task is None:
        say("They share:" if answer.shared else "They share no cell that the log shows.")
        say_table((), list(map(_shared_row, answer.shared)), "  ")


def _say_explanation(answer: tc.Explanation) -> None:
    other = "" if answer.second_task is None else f" and task {answer.second_task}"
    say(f"stream {answer.stream}, launch {answer.launch}, task {answer.task}{other}")
    say("  " + operation(answer.first, answer.first_function))
    say("  " + operation(answer.second, answer.second_function))
    _say_order(answer)
    if answer.boxes is None:
        say("Their operands are not all known.")
    else:
        say("Both touch:" if answer.boxes else "Their operands do not meet.")
        _say_boxes(answer.boxes)


def run(options: Namespace) -> int:
    first, second = tc.OpId.parse(options.first), tc.OpId.parse(options.second)
    with progress_bar() as progress:
        logs = Logs(options.paths, progress=progress, **log_options(options))
        answer = tc.why(logs, first, second, second_task=options.second_task, **scope(options))
    if options.json:
        say_json(answer.to_dict())
    else:
        _say_explanation(answer)
    warn_of(answer.notes)
    are_apart = first.func != second.func or answer.second_task is not None
    conflicts = [cell.conflict for cell in answer.shared]
    conflicts += (box.conflict is True for box in answer.boxes or ())
    return int(answer.ordered is False and are_apart and any(conflicts))
