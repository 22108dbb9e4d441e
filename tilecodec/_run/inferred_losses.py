"""Finds lost records that the decoder could not notice, by comparing the records that are left."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._trace import keys
from tilecodec._trace.row_types import PerTask
from tilecodec._trace.rows import Tables

_EDGE = "the edge {src_func}!{src_op} -> {dst_func}!{dst_op}, which has no record of its own"


class InferredLoss(NamedTuple):
    """Records of a task that must be missing, and the `evidence` for that in words. If the loss
    `may_misplace` rows, those that are left can be in the wrong task or function."""

    evidence: str
    may_misplace: bool


def _first_in_each_task(
    table: keys.Columns, is_wrong: Array, template: str, *, may_misplace: bool
) -> Iterator[tuple[int, InferredLoss]]:
    """Yields the index of each task with a wrong row, and a loss that describes its first."""
    rows = np.flatnonzero(is_wrong)
    for index in rows[keys.first_rows(table["task_index"][rows])].tolist():
        row = keys.row_of(table, index)
        yield row["task_index"], InferredLoss(template.format_map(row), may_misplace)


def missing_edge_records(
    rows: Tables, dumped_edges: keys.Columns, should_log_edges: PerTask
) -> Iterator[tuple[int, InferredLoss]]:
    """Yields the tasks in which dyn_topo.txt or a task graph has an edge that no record made."""
    recorded = keys.edge_keys(rows["edges"])
    for source, edges in (("dyn_topo.txt", dumped_edges), ("a task graph", rows["graph_edges"])):
        is_stitched = edges["src_func"] != edges["dst_func"]
        is_expected = is_stitched & should_log_edges[edges["task_index"]]
        if is_expected.any():
            is_missing = is_expected & ~keys.has_edges(recorded, keys.edge_keys(edges))
            template = f"{source} has {_EDGE}"
            yield from _first_in_each_task(edges, is_missing, template, may_misplace=False)


def uneven_graphs(rows: Tables, should_log_graphs: PerTask) -> Iterator[tuple[int, InferredLoss]]:
    """Yields the tasks in which a function has no task graph, or several.

    Where lines are lost between two graphs, the start of one gets the operands of the other.
    """
    functions = rows["functions"]
    listed, wanted = np.sort(keys.instance_keys(rows["graphs"])), keys.instance_keys(functions)
    counts = np.searchsorted(listed, wanted, "right") - np.searchsorted(listed, wanted)
    is_wrong = (counts > 1) | ((counts == 0) & should_log_graphs[functions["task_index"]])
    template = "the log has {count} task graphs of function {func}, and should have one"
    counted = {**functions, "count": counts}
    return _first_in_each_task(counted, is_wrong, template, may_misplace=True)
