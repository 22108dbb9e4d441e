"""Judges the operands of some tasks, each task by itself."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from tilecodec._analysis import evidence
from tilecodec._analysis.graph import Graph
from tilecodec._analysis.races import describing
from tilecodec._analysis.races.origins import Origins
from tilecodec._analysis.races.parties import Parties
from tilecodec._analysis.races.roles import NO, UNSURE, YES, Roles
from tilecodec._analysis.races.touches import Touches
from tilecodec._analysis.results import CheckResult, Remark, UnorderedPair, hazard_of
from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._native.analysis import IGNORED

_NO_PAIRS = np.zeros((0, 2), np.int64)


class TaskJudge:
    """`searched` marks the tasks that have all their stitched edges, and no cycle."""

    def __init__(self, touches: Touches, origins: Origins, graph: Graph, searched: Array) -> None:
        self._touches, self._tasks, self._operands = touches, touches.tasks, touches.operands
        self._graph, self._searched = graph.of_tasks(touches.wanted), searched
        self._roles, self._parties = Roles(touches, origins), Parties(touches, origins)
        #: The tasks in which any race would be found.
        self.judged: Array = searched & touches.complete

    def _search(self, graph: Graph, tasks: Array, *, certain: bool) -> Array:
        nodes, owners = self._operands["node"], self._operands["task_index"]
        access = self._roles.access(certain=certain)
        access[~tasks[owners]] |= IGNORED
        if certain:
            nodes, graph = graph.merged(nodes), graph.assuming_edges()
        steps = keys.instance_of(nodes)
        pairs, cycles = graph.numbered(nodes).overlaps(
            self._touches.boxes, access, owners, steps, nodes, assume_overlap=not certain
        )
        return pairs[~keys.contains(keys.task_of(cycles), owners[pairs[:, 0]])]

    def _tasks_with(self, pairs: Array) -> Array:
        return self._tasks.having({"task_index": self._operands["task_index"][pairs[:, 0]]})

    def _pairs(self) -> tuple[Array, Array]:
        """Those that are certain, and those that are left in doubt once these are ordered."""
        suspects = self._searched
        while True:
            suspects = self._tasks_with(self._search(self._graph, suspects, certain=False))
            if not suspects.any():
                return _NO_PAIRS, _NO_PAIRS
            if not self._roles.learn():
                break
        certain = self._search(self._graph, suspects, certain=True)
        graph = self._graph.with_edges(*self._operands["node"][certain].T)
        # In a task that is not judged, what is missing is in doubt anyway.
        doubtful = self._search(graph, suspects & self.judged, certain=False)
        distinct = partial(describing.distinct_pairs, self._operands)
        return distinct(certain), distinct(doubtful)

    def _add_doubts(self, pairs: Array, result: CheckResult) -> None:
        reasons = self._roles.doubts(pairs)
        is_comparable, _ = self._touches.boxes.shared(pairs, assume_overlap=False)
        reasons = np.where(reasons != "", reasons, np.where(is_comparable, "cut_graph", "no_sizes"))
        owners = self._operands["task_index"][pairs[:, 0]]
        for reason in np.unique(reasons).tolist():
            own = reasons == reason
            _, firsts, counts = np.unique(owners[own], return_index=True, return_counts=True)
            examples = self._operands["node"][pairs[own][firsts]].tolist()
            for (first, second), count in zip(examples, counts.tolist(), strict=True):
                place = self._tasks.place(keys.task_of(first))
                ops = keys.op_of(first), keys.op_of(second)
                result.unknown.append(evidence.open_pairs(place, reason, *ops, count))

    def _add_out_of_bounds(self, result: CheckResult) -> None:
        rows = self._touches.out_of_bounds()
        if not rows.size:
            return
        while self._roles.learn():
            if (self._roles.hubs[rows] == YES).all():
                return
        hubs, nodes = self._roles.hubs[rows], self._operands["node"][rows]
        for row in rows[hubs == NO][keys.first_rows(nodes[hubs == NO])].tolist():
            result.faults.append(describing.out_of_bounds(self._parties.of(row)))
        for node in keys.distinct(nodes[hubs == UNSURE]).tolist():
            place = self._tasks.place(keys.task_of(node))
            detail = f"{keys.op_of(node)} is out of bounds if it is not"
            result.unknown.append(evidence.unknown(place, "may_be_hub", detail))

    def _add_cell_pairs(
        self, found: Sequence[tuple[int, UnorderedPair]], is_racy: Array, result: CheckResult
    ) -> None:
        """Each with its source lines and remedy, or as a note if its boxes do not meet."""
        ends = np.array([_nodes_of(index, pair) for index, pair in found])
        rows, owners, _ = self._touches.shared(*ends.T)
        shared: dict[int, list[list[int]]] = {}
        for owner, both in zip(owners.tolist(), rows.tolist(), strict=True):
            shared.setdefault(owner, []).append(both)
        _, operand_counts = self._touches.rows_of(ends)
        for number, ((index, pair), nodes) in enumerate(zip(found, ends.tolist(), strict=True)):
            writes = [pair.hazard != "WAR", pair.hazard != "RAW"]
            kinds = [self._operands["write"][both].tolist() for both in shared.get(number, [])]
            if pair.first_is_hub or pair.second_is_hub:  # which look up for others
                is_harmless = not is_racy[index]
            else:
                is_harmless = operand_counts[number].all() and not any(map(any, kinds))
            if is_harmless and self.judged[index]:
                result.notes.append(_disjoint(pair))
                continue
            if writes in kinds:
                first, second = map(self._parties.of, shared[number][kinds.index(writes)])
            else:
                first, second = map(self._parties.of_operation, nodes, writes)
            result.unordered.append(describing.with_parties(pair, first, second))

    def judge(self, cell_pairs: Sequence[tuple[int, UnorderedPair]], result: CheckResult) -> None:
        """Adds to the result. Each cell pair comes with the index of its task."""
        certain, doubtful = self._pairs()
        causes = {
            (index, pair.first.func, pair.second.func, pair.hazard): pair.cause
            for index, pair in cell_pairs
        }
        _, bounds = self._touches.boxes.shared(certain, assume_overlap=False)
        for rows, own_bounds in zip(certain.tolist(), bounds, strict=True):
            first, second = map(self._parties.of, rows)
            hazard = hazard_of(first.write, second.write)
            index = self._operands["task_index"][rows[0]]
            cause = causes.get((index, first.op.func, second.op.func, hazard))
            result.overlaps.append(describing.overlap(first, second, own_bounds, cause))
        if doubtful.size:
            self._add_doubts(doubtful, result)
        self._add_out_of_bounds(result)
        if cell_pairs:
            is_racy = self._tasks_with(certain) | self._tasks_with(doubtful)
            self._add_cell_pairs(cell_pairs, is_racy, result)


def _nodes_of(index: int, pair: UnorderedPair) -> tuple[int, int]:
    return keys.node_key(index, pair.first), keys.node_key(index, pair.second)


def _disjoint(pair: UnorderedPair) -> Remark:
    message = f"nothing orders {pair.first} and {pair.second}, which share a cell but no element"
    place = pair.stream, pair.launch, pair.task, pair.slot, pair.cell
    return Remark(*place, "disjoint_boxes", message, at=pair.second_at)
