"""One self-contained HTML page with a run's findings and tables."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping
from html import escape
from importlib.resources import files
from string import Template

from tilecodec._analysis.check import CHECK_TABLES, check_stretch, combine
from tilecodec._analysis.results import CheckResult, UnorderedPair, group_key
from tilecodec._io.output import atomic_file
from tilecodec._io.source import PathLike
from tilecodec._log.loss import LOSS_MEANINGS
from tilecodec._native.log import OUTCOMES
from tilecodec._present import wording
from tilecodec._present.report.neighbourhood import draw_neighbourhood
from tilecodec._present.report.slots import Slots
from tilecodec._present.text import plural, visible
from tilecodec._run.run import Run, RunSource
from tilecodec._tables.drawing import COLOURS

_MAX_ITEMS = 100
_LEFT_OUT = "Tables left out to keep this page small; --launch brings them in"


def _text(text: str) -> str:
    return escape(visible(text))


def _list(title: str, lines: list[str]) -> str:
    shown = lines[:_MAX_ITEMS]
    if len(lines) > _MAX_ITEMS:
        shown.append(f"... and {len(lines) - _MAX_ITEMS:,} more, which `tilecodec check` lists")
    items = "".join(f"<li>{_text(line)}</li>" for line in shown)
    return f"<h3>{title}</h3><ul>{items}</ul>" if lines else ""


def _card(pairs: list[UnorderedPair], figure: str) -> str:
    first, title = pairs[0], _text(wording.group_title(pairs))
    details = "".join(
        f"<dt>{label}</dt><dd>{_text(text)}</dd>" for label, text in wording.group_details(pairs)
    )
    target = f"{first.stream},{first.launch},{first.slot},{first.cell},{first.task}"
    button = f'<button data-show="{target}">Show cell {first.cell} and its history</button>'
    return f'<article class="finding"><h3>{title}</h3><dl>{details}</dl>{figure}{button}</article>'


def _findings(result: CheckResult, figures: dict[object, str], loss: Mapping[str, int]) -> str:
    groups = result.groups()
    parts = [_card(pairs, figures[group_key(pairs[0])]) for pairs in groups[:_MAX_ITEMS]]
    parts.append(_list("More findings", list(map(wording.group_title, groups[_MAX_ITEMS:]))))
    parts += (_list(title, lines) for title, lines in wording.sections(result).items())
    losses = [f"{count:,} {LOSS_MEANINGS[reason]}" for reason, count in loss.items()]
    parts.append(_list("Lost from the log", losses))
    parts += (f'<p class="quiet">{_text(line)}</p>' for line in wording.coverage_lines(result))
    return "".join(parts)


def _asset(kind: str) -> str:
    return files(__name__).joinpath(f"page.{kind}").read_text("utf-8")


def _page(run: Run, result: CheckResult, figures: dict[object, str], slots: Slots) -> str:
    script, style, page = map(_asset, ("js", "css", "html"))
    shown, left_out = slots.finish()
    data = f'{{"colours":{json.dumps(COLOURS)},"outcomes":{json.dumps(OUTCOMES)},"slots":{shown}}}'
    more = f" and {plural(len(run.streams) - 1, 'more stream')}" if len(run.streams) > 1 else ""
    return Template(page).substitute(
        source=_text(run.streams[0] + more),
        status=result.status,
        verdict=wording.verdict(result),
        findings=_findings(result, figures, run.loss),
        left_out=_list(_LEFT_OUT, left_out),
        data=data.replace("<", "\\u003c"),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def write_report(run: RunSource, path: PathLike, *, force: bool = False) -> CheckResult:
    """Checks a run, writes the page, and returns what the check found."""
    with atomic_file(path, force) as file:
        opened, results, slots = Run(run, "a report", CHECK_TABLES), [], Slots()
        figures: dict[object, str] = {}
        for stretch in opened.stretches():
            results.append(check_stretch(stretch))
            slots.add(stretch, results[-1].unordered)
            for pair in results[-1].unordered:
                if len(figures) < _MAX_ITEMS and group_key(pair) not in figures:
                    figures[group_key(pair)] = draw_neighbourhood(stretch, pair)
        result = combine(results, opened.streams)
        file.write(_page(opened, result, figures, slots).encode())
    return result
