"""Groups races into findings: one for each two source lines and tensor."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from tilecodec._analysis.results import CheckResult, Overlap, UnorderedPair

Race = Overlap | UnorderedPair


class Subject(NamedTuple):
    """Each side's source line, or without one its function."""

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
    if isinstance(race, Overlap):
        return Subject(first, second, race.tensor)
    return Subject(first, second, race.tensor or f"slot {race.slot}")


def _links(race: Race) -> list[object]:
    """What a cell pair can have in common with an overlap, the surest first. A hub looks up for
    other operations, so its function must do."""
    place = race.stream, race.launch, race.task, race.hazard
    links: list[object] = [(place, race.first, race.second), (place, subject_of(race)[:2])]
    if isinstance(race, Overlap) or race.first_is_hub or race.second_is_hub:
        links.append((place, race.first.func, race.second.func))
    return links


def findings_of(result: CheckResult) -> list[Finding]:
    findings: dict[Subject, Finding] = {}
    linked: dict[object, Subject] = {}
    for overlap in result.overlaps:
        subject = subject_of(overlap)
        findings.setdefault(subject, Finding(subject)).overlaps.append(overlap)
        if overlap.second_task == overlap.task and not overlap._is_implied:
            for link in _links(overlap):
                linked.setdefault(link, subject)
    for pair in result.unordered:
        subject = next(filter(None, map(linked.get, _links(pair))), subject_of(pair))
        findings.setdefault(subject, Finding(subject)).pairs.append(pair)
    return list(findings.values())
