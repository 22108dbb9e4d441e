"""The unit of work: whole tasks, each with its launch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import TypeVar

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._once import once
from tilecodec._run.completeness import Completeness
from tilecodec._run.inferred_losses import InferredLoss
from tilecodec._run.launch import Launch
from tilecodec._run.side_files.task_file import places_of
from tilecodec._run.side_files.topo import NO_TOPOLOGY, Topology, functions_in
from tilecodec._trace import keys
from tilecodec._trace.cutter import split_at_task
from tilecodec._trace.function_names import FunctionNames
from tilecodec._trace.row_types import PerTask
from tilecodec._trace.rows import Tables, concatenate
from tilecodec._trace.schema import COLUMNS
from tilecodec._trace.table import TraceTable
from tilecodec._trace.task_rows import TaskRows
from tilecodec.programs._model import HUB_CORE_TYPES

T = TypeVar("T")

#: How many rows of the files beside the log one part should have.
ROWS_AT_ONCE = 1 << 15
_OPERANDS_OF_AN_OPERATION = 4


class Part(TaskRows):
    """Whole tasks, each with its launch. `launches` has one for each task index."""

    def __init__(self, rows: Tables, stream: int, launches: Mapping[int, Launch]) -> None:
        super().__init__(rows)
        self.stream, self._given, self._by_number = stream, rows, launches
        self.launches = [launches[number] for number in self.launch.tolist()]

    def place(self, task_index: int) -> tuple[int, int, int]:
        """Returns the stream, the launch and the task that a task index stands for."""
        return self.stream, int(self.launch[task_index]), int(self.task[task_index])

    def functions_by_launch(self, table: keys.Columns) -> tuple[list[tuple[Launch, int]], Array]:
        """Returns the functions that some rows are in, and for each row the index of its function.

        A function is given as a launch and its key in that launch's program. All its instances
        count as one.
        """
        begun, instances = self.rows["functions"], keys.instance_keys(table)
        is_first = keys.differs_from_previous(instances)
        tasks = table["task_index"][is_first]
        function_keys = keys.look_up(keys.instance_keys(begun), begun["key"], instances[is_first])
        joined = keys.joined(self.launch[tasks], function_keys)
        _, firsts, function_of = np.unique(joined, return_index=True, return_inverse=True)
        examples = zip(tasks[firsts].tolist(), function_keys[firsts].tolist(), strict=True)
        functions = [(self.launches[task], key) for task, key in examples]
        return functions, function_of[np.cumsum(is_first) - 1]

    def functions_by_kernel(self, table: keys.Columns) -> tuple[list[tuple[Launch, int]], Array]:
        """Returns the same as `functions_by_launch`, but with one launch for all of a kernel."""
        functions, function_of = self.functions_by_launch(table)
        numbers: dict[object, int] = {}
        merged = [
            numbers.setdefault((launch.kernel, key), len(numbers)) for launch, key in functions
        ]
        examples = dict(zip(merged, functions, strict=True))
        return list(examples.values()), np.array(merged, np.int64)[function_of]

    def per_function(
        self, derive: Callable[[Launch, int], T], table: keys.Columns
    ) -> tuple[list[T], Array]:
        """Returns `Launch.per_function` of each function that some rows are in, and for each row
        the index of its result."""
        functions, function_of = self.functions_by_launch(table)
        return [launch.per_function(derive, key) for launch, key in functions], function_of

    def expression_spans(self, instances: Array) -> tuple[Array, Array]:
        """Returns where each function instance's rows of `expression_values` start, and how many
        the log has."""
        tables = self.rows["expression_tables"]
        logged, counts = keys.instance_keys(tables), tables["values_seen"].astype(np.int64)
        starts = keys.look_up(logged, starts_of_spans(counts), instances, missing=0)
        return starts, keys.look_up(logged, counts, instances, missing=0)

    @once
    def function_names(self) -> FunctionNames:
        names = {
            (self.stream, number, key): name
            for number in keys.distinct(self.launch).tolist()
            for key, name in self._by_number[number].logged.names.items()
        }
        return FunctionNames([self.rows["functions"]], names)

    def trace_table(self, name: str, columns: keys.Columns, named_as: str) -> TraceTable:
        """Returns these columns as rows of a trace table. A column of names has indices into the
        names of the part's table `named_as`."""
        typed = {
            key: np.ascontiguousarray(columns[key], dtype) for key, dtype in COLUMNS[name].items()
        }
        streams = np.full(len(next(iter(typed.values()))), self.stream, np.int32)
        names = self.rows[named_as].names, self.function_names
        return TraceTable(name, {"stream": streams, **typed}, *names)

    @property
    def is_from_dumps(self) -> bool:
        return any(launch.logged.is_from_dumps for launch in self.launches[:1])

    @once
    def topo(self) -> Topology:
        """What dyn_topo.txt has of these tasks, with a column `task_index`."""
        return self.topo_of(np.ones(self.task.size, bool))

    def topo_of(self, wanted: Array) -> Topology:
        file = next(filter(None, (launch.topo for launch in self.launches)), None)
        if file is None:
            return NO_TOPOLOGY
        dumped_launches, cut_tasks = np.array(
            [(launch.dumped_launch, launch.cut_task) for launch in self.launches], np.int64
        ).T
        return file.of_tasks(
            np.where(wanted & (self.task != cut_tasks), dumped_launches, -1), self.task
        )

    @once
    def completeness(self) -> Completeness:
        is_silent = PerTask(np.array([launch.is_silent for launch in self.launches], bool))
        has_ended = PerTask(np.array([launch.logged.ended for launch in self.launches], bool))
        return Completeness(self.rows, self.task.size, self.topo, is_silent, has_ended)

    def with_replay_losses(self, losses: Mapping[int, InferredLoss]) -> Part:
        """Returns the same part, with these losses counted too. They are by task index."""
        if not losses:
            return self
        part = copy(self)
        vars(part)["completeness"] = replace(self.completeness, replay_losses=losses)
        return part

    def with_replayed_functions(self) -> Part:
        """Returns the part with functions for its tasks from the cache, which log none. Such a task
        gets those of the task in dyn_topo.txt that has its number and size. The rows must have
        `device_tasks`."""
        ops, functions, sized = self.topo.ops, self.rows["functions"], self.rows["device_tasks"]
        is_work = ~np.isin(ops["core_type"], HUB_CORE_TYPES)
        sizes = np.bincount(ops["task_index"][is_work], minlength=self.task.size)
        fitting = sized.take(sized["cached"] & (sized["operations"] == sizes[sized["task_index"]]))
        rows = (self.having(fitting) & ~self.having(functions))[ops["task_index"]]
        if not rows.any():
            return self
        ops = {key: column[rows] for key, column in ops.items()}
        more = functions_in(ops, self.stream, self.launch[ops["task_index"]])
        both = concatenate([{"functions": functions}, {"functions": more}])
        return Part({**self._given, **both}, self.stream, self._by_number)


def _rows_to_come(
    functions: TraceTable, places: Array, launches: Mapping[int, Launch], with_operands: bool
) -> Array:
    """Returns how many rows the files beside the log will add to each task. A place joins a launch
    and a task."""
    of_places = [launches[number] for number in (places >> 32).tolist()]
    dumped = places_of(
        np.array([launch.dumped_launch for launch in of_places], np.int64), places & 0xFFFFFFFF
    )
    dumps, sizes = of_places[0].dumps, np.zeros(places.size, np.int64)
    if dumps.topo:
        sizes = dumps.topo.rows.sizes(dumped)
    if with_operands and dumps.operand_file:
        return np.maximum(sizes, dumps.operand_file.rows.sizes(dumped))
    if with_operands and any(launch.program for launch in of_places):
        pairs = keys.joined(functions["launch"], functions["key"])
        distinct, function_of = np.unique(pairs, return_inverse=True)
        described = (
            launches[pair >> 32].operations(pair & 0xFFFFFFFF) for pair in distinct.tolist()
        )
        counts = np.array([len(operations or ()) for operations in described])
        owners = np.searchsorted(places, keys.joined(functions["launch"], functions["task"]))
        return _OPERANDS_OF_AN_OPERATION * np.bincount(owners, counts[function_of]).astype(np.int64)
    return sizes


def in_pieces(
    parts: Iterable[Tables], launches: Mapping[int, Launch], with_operands: bool
) -> Iterator[Tables]:
    """Yields the parts, split further where the files beside the log would make one too large. A
    host's log has one line for a function of which the dumps have thousands."""
    for rows in parts:
        functions = rows["functions"]
        places = keys.distinct(keys.joined(functions["launch"], functions["task"]))
        if places.size > 1:
            sizes = _rows_to_come(functions, places, launches, with_operands)
            for group in list(keys.groups_of_size(sizes, ROWS_AT_ONCE))[1:]:
                piece, rows = split_at_task(rows, *divmod(int(places[group.start]), 2**32))
                yield piece
        yield rows
