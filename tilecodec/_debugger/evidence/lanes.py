"""Which tasks can run at the same time, as iterations of a parallel loop."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tilecodec._native.log import NAMES
from tilecodec._run.group import LaunchGroup
from tilecodec._trace import keys
from tilecodec._trace.rows import concatenate
from tilecodec._trace.table import TraceTable, positions

_START, _END = (NAMES["cause"].index(name) for name in ("iteration_start", "iteration_end"))


class Lane(NamedTuple):
    """The iteration of a parallel loop that a task is in, and the workspace that it has.

    A launch that only builds the cache logs no lanes. There they are `inferred` from the ends of
    its tasks, and `keys` are those of the iteration's functions.
    """

    loop: int
    iteration: int
    workspace: int
    inferred: bool = False
    keys: frozenset[int] = frozenset()

    def runs_beside(self, other: Lane) -> bool:
        """Returns whether tasks of the two lanes can run at the same time."""
        differs = self.iteration != other.iteration and self.workspace != other.workspace
        return self.loop == other.loop and differs


def _iterations(marks: TraceTable, functions: TraceTable) -> dict[int, Lane]:
    """Returns the lane of each task of one launch, from the `marks` at which iterations start and
    end. Iterations are of one loop until a task stands between two."""
    starts = functions.take(keys.first_rows(functions["task"]))
    mark_of = np.searchsorted(positions(marks), positions(starts)) - 1
    is_inside = (mark_of >= 0) & (marks["cause"][mark_of] == _START)
    loops = np.cumsum(~is_inside) + 1
    inside = starts["task"][is_inside].tolist()
    iterations = dict(zip(inside, mark_of[is_inside].tolist(), strict=True))
    used = defaultdict(set)
    for task, key in keys.distinct_rows(functions, "task", "key"):
        used[iterations.get(task)].add(key)
    return {
        task: Lane(loop, mark, mark, True, frozenset(used[mark]))
        for (task, mark), loop in zip(iterations.items(), loops[is_inside].tolist(), strict=True)
    }


class Lanes:
    """The lanes of a group's tasks. `of` has them by launch and task. The `lost` tasks are in a
    parallel loop too, but the log lacks their lane although it has others."""

    def __init__(self, group: LaunchGroup) -> None:
        rows = concatenate(list(group.rows(["lanes", "task_endings"])))
        lanes, endings = rows["lanes"], rows["task_endings"]
        columns = ("launch", "task", "loop", "iteration", "workspace")
        parallel = keys.distinct_rows(lanes.take(lanes["loop"] != 0), *columns)
        self.of = {
            (launch, task): Lane(loop, iteration, workspace)
            for launch, task, loop, iteration, workspace in parallel
        }
        self.lost: list[tuple[int, int]] = []
        marks = endings.take(np.isin(endings["cause"], (_START, _END)))
        if not marks.n_rows:
            return
        functions = concatenate(list(group.rows(["functions"])))["functions"]
        taken = set(keys.distinct_rows(lanes, "launch", "task"))
        scheduled = {launch for launch, _ in taken}
        for launch in keys.distinct(marks["launch"]).tolist():
            of_launch = marks.take(marks["launch"] == launch)
            inferred = _iterations(of_launch, functions.take(functions["launch"] == launch))
            if launch in scheduled:
                self.lost += ((launch, task) for task in inferred if (launch, task) not in taken)
            else:
                self.of |= {(launch, task): lane for task, lane in inferred.items()}
