"""`tilecodec check`."""

from __future__ import annotations

import textwrap
from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import add_json, add_logs, add_scheduler, log_options
from tilecodec._cli.output import progress_bar, say, say_json
from tilecodec._present import wording

_WIDTH = 100


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    add_json(parser)
    add_scheduler(parser)


def _paragraph(text: str, first: str = "", indent: int = 0) -> None:
    wrapper = textwrap.TextWrapper(_WIDTH, first.ljust(indent), " " * indent)
    wrapper.break_long_words = wrapper.break_on_hyphens = False  # so that paths stay whole
    say(*wrapper.wrap(text))


def run(options: Namespace) -> int:
    with progress_bar() as progress:
        result = tc.check(
            options.paths, scheduler=options.scheduler, progress=progress, **log_options(options)
        )
    if options.json:
        say_json(result.to_dict())
        return result.status
    for pairs in result.groups():
        say(wording.group_title(pairs))
        for label, text in wording.group_details(pairs):
            _paragraph(text, f"  {label}", 11)
        say()
    for title, lines in wording.sections(result).items():
        if lines:
            say(f"{title}:")
            for line in lines:
                _paragraph(line, "  -", 4)
            say()
    for line in (wording.verdict(result), *wording.coverage_lines(result)):
        _paragraph(line)
    return result.status
