"""A file of races that are known, so that a check fails only for new ones."""

from __future__ import annotations

import json
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple

from tilecodec._debugger.verdict.entries import Overlap, Race, Remark
from tilecodec._debugger.verdict.findings import Finding, findings_of
from tilecodec._debugger.verdict.result import CheckResult, with_races
from tilecodec._errors import Error, InputWarning, naming
from tilecodec._io.output import atomic_file
from tilecodec._io.source import MAX_TEXT_FILE, PathLike, Source, source_of
from tilecodec._io.text import decode_text, read_json

_FORMAT_VERSION = 1
_HAZARDS = ("RAW", "WAR", "WAW")
_LINE = re.compile(r":([0-9]{1,9})\b")

Json = dict[str, Any]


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


def entries_of(races: Sequence[Race]) -> set[Entry]:
    return {_entry(finding, race) for finding in findings_of(races) for race in finding.races}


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


def _read_content(source: Source) -> tuple[Json, list[Entry]]:
    with naming(source.name):
        content = read_json(source)
        if not isinstance(content, dict) or not isinstance(content.get("accepted"), list):
            raise Error("it has no list 'accepted'; --write-baseline makes a baseline")
        if (version := content.get("format_version")) != _FORMAT_VERSION:
            raise Error(f"format_version is {version!r}, and only {_FORMAT_VERSION} can be read")
        return content, [_read_entry(*item) for item in enumerate(content["accepted"])]


def read_baseline(path: PathLike) -> list[Entry]:
    return _read_content(source_of(path))[1]


def _earlier_baseline(path: PathLike) -> tuple[Json, dict[Entry, Json]]:
    """Its keys, and the user's own in each entry. One that cannot be read is not replaced, because
    those would be lost; any other file is."""
    if not os.path.isfile(path):
        return {}, {}
    source = source_of(path)
    with naming(source.name):
        if b'"accepted"' not in decode_text(source.read_bytes(MAX_TEXT_FILE), "ignore"):
            return {}, {}
    content, entries = _read_content(source)
    own_keys: dict[Entry, Json] = defaultdict(dict)
    for entry, fields in zip(entries, content["accepted"], strict=True):
        own_keys[entry] |= {key: value for key, value in fields.items() if key not in Entry._fields}
    return content, dict(own_keys)


def _by_files(entries: Iterable[Entry]) -> dict[Entry, list[Entry]]:
    """In the order of their lines, under what is left of them without those."""
    groups = defaultdict(list)
    for entry in sorted(entries, key=lambda own: [int(n) for n in _LINE.findall(str(own))]):
        first, second = (_LINE.sub("", side) for side in (entry.first, entry.second))
        groups[entry._replace(first=first, second=second)].append(entry)
    return groups


def _successors(earlier: Collection[Entry], entries: Collection[Entry]) -> dict[Entry, Entry]:
    """What each earlier entry has become. Lines that move keep their order, so entries are paired
    in that order where two files, a tensor and a hazard have as many as before."""
    found, now = {entry: entry for entry in earlier if entry in entries}, _by_files(entries)
    for files, before in _by_files(earlier).items():
        if len(before) == len(now[files]):
            found.update(zip(before, now[files], strict=True))
    return found


def write_baseline(result: CheckResult, path: PathLike, *, force: bool = False) -> None:
    """Saves the races of a result as a baseline for `check`. Where it replaces one, the user's own
    keys stay, such as an entry's reason."""
    entries = entries_of(result.races) | set(map(Entry._make, result.set_aside))
    with atomic_file(path, force) as file:
        content, own_keys = _earlier_baseline(path)
        accepted = {entry: entry._asdict() for entry in sorted(entries)}
        successors = _successors(own_keys, entries)
        for entry, keys in own_keys.items():
            if entry in successors:
                accepted[successors[entry]] |= keys
            elif keys:
                gone = f"{entry} is no longer found, and goes with its keys {keys}"
                warnings.warn(f"{os.fsdecode(path)}: {gone}", InputWarning, stacklevel=2)
        content |= {"format_version": _FORMAT_VERSION, "accepted": list(accepted.values())}
        text = json.dumps(content, indent=1, ensure_ascii=False)
        file.write(text.encode(errors="backslashreplace") + b"\n")


def accept(result: CheckResult, entries: list[Entry]) -> CheckResult:
    """The result with a note for each entry, in place of its races."""
    listed, accepted, counts = set(entries), set(), Counter[Entry]()
    examples: dict[Entry, Race] = {}
    for finding in findings_of(result.races):
        for race in finding.races:
            if (entry := _entry(finding, race)) in listed:
                accepted.add(id(race))
                examples.setdefault(entry, race)
                counts[entry] += race.count if isinstance(race, Overlap) else 1
    notes = list(result.notes)
    for entry in dict.fromkeys(entries):
        if example := examples.get(entry):
            place = example.stream, example.launch, example.task, -1, -1
            notes.append(Remark(*place, "accepted", f"the baseline accepts {entry}", counts[entry]))
        else:
            message = f"the baseline has {entry}, which was not found"
            notes.append(Remark(-1, -1, -1, -1, -1, "not_found", message))
    left = with_races(result, [race for race in result.races if id(race) not in accepted])
    return replace(left, notes=notes, set_aside=list(examples))
