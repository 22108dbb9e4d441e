"""One self-contained HTML page with a run's findings and tables."""

from __future__ import annotations

import base64
import hashlib
import json
from importlib.resources import files
from itertools import starmap
from string import Template

from tilecodec._debugger.check import open_for_check
from tilecodec._debugger.check.closing import close
from tilecodec._debugger.check.judging import Checked, check_group
from tilecodec._debugger.report.boxes import draw_fault, draw_overlap
from tilecodec._debugger.report.neighbourhood import draw_neighbourhood
from tilecodec._debugger.report.overview import draw_overview
from tilecodec._debugger.report.slots import Slots
from tilecodec._debugger.schedule.result import TaskSummary
from tilecodec._debugger.schedule.summaries import summarise_tasks
from tilecodec._debugger.verdict.cards import Card, fault_card, race_card
from tilecodec._debugger.verdict.entries import Race, UnorderedPair
from tilecodec._debugger.verdict.findings import Finding, Subject, findings_of, remark_groups
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.tolerated import without_tolerated
from tilecodec._debugger.verdict.wording import (
    coverage_lines,
    partly_written_notes,
    sections,
    style_of,
)
from tilecodec._io.output import atomic_file
from tilecodec._io.source import PathLike
from tilecodec._native.log import OUTCOMES
from tilecodec._run.group import LaunchGroup
from tilecodec._run.open_run import Run, RunOptions, RunSource
from tilecodec._run.operands.arguments import SharedBuffers
from tilecodec._text import as_html, plural
from tilecodec._trace.decoder import Progress
from tilecodec._trace.loss import LOSS_MEANINGS
from tilecodec._trace.rows import Numbers
from tilecodec.tables._drawing import COLOURS

_MAX_ITEMS = 100
_LEFT_OUT = "Cell tables left out to keep this page small; --launch brings them in"


def _list(title: str, lines: list[str]) -> str:
    shown = lines[:_MAX_ITEMS]
    if len(lines) > _MAX_ITEMS:
        shown.append(f"... and {len(lines) - _MAX_ITEMS:,} more, which `tilecodec check` lists")
    items = "".join(f"<li>{as_html(line)}</li>" for line in shown)
    return f"<h3>{title}</h3><ul>{items}</ul>" if lines else ""


def _card(card: Card, figures: str, kind: str = "finding") -> str:
    rows = []
    for label, text, is_code in card.details:
        content = f"<code>{as_html(text)}</code>" if is_code else as_html(text)
        rows.append(f'<dt>{label}</dt><dd class="{label}">{content}</dd>')
    heading = f"<h3>{as_html(card.title)}</h3>"
    return f'<article class="{kind}">{heading}<dl>{"".join(rows)}</dl>{figures}</article>'


def _history_button(pair: UnorderedPair) -> str:
    target = f"{pair.stream},{pair.launch},{pair.slot},{pair.cell},{pair.task}"
    return f'<button data-show="{target}">Show cell {pair.cell} and its history</button>'


def _race_figures(finding: Finding, graph: str) -> str:
    boxes = draw_overlap(finding.overlaps[0]) if finding.overlaps else ""
    return boxes + graph + (_history_button(finding.pairs[0]) if finding.pairs else "")


def _findings(result: CheckResult, graphs: dict[Race, str], run: Run) -> str:
    """Returns the page's section on findings. `graphs` has the figure for the example of each
    race."""
    style = style_of(result, verbose=True)
    cards = [
        (
            race_card(finding, style),
            _race_figures(finding, graphs.get(finding.example, "")),
            "finding",
        )
        for finding in findings_of(result.races)
    ]
    for groups, kind in (
        (remark_groups(result.faults), "finding"),
        (partly_written_notes(result), "note"),
    ):
        for remarks in groups:
            if side := remarks[0].side:
                cards.append((fault_card(remarks, style), draw_fault(remarks, side), kind))
    parts = list(starmap(_card, cards[:_MAX_ITEMS]))
    parts.append(_list("More findings", [card.title for card, _, _ in cards[_MAX_ITEMS:]]))
    parts += (_list(title, lines) for title, lines in sections(result, style).items())
    losses = [f"{count:,} {LOSS_MEANINGS[reason]}" for reason, count in run.loss.items()]
    parts.append(_list("Lost from the log", losses))
    parts += (f'<p class="quiet">{as_html(line)}</p>' for line in coverage_lines(result))
    return "".join(parts)


def _asset(kind: str) -> str:
    return files(__name__).joinpath(f"page.{kind}").read_text("utf-8")


def _page(
    run: Run, result: CheckResult, figures: dict[Race, str], tasks: list[TaskSummary], slots: Slots
) -> str:
    script, style, page = map(_asset, ("js", "css", "html"))
    shown, left_out = slots.finish()
    data = f'{{"colours":{json.dumps(COLOURS)},"outcomes":{json.dumps(OUTCOMES)},"slots":{shown}}}'
    more = f" and {plural(len(run.streams) - 1, 'more stream')}" if len(run.streams) > 1 else ""
    return Template(page).substitute(
        source=as_html(run.streams[0] + more),
        status=result.status,
        verdict=result.verdict,
        findings=_findings(result, figures, run),
        tasks=draw_overview(tasks, result),
        left_out=_list(_LEFT_OUT, left_out),
        data=data.replace("<", "\\u003c"),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def write_report(
    run: RunSource,
    path: PathLike,
    *,
    launch: Numbers = None,
    force: bool = False,
    threads: int | None = None,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    progress: Progress | None = None,
) -> CheckResult:
    """Checks a run, writes the page, and returns what the check found."""
    options = RunOptions(threads, program, topo, slot_mapping, progress)
    with atomic_file(path, force) as file:
        opened, slots = open_for_check(run, options, "a report", launch), Slots()
        figures: dict[Race, str] = {}
        drawn: set[Subject] = set()
        tasks: list[TaskSummary] = []

        def check_and_draw(group: LaunchGroup, shared: SharedBuffers | None = None) -> Checked:
            checked = check_group(group, shared)
            if not shared:  # or this is its second time
                tasks.extend(summarise_tasks(group))
                slots.add(group, checked.result.unordered)
            for finding in findings_of(without_tolerated(checked.result, None, False).races):
                if len(drawn) < _MAX_ITEMS and finding.subject not in drawn:
                    drawn.add(finding.subject)
                    figures[finding.example] = draw_neighbourhood(group, finding.example)
            return checked

        result = close(opened, map(check_and_draw, opened.logged_groups()), check_and_draw)
        result = without_tolerated(result, None, strict=False)
        file.write(_page(opened, result, figures, tasks, slots).encode())
    return result
