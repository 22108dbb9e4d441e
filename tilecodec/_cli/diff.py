"""`tilecodec diff`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import add_json
from tilecodec._cli.output import say, say_json, say_table, warn_of

_HEADER = ("slot", "function", "what", "only in A", "only in B")


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a run (log, folder or archive) or a program")
    parser.add_argument("b", metavar="B", help="another of the same kind")
    add_json(parser)


def _row(count: tc.DiffCount) -> tuple[object, ...]:
    slot = "-" if count.slot is None else count.slot
    return slot, count.function or "-", count.what, count.only_a, count.only_b


def run(options: Namespace) -> int:
    found = tc.diff(options.a, options.b)
    if options.json:
        say_json(found.to_dict())
        return int(not found.equal)
    if first := found.first:
        say(f"First divergence, at {first.where}:")
        for label, text, at in (("A", first.a, first.a_at), ("B", first.b, first.b_at)):
            say(f"  {label}: {text or 'nothing like it'}", *([f"     {at}"] if at else []))
        if found.summary:
            say("", "By slot and function:")
            say_table(_HEADER, list(map(_row, found.summary)), "  ")
        else:
            say("", "Both have the same records, in another order.")
    else:
        say(f"The {found.kind} are equal.")
    warn_of(found.notes)
    return int(not found.equal)
