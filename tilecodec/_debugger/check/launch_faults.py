"""Words how launches ended: failures as faults, logs that just end as unknowns, and errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby

from tilecodec._debugger.evidence.outcomes import (
    Outcome,
    Running,
    failure_words,
    launcher_outcomes,
    outcomes_of,
)
from tilecodec._debugger.evidence.task_view import TaskView, node_of
from tilecodec._debugger.races.describing import about
from tilecodec._debugger.races.sides import RaceSide, RaceSides
from tilecodec._debugger.verdict import kinds
from tilecodec._debugger.verdict.entries import Remark, Unknown
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.unknowns import NOWHERE, unknown_at
from tilecodec._errors import first_few
from tilecodec._run.group import LaunchGroup
from tilecodec._run.open_run import Run
from tilecodec._run.operands.meanings import Meanings
from tilecodec._run.operands.memory import ADDRESS_TABLES, OperandReader
from tilecodec._run.operations import LeafCall
from tilecodec._trace import keys
from tilecodec._trace.error_records import ErrorGroup, Nature, code_name
from tilecodec._trace.inputs import in_test
from tilecodec._trace.results import with_fields

_LONGEST_MESSAGE = 200
_STATES = {"sent": "went to", "pending": "was waiting on", "running": "was running on"}
_NO_GRAPH = "the log does not tell what waits on it"
_NO_OPERATION_NAMED = (
    "The log does not name the operation that hung. The host's emulation would, and so would a "
    "device build with ENABLE_COMPILE_VERBOSE_LOG 1."
)

Place = tuple[int, int]


def _launch_failed(place: Place, outcome: Outcome) -> Remark:
    parts = [f"the launch {failure_words(outcome)}"]
    parts += (
        f"task {task} had sent {sent:,} of its {total:,} operations to cores"
        for task, (sent, total) in sorted(outcome.progress.items())
    )
    if outcome.n_running > len(outcome.running):
        parts.append(f"{outcome.n_running:,} never finished, and {len(outcome.running)} are listed")
    timeout = outcome.timeout
    code = code_name(timeout.code) if timeout else None
    remedy = _NO_OPERATION_NAMED if timeout and not outcome.running else None
    words = kinds.LAUNCH_FAILED.name, "; ".join(parts)
    return Remark(*place, -1, -1, -1, *words, at=outcome.failed_at, remedy=remedy, code=code)


def _waiting_words(view: TaskView, waiting: list[int]) -> str:
    if not waiting:
        return "nothing in its task waits on it" if view.has_all_edges else _NO_GRAPH
    named = (f"{keys.op_of(node)}{' (hub)' * view.operation(node).is_hub}" for node in waiting)
    some = "" if view.has_all_edges else " at least"
    return f"waiting on it{some}: {first_few(named, len(waiting))}"


def _unfinished(
    place: Place, view: TaskView | None, write: RaceSide | None, running: Running
) -> Remark:
    """Returns the fault for an operation that a core never finished. There is no `view` or `write`
    in a task that the log does not describe."""
    node, origin = node_of(running.op), write.origin if write else None
    call, waiting = (view.operation(node), view.waiting_on(node)) if view else (LeafCall(), [])
    leaf = call.leaf if running.leaf is None else running.leaf
    which = str(running.op)
    if origin and origin.iteration:
        which += f" ({origin.iteration})"
    if leaf is not None:
        which += f", of leaf {leaf}{f' with hash {call.leaf_hash}' * bool(call.leaf_hash)},"
    fate = f"{_STATES[running.state]} core {running.core} and never finished"
    message = f"{which} {fate}; {_waiting_words(view, waiting) if view else _NO_GRAPH}"
    fault = Remark(
        *place, running.task, -1, -1, kinds.UNFINISHED.name, message, 1, running.at, running.op
    )
    fault = replace(about(write, fault) if write else fault, core=running.core, leaf=leaf)
    return replace(fault, waiting=tuple(map(keys.op_of, waiting)))


def _left_on_cores(group: LaunchGroup, launch: int, outcome: Outcome) -> Iterator[list[Remark]]:
    """Yields the faults for a launch's unfinished operations, in a list for each task."""
    for task, of_task in groupby(
        sorted(outcome.running, key=lambda held: held[:3]), lambda held: held[0]
    ):
        view, place = TaskView(group, launch, task, ADDRESS_TABLES), (group.stream, launch)
        if task < 0 or not view.rows["functions"].n_rows:
            yield [_unfinished(place, None, None, running) for running in of_task]
            continue
        sides = RaceSides(Meanings(OperandReader(group).of(view.part), view.origins))
        yield [
            _unfinished(place, view, sides.first_write(node_of(held.op)), held) for held in of_task
        ]


def _still_running(left: list[Remark]) -> Unknown:
    """Returns one unknown in place of those faults, for a launch whose log just ends."""
    named = [
        f"{remark.op} on core {remark.core}" + (f" at {remark.source}" if remark.source else "")
        for remark in left
    ]
    place = left[0].stream, left[0].launch, left[0].task
    unknown = unknown_at(place, "still_running", first_few(named, len(left)))
    return replace(
        unknown, count=len(left), running=tuple(remark.op for remark in left if remark.op)
    )


def _failed_core(group: ErrorGroup) -> str:
    """Returns the words for which cores failed, and in which kernels."""
    cores, kernels = (
        first_few(map(str, sorted(named)), len(named)) for named in (group.cores, group.kernels)
    )
    subject = f"core{'s' * (len(group.cores) > 1)} {cores}" if cores else "a core"
    return f"{subject} failed in {kernels}" if kernels else f"{subject} failed"


def _add_errors(
    place: Place,
    outcome: Outcome,
    result: CheckResult,
    test_at: Callable[[int], str | None] = lambda time: None,
) -> None:
    """Adds each group of errors to the result. `test_at` is for errors outside any launch."""
    for group in outcome.errors.values():
        words = group.message[:_LONGEST_MESSAGE].removesuffix(".")
        words += in_test(test_at(group.time))
        message, kind, target = f"{group.name}: {words}", kinds.ERROR.name, result.notes
        if group.is_routine:
            message, kind = f"{group.name}, which healthy runs log too", kinds.ROUTINE_ERROR.name
        elif group.nature is Nature.CORE_FAILED:
            message, target = f"{_failed_core(group)}: {words}", result.faults
        elif outcome.has_failed:
            pass  # it tells more of a fault that is listed already
        elif group.is_of_runtime:
            target = result.faults
        else:
            detail = f"{message}; at {group.at}"
            result.unknown.append(unknown_at((*place, -1), "other_error", detail))
        remark = Remark(*place, -1, -1, -1, kind, message, group.times, group.at)
        subject = message if group.nature is Nature.CORE_FAILED else ""
        code, core = code_name(group.code), min(group.cores, default=None)
        target.append(with_fields(remark, code=code, core=core, subject=subject))


def add_launcher_errors(run: Run, result: CheckResult) -> None:
    """Adds the errors in plog/ to the result. They are of no launch, and of their process's stream
    if that is known."""
    for log, stream, outcome, problem in launcher_outcomes(run.inputs, run.threads):
        if outcome.has_failed:
            result.faults.append(_launch_failed((stream, -1), outcome))
        _add_errors((stream, -1), outcome, result, partial(run.inputs.test_at, log.name, log.pid))
        if problem:
            result.unknown.append(unknown_at(NOWHERE, "unread_file", problem))


def add_outcomes(group: LaunchGroup, result: CheckResult) -> None:
    """Adds to the result how each launch of a group ended, and the errors that it logged."""
    for launch, outcome in outcomes_of(group).items():
        place = group.stream, launch
        if outcome.has_failed:
            result.faults.append(_launch_failed(place, outcome))
        for left in _left_on_cores(group, launch, outcome):
            if outcome.has_failed:
                result.faults += left
            else:
                result.unknown.append(_still_running(left))
        if outcome.is_cut_short and group.launches[launch].logged.ended and not outcome.running:
            result.unknown.append(unknown_at((*place, -1), "schedulers_unfinished"))
        _add_errors(place, outcome, result)
