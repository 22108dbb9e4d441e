"""What every question is asked of: whole launches, and their tasks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tilecodec._arrays import Array
from tilecodec._run.launch import LAUNCH_TABLES, Launch, LoggedLaunch, decide
from tilecodec._run.launch_files import FileCache
from tilecodec._run.side_files.topo import NO_TOPOLOGY, TopoFile, Topology, functions_in
from tilecodec._run.tasks import TaskRows
from tilecodec._run.witnesses import HiddenGap, hidden_gaps
from tilecodec._trace import keys
from tilecodec._trace.function_names import FunctionNames
from tilecodec._trace.rows import Numbers, Selection, Tables, by_launch, concatenate
from tilecodec.programs._model import HUB_CORE_TYPES


def _topo_file(launches: Iterable[Launch]) -> TopoFile | None:
    return next((launch.files._runs.topo for launch in launches if launch.files._runs), None)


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

    @cached_property
    def function_names(self) -> FunctionNames:
        names = {
            (self.stream, number, key): name
            for number in keys.distinct(self.launch).tolist()
            for key, name in self._by_number[number].logged.names.items()
        }
        return FunctionNames([self.rows["functions"]], names)

    @cached_property
    def has_whole_graph(self) -> Array:
        """For each row of `functions`, whether the log has its task graph uncut."""
        graphs = self.rows["graphs"]
        whole = keys.instance_keys(graphs)[graphs["complete"]]
        return keys.contains(whole, keys.instance_keys(self.rows["functions"]))

    @property
    def is_silent(self) -> Array:
        return np.array([launch.is_silent for launch in self.launches], bool)

    @cached_property
    def topo(self) -> Topology:
        """What their dyn_topo.txt has of them, with `task_index`."""
        return self.topo_of(np.ones(self.task.size, bool))

    def topo_of(self, wanted: Array) -> Topology:
        files = [launch.files for launch in self.launches]
        file = _topo_file(self.launches)
        if file is None:
            return NO_TOPOLOGY
        runs, cut_tasks = np.array([(own._run, own._cut_task) for own in files], np.int64).T
        return file.of_tasks(np.where(wanted & (self.task != cut_tasks), runs, -1), self.task)

    @property
    def has_ended(self) -> Array:
        """For each task, whether the log goes on to its launch's end."""
        return np.array([launch.logged.ended for launch in self.launches], bool)

    @cached_property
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


@dataclass
class LaunchGroup:
    """Whole launches of one stream and one folder: many small ones in one part, or a large one in
    many. A part has whole tasks, and may be on disk until it is asked for."""

    stream: int
    logged_launches: list[LoggedLaunch]
    held: Sequence[Tables]
    cache: FileCache

    @cached_property
    def launches(self) -> dict[int, Launch]:
        return decide(self.logged_launches, partial(self.rows, LAUNCH_TABLES), self.cache)

    def rows(self, tables: Sequence[str] | None = None, **wanted: Numbers) -> Iterator[Tables]:
        return map(Selection(tables or self.held[0], (), **wanted).of, self.held)

    def parts(self, tables: Sequence[str] | None = None, **wanted: Numbers) -> Iterator[Part]:
        """`tables` must include `functions`."""
        launches, parts = self.launches, self.rows(tables, **wanted)
        if topo := _topo_file(launches.values()):
            runs = {number: launch.files._run for number, launch in launches.items()}
            parts = (piece for rows in parts for piece in topo.in_pieces(rows, runs))
        return (Part(rows, self.stream, launches) for rows in parts)

    def task(self, launch: int, task: int, tables: Sequence[str]) -> Part:
        rows = concatenate(list(self.rows(tables, launch=launch, task=task)))
        return Part(rows, self.stream, self.launches)

    def split(self) -> Iterator[LaunchGroup]:
        """A stretch for each launch."""
        if len(self.logged_launches) == 1:
            yield self
            return
        ranges = [(logged.launch, logged.launch) for logged in self.logged_launches]
        for logged, rows in zip(self.logged_launches, by_launch(self.held[0], ranges), strict=True):
            yield replace(self, logged_launches=[logged], held=[rows])
