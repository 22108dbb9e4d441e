"""A finding in words, as a title and labelled details, for the text, the report and SARIF."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tilecodec._debugger.verdict.calls import Places
from tilecodec._debugger.verdict.entries import (
    CAUSES,
    Box,
    Overlap,
    Race,
    Remark,
    Side,
    UnorderedPair,
    box_text,
)
from tilecodec._debugger.verdict.findings import Finding, hubs_of, subject_of
from tilecodec._debugger.verdict.kinds import HAZARDS, KINDS, PARTLY_WRITTEN, UNFINISHED
from tilecodec._errors import first_few
from tilecodec._native.memory import MOST_UNWRITTEN_BOXES
from tilecodec._text import op_text, plural, ranges, slot_text

_VERBS = {False: "reads", True: "writes"}
_RAN = {"reversed": "in the wrong order", "together": "at the same time", "in_order": "in order"}
_BY_DATA = "some part of that box: the data decide which, as in a gather or scatter"
_EDITED = "This file was changed after the run, so its lines may have moved."
_BOXES_SHOWN = 4
_TESTS_SHOWN = 10
TEST_LABEL = "test"


class Detail(NamedTuple):
    """One line or paragraph of a card. One without a label goes on from the one before. Code is
    never wrapped."""

    label: str
    text: str
    is_code: bool = False


class Card(NamedTuple):
    title: str
    details: list[Detail]


class Style(NamedTuple):
    """How to word a result. `inputs` are the arguments that name the run. A style that `is_verbose`
    adds cells and ids."""

    places: Places
    inputs: Sequence[str]
    is_verbose: bool


def _tensor(name: str, side: Side) -> str:
    if " " in name:
        return name
    about = f" ({side.dtype or 'shape'} {list(side.shape)})" if side.shape else ""
    return f"tensor {name}{about}"


def _calls_and_tests(entries: Sequence[Race | Remark], style: Style) -> Iterator[Detail]:
    launches = {(entry.stream, entry.launch) for entry in entries}
    yield Detail("in", style.places.text(launches))
    tests = style.places.tests(launches)
    # As code, so that an id is never wrapped and can be given to pytest.
    yield from (Detail(TEST_LABEL, test, is_code=True) for test in tests[:_TESTS_SHOWN])
    if len(tests) > _TESTS_SHOWN:
        yield Detail("", f"and {len(tests) - _TESTS_SHOWN:,} more, which --json lists")


def _excerpt(source: str, side: Side) -> Iterator[Detail]:
    marked_line, width = source.rpartition(":")[2], len(str(side.excerpt[-1][0]))
    for number, text in side.excerpt:
        mark = ">" if str(number) == marked_line else " "
        yield Detail("", f"{mark} {number:{width}} | {text}".rstrip(), is_code=True)
    if side.is_edited:
        yield Detail("", _EDITED)


def _access(label: str, verb: str, source: str | None, side: Side) -> Iterator[Detail]:
    box = f" {box_text(side.box)}" if side.box else ""
    place = f" at {source}" if source else f" in {side.function}" if side.function else ""
    when = f" ({side.iteration})" if side.iteration else ""
    yield Detail(label, f"{verb}{box}{place}{when}")
    if source and side.excerpt:
        yield from _excerpt(source, side)
    if others := ", ".join(side.other_sources):
        yield Detail("", f"or at {others}, in the same operation")
    if side.lists_whole_tensor:
        yield Detail("", _BY_DATA)


def _sides(race: Race, style: Style) -> Iterator[Detail]:
    hubs = hubs_of(race)
    first = op_text(race.first, race.first_side.function, hubs[0])
    second = op_text(race.second, race.second_side.function, hubs[1])
    if race.second_task != race.task:
        first, second = f"task {race.task}, {first}", f"task {race.second_task}, {second}"
    yield from _access("first", _VERBS[race.hazard != "WAR"], race.first_source, race.first_side)
    if style.is_verbose:
        yield Detail("", first)
    side = race.second_side
    if race.second_source == race.first_source and side.excerpt == race.first_side.excerpt:
        side = replace(side, excerpt=())
    yield from _access("second", _VERBS[race.hazard != "RAW"], race.second_source, side)
    if style.is_verbose:
        yield Detail("", second)


def _shared(overlap: Overlap) -> str:
    box, shape = box_text(overlap.shared), list(overlap.first_side.shape)
    if overlap.depends_on_indices:
        return "that depends on the data, which the log does not have"
    if overlap.is_one_view:
        return f"{box} of {shape}"
    other_shape = list(overlap.second_side.shape)
    return f"memory within {box} of the first's {shape}; the second sees {other_shape}"


def _ran(overlaps: list[Overlap]) -> str | None:
    """Returns words for the order in which the pairs ran on a device, if any did. Operations take
    no time in the host's emulation, so its order says nothing."""
    # Two operations can overlap in several ways.
    by_operations = {
        (
            overlap.stream,
            overlap.launch,
            overlap.task,
            overlap.first,
            overlap.second_task,
            overlap.second,
        ): overlap.ran
        for overlap in overlaps
        if overlap.ran_on_device
    }
    counts = Counter(by_operations.values())
    parts = [f"{plural(counts[key], 'pair')} {words}" for key, words in _RAN.items() if counts[key]]
    luck = ", though nothing enforces that" if counts.keys() == {"in_order"} else ""
    return f"{', '.join(parts)}{luck}" if parts else None


def in_numbers(items: Sequence[object], keys: Sequence[str]) -> str:
    """Returns words such as "launch 0; tasks 1-3" for these attributes of some entries."""
    numbers = {key: [n for item in items if (n := getattr(item, key, -1)) >= 0] for key in keys}
    if "task" in numbers:
        numbers["task"] += (item.second_task for item in items if isinstance(item, Race))
    return "; ".join(ranges(key, values) for key, values in numbers.items() if values)


def _why_command(race: Race, inputs: Sequence[str]) -> str:
    scope = [f"--{key}={getattr(race, key)}" for key in ("stream", "launch", "task")]
    if race.second_task != race.task:
        scope.append(f"--second-task={race.second_task}")
    return shlex.join(["tilecodec", "why", *inputs, str(race.first), str(race.second), *scope])


def _other_lines(finding: Finding) -> list[str]:
    """Returns words for the finding's hazards and lines that its example does not show."""
    races = [finding.example, *(finding.overlaps or finding.pairs)]
    kinds = dict.fromkeys((race.hazard, *subject_of(race)[:2]) for race in races)
    names = ((hazard, *map(os.path.basename, lines)) for hazard, *lines in kinds)
    return [f"{hazard} from {first} to {second}" for hazard, first, second in names][1:]


def _cause(pair: UnorderedPair) -> Iterator[Detail]:
    elements = f", elements {pair.elements}" if pair.elements else ""
    yield Detail("cause", CAUSES[pair.cause])
    yield Detail("", f"Cell {pair.cell} of slot {pair.slot}{elements}, in the log at")
    yield from (Detail("", str(at), is_code=True) for at in (pair.first_at, pair.second_at))


def _race_title(finding: Finding, style: Style) -> str:
    race, hazards = finding.example, list(dict.fromkeys(entry.hazard for entry in finding.races))
    kinds = ", ".join(hazards) if len(hazards) > 1 else f"{hazards[0]}, {HAZARDS[hazards[0]]},"
    tensor = _tensor(finding.subject.tensor, race.first_side)
    if isinstance(race, UnorderedPair) and style.is_verbose:
        tensor = slot_text(race.slot, race.tensor)
    counts = {"overlap": sum(overlap.count for overlap in finding.overlaps)}
    counts["unordered pair"] = len(finding.pairs) * style.is_verbose
    amounts = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    return f"{kinds} on {tensor}: {amounts}" if amounts else f"{kinds} on {tensor}"


def race_card(finding: Finding, style: Style) -> Card:
    """Returns the card of a finding. Its first race is the example."""
    example, races = finding.example, finding.races
    details = list(_calls_and_tests(races, style))
    details += _sides(example, style)
    if isinstance(example, Overlap):
        details.append(Detail("shared", _shared(example)))
    if others := _other_lines(finding):
        details.append(Detail("also", first_few(others, len(others))))
    if ran := _ran(finding.overlaps):
        details.append(Detail("ran", ran))
    if style.is_verbose:
        details += _cause(finding.pairs[0]) if finding.pairs else ()
        details.append(
            Detail("where", in_numbers(races, ("stream", "launch", "task", "slot", "cell")))
        )
    details.append(Detail("remedy", example.remedy))
    if style.is_verbose:
        details.append(Detail("more", _why_command(example, style.inputs), is_code=True))
    return Card(_race_title(finding, style), details)


def _joined_along(boxes: list[Box], axis: int) -> list[Box]:
    """Returns the boxes with those that touch along one axis joined."""

    def others(box: Box) -> Box:
        return box[:axis] + box[axis + 1 :]

    joined: list[Box] = []
    for box in sorted(boxes, key=lambda box: (others(box), box[axis])):
        if joined and others(joined[-1]) == others(box) and box[axis][0] <= joined[-1][axis][1]:
            start, end = joined.pop()[axis]
            box = (*box[:axis], (start, max(end, box[axis][1])), *box[axis + 1 :])
        joined.append(box)
    return joined


def unwritten_boxes(remarks: Sequence[Remark]) -> list[Box]:
    """Returns the boxes of the remarks that have the first one's launch and shape, with neighbours
    joined."""
    scopes = [
        (remark.stream, remark.launch, remark.side and remark.side.shape) for remark in remarks
    ]
    boxes = [
        remark.box for remark, scope in zip(remarks, scopes, strict=True) if scope == scopes[0]
    ]
    for axis in reversed(range(len(boxes[0]))):
        boxes = _joined_along(boxes, axis)
    return sorted(boxes)


def unwritten_text(remarks: Sequence[Remark]) -> str:
    boxes = unwritten_boxes(remarks)
    per_access = Counter(
        (remark.stream, remark.launch, remark.task, remark.op) for remark in remarks
    )
    is_cut = max(per_access.values()) >= MOST_UNWRITTEN_BOXES or any(
        remark.count > 1 for remark in remarks
    )
    shown = ", ".join(map(box_text, boxes[:_BOXES_SHOWN]))
    return f"{shown} and more" if is_cut or len(boxes) > _BOXES_SHOWN else shown


def _fault_details(example: Remark, side: Side, style: Style) -> Iterator[Detail]:
    kind = KINDS[example.kind]
    is_add = example.is_write and kind.has_unwritten_box and kind is not PARTLY_WRITTEN
    verb = "adds to" if is_add else _VERBS[example.is_write]
    yield from _access("access", verb, example.source, side)
    if style.is_verbose and example.op:
        yield Detail("", op_text(example.op, side.function))


def fault_card(remarks: Sequence[Remark], style: Style) -> Card:
    """Returns the card of faults that have a side. It shows the first of each line and tensor."""
    first, kind, count = remarks[0], KINDS[remarks[0].kind], sum(remark.count for remark in remarks)
    details = list(_calls_and_tests(remarks, style))
    examples: dict[object, Remark] = {}
    for remark in remarks:
        examples.setdefault((remark.source, remark.subject), remark)
    tensors: dict[str | None, str] = {}
    for example in examples.values():
        assert example.side
        details += _fault_details(example, example.side, style)
        tensors.setdefault(example.tensor, _tensor(example.tensor or "", example.side))
    if first.is_unassigned:
        details.append(Detail("missing", "the tensor was never assigned, so it has no memory"))
    elif kind.has_unwritten_box:
        details.append(Detail("missing", f"nothing wrote {unwritten_text(remarks)}"))
    if writers := ", ".join(
        dict.fromkeys(line for remark in remarks for line in remark.written_by)
    ):
        details.append(Detail("", f"the rest was written at {writers}"))
    if kind is UNFINISHED:
        details.append(Detail("state", f"{first.message}."))
    if style.is_verbose:
        details.append(Detail("where", in_numbers(remarks, ("stream", "launch", "task"))))
        details += [Detail("", str(first.at), is_code=True)] if first.at else []
    if first.remedy:
        details.append(Detail("remedy", first.remedy))
    title = kind.title.format(" and ".join(tensors.values()))
    is_repeated = count > 1 and kind is not PARTLY_WRITTEN
    return Card(f"{title}: {count:,} times" if is_repeated else title, details)
