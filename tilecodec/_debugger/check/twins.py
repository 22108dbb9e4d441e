"""Finds each launch's twin: the launch in which the host stitched the same tasks.

On an NPU, a call is stitched on the host first. The device then replays that from the control-flow
cache, or stitches it again at its own addresses.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tilecodec._debugger.check.checked_launches import CheckedLaunch
from tilecodec._debugger.verdict.entries import Race, Remark, Unknown
from tilecodec._debugger.verdict.kinds import KINDS
from tilecodec._debugger.verdict.result import CheckResult, with_races

#: The twin of each launch that has one, by stream and launch. If nothing tells which of several it
#: is, all are listed.
Twins = Mapping[tuple[int, int], list[CheckedLaunch]]

#: The unknowns that a twin settles. The others are about how the launch itself ran, or its log.
_OF_STITCHING = (
    *("cached", "stock_build", "no_accesses", "no_operands", "no_workspace", "no_lane"),
    *("cut_graph", "cut_stitches", "unconfirmed_edge", "no_numbers", "no_box", "no_sizes"),
    *("may_be_hub", "may_be_atomic", "may_be_parallel", "no_addresses", "only_cache_built"),
    *("may_be_unwritten", "unproven_boxes", "shared_memory", "computed_control_flow"),
)


def _sizes_of(checked_launch: CheckedLaunch) -> tuple[int, ...]:
    """Returns the number of operations in each task of a launch, or -1. It is empty if the log does
    not name all the tasks."""
    n_cached, n_named = checked_launch.logged.cached_tasks, len(checked_launch.named)
    # A damaged count must not make this tuple huge.
    if n_cached > n_named:
        return ()
    n_tasks = n_cached if n_cached > 0 else n_named
    return tuple(checked_launch.sizes.get(task, -1) for task in range(n_tasks))


def _are_of_one_call(stitched: CheckedLaunch, later: CheckedLaunch, is_exact: bool) -> bool:
    """Returns whether two launches can be of one call, by their arguments and their process. A log
    that was renamed has no pid of the host, so there all else must be known to agree."""
    if stitched.slots and later.slots and stitched.slots != later.slots:
        return False
    first, second = stitched.logged, later.logged
    if first.process is not None and first.process == second.process:
        return True
    is_renamed = any(logged.process in (None, logged.pid) for logged in (first, second))
    return is_renamed and is_exact


class _Stitched:
    """The launches that can be a twin: those that stitched all their tasks, from task 0 on. Of
    those that are alike, one stands for all."""

    def __init__(self, checked_launches: Sequence[CheckedLaunch]) -> None:
        self._by_place = {
            checked_launch.place: checked_launch for checked_launch in checked_launches
        }
        self._by_sizes: dict[tuple[int, ...], list[CheckedLaunch]] = defaultdict(list)
        self._by_checksum: dict[int, list[CheckedLaunch]] = defaultdict(list)
        #: The results of `_replayed_by`, which many launches share.
        self._replayed: dict[Hashable, list[CheckedLaunch]] = {}
        seen = set()
        for checked_launch in checked_launches:
            logged, sizes = checked_launch.logged, _sizes_of(checked_launch)
            if not logged.has_functions or logged.first_task != 0 or logged.cached_tasks > 0:
                continue
            content = (
                checked_launch.checksum,
                np.asarray(checked_launch.box_sums).tobytes(),
                checked_launch.slots,
                sizes,
            )
            kind = logged.process, logged.is_on_device, content
            if kind not in seen:
                seen.add(kind)
                self._by_sizes[sizes].append(checked_launch)
                if not logged.is_on_device:
                    self._by_checksum[checked_launch.checksum].append(checked_launch)

    def _replayed_by(self, replay: CheckedLaunch) -> Iterator[CheckedLaunch]:
        """Yields the stitched launches whose tasks have the sizes of a replayed launch's."""
        sizes = _sizes_of(replay)
        for stitched_sizes, checked_launches in self._by_sizes.items():
            pairs = list(zip(stitched_sizes, sizes, strict=False))
            if (
                sizes
                and len(stitched_sizes) == len(sizes)
                and all(a == b or -1 in (a, b) for a, b in pairs)
            ):
                is_exact = -1 not in (*stitched_sizes, *sizes)
                yield from (
                    launch
                    for launch in checked_launches
                    if _are_of_one_call(launch, replay, is_exact)
                )

    def _stitched_as(self, device: CheckedLaunch) -> Iterator[CheckedLaunch]:
        """Yields the host's launches that have the functions, edges and boxes of a launch that the
        device stitched."""
        for host in self._by_checksum.get(device.checksum, ()):
            has_same_boxes = not np.any(np.abs(host.box_sums - device.box_sums) > 0)
            if has_same_boxes and _are_of_one_call(host, device, True):
                yield host

    def twins_of(self, checked_launch: CheckedLaunch) -> list[CheckedLaunch]:
        logged = checked_launch.logged
        if logged.cached_tasks > 0:
            kind = logged.process, logged.pid, checked_launch.slots, _sizes_of(checked_launch)
            if kind not in self._replayed:
                self._replayed[kind] = list(self._replayed_by(checked_launch))
            found = self._replayed[kind]
            # The host emulates a launch right after it has built its cache.
            before = self._by_place.get((checked_launch.stream, logged.launch - 1))
            if before and any(twin.checksum == before.checksum for twin in found):
                return [before]
            return found
        is_stitched_again = logged.is_on_device and logged.has_functions and logged.ended
        return list(self._stitched_as(checked_launch)) if is_stitched_again else []


def find_twins(checked_launches: Sequence[CheckedLaunch]) -> Twins:
    later = [
        launch
        for launch in checked_launches
        if launch.logged.cached_tasks > 0 or launch.logged.is_on_device
    ]
    stitched = _Stitched(checked_launches if later else [])
    return {launch.place: found for launch in later if (found := stitched.twins_of(launch))}


def _subject(race: Race) -> Hashable:
    """Returns what a race has in common with the same race in a twin. That leaves out the
    operations, because the two may list different pairs."""
    return race.task, race.second_task, race.first.func, race.second.func, race.hazard


def is_covered(twins: Twins, stream: int, launch: int, task: int) -> bool:
    """Returns whether a twin has this task. A launch can replay its first tasks, and stitch the
    others itself."""
    return any(task in twin.named for twin in twins.get((stream, launch), ()))


def _is_settled(unknown: Unknown, twins: Twins) -> bool:
    if unknown.reason == "cached" and unknown.task < 0:
        return (unknown.stream, unknown.launch) in twins
    place = unknown.stream, unknown.launch, unknown.task
    return unknown.reason in _OF_STITCHING and is_covered(twins, *place)


def _what_is_found(entry: Race | Remark) -> Hashable:
    return _subject(entry) if isinstance(entry, Race) else (entry.kind, entry.task, entry.op)


def without_repeats(result: CheckResult, twins: Twins) -> CheckResult:
    """Returns the result without the unknowns that twins settle, and without the findings that a
    twin lists too."""
    if not twins:
        return result
    remarks = (
        remark for remark in (*result.faults, *result.notes) if KINDS[remark.kind].is_of_operands
    )
    entries: list[Race | Remark] = [*result.races, *remarks]
    listed = {((entry.stream, entry.launch), _what_is_found(entry)) for entry in entries}

    def is_new(entry: Race | Remark) -> bool:
        of_twins = twins.get((entry.stream, entry.launch), ())
        return not any((twin.place, _what_is_found(entry)) in listed for twin in of_twins)

    return replace(
        with_races(result, list(filter(is_new, result.races))),
        unknown=[unknown for unknown in result.unknown if not _is_settled(unknown, twins)],
        faults=list(filter(is_new, result.faults)),
        notes=list(filter(is_new, result.notes)),
    )


def shared_buffers(builder: CheckedLaunch, call: CheckedLaunch) -> dict[int, tuple[int, int]]:
    """Returns the arguments of a launch that built the cache which share memory in a later call.

    It maps an argument's made-up address to that of the first argument in its buffer, and to its
    offset from there. Buffers that nothing writes are left out.
    """
    used = [
        (real, made_up, *builder.uses[made_up])
        for (_, made_up), (_, real) in zip(builder.arguments, call.arguments, strict=False)
        if made_up in builder.uses
    ]
    buffers: list[list[tuple[int, int, bool]]] = []
    end = 0
    for real, made_up, size, is_written in sorted(used):
        if not buffers or real >= end:
            buffers.append([])
        buffers[-1].append((real, made_up, is_written))
        end = max(end, real + size)
    shared: dict[int, tuple[int, int]] = {}
    for (start, owner, is_written), *others in buffers:
        if is_written or any(written for _, _, written in others):
            shared |= {made_up: (owner, real - start) for real, made_up, _ in others}
    return shared
