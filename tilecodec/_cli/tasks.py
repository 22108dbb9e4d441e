"""`tilecodec tasks`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import add_filter, add_force, add_json, add_logs, log_options, scope
from tilecodec._cli.output import progress_bar, say_result, warn, warn_of
from tilecodec._run.run import Logs


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    for name in ("stream", "launch", "task"):
        add_filter(parser, f"--{name}", f"show only this {name}")
    trace = "write the executions in the Trace Event format, for Perfetto"
    parser.add_argument("--trace", metavar="FILE", help=trace)
    add_force(parser)
    add_json(parser)


def run(options: Namespace) -> int:
    with progress_bar() as progress:
        logs = Logs(options.paths, progress=progress, **log_options(options))
        schedule = tc.tasks(logs, trace=options.trace, force=options.force, **scope(options))
    say_result(schedule, options.json)
    warn_of(schedule.notes)
    if options.trace is not None:
        warn(f"wrote {options.trace}")
    return 0
