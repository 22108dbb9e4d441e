"""Finds gaps that no record shows by itself, by holding records against each other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._run.side_files.topo import Topology
from tilecodec._trace import keys
from tilecodec._trace.task_rows import TaskRows

_EDGE = "the edge {src_func}!{src_op} -> {dst_func}!{dst_op}, which has no record of its own"


class HiddenGap(NamedTuple):
    """With one that `is_local`, what the log does show is still of its right function."""

    words: str
    is_local: bool


def _first_in_each_task(
    table: keys.Columns, rows: Array, words: str, is_local: bool
) -> Iterator[tuple[int, HiddenGap]]:
    rows = np.flatnonzero(rows)
    for index in rows[keys.first_rows(table["task_index"][rows])].tolist():
        row = keys.row_of(table, index)
        yield row["task_index"], HiddenGap(words.format_map(row), is_local)


def _uneven_graphs(part: TaskRows, has_ended: Array) -> Iterator[tuple[int, HiddenGap]]:
    """Where lines are lost between two graphs, the start of one gets the operands of the other."""
    functions, graphs = part.rows["functions"], part.rows["graphs"]
    listed, wanted = np.sort(keys.instance_keys(graphs)), keys.instance_keys(functions)
    counts = np.searchsorted(listed, wanted, "right") - np.searchsorted(listed, wanted)
    is_expected = (part.having(graphs) & has_ended)[functions["task_index"]]
    words = "the log has {count} task graphs of function {func}, and should have one"
    is_wrong = (counts > 1) | ((counts == 0) & is_expected)
    return _first_in_each_task({**functions, "count": counts}, is_wrong, words, False)


def hidden_gaps(
    part: TaskRows, topo: Topology, logs_edges: Array, has_ended: Array
) -> dict[int, HiddenGap]:
    """By the index of each task that has one. The last two arguments are for each task."""
    found: dict[int, HiddenGap] = {}
    recorded = keys.edge_keys(part.rows["edges"])
    is_whole = logs_edges & part.having(part.rows["tasks"])
    for source, edges in (("dyn_topo.txt", topo.edges), ("a task graph", part.rows["graph_edges"])):
        is_expected = (edges["src_func"] != edges["dst_func"]) & is_whole[edges["task_index"]]
        if is_expected.any():
            is_missing = is_expected & ~keys.has_edges(recorded, keys.edge_keys(edges))
            found.update(_first_in_each_task(edges, is_missing, f"{source} has {_EDGE}", True))
    found.update(_uneven_graphs(part, has_ended))
    return found
