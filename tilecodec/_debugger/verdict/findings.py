"""Groups races into findings, one for each two source lines and tensor, and words them."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tilecodec._debugger.evidence.labels import op_text
from tilecodec._debugger.verdict.entries import CAUSES, Overlap, Race, Side, UnorderedPair, box_text
from tilecodec._text import plural, ranges, slot_text

HAZARDS = {"WAR": "write after read", "RAW": "read after write", "WAW": "write after write"}
_RAN = {"reversed": "in the wrong order", "together": "at the same time", "in_order": "in order"}
_WHOLE_TENSOR = "a gather or scatter, which picks rows from data and so lists the whole tensor"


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
    unnamed = f"slot {race.slot}" if isinstance(race, UnorderedPair) else "?"
    return Subject(first, second, race.tensor or unnamed)


def _hubs(race: Race) -> tuple[bool, bool]:
    """Only in a cell can a hub be a side."""
    return (
        (race.first_is_hub, race.second_is_hub)
        if isinstance(race, UnorderedPair)
        else (False, False)
    )


def _links(race: Race) -> list[object]:
    """What a cell pair can have in common with an overlap, the surest first. A hub looks up for
    other operations, so its function must do."""
    place = race.stream, race.launch, race.task, race.hazard
    links: list[object] = [(place, race.first, race.second), (place, subject_of(race)[:2])]
    if isinstance(race, Overlap) or any(_hubs(race)):
        links.append((place, race.first.func, race.second.func))
    return links


def findings_of(races: Sequence[Race]) -> list[Finding]:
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


class Detail(NamedTuple):
    """One without a label goes on from the one before. Code must stay on one line."""

    label: str
    text: str
    is_code: bool = False


def finding_title(finding: Finding) -> str:
    hazards = list(dict.fromkeys(race.hazard for race in finding.races))
    kinds = ", ".join(hazards) if len(hazards) > 1 else f"{hazards[0]}, {HAZARDS[hazards[0]]},"
    overlaps = sum(overlap.count for overlap in finding.overlaps)
    counts = {"overlap": overlaps, "unordered pair": len(finding.pairs)}
    amounts = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    return f"{kinds} on {_tensor(finding.example)}: {amounts}"


def _tensor(race: Race) -> str:
    if isinstance(race, UnorderedPair):
        return slot_text(race.slot, race.tensor)
    tensor = subject_of(race).tensor
    return tensor if " " in tensor else f"tensor {tensor}"


def _side_details(label: str, writes: bool, source: str | None, side: Side) -> Iterator[Detail]:
    box = f" {box_text(side.box)}" if side.box else ""
    place = (f" at {source}" if source else "") + (f" ({side.iteration})" if side.iteration else "")
    yield Detail(label, f"{'writes' if writes else 'reads'}{box}{place}")
    if side.text:
        yield Detail("", side.text, is_code=True)
    if others := ", ".join(side.other_sources):
        yield Detail("", f"or at {others}, in the same operation")
    if side.lists_whole_tensor:
        yield Detail("", _WHOLE_TENSOR)


def _sides(race: Race) -> Iterator[Detail]:
    hubs = _hubs(race)
    first = op_text(race.first, race.first_side.function, hubs[0])
    second = op_text(race.second, race.second_side.function, hubs[1])
    if race.second_task != race.task:
        first, second = f"task {race.task}, {first}", f"task {race.second_task}, {second}"
    yield from _side_details("first", race.hazard != "WAR", race.first_source, race.first_side)
    yield Detail("", first)
    yield from _side_details("second", race.hazard != "RAW", race.second_source, race.second_side)
    yield Detail("", second)


def _shared(overlap: Overlap) -> str:
    box, shape = box_text(overlap.shared), list(overlap.first_side.shape)
    if overlap.depends_on_indices:
        return "that depends on the indices, which the log does not have"
    if overlap.is_one_view:
        return f"{box} of {shape}"
    other_shape = list(overlap.second_side.shape)
    return f"memory within {box} of the first's {shape}; the second sees {other_shape}"


def _ran(overlaps: list[Overlap]) -> str | None:
    # Two operations can overlap in several ways.
    by_operations = {
        (own.stream, own.launch, own.task, own.first, own.second_task, own.second): own.ran
        for own in overlaps
    }
    counts = Counter(by_operations.values())
    parts = [f"{plural(counts[key], 'pair')} {words}" for key, words in _RAN.items() if counts[key]]
    luck = ", though nothing enforces that" if counts.keys() - {None} == {"in_order"} else ""
    return f"{', '.join(parts)}{luck}" if parts else None


def _where(finding: Finding) -> str:
    races = finding.races
    numbers = {key: [getattr(race, key) for race in races] for key in ("stream", "launch", "task")}
    numbers["task"] += (race.second_task for race in races)
    numbers |= {key: [getattr(pair, key) for pair in finding.pairs] for key in ("slot", "cell")}
    return "; ".join(ranges(key, values) for key, values in numbers.items() if values)


def why_command(race: Race, inputs: Sequence[str]) -> str:
    """`inputs` are the arguments that name the run."""
    scope = [f"--{key}={getattr(race, key)}" for key in ("stream", "launch", "task")]
    if race.second_task != race.task:
        scope.append(f"--second-task={race.second_task}")
    return shlex.join(["tilecodec", "why", *inputs, str(race.first), str(race.second), *scope])


def finding_details(finding: Finding, inputs: Sequence[str]) -> list[Detail]:
    """Of its first race, as an example."""
    example = finding.example
    found = list(_sides(example))
    if isinstance(example, Overlap):
        found.append(Detail("shared", _shared(example)))
    if ran := _ran(finding.overlaps):
        found.append(Detail("ran", ran))
    if finding.pairs:
        pair = finding.pairs[0]
        elements = f", elements {pair.elements}" if pair.elements else ""
        found.append(Detail("cause", CAUSES[pair.cause]))
        found.append(Detail("", f"Cell {pair.cell} of slot {pair.slot}{elements}, in the log at"))
        found += (Detail("", str(at), is_code=True) for at in (pair.first_at, pair.second_at))
    found.append(Detail("where", _where(finding)))
    found.append(Detail("remedy", example.remedy))
    found.append(Detail("more", why_command(example, inputs), is_code=True))
    return found
