"""Finds the findings that each entry of a baseline means, also after the kernel's lines have moved.

An entry accepts one place in the source, and no more. So a copy of an accepted line is reported.
"""

from __future__ import annotations

import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from functools import lru_cache

from tilecodec._debugger.verdict.baseline_entries import Entry, Line, Named
from tilecodec._run.compiled.kernel_source import KernelSource

#: Strings are matched first, so that a # inside one starts no comment.
_STRING_OR_FILLER = re.compile(r"""(?P<quote>["'])(?P<string>(?:\\.|[^\\])*?)(?P=quote)|#.*|\s""")

#: The file and the number of each line of an entry.
Place = tuple[tuple[str, int], ...]


def _code(text: str | None) -> str:
    """Returns a line without its blanks, its comment and its quotation marks."""
    return _STRING_OR_FILLER.sub(r"\g<string>", text or "")


def _place_of(entry: Entry) -> Place:
    return tuple((line.file, line.number) for line in entry.lines)


class _Matcher:
    def __init__(self, entries: Collection[Entry]) -> None:
        self._source = lru_cache(None)(lambda file: KernelSource(file, math.inf))
        #: Each kernel and file in which some entry's line no longer has its text.
        self._changed = {
            (entry.kernel, line.file)
            for entry in entries
            for line in entry.lines
            if _code(line.text) != _code(self._source(line.file).text(line.number))
        }

    def _may_have_moved(self, kernel: str, listed: Line, found: Line) -> bool:
        """Returns whether the found line, which has the listed text, may be the listed line."""
        if listed.file != found.file:
            return not os.path.exists(listed.file)  # it was renamed
        if listed.number == found.number or (kernel, listed.file) in self._changed:
            return True
        # The listed line still has its text, so this is a copy, unless its function has moved.
        source = self._source(listed.file)
        return source.function_line(listed.number) != source.function_line(found.number)

    def _is_same_line(self, kernel: str, listed: Line, found: Line, is_edited: bool) -> bool:
        has_same_number = (listed.file, listed.number) == (found.file, found.number)
        if listed.text and not os.path.exists(found.file):  # it was recorded in another checkout
            names = os.path.basename(listed.file), os.path.basename(found.file)
            return names[0] == names[1] and listed.number == found.number
        if not (listed.text and found.text):
            return has_same_number
        if _code(listed.text) == _code(found.text):
            return self._may_have_moved(kernel, listed, found)
        # If the file was edited after the run, the found text is read at an outdated number. The
        # numbers then decide, as long as the listed line is still somewhere in the file.
        texts = map(_code, self._source(found.file).lines)
        return has_same_number and is_edited and _code(listed.text) in texts

    def fits(self, entry: Entry, named: Named) -> bool:
        found = named.entry
        if entry.kernel and found.kernel and entry.kernel != found.kernel:
            return False
        lines = zip(entry.lines, found.lines, strict=True)
        return all(self._is_same_line(entry.kernel, *pair, named.is_edited) for pair in lines)


def _distance(listed: Place, found: Place) -> tuple[int, int]:
    """Returns how unlikely it is that the one became the other. Lines mostly move together."""
    shifts = [new - old for (_, old), (_, new) in zip(listed, found, strict=True)]
    return max(shifts) - min(shifts), abs(shifts[0])


def _assigned(entries: list[Entry], places: Collection[Place]) -> Iterable[tuple[Entry, Place]]:
    """Gives each entry one of the places that all of them fit, and no place to two."""
    if len(entries) == len(places):  # lines that move keep their order
        return zip(sorted(entries, key=_place_of), sorted(places), strict=True)
    pairs = [(entry, place) for entry in entries for place in sorted(places)]
    chosen: dict[Entry, Place] = {}
    for entry, place in sorted(pairs, key=lambda pair: _distance(_place_of(pair[0]), pair[1])):
        if entry not in chosen and place not in chosen.values():
            chosen[entry] = place
    return chosen.items()


def match(entries: Collection[Entry], findings: Collection[Named]) -> dict[Entry, list[Named]]:
    """Returns the findings of each entry that has any."""
    by_tensor = defaultdict(list)
    for named in findings:
        for tensor in {named.entry.tensor, *named.plain_tensors}:
            by_tensor[named.entry.kind, tensor].append(named)
    matcher = _Matcher(entries)
    fitting: dict[Entry, dict[Place, list[Named]]] = {}
    # Entries that fit the same places must share those out.
    rivals: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in dict.fromkeys(entries):
        fitting[entry] = defaultdict(list)
        for named in by_tensor[entry.kind, entry.tensor]:
            if matcher.fits(entry, named):
                fitting[entry][_place_of(named.entry)].append(named)
        rivals[entry.kind, entry.tensor, entry.kernel, frozenset(fitting[entry])].append(entry)
    return {
        entry: fitting[entry][place]
        for alike in rivals.values()
        for entry, place in _assigned(alike, fitting[alike[0]])
    }


def successors(entries: Collection[Entry], findings: Collection[Named]) -> dict[Entry, list[Named]]:
    """Returns the same as `match`, for a baseline that is written again.

    That only moves the user's keys, so it may guess what became of entries whose text is unknown or
    has changed. They are paired in order, where their files have as many findings as before.
    """

    def by_files(items: Iterable[Entry]) -> dict[Hashable, list[Entry]]:
        groups: dict[Hashable, list[Entry]] = defaultdict(list)
        for entry in sorted(items, key=_place_of):
            groups[entry.kind, entry.tensor, tuple(line.file for line in entry.lines)].append(entry)
        return groups

    matched = match(entries, findings)
    certain = {entry for entry in matched if all(line.text for line in entry.lines)}
    left = set(findings).difference(*(matched[entry] for entry in certain))
    named_as: dict[Entry, Named] = {}
    for named in left:
        for tensor in {named.entry.tensor, *named.plain_tensors}:
            named_as[named.entry._replace(tensor=tensor)] = named
    now = by_files(named_as)
    for files, before in by_files(set(entries) - certain).items():
        if len(before) == len(now[files]):
            pairs = zip(before, now[files], strict=True)
            matched |= {
                old: [named_as[new]] for old, new in pairs if old.kernel in ("", new.kernel)
            }
    return matched
