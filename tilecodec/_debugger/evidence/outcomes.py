"""How each launch ended: its errors, what its threads returned, and what was left on its cores."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._run.group import LaunchGroup
from tilecodec._trace import keys
from tilecodec._trace.decoder import Decoder, DecoderOptions
from tilecodec._trace.error_records import TIMEOUT_CODES, ErrorGroup, Nature, groups_in
from tilecodec._trace.inputs import Inputs, Stream
from tilecodec._trace.logged_launch import LoggedLaunch
from tilecodec._trace.results import Location, location_of
from tilecodec._trace.rows import Selection
from tilecodec._trace.table import TraceTable
from tilecodec.words import OpId, unpack_op_ids

OUTCOME_TABLES = ("device_tasks", "executions", "errors", "returns")
#: More than the cores of any chip can hold. A log from which the finishes were filtered has more.
MAX_RUNNING = 512
_PROGRESS, _DUMP = 0x72005, 0x72007
_NUMBER = "([0-9]{1,9})"
_SENT = re.compile(f"finishedFunctionCnt={_NUMBER}, coreFunctionCnt={_NUMBER}, taskId={_NUMBER}")
_LANE = re.compile(f"Devtask:parallelidx={_NUMBER}, taskid={_NUMBER}")
_CORE = re.compile(f"coreid={_NUMBER}")
_HELD = re.compile(r"(pending|running) taskid=(?:0x)?([0-9a-f]{1,16})\b")
_NO_OPERATION = 0xFFFFFFFF

#: By code and nature.
ErrorGroups = dict[tuple[int, Nature], ErrorGroup]
_LOSS_OF_TEXT = ("cut_files", "over_limit")


class Running(NamedTuple):
    """An operation that a core got and did not finish. `state` is "sent", or in the words of a
    device's error record "pending" or "running"."""

    task: int
    op: OpId
    core: int
    leaf: int | None
    state: str
    at: Location


@dataclass
class Outcome:
    """How a launch ended. For each task that timed out, `progress` has how many operations were
    sent, and how many it has."""

    errors: ErrorGroups = field(default_factory=dict)
    #: The first return code of a thread that is not 0.
    ret: int = 0
    ret_at: Location | None = None
    progress: dict[int, tuple[int, int]] = field(default_factory=dict)
    running: list[Running] = field(default_factory=list)
    n_running: int = 0
    #: Whether the log ends while the launch is at work.
    is_cut_short: bool = False

    @property
    def timeout(self) -> ErrorGroup | None:
        logged = (self.errors.get((code, Nature.OTHER)) for code in TIMEOUT_CODES)
        return next(filter(None, logged), None)

    @property
    def has_failed(self) -> bool:
        return bool(self.timeout or self.ret)

    @property
    def failed_at(self) -> Location | None:
        return self.timeout.at if self.timeout else self.ret_at

    def add_errors(self, group: ErrorGroup) -> None:
        first = self.errors.get((group.code, group.nature))
        self.errors[group.code, group.nature] = first.joined(group) if first else group

    def add_running(self, running: Running) -> None:
        self.n_running += 1
        if len(self.running) < MAX_RUNNING:
            self.running.append(running)


class _Tally:
    """Adds up one launch's rows, as far as they tell whether it came to its end."""

    def __init__(self) -> None:
        self.outcome = Outcome()
        self.counts = Counter[str]()
        self.reports: dict[str, Location] = {}  # the distinct records of a hang

    def _held(self, dialect: str) -> Iterator[Running]:
        """Yields the operations that a device's error records say its cores still had. An id there
        names its task only by the lane that runs it."""
        lanes = filter(None, map(_LANE.search, self.reports))
        tasks = {int(lane[1]): int(lane[2]) for lane in lanes}
        only_task = min(self.outcome.progress) if len(self.outcome.progress) == 1 else -1
        for message, at in self.reports.items():
            core = _CORE.search(message)
            for state, digits in _HELD.findall(message):
                if core and int(digits, 16) != _NO_OPERATION:
                    fields = unpack_op_ids(int(digits, 16), dialect)
                    task, op = tasks.get(fields.parallel, only_task), OpId(fields.func, fields.op)
                    yield Running(task, op, int(core[1]), None, state, at)

    def read_reports(self, dialect: str) -> None:
        """Adds to the outcome what the error records of a hang tell."""
        outcome = self.outcome
        for found in filter(None, map(_SENT.search, self.reports)):
            sent, total, task = map(int, found.groups())
            outcome.progress[task] = max(outcome.progress.get(task, (0, 0)), (sent, total))
        seen = {(running.op, running.core) for running in outcome.running}
        for held in self._held(dialect):
            if (held.op, held.core) not in seen:
                seen.add((held.op, held.core))
                outcome.add_running(held)

    def awaits_schedulers(self, logged: LoggedLaunch) -> bool:
        """Returns whether the log ends before the launch's schedulers have returned. Only on the
        host can a launch have none, when it just builds the cache."""
        counts = self.counts
        must_run = logged.pid >= 0 or (counts["control_returns"] > 0 and logged.cached_tasks > 0)
        expected = max(logged.schedulers, must_run, counts["finished"] > 0)
        has_work_left = counts["finished"] < counts["operations"]
        return logged.ends_stream and has_work_left and counts["scheduler_returns"] < expected


def _count(tallies: dict[int, _Tally], key: str, table: TraceTable, amounts: Array) -> None:
    """Adds each row's amount to the count `key` of its launch."""
    launches = keys.distinct(table["launch"])
    sums = np.bincount(np.searchsorted(launches, table["launch"]), amounts).tolist()
    for launch, amount in zip(launches.tolist(), sums, strict=True):
        tallies[launch].counts[key] += int(amount)


def _add_errors(tallies: dict[int, _Tally], errors: TraceTable) -> None:
    for group in groups_in(errors):
        tallies[group.launch].outcome.add_errors(group)
    reports = errors.take(np.isin(errors["code"], (_PROGRESS, _DUMP)))
    for row in np.sort(keys.first_rows(keys.joined(reports["launch"], reports["message"]))):
        message = reports.names["message"][int(reports["message"][row])]
        tallies[int(reports["launch"][row])].reports.setdefault(message, location_of(reports, row))


def _add_returns(tallies: dict[int, _Tally], returns: TraceTable) -> None:
    _count(tallies, "control_returns", returns, returns["scheduler"] < 0)
    _count(tallies, "scheduler_returns", returns, returns["scheduler"] >= 0)
    refusals = returns.take(returns["ret"] != 0)
    for row in keys.first_rows(refusals["launch"]).tolist():
        outcome = tallies[int(refusals["launch"][row])].outcome
        if not outcome.ret:
            outcome.ret, outcome.ret_at = int(refusals["ret"][row]), location_of(refusals, row)


def _add_executions(tallies: dict[int, _Tally], executions: TraceTable) -> None:
    _count(tallies, "finished", executions, executions["finished"])
    sent = executions.take(~executions["finished"])
    is_listed = keys.ordinals(sent["launch"]) < MAX_RUNNING
    _count(tallies, "unlisted", sent, ~is_listed)
    for index in np.flatnonzero(is_listed).tolist():
        row = keys.row_of(sent, index)
        op, at = OpId(row["func"], row["op"]), location_of(sent, index)
        running = Running(row["task"], op, row["core"], row["leaf"], "sent", at)
        tallies[row["launch"]].outcome.add_running(running)


def outcomes_of(group: LaunchGroup) -> dict[int, Outcome]:
    """Returns how each launch of a group ended, by its number."""
    tallies = {logged.launch: _Tally() for logged in group.logged_launches}
    adders = {"errors": _add_errors, "returns": _add_returns, "executions": _add_executions}
    for rows in group.rows(OUTCOME_TABLES):
        _count(tallies, "operations", rows["device_tasks"], rows["device_tasks"]["operations"])
        for name, add in adders.items():
            if rows[name].n_rows:
                add(tallies, rows[name])
    for logged in group.logged_launches:
        tally = tallies[logged.launch]
        outcome = tally.outcome
        outcome.n_running += tally.counts["unlisted"]
        if tally.reports:
            tally.read_reports(group.launches[logged.launch].id_dialect)
        is_stitching = logged.announced and not logged.ended
        is_busy = is_stitching or bool(outcome.running) or tally.awaits_schedulers(logged)
        outcome.is_cut_short = is_busy and not outcome.has_failed
    return {launch: tally.outcome for launch, tally in tallies.items()}


class LauncherOutcome(NamedTuple):
    """The errors in one `log` of plog/. `stream` is that of the same process, or -1. `problem` says
    why not all could be read."""

    log: Stream
    stream: int
    outcome: Outcome
    problem: str | None


def _read(log: Stream, threads: int | None) -> tuple[Outcome, str | None]:
    """Returns the errors in a log of plog/, and why not all of it could be read, if so."""
    outcome = Outcome()
    inputs = Inputs([replace(log, first_file=0)], [], {})
    decoder = Decoder(inputs, Selection("errors"), DecoderOptions(threads))
    try:
        for decoded in decoder.batches():
            for group in groups_in(decoded.batch.errors):
                outcome.add_errors(group)
    except Error as error:
        return outcome, str(error)
    is_cut = any(decoder.loss[reason] for reason in _LOSS_OF_TEXT)
    return outcome, f"{log.name}: a part of it is lost" if is_cut else None


def launcher_outcomes(inputs: Inputs, threads: int | None = None) -> Iterator[LauncherOutcome]:
    streams_of = defaultdict(list)
    for number, stream in enumerate(inputs.streams):
        streams_of[stream.pid].append(number)
    for log in inputs.launcher_logs:
        candidates = streams_of[log.pid]
        is_clear = len(candidates) == 1 and log.pid is not None
        yield LauncherOutcome(log, candidates[0] if is_clear else -1, *_read(log, threads))


def failure_words(outcome: Outcome) -> str:
    """Returns the words that follow "the launch" for one that failed."""
    parts = [f"timed out with {outcome.timeout.name}"] if outcome.timeout else []
    parts += [f"returned the error {outcome.ret}"] * bool(outcome.ret)
    return " and ".join(parts)
