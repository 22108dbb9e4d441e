"""One self-contained HTML page with a run's findings and tables."""

from __future__ import annotations

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from string import Template

from tilecodec import _wording
from tilecodec._analysis.results import CheckResult
from tilecodec._analysis.run_check import check
from tilecodec._atomic import atomic_file
from tilecodec._report.neighbourhood import draw_neighbourhood
from tilecodec._report.slots import slot_data
from tilecodec._sources.source import PathLike
from tilecodec._tables.drawing import COLOURS
from tilecodec._text import plural, visible
from tilecodec._trace.decoding import LOSS_MEANINGS
from tilecodec._trace.discovery import Paths
from tilecodec._trace.trace import Trace, read_trace

_MAX_ITEMS = 100


def _text(text: str) -> str:
    return escape(visible(text))


def _list(title: str, lines: list[str]) -> str:
    if len(lines) > _MAX_ITEMS:
        lines = [
            *lines[:_MAX_ITEMS],
            f"... and {len(lines) - _MAX_ITEMS:,} more, which `tilecodec check` lists",
        ]
    return (
        f"<h3>{title}</h3><ul>{''.join(f'<li>{_text(line)}</li>' for line in lines)}</ul>"
        if lines
        else ""
    )


def _findings(trace: Trace, result: CheckResult) -> str:
    groups, cards = result.groups(), []
    for pairs in groups[:_MAX_ITEMS]:
        first = pairs[0]
        details = "".join(
            f"<dt>{label}</dt><dd>{_text(text)}</dd>"
            for label, text in _wording.group_details(pairs)
        )
        target = f"{first.stream},{first.launch},{first.slot},{first.cell},{first.task}"
        cards.append(
            "<article "
            f'class="finding"><h3>{_text(_wording.group_title(pairs))}</h3><dl>{details}</dl>'
            f'{draw_neighbourhood(trace, first)}<button data-show="{target}">Show cell '
            f"{first.cell} and its history</button></article>"
        )
    return "".join(
        [
            *cards,
            _list("More findings", [_wording.group_title(pairs) for pairs in groups[_MAX_ITEMS:]]),
            _list("Faults", _wording.remark_lines(result.faults)),
            _list("Unknown", _wording.unknown_lines(result.unknown)),
            _list("Notes", _wording.remark_lines(result.notes)),
            _list(
                "Lost from the log",
                [f"{count:,} {LOSS_MEANINGS[reason]}" for reason, count in trace.loss.items()],
            ),
            *(f'<p class="quiet">{_text(line)}</p>' for line in _wording.coverage_lines(result)),
        ]
    )


def write_report(run: Paths | Trace, path: PathLike, *, force: bool = False) -> CheckResult:
    """Checks a run, writes the page, and returns what the check found."""
    with atomic_file(path, force) as file:
        trace = run if isinstance(run, Trace) else read_trace(run)
        result = check(trace)
        slots, left_out = slot_data(trace, result)
        script, style, page = (
            files(__name__).joinpath(f"page.{kind}").read_text("utf-8")
            for kind in ("js", "css", "html")
        )
        data = json.dumps(
            {"colours": COLOURS, "outcomes": trace.outcomes, "slots": slots}, separators=(",", ":")
        )
        more = (
            f" and {plural(len(trace.streams) - 1, 'more stream')}"
            if len(trace.streams) > 1
            else ""
        )
        html = Template(page).substitute(
            source=_text(trace.streams[0] + more),
            status=result.status,
            verdict=_wording.verdict(result),
            findings=_findings(trace, result),
            left_out=_list(
                "Tables left out to keep this page small; --launch brings them in", left_out
            ),
            data=data.replace("<", "\\u003c"),
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        file.write(html.encode())
    return result
