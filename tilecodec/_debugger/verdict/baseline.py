"""A file of findings that are known, so that a check fails only for new ones."""

from __future__ import annotations

import json
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from tilecodec._debugger.verdict.baseline_entries import (
    Entry,
    FaultEntry,
    Named,
    RaceEntry,
    named_races,
    named_remarks,
    named_unknowns,
    portable,
)
from tilecodec._debugger.verdict.entries import Race, Remark, Unknown
from tilecodec._debugger.verdict.kinds import ACCEPTED, HAZARDS, KINDS, NOT_FOUND
from tilecodec._debugger.verdict.result import CheckResult, with_races
from tilecodec._debugger.verdict.unknowns import OF_KERNEL
from tilecodec._errors import Error, InputWarning, naming
from tilecodec._io.output import atomic_file
from tilecodec._io.source import MAX_TEXT_FILE, PathLike, Source, source_of
from tilecodec._io.text import decode_text, read_json

_FORMAT_VERSION = 2
_LINE = re.compile(r":([0-9]{1,9})\b")
#: What the `kind` of an entry can be. A race's entry has a hazard instead.
_ACCEPTABLE = (
    *(name for name, kind in KINDS.items() if kind.is_acceptable and name not in HAZARDS),
    *OF_KERNEL,
)

Json = dict[str, Any]


def _read_entry(number: int, fields: object) -> Entry:
    """Other keys are the user's own, such as a reason."""
    is_fault = isinstance(fields, dict) and "kind" in fields and "hazard" not in fields
    wanted = FaultEntry._fields if is_fault else RaceEntry._fields
    for key in wanted:
        if not isinstance(fields, dict) or not isinstance(fields.get(key), str):
            raise Error(f"accepted[{number}]: it needs the key {key!r}, with a text")
    assert isinstance(fields, dict)
    values = [fields[key].strip() for key in wanted]
    if is_fault:
        kind, source, tensor = values
        if kind.lower() not in _ACCEPTABLE:
            kinds = ", ".join(_ACCEPTABLE)
            raise Error(f"accepted[{number}]: the kind {kind!r} is not one of {kinds}")
        return FaultEntry(kind.lower(), portable(source), tensor)
    first, second, tensor, hazard = values
    if hazard.upper() not in HAZARDS:
        raise Error(f"accepted[{number}]: the hazard {hazard!r} is not RAW, WAR or WAW")
    return RaceEntry(portable(first), portable(second), tensor, hazard.upper())


def _read_content(source: Source) -> tuple[Json, list[Entry]]:
    with naming(source.name):
        content = read_json(source)
        if not isinstance(content, dict) or not isinstance(content.get("accepted"), list):
            raise Error("it has no list 'accepted'; `write_baseline` makes a baseline")
        if (version := content.get("format_version")) not in (1, _FORMAT_VERSION):
            raise Error(f"format_version is {version!r}, and only 1 and 2 can be read")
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
        own_keys[entry] |= {key: value for key, value in fields.items() if key not in entry._fields}
    return content, dict(own_keys)


def _by_files(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """In the order of their lines, under what is left of them without those."""
    groups = defaultdict(list)
    for entry in sorted(entries, key=lambda own: [int(n) for n in _LINE.findall(str(own))]):
        groups[_LINE.sub("", str(entry))].append(entry)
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
    """Saves a result as a baseline for `check`: its races, its unwritten reads, and the unknowns
    that the kernel itself causes. Where it replaces a baseline, the user's own keys stay, such as
    an entry's reason."""
    listed = (
        *named_races(result.races),
        *named_remarks(result.faults),
        *named_unknowns(result.unknown),
    )
    named = {*(own for _, own in listed), *result.set_aside}
    now = {other: own.entry for own in named for other in own.others}
    now |= {own.entry: own.entry for own in named}
    with atomic_file(path, force) as file:
        content, own_keys = _earlier_baseline(path)
        accepted = {entry: entry._asdict() for entry in sorted({own.entry for own in named})}
        successors = _successors(own_keys, now)
        for entry, keys in own_keys.items():
            if entry in successors:
                accepted[now[successors[entry]]] |= keys
            elif keys:
                gone = f"{entry} is no longer found, and goes with its keys {keys}"
                warnings.warn(f"{os.fsdecode(path)}: {gone}", InputWarning, stacklevel=2)
        content |= {"format_version": _FORMAT_VERSION, "accepted": list(accepted.values())}
        text = json.dumps(content, indent=1, ensure_ascii=False)
        file.write(text.encode(errors="backslashreplace") + b"\n")


def accept(result: CheckResult, entries: list[Entry]) -> CheckResult:
    """The result with a note for each entry, in place of its findings."""
    listed, counts = set(entries), Counter[Entry]()
    accepted: dict[int, Named] = {}  # by the id of a race, a remark or an unknown
    examples: dict[Entry, Race | Remark | Unknown] = {}
    items: list[tuple[Race | Remark | Unknown, Named]] = [*named_races(result.races)]
    items += named_remarks((*result.faults, *result.notes))
    items += named_unknowns(result.unknown)
    for item, named in items:
        for entry in listed.intersection((named.entry, *named.others)):
            accepted[id(item)] = named
            examples.setdefault(entry, item)
            counts[entry] += getattr(item, "count", 1)
    notes = [own for own in result.notes if id(own) not in accepted]
    for entry in dict.fromkeys(entries):
        if example := examples.get(entry):
            place = example.stream, example.launch, example.task, -1, -1
            notes.append(
                Remark(*place, ACCEPTED.name, f"the baseline accepts {entry}", counts[entry])
            )
        else:
            message = f"the baseline has {entry}, which was not found"
            notes.append(Remark(-1, -1, -1, -1, -1, NOT_FOUND.name, message))
    left = with_races(result, [race for race in result.races if id(race) not in accepted])
    faults = [own for own in result.faults if id(own) not in accepted]
    unknown = [own for own in result.unknown if id(own) not in accepted]
    set_aside = list(set(accepted.values()))
    return replace(left, faults=faults, notes=notes, unknown=unknown, set_aside=set_aside)
