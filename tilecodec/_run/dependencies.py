"""Every edge of some tasks, once, from whichever source has it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.log import NAMES
from tilecodec._native.rows import grouped
from tilecodec._run.graph import Graph
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.table import TraceTable

_UNKNOWN, _STATIC = map(NAMES["kind"].index, ("unknown", "static"))


class Dependencies(NamedTuple):
    """Edges between node keys, in the order of their tasks. `kinds` index `NAMES["kind"]`, and
    `slots` has the slot that each was stitched for, or -1."""

    sources: Array
    targets: Array
    kinds: Array
    slots: Array


def dependencies_of(part: Part, graph: Graph) -> Dependencies:
    """Returns each edge of the graph once, with its kind and slot if a record of the log tells
    them."""
    _, firsts = grouped(graph.sources, graph.targets)
    firsts = firsts[np.argsort(keys.task_of(graph.sources[firsts]), kind="stable")]
    sources, targets = graph.sources[firsts], graph.targets[firsts]
    kinds, slots = np.full(firsts.size, _STATIC, np.uint8), np.full(firsts.size, -1, np.int32)
    stitched = np.flatnonzero(keys.instance_of(sources) != keys.instance_of(targets))
    # The first record of an edge made it. Later ones are duplicates, and have no kind.
    logged = part.rows["edges"]
    records = keys.rows_in(keys.edge_keys(logged), [sources[stitched], targets[stitched]])
    # An edge without a record has the row -1, which picks the appended value.
    kinds[stitched] = np.append(logged["kind"], [_UNKNOWN])[records]
    slots[stitched] = np.append(logged["stitch_slot"], [-1])[records]
    return Dependencies(sources, targets, kinds, slots)


def dependency_table(part: Part, graph: Graph) -> TraceTable:
    """Returns the part's rows of the trace table `dependencies`."""
    sources, targets, kinds, _ = dependencies_of(part, graph)
    first, second = keys.columns_of(sources), keys.columns_of(targets)
    columns = {
        "launch": part.launch[first["task_index"]],
        "task": part.task[first["task_index"]],
        "src_func": first["func"],
        "src_op": first["op"],
        "dst_func": second["func"],
        "dst_op": second["op"],
        "kind": kinds,
    }
    return part.trace_table("dependencies", columns, named_as="edges")
