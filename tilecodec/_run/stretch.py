"""What every question is asked of: whole launches, and their tasks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tilecodec._arrays import Array
from tilecodec._log.rows import Numbers, Selection, Tables, by_launch, concatenate
from tilecodec._run.launch import LAUNCH_TABLES, Launch, Outline, decide
from tilecodec._run.launch_files import FileCache
from tilecodec._run.side_files import NO_TOPOLOGY, Topology, rows_of_tasks
from tilecodec._run.tasks import TaskRows


class Tasks(TaskRows):
    """Whole tasks, each with its launch."""

    def __init__(self, rows: Tables, stream: int, launches: Mapping[int, Launch]) -> None:
        super().__init__(rows)
        self.stream = stream
        self.launches = [launches[number] for number in self.launch.tolist()]

    def place(self, task_index: int) -> tuple[int, int, int]:
        """The stream, the launch and the task."""
        return self.stream, int(self.launch[task_index]), int(self.task[task_index])

    @property
    def is_release_02(self) -> Array:
        return np.array([launch.is_release_02 for launch in self.launches], bool)

    @cached_property
    def topo(self) -> Topology:
        """What their dyn_topo.txt has of them, with `task_index`."""
        used = (launch.files._runs.topo for launch in self.launches if launch.files._runs)
        runs = np.array([launch.files._run for launch in self.launches], np.int64)
        return rows_of_tasks(next(used, NO_TOPOLOGY), runs, self.task)


@dataclass
class Stretch:
    """Whole launches of one stream and one folder: many small ones in one part, or a large one in
    many. A part has whole tasks, and may be on disk until it is asked for."""

    stream: int
    outlines: list[Outline]
    parts: Sequence[Tables]
    cache: FileCache

    @cached_property
    def launches(self) -> dict[int, Launch]:
        return decide(self.outlines, partial(self.rows, LAUNCH_TABLES), self.cache)

    def rows(self, tables: Sequence[str] | None = None, **wanted: Numbers) -> Iterator[Tables]:
        return map(Selection(tables or self.parts[0], (), **wanted).of, self.parts)

    def tasks(self, tables: Sequence[str] | None = None, **wanted: Numbers) -> Iterator[Tasks]:
        launches = self.launches
        return (Tasks(rows, self.stream, launches) for rows in self.rows(tables, **wanted))

    def task(self, launch: int, task: int, tables: Sequence[str]) -> Tasks:
        rows = concatenate(list(self.rows(tables, launch=launch, task=task)))
        return Tasks(rows, self.stream, self.launches)

    def split(self) -> Iterator[Stretch]:
        """A stretch for each launch."""
        if len(self.outlines) == 1:
            yield self
            return
        ranges = [(outline.launch, outline.launch) for outline in self.outlines]
        for outline, rows in zip(self.outlines, by_launch(self.parts[0], ranges), strict=True):
            yield replace(self, outlines=[outline], parts=[rows])
