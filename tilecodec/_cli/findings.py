"""`check` and `report`."""

from __future__ import annotations

import textwrap
from argparse import Namespace

import tilecodec as tc
from tilecodec import _wording
from tilecodec._cli.logs import read_trace, side_files
from tilecodec._cli.output import progress_bar, say, say_json, warn

_WIDTH = 100


def _paragraph(text: str, first: str = "", indent: int = 0) -> None:
    say(
        *textwrap.wrap(
            text,
            _WIDTH,
            initial_indent=first.ljust(indent),
            subsequent_indent=" " * indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
    )


def check(options: Namespace) -> int:
    with progress_bar() as progress:
        result = tc.check(
            options.paths,
            options.threads,
            scheduler=options.scheduler,
            progress=progress,
            **side_files(options),
        )
    if options.json:
        say_json(result.to_dict())
        return result.status
    for pairs in result.groups():
        say(_wording.group_title(pairs))
        for label, text in _wording.group_details(pairs):
            _paragraph(text, f"  {label}", 11)
        say()
    for title, lines in (
        ("Faults", _wording.remark_lines(result.faults)),
        ("Unknown", _wording.unknown_lines(result.unknown)),
        ("Notes", _wording.remark_lines(result.notes)),
    ):
        if lines:
            say(f"{title}:")
            for line in lines:
                _paragraph(line, "  -", 4)
            say()
    for line in (_wording.verdict(result), *_wording.coverage_lines(result)):
        _paragraph(line)
    return result.status


def report(options: Namespace) -> int:
    result = tc.write_report(
        read_trace(options, launch=options.launch), options.out, force=options.force
    )
    warn(f"wrote {options.out}. {_wording.verdict(result)}")
    return 0
