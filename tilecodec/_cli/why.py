"""`tilecodec why`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import add_json, add_logs, add_scope, log_options, scope
from tilecodec._cli.output import progress_bar, say, say_json, say_table, warn_of
from tilecodec._present.text import plural
from tilecodec._present.wording import operation
from tilecodec._run.run import Logs


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument("first", metavar="A", help="an operation, as 'func!op'")
    parser.add_argument("second", metavar="B", help="another")
    add_scope(parser)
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


def _say_explanation(answer: tc.Explanation) -> None:
    say(f"stream {answer.stream}, launch {answer.launch}, task {answer.task}")
    say("  " + operation(answer.first, answer.first_function))
    say("  " + operation(answer.second, answer.second_function))
    if path := answer.path:
        say(f"{path[0].source} runs before {path[-1].target}, by {plural(len(path), 'edge')}:")
        say_table((), list(map(_edge_row, path)), "  ")
        return
    no_path = "No path orders them, in either direction."
    say(f"No path is known, but {answer.doubt}." if answer.doubt else no_path)
    say("They share:" if answer.shared else "They share no cell that the log shows.")
    say_table((), list(map(_shared_row, answer.shared)), "  ")


def run(options: Namespace) -> int:
    first, second = tc.OpId.parse(options.first), tc.OpId.parse(options.second)
    with progress_bar() as progress:
        logs = Logs(options.paths, progress=progress, **log_options(options))
        answer = tc.why(logs, first, second, **scope(options))
    if options.json:
        say_json(answer.to_dict())
    else:
        _say_explanation(answer)
    warn_of(answer.notes)
    conflict = first.func != second.func and any(cell.conflict for cell in answer.shared)
    return int(answer.ordered is False and conflict)
