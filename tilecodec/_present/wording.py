"""A check's verdict, faults, unknowns and notes in words."""

from __future__ import annotations

from tilecodec._analysis.findings import findings_of
from tilecodec._analysis.results import CheckResult, Remark, Unknown
from tilecodec._analysis.task_view import PathEdge
from tilecodec._present.text import plural, ranges
from tilecodec._words import OpId

#: Kinds of fault and reasons for an unknown whose messages must not stand for each other.
_EACH_ON_ITS_OWN = ("launch_failed", "unfinished", "still_running", "unread_file")


def operation(op: OpId, function: str | None, is_hub: bool = False) -> str:
    return f"{op}{' (hub)' * is_hub}" + (f" in {function}" if function else "")


def slot_text(slot: int, tensor: str | None) -> str:
    return f"slot {slot}" + (f" (tensor {tensor})" if tensor else "")


def edge_origin(edge: PathEdge) -> str:
    cell = "unknown" if edge.cell is None else edge.cell
    return f"look-up of slot {edge.slot}, cell {cell}" if edge.kind == "lookup" else edge.kind


def _place(items: list[Unknown] | list[Remark]) -> str:
    numbers = {
        key: [value for item in items if (value := getattr(item, key, -1)) >= 0]
        for key in ("stream", "launch", "task", "slot")
    }
    return "; ".join(ranges(key, values) for key, values in numbers.items() if values)


def _unknown_lines(unknown: list[Unknown]) -> list[str]:
    groups: dict[object, list[Unknown]] = {}
    for item in unknown:
        own = item.message if item.reason in _EACH_ON_ITS_OWN else None
        groups.setdefault((item.stream, item.reason, item.remedy, own), []).append(item)
    lines = (
        (_place(items), f"{items[0].message}. To settle it: {items[0].remedy}.")
        for items in groups.values()
    )
    return [": ".join(filter(None, parts)) for parts in lines]


def remark_groups(remarks: list[Remark]) -> list[list[Remark]]:
    groups: dict[object, list[Remark]] = {}
    for item in remarks:
        if item.kind in _EACH_ON_ITS_OWN:
            groups[id(item)] = [item]
            continue
        subject = item.code or item.source or item.remedy or (None if item.at else item.message)
        groups.setdefault((item.stream, item.slot, item.kind, subject, item._subject), []).append(
            item
        )
    return list(groups.values())


def remark_line(items: list[Remark]) -> str:
    first, count = items[0], sum(item.count for item in items)
    example = [f"cell {first.cell}"] * (first.cell >= 0) + [str(first.at)] * bool(first.at)
    times = [f"{count:,} times"] * (count > 1)
    details = ("; first: " if times else "").join(filter(None, (*times, ", ".join(example))))
    line = first.message + (f" ({details})" if details else "")
    line = ": ".join(filter(None, (_place(items), first.source, line)))
    return f"{line}. {first.remedy}" if first.remedy else f"{line}."


def sections(result: CheckResult) -> dict[str, list[str]]:
    """By title."""
    return {
        "Faults": list(map(remark_line, remark_groups(result.faults))),
        "Unknown": _unknown_lines(result.unknown),
        "Notes": list(map(remark_line, remark_groups(result.notes))),
    }


def _nothing_found(result: CheckResult) -> str:
    race = "new race" if any(note.kind == "accepted" for note in result.notes) else "race"
    return f"No {race} and no fault was found in {plural(result.coverage.operands, 'operand')}."


def verdict(result: CheckResult) -> str:
    if result.status == 0:
        return _nothing_found(result)
    races, faults = len(findings_of(result)), len(remark_groups(result.faults))
    return f"{plural(races, 'race')}, {plural(faults, 'fault')}, {len(result.unknown):,} unknown."


def coverage_lines(result: CheckResult) -> list[str]:
    covered = result.coverage
    judged = f"{plural(covered.operands, 'operand')} and {plural(covered.accesses, 'cell access')}"
    scope = f"{plural(covered.tasks, 'task')} of {plural(covered.launches, 'launch')}"
    if covered.replayed_launches:
        scope += f", {covered.replayed_launches:,} of them replayed from the cache"
    from_file = covered.tasks_from_dyn_topo
    graphs = f"{from_file:,} from dyn_topo.txt, {covered.tasks - from_file:,} from the log"
    lines = [f"Covered: {judged} in {scope}. Graphs: {graphs}."]
    if covered.tasks and covered.tasks_with_workspace == covered.tasks:
        lines[0] += " Workspace was compared."
    return lines + [f"Not covered: {text}." for text in covered.not_covered]
