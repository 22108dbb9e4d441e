"""`tilecodec check`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

import tilecodec as tc
from tilecodec._analysis.results import lazy_fields
from tilecodec._cli.options import (
    add_flag,
    add_force,
    add_json,
    add_logs,
    add_scheduler,
    log_options,
)
from tilecodec._cli.output import progress_bar, say_json, say_json_fields, warn
from tilecodec._io.output import refuse_existing
from tilecodec._present.sarif import sarif_of


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    forms = parser.add_mutually_exclusive_group()
    add_json(forms)
    add_flag(forms, "--sarif", "print SARIF 2.1.0, for a code review")
    add_flag(parser, "--strict", "make it a fault if iterations of one scatter are unordered")
    baselines = parser.add_mutually_exclusive_group()
    baselines.add_argument("--baseline", metavar="FILE", help="accept the races that FILE lists")
    baselines.add_argument("--write-baseline", metavar="FILE", help="list this run's races in FILE")
    add_force(parser)
    add_scheduler(parser)


def run(options: Namespace) -> int:
    if options.write_baseline is not None:
        refuse_existing([Path(options.write_baseline)], options.force)
    with progress_bar() as progress:
        given = {key: getattr(options, key) for key in ("scheduler", "strict", "baseline")}
        result = tc.check(options.paths, progress=progress, **given, **log_options(options))
    if options.write_baseline is not None:
        tc.write_baseline(result, options.write_baseline, force=options.force)
        warn(f"wrote {options.write_baseline}")
    if options.sarif:
        say_json(sarif_of(result))
    elif options.json:
        say_json_fields(lazy_fields(result))
    else:
        print(result)
    return result.status
