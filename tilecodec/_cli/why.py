"""`tilecodec why`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import (
    OPERATION_HELP,
    add_int,
    add_json,
    add_logs,
    add_scope,
    log_options,
    scope,
)
from tilecodec._cli.output import progress_bar, say_result, warn_of
from tilecodec._run.run import Logs


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument("first", metavar="A", help=OPERATION_HELP)
    parser.add_argument("second", metavar="B", help="another")
    add_scope(parser)
    add_int(parser, "--second-task", "N", "the task of B, if it is not that of A")
    add_json(parser)


def run(options: Namespace) -> int:
    ops = options.first, options.second
    with progress_bar() as progress:
        logs = Logs(options.paths, progress=progress, **log_options(options))
        answer = tc.why(logs, *ops, second_task=options.second_task, **scope(options))
    say_result(answer, options.json)
    warn_of(answer.notes)
    are_apart = answer.first.func != answer.second.func or answer.second_task is not None
    conflicts = [cell.conflict for cell in answer.shared]
    conflicts += (box.conflict is True for box in answer.boxes or ())
    return int(answer.ordered is False and are_apart and any(conflicts))
