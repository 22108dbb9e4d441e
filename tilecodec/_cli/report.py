"""`tilecodec report`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import add_filter, add_force, add_logs, log_options
from tilecodec._cli.output import progress_bar, warn
from tilecodec._present.wording import verdict
from tilecodec._run.run import Logs


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument(
        "-o", "--out", default="report.html", metavar="FILE", help="default: report.html"
    )
    add_filter(parser, "--launch", "report only this launch")
    add_force(parser)


def run(options: Namespace) -> int:
    with progress_bar() as progress:
        logs = Logs(options.paths, progress=progress, launch=options.launch, **log_options(options))
        result = tc.write_report(logs, options.out, force=options.force)
    warn(f"wrote {options.out}. {verdict(result)}")
    return 0
