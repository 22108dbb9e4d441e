"""The result of a check, and its wording."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tilecodec._debugger.verdict.entries import Overlap, Race, Remark, Unknown, UnorderedPair
from tilecodec._debugger.verdict.findings import finding_details, finding_title, findings_of
from tilecodec._text import paragraph, plural, ranges
from tilecodec._trace.results import INTERNAL, Answer, Result, lazy_fields

#: Kinds of fault and reasons for an unknown whose messages must not stand for each other.
_EACH_ON_ITS_OWN = ("launch_failed", "unfinished", "still_running")
_INDENT = 11
ENTRY_LISTS = ("overlaps", "unordered", "unknown", "faults", "notes")


@dataclass(frozen=True)
class TaskId(Result):
    stream: int
    launch: int
    task: int


@dataclass
class Coverage(Result):
    """`tasks` were judged by their `accesses` to cells, or by the addresses of their `operands`, or
    both. `not_covered` says in words what was left unjudged."""

    launches: int = 0
    tasks: int = 0
    tasks_from_dyn_topo: int = 0
    accesses: int = 0
    full_cover_snapshots: int = 0
    not_covered: tuple[str, ...] = ()
    operands: int = 0
    tasks_by_address: int = 0
    #: Of those, the ones that had addresses in workspace, and the ones that had sizes too.
    tasks_with_workspace: int = 0
    tasks_with_sizes: int = 0
    tasks_without_operands: list[TaskId] = field(default_factory=list)
    #: Launches from the control-flow cache whose stitching the input has.
    replayed_launches: int = 0


@dataclass(repr=False)
class CheckResult(Answer):
    unordered: list[UnorderedPair] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)
    faults: list[Remark] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    streams: list[str] = field(default_factory=list)
    overlaps: list[Overlap] = field(default_factory=list)
    #: What names the run on a command line.
    arguments: Sequence[str] = field(default=("PATH",), compare=False, metadata=INTERNAL)
    #: Races that are no longer listed as such, and that a new baseline must have all the same.
    set_aside: Sequence[tuple[str, str, str, str]] = field(
        default=(), compare=False, metadata=INTERNAL
    )

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(getattr(self, name))} {name}" for name in ENTRY_LISTS)
        return f"<CheckResult {counts}>"

    @property
    def races(self) -> list[Race]:
        """The overlaps, and then the unordered pairs."""
        return [*self.overlaps, *self.unordered]

    @property
    def status(self) -> int:
        """The command's exit status: 1 for findings, else 3 for unknowns, else 0."""
        return 1 if self.overlaps or self.unordered or self.faults else 3 if self.unknown else 0

    @property
    def verdict(self) -> str:
        """The first line of its text."""
        if self.status == 0:
            race = "new race" if any(note.kind == "accepted" for note in self.notes) else "race"
            operands = plural(self.coverage.operands, "operand")
            return f"No {race} and no fault was found in {operands}."
        races = plural(len(findings_of(self.races)), "race")
        faults = plural(len(remark_groups(self.faults)), "fault")
        return f"{races}, {faults}, {len(self.unknown):,} unknown."

    def _json_fields(self) -> Iterator[tuple[str, Any]]:
        return lazy_fields(self)

    def _lines(self) -> Iterator[str]:
        return _check_lines(self)


def _place(items: list[Unknown] | list[Remark]) -> str:
    numbers = {
        key: [value for item in items if (value := getattr(item, key, -1)) >= 0]
        for key in ("stream", "launch", "task", "slot")
    }
    return "; ".join(ranges(key, values) for key, values in numbers.items() if values)


def _unknown_lines(unknown: list[Unknown]) -> list[str]:
    groups: dict[object, list[Unknown]] = {}
    for item in unknown:
        own = item.message if item.reason in _EACH_ON_ITS_OWN or item.stream < 0 else None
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
        groups.setdefault((item.stream, item.slot, item.kind, subject, item.subject), []).append(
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


def _check_lines(result: CheckResult) -> Iterator[str]:
    yield from (result.verdict, "")
    for finding in findings_of(result.races):
        yield finding_title(finding)
        for label, text, is_code in finding_details(finding, result.arguments):
            if is_code:
                yield f"  {label}".ljust(_INDENT) + text
            else:
                yield from paragraph(text, f"  {label}", _INDENT)
        yield ""
    for title, items in sections(result).items():
        if items:
            yield f"{title}:"
            for item in items:
                yield from paragraph(item, "  -", 4)
            yield ""
    for line in coverage_lines(result):
        yield from paragraph(line)


def with_races(result: CheckResult, races: Collection[Race]) -> CheckResult:
    overlaps = [race for race in races if isinstance(race, Overlap)]
    unordered = [race for race in races if isinstance(race, UnorderedPair)]
    return replace(result, overlaps=overlaps, unordered=unordered)


def add_result(total: CheckResult, part: CheckResult) -> None:
    for name in ENTRY_LISTS:
        getattr(total, name).extend(getattr(part, name))
    for name, value in vars(part.coverage).items():
        vars(total.coverage)[name] += value
