"""Measures the graphs of some tasks: their critical paths, and their edges by kind and slot."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import Measures, NumberedGraph
from tilecodec._native.log import NAMES
from tilecodec._run.dependencies import dependencies_of
from tilecodec._run.graph import Graph
from tilecodec._run.operations import Operations
from tilecodec._run.part import Part
from tilecodec._trace import keys

#: A stitched edge whose kind the log does not give is just that.
EDGE_KINDS = ("stitched", *NAMES["kind"][1:])


class EdgeGroup(NamedTuple):
    """How many `edges` of one kind and slot a task has. Of those, some are `implied` by others, and
    some are on the `critical` path."""

    task_index: int
    kind: int
    slot: int
    edges: int
    implied: int
    critical: int


class Shapes(NamedTuple):
    """The measures of a part's tasks. `critical_path` and `has_cycle` have an entry for each task.
    `path` has the working operations on one longest path of each task, in their order."""

    critical_path: Array
    has_cycle: Array
    edges: list[EdgeGroup]
    path: Array


def _critical_edges(measures: Measures, nodes: Array, sources: Array) -> tuple[Array, Array]:
    """Returns the deepest node of each task, and a mask of the edges on one longest path to
    each."""
    task_indices = keys.task_of(nodes)
    order = np.lexsort((-measures.depths, task_indices))
    deepest = order[keys.differs_from_previous(task_indices[order])]
    is_critical, steps = np.zeros(sources.size, bool), measures.arrivals[deepest]
    while (steps := steps[steps >= 0]).size:
        is_critical[steps] = True
        steps = measures.arrivals[sources[steps]]
    return deepest, is_critical


def measure(part: Part, graph: Graph, operations: Operations) -> Shapes:
    """Returns the critical path and the counts of edges of each task. A hub does no work, so it
    adds nothing to a path."""
    nodes = operations.nodes
    edges = dependencies_of(part, graph)
    sources, targets = nodes.searchsorted(edges.sources), nodes.searchsorted(edges.targets)
    # Which of two longest paths is chosen must not depend on the source of the edges.
    order = np.argsort(keys.joined(sources, targets))
    sources, targets = sources[order], targets[order]
    measures = NumberedGraph(nodes, nodes[sources], nodes[targets]).measure(~operations.is_hub)
    deepest, is_critical = _critical_edges(measures, nodes, sources)
    lengths = np.zeros(part.task.size, np.int64)
    lengths[keys.task_of(nodes[deepest])] = measures.depths[deepest]

    kinds, kind_of = np.unique(keys.joined(edges.kinds, edges.slots)[order], return_inverse=True)
    groups = keys.joined(keys.task_of(nodes[sources]), kind_of)
    groups, group_of = np.unique(groups, return_inverse=True)
    kind_and_slot = kinds[groups & 0xFFFFFFFF]
    counts = (np.bincount(group_of, flags) for flags in (None, measures.implied, is_critical))
    columns = np.stack(
        [groups >> 32, kind_and_slot >> 32, kind_and_slot.astype(np.int32), *counts], axis=1
    )
    has_cycle = part.marking(keys.task_of(measures.cycles))
    steps = np.append(sources[is_critical], deepest)
    steps = steps[~operations.is_hub[steps]]
    path = nodes[steps[np.lexsort((measures.depths[steps], keys.task_of(nodes[steps])))]]
    counted = list(map(EdgeGroup._make, columns.astype(np.int64).tolist()))
    return Shapes(lengths, has_cycle, counted, path)
