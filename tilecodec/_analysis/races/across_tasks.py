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


class _Pool:
    """The operands that lanes could share, sorted by loop and by workspace."""

    def __init__(self, parts: list[_Part]) -> None:
        operands, self._axes = (
            {key: np.concatenate([own[key] for own in tables]) for key in tables[0]}
            for tables in zip(*parts, strict=True)
        )
        operands["first_axis"] = np.cumsum(operands["rank"], dtype=np.int64) - operands["rank"]
        order = np.lexsort([operands[key] for key in ("workspace", "loop", "launch")])
        self.operands = operands = {key: column[order] for key, column in operands.items()}
        self.groups = np.cumsum(keys.starts_of_runs(operands["launch"], operands["loop"]))
        operands["size"][np.isin(self.groups, self.groups[operands["size"] <= 0])] = -1
        tasks = keys.numbered(keys.joined(operands["launch"], operands["task"]))
        operands["node"] = keys.node_keys(tasks, operands["func"], operands["op"])
        self.boxes = Boxes(operands, self._axes)

    def pairs(self, *, certain: bool, limit: int) -> tuple[Array, Array]:
        """The lower task first, and a row of each loop that had more than `limit`."""
        operands = self.operands
        access = operands["certain" if certain else "possible"]
        pairs = self.boxes.concurrent(
            access, self.groups, operands["workspace"], limit + 1, assume_overlap=not certain
        )
        is_extra = keys.ordinals(self.groups[pairs[:, 0]]) == limit
        extra, pairs = pairs[is_extra, 0], pairs[~is_extra]
        pairs = pairs[np.not_equal(*operands["iteration"][pairs].T)]
        is_reversed = np.greater(*operands["node"][pairs].T)
        pairs[is_reversed] = pairs[is_reversed, ::-1]
        return describing.distinct_pairs(operands, pairs), extra


class LaneJudge:
    """Give it all operands of a stretch, and then `finish`."""

    def __init__(self, lanes: Lanes, stream: int) -> None:
        self._lanes, self._stream = lanes, stream
        self._parts: list[_Part] = []

    def add(self, touches: Touches, origins: Origins, steps: int = 0) -> None:
        """`steps` is how much to learn of hubs and atomic writes."""
        if not self._lanes.of:
            return
        tasks = touches.tasks
        places = zip(tasks.launch.tolist(), tasks.task.tolist(), strict=True)
        lanes = [self._lanes.of.get(place, _NO_LANE) for place in places]
        rows = _shared_rows(touches, lanes) if lanes else np.zeros(0, np.intp)
        roles, owners = Roles(touches, origins), touches.operands["task_index"][rows]
        while rows.size and roles.steps < steps:
            roles.learn()
        operands = {key: touches.operands[key][rows] for key in _KEPT}
        operands |= {"launch": tasks.launch[owners], "task": tasks.task[owners], "row": rows}
        operands["part"] = np.full(rows.size, len(self._parts))
        numbers = np.array([lane[:3] for lane in lanes], np.int64).reshape(-1, 3)[owners]
        operands |= dict(zip(Lane._fields, numbers.T, strict=False))
        operands["possible"] = roles.access(certain=False)[rows]
        operands["certain"] = roles.access(certain=True)[rows]
        operands["may_be_hub"] = np.ones(rows.size, bool)
        if roles.steps:
            operands["may_be_hub"] = roles.hubs[rows] == UNSURE
        operands["is_complete"] = touches.complete[owners]
        first_axes = touches.operands["first_axis"][rows]
        axis_rows, _ = keys.spans(first_axes, operands["rank"].astype(np.int64))
        axes = {key: touches.axes[key][axis_rows] for key in AXIS_COLUMNS}
        self._parts.append(_Part(operands, axes))

    def _suspect_pool(self, again: Again) -> _Pool | None:
        """With all that is known of its operations, unless less already shows it to be clean."""
        for steps in range(Roles.STEPS + 1):
            if steps:
                self._parts = []
                for touches, origins in again():
                    self.add(touches, origins, steps)
            pool = _Pool(self._parts)
            if not any(found.size for found in pool.pairs(certain=False, limit=MAX_PAIRS)):
                return None
        return pool

    def _lane(self, pool: _Pool, row: int) -> Lane:
        return self._lanes.of[int(pool.operands["launch"][row]), int(pool.operands["task"][row])]

    def _are_of_one_loop(self, pool: _Pool, pairs: Array) -> Array:
        """Two loops can follow each other with no mark between them."""
        lanes = ([self._lane(pool, row) for row in rows] for rows in pairs.tolist())
        flags = [not one.inferred or bool(one.keys & other.keys) for one, other in lanes]
        return np.array(flags, bool)

    def _place(self, pool: _Pool, row: int) -> tuple[int, int, int]:
        return self._stream, int(pool.operands["launch"][row]), int(pool.operands["task"][row])

    def _add_doubts(self, pool: _Pool, result: CheckResult) -> None:
        operands, (pairs, _) = pool.operands, pool.pairs(certain=False, limit=MAX_PAIRS)
        pairs = pairs[operands["is_complete"][pairs].all(axis=1)]
        reasons = {
            "may_be_hub": operands["may_be_hub"][pairs].any(axis=1),
            "may_be_atomic": (operands["certain"][pairs] & ATOMIC).all(axis=1),
            "no_numbers": (operands["rank"][pairs] == 0).any(axis=1),
            "no_sizes": ~pool.boxes.shared(pairs, assume_overlap=False)[0],
            "may_be_parallel": ~self._are_of_one_loop(pool, pairs),
        }
        doubts = np.select(list(reasons.values()), list(reasons), "")
        for reason in reasons:
            own = pairs[doubts == reason]
            loops = pool.groups[own[:, 0]]
            _, firsts, counts = np.unique(loops, return_index=True, return_counts=True)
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
        pairs, extra = pool.pairs(certain=True, limit=MAX_PAIRS)
        pairs = pairs[self._are_of_one_loop(pool, pairs)]
        parties = dict(self._parties(pool, np.unique(pairs), again)) if pairs.size else {}
        _, bounds = pool.boxes.shared(pairs, assume_overlap=False)
        for (first, second), own_bounds in zip(pairs.tolist(), bounds, strict=True):
            result.overlaps.append(describing.overlap(parties[first], parties[second], own_bounds))
        message = f"a parallel loop has more overlaps than the {MAX_PAIRS:,} that were looked at"
        for row in extra.tolist():
            result.notes.append(Remark(*self._place(pool, row), -1, -1, "more_overlaps", message))
