"""Whether a program and a dyn_topo.txt describe the launches that the log shows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from tilecodec._arrays import Array
from tilecodec._run.completeness import Completeness
from tilecodec._run.side_files.topo import TopoFile, Topology
from tilecodec._trace import keys
from tilecodec._trace.rows import Tables
from tilecodec._trace.task_rows import TaskRows
from tilecodec.programs._operation_arrays import arrays_of
from tilecodec.programs._program import Program

_STITCHED_EDGE = "the edge {src_func}!{src_op} -> {dst_func}!{dst_op} of task {task}"
_STATIC_EDGE = "the edge {func}!{src_op} -> {func}!{dst_op} of task {task}"
_LOGGED_EDGES = {
    "edges": _STITCHED_EDGE,
    "static_edges": _STATIC_EDGE,
    "graph_edges": _STITCHED_EDGE,
}


def _comparisons(topo: Topology, part: TaskRows) -> Iterator[tuple[keys.Columns, Array, str]]:
    """Yields each way in which dyn_topo.txt can disagree with the log: a table, a mask of its rows
    that disagree, and a template for the words about such a row."""
    covered, instances = part.having(topo.ops), keys.instance_keys(topo.ops)
    functions = part.working_functions
    dumped_keys = keys.look_up(instances, topo.ops["key"], keys.instance_keys(functions))
    differs = covered[functions["task_index"]] & (dumped_keys != functions["key"])
    yield functions, differs, "function {func} of task {task} has another key, or is missing"

    sizes = np.bincount(keys.task_of(keys.distinct(instances)), minlength=covered.size)
    sizes += np.bincount(keys.task_of(part.idle_functions), minlength=covered.size)
    submitted = {**part.rows["tasks"], "size": sizes[part.rows["tasks"]["task_index"]]}
    differs = covered[submitted["task_index"]] & (submitted["size"] != submitted["functions"])
    yield submitted, differs, "task {task} has {size} functions, and {functions} in the log"

    graphs = part.rows["graphs"]
    backwards = instances[::-1], topo.ops["op"][::-1] + 1
    n_ops = keys.look_up(*backwards, keys.instance_keys(graphs), missing=2**31)
    yield graphs, n_ops < graphs["ops_seen"], "function {func} of task {task} lacks operations"

    dumped_edges = keys.edge_keys(topo.edges)
    for name, words in _LOGGED_EDGES.items():
        logged = part.rows[name]
        absent = ~keys.has_edges(dumped_edges, keys.edge_keys(logged))
        yield logged, covered[logged["task_index"]] & absent, f"it lacks {words}"
    if topo.dialect != "0.2":  # which logs no edge records
        # An edge that only lacks its record may have lost it, and `inferred_losses` finds that.
        edges = topo.edges
        whole_ops = np.where(graphs["complete"], 2**31 - 1, graphs["ops_seen"] - 1)
        sources = keys.node_keys(edges["task_index"], edges["src_func"])
        is_shown = edges["src_op"] < keys.look_up(keys.instance_keys(graphs), whole_ops, sources)
        is_whole = Completeness(part.rows, part.task.size).is_logged_whole
        expected = (edges["src_func"] != edges["dst_func"]) & is_whole[edges["task_index"]]
        absent = expected & is_shown
        for name in ("graph_edges", "edges"):
            absent &= ~keys.has_edges(keys.edge_keys(part.rows[name]), dumped_edges)
        yield edges, absent, f"the log lacks {_STITCHED_EDGE}"


def topo_disagreements(
    topo: TopoFile, dumped_launches: Mapping[int, int], parts: Iterable[Tables]
) -> dict[int, tuple[int, str]]:
    """Returns, by launch, the earliest task in which dyn_topo.txt disagrees with the log, and how.

    `dumped_launches` has each launch's number in the file. Tasks that the file lacks are not
    compared.
    """
    reasons: dict[int, tuple[int, str]] = {}
    for part in map(TaskRows, parts):
        in_dumps = np.array(
            [dumped_launches.get(launch, -1) for launch in part.launch.tolist()], np.int64
        )
        dumped = topo.of_tasks(in_dumps, part.task)
        for table, disagrees, words in _comparisons(dumped, part):
            rows = np.flatnonzero(disagrees)
            launches = part.launch[table["task_index"][rows]]
            for first in keys.first_rows(launches).tolist():
                row = keys.row_of(table, rows[first])
                launch = int(launches[first])
                if launch not in reasons or row["task"] < reasons[launch][0]:
                    reasons[launch] = row["task"], words.format_map(row)
    return reasons


def program_disagreement(
    program: Program, names: Mapping[int, str], sizes: Iterable[tuple[int, int]]
) -> str | None:
    """Returns how a program disagrees with a launch, or None if it does not. `names` and `sizes`
    have the launch's functions by key, with their names and their numbers of operations or -1."""
    functions = program.functions
    for key, n_ops in sorted({*sizes, *((key, -1) for key in names)}):
        if key >= len(functions):
            return f"it has no function {key}"
        if names.get(key, functions[key].name) != functions[key].name:
            return f"function {key} has another name"
        if n_ops not in (-1, len(arrays_of(functions[key]))):
            return f"function {key} has another number of operations"
    return None
