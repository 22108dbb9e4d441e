"""Counts the races of tasks that have too many to list, and keeps an example of each finding."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.races import describing
from tilecodec._debugger.races.sides import RaceSides
from tilecodec._native.analysis import IGNORED, OverlapCounts
from tilecodec._native.rows import grouped
from tilecodec._run.graph import Graph
from tilecodec._run.operands.meanings import Meanings
from tilecodec._trace import keys


class CountedPairs(NamedTuple):
    """Pairs of operands, each with how many it stands for."""

    pairs: Array
    counts: Array

    @classmethod
    def each_once(cls, pairs: Array) -> CountedPairs:
        return cls(pairs, np.ones(len(pairs), np.int64))

    def followed_by(self, other: CountedPairs) -> CountedPairs:
        pairs = np.concatenate([self.pairs, other.pairs])
        return CountedPairs(pairs, np.concatenate([self.counts, other.counts]))


def _count(
    meanings: Meanings, graph: Graph, tasks: Array, kinds: Array | None, *, certain: bool
) -> OverlapCounts:
    owners, nodes = meanings.operands.rows["task_index"], meanings.operands.rows["node"]
    access = np.where(tasks[owners], meanings.access(certain=certain), np.uint8(IGNORED))
    places = owners, keys.instance_of(nodes), graph.merged(nodes) if certain else nodes
    numbered = (graph.assuming_edges() if certain else graph).numbered(places[2])
    return numbered.count_overlaps(
        meanings.boxes, access, *places, kinds, assume_overlap=not certain
    )


def _subjects(meanings: Meanings, sides: RaceSides, rows: Array) -> Array:
    """As `describing.subjects_of`, which is slow for each row, from one row of each kind."""
    owners = meanings.operands.rows["task_index"]
    kinds, firsts = grouped(meanings.kinds_in_tasks()[rows])
    subjects = describing.subjects_of(rows[firsts], owners, sides.of)
    subjects[rows] = subjects[rows[firsts]][kinds]
    return subjects


def count_races(
    meanings: Meanings, sides: RaceSides, graph: Graph, tasks: Array, judged: Array
) -> tuple[CountedPairs, CountedPairs]:
    """The certain pairs of these tasks, and the doubtful pairs of those that are `judged`. No pair
    is left out because it follows from others."""
    graph = graph.of_tasks(tasks)
    racing = _count(meanings, graph, tasks, None, certain=True)
    subjects = _subjects(meanings, sides, np.flatnonzero(racing.involved))
    accesses = meanings.access(certain=True), meanings.access(certain=False)
    owners, doubts = meanings.operands.rows["task_index"], meanings.doubts().values()
    kinds = keys.numbered_rows(owners, subjects, *accesses, *doubts)

    # The edges that a cut graph may lack can close a cycle, and then no pair is certain.
    has_cycle = meanings.operands.part.having({"task_index": keys.task_of(racing.cycles)})
    certain = _count(meanings, graph, tasks & ~has_cycle, kinds, certain=True)
    possible = _count(meanings, graph, tasks & judged, kinds, certain=False)
    known, found = (keys.joined(*kinds[own.examples].T) for own in (certain, possible))
    is_doubt = ~keys.contains(known, found)
    races = describing.one_of_each_finding(certain.examples, certain.counts, subjects)
    doubtful = CountedPairs(possible.examples[is_doubt], possible.counts[is_doubt])
    return CountedPairs(*races), doubtful
