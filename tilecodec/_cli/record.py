"""`tilecodec record`."""

from __future__ import annotations

import sys
from argparse import REMAINDER, ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import add_flag, add_int
from tilecodec._cli.output import say_result, warn


def add_options(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND..."
    add = parser.add_argument
    add("command", nargs=REMAINDER, metavar="COMMAND", help="such as python test.py; no shell runs")
    add("-o", "--out", metavar="DIR", help="a new folder (default: recording-<date>-<time>)")
    config = "PyPTO's tile_fwk_config.json (default: $TILEFWK_CONFIG_PATH, or the installed one)"
    add("--config", metavar="FILE", help=config)
    add("--timeout", type=float, metavar="SECONDS", help="stop the program after that long")
    free = "stop it when the disk has less left (default: 1 GiB, or a quarter of what is free)"
    add_int(parser, "--min-free", "MB", free)
    add("--baseline", metavar="FILE", help="accept the races that FILE lists")
    add_flag(parser, "--device-log", "add the NPU's own debug log, which can make it time out")
    add_flag(parser, "--json", "print JSON; the program's output then goes to standard error")


def run(options: Namespace) -> int:
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    recording = tc.record(
        command,
        options.out,
        config=options.config,
        timeout=options.timeout,
        min_free_mb=options.min_free,
        baseline=options.baseline,
        device_log=options.device_log,
        stdout=sys.stderr if options.json else None,
        tell=warn,
    )
    say_result(recording, options.json)
    if recording.error:
        warn(f"error: {recording.error}")
    return recording.status
