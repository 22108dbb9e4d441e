"""The report's table of tasks."""

from __future__ import annotations

from tilecodec._debugger.schedule.result import (
    HEADER,
    LEGEND,
    TaskSummary,
    doubt_lines,
    ending_lines,
    headline,
    task_row,
)
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._text import as_html, cell_text, plural

_MAX_ROWS = 500


def _row(tag: str, values: tuple[object, ...], is_marked: bool = False) -> str:
    cells = "".join(f"<{tag}>{as_html(cell_text(value))}</{tag}>" for value in values)
    return f'<tr class="racing">{cells}</tr>' if is_marked else f"<tr>{cells}</tr>"


def draw_overview(tasks: list[TaskSummary], result: CheckResult) -> str:
    """Returns the table of tasks as HTML. Tasks with a finding are marked, and are the last to be
    left out."""
    if not tasks:
        return '<p class="quiet">The log has no task.</p>'
    marked = {(fault.stream, fault.launch, fault.task) for fault in result.faults}
    for race in result.races:
        marked |= {(race.stream, race.launch, task) for task in (race.task, race.second_task)}
    places = {(task.stream, task.launch, task.task): task for task in tasks}
    shown = sorted(sorted(places, key=lambda place: place not in marked)[:_MAX_ROWS])
    rows = [_row("td", task_row(places[place]), place in marked) for place in shown]
    notes = [LEGEND, *ending_lines(tasks), *doubt_lines(tasks)]
    if marked & places.keys():
        notes.insert(0, "Marked tasks have a finding.")
    if len(places) > _MAX_ROWS:
        notes.append(
            f"`tilecodec tasks --json` has the other {plural(len(places) - _MAX_ROWS, 'task')}."
        )
    table = f'<div class="overview"><table>{_row("th", HEADER)}{"".join(rows)}</table></div>'
    quiet = "".join(f'<p class="quiet">{as_html(note)}</p>' for note in notes)
    return f"<p>{as_html(headline(tasks))}</p>{table}{quiet}"
