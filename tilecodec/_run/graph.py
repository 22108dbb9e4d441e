"""The graphs of tasks, from the best evidence at hand."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import Boxes, Judgement, NumberedGraph, Suspects
from tilecodec._once import once
from tilecodec._run.group import LaunchGroup
from tilecodec._run.launch import Launch
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.row_types import PerTask

_NO_EDGES = np.zeros((0, 2), np.int64)


@dataclass
class Graph:
    """The edges of any number of tasks, between node keys."""

    sources: Array
    targets: Array
    #: The function instances whose static edges are not all known.
    open_functions: Array
    _numbered: NumberedGraph | None = None

    def merged(self, nodes: Array) -> Array:
        """Returns these nodes with all those of an open function replaced by one, as if it had
        every static edge."""
        if not self.open_functions.size:
            return nodes
        functions = keys.instance_of(nodes)
        return np.where(keys.contains(self.open_functions, functions), functions, nodes)

    def of_tasks(self, wanted: PerTask) -> Graph:
        if wanted.all():
            return self
        kept = wanted[keys.task_of(self.sources)]
        return Graph(self.sources[kept], self.targets[kept], self.open_functions)

    def assuming_edges(self) -> Graph:
        """Returns the graph with each open function as one node. It orders all that the true graph
        may order."""
        if not self.open_functions.size:
            return self
        return Graph(self.merged(self.sources), self.merged(self.targets), self.open_functions)

    def numbered(self, more_nodes: Array) -> NumberedGraph:
        """Returns the graph in the form that C searches, with these nodes too. It is kept, because
        several searches need it."""
        if not self._numbered or not self._numbered.has(more_nodes):
            nodes = np.concatenate([more_nodes, self.sources, self.targets])
            self._numbered = NumberedGraph(keys.distinct(nodes), self.sources, self.targets)
        return self._numbered

    def judge(self, boxes: Boxes, suspects: Suspects) -> Judgement:
        """Returns the pairs that race for certain and those in doubt, by searching this graph and
        `assuming_edges`."""
        fullest = self.assuming_edges()
        if fullest is self:
            known = other = self.numbered(suspects.nodes)
        else:
            ends = fullest.sources, fullest.targets
            known = self.numbered(np.concatenate([suspects.nodes, suspects.fullest_nodes, *ends]))
            other = NumberedGraph(known.nodes, *ends)
        return known.judge(other, keys.task_of(known.nodes), boxes, suspects)


def _edges_in_program(launch: Launch, key: int) -> Array | None:
    """Returns a function's static edges as pairs of operations, or None without a program."""
    if (operations := launch.operations(key)) is None:
        return None
    sources = np.repeat(np.arange(len(operations)), operations.n_successors)
    edges = np.stack([sources, operations.successors], axis=1)
    return edges[(edges[:, 1] >= 0) & (edges[:, 1] < len(operations))]


class Graphs:
    """Makes the graphs of the tasks of one group of launches."""

    def __init__(self, group: LaunchGroup) -> None:
        self._group = group

    def of(self, part: Part) -> Graph:
        """Returns the graph of a part: from dyn_topo.txt for the tasks that it has, and from the
        log for the others."""
        rows, from_log = part.rows, ~part.completeness.is_dumped
        wanted = {"edges": from_log, "static_edges": from_log}
        needs_graph_edges = part.completeness.lacks_edge_records | part.completeness.has_loss
        wanted["graph_edges"] = from_log & needs_graph_edges
        edges = [keys.edge_keys(part.topo.edges)]
        for name, of_task in wanted.items():
            table = rows[name]
            if table.n_rows:
                of_wanted = table if of_task.all() else table.take(of_task[table["task_index"]])
                edges.append(keys.edge_keys(of_wanted))
        functions = rows["functions"]
        cut = functions.take(from_log[functions["task_index"]] & ~part.completeness.has_whole_graph)
        completed, open_functions = self._complete(cut)
        sources, targets = map(np.concatenate, zip(*edges, completed, strict=True))
        return Graph(sources, targets, open_functions)

    def _complete(self, functions: keys.Columns) -> tuple[tuple[Array, Array], Array]:
        """Returns the static edges of function instances whose task graph is cut, and the instances
        whose edges nothing tells."""
        if not functions["key"].size:
            return (_NO_EDGES[:, 0], _NO_EDGES[:, 1]), _NO_EDGES[:, 0]
        launch_and_key = keys.joined(functions["launch"], functions["key"])
        distinct, function_of = np.unique(launch_and_key, return_inverse=True)
        found = [self._static_edges(*divmod(function, 2**32)) for function in distinct.tolist()]
        is_open = np.array([edges is None for edges in found], bool)
        known = [_NO_EDGES if edges is None else edges for edges in found]
        pool, spans = keys.pooled(known or [_NO_EDGES], function_of)
        picked, owners = keys.spans(*spans)
        sources, targets = pool[picked].T
        instances = keys.instance_keys(functions)
        edges = instances[owners] + sources, instances[owners] + targets
        return edges, instances[is_open[function_of]]

    def _static_edges(self, launch: int, key: int) -> Array | None:
        edges = self._group.launches[launch].per_function(_edges_in_program, key)
        return self._edges_in_uncut_graphs.get((launch, key)) if edges is None else edges

    @once
    def _edges_in_uncut_graphs(self) -> dict[tuple[int, int], Array]:
        """The static edges of each function by launch and key, from its first instance whose task
        graph the logger did not cut."""
        found: dict[tuple[int, int], Array] = {}
        for part in self._group.parts(("functions", "graphs", "static_edges")):
            whole = part.rows["functions"].take(part.completeness.has_whole_graph)
            firsts = whole.take(keys.first_rows(keys.joined(whole["launch"], whole["key"])))
            static = part.rows["static_edges"]
            static = static.take(np.argsort(keys.instance_keys(static), kind="stable"))
            edges = np.stack([static["src_op"], static["dst_op"]], axis=1)
            owners, wanted = keys.instance_keys(static), keys.instance_keys(firsts)
            bounds = np.searchsorted(owners, wanted), np.searchsorted(owners, wanted, "right")
            rows = np.stack([firsts["launch"], firsts["key"], *bounds], axis=1)
            for launch, key, start, end in rows.tolist():
                found.setdefault((launch, key), edges[start:end].copy())
        return found
