"""Regroups a stream's batches into whole tasks, so that only unfinished tasks stay in memory."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tilecodec._binding import Array
from tilecodec._trace import keys
from tilecodec._trace.schema import CHILDREN, RowFilter, Tables, concatenate, select
from tilecodec._trace.table import TraceTable

_ENDED = 2**31


class Windows:
    """A task is whole once a later one has begun, because its graphs follow its submission."""

    def __init__(self) -> None:
        self._waiting: list[Tables] = []
        self._current_task: dict[int, int] = {}

    def _is_whole(self, table: TraceTable) -> Array:
        launches, current = (
            np.array(list(values), np.int64)
            for values in (self._current_task, self._current_task.values())
        )
        reached = keys.look_up(launches, current, table["launch"], -1)
        return np.greater(reached, np.maximum(table["task"], 0) if "task" in table else 0)

    def add(self, tables: Tables) -> Iterator[tuple[int, Tables]]:
        """Gives the rows of the tasks that are now whole, a launch at a time."""
        self._waiting.append(tables)
        before = dict(self._current_task)
        for table in (tables["functions"], tables["tasks"]):
            firsts = keys.starts_of_runs(table["launch"], table["task"])
            for launch, task in zip(
                table["launch"][firsts].tolist(), table["task"][firsts].tolist(), strict=True
            ):
                self._current_task[launch] = max(task, self._current_task.get(launch, 0))
        self._current_task.update(dict.fromkeys(tables["launch_ends"]["launch"].tolist(), _ENDED))
        if self._current_task == before:  # so a task that spans many batches is joined only once
            return iter(())
        rows = concatenate(self._waiting)
        masks = {name: self._is_whole(table) for name, table in rows.items() if name not in CHILDREN
        }
        self._waiting = [select(rows, lambda table: ~masks[table.name])]
        return by_launch(select(rows, lambda table: masks[table.name]))

    def finish(self) -> Iterator[tuple[int, Tables]]:
        return by_launch(concatenate(self._waiting))


def by_launch(rows: Tables) -> Iterator[tuple[int, Tables]]:
    columns = (table["launch"] for table in rows.values() if "launch" in table)
    launches = sorted(
        {launch for column in columns for launch in column[keys.starts_of_runs(column)].tolist()}
    )
    for launch in launches:
        yield launch, rows if len(launches) == 1 else select(rows, RowFilter(launch=launch))
