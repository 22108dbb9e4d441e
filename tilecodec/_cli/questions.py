"""The commands that read a run: `decode`, `tasks`, `op`, `show`, `why`, `history` and `diff`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

import tilecodec as tc
from tilecodec._cli.options import (
    OPERATION_HELP,
    SCOPES,
    add_filter,
    add_flag,
    add_force,
    add_int,
    add_json,
    add_logs,
    add_scheduler,
    add_scope,
    add_slot,
    numbers,
    reading,
    slot,
)
from tilecodec._cli.output import say_json, say_result, warn, warn_of


def _slots(text: str) -> list[int | str]:
    return list(map(slot, text.split(",")))


def add_decode(parser: ArgumentParser) -> None:
    add_logs(parser, side_files=False)
    add_json(parser)
    add_flag(parser, "--verbose", "add the errors and the cut records that healthy runs have too")
    parser.add_argument(
        "--out", metavar="DIR", help="write each trace table to DIR/<table>.<format>"
    )
    parser.add_argument(
        "--format",
        choices=("csv", "jsonl", "npz", "parquet"),
        help="that of the exported files (default: csv)",
    )
    add_force(parser)
    add_flag(
        parser,
        "--strict",
        "fail if anything is missing from the log, except what the logger always cuts",
    )
    for name in ("launch", "task"):
        add_filter(parser, f"--{name}", f"keep only rows of this {SCOPES[name]}")
    slots = "keep only rows of this slot: a tensor's name, or the runtime's number for it"
    parser.add_argument("--slot", type=_slots, action="extend", metavar="S[,S]", help=slots)
    names: dict[str, Any] = {"type": lambda text: text.split(","), "metavar": "NAME[,NAME]"}
    parser.add_argument("--table", action="extend", help="write only this trace table", **names)
    add_scheduler(parser)


def run_decode(options: Namespace) -> int:
    keywords = {key: getattr(options, key) for key in ("force", "strict", "scheduler", "slot")}
    with reading(options) as given:
        summary = tc.decode(
            options.paths, options.out, options.format, tables=options.table, **keywords, **given
        )
    say_result(summary, options.json, options.verbose)
    for line in () if options.json else summary.skipped_lines(verbose=options.verbose):
        warn(line)
    warn_of(summary.notes)
    for line in summary.advice(any((options.launch, options.task, options.slot))):
        warn(line)
    return 0


def add_tasks(parser: ArgumentParser) -> None:
    add_logs(parser)
    for name in ("stream", "launch", "task"):
        add_filter(parser, f"--{name}", f"show only this {SCOPES[name]}")
    trace = "write what ran on which core to FILE, for Perfetto"
    parser.add_argument("--trace", metavar="FILE", help=trace)
    add_force(parser)
    add_json(parser)


def run_tasks(options: Namespace) -> int:
    with reading(options) as given:
        schedule = tc.tasks(options.paths, trace=options.trace, force=options.force, **given)
    say_result(schedule, options.json)
    warn_of(schedule.notes)
    if options.trace is not None:
        warn(f"wrote {options.trace}")
    return 0


def add_op(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] PATH [PATH ...] (OP | --leaf HASH)"
    add_logs(parser)
    # With nargs="?" it would never get a word. With --leaf, the word that it gets is a PATH.
    parser.add_argument("last", metavar="OP", help=OPERATION_HELP).required = False
    leaf = "list the operations that run the compiled code with this hash, as a crash reports it"
    parser.add_argument("--leaf", metavar="HASH", help=leaf)
    add_scope(parser)
    add_json(parser)


def run_op(options: Namespace) -> int:
    if options.leaf is None and options.last is None:
        raise tc.Error("give the run and then an operation, such as '2!1', or --leaf HASH")
    found: tc.OpInfo | tc.LeafOps
    with reading(options) as given:
        if options.leaf is None:
            found = tc.op(options.paths, options.last, **given)
        else:
            paths = options.paths if options.last is None else [*options.paths, options.last]
            found = tc.leaf_ops(paths, options.leaf, **given)
    say_result(found, options.json)
    warn_of(found.notes)
    return 0


def add_show(parser: ArgumentParser) -> None:
    add_logs(parser)
    add_int(
        parser,
        "--snapshot",
        "K",
        "which of the cell tables that the log prints, from 0 (default: the last)",
    )
    add_scope(parser)
    add_slot(parser, "if there are several, whose cell table")
    add_json(parser)


def run_show(options: Namespace) -> int:
    with reading(options) as given:
        replay = tc.show(options.paths, options.snapshot, slot=options.slot, **given)
    if options.json:
        say_json(replay.to_dict())
    else:
        replay.write(sys.stdout.buffer)
        sys.stdout.flush()
        for doubt in replay.doubts:
            warn(f"snapshot {replay.snapshot}: {doubt}")
    warn_of(replay.notes)
    return 0


def add_why(parser: ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument("first", metavar="A", help=OPERATION_HELP)
    parser.add_argument("second", metavar="B", help="another")
    add_scope(parser)
    add_int(parser, "--second-task", "N", "the task of B, if it is not that of A")
    add_json(parser)


def run_why(options: Namespace) -> int:
    ops = options.first, options.second
    with reading(options) as given:
        answer = tc.why(options.paths, *ops, second_task=options.second_task, **given)
    say_result(answer, options.json)
    warn_of(answer.notes)
    return answer.status


def add_history(parser: ArgumentParser) -> None:
    add_logs(parser)
    add_slot(parser, "whose cell", required=True)
    which = parser.add_mutually_exclusive_group(required=True)
    add_int(which, "--cell", "C", "the cell's number")
    which.add_argument(
        "--element",
        type=numbers,
        metavar="I,J",
        help="the cell that holds this element; needs the compiled program",
    )
    add_scope(parser)
    add_json(parser)


def run_history(options: Namespace) -> int:
    with reading(options) as given:
        found = tc.history(
            options.paths, options.slot, options.cell, element=options.element, **given
        )
    say_result(found, options.json)
    if not found.complete:
        warn("this launch has lost records, so accesses may be missing")
    warn_of(found.notes)
    return 0


def add_diff(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a run (log, folder or archive) or a program")
    parser.add_argument("b", metavar="B", help="another of the same kind")
    add_json(parser)


def run_diff(options: Namespace) -> int:
    found = tc.diff(options.a, options.b)
    say_result(found, options.json)
    if not options.json:
        warn_of(found.notes)
    return int(not found.equal)
