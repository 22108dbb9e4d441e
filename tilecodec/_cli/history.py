"""`tilecodec history`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import (
    add_int,
    add_json,
    add_logs,
    add_scope,
    add_slot,
    log_options,
    numbers,
    scope,
)
from tilecodec._cli.output import progress_bar, say_result, warn, warn_of
from tilecodec._run.run import Logs


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    add_slot(parser, "the slot whose table has the cell", required=True)
    which = parser.add_mutually_exclusive_group(required=True)
    add_int(which, "--cell", "C", "the cell's number")
    which.add_argument(
        "--element", type=numbers, metavar="I,J", help="an element's coordinate; needs the program"
    )
    add_scope(parser)
    add_json(parser)


def run(options: Namespace) -> int:
    with progress_bar() as progress:
        logs = Logs(options.paths, progress=progress, **log_options(options))
        found = tc.history(
            logs, options.slot, options.cell, element=options.element, **scope(options)
        )
    say_result(found, options.json)
    if not found.complete:
        warn("this launch has lost records, so accesses may be missing")
    warn_of(found.notes)
    return 0
