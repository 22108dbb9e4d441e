"""Settles which stream, launch, task and operation a question is about."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

from tilecodec._arrays import MAX_WORD, as_int
from tilecodec._debugger.evidence.task_view import ACCESS_TABLES, TaskView, node_of
from tilecodec._debugger.races.sides import RaceSides
from tilecodec._errors import Error, excerpt
from tilecodec._run.group import LaunchGroup
from tilecodec._run.open_run import Run, RunOptions, RunSource
from tilecodec._run.operands.meanings import Meanings
from tilecodec._run.operands.memory import ADDRESS_TABLES, LAUNCH_WIDE_TABLES, OperandReader
from tilecodec._run.operations import LeafCall
from tilecodec._trace import keys
from tilecodec._trace.rows import stacked
from tilecodec.words import OpId, unpack_op_ids

Place = tuple[int, ...]
OpLike = OpId | tuple[int, int] | str | int

# A record's label says that its id is hexadecimal, and so does a letter.
_ID = re.compile(r"(?P<mark>(?:taskid=)?(?:0x)?)(?P<digits>[0-9a-f]{1,20})")


def only_place(
    run: Run, places_in: Callable[[LaunchGroup], Iterable[Place]], what: str
) -> tuple[LaunchGroup, Place]:
    """Returns the one place that `places_in` finds in the run, with its group. A place is a stream,
    a launch and perhaps a task. Raises if there is none, or several."""
    found: set[Place] = set()
    holder = None
    for group in run.groups():
        found.update(places_in(group))
        if found and not holder:
            holder = group
    if not holder:
        raise Error(f"{run.streams[0]}: the log does not have {what}")
    if len(found) > 1:
        columns = map(set, zip(*found, strict=True))
        choices = zip(("stream", "launch", "task"), columns, strict=False)
        asked = (
            f"`{key}=` ({_some(sorted(values))})" for key, values in choices if len(values) > 1
        )
        cause = f"it is ambiguous where {what} is meant; choose with {' and '.join(asked)}"
        raise Error(f"{run.streams[0]}: {cause}")
    return holder, found.pop()


def _tasks_with(group: LaunchGroup, func: int, task: int | None) -> Iterator[Place]:
    for rows in group.rows(("functions", "graphs"), task=task):
        begun = stacked("functions", list(rows.values()), ["func"])
        yield from keys.distinct_rows(begun.take(begun["func"] == func), "stream", "launch", "task")


def _some(values: list[int]) -> str:
    return ", ".join(map(str, values if len(values) <= 8 else [*values[:6], "...", values[-1]]))


def _op_in(word: int, group: LaunchGroup) -> OpId:
    """Returns the operation that an id names, by the release of the group's launches."""
    dialects = {launch.id_dialect for launch in group.launches.values()}
    fields = unpack_op_ids(word, "0.2" if "0.2" in dialects else "9.1")
    return OpId(fields.func, fields.op)


class OpName(NamedTuple):
    """An operation as the user named it: an `op`, or else an id `word` whose bits depend on the
    release. An id of digits alone `could_be_hex`."""

    text: str
    op: OpId | None = None
    word: int = 0
    could_be_hex: bool = False

    def within(self, group: LaunchGroup) -> OpId:
        return self.op or _op_in(self.word, group)

    def require_in(self, view: TaskView, group: LaunchGroup, where: str) -> None:
        """Raises if the task lacks it, or also has the operation that its digits name in hex."""
        op = self.within(group)
        view.require(op, where)
        if self.could_be_hex and (other_word := int(self.text, 16)) <= MAX_WORD:
            other = _op_in(other_word, group)
            if other != op and view.operation(node_of(other)) != LeafCall():
                raise Error(
                    f"{self.text} is {op} in decimal and {other} in hex; write one of those"
                )

    def notes(self, op: OpId) -> list[str]:
        return [f"{self.text} was read as decimal, which is {op}"] * self.could_be_hex


def op_name(given: OpLike) -> OpName:
    if isinstance(given, Integral):
        return OpName(str(given), None, as_int(given, "id", MAX_WORD))
    if isinstance(given, str) and "!" not in given:
        text = given.strip()
        if not (found := _ID.fullmatch(text.lower())):
            forms = "func!op as in 3!10, a decimal id as in 196618, or 0x3000a"
            raise Error(f"{excerpt(given)} is not an operation; expected {forms}")
        is_decimal = not found["mark"] and found["digits"].isdecimal()
        word = as_int(int(found["digits"], 10 if is_decimal else 16), "id", MAX_WORD)
        return OpName(text, None, word, is_decimal and word > 9)
    func, index = OpId.parse(given) if isinstance(given, str) else given  # type: ignore[misc]
    op = OpId(as_int(func, "func", 2**11 - 1), as_int(index, "op", 2**20 - 1))
    return OpName(str(op), op)


def _replayed_tasks_with(group: LaunchGroup, func: int, task: int | None) -> Iterator[Place]:
    """Yields the places of the tasks that have this function instance, those from the cache
    included."""
    for part in group.parts(("functions", "device_tasks"), task=task):
        functions = part.with_replayed_functions().rows["functions"]
        matching = functions.take(functions["func"] == func)
        yield from keys.distinct_rows(matching, "stream", "launch", "task")


class Located(NamedTuple):
    """An operation, with all that is known of its task. `notes` say how its name was read, and why
    a file beside the log is not used."""

    op: OpId
    group: LaunchGroup
    view: TaskView
    meanings: Meanings
    sides: RaceSides
    notes: list[str]

    @property
    def node(self) -> int:
        return node_of(self.op)

    @property
    def function(self) -> str | None:
        return self.view.labels.function(self.node)


def open_for_ops(
    run: RunSource, options: RunOptions, question: str, more: Sequence[str] = (), **wanted: Any
) -> Run:
    optional = (*ADDRESS_TABLES, *LAUNCH_WIDE_TABLES, "device_tasks", *more)
    return Run(
        run, options, question, ACCESS_TABLES, optional=optional, topo_will_do=True, **wanted
    )


def _locate(
    run: Run, names: Sequence[OpName], tasks: Sequence[int | None], in_replays: bool
) -> Iterator[Located]:
    is_one_task = len(set(tasks)) == 1

    def places_in(group: LaunchGroup) -> set[Place]:
        found = []
        for name, task in zip(names, tasks, strict=True):
            func = name.within(group).func
            places = set(_tasks_with(group, func, task))
            places.update(_replayed_tasks_with(group, func, task) if in_replays else ())
            found.append(places if is_one_task else {place[:2] for place in places})
        return set.intersection(*found)

    if is_one_task:
        what = f"a task with {' and '.join(name.text for name in names)}"
    else:
        both = (f"{name.text} in task {task}" for name, task in zip(names, tasks, strict=True))
        what = f"a launch with {' and '.join(both)}"
    group, (stream, launch, *only_task) = only_place(run, places_in, what)
    reader = OperandReader(group, run.has_optional_tables)

    @cache
    def view_of(task: int) -> tuple[TaskView, Meanings, RaceSides]:
        view = TaskView(group, launch, task, ADDRESS_TABLES)
        meanings = Meanings(reader.of(view.part), view.origins)
        return view, meanings, RaceSides(meanings)

    for name, task in zip(names, only_task * len(names) or tasks, strict=True):
        op, (view, meanings, sides) = name.within(group), view_of(task)
        name.require_in(view, group, run.streams[stream])
        of_files = (
            note for number, note in (*reader.notes, *view.origins.notes) if number == launch
        )
        yield Located(
            op, group, view, meanings, sides, [*name.notes(op), *view.launch.notes, *of_files]
        )


def locate(
    run: Run, given: Sequence[OpLike], tasks: Sequence[int | None], in_replays: bool = False
) -> list[Located]:
    """Returns each operation with all that is known of its task. Where `tasks` are None, one task
    must have all the operations. Launches from the control-flow cache are searched only
    `in_replays`."""
    names = list(map(op_name, given))
    try:
        return list(_locate(run, names, tasks, in_replays))
    except Error as error:
        if digits := [name.text for name in names if name.could_be_hex]:
            advice = f"for the hexadecimal id of an error record, write 0x{digits[0]}"
            error.args = (f"{error}. {' and '.join(digits)}: read as decimal; {advice}",)
        raise
