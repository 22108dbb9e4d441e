"""A file of races that are known, so that a check fails only for new ones."""

from __future__ import annotations

import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from tilecodec._analysis.findings import Finding, Race, findings_of
from tilecodec._analysis.results import CheckResult, Remark
from tilecodec._errors import Error, naming
from tilecodec._io.output import atomic_file
from tilecodec._io.source import PathLike, source_of
from tilecodec._io.text import read_json

_FORMAT_VERSION = 1
_HAZARDS = ("RAW", "WAR", "WAW")


class Entry(NamedTuple):
    first: str
    second: str
    tensor: str
    hazard: str

    def __str__(self) -> str:
        return f"{self.hazard} on {self.tensor}, from {self.first} to {self.second}"


def portable(source: str) -> str:
    """Relative to the working folder if it is in there, so that it is the same in any checkout."""
    path, folder = PurePath(source), os.getcwd()
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _entry(finding: Finding, race: Race) -> Entry:
    first, second, tensor = finding.subject
    return Entry(portable(first), portable(second), tensor, race.hazard)


def write_baseline(result: CheckResult, path: PathLike, *, force: bool = False) -> None:
    """Saves the races of a result as a baseline for `check`."""
    entries = {_entry(finding, race) for finding in findings_of(result) for race in finding.races}
    accepted = [entry._asdict() for entry in sorted(entries)]
    content = {"format_version": _FORMAT_VERSION, "accepted": accepted}
    with atomic_file(path, force) as file:
        file.write(json.dumps(content, indent=1).encode() + b"\n")


def _read_entry(number: int, fields: object) -> Entry:
    """Other keys are the user's own, such as a reason."""
    for key in Entry._fields:
        if not isinstance(fields, dict) or not isinstance(fields.get(key), str):
            raise Error(f"accepted[{number}]: it needs the key {key!r}, with a text")
    assert isinstance(fields, dict)
    first, second, tensor, hazard = (fields[key].strip() for key in Entry._fields)
    if hazard.upper() not in _HAZARDS:
        raise Error(f"accepted[{number}]: the hazard {hazard!r} is not RAW, WAR or WAW")
    return Entry(portable(first), portable(second), tensor, hazard.upper())


def read_baseline(path: PathLike) -> list[Entry]:
    source = source_of(path)
    with naming(source.name):
        content = read_json(source)
        if not isinstance(content, dict) or not isinstance(content.get("accepted"), list):
            raise Error("it has no list 'accepted'; --write-baseline makes a baseline")
        if (version := content.get("format_version")) != _FORMAT_VERSION:
            raise Error(f"format_version is {version!r}, and only {_FORMAT_VERSION} can be read")
        return [_read_entry(*item) for item in enumerate(content["accepted"])]


def accept(result: CheckResult, entries: list[Entry]) -> CheckResult:
    """The result with a note for each entry, in place of its races."""
    listed, accepted, counts = set(entries), set(), Counter[Entry]()
    examples: dict[Entry, Race] = {}
    for finding in findings_of(result):
        for race in finding.races:
            if (entry := _entry(finding, race)) in listed:
                accepted.add(id(race))
                examples.setdefault(entry, race)
                counts[entry] += 1
    notes = list(result.notes)
    for entry in dict.fromkeys(entries):
        if example := examples.get(entry):
            place = example.stream, example.launch, example.task, -1, -1
            notes.append(Remark(*place, "accepted", f"the baseline accepts {entry}", counts[entry]))
        else:
            message = f"the baseline has {entry}, which was not found"
            notes.append(Remark(-1, -1, -1, -1, -1, "not_found", message))
    overlaps = [race for race in result.overlaps if id(race) not in accepted]
    unordered = [race for race in result.unordered if id(race) not in accepted]
    return replace(result, overlaps=overlaps, unordered=unordered, notes=notes)
