"""Finds the launch that a launch from the control-flow cache replays."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tilecodec._run.stretch import LaunchGroup
from tilecodec._trace import keys


class Recording(NamedTuple):
    """`operations` has each task's number of them, or -1."""

    process: int | None
    operations: tuple[int, ...]

    def is_replayed_by(self, replay: Recording) -> bool:
        pairs = list(zip(self.operations, replay.operations, strict=True))
        if any(own != other and -1 not in (own, other) for own, other in pairs):
            return False
        if self.process is not None and replay.process is not None:
            return self.process == replay.process
        return all(own == other != -1 for own, other in pairs)


class CacheUse(NamedTuple):
    """The launches that were stitched from their first task on, and by stream and launch those
    that came from the cache."""

    stitched: set[Recording]
    replays: dict[tuple[int, int], Recording]


def cache_use(group: LaunchGroup) -> CacheUse:
    counts: dict[tuple[int, int], int] = {}
    submitted, sized = Counter[int](), Counter[int]()
    for rows in group.rows(["device_tasks", "tasks"]):
        sizes = keys.distinct_rows(rows["device_tasks"], "launch", "task", "operations")
        for launch, task, count in sizes:
            counts[launch, task] = count
            sized[launch] += 1
        submitted.update(rows["tasks"]["launch"].tolist())

    use = CacheUse(set(), {})
    for logged in group.logged_launches:
        launch, is_cached = logged.launch, logged.cached_tasks > 0
        n_tasks = logged.cached_tasks if is_cached else submitted[launch]
        # The number in one record must not set the size of anything.
        if is_cached and n_tasks > max(sized[launch], submitted[launch]):
            continue
        operations = tuple(counts.get((launch, task), -1) for task in range(n_tasks))
        recording = Recording(logged.process, operations)
        if is_cached:
            use.replays[group.stream, launch] = recording
        elif logged.has_functions and logged.first_task == 0:
            use.stitched.add(recording)
    return use


def covered_replays(uses: Iterable[CacheUse]) -> Iterator[tuple[int, int]]:
    """The stream and the launch of each replay whose stitching is in the input."""
    by_length, replays = defaultdict(set), defaultdict(list)
    for use in uses:
        for recording in use.stitched:
            by_length[len(recording.operations)].add(recording)
        for place, recording in use.replays.items():
            replays[recording].append(place)
    for replay, places in replays.items():
        if any(own.is_replayed_by(replay) for own in by_length[len(replay.operations)]):
            yield from places
