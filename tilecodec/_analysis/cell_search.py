"""Finds the unordered pairs of some tasks' cell tables, where the graph is known well enough."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tilecodec._analysis import evidence
from tilecodec._analysis.accesses import records_by_cell, unordered
from tilecodec._analysis.graph import Graph
from tilecodec._analysis.pairs import describe
from tilecodec._analysis.results import CheckResult, Remark, UnorderedPair
from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._run.stretch import Tasks


class CellSearch(NamedTuple):
    """Each pair is with the index of its task. The other two are for each task."""

    pairs: list[tuple[int, UnorderedPair]]
    searched: Array
    has_bad_graph: Array


def _has_unconfirmed_gap(tasks: Tasks, found: list[tuple[int, UnorderedPair]]) -> Array:
    """For each task. A look-up without its edge is the runtime's fault only if a second witness
    lacks that edge too."""
    graphs = tasks.rows["graphs"]
    cut = graphs.take(~graphs["complete"] & ~tasks.having(tasks.topo.ops)[graphs["task_index"]])
    sources = zip(cut["task_index"].tolist(), cut["func"].tolist(), strict=True)
    whole_ops = dict(zip(sources, (cut["ops_seen"] - 1).tolist(), strict=True))
    doubted = np.zeros(tasks.task.size, bool)
    for index, pair in found:
        is_cut = pair.first.op >= whole_ops.get((index, pair.first.func), math.inf)
        doubted[index] |= is_cut and pair.cause == "edge_absent"
    return doubted


def search_cells(tasks: Tasks, graph: Graph, result: CheckResult) -> CellSearch:
    """Adds cycles and unknowns to the result."""
    searched = evidence.can_be_searched(tasks) & ~tasks.is_silent
    records = records_by_cell(tasks, searched)
    owners = records["task_index"]
    pairs, cycles = unordered(records, graph)
    cycles = cycles[evidence.can_be_searched(tasks)[keys.task_of(cycles)]]
    for node in cycles[keys.first_rows(keys.task_of(cycles))].tolist():
        message = f"operation {keys.op_of(node)} depends on itself, so the task was not checked"
        result.faults.append(Remark(*tasks.place(keys.task_of(node)), -1, -1, "cycle", message))
    has_bad_graph = tasks.having({"task_index": keys.task_of(cycles)})
    searched &= ~has_bad_graph
    if pairs.size:
        is_unsure = evidence.may_lack_stitches(tasks)[owners[pairs[:, 0]]]
        for index in keys.distinct(owners[pairs[is_unsure, 0]]).tolist():
            result.unknown.append(evidence.unknown(tasks.place(index), "cut_stitches"))
            searched[index] = False
        pairs = pairs[~is_unsure]
    if pairs.size and graph.open_functions.size:
        certain, _ = unordered(records, graph, assume_edges=True)
        certain = certain[searched[owners[certain[:, 0]]]]
        is_unsure = ~keys.contains(records["group"][certain[:, 0]], records["group"][pairs[:, 0]])
        for index in keys.distinct(owners[pairs[is_unsure, 0]]).tolist():
            result.unknown.append(evidence.unknown(tasks.place(index), "cut_graph"))
        pairs = certain
    found = []
    if pairs.size:
        indices = owners[pairs[:, 0]]
        found = list(zip(indices.tolist(), describe(tasks, records, pairs), strict=True))
        doubted = _has_unconfirmed_gap(tasks, found)
        for index in np.flatnonzero(doubted).tolist():
            result.unknown.append(evidence.unknown(tasks.place(index), "unconfirmed_edge"))
        found = [(index, pair) for index, pair in found if not doubted[index]]
        searched &= ~doubted
        has_bad_graph |= doubted
    result.coverage.accesses += int(searched[owners].sum())
    return CellSearch(found, searched, has_bad_graph)
