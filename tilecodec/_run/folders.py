"""Finds the output folder of each launch, by its process and its time."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from typing import NamedTuple

from tilecodec._trace.inputs import RunFolder


class FolderChoice(NamedTuple):
    """`earlier_launches` were given the same folder, and `earlier_runs` of them stitched, and so
    added to its files. A note says why there is none."""

    folder: RunFolder | None = None
    earlier_launches: int = 0
    notes: tuple[str, ...] = ()
    earlier_runs: int = 0


def _time_of(folder: RunFolder) -> int:
    return folder.time or 0


class Folders:
    """Ask it about each launch of one stream, in order."""

    def __init__(self, folders: list[RunFolder]) -> None:
        self._undated = [folder for folder in folders if folder.time is None]
        self._dated: dict[int | None, list[RunFolder]] = defaultdict(list)
        for folder in sorted(folders, key=_time_of):
            if folder.time is not None:
                self._dated[folder.pid].append(folder)
                self._dated[None].append(folder)
        self._launches: Counter[str] = Counter()
        self._runs: Counter[str] = Counter()

    def _candidates(self, pid: int | None, time: int | None) -> list[RunFolder]:
        dated = self._dated[pid]
        if time is not None:
            dated = dated[: bisect_right(dated, time, key=_time_of)]
        if not dated:
            return self._undated
        if time is None or (pid is None and any(other.pid != dated[0].pid for other in dated)):
            return dated
        return dated[bisect_left(dated, _time_of(dated[-1]), key=_time_of) :]

    def choose(self, pid: int | None, time: int | None, stitches: bool) -> FolderChoice:
        candidates = self._candidates(pid, time)
        if not candidates:
            return FolderChoice()
        if len(candidates) > 1:
            names = ", ".join(folder.name for folder in candidates)
            note = f"the pairing is ambiguous, so none of these folders is used: {names}"
            return FolderChoice(notes=(note,))
        [folder] = candidates
        choice = FolderChoice(folder, self._launches[folder.name], (), self._runs[folder.name])
        self._launches[folder.name] += 1
        self._runs[folder.name] += stitches
        return choice
