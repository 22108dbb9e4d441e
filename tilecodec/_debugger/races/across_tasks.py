"""Judges the tasks of parallel loops against each other. Nothing orders those."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._debugger.evidence.lanes import Lane, Lanes
from tilecodec._debugger.races import describing
from tilecodec._debugger.races.conflicts import reasons_for
from tilecodec._debugger.races.doubts import summed_doubts, unknown_for
from tilecodec._debugger.races.sides import RaceSide, SidesById, operand_ids
from tilecodec._debugger.races.too_many_pairs import CountedPairs, PairCounter, cut_list_notes
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.unknowns import unknown_at
from tilecodec._native.analysis import AXIS_COLUMNS, IGNORED, Boxes, NumberedGraph
from tilecodec._run.group import LaunchGroup
from tilecodec._run.operands.bases import BaseKind
from tilecodec._run.operands.meanings import KIND_COLUMNS, Meanings
from tilecodec._run.operands.memory import WORKSPACE, OperandColumns
from tilecodec._trace import keys
from tilecodec._trace.row_types import PerTask

_NO_LANE = Lane(0, 0, 0)


class Shared(NamedTuple):
    """The operands of one part that other lanes could touch too. They are copies, so that the part
    can go, and each has the `id` that `operand_ids` gives."""

    operands: dict[str, Array]
    axes: dict[str, Array]
    doubts: dict[str, Array]


def _shared_rows(operands: OperandColumns, is_parallel: PerTask, is_inferred: PerTask) -> Array:
    """Returns the operands of parallel tasks that must be compared with those of other lanes. A
    task `is_inferred` if its lane is."""
    task_indices = operands.task_index
    # A lane has its own workspace, and one write of each function shows it if that is not so.
    is_private = operands.location == WORKSPACE
    writes = np.flatnonzero(is_private & operands.write & ~is_inferred[task_indices])
    is_private[writes[keys.differs_from_previous(task_indices[writes], operands.func[writes])]] = (
        False
    )
    has_place = operands.is_placed & (operands.base_kind != BaseKind.POOL_OFFSET)
    return np.flatnonzero(is_parallel[task_indices] & has_place & ~is_private)


def _shared_by_lanes(meanings: Meanings, lanes: list[Lane], part_number: int) -> Shared:
    """Returns copies of the operands that other lanes could touch. `lanes` has the lane of each
    task."""
    part, columns = meanings.operands.part, meanings.operands.columns
    numbers = np.array([lane[:4] for lane in lanes], np.int64).reshape(-1, 4)
    loops, iterations, workspaces, is_inferred = numbers.T
    rows = _shared_rows(columns, PerTask(loops != 0), PerTask(is_inferred != 0))
    of_operands: dict[str, Array] = {"func": columns.func, "source": meanings.sources}
    of_operands |= {"is_hidden": meanings.is_hidden, **meanings.box_columns}
    of_tasks = {"launch": part.launch, "task": part.task, "loop": loops, "iteration": iterations}
    of_tasks |= {"workspace": workspaces, "is_complete": meanings.operands.complete}
    task_indices = columns.task_index[rows]
    shared = meanings.kind_columns(rows) | {
        key: column[rows] for key, column in of_operands.items()
    }
    shared |= {key: column[task_indices] for key, column in of_tasks.items()}
    shared["id"] = operand_ids(part_number, rows)
    doubts = {reason: flags[rows] for reason, flags in meanings.doubts().items()}
    doubts["no_addresses"] = ~columns.is_at_address[rows]
    doubts["only_cache_built"] = is_inferred[task_indices] != 0
    if is_inferred.any():
        doubts["only_cache_built"] &= meanings.operands.argument[rows] < 0
    shared["certain"][doubts["no_addresses"] | doubts["only_cache_built"]] |= IGNORED
    axis_rows, _ = keys.spans(shared["first_axis"], shared["rank"].astype(np.int64))
    return Shared(shared, {key: meanings.axes[key][axis_rows] for key in AXIS_COLUMNS}, doubts)


def _joined(tables: Iterable[dict[str, Array]]) -> dict[str, Array]:
    first, *others = tables
    return {key: np.concatenate([first[key], *(table[key] for table in others)]) for key in first}


class _Pool:
    """The operands that lanes could share, sorted by loop and by workspace."""

    def __init__(self, parts: list[Shared]) -> None:
        operands, self._axes, doubts = map(_joined, zip(*parts, strict=True))
        operands["first_axis"] = starts_of_spans(operands["rank"])
        order = np.lexsort([operands[key] for key in ("workspace", "loop", "launch")])
        self.operands = operands = {key: column[order] for key, column in operands.items()}
        self.doubts = {reason: flags[order] for reason, flags in doubts.items()}
        self.groups = np.cumsum(keys.differs_from_previous(operands["launch"], operands["loop"]))
        tasks = keys.ranked_rows(self.groups, operands["task"])
        operands["node"] = keys.node_keys(tasks, operands["func"], operands["op"])
        self.boxes = Boxes(operands, self._axes)

    def _access(self, certain: bool) -> Array:
        return self.operands["certain" if certain else "possible"]

    def _search(self, limit: int, *, certain: bool) -> Array:
        """Returns up to `limit` pairs for each loop that conflict, and are in different
        workspaces."""
        places = self.groups, self.operands["workspace"]
        return self.boxes.concurrent(
            self._access(certain), *places, limit, assume_overlap=not certain
        )

    def may_have_pairs(self) -> bool:
        return bool(self._search(1, certain=False).size)

    def _are_of_two_iterations(self, pairs: Array) -> Array:
        iterations = self.operands["iteration"]
        differ: Array = iterations.take(pairs[:, 0]) != iterations.take(pairs[:, 1])
        return differ

    def pairs(self, *, certain: bool) -> tuple[Array, Array]:
        """Returns the racing pairs with the lower task first, and one operand of each loop that has
        too many to list."""
        pairs = self._search(describing.MAX_PAIRS + 1, certain=certain)
        groups = self.groups[pairs[:, 0]]
        is_full = np.bincount(groups) > describing.MAX_PAIRS
        full_loops = self.groups.searchsorted(np.flatnonzero(is_full))
        kept = pairs.compress(self._are_of_two_iterations(pairs), axis=0)
        nodes = self.operands["node"].take(kept)
        return np.where(nodes[:, :1] > nodes[:, 1:], kept[:, ::-1], kept), full_loops

    def examples(self, loops: Array, kinds: Array, *, certain: bool) -> CountedPairs:
        """Returns a counted pair for each two kinds of operand that race, in the loops of the
        operands `loops`. The tasks of one lane run in turn, so they are a path in the graph."""
        if not loops.size:
            return CountedPairs(np.zeros((0, 2), np.int64), np.zeros(0, np.int64))
        tasks, workspaces = keys.task_of(self.operands["node"]), self.operands["workspace"]
        rows = np.flatnonzero(np.isin(self.groups, self.groups[loops]))
        in_lanes = rows[np.lexsort((tasks[rows], workspaces[rows], self.groups[rows]))]
        follows = ~keys.differs_from_previous(self.groups[in_lanes], workspaces[in_lanes])
        follows &= keys.differs_from_previous(tasks[in_lanes])
        sources, targets = tasks[in_lanes][:-1][follows[1:]], tasks[in_lanes][follows]
        rows = rows[np.argsort(tasks[rows], kind="stable")]
        boxes = Boxes({key: column[rows] for key, column in self.operands.items()}, self._axes)
        graph = NumberedGraph(keys.distinct(tasks), sources, targets)
        places = self.groups[rows], tasks[rows], tasks[rows]
        counter = PairCounter(graph, boxes, self._access(certain)[rows], *places, certain)
        pairs, counts = counter.by_kinds(kinds[rows])
        return CountedPairs(rows[pairs], counts).where(self._are_of_two_iterations(rows[pairs]))


class LaneJudge:
    """Finds the races between the iterations of a group's parallel loops. Give `add` the result of
    `shared` for each part in order, and then call `finish`."""

    def __init__(self, group: LaunchGroup) -> None:
        self._lanes, self._stream = Lanes(group), group.stream
        self._parts: list[Shared] = []

    def shared(self, part_number: int, meanings: Meanings) -> Shared | None:
        if not self._lanes.of:
            return None
        part = meanings.operands.part
        places = zip(part.launch.tolist(), part.task.tolist(), strict=True)
        lanes = [self._lanes.of.get(place, _NO_LANE) for place in places]
        return _shared_by_lanes(meanings, lanes, part_number)

    def add(self, shared: Shared | None) -> None:
        if shared:
            self._parts.append(shared)

    def _lane(self, pool: _Pool, row: int) -> Lane:
        return self._lanes.of[int(pool.operands["launch"][row]), int(pool.operands["task"][row])]

    def _are_of_one_loop(self, pool: _Pool, pairs: Array) -> Array:
        """Returns for each pair whether its tasks are known to be of one loop. Two loops can follow
        each other with no mark between them, so inferred lanes must share a function."""
        if not pairs.size:
            return np.zeros(0, bool)
        kinds = keys.joined(*keys.task_of(pool.operands["node"])[pairs].T)
        _, firsts, kind_of = np.unique(kinds, return_index=True, return_inverse=True)
        lanes = ([self._lane(pool, row) for row in rows] for rows in pairs[firsts].tolist())
        flags = [not one.inferred or bool(one.keys & other.keys) for one, other in lanes]
        are_of_one: Array = np.array(flags, bool)[kind_of]
        return are_of_one

    def _place(self, pool: _Pool, row: int) -> tuple[int, int, int]:
        return self._stream, int(pool.operands["launch"][row]), int(pool.operands["task"][row])

    def _kinds(self, pool: _Pool) -> Array:
        """Returns a number for each operand, which is equal for those that are judged alike. That
        includes the functions of their iteration, on which `_are_of_one_loop` depends."""
        tasks, numbers = keys.task_of(pool.operands["node"]), dict[frozenset[int], int]()
        lanes = (self._lane(pool, row) for row in keys.first_rows(tasks).tolist())
        bodies = np.array([numbers.setdefault(lane.keys, len(numbers)) for lane in lanes])
        traits = (pool.operands[key] for key in KIND_COLUMNS)
        return keys.numbered_rows(pool.groups, bodies[tasks], *traits)

    def _in_doubt(self, pool: _Pool, pairs: Array) -> dict[str, Array]:
        """Returns a mask of the pairs that are in doubt, for each reason."""
        is_complete = np.logical_and(*pool.operands["is_complete"].take(pairs).T)
        reasons = reasons_for(pairs, pool.doubts, pool.operands["certain"], pool.boxes)
        is_left = ~np.logical_or.reduce(list(reasons.values()))
        is_left[is_left] = ~self._are_of_one_loop(pool, pairs[is_left])
        reasons["may_be_parallel"] = is_left
        return {reason: applies & is_complete for reason, applies in reasons.items()}

    def _add_doubts(self, pool: _Pool, sides_by_id: SidesById, result: CheckResult) -> None:
        """Adds the unknowns for pairs that may race. Of a loop with too many pairs, some are
        enough: doubts can be millions, and are all settled in one way."""
        pairs, full_loops = pool.pairs(certain=False)
        doubts = self._in_doubt(pool, pairs)
        # Races can fill a loop's limit, and may yet be tolerated. So can hidden boxes.
        is_lasting = ~pool.operands["is_hidden"][pairs].any(axis=1)
        doubted = pool.groups[pairs[:, 0][np.logical_or.reduce(list(doubts.values())) & is_lasting]]
        full_loops = full_loops[~np.isin(pool.groups[full_loops], doubted)]
        if full_loops.size:
            more = pool.examples(full_loops, self._kinds(pool), certain=False)
            pairs = np.concatenate([pairs, more.pairs])
            doubts = self._in_doubt(pool, pairs)
        operands = {**pool.operands, "scope": pool.groups}
        summed = list(summed_doubts(pairs, np.ones(len(pairs)), doubts, operands))
        hidden = self._sides(
            pool, [doubt.hidden for doubt in summed if doubt.hidden >= 0], sides_by_id
        )
        for doubt in summed:
            place, second_task = self._place(pool, doubt.first), self._place(pool, doubt.second)[2]
            nodes, side = pool.operands["node"], hidden.get(doubt.hidden)
            result.unknown.append(unknown_for(doubt, nodes, place, side, second_task))

    @staticmethod
    def _sides(pool: _Pool, rows: list[int], sides_by_id: SidesById) -> dict[int, RaceSide]:
        """Returns the description of each of these operands, by its row in the pool."""
        ids = pool.operands["id"][rows].tolist()
        sides = sides_by_id(ids)
        return {row: sides[operand] for row, operand in zip(rows, ids, strict=True)}

    def finish(self, sides_by_id: SidesById, result: CheckResult) -> None:
        """Adds the races and the unknowns of all parallel loops to the result."""
        for launch, task in self._lanes.lost:
            result.unknown.append(unknown_at((self._stream, launch, task), "no_lane"))
        if not self._parts or not (pool := _Pool(self._parts)).may_have_pairs():
            return
        self._add_doubts(pool, sides_by_id, result)
        pairs, full_loops = pool.pairs(certain=True)
        if not (pairs.size or full_loops.size):
            return
        pairs = pairs[~np.isin(pool.groups[pairs[:, 0]], pool.groups[full_loops])]
        listed = describing.distinct_pairs(pool.operands, pairs[self._are_of_one_loop(pool, pairs)])
        counted = pool.examples(full_loops, self._kinds(pool), certain=True)
        counted = counted.where(self._are_of_one_loop(pool, counted.pairs))
        sides = self._sides(pool, np.union1d(listed, counted.pairs).tolist(), sides_by_id)
        subjects = describing.subjects_of(counted.pairs, pool.groups, sides.__getitem__)
        races = CountedPairs.each_once(listed).followed_by(counted.one_for_each_finding(subjects))
        _, bounds = pool.boxes.shared(races.pairs, assume_overlap=False)
        for (first, second), box, count in zip(
            races.pairs.tolist(), bounds, races.counts.tolist(), strict=True
        ):
            result.overlaps.append(
                describing.overlap(sides[first], sides[second], box, count=count)
            )
        cut_loops = (self._place(pool, row) for row in full_loops.tolist())
        result.notes += cut_list_notes(cut_loops, "a parallel loop")
