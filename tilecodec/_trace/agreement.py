"""Whether the files beside a log describe the launch that the log shows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tilecodec._binding import Array
from tilecodec._program.program import Program
from tilecodec._trace import keys
from tilecodec._trace.schema import Tables
from tilecodec._trace.side_files import Topology


def _edge_text(sources: Array, targets: Array, index: int) -> str:
    ends = ("{}!{}".format(*keys.split_key(int(end[index]))) for end in (sources, targets))
    return f"the edge {' -> '.join(ends)} of task {keys.task_of(sources)[index]}"


def topo_disagreement(topo: Topology, rows: Tables) -> str | None:
    """Compares one run with rows of one launch. Tasks that the run lacks are not compared."""
    ops, functions, submitted = topo.ops, rows["functions"], rows["tasks"]
    tasks = keys.distinct(ops["task"])
    instances = keys.node_keys(ops["task"], ops["func"])
    covered = keys.contains(tasks, functions["task"])
    found = keys.look_up(
        instances, ops["key"], keys.node_keys(functions["task"], functions["func"]), -1
    )
    for row in np.flatnonzero(covered & (found != functions["key"]))[:1]:
        return (
            f"function {functions['func'][row]} of task {functions['task'][row]} has another key, "
            "or is missing"
        )
    listed, sizes = np.unique(keys.task_of(keys.distinct(instances)), return_counts=True)
    found = keys.look_up(listed, sizes, submitted["task"], -1)
    for row in np.flatnonzero((found >= 0) & (found != submitted["functions"]))[:1]:
        return (
            f"task {submitted['task'][row]} has {found[row]} functions, "
            f"and {submitted['functions'][row]} in the log"
        )

    own = keys.edge_keys(topo.edges)
    logged = [keys.edge_keys(rows[name]) for name in ("edges", "static_edges", "graph_edges")]
    own_pairs, *logged_pairs = keys.pair_keys(own, *logged)
    for ends, pairs in zip(logged, logged_pairs, strict=True):
        extra = keys.contains(tasks, keys.task_of(ends[0])) & ~keys.contains(own_pairs, pairs)
        for row in np.flatnonzero(extra)[:1]:
            return f"it lacks {_edge_text(*ends, row)}"
    if topo.dialect == "0.2":  # which logs no edge records
        return None
    whole = np.setdiff1d(
        np.intersect1d(functions["task"], submitted["task"]), rows["losses"]["task"]
    )
    stitched = (topo.edges["src_func"] != topo.edges["dst_func"]) & keys.contains(
        whole, topo.edges["task"]
    )
    for row in np.flatnonzero(stitched & ~keys.contains(logged_pairs[0], own_pairs))[:1]:
        return f"the log lacks {_edge_text(*own, row)}"
    return None


def program_disagreement(program: Program, rows: Tables, names: Mapping[int, str]) -> str | None:
    functions, graphs = program.functions, rows["graphs"]
    for key in {*names, *keys.distinct(rows["functions"]["key"]).tolist()}:
        if key >= len(functions):
            return f"it has no function {key}"
        if names.get(key, functions[key].name) != functions[key].name:
            return f"function {key} has another name"
    known = graphs["complete"] & (graphs["key"] >= 0)
    for packed in keys.distinct(
        graphs["key"][known].astype(np.int64) << 32 | graphs["ops_seen"][known]
    ).tolist():
        key, n_ops = divmod(packed, 2**32)
        if key >= len(functions) or len(functions[key].operations) != n_ops:
            return f"function {key} has another number of operations"
    return None
