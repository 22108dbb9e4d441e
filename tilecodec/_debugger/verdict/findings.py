"""Groups the entries of a check into findings: one for each change that the kernel needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tilecodec._debugger.verdict.entries import Overlap, Race, Remark, UnorderedPair
from tilecodec._debugger.verdict.kinds import KINDS


class Subject(NamedTuple):
    """What a finding is about: each side's source line, or without one its function, and the
    tensor."""

    first: str
    second: str
    tensor: str


@dataclass
class Finding:
    """Overlaps, with the cell pairs that explain them. It can also have only one of the two."""

    subject: Subject
    overlaps: list[Overlap] = field(default_factory=list)
    pairs: list[UnorderedPair] = field(default_factory=list)

    @property
    def races(self) -> list[Race]:
        return [*self.overlaps, *self.pairs]

    @property
    def example(self) -> Race:
        return self.overlaps[0] if self.overlaps else self.pairs[0]


def subject_of(race: Race) -> Subject:
    first = race.first_source or race.first_side.function or "?"
    second = race.second_source or race.second_side.function or "?"
    unnamed = f"slot {race.slot}" if isinstance(race, UnorderedPair) else "?"
    return Subject(first, second, race.tensor or unnamed)


def hubs_of(race: Race) -> tuple[bool, bool]:
    """Returns whether each side of a race is a hub. Only a cell pair can have one."""
    return (
        (race.first_is_hub, race.second_is_hub)
        if isinstance(race, UnorderedPair)
        else (False, False)
    )


def _links(race: Race) -> list[object]:
    """Returns keys that a cell pair can share with the overlap that it explains, the surest first.
    A hub looks up for other operations, so its function must do."""
    place = race.stream, race.launch, race.task, race.hazard
    links: list[object] = [(place, race.first, race.second), (place, subject_of(race)[:2])]
    if isinstance(race, Overlap) or any(hubs_of(race)):
        links.append((place, race.first.func, race.second.func))
    return links


def by_subject(races: Sequence[Race]) -> list[Finding]:
    """Returns the races grouped by their two source lines and their tensor."""
    findings: dict[Subject, Finding] = {}
    linked: dict[object, Subject] = {}
    for overlap in (race for race in races if isinstance(race, Overlap)):
        subject = subject_of(overlap)
        findings.setdefault(subject, Finding(subject)).overlaps.append(overlap)
        if overlap.second_task == overlap.task and not overlap.is_implied:
            for link in _links(overlap):
                linked.setdefault(link, subject)
    for pair in (race for race in races if isinstance(race, UnorderedPair)):
        subject = next(filter(None, map(linked.get, _links(pair))), subject_of(pair))
        findings.setdefault(subject, Finding(subject)).pairs.append(pair)
    return list(findings.values())


def findings_of(races: Sequence[Race]) -> list[Finding]:
    """Returns the races grouped by the change that removes them. Each finding has the subject of
    its first race."""
    findings: dict[object, Finding] = {}
    for finding in by_subject(races):
        bug = (
            (finding.subject.tensor, finding.example.fix)
            if finding.example.fix
            else finding.subject
        )
        if (first := findings.setdefault(bug, finding)) is not finding:
            first.overlaps += finding.overlaps
            first.pairs += finding.pairs
    return list(findings.values())


def remark_groups(remarks: list[Remark]) -> list[list[Remark]]:
    """Returns the faults or notes grouped into those that are shown as one."""
    groups: dict[object, list[Remark]] = {}
    for number, item in enumerate(remarks):
        key: object
        if KINDS[item.kind].stands_alone:
            key = number
        elif item.fix:
            key = item.kind, item.fix
        elif item.side:
            key = item.kind, item.source or item.side.function, item.subject
        else:
            subject = item.code or item.source or item.remedy or (None if item.at else item.message)
            key = item.stream, item.slot, item.kind, subject, item.subject
        groups.setdefault(key, []).append(item)
    return list(groups.values())
