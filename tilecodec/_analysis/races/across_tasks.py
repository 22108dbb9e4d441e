"""Judges the tasks of parallel loops against each other. Nothing orders those."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._analysis import evidence
from tilecodec._analysis.races import describing
from tilecodec._analysis.races.lanes import Lane, Lanes
from tilecodec._analysis.races.origins import Origins
from tilecodec._analysis.races.parties import Parties, Party
from tilecodec._analysis.races.roles import UNSURE, Roles
from tilecodec._analysis.races.touches import WORKSPACE, Touches
from tilecodec._analysis.results import CheckResult, Remark
from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._native.analysis import ATOMIC, AXIS_COLUMNS, Boxes

#: For one loop. Every two iterations can overlap, so their number is quadratic.
MAX_PAIRS = 20_000
_KEPT = ("func", "op", "write", "base", "size", "rank")
_NO_LANE = Lane(0, 0, 0)

#: Goes through the same operands again, in the same groups.
Again = Callable[[], Iterable[tuple[Touches, Origins]]]


class _Part(NamedTuple):
    """Copies of some rows of one `Touches`, with the `row` that each was."""

    operands: dict[str, Array]
    axes: dict[str, Array]


def _shared_rows(touches: Touches, lanes: list[Lane]) -> Array:
    operands, tasks = touches.operands, touches.tasks
    owners = operands["task_index"]
    is_parallel, is_inferred = np.array([(lane.loop != 0, lane.inferred) for lane in lanes]).T
    # A buffer's number means nothing in another task.
    is_shared = is_parallel[owners] & (operands["base"] >= 0)
    # A lane has its own workspace, and one write of each function shows it if that is not so.
    is_private = operands["location"] == WORKSPACE
    writes = np.flatnonzero(is_private & operands["write"])
    is_private[writes[keys.starts_of_runs(owners[writes], operands["func"][writes])]] = False
    rows = np.flatnonzero(is_shared & ~is_private)
    if is_inferred.any():
        arguments = touches.arguments
        addresses = np.append(arguments["address"].astype(np.int64), operands["base"][rows])
        launches = np.append(arguments["launch"], tasks.launch[owners[rows]])
        places = keys.joined(launches, keys.numbered(addresses))
        is_argument = keys.contains(places[: arguments.n_rows], places[arguments.n_rows :])
        rows = rows[is_argument | ~is_inferred[owners[rows]]]
    return rows


def _roles_of(
    touches: Touches, rows: Array, origins: Origins, asks_compiler: bool
) -> dict[str, Array]:
    sharing, their_rows = touches.of_operations(touches.operands["node"][rows])
    roles, rows = Roles(sharing, origins), np.searchsorted(their_rows, rows)
    roles.learn()
    if asks_compiler:
        roles.learn()
    return {
        "possible": roles.access(certain=False)[rows],
        "certain": roles.access(certain=True)[rows],
        "may_be_hub": roles.hubs[rows] == UNSURE,
    }


def _either(flags: Array, pairs: Array) -> Array:
    found: Array = flags[pairs[:, 0]] | flags[pairs[:, 1]]
    return found


class _Pool:
    """The operands that lanes could share, sorted by loop and by workspace."""

    def __init__(self, parts: list[_Part]) -> None:
        operands, self._axes = (
            {key: np.concatenate([own[key] for own in tables]) for key in tables[0]}
            for tables in zip(*parts, strict=True)
        )
        operands["first_axis"] = keys.starts_of_spans(operands["rank"])
        order = np.lexsort([operands[key] for key in ("workspace", "loop", "launch")])
        self.operands = operands = {key: column[order] for key, column in operands.items()}
        self.groups = np.cumsum(keys.starts_of_runs(operands["launch"], operands["loop"]))
        operands["size"][np.isin(self.groups, self.groups[operands["size"] <= 0])] = -1
        tasks = keys.numbered(keys.joined(operands["launch"], operands["task"]))
        operands["node"] = keys.node_keys(tasks, operands["func"], operands["op"])
        self.boxes = Boxes(operands, self._axes)

    def _search(self, limit: int, *, certain: bool) -> Array:
        access = self.operands["certain" if certain else "possible"]
        steps = self.operands["workspace"]
        return self.boxes.concurrent(access, self.groups, steps, limit, assume_overlap=not certain)

    def may_have_pairs(self) -> bool:
        return bool(self._search(1, certain=False).size)

    def pairs(self, *, certain: bool) -> tuple[Array, Array]:
        """The lower task first, and a row of each loop that had more than MAX_PAIRS."""
        pairs = self._search(MAX_PAIRS + 1, certain=certain)
        groups = self.groups[pairs[:, 0]]
        is_extra = np.arange(groups.size) - np.searchsorted(groups, groups) == MAX_PAIRS
        firsts, seconds = pairs.T
        iterations, nodes = self.operands["iteration"], self.operands["node"]
        kept = ~is_extra & (iterations[firsts] != iterations[seconds])
        is_reversed = nodes[firsts] > nodes[seconds]
        ends = np.where(is_reversed, [seconds, firsts], [firsts, seconds])
        return ends.compress(kept, axis=1).T, firsts[is_extra]


class LaneJudge:
    """Give it all operands of a stretch, and then `finish`."""

    def __init__(self, lanes: Lanes, stream: int) -> None:
        self._lanes, self._stream = lanes, stream
        self._parts: list[_Part] = []
        self._can_ask_compiler = False

    def add(self, touches: Touches, origins: Origins, asks_compiler: bool = False) -> None:
        if not self._lanes.of:
            return
        tasks = touches.tasks
        self._can_ask_compiler |= any(own.files._kernel.has_calls for own in tasks.launches)
        places = zip(tasks.launch.tolist(), tasks.task.tolist(), strict=True)
        lanes = [self._lanes.of.get(place, _NO_LANE) for place in places]
        rows = _shared_rows(touches, lanes) if lanes else np.zeros(0, np.intp)
        owners = touches.operands["task_index"][rows]
        operands = {key: touches.operands[key][rows] for key in _KEPT}
        operands |= {"launch": tasks.launch[owners], "task": tasks.task[owners], "row": rows}
        operands["part"] = np.full(rows.size, len(self._parts))
        numbers = np.array([lane[:3] for lane in lanes], np.int64).reshape(-1, 3)[owners]
        operands |= dict(zip(Lane._fields, numbers.T, strict=False))
        operands |= _roles_of(touches, rows, origins, asks_compiler)
        operands["is_complete"] = touches.complete[owners]
        first_axes = touches.operands["first_axis"][rows]
        axis_rows, _ = keys.spans(first_axes, operands["rank"].astype(np.int64))
        axes = {key: touches.axes[key][axis_rows] for key in AXIS_COLUMNS}
        self._parts.append(_Part(operands, axes))

    def _suspect_pool(self, again: Again) -> _Pool | None:
        """With all that is known of its operations, unless less already shows it to be clean."""
        pool = _Pool(self._parts)
        if not pool.may_have_pairs():
            return None
        if not self._can_ask_compiler:
            return pool
        self._parts = []
        for touches, origins in again():
            self.add(touches, origins, asks_compiler=True)
        pool = _Pool(self._parts)
        return pool if pool.may_have_pairs() else None

    def _lane(self, pool: _Pool, row: int) -> Lane:
        return self._lanes.of[int(pool.operands["launch"][row]), int(pool.operands["task"][row])]

    def _are_of_one_loop(self, pool: _Pool, pairs: Array) -> Array:
        """Two loops can follow each other with no mark between them."""
        kinds = keys.joined(*keys.task_of(pool.operands["node"])[pairs].T)
        _, firsts, kind_of = np.unique(kinds, return_index=True, return_inverse=True)
        lanes = ([self._lane(pool, row) for row in rows] for rows in pairs[firsts].tolist())
        flags = [not one.inferred or bool(one.keys & other.keys) for one, other in lanes]
        are_of_one: Array = np.array(flags, bool)[kind_of]
        return are_of_one

    def _place(self, pool: _Pool, row: int) -> tuple[int, int, int]:
        return self._stream, int(pool.operands["launch"][row]), int(pool.operands["task"][row])

    def _add_doubts(self, pool: _Pool, result: CheckResult) -> None:
        operands, (pairs, _) = pool.operands, pool.pairs(certain=False)
        is_atomic = operands["certain"] & ATOMIC > 0
        tests: dict[str, Callable[[Array], Array]] = {
            "may_be_hub": lambda own: _either(operands["may_be_hub"], own),
            "may_be_atomic": lambda own: ~_either(~is_atomic, own),
            "no_numbers": lambda own: _either(operands["rank"] == 0, own),
            "no_sizes": lambda own: ~pool.boxes.shared(own, assume_overlap=False)[0],
            "may_be_parallel": lambda own: ~self._are_of_one_loop(pool, own),
        }
        pairs = pairs.compress(~_either(~operands["is_complete"], pairs), axis=0)
        for reason, test in tests.items():
            applies = test(pairs)
            own, pairs = pairs.compress(applies, axis=0), pairs.compress(~applies, axis=0)
            firsts = np.flatnonzero(keys.starts_of_runs(pool.groups[own[:, 0]]))
            counts = np.diff(firsts, append=len(own))
            for (first, second), count in zip(own[firsts].tolist(), counts.tolist(), strict=True):
                ops = keys.op_of(operands["node"][first]), keys.op_of(operands["node"][second])
                place, second_task = self._place(pool, first), self._place(pool, second)[2]
                result.unknown.append(evidence.open_pairs(place, reason, *ops, count, second_task))

    @staticmethod
    def _parties(pool: _Pool, rows: Array, again: Again) -> Iterator[tuple[int, Party]]:
        for number, (touches, origins) in enumerate(again()):
            parties = Parties(touches, origins)
            for row in rows[pool.operands["part"][rows] == number].tolist():
                yield row, parties.of(int(pool.operands["row"][row]))

    def finish(self, again: Again, result: CheckResult) -> None:
        for launch, task in self._lanes.lost:
            result.unknown.append(evidence.unknown((self._stream, launch, task), "no_lane"))
        if not self._parts or not (pool := self._suspect_pool(again)):
            return
        self._add_doubts(pool, result)
        pairs, extra = pool.pairs(certain=True)
        pairs = describing.distinct_pairs(pool.operands, pairs[self._are_of_one_loop(pool, pairs)])
        parties = dict(self._parties(pool, np.unique(pairs), again)) if pairs.size else {}
        _, bounds = pool.boxes.shared(pairs, assume_overlap=False)
        for (first, second), own_bounds in zip(pairs.tolist(), bounds, strict=True):
            result.overlaps.append(describing.overlap(parties[first], parties[second], own_bounds))
        message = f"a parallel loop has more overlaps than the {MAX_PAIRS:,} that were looked at"
        for row in extra.tolist():
            result.notes.append(Remark(*self._place(pool, row), -1, -1, "more_overlaps", message))
