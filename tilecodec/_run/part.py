"""The unit of work: whole tasks, each with its launch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._once import once
from tilecodec._run.hidden_gaps import HiddenGap, hidden_gaps
from tilecodec._run.launch import Launch
from tilecodec._run.side_files.task_file import places_of
from tilecodec._run.side_files.topo import NO_TOPOLOGY, Topology, functions_in
from tilecodec._trace import keys
from tilecodec._trace.cutter import split_at_task
from tilecodec._trace.function_names import FunctionNames
from tilecodec._trace.rows import Tables, concatenate
from tilecodec._trace.schema import COLUMNS
from tilecodec._trace.table import TraceTable
from tilecodec._trace.task_rows import TaskRows
from tilecodec.programs._model import HUB_CORE_TYPES

#: Of the files beside the log, for one part.
ROWS_AT_ONCE = 1 << 15
_OPERANDS_OF_AN_OPERATION = 4


class Part(TaskRows):
    """Whole tasks, each with its launch."""

    def __init__(self, rows: Tables, stream: int, launches: Mapping[int, Launch]) -> None:
        super().__init__(rows)
        self.stream, self._given, self._by_number = stream, rows, launches
        self.launches = [launches[number] for number in self.launch.tolist()]

    def place(self, task_index: int) -> tuple[int, int, int]:
        """The stream, the launch and the task."""
        return self.stream, int(self.launch[task_index]), int(self.task[task_index])

    def kinds_of(self, table: keys.Columns) -> tuple[list[tuple[Launch, int]], Array]:
        """The distinct launches and function keys of some rows, and the number of each row's."""
        functions, instances = self.rows["functions"], keys.instance_keys(table)
        is_first = keys.starts_of_runs(instances)
        owners = table["task_index"][is_first]
        own_keys = keys.look_up(
            keys.instance_keys(functions), functions["key"], instances[is_first]
        )
        kinds = keys.joined(self.launch[owners], own_keys)
        _, firsts, kind_of = np.unique(kinds, return_index=True, return_inverse=True)
        examples = zip(owners[firsts].tolist(), own_keys[firsts].tolist(), strict=True)
        distinct = [(self.launches[index], key) for index, key in examples]
        return distinct, kind_of[np.cumsum(is_first) - 1]

    def functions_of(self, table: keys.Columns) -> tuple[list[tuple[Launch, int]], Array]:
        """Does what `kinds_of` does, but one launch stands for all that have the same kernel."""
        kinds, kind_of = self.kinds_of(table)
        numbers: dict[object, int] = {}
        of_kinds = [numbers.setdefault((it.kernel, key), len(numbers)) for it, key in kinds]
        examples = dict(zip(of_kinds, kinds, strict=True))
        return list(examples.values()), np.array(of_kinds, np.int64)[kind_of]

    def expression_spans(self, instances: Array) -> tuple[Array, Array]:
        """Each one's first row of `expression_values`, and how many of its values the log has."""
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
        typed = {key: np.ascontiguousarray(columns[key], it) for key, it in COLUMNS[name].items()}
        streams = np.full(len(next(iter(typed.values()))), self.stream, np.int32)
        names = self.rows[named_as].names, self.function_names
        return TraceTable(name, {"stream": streams, **typed}, *names)

    @once
    def has_whole_graph(self) -> Array:
        """For each row of `functions`, whether the log has its task graph uncut."""
        graphs = self.rows["graphs"]
        whole = keys.instance_keys(graphs)[graphs["complete"]]
        return keys.contains(whole, keys.instance_keys(self.rows["functions"]))

    @property
    def is_from_dumps(self) -> bool:
        return any(launch.logged.is_from_dumps for launch in self.launches[:1])

    @property
    def is_silent(self) -> Array:
        return np.array([launch.is_silent for launch in self.launches], bool)

    @once
    def topo(self) -> Topology:
        """What their dyn_topo.txt has of them, with `task_index`."""
        return self.topo_of(np.ones(self.task.size, bool))

    def topo_of(self, wanted: Array) -> Topology:
        file = next(filter(None, (launch.topo for launch in self.launches)), None)
        if file is None:
            return NO_TOPOLOGY
        runs, cut_tasks = np.array([(own.run, own.cut_task) for own in self.launches], np.int64).T
        return file.of_tasks(np.where(wanted & (self.task != cut_tasks), runs, -1), self.task)

    @property
    def has_ended(self) -> Array:
        """For each task, whether the log goes on to its launch's end."""
        return np.array([launch.logged.ended for launch in self.launches], bool)

    @once
    def hidden_gaps(self) -> dict[int, HiddenGap]:
        """By task index. A question that finds more adds them."""
        logs_edges = ~self.lacks_edge_records & (self.topo.dialect != "0.2")
        return hidden_gaps(self, self.topo, logs_edges, self.has_ended)

    def with_replayed_functions(self) -> Part:
        """A task from the cache logs no functions. It gets those of dyn_topo.txt, if that has a
        task of its number and size. The rows must have `device_tasks`."""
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

    @property
    def lacks_edge_records(self) -> Array:
        """For each task, whether only its task graphs have all its stitched edges."""
        is_vague = self.having(self.rows["vague_edges"])
        lacking: Array = self.is_silent | is_vague | ~self.having(self.rows["functions"])
        return lacking


def _rows_to_come(
    functions: TraceTable, places: Array, launches: Mapping[int, Launch], with_operands: bool
) -> Array:
    """For each place, how many rows the files beside the log will add to its task."""
    own = [launches[number] for number in (places >> 32).tolist()]
    dumped = places_of(np.array([launch.run for launch in own], np.int64), places & 0xFFFFFFFF)
    dumps, sizes = own[0].dumps, np.zeros(places.size, np.int64)
    if dumps.topo:
        sizes = dumps.topo.rows.sizes(dumped)
    if with_operands and dumps.operand_file:
        return np.maximum(sizes, dumps.operand_file.rows.sizes(dumped))
    if with_operands and any(launch.program for launch in own):
        pairs = keys.joined(functions["launch"], functions["key"])
        kinds, kind_of = np.unique(pairs, return_inverse=True)
        described = (launches[kind >> 32].operations(kind & 0xFFFFFFFF) for kind in kinds.tolist())
        counts = np.array([len(operations or ()) for operations in described])
        owners = np.searchsorted(places, keys.joined(functions["launch"], functions["task"]))
        return _OPERANDS_OF_AN_OPERATION * np.bincount(owners, counts[kind_of]).astype(np.int64)
    return sizes


def in_pieces(
    parts: Iterable[Tables], launches: Mapping[int, Launch], with_operands: bool
) -> Iterator[Tables]:
    """Splits them further where needed. A host's log has one line for a function of which the
    dumps have thousands."""
    for rows in parts:
        functions = rows["functions"]
        places = keys.distinct(keys.joined(functions["launch"], functions["task"]))
        if places.size > 1:
            sizes = _rows_to_come(functions, places, launches, with_operands)
            for group in list(keys.groups_of_size(sizes, ROWS_AT_ONCE))[1:]:
                piece, rows = split_at_task(rows, *divmod(int(places[group.start]), 2**32))
                yield piece
        yield rows
