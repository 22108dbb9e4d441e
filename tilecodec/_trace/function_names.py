"""Names the functions of a table's rows."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from tilecodec._arrays import Array
from tilecodec._trace import keys

_TASK = ("stream", "launch", "task")
_COLUMNS = (*_TASK, "func", "key")


def _numbered_runs(table: keys.Columns, columns: tuple[str, ...]) -> tuple[Array, Array]:
    """The first row of each run of equal values in these columns, and the run of each row."""
    starts = keys.starts_of_runs(*(table[key] for key in columns))
    return np.stack([table[key][starts] for key in columns], axis=1), np.cumsum(starts) - 1


@dataclass
class FunctionNames:
    """`instances` are rows of the table `functions`, and `names` is by stream, launch and key."""

    instances: list[keys.Columns] = field(default_factory=list)
    names: dict[tuple[int, int, int], str] = field(default_factory=dict)

    def add(self, stream: int, functions: Array) -> None:
        columns = {key: functions[key].copy() for key in _COLUMNS[1:]}
        self.instances.append({"stream": np.full(functions.size, stream, np.int32), **columns})

    def _functions(self) -> keys.Columns:
        if len(self.instances) == 1:
            return self.instances[0]
        none = np.zeros(0, np.int32)
        return {
            key: np.concatenate([none, *(own[key] for own in self.instances)]) for key in _COLUMNS
        }

    def _keys(self, table: keys.Columns, column: str) -> Array:
        functions = self._functions()
        (known, known_run), (wanted, run) = (
            _numbered_runs(own, _TASK) for own in (functions, table)
        )
        tasks = np.unique(np.concatenate([known, wanted]), axis=0, return_inverse=True)[1].reshape(
            -1
        )
        instances = keys.joined(tasks[known_run], functions["func"])
        found = keys.look_up(
            instances, functions["key"], keys.joined(tasks[len(known) + run], table[column])
        )
        return np.where(table["task"] < 0, -1, found)

    def of(self, table: keys.Columns, column: str) -> tuple[Array, list[str]]:
        """For the instances in that column, indices into a list of names; "" is for no name."""
        own_keys = table["key"] if "key" in table else self._keys(table, column)
        firsts, run = _numbered_runs({**table, "key": own_keys}, ("stream", "launch", "key"))
        kinds, kind_of = np.unique(firsts, axis=0, return_inverse=True)
        numbers = {"": 0}
        names = (self.names.get(tuple(kind), "") for kind in kinds.tolist())
        of_kinds = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
        return of_kinds[kind_of.reshape(-1)[run]], list(numbers)

    def carried_on(self, stream: int, closed: list[int]) -> FunctionNames:
        """What a stream's next batch can still refer to: the last task of each open launch."""
        functions = self._functions()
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
