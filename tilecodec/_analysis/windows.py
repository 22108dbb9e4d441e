"""Regroups a stream's batches into whole tasks, so that only unfinished tasks stay in memory."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tilecodec._binding import Array
from tilecodec._trace import keys
from tilecodec._trace.schema import CHILDREN, RowFilter, Tables, concatenate, select
from tilecodec._trace.table import TraceTable, positions

_ENDED = (2**31, 2**62)


class Windows:
    """A task is whole once a later one has begun, because its graphs follow its submission."""

    def __init__(self) -> None:
        self._waiting: list[Tables] = []
        # launch: (its latest task, the position at which that began)
        self._current: dict[int, tuple[int, int]] = {}

    def _is_whole(self, table: TraceTable) -> Array:
        launches = np.array(list(self._current), np.int64)
        task, start = (
            keys.look_up(launches, values, table["launch"], -1)
            for values in np.array(list(self._current.values())).T
        )
        earlier: Array = positions(table) <= start
        return earlier & (table["task"] != task) if "task" in table else earlier

    def add(self, tables: Tables) -> Iterator[tuple[int, Tables]]:
        """Gives the rows of the tasks that are now whole, a launch at a time."""
        self._waiting.append(tables)
        before = dict(self._current)
        for table in (tables["functions"], tables["tasks"]):
            firsts = table.take(keys.starts_of_runs(table["launch"], table["task"]))
            for launch, task, start in np.stack(
                [firsts["launch"], firsts["task"], positions(firsts)], 1
            ).tolist():
                if task > self._current.get(launch, (-1, 0))[0]:
                    self._current[launch] = task, start
        self._current.update(dict.fromkeys(tables["launch_ends"]["launch"].tolist(), _ENDED))
        if self._current == before:  # so a task that spans many batches is joined only once
            return iter(())
        rows = concatenate(self._waiting)
        masks = {
            name: self._is_whole(table) for name, table in rows.items() if name not in CHILDREN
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
