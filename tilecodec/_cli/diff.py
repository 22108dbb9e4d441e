"""`tilecodec diff`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import add_json
from tilecodec._cli.output import say_result, warn_of


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a run (log, folder or archive) or a program")
    parser.add_argument("b", metavar="B", help="another of the same kind")
    add_json(parser)


def run(options: Namespace) -> int:
    found = tc.diff(options.a, options.b)
    say_result(found, options.json)
    if not options.json:
        warn_of(found.notes)
    return int(not found.equal)
