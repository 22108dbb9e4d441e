"""`tilecodec check`."""

from __future__ import annotations

import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path

import tilecodec as tc
from tilecodec._analysis.findings import findings_of
from tilecodec._cli.options import (
    add_flag,
    add_force,
    add_json,
    add_logs,
    add_scheduler,
    log_options,
)
from tilecodec._cli.output import progress_bar, say, say_json, warn
from tilecodec._io.output import refuse_existing
from tilecodec._present import findings, wording
from tilecodec._present.sarif import sarif_of
from tilecodec._run.run import Logs

_WIDTH, _INDENT = 100, 11


def add_options(parser: ArgumentParser) -> None:
    add_logs(parser)
    forms = parser.add_mutually_exclusive_group()
    add_json(forms)
    add_flag(forms, "--sarif", "print SARIF 2.1.0, for a code review")
    add_flag(parser, "--strict", "make a task unknown if only its cell tables could be judged")
    baselines = parser.add_mutually_exclusive_group()
    baselines.add_argument("--baseline", metavar="FILE", help="accept the races that FILE lists")
    baselines.add_argument("--write-baseline", metavar="FILE", help="list this run's races in FILE")
    add_force(parser)
    add_scheduler(parser)


def _paragraph(text: str, first: str = "", indent: int = 0) -> None:
    wrapper = textwrap.TextWrapper(_WIDTH, first.ljust(indent), " " * indent)
    wrapper.break_long_words = wrapper.break_on_hyphens = False  # so that paths stay whole
    say(*wrapper.wrap(text))


def _say_result(result: tc.CheckResult, inputs: list[str]) -> None:
    say(wording.verdict(result), "")
    for finding in findings_of(result):
        say(findings.title(finding))
        for label, text, is_code in findings.details(finding, inputs):
            if is_code:
                say(f"  {label}".ljust(_INDENT) + text)
            else:
                _paragraph(text, f"  {label}", _INDENT)
        say()
    for title, lines in wording.sections(result).items():
        if lines:
            say(f"{title}:")
            for line in lines:
                _paragraph(line, "  -", 4)
            say()
    for line in wording.coverage_lines(result):
        _paragraph(line)


def run(options: Namespace) -> int:
    if options.write_baseline is not None:
        refuse_existing([Path(options.write_baseline)], options.force)
    with progress_bar() as progress:
        given = {key: getattr(options, key) for key in ("scheduler", "strict", "baseline")}
        result = tc.check(options.paths, progress=progress, **given, **log_options(options))
    if options.write_baseline is not None:
        tc.write_baseline(result, options.write_baseline, force=options.force)
        warn(f"wrote {options.write_baseline}")
    inputs = Logs(options.paths, **log_options(options)).arguments()
    if options.json or options.sarif:
        say_json(result.to_dict() if options.json else sarif_of(result, inputs))
    else:
        _say_result(result, inputs)
    return result.status
