"""Names the functions of a table's rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.rows import grouped
from tilecodec._once import once
from tilecodec._trace import keys

_COLUMNS = ("stream", "launch", "task", "func", "key")


@dataclass
class FunctionNames:
    """Tells the name of the function that a row is in. `instances` are rows of the table
    `functions`, and `names` is by stream, launch and key."""

    instances: list[keys.Columns] = field(default_factory=list)
    names: dict[tuple[int, int, int], str] = field(default_factory=dict)

    def add(self, stream: int, functions: Array) -> None:
        columns = {key: functions[key].copy() for key in _COLUMNS[1:]}
        self.instances.append({"stream": np.full(functions.size, stream, np.int32), **columns})

    @once
    def _functions(self) -> keys.Columns:
        """All instances as one table. Read it only after the last `add`."""
        if len(self.instances) == 1:
            return self.instances[0]
        none = np.zeros(0, np.int32)
        return {
            key: np.concatenate([none, *(table[key] for table in self.instances)])
            for key in _COLUMNS
        }

    def _keys(self, instances: list[Array]) -> Array:
        """Returns the key of each function instance, or -1. An instance is given by its stream,
        launch, task and number."""
        functions = self._functions
        rows = keys.rows_in([functions[key] for key in _COLUMNS[:-1]], instances)
        return np.where(instances[2] < 0, -1, np.append(functions["key"], [-1])[rows])

    def of(self, table: keys.Columns, column: str) -> tuple[Array, list[str]]:
        """Returns an index into a list of names for each row, and that list. `column` has the rows'
        function instances, and "" stands for no name."""
        launches = [table["stream"], table["launch"]]
        instances = (
            [*launches, table["key"]]
            if "key" in table
            else [*launches, table["task"], table[column]]
        )
        starts = np.flatnonzero(keys.differs_from_previous(*instances))
        instances = [column[starts] for column in instances]
        kinds = *instances[:2], instances[2] if "key" in table else self._keys(instances)
        kind_of, firsts = grouped(*kinds)
        numbers = {"": 0}
        named = zip(*(column[firsts].tolist() for column in kinds), strict=True)
        names = (self.names.get(kind, "") for kind in named)
        of_kinds = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
        lengths = np.diff(starts, append=table["stream"].size)
        return np.repeat(of_kinds[kind_of], lengths), list(numbers)

    @staticmethod
    def joined(several: Iterable[FunctionNames]) -> FunctionNames:
        found = FunctionNames()
        for names in several:
            found.instances += names.instances
            found.names |= names.names
        return found

    def carried_on(self, stream: int, closed: list[int]) -> FunctionNames:
        """Returns what a stream's next batch can still refer to: the last task of each launch that
        is not `closed`."""
        functions = self._functions
        launches, tasks = functions["launch"], functions["task"]
        last_tasks = keys.look_up(launches[::-1], tasks[::-1], launches)
        is_kept = (
            (functions["stream"] == stream) & ~np.isin(launches, closed) & (tasks == last_tasks)
        )
        gone = set(closed)
        names = {
            at: name for at, name in self.names.items() if at[0] == stream and at[1] not in gone
        }
        return FunctionNames([{key: column[is_kept] for key, column in functions.items()}], names)
