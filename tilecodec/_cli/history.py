"""`tilecodec history`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from itertools import groupby

import tilecodec as tc
from tilecodec._cli.options import (
    add_int,
    add_json,
    add_logs,
    add_scope,
    log_options,
    numbers,
    scope,
)
from tilecodec._cli.output import progress_bar, say, say_json, say_table, warn, warn_of
from tilecodec._present.text import plural
from tilecodec._present.wording import operation, slot_text
from tilecodec._run.run import Logs

_HEADER = ("line", "task", "record", "type", "op", "tag", "finds", "function")


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    add_int(parser, "--slot", "S", "the slot whose table has the cell", required=True)
    which = parser.add_mutually_exclusive_group(required=True)
    add_int(which, "--cell", "C", "the cell's number")
    which.add_argument(
        "--element", type=numbers, metavar="I,J", help="an element's coordinate; needs the program"
    )
    add_scope(parser)
    add_json(parser)


def _row(access: tc.Access) -> tuple[object, ...]:
    op = operation(access.op, None, access.is_hub) if access.op else "-"
    tag = "-" if access.tag is None else f"{access.tag:#x}"
    finds = ",".join(map(str, access.waits_for)) or access.outcome or ""
    record, function = access.kind.replace("_", " "), access.function or ""
    return str(access.at.line), access.task, record, access.type, op, tag, finds, function


def run(options: Namespace) -> int:
    with progress_bar() as progress:
        logs = Logs(options.paths, progress=progress, **log_options(options))
        found = tc.history(
            logs, options.slot, options.cell, element=options.element, **scope(options)
        )
    if options.json:
        say_json(found.to_dict())
    else:
        elements = f", elements {found.elements}" if found.elements else ""
        say(
            f"stream {found.stream}, launch {found.launch}, "
            f"{slot_text(found.slot, found.tensor)}, cell {found.cell}{elements}: "
            f"{plural(len(found.accesses), 'access')}"
        )
        for file, accesses in groupby(found.accesses, key=lambda access: access.at.file):
            say(f"{file}:")
            say_table(_HEADER, list(map(_row, accesses)), "  ")
    if not found.complete:
        warn("this launch has lost records, so accesses may be missing")
    warn_of(found.notes)
    return 0
