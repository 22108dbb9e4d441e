"""Handles a task or a parallel loop that has more racing pairs than can be listed.

The pairs are then counted and not listed. Operands are sorted into kinds, C counts the pairs of
each two kinds, and each finding keeps one pair as its example.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.races import describing
from tilecodec._debugger.races.sides import RaceSides
from tilecodec._debugger.verdict.entries import Remark
from tilecodec._debugger.verdict.kinds import MORE_OVERLAPS
from tilecodec._native.analysis import IGNORED, Boxes, NumberedGraph, OverlapCounts
from tilecodec._native.rows import grouped
from tilecodec._run.graph import Graph
from tilecodec._run.operands.meanings import Meanings
from tilecodec._trace import keys
from tilecodec._trace.row_types import PerTask


class CountedPairs(NamedTuple):
    """Pairs of operands, each with the number of pairs that it stands for."""

    pairs: Array
    counts: Array

    @classmethod
    def each_once(cls, pairs: Array) -> CountedPairs:
        return cls(pairs, np.ones(len(pairs), np.int64))

    def followed_by(self, other: CountedPairs) -> CountedPairs:
        pairs = np.concatenate([self.pairs, other.pairs])
        return CountedPairs(pairs, np.concatenate([self.counts, other.counts]))

    def where(self, is_kept: Array) -> CountedPairs:
        return CountedPairs(self.pairs[is_kept], self.counts[is_kept])

    def one_for_each_finding(self, subjects: Array) -> CountedPairs:
        """Returns the first pair of each finding and hazard, with the sum of their counts.
        `subjects` is from `describing.subjects_of`."""
        finding_of, firsts = grouped(*subjects[self.pairs].T)
        sums = np.bincount(finding_of, self.counts, firsts.size).astype(np.int64)
        return CountedPairs(self.pairs[firsts], sums)


class PairCounter(NamedTuple):
    """Counts the pairs of operands that conflict, share memory, and have no path between them.

    The arrays have an entry for each operand of `boxes`. Two operands are compared if they are in
    one of the `groups` and in different `steps`. `nodes` are their places in `graph`. A count that
    `is_certain` has only pairs that race however the doubts fall.
    """

    graph: NumberedGraph
    boxes: Boxes
    access: Array
    groups: Array
    steps: Array
    nodes: Array
    is_certain: bool

    def _count(self, kinds: Array | None) -> OverlapCounts:
        places = self.groups, self.steps, self.nodes
        return self.graph.count_overlaps(
            self.boxes, self.access, *places, kinds, assume_overlap=not self.is_certain
        )

    def racing_operands(self) -> tuple[Array, Array]:
        """Returns the operands that are in any pair, and a node of each cycle in the graph."""
        counted = self._count(None)
        return np.flatnonzero(counted.involved), counted.cycles

    def by_kinds(self, kinds: Array) -> CountedPairs:
        """Returns the earliest pair of each two kinds of operand, and how many pairs those have."""
        counted = self._count(kinds)
        return CountedPairs(counted.examples, counted.counts)


def cut_list_notes(places: Iterable[tuple[int, int, int]], what: str) -> Iterator[Remark]:
    """Yields a note for each of these tasks, which says that `what` it names was only counted."""
    message = (
        f"{what} has too many pairs of operands to list. Each finding has one as its example, and "
        "counts them all"
    )
    return (Remark(*place, -1, -1, MORE_OVERLAPS.name, message) for place in places)


def _counter_in_tasks(
    meanings: Meanings, graph: Graph, tasks: PerTask, *, certain: bool
) -> PairCounter:
    columns = meanings.operands.columns
    access = np.where(
        tasks[columns.task_index], meanings.access(certain=certain), np.uint8(IGNORED)
    )
    nodes = graph.merged(columns.node) if certain else columns.node
    numbered = (graph.assuming_edges() if certain else graph).numbered(nodes)
    instances = keys.instance_of(columns.node)
    return PairCounter(
        numbered, meanings.boxes, access, columns.task_index, instances, nodes, certain
    )


def _subjects(meanings: Meanings, sides: RaceSides, rows: Array) -> Array:
    """Returns `describing.subjects_of` these operands. That is slow, so only one operand of each
    kind is asked."""
    tasks = meanings.operands.columns.task_index
    kinds, firsts = grouped(meanings.kinds_in_tasks()[rows])
    subjects = describing.subjects_of(rows[firsts], tasks, sides.of)
    subjects[rows] = subjects[rows[firsts]][kinds]
    return subjects


def count_in_tasks(
    meanings: Meanings, sides: RaceSides, graph: Graph, tasks: PerTask, judged: PerTask
) -> tuple[CountedPairs, CountedPairs]:
    """Returns the certain pairs of these tasks, and the doubtful pairs of those that are `judged`.
    No pair is left out because it follows from others."""
    graph = graph.of_tasks(tasks)
    racing, cycles = _counter_in_tasks(meanings, graph, tasks, certain=True).racing_operands()
    subjects = _subjects(meanings, sides, racing)
    accesses = meanings.access(certain=True), meanings.access(certain=False)
    task_indices, doubts = meanings.operands.columns.task_index, meanings.doubts().values()
    kinds = keys.numbered_rows(task_indices, subjects, *accesses, *doubts)
    # The edges that a cut graph may lack can close a cycle, and then no pair is certain.
    has_cycle = meanings.operands.part.marking(keys.task_of(cycles))
    certain = _counter_in_tasks(meanings, graph, tasks & ~has_cycle, certain=True).by_kinds(kinds)
    possible = _counter_in_tasks(meanings, graph, tasks & judged, certain=False).by_kinds(kinds)
    certain_kinds = keys.joined(*kinds[certain.pairs].T)
    is_doubtful = ~keys.contains(certain_kinds, keys.joined(*kinds[possible.pairs].T))
    return certain.one_for_each_finding(subjects), possible.where(is_doubtful)
