"""A file of findings that are known, so that a check fails only for new ones."""

from __future__ import annotations

import json
import os
import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any

from tilecodec._debugger.verdict.baseline_entries import Entry, Named, Namer, parse_line
from tilecodec._debugger.verdict.baseline_matching import match, successors
from tilecodec._debugger.verdict.entries import Race, Remark, Unknown
from tilecodec._debugger.verdict.kinds import ACCEPTED, HAZARDS, KINDS, NOT_FOUND
from tilecodec._debugger.verdict.result import CheckResult, with_races
from tilecodec._debugger.verdict.unknowns import OF_KERNEL
from tilecodec._errors import Error, InputWarning, naming
from tilecodec._io.output import atomic_file
from tilecodec._io.source import MAX_TEXT_FILE, PathLike, Source, source_of
from tilecodec._io.text import decode_text, read_json

_FORMAT_VERSION = 3
#: What the `kind` of an entry can be. A race's entry has a hazard instead.
_ACCEPTABLE = (
    *(name for name, kind in KINDS.items() if kind.is_acceptable and name not in HAZARDS),
    *OF_KERNEL,
)
_RACE_KEYS = ("first", "second", "tensor", "hazard")
_FAULT_KEYS = ("kind", "source", "tensor")
#: An entry may lack these. Before version 3, they could only be a user's.
_OPTIONAL_KEYS = ("kernel", "first_text", "second_text", "source_text")

Json = dict[str, Any]


def _folder_of(path: PathLike) -> str:
    """Returns the folder to which a baseline's paths are relative. A pipe has the working one."""
    is_stream = path == "-" or (os.path.exists(path) and not os.path.isfile(path))
    return os.path.realpath("." if is_stream else os.path.dirname(os.path.realpath(path)))


def _required_keys(fields: object) -> tuple[str, ...]:
    is_fault = isinstance(fields, dict) and "kind" in fields and "hazard" not in fields
    return _FAULT_KEYS if is_fault else _RACE_KEYS


def _read_entry(fields: Any, folder: str, optional_keys: tuple[str, ...]) -> Entry:
    """Returns the entry in a JSON object, which may have further keys, such as a reason."""
    required = _required_keys(fields)
    for key in required:
        if not isinstance(fields, dict) or not isinstance(fields.get(key), str):
            raise Error(f"it needs the key {key!r}, with a text")
    for key in optional_keys:
        if not isinstance(fields.get(key), str | None):
            raise Error(f"the key {key!r} needs a text")
    values = {key: (fields.get(key) or "").strip() for key in (*required, *optional_keys)}
    if required is _FAULT_KEYS:
        kind, line_keys = values["kind"].lower(), ["source"]
        if kind not in _ACCEPTABLE:
            raise Error(f"the kind {values['kind']!r} is not one of {', '.join(_ACCEPTABLE)}")
    else:
        kind, line_keys = values["hazard"].upper(), ["first", "second"]
        if kind not in HAZARDS:
            raise Error(f"the hazard {values['hazard']!r} is not RAW, WAR or WAW")
    lines = (parse_line(values[key], values.get(f"{key}_text"), folder) for key in line_keys)
    return Entry(kind, values["tensor"], tuple(lines), values.get("kernel", ""))


def _entry_as_json(entry: Entry, folder: str) -> Json:
    is_race = entry.kind in HAZARDS
    fields = {"kernel": entry.kernel, "hazard" if is_race else "kind": entry.kind}
    fields["tensor"] = entry.tensor
    for key, line in zip(("first", "second") if is_race else ("source",), entry.lines, strict=True):
        fields |= {key: line.seen_from(folder), f"{key}_text": line.text}
    return {key: value for key, value in fields.items() if value}


def _read_content(source: Source, folder: str) -> tuple[Json, list[Entry]]:
    with naming(source.name):
        content = read_json(source)
        if not isinstance(content, dict) or not isinstance(content.get("accepted"), list):
            raise Error("it has no list 'accepted'; `write_baseline` makes a baseline")
        if (version := content.get("format_version")) not in (1, 2, _FORMAT_VERSION):
            raise Error(f"format_version is {version!r}, and only 1, 2 and 3 can be read")
        # The paths of versions 1 and 2 are relative to the working folder.
        rules = (folder, _OPTIONAL_KEYS) if version == _FORMAT_VERSION else (".", ())
        entries = []
        for number, fields in enumerate(content["accepted"]):
            with naming(f"accepted[{number}]"):
                entries.append(_read_entry(fields, *rules))
        return content, entries


def read_baseline(path: PathLike) -> list[Entry]:
    return _read_content(source_of(path), _folder_of(path))[1]


def _earlier_baseline(path: PathLike) -> tuple[Json, dict[Entry, Json]]:
    """Returns the baseline that is about to be replaced, and the keys that the user added to each
    entry. Raises if it cannot be read, because those would be lost. Other files give nothing."""
    if not os.path.isfile(path):
        return {}, {}
    source = source_of(path)
    with naming(source.name):
        if b'"accepted"' not in decode_text(source.read_bytes(MAX_TEXT_FILE), "ignore"):
            return {}, {}
    content, entries = _read_content(source, _folder_of(path))
    users_keys: dict[Entry, Json] = {entry: {} for entry in entries}
    for entry, fields in zip(entries, content["accepted"], strict=True):
        for key, value in fields.items():
            if key not in (*_required_keys(fields), *_OPTIONAL_KEYS):
                users_keys[entry][key] = value
            elif key in _OPTIONAL_KEYS and content["format_version"] != _FORMAT_VERSION:
                users_keys[entry][f"user_{key}"] = value
    return content, users_keys


def _warn(path: PathLike, message: str) -> None:
    warnings.warn(f"{os.fsdecode(path)}: {message}", InputWarning, stacklevel=3)


def write_baseline(result: CheckResult, path: PathLike, *, force: bool = False) -> None:
    """Saves a result as a baseline for `check`: its races, its unwritten reads, and the unknowns
    that the kernel itself causes. Where it replaces a baseline, the keys that the user added stay,
    such as an entry's reason."""
    namer = Namer(result.calls)
    listed = (
        *namer.races(result.races),
        *namer.remarks(result.faults),
        *namer.unknowns(result.unknown),
    )
    findings = {*(named for _, named in listed), *result.set_aside}
    if any(named.is_edited for named in findings):
        _warn(path, "the source is newer than the run. If its lines have moved, record again first")
    with atomic_file(path, force) as file:
        content, users_keys = _earlier_baseline(path)
        entries, folder = sorted({named.entry for named in findings}), _folder_of(path)
        accepted = {entry: _entry_as_json(entry, folder) for entry in entries}
        became = successors(users_keys, findings)
        for entry, keys in users_keys.items():
            for named in became.get(entry, ()):
                if named.is_edited and all(line.text for line in entry.lines):
                    # The texts that were read now may be those of other lines.
                    accepted[named.entry] = _entry_as_json(entry, folder)
                accepted[named.entry] |= keys
            if keys and entry not in became:
                _warn(path, f"{entry} is no longer found, and goes with its keys {keys}")
        is_unfinished = any(unknown.reason == "recording_unfinished" for unknown in result.unknown)
        if is_unfinished and (n_gone := len(users_keys.keys() - became.keys())):
            gone = f"{n_gone} of its entries"
            raise Error(f"{os.fsdecode(path)}: the recording is unfinished, and would drop {gone}")
        content |= {"format_version": _FORMAT_VERSION, "accepted": list(accepted.values())}
        text = json.dumps(content, indent=1, ensure_ascii=False)
        file.write(text.encode(errors="backslashreplace") + b"\n")


def _note_on(entry: Entry, items: list[Race | Remark | Unknown]) -> Remark:
    if not items:
        message = f"the baseline has {entry}, which was not found"
        return Remark(-1, -1, -1, -1, -1, NOT_FOUND.name, message)
    place = items[0].stream, items[0].launch, items[0].task, -1, -1
    count = sum(getattr(item, "count", 1) for item in items)
    return Remark(*place, ACCEPTED.name, f"the baseline accepts {entry}", count)


def accept(result: CheckResult, entries: list[Entry]) -> CheckResult:
    """Returns the result with a note for each entry, in place of the findings that it accepts."""
    namer = Namer(result.calls)
    items_of: dict[Named, list[Race | Remark | Unknown]] = defaultdict(list)
    remarks = *result.faults, *result.notes
    for listed in (
        namer.races(result.races),
        namer.remarks(remarks),
        namer.unknowns(result.unknown),
    ):
        for item, named in listed:
            items_of[named].append(item)
    matched = match(entries, items_of)
    accepted: set[Race | Remark | Unknown] = set()
    entry_notes = []
    for entry in dict.fromkeys(entries):
        items = [item for named in matched.get(entry, ()) for item in items_of[named]]
        accepted.update(items)
        entry_notes.append(_note_on(entry, items))
    return replace(
        with_races(result, [race for race in result.races if race not in accepted]),
        faults=[fault for fault in result.faults if fault not in accepted],
        notes=[note for note in result.notes if note not in accepted] + entry_notes,
        unknown=[unknown for unknown in result.unknown if unknown not in accepted],
        set_aside=list({named for findings in matched.values() for named in findings}),
    )
