"""The rows of whole tasks. Small tasks travel together, so that Python does not pay for each."""

from __future__ import annotations

import numpy as np

from tilecodec._arrays import Array
from tilecodec._once import once
from tilecodec._trace import keys
from tilecodec._trace.rows import Tables, stacked
from tilecodec._trace.table import TraceTable, with_columns

#: The `outcome` of an access that is a fill.
FILL = -1
_NO_ROWS = np.zeros(0, np.int64)
_ACCESS_COLUMNS = ("task_index", "slot", "cell", "type", "tag", "func", "op")


def _places(table: TraceTable) -> tuple[Array, Array]:
    """The launch and the task of each run of rows, and its length."""
    launch, task = table["launch"], table["task"]
    starts = np.flatnonzero(keys.starts_of_runs(launch, task))
    places = keys.joined(launch[starts], task[starts] + np.uint32(1))
    return places, np.append(starts[1:], [task.size]) - starts


class TaskRows:
    """Numbers the tasks from 0, in a column `task_index` of each table that has a task. `launch`
    and `task` say what each index stands for."""

    def __init__(self, rows: Tables) -> None:
        tables = {name: table for name, table in rows.items() if "task" in table}
        runs = {name: _places(table) for name, table in tables.items() if table.n_rows}
        found = keys.distinct(np.concatenate([_NO_ROWS, *(places for places, _ in runs.values())]))
        self.launch, self.task = found >> 32, (found & 0xFFFFFFFF) - 1
        self.rows = dict(rows)
        for name, table in tables.items():
            indices = _NO_ROWS
            if name in runs:
                places, lengths = runs[name]
                indices = found.searchsorted(places).repeat(lengths)
            self.rows[name] = with_columns(table, task_index=indices)
        if edges := self.rows.get("edges"):  # one revision does not log every producer's function
            self.rows["edges"] = edges.take(edges["src_func"] >= 0)
            self.rows["vague_edges"] = edges.take(edges["src_func"] < 0)

    def having(self, table: keys.Columns) -> Array:
        """For each task, whether the table has a row of it."""
        found = np.zeros(self.task.size, bool)
        found[table["task_index"]] = True
        return found

    @once
    def idle_functions(self) -> Array:
        """The instances without an operation, as where nothing uses a loop's result. PyPTO's dumps
        have no row of those."""
        graphs = self.rows["graphs"]
        is_idle = graphs["complete"] & (graphs["ops_seen"] == 0)
        return keys.distinct(keys.instance_keys(graphs)[is_idle])

    @property
    def working_functions(self) -> TraceTable:
        functions = self.rows["functions"]
        return functions.take(~keys.contains(self.idle_functions, keys.instance_keys(functions)))

    @once
    def accesses(self) -> TraceTable:
        """All look-ups, and then all fills. `entries` is how many a fill's list has after it."""
        lookups, fills = self.rows["lookups"], self.rows["fills"]
        outcome = np.concatenate([lookups["outcome"], np.full(fills.n_rows, FILL, np.int16)])
        entries = np.concatenate([np.zeros(lookups.n_rows, np.int16), fills["index"] + np.int16(1)])
        both = stacked("accesses", [lookups, fills], _ACCESS_COLUMNS)
        return with_columns(both, outcome=outcome, entries=entries)
