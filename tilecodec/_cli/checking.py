"""The commands that check a run: `record`, `check` and `report`."""

from __future__ import annotations

import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

import tilecodec as tc
from tilecodec._cli.options import (
    add_filter,
    add_flag,
    add_force,
    add_int,
    add_json,
    add_logs,
    add_scheduler,
    reading,
)
from tilecodec._cli.output import say_json, say_result, warn
from tilecodec._io.output import refuse_existing

_BASELINE = "accept the findings in FILE, which check --write-baseline wrote"
_STRICT = (
    "also fail if an argument is only partly written, or if the writes of one scatter would "
    "race on a repeated index"
)
_VERBOSE = "add the runtime's details: operations, log lines, and errors that healthy runs have too"


def add_record(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND..."
    add = parser.add_argument
    add("command", nargs=REMAINDER, metavar="COMMAND", help="such as python test.py; no shell runs")
    add("-o", "--out", metavar="DIR", help="a new folder (default: recording-<date>-<time>)")
    config = "PyPTO's tile_fwk_config.json (default: $TILEFWK_CONFIG_PATH, or the installed one)"
    add("--config", metavar="FILE", help=config)
    add("--timeout", type=float, metavar="SECONDS", help="stop the program after that long")
    free = "stop it when the disk has less left (default: 1 GiB, or a quarter of what is free)"
    add_int(parser, "--min-free", "MB", free)
    add("--baseline", metavar="FILE", help=_BASELINE)
    add_flag(parser, "--strict", _STRICT)
    add_flag(parser, "--device-log", "add the NPU's own debug log, which can make it time out")
    add_int(parser, "--threads", "N", "threads to check with (default: all cores, up to 32)")
    forms = parser.add_mutually_exclusive_group()
    add_flag(forms, "--json", "print JSON; the program's output then goes to standard error")
    add_flag(forms, "--sarif", "print SARIF 2.1.0 in the same way, for a code review")
    add_flag(parser, "--verbose", _VERBOSE)


def run_record(options: Namespace) -> int:
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    recording = tc.record(
        command,
        options.out,
        config=options.config,
        timeout=options.timeout,
        min_free_mb=options.min_free,
        baseline=options.baseline,
        strict=options.strict,
        device_log=options.device_log,
        threads=options.threads,
        stdout=sys.stderr if options.json or options.sarif else None,
        tell=warn,
    )
    if options.sarif:
        say_json(recording.to_sarif())
    else:
        say_result(recording, options.json, options.verbose)
    if recording.error:
        warn(f"error: {recording.error}")
    return recording.status


def add_check(parser: ArgumentParser) -> None:
    add_logs(parser)
    forms = parser.add_mutually_exclusive_group()
    add_json(forms)
    add_flag(forms, "--sarif", "print SARIF 2.1.0, for a code review")
    add_flag(parser, "--verbose", _VERBOSE)
    add_flag(parser, "--strict", _STRICT)
    baselines = parser.add_mutually_exclusive_group()
    baselines.add_argument("--baseline", metavar="FILE", help=_BASELINE)
    baselines.add_argument(
        "--write-baseline", metavar="FILE", help="save the findings for --baseline"
    )
    add_force(parser)
    add_scheduler(parser)


def run_check(options: Namespace) -> int:
    if options.write_baseline is not None:
        refuse_existing([Path(options.write_baseline)], options.force)
    keywords = {key: getattr(options, key) for key in ("scheduler", "strict", "baseline")}
    with reading(options) as given:
        result = tc.check(options.paths, **keywords, **given)
    if options.write_baseline is not None:
        tc.write_baseline(result, options.write_baseline, force=options.force)
        warn(f"wrote {options.write_baseline}")
    if options.sarif:
        say_json(tc.to_sarif(result))
    else:
        say_result(result, options.json, options.verbose)
    return result.status


def add_report(parser: ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument(
        "-o",
        "--out",
        default="report.html",
        metavar="FILE",
        help="the page to write (default: report.html)",
    )
    add_filter(parser, "--launch", "report only this launch")
    add_force(parser)


def run_report(options: Namespace) -> int:
    with reading(options) as given:
        result = tc.write_report(options.paths, options.out, force=options.force, **given)
    warn(f"wrote {options.out}. {result.verdict}")
    return 0
