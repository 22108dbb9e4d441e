"""A check's result as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tilecodec._debugger.verdict.calls import Places
from tilecodec._debugger.verdict.cards import (
    Card,
    Style,
    fault_card,
    in_numbers,
    race_card,
    unwritten_text,
)
from tilecodec._debugger.verdict.contents import Contents, Coverage
from tilecodec._debugger.verdict.entries import Remark, Unknown
from tilecodec._debugger.verdict.findings import findings_of, remark_groups
from tilecodec._debugger.verdict.kinds import KINDS, PARTLY_WRITTEN
from tilecodec._debugger.verdict.unknowns import lines_text
from tilecodec._text import paragraph, plural

_INDENT = 11


def style_of(result: Contents, verbose: bool) -> Style:
    return Style(Places(result.calls, len(result.streams)), result.arguments, verbose)


def _place(items: Sequence[Unknown | Remark], style: Style) -> str:
    """Returns the words for where some entries are: their calls and tests, and their tasks if they
    have no source line."""
    calls = style.places.text_with_tests([(item.stream, item.launch) for item in items])
    if not style.is_verbose:
        has_line = any(getattr(item, "source", None) for item in items)
        return "; ".join(filter(None, (calls, "" if has_line else in_numbers(items, ["task"]))))
    is_named = any(style.places.knows(item.stream, item.launch) for item in items)
    numbers = in_numbers(items, ("stream", "launch", "task", "slot"))
    return f"{numbers} ({calls})" if is_named else numbers


def unknown_lines(result: Contents, style: Style) -> list[str]:
    groups: dict[object, list[Unknown]] = {}
    for item in result.unknown:
        detail = item.message if item.reason == "still_running" or item.stream < 0 else None
        groups.setdefault((item.stream, item.reason, item.remedy, detail), []).append(item)
    lines = []
    for items in groups.values():
        message = lines_text(items) if items[0].source else items[0].message
        parts = _place(items, style), f"{message}. To settle it: {items[0].remedy}."
        lines.append(": ".join(filter(None, parts)))
    return lines


def remark_line(items: list[Remark], style: Style) -> str:
    first, count = items[0], sum(item.count for item in items)
    if first.kind == PARTLY_WRITTEN.name:
        calls = style.places.text_with_tests([(item.stream, item.launch) for item in items])
        lines = ", ".join(first.written_by)
        written = f"{calls} writes only part of {first.tensor}, at {lines}"
        return f"{written}. Nothing writes {unwritten_text(items)}. {first.remedy}"
    example = [f"cell {first.cell}"] * (first.cell >= 0) + [str(first.at)] * bool(first.at)
    times = f"{count:,} times" if count > 1 else ""
    details = "; first: ".join(filter(None, (times, ", ".join(example) * style.is_verbose)))
    line = first.message + (f" ({details})" if details else "")
    line = ": ".join(filter(None, (_place(items, style), first.source, line)))
    return f"{line}. {first.remedy}" if first.remedy else f"{line}."


def partly_written_notes(result: Contents) -> list[list[Remark]]:
    """Returns the groups of notes on arguments that are written in part."""
    return remark_groups([note for note in result.notes if note.kind == PARTLY_WRITTEN.name])


def sections(result: Contents, style: Style) -> dict[str, list[str]]:
    """Returns the lines for the entries that have no card, by the title of their section."""
    shown = (note for note in result.notes if style.is_verbose or not KINDS[note.kind].is_quiet)
    notes = remark_groups([note for note in shown if note.kind != PARTLY_WRITTEN.name])
    faults = remark_groups([fault for fault in result.faults if not fault.side])
    return {
        "Faults": [remark_line(group, style) for group in faults],
        "Unknown": unknown_lines(result, style),
        "Notes": [remark_line(group, style) for group in notes],
    }


def _bounded_lines(covered: Coverage) -> Iterator[str]:
    causes = {
        "the place depends on the data": covered.operands_by_data,
        "the compiler did not log the place": covered.operands_hidden,
    }
    for cause, count in causes.items():
        if count:
            yield f"For {count:,} reads and writes, {cause}. Their bounds were compared."


def coverage_lines(result: Contents) -> list[str]:
    covered = result.coverage
    checked = f"{covered.operands:,} reads and writes"
    if covered.tasks and covered.tasks_with_workspace == covered.tasks:
        checked += ", scratch memory included,"
    scope = f"{plural(covered.tasks, 'task')} of {plural(covered.launches, 'launch')}"
    if covered.replayed_launches:
        scope += f", {covered.replayed_launches:,} of them replayed from the cache"
    from_file = covered.tasks_from_dyn_topo
    return [
        f"Checked {checked} and {plural(covered.accesses, 'cell access')}, in {scope}.",
        *_bounded_lines(covered),
        f"Dependencies came from dyn_topo.txt for {plural(from_file, 'task')}, and from the log "
        f"for {covered.tasks - from_file:,}.",
        *(f"Not checked: {text}." for text in covered.not_covered),
    ]


def _card_lines(card: Card) -> Iterator[str]:
    yield from ("", card.title)
    for label, text, is_code in card.details:
        if is_code:
            yield f"  {label}".ljust(_INDENT) + text
        else:
            yield from paragraph(text, f"  {label}", _INDENT)


def check_lines(result: Contents, verbose: bool) -> Iterator[str]:
    style = style_of(result, verbose)
    yield result.verdict
    for notes in partly_written_notes(result):
        yield from paragraph(remark_line(notes, style), "Note:", len("Note: "))
    for finding in findings_of(result.races):
        yield from _card_lines(race_card(finding, style))
    for faults in remark_groups(result.faults):
        if faults[0].side:
            yield from _card_lines(fault_card(faults, style))
    for title, items in sections(result, style).items():
        if items:
            yield from ("", f"{title}:")
            for item in items:
                yield from paragraph(item, "  -", 4)
    if verbose:
        yield ""
        for line in coverage_lines(result):
            yield from paragraph(line)
