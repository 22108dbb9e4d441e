"""Operands from the operand file."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._run.group import LaunchGroup
from tilecodec._run.operands.rows import LISTED_COLUMNS, OperandRows, compare
from tilecodec._run.part import Part
from tilecodec._run.side_files.operand_file import OperandFile
from tilecodec._run.side_files.task_file import places_of
from tilecodec._trace import keys
from tilecodec._trace.inputs import OPERAND_FILE, TOPO
from tilecodec.programs._model import HUB_CORE_TYPES


class FileOperands:
    """Gives one group of launches its operands from the operand file. Its parts can come in any
    order."""

    def __init__(self, group: LaunchGroup) -> None:
        self._unused: list[tuple[int, str]] = []
        self._file: OperandFile | None = None
        self._dumped_launches: dict[int, int] = {}
        #: The launch and task of each task that disagrees with the file, and of each that it cuts.
        self._refuted: set[tuple[int, int]] = set()
        self._cut: set[tuple[int, int]] = set()
        self._other = TOPO if group.logged_launches[0].is_from_dumps else "the log"
        for number, launch in group.launches.items():
            if not launch.logged.has_functions:
                continue
            self._file = file = launch.dumps.operand_file
            if problem := launch.dumps.problem_with(OPERAND_FILE):
                self._unused.append((number, f"not used: {problem}"))
            elif file and not launch.has_other_addresses:
                self._dumped_launches[number] = launch.dumped_launch
            elif file and not launch.logged.is_on_device:  # which has addresses of its own
                cause = f"has no launch with the kernel arguments of launch {number}"
                self._unused.append((number, f"{file.name} {cause}"))

    @property
    def notes(self) -> Iterator[tuple[int, str]]:
        """Why the file is not used for some of the tasks so far. Each note comes with its
        launch."""
        yield from self._unused
        if not self._file:
            return
        for launch, places in groupby(sorted(self._refuted), itemgetter(0)):
            where = f"launch {launch}, first in task {next(places)[1]}"
            yield launch, f"{self._file.name} disagrees with {self._other} in {where}"
        for launch, task in sorted(self._cut):
            yield launch, f"{self._file.name} ends inside task {task} of launch {launch}"

    def of(
        self, part: Part, logged: OperandRows, is_logged: Array
    ) -> tuple[OperandRows, Array] | None:
        """Returns the file's operands for the tasks in which the log agrees with it, and which
        tasks have them all. Returns None if there is no file.

        `logged` are the operands of the task graphs, and `is_logged` marks the tasks of which those
        are all.
        """
        if not self._file:
            return None
        dumped_launches = np.array(
            [self._dumped_launches.get(launch, -1) for launch in part.launch.tolist()], np.int64
        )
        places = places_of(dumped_launches, part.task)
        rows, axes, owners = self._file.rows.fetch(places)
        operands = {key: rows[key] for key in LISTED_COLUMNS if key != "raw_tensor"}
        operands |= {"task_index": owners, "raw_tensor": np.full(rows.size, -1, np.int32)}
        listing = OperandRows(operands, {key: axes[key] for key in AXIS_COLUMNS})

        differs, lacks_some = compare(listing, logged, places.size)
        is_last = places == self._file.rows.last_place
        differs |= lacks_some & part.having(operands) & ~is_last
        differs |= is_logged & (listing.counts(places.size) > logged.counts(places.size))
        differs |= _has_other_keys(part, operands, rows)
        if part.is_from_dumps:
            differs |= _has_other_operations(part, operands)
        self._refuted.update([part.place(index)[1:] for index in np.flatnonzero(differs).tolist()])
        complete = part.having(operands) & ~differs
        for index in np.flatnonzero(complete & is_last).tolist():
            ends_whole = self._ends_whole(self._file, part, index, rows[owners == index])
            complete[index] = (ends_whole or is_logged[index]) and not lacks_some[index]
            if not complete[index]:
                self._cut.add(part.place(index)[1:])
        return listing.of_tasks(~differs), complete

    @staticmethod
    def _ends_whole(file: OperandFile, part: Part, index: int, rows: Array) -> bool:
        """Returns whether the file's last task, which has these rows, is whole. A killed process
        leaves the file short, even at a row's end."""
        last = keys.row_of({key: rows[key] for key in ("func", "op", "key", "write")}, -1)
        submitted = part.rows["tasks"]
        n_functions = submitted["functions"][submitted["task_index"] == index]
        if file.is_cut or not last["write"] or not n_functions.size:
            return False
        instances = keys.node_keys(index, np.arange(n_functions[0]))
        last_working = np.flatnonzero(~keys.contains(part.idle_functions, instances)).max(
            initial=-1
        )
        ops = part.topo_of(np.arange(part.task.size) == index).ops
        working = keys.node_keys(0, ops["func"], ops["op"])[
            ~np.isin(ops["core_type"], HUB_CORE_TYPES)
        ]
        if working.size and ops["func"][-1] == last_working:
            return bool(keys.node_keys(0, last["func"], last["op"]) >= working.max())
        if last["func"] < last_working:
            return False
        if operations := part.launches[index].operations(last["key"]):
            expected = len(operations.operands)
            return bool(np.count_nonzero(rows["func"] == last["func"]) == expected)
        return not file.ends_open


def _has_other_keys(part: Part, operands: keys.Columns, rows: Array) -> Array:
    """Returns for each task whether the file has a function that the log shows it not to have."""
    functions, submitted = part.rows["functions"], part.rows["tasks"]
    firsts = np.flatnonzero(keys.differs_from_previous(operands["task_index"], operands["func"]))
    task_indices, funcs = operands["task_index"][firsts], operands["func"][firsts]
    logged = keys.look_up(
        keys.instance_keys(functions), functions["key"], keys.node_keys(task_indices, funcs)
    )
    counts = keys.look_up(
        submitted["task_index"], submitted["functions"], task_indices, missing=2**31
    )
    differs = ((logged >= 0) & (logged != rows["key"][firsts])) | (funcs >= counts)
    return part.marking(task_indices[differs])


def _has_other_operations(part: Part, operands: keys.Columns) -> Array:
    """Returns for each task whether dyn_topo.txt lacks an operation, and so perhaps its edges."""
    ran, listed = (keys.instance_keys(table) + table["op"] for table in (part.topo.ops, operands))
    return part.marking(operands["task_index"][~keys.contains(ran, listed)])
