"""The rows of whole tasks. Small tasks travel together, so that Python does not pay for each."""

from __future__ import annotations

import numpy as np

from tilecodec._arrays import Array
from tilecodec._once import once
from tilecodec._trace import keys
from tilecodec._trace.row_types import PerTask
from tilecodec._trace.rows import Tables, stacked
from tilecodec._trace.table import TraceTable, with_columns

#: The `outcome` of an access that is a fill.
FILL = -1
_NO_ROWS = np.zeros(0, np.int64)
_ACCESS_COLUMNS = ("task_index", "slot", "cell", "type", "tag", "func", "op")


def _places(table: TraceTable) -> tuple[Array, Array]:
    """Returns a key for the launch and task of each stretch of rows that share those, and the
    length of each stretch."""
    launch, task = table["launch"], table["task"]
    starts = np.flatnonzero(keys.differs_from_previous(launch, task))
    places = keys.joined(launch[starts], task[starts] + np.uint32(1))
    return places, np.append(starts[1:], [task.size]) - starts


def tasks_with(task_indices: Array | list[int], n_tasks: int) -> PerTask:
    """Returns a mask over `n_tasks` tasks, in which those with these indices are True."""
    mask = np.zeros(n_tasks, bool)
    mask[task_indices] = True
    return PerTask(mask)


class TaskRows:
    """The rows of some whole tasks. The tasks are numbered from 0, in a column `task_index` of each
    table that has a task. `launch` and `task` say what each index stands for."""

    def __init__(self, rows: Tables) -> None:
        tables = {name: table for name, table in rows.items() if "task" in table}
        spans = {name: _places(table) for name, table in tables.items() if table.n_rows}
        found = keys.distinct(np.concatenate([_NO_ROWS, *(places for places, _ in spans.values())]))
        self.launch, self.task = found >> 32, (found & 0xFFFFFFFF) - 1
        self.rows = dict(rows)
        for name, table in tables.items():
            indices = _NO_ROWS
            if name in spans:
                places, lengths = spans[name]
                indices = found.searchsorted(places).repeat(lengths)
            self.rows[name] = with_columns(table, task_index=indices)
        if edges := self.rows.get("edges"):  # one revision does not log every producer's function
            self.rows["edges"] = edges.take(edges["src_func"] >= 0)
            self.rows["vague_edges"] = edges.take(edges["src_func"] < 0)

    def having(self, table: keys.Columns) -> PerTask:
        """Returns for each task whether the table has a row of it."""
        return self.marking(table["task_index"])

    def marking(self, task_indices: Array) -> PerTask:
        """Returns a mask in which the tasks with these indices are True."""
        return tasks_with(task_indices, self.task.size)

    @once
    def idle_functions(self) -> Array:
        """The keys of the function instances that have no operation, as where nothing uses a loop's
        result. PyPTO's dumps have no row of those."""
        graphs = self.rows["graphs"]
        is_idle = graphs["complete"] & (graphs["ops_seen"] == 0)
        return keys.distinct(keys.instance_keys(graphs)[is_idle])

    @property
    def working_functions(self) -> TraceTable:
        functions = self.rows["functions"]
        return functions.take(~keys.contains(self.idle_functions, keys.instance_keys(functions)))

    @once
    def accesses(self) -> TraceTable:
        """All look-ups, and then all fills. For a fill, `entries` is the length of its cell's list
        after it."""
        lookups, fills = self.rows["lookups"], self.rows["fills"]
        outcome = np.concatenate([lookups["outcome"], np.full(fills.n_rows, FILL, np.int16)])
        entries = np.concatenate([np.zeros(lookups.n_rows, np.int16), fills["index"] + np.int16(1)])
        both = stacked("accesses", [lookups, fills], _ACCESS_COLUMNS)
        return with_columns(both, outcome=outcome, entries=entries)
