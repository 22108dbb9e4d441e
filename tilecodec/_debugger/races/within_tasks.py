"""Judges the operands of some tasks, each task by itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.evidence.graph import Graph
from tilecodec._debugger.evidence.sources import Origins
from tilecodec._debugger.races import describing
from tilecodec._debugger.races.roles import NO, UNSURE, YES, Roles, conflict, reasons_for
from tilecodec._debugger.races.sides import RaceSides
from tilecodec._debugger.verdict.entries import Remark, UnorderedPair, hazard_of
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.unknowns import open_pairs, unknown_at
from tilecodec._native.analysis import IGNORED, Examples
from tilecodec._run.operands.memory import Touches
from tilecodec._trace import keys

_NO_PAIRS = np.zeros((0, 2), np.int64)


class TaskJudge:
    """`searched` marks the tasks that have all their stitched edges, and no cycle."""

    def __init__(
        self, touches: Touches, origins: Origins, graph: Graph, searched: Array, has_baseline: bool
    ) -> None:
        self._has_baseline = has_baseline
        self._touches, self._part, self._operands = touches, touches.part, touches.operands
        self._graph, self._searched = graph.of_tasks(touches.wanted), searched
        self._roles = Roles(touches, origins)
        self._sides = RaceSides(self._roles)
        #: The tasks in which any race would be found.
        self.judged: Array = searched & touches.complete

    def _search(
        self,
        graph: Graph,
        tasks: Array,
        *,
        certain: bool,
        teams: Array | None = None,
        examples: Examples | None = None,
    ) -> Array:
        nodes, owners = self._operands["node"], self._operands["task_index"]
        access = self._roles.access(certain=certain)
        access[~tasks[owners]] |= IGNORED
        if certain:
            nodes, graph = graph.merged(nodes), graph.assuming_edges()
        places = owners, keys.instance_of(nodes), nodes
        pairs, cycles = graph.numbered(nodes).overlaps(
            self._roles.boxes,
            access,
            *places,
            assume_overlap=not certain,
            teams=teams,
            examples=examples,
        )
        return pairs[~keys.contains(keys.task_of(cycles), owners[pairs[:, 0]])]

    def _tasks_with(self, pairs: Array) -> Array:
        return self._part.having({"task_index": self._operands["task_index"][pairs[:, 0]]})

    def _possible_pairs(self) -> Array:
        """With all that can be known, unless less already shows that there is none."""
        if not self._touches.has_sizes.all():  # then hardly a task is settled without the hubs
            self._roles.learn()
        pairs = self._search(self._graph, self._searched, certain=False)
        while pairs.size and self._roles.learn():
            pairs = self._search(self._graph, self._tasks_with(pairs), certain=False)
        return pairs

    def _examples(self, tasks: Array, found: Array, kinds: Array, *, certain: bool) -> Array:
        """One for each two kinds, of the pairs that were found or that follow from those."""
        wanted = Examples(kinds, np.zeros(kinds.size, bool))
        wanted.seeds[found] = True
        pairs = self._search(self._graph, tasks, certain=certain, examples=wanted)
        return pairs[np.lexsort(pairs.T[::-1])]

    def _scatter_teams(self, kinds: Array, tasks: Array) -> Array:
        """A number above 0 for the operands of each scatter, in each tensor."""
        rows = np.flatnonzero(self._roles.is_scatter & tasks[self._operands["task_index"]])
        numbers, of_kinds = dict[Hashable, int](), np.zeros(kinds.size, np.int64)
        for row in rows[keys.first_rows(kinds[rows])].tolist():
            access = self._sides.of(row)
            if not access.tensor.is_private:
                team = access.scatter, access.tensor.base
                of_kinds[kinds[row]] = numbers.setdefault(team, len(numbers) + 1)
        return of_kinds[kinds]

    def _apart_from_scatters(self, certain: Array, kinds: Array) -> tuple[Array, Array]:
        """The races, and the pairs of one scatter's instances. Those are no races, so no other pair
        may be left out for them."""
        teams = self._scatter_teams(kinds, self._tasks_with(certain))
        is_of_one = (teams[certain[:, 0]] == teams[certain[:, 1]]) & (teams[certain[:, 0]] > 0)
        if not is_of_one.any():
            return certain, _NO_PAIRS
        races = self._search(self._graph, self._tasks_with(certain), certain=True, teams=teams)
        return races, certain[is_of_one]

    def _pairs(self) -> tuple[Array, Array, Array]:
        """Those that are certain; one for each other finding that follows from them, because they
        may yet be tolerated; and those in doubt."""
        possible = self._possible_pairs()
        if not possible.size:
            return _NO_PAIRS, _NO_PAIRS, _NO_PAIRS
        operands, suspects = self._operands, self._tasks_with(possible)
        owners, certain = operands["task_index"], self._search(self._graph, suspects, certain=True)
        # In a task that is not judged, what is missing is in doubt anyway.
        suspects &= self.judged
        if not certain.size:
            doubtful = possible[suspects[owners[possible[:, 0]]]]
            return _NO_PAIRS, _NO_PAIRS, describing.distinct_pairs(operands, doubtful)

        kinds = keys.numbered_rows(owners, *self._roles.kind_columns().values())
        races, scatters = self._apart_from_scatters(certain, kinds)
        certain = np.concatenate([races, scatters])
        listed = describing.distinct_pairs(operands, certain)
        examples = self._examples(self._tasks_with(certain), certain, kinds, certain=True)
        implied = describing.of_other_kinds(examples, listed, kinds)
        implied = describing.of_other_findings(implied, listed, owners, self._sides.of)

        graph = self._graph.with_edges(*operands["node"][certain].T)
        doubtful = describing.distinct_pairs(operands, self._search(graph, suspects, certain=False))
        # A doubt that follows from races matters only where those may be tolerated.
        tolerant = suspects & self._tasks_with(certain if self._has_baseline else scatters)
        if tolerant.any():
            more = self._examples(tolerant, possible, kinds, certain=False)
            more = describing.of_other_kinds(more, np.concatenate([examples, doubtful]), kinds)
            doubtful = np.concatenate([doubtful, more])
        return listed, implied, doubtful

    def _add_doubts(self, pairs: Array, result: CheckResult) -> None:
        roles = self._roles
        reasons = reasons_for(pairs, roles.doubts(), roles.access(certain=True), roles.boxes)
        owners = self._operands["task_index"][pairs[:, 0]]
        reasons["cut_graph"] = ~np.logical_or.reduce(list(reasons.values()))
        for reason, own in reasons.items():
            _, firsts, counts = np.unique(owners[own], return_index=True, return_counts=True)
            examples = self._operands["node"][pairs[own][firsts]].tolist()
            for (first, second), count in zip(examples, counts.tolist(), strict=True):
                place = self._part.place(keys.task_of(first))
                ops = keys.op_of(first), keys.op_of(second)
                result.unknown.append(open_pairs(place, reason, *ops, count))

    def _add_out_of_bounds(self, result: CheckResult) -> None:
        """Once for each operation, tensor and direction."""
        operands, rows = self._operands, np.flatnonzero(self._operands["is_outside"])
        if not rows.size:
            return
        while self._roles.learn():
            if (self._roles.hubs[rows] == YES).all():
                return
        rows = rows[~self._roles.has_unusable_box[rows]]
        hubs, nodes = self._roles.hubs[rows], operands["node"][rows]
        rows = rows[hubs == NO]
        accesses = keys.numbered_rows(*(operands[key][rows] for key in ("node", "write", "base")))
        for row in np.sort(rows[keys.first_rows(accesses)]).tolist():
            result.faults.append(describing.out_of_bounds(self._sides.of(row)))
        for node in keys.distinct(nodes[hubs == UNSURE]).tolist():
            place = self._part.place(keys.task_of(node))
            detail = f"{keys.op_of(node)} is out of bounds if it is not"
            result.unknown.append(unknown_at(place, "may_be_hub", detail))

    def _conflicts_of(self, ends: Array) -> tuple[dict[int, list[list[int]]], set[int]]:
        """For pairs of operations, by their number: the rows of operands that bear out a conflict
        in a cell, and those pairs whose operands may conflict at all."""
        touches, boxes = self._touches, self._roles.boxes
        first_rows, owners = keys.spans(*touches.rows_of(ends[:, 0]))
        second_starts, second_counts = touches.rows_of(ends[:, 1])
        second_rows, of_first = keys.spans(second_starts[owners], second_counts[owners])
        pairs, owners = np.stack([first_rows[of_first], second_rows], axis=1), owners[of_first]
        may_conflict = conflict(*self._roles.access(certain=False)[pairs].T)
        may_conflict &= boxes.shared(pairs, assume_overlap=True)[0]
        bases = self._operands["base"][pairs]
        is_shared = (bases[:, 0] == bases[:, 1]) | boxes.shared(pairs, assume_overlap=False)[0]
        bears_out = may_conflict & is_shared & ~self._roles.has_unusable_box[pairs].any(axis=1)
        rows = defaultdict(list)
        for owner, both in zip(owners[bears_out].tolist(), pairs[bears_out].tolist(), strict=True):
            rows[owner].append(both)
        return rows, set(owners[may_conflict].tolist())

    def _add_cell_pairs(
        self,
        found: Sequence[tuple[int, UnorderedPair]],
        racy: set[int],
        is_suspect: Array,
        result: CheckResult,
    ) -> None:
        """Each with its source lines and remedy, or as a note if its boxes do not meet. One whose
        operands are in doubt is left to that unknown."""
        ends = np.array([_nodes_of(index, pair) for index, pair in found])
        shared, suspects = self._conflicts_of(ends)
        has_operands = self._touches.rows_of(ends)[1].min(axis=1) > 0
        for number, ((index, pair), nodes) in enumerate(zip(found, ends.tolist(), strict=True)):
            if pair.first_is_hub or pair.second_is_hub:  # which look up for others
                is_race, is_open = index in racy, is_suspect[index]
            else:
                is_race, is_open = number in shared or not has_operands[number], number in suspects
            if self.judged[index] and not is_race:
                if not is_open:
                    result.notes.append(_disjoint(pair))
                continue
            writes, rows = [pair.hazard != "WAR", pair.hazard != "RAW"], shared.get(number, [])
            fitting = [both for both in rows if self._operands["write"][both].tolist() == writes]
            if fitting:
                first, second = map(self._sides.of, fitting[0])
            else:
                first, second = map(self._sides.of_operation, nodes, writes)
            result.unordered.append(describing.with_sides(pair, first, second))

    def judge(self, cell_pairs: Sequence[tuple[int, UnorderedPair]], result: CheckResult) -> None:
        """Adds to the result. Each cell pair comes with the index of its task."""
        listed, implied, doubtful = self._pairs()
        certain = np.concatenate([listed, implied])
        causes = {
            (index, pair.first.func, pair.second.func, pair.hazard): pair.cause
            for index, pair in cell_pairs
        }
        racy = set()
        _, bounds = self._roles.boxes.shared(certain, assume_overlap=False)
        for number, rows in enumerate(certain.tolist()):
            first, second = map(self._sides.of, rows)
            hazard = hazard_of(first.write, second.write)
            index = int(self._operands["task_index"][rows[0]])
            cause = causes.get((index, first.op.func, second.op.func, hazard))
            is_implied = number >= len(listed)
            overlap = describing.overlap(first, second, bounds[number], cause, is_implied)
            result.overlaps.append(overlap)
            if not overlap._is_one_scatter:
                racy.add(index)
        if doubtful.size:
            self._add_doubts(doubtful, result)
        self._add_out_of_bounds(result)
        if cell_pairs:
            is_suspect = self._tasks_with(certain) | self._tasks_with(doubtful)
            self._add_cell_pairs(cell_pairs, racy, is_suspect, result)


def _nodes_of(index: int, pair: UnorderedPair) -> tuple[int, int]:
    return keys.node_key(index, pair.first), keys.node_key(index, pair.second)


def _disjoint(pair: UnorderedPair) -> Remark:
    message = f"nothing orders {pair.first} and {pair.second}, which share a cell but no element"
    place = pair.stream, pair.launch, pair.task, pair.slot, pair.cell
    return Remark(*place, "disjoint_boxes", message, at=pair.second_at)
