"""Judges the operands of some tasks, each task by itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.races import describing
from tilecodec._debugger.races.conflicts import conflict, reasons_for
from tilecodec._debugger.races.doubts import summed_doubts, unknown_for
from tilecodec._debugger.races.remedies import with_blame_moved_to_kernel
from tilecodec._debugger.races.sides import RaceSides
from tilecodec._debugger.races.too_many_pairs import CountedPairs, count_in_tasks, cut_list_notes
from tilecodec._debugger.verdict.entries import Remark, UnorderedPair, hazard_of
from tilecodec._debugger.verdict.kinds import DISJOINT_BOXES
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.unknowns import unknown_at
from tilecodec._native.analysis import IGNORED, Suspects
from tilecodec._native.operands import ANYWHERE, BY_COMPILER, MAY_BE_HUB, SCATTER, TOUCHES
from tilecodec._run.graph import Graph
from tilecodec._run.operands.meanings import Meanings
from tilecodec._trace import keys
from tilecodec._trace.row_types import PerTask

_NO_PAIRS = np.zeros((0, 2), np.int64)


def screen(meanings: Meanings, graph: Graph, searched: PerTask) -> tuple[Array, Array]:
    """Returns the pairs of operands that race in the worst case, and a node of each cycle.

    A task has at most one pair more than it can list. `searched` marks the tasks that have all
    their stitched edges.
    """
    task_indices, nodes = meanings.operands.columns.task_index, meanings.operands.columns.node
    access: Array = meanings.access(certain=False)
    if not searched.all():
        access = np.where(searched[task_indices], access, np.uint8(IGNORED))
    places = task_indices, keys.instance_of(nodes), nodes
    limit = describing.MAX_PAIRS + 1
    pairs, cycles = graph.numbered(nodes).overlaps(meanings.boxes, access, *places, limit)
    if cycles.size:
        pairs = pairs[~keys.contains(keys.task_of(cycles), task_indices[pairs[:, 0]])]
    return pairs, cycles


def spilling_rows(meanings: Meanings) -> Array:
    """Returns the operands that are bound by their box, where that leaves their tensor."""
    rows = np.flatnonzero(meanings.is_outside)
    found: Array = rows[meanings.meaning[rows] & (TOUCHES | ANYWHERE) == TOUCHES]
    return found


def _in_order(pairs: Array) -> Array:
    return pairs[np.lexsort(pairs.T[::-1])]


class _Pairs(NamedTuple):
    """The racing pairs of a part. A task that `has_too_many_pairs` has none here.

    `listed` race for certain. `implied` has one pair for each further finding that follows from
    those, because a baseline may yet accept the listed ones. `doubtful` may race.
    """

    listed: Array
    implied: Array
    doubtful: Array
    has_too_many_pairs: PerTask


class TaskJudge:
    """Describes the races, doubts and boxes out of bounds in one part. `judged` marks the tasks in
    which any race would be found."""

    def __init__(
        self, meanings: Meanings, sides: RaceSides, judged: PerTask, has_baseline: bool
    ) -> None:
        self._meanings, self._sides = meanings, sides
        self._judged, self._has_baseline = judged, has_baseline
        self._entries = describing.RaceEntries()
        self._operands = operands = meanings.operands
        self._columns, self._part = operands.columns, operands.part

    def _scatter_teams(self, kinds: Array, tasks: PerTask) -> Array:
        """Returns a number for each operand, which is equal for the writes of one scatter into one
        tensor, and 0 for other operands."""
        rows = np.flatnonzero(self._meanings.having(SCATTER) & tasks[self._columns.task_index])
        numbers, of_kinds = dict[Hashable, int](), np.zeros(kinds.size, np.int64)
        for row in rows[keys.first_rows(kinds[rows])].tolist():
            side = self._sides.of(row)
            if not side.tensor.is_private:
                team = side.scatter, side.tensor.base
                of_kinds[kinds[row]] = numbers.setdefault(team, len(numbers) + 1)
        return of_kinds[kinds]

    def _tasks_with(self, pairs: Array) -> PerTask:
        return self._part.marking(self._columns.task_index[pairs[:, 0]])

    def _pairs(self, graph: Graph, possible: Array) -> _Pairs:
        """Sorts the pairs that `screen` left into certain and doubtful ones."""
        meanings, columns, suspects = self._meanings, self._columns, self._tasks_with(possible)
        if not possible.size:
            return _Pairs(_NO_PAIRS, _NO_PAIRS, _NO_PAIRS, suspects)
        task_indices, nodes = columns.task_index, columns.node
        accesses = meanings.access(certain=False), meanings.access(certain=True)
        places = task_indices, keys.instance_of(nodes), nodes, graph.merged(nodes)
        kinds = meanings.kinds_in_tasks()
        # A baseline can accept a hidden box, so it must be written with all that follow from one.
        has_hidden = self._operands.tasks_with(meanings.is_hidden)
        tasks = self._judged, has_hidden | self._has_baseline
        teams, limit = self._scatter_teams(kinds, suspects), describing.MAX_PAIRS
        asked = Suspects(*accesses, *places, kinds, teams, *tasks, limit, possible)
        found = graph.judge(meanings.boxes, asked)
        listed = describing.distinct_pairs(columns._asdict(), found.certain)
        implied = describing.of_other_kinds(_in_order(found.examples), listed, kinds)
        implied = describing.of_other_findings(implied, listed, task_indices, self._sides.of)
        doubts = describing.distinct_pairs(columns._asdict(), found.doubts)
        known = np.concatenate([found.examples, doubts])
        more = describing.of_other_kinds(_in_order(found.doubt_examples), known, kinds)
        return _Pairs(
            listed, implied, np.concatenate([doubts, more]), PerTask(found.has_too_many_pairs)
        )

    def _add_doubts(self, pairs: Array, weights: Array, result: CheckResult) -> None:
        """Adds the unknowns for doubtful pairs, each of which stands for `weights` pairs."""
        meanings = self._meanings
        reasons = reasons_for(
            pairs, meanings.doubts(), meanings.access(certain=True), meanings.boxes
        )
        reasons["cut_graph"] = ~np.logical_or.reduce(list(reasons.values()))
        operands = {"scope": self._columns.task_index, "base": self._columns.base}
        operands |= {"source": meanings.sources, "is_hidden": meanings.is_hidden}
        for doubt in summed_doubts(pairs, weights, reasons, operands):
            place = self._part.place(self._columns.task_index[doubt.first])
            hidden = self._sides.of(doubt.hidden) if doubt.hidden >= 0 else None
            result.unknown.append(unknown_for(doubt, self._columns.node, place, hidden))

    def _add_out_of_bounds(self, result: CheckResult) -> None:
        """Adds a fault for each operation, tensor and direction with a box that leaves its
        tensor."""
        columns, rows = self._columns, spilling_rows(self._meanings)
        may_be_hub = self._meanings.having(MAY_BE_HUB)[rows]
        rows, doubtful = rows[~may_be_hub], columns.node[rows[may_be_hub]]
        accesses = keys.numbered_rows(columns.node[rows], columns.write[rows], columns.base[rows])
        for row in np.sort(rows[keys.first_rows(accesses)]).tolist():
            result.faults.append(describing.out_of_bounds(self._sides.of(row)))
        for node in keys.distinct(doubtful).tolist():
            place = self._part.place(keys.task_of(node))
            detail = f"{keys.op_of(node)} is out of bounds if it is not"
            result.unknown.append(unknown_at(place, "may_be_hub", detail))

    def _conflicts_of(self, ends: Array) -> tuple[dict[int, list[list[int]]], set[int]]:
        """Compares the operands of pairs of operations, which are given by their `ends`.

        Returns the pairs of operands that do conflict, by the number of their pair of operations.
        Also returns the numbers of those pairs whose operands may conflict at all.
        """
        operands, boxes = self._operands, self._meanings.boxes
        first_rows, owners = keys.spans(*operands.rows_of(ends[:, 0]))
        second_starts, second_counts = operands.rows_of(ends[:, 1])
        second_rows, of_first = keys.spans(second_starts[owners], second_counts[owners])
        pairs, owners = np.stack([first_rows[of_first], second_rows], axis=1), owners[of_first]
        may_conflict = conflict(*self._meanings.access(certain=False)[pairs].T)
        may_conflict &= boxes.shared(pairs, assume_overlap=True)[0]
        bases = self._columns.base[pairs]
        is_shared = (bases[:, 0] == bases[:, 1]) | boxes.shared(pairs, assume_overlap=False)[0]
        bears_out = (
            may_conflict & is_shared & ~self._meanings.having(BY_COMPILER)[pairs].any(axis=1)
        )
        rows = defaultdict(list)
        for owner, both in zip(owners[bears_out].tolist(), pairs[bears_out].tolist(), strict=True):
            rows[owner].append(both)
        return rows, set(owners[may_conflict].tolist())

    def _add_cell_pairs(
        self,
        found: Sequence[tuple[int, UnorderedPair]],
        racy: set[int],
        is_suspect: PerTask,
        result: CheckResult,
    ) -> None:
        """Adds each cell pair with its source lines and remedy, or as a note if its boxes do not
        meet. One whose operands are in doubt is left to that unknown."""
        ends = np.array([_nodes_of(index, pair) for index, pair in found])
        is_write = self._columns.write.item
        shared, suspects = self._conflicts_of(ends)
        has_operands = self._operands.rows_of(ends)[1].min(axis=1) > 0
        for number, ((index, pair), nodes) in enumerate(zip(found, ends.tolist(), strict=True)):
            if pair.first_is_hub or pair.second_is_hub:  # which look up for others
                is_race, is_open = index in racy, is_suspect[index]
            else:
                is_race, is_open = number in shared or not has_operands[number], number in suspects
            if self._judged[index] and not is_race:
                if not is_open:
                    result.notes.append(_disjoint(pair))
                continue
            writes, rows = [pair.hazard != "WAR", pair.hazard != "RAW"], shared.get(number, [])
            fitting = [both for both in rows if list(map(is_write, both)) == writes]
            if fitting:
                first, second = map(self._sides.of, fitting[0])
            else:
                first, second = map(self._sides.of_operation, nodes, writes)
            result.unordered.append(self._entries.with_sides(pair, first, second))

    def judge(
        self,
        graph: Graph,
        possible: Array,
        cell_pairs: Sequence[tuple[int, UnorderedPair]],
        result: CheckResult,
    ) -> None:
        """Adds the part's races, doubts and boxes out of bounds to the result. `possible` are the
        pairs that `screen` left. Each cell pair comes with the index of its task."""
        listed, implied, in_doubt, has_too_many_pairs = self._pairs(graph, possible)
        races = CountedPairs.each_once(np.concatenate([listed, implied]))
        doubts = CountedPairs.each_once(in_doubt)
        if has_too_many_pairs.any():
            counted = count_in_tasks(
                self._meanings, self._sides, graph, has_too_many_pairs, self._judged
            )
            races, doubts = races.followed_by(counted[0]), doubts.followed_by(counted[1])
            cut_tasks = np.flatnonzero(self._tasks_with(races.pairs[races.counts > 1]))
            result.notes += cut_list_notes(map(self._part.place, cut_tasks.tolist()), "a task")
        certain, doubtful = races.pairs, doubts.pairs
        causes = {
            (index, pair.first.func, pair.second.func, pair.hazard): pair.cause
            for index, pair in cell_pairs
        }
        racy, overlaps = set(), []
        _, bounds = self._meanings.boxes.shared(certain, assume_overlap=False)
        for number, rows in enumerate(certain.tolist()):
            first, second = map(self._sides.of, rows)
            hazard = hazard_of(first.write, second.write)
            index = int(self._columns.task_index[rows[0]])
            cause = causes.get((index, first.op.func, second.op.func, hazard))
            is_implied = len(listed) <= number < len(listed) + len(implied)
            count = int(races.counts[number])
            overlap = self._entries.overlap(first, second, bounds[number], cause, is_implied, count)
            overlaps.append((overlap, cause))
            if not overlap.is_one_scatter:
                racy.add(index)
        result.overlaps += with_blame_moved_to_kernel(overlaps)
        if doubtful.size:
            self._add_doubts(*doubts, result)
        self._add_out_of_bounds(result)
        if cell_pairs:
            is_suspect = self._tasks_with(certain) | self._tasks_with(doubtful)
            self._add_cell_pairs(cell_pairs, racy, is_suspect, result)


def _nodes_of(index: int, pair: UnorderedPair) -> tuple[int, int]:
    return keys.node_key(index, pair.first), keys.node_key(index, pair.second)


def _disjoint(pair: UnorderedPair) -> Remark:
    """Returns the note for a cell pair whose boxes do not meet."""
    message = f"nothing orders {pair.first} and {pair.second}, which share a cell but no element"
    place = pair.stream, pair.launch, pair.task, pair.slot, pair.cell
    return Remark(*place, DISJOINT_BOXES.name, message, at=pair.second_at)
