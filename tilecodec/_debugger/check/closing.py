"""Settles what only the whole run can, and closes the ledger: whatever is still open is unknown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from tilecodec._debugger.check.checked_launches import CheckedLaunch, unexplained
from tilecodec._debugger.check.judging import Checked
from tilecodec._debugger.check.launch_faults import add_launcher_errors
from tilecodec._debugger.check.numbering import kernel_calls
from tilecodec._debugger.check.twins import (
    Twins,
    find_twins,
    is_covered,
    shared_buffers,
    without_repeats,
)
from tilecodec._debugger.unwritten.unassigned import without_consequences
from tilecodec._debugger.verdict import kinds
from tilecodec._debugger.verdict.contents import Coverage
from tilecodec._debugger.verdict.entries import Overlap, Race, Remark, Unknown
from tilecodec._debugger.verdict.result import ENTRY_LISTS, CheckResult, add_result, with_races
from tilecodec._debugger.verdict.unknowns import NOWHERE, recording_unknowns, unknown_at
from tilecodec._run.compiled.hashes import hash_clashes
from tilecodec._run.group import LaunchGroup
from tilecodec._run.ledger import Ledger, OpenEntry
from tilecodec._run.open_run import Run
from tilecodec._run.operands.arguments import SharedBuffers
from tilecodec._text import plural
from tilecodec._trace.inputs import OPERAND_FILE, TOPO, Inputs, OutputFolder, in_test

_REASONS = {
    "unread_files": "unread_file",
    "empty_logs": "empty_log",
    "missing_logs": "no_log",
    "unlogged_tasks": "no_log",
}

#: Judges a group, with some arguments taken as one buffer.
Judge = Callable[[LaunchGroup, SharedBuffers | None], Checked]


def _merged(remarks: list[Remark]) -> list[Remark]:
    """Returns one remark for each task, slot, operation, kind and code. It has the words of the
    first, and the count of all."""
    merged: dict[object, Remark] = {}
    for remark in remarks:
        place = remark.stream, remark.launch, remark.task, remark.slot, remark.op
        what = remark.kind, remark.code, remark.subject
        key = place, what, None if remark.at else remark.message
        first = merged.get(key)
        merged[key] = replace(first, count=first.count + remark.count) if first else remark
    return list(merged.values())


def _judge_dumps(run: Run, entries: Iterable[OpenEntry], judge: Judge, total: CheckResult) -> None:
    """Adds the races of dumped tasks that no log has. Dumps that are a damaged record of a logged
    launch are left out, because they could show false ones."""
    if TOPO in run.inputs.overrides:
        return
    places: dict[OutputFolder, list[int]] = defaultdict(list)
    for entry in entries:
        if entry.folder and entry.places and not entry.is_damaged:
            places[entry.folder] += entry.places
    for folder, unlogged in places.items():
        topo = run.folders.dumps(folder).topo if OPERAND_FILE in folder.files else None
        if topo and (unlogged := np.intersect1d(unlogged, topo.rows.places).tolist()):
            checked = judge(run.dumped_group(folder, unlogged), None)
            add_result(total, replace(checked.result, unknown=[]))
            test = run.inputs.test_that_compiled(folder)
            calls = kernel_calls(checked.checked_launches, {}, run.inputs, is_whole=False)
            # Only the simulator compiles for each call. Further launches can be of later tests.
            total.calls += (call if call.launch else replace(call, test=test) for call in calls)


def _unknown_for(entry: OpenEntry, inputs: Inputs) -> Unknown:
    folder = entry.folder
    test = in_test(inputs.test_that_compiled(folder)) if folder else ""
    if entry.disagreement:
        return unknown_at(NOWHERE, "files_disagree", entry.disagreement + test)
    unknown = unknown_at(NOWHERE, _REASONS[entry.reason], f"{entry}{test}")
    return replace(unknown, count=len(entry.places) or 1)


def _sharing_calls(
    checked_launches: Iterable[CheckedLaunch], twins: Twins, total: CheckResult
) -> dict[tuple[int, int], list[SharedBuffers]]:
    """Returns, for each launch that built the cache, the ways in which its later calls share
    buffers. A call whose twin is not certain becomes an unknown."""
    found: dict[tuple[int, int], list[SharedBuffers]] = defaultdict(list)
    # A call whose twin is certain can settle one whose twin is not.
    for call in sorted(checked_launches, key=lambda launch: len(twins.get(launch.place, ()))):
        ways = {twin.place: shared_buffers(twin, call) for twin in twins.get(call.place, ())}
        if not any(ways.values()) or any(
            buffers in found.get(at, ()) for at, buffers in ways.items()
        ):
            continue
        if len(ways) > 1:
            total.unknown.append(unknown_at((*call.place, -1), "shared_arguments"))
            continue
        [(builder, shared)] = ways.items()
        found[builder].append(shared)
    return found


def _judge_sharing(
    run: Run, ways: Mapping[tuple[int, int], list[SharedBuffers]], judge: Judge, total: CheckResult
) -> None:
    """Judges those launches again with their arguments sharing buffers, and adds the new races.
    Their rows are gone by now, so their logs are read again."""
    left, known = dict(ways), set(map(_identity, total.races))
    streams, launches = zip(*ways, strict=True)
    is_repeatable = all(source.repeatable for source in run.inputs.sources)
    for group in run.logged_groups(stream=streams, launch=launches) if is_repeatable else ():
        for launch in group.split():
            for shared in left.pop((launch.stream, launch.logged_launches[0].launch), ()):
                found = judge(launch, shared).result
                new = [race for race in found.races if _identity(race) not in known]
                known.update(map(_identity, new))
                add_result(total, with_races(CheckResult(unknown=found.unknown), new))
                message = "some arguments are one buffer in a later call, and were judged as one"
                place = launch.stream, launch.logged_launches[0].launch, -1, -1, -1
                total.notes.append(Remark(*place, kinds.SHARED_ARGUMENTS.name, message))
    total.unknown += (unknown_at((*place, -1), "shared_arguments") for place in left)


def _identity(race: Race) -> Hashable:
    """Returns what is equal for the same race in two judgings of one launch."""
    place = race.stream, race.launch, race.task, race.second_task
    return isinstance(race, Overlap), place, race.first, race.second, race.hazard


def _cover_by_twins(
    run: Run, checked_launches: list[CheckedLaunch], judge: Judge, total: CheckResult
) -> CheckResult:
    """Returns the result without what twins settle, and with an unknown for each task that is still
    not settled."""
    twins = find_twins(checked_launches)
    if ways := _sharing_calls(checked_launches, twins, total):
        _judge_sharing(run, ways, judge, total)
    total = without_repeats(total, twins)
    total.calls = list(kernel_calls(checked_launches, twins, run.inputs, run.is_whole))
    covered = total.coverage
    replays = (launch for launch in checked_launches if launch.logged.cached_tasks > 0)
    covered.replayed_launches = sum(replay.place in twins for replay in replays)
    left = covered.tasks_without_operands
    covered.tasks_without_operands = [
        task for task in left if not is_covered(twins, task.stream, task.launch, task.task)
    ]
    total.unknown += unexplained(checked_launches, partial(is_covered, twins), total)
    return total


def _left_unjudged(coverage: Coverage) -> Iterator[str]:
    """Yields the words for `Coverage.not_covered`. Each of these tasks is also an unknown, which
    says why."""
    if count := len(coverage.tasks_without_operands):
        yield f"the operands of {plural(count, 'task')}"
    if count := coverage.tasks_by_address - coverage.tasks_with_workspace:
        yield f"the reuse of workspace in {plural(count, 'task')}"


def _in_order(run: Run, total: CheckResult) -> CheckResult:
    """Returns the result with each entry once and in order, however the run was cut into parts."""
    total.coverage.not_covered = tuple(_left_unjudged(total.coverage))
    # Rows whose task is not known can be in several parts of a launch.
    unknown: dict[Hashable, Unknown] = {}
    for doubt in sorted(total.unknown, key=lambda doubt: doubt.reason):
        place = doubt.stream, doubt.launch, doubt.task
        key = place, doubt.reason, doubt.source, doubt.tensor, doubt.message * (place == NOWHERE)
        first = unknown.setdefault(key, doubt)
        if doubt.source and first is not doubt:  # tensors of one name, in different buffers
            unknown[key] = replace(first, count=first.count + doubt.count)
    total.unknown = list(unknown.values())
    for name in ENTRY_LISTS:
        getattr(total, name).sort(key=lambda item: (item.stream, item.launch, item.task))
    total.faults, total.notes = _merged(total.faults), _merged(total.notes)
    last_used = max(
        (entry.stream for name in ENTRY_LISTS for entry in getattr(total, name)), default=0
    )
    total.streams = run.all_streams[: max(len(run.streams), last_used + 1)]
    firsts = [
        stream.sources[0].name if stream.sources else stream.name for stream in run.inputs.streams
    ]
    total.first_files = firsts + run.all_streams[len(firsts) :]
    used = {(entry.stream, entry.launch) for name in ENTRY_LISTS for entry in getattr(total, name)}
    total.calls = [call for call in total.calls if (call.stream, call.launch) in used]
    return total


def close(run: Run, groups: Iterable[Checked], judge: Judge) -> CheckResult:
    """Returns the result of the whole run, from those of its groups."""
    total, checked_launches, ledger = (
        CheckResult(arguments=run.arguments),
        list[CheckedLaunch](),
        Ledger(),
    )
    for checked in groups:
        add_result(total, checked.result)
        checked_launches += checked.checked_launches
        ledger.add(checked.ledger)
    total = _cover_by_twins(run, checked_launches, judge, total)
    entries = list(ledger.open_entries(run.inputs, run.folders))
    # A filter on launches leaves out the others on purpose.
    entries = [entry for entry in entries if run.is_whole or entry.reason == "unread_files"]
    _judge_dumps(run, entries, judge, total)
    total.unknown += (_unknown_for(entry, run.inputs) for entry in entries)
    total.unknown += (unknown_at(NOWHERE, "same_hash", clash) for clash in hash_clashes(run.inputs))
    add_launcher_errors(run, total)
    if not (total.coverage.operands or total.unknown or total.faults):
        reason = "nothing_judged" if total.coverage.launches else "no_launch"
        total.unknown.append(unknown_at((0, -1, -1), reason))
    for folder, recording in run.inputs.recordings.items():
        total.unknown += recording_unknowns(folder, recording)
    return _in_order(run, without_consequences(total))
