"""Findings in words, for the terminal and for the report."""

from __future__ import annotations

from tilecodec._analysis.results import CAUSES, CheckResult, Remark, Unknown, UnorderedPair
from tilecodec._present.text import plural, ranges
from tilecodec._words import OpId

_HAZARDS = {"WAR": "write after read", "RAW": "read after write", "WAW": "write after write"}


def operation(op: OpId, function: str | None, is_hub: bool = False) -> str:
    return f"{op}{' (hub)' * is_hub}" + (f" in {function}" if function else "")


def slot_text(slot: int, tensor: str | None) -> str:
    return f"slot {slot}" + (f" (tensor {tensor})" if tensor else "")


def group_title(pairs: list[UnorderedPair]) -> str:
    first = pairs[0]
    return (
        f"{first.hazard}, {_HAZARDS[first.hazard]}, on {slot_text(first.slot, first.tensor)}: "
        f"{plural(len(pairs), 'unordered pair')}"
    )


def group_details(pairs: list[UnorderedPair]) -> list[tuple[str, str]]:
    first = pairs[0]
    where = (
        ranges(key, (getattr(pair, key) for pair in pairs))
        for key in ("stream", "launch", "task", "cell")
    )
    elements = f", elements {first.elements}" if first.elements else ""
    return [
        ("where", "; ".join(where)),
        ("cause", CAUSES[first.cause]),
        ("example", f"launch {first.launch}, task {first.task}, cell {first.cell}{elements}"),
        ("first", operation(first.first, first.first_function, first.first_is_hub)),
        ("", str(first.first_at)),
        ("second", operation(first.second, first.second_function, first.second_is_hub)),
        ("", str(first.second_at)),
    ]


def _place(items: list[Unknown] | list[Remark]) -> str:
    numbers = {
        key: [value for item in items if (value := getattr(item, key, -1)) >= 0]
        for key in ("stream", "launch", "task", "slot")
    }
    return "; ".join(ranges(key, values) for key, values in numbers.items() if values)


def _unknown_lines(unknown: list[Unknown]) -> list[str]:
    groups: dict[tuple[int, str], list[Unknown]] = {}
    for item in unknown:
        groups.setdefault((item.stream, item.reason), []).append(item)
    return [
        f"{_place(items)}: {items[0].message}. To settle it: {items[0].remedy}."
        for items in groups.values()
    ]


def _remark_lines(remarks: list[Remark]) -> list[str]:
    groups: dict[object, list[Remark]] = {}
    for item in remarks:
        key = item.stream, item.slot, item.kind, None if item.at else item.message
        groups.setdefault(key, []).append(item)
    lines = []
    for items in groups.values():
        first, count = items[0], sum(item.count for item in items)
        example = [f"cell {first.cell}"] * (first.cell >= 0) + [str(first.at)] * bool(first.at)
        times = f"{count:,} times; first: " if count > 1 else ""
        details = f" ({times}{', '.join(example)})" if example else ""
        lines.append(f"{_place(items)}: {first.message}{details}.")
    return lines


def sections(result: CheckResult) -> dict[str, list[str]]:
    """By title."""
    return {
        "Faults": _remark_lines(result.faults),
        "Unknown": _unknown_lines(result.unknown),
        "Notes": _remark_lines(result.notes),
    }


def verdict(result: CheckResult) -> str:
    if result.status == 0:
        return "No unordered pair and no fault was found."
    return (
        f"{plural(len(result.unordered), 'unordered pair')}, "
        f"{plural(len(result.faults), 'fault')}, {len(result.unknown):,} unknown."
    )


def coverage_lines(result: CheckResult) -> list[str]:
    covered = result.coverage
    return [
        f"Covered: {plural(covered.accesses, 'access')} in {plural(covered.tasks, 'task')} of "
        f"{plural(covered.launches, 'launch')}. "
        f"Graphs: {covered.tasks_from_dyn_topo:,} from dyn_topo.txt, "
        f"{covered.tasks - covered.tasks_from_dyn_topo:,} from the log.",
        f"Not covered: {'; '.join(covered.not_covered)}.",
    ]
