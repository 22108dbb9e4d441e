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
    """Edges between node keys, for any number of tasks."""

    sources: Array
    targets: Array
    #: The function instances whose static edges are not all known.
    open_functions: Array
    _numbered: NumberedGraph | None = None

    def merged(self, nodes: Array) -> Array:
        """Makes one node of each open function, as if it had every static edge."""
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
        if not self.open_functions.size:
            return self
        return Graph(self.merged(self.sources), self.merged(self.targets), self.open_functions)

    def numbered(self, more_nodes: Array) -> NumberedGraph:
        """Both searches ask, and mostly for nodes that have an edge."""
        if not self._numbered or not self._numbered.has(more_nodes):
            nodes = np.concatenate([more_nodes, self.sources, self.targets])
            self._numbered = NumberedGraph(keys.distinct(nodes), self.sources, self.targets)
        return self._numbered

    def judge(self, boxes: Boxes, suspects: Suspects) -> Judgement:
        fullest = self.assuming_edges()
        if fullest is self:
            own = other = self.numbered(suspects.nodes)
        else:
            ends = fullest.sources, fullest.targets
            own = self.numbered(np.concatenate([suspects.nodes, suspects.fullest_nodes, *ends]))
            other = NumberedGraph(own.nodes, *ends)
        return own.judge(other, keys.task_of(own.nodes), boxes, suspects)


def _edges_in_program(launch: Launch, key: int) -> Array | None:
    if (operations := launch.operations(key)) is None:
        return None
    sources = np.repeat(np.arange(len(operations)), operations.n_successors)
    edges = np.stack([sources, operations.successors], axis=1)
    return edges[(edges[:, 1] >= 0) & (edges[:, 1] < len(operations))]


class Graphs:
    """For the tasks of one group of launches."""

    def __init__(self, group: LaunchGroup) -> None:
        self._group = group

    def of(self, part: Part) -> Graph:
        """dyn_topo.txt for the tasks that it has, and the log for the others."""
        rows, from_log = part.rows, ~part.completeness.is_dumped
        wanted = {"edges": from_log, "static_edges": from_log}
        needs_graph_edges = part.completeness.lacks_edge_records | part.completeness.has_loss
        wanted["graph_edges"] = from_log & needs_graph_edges
        edges = [keys.edge_keys(part.topo.edges)]
        for name, of_task in wanted.items():
            table = rows[name]
            if table.n_rows:
                own = table if of_task.all() else table.take(of_task[table["task_index"]])
                edges.append(keys.edge_keys(own))
        functions = rows["functions"]
        cut = functions.take(from_log[functions["task_index"]] & ~part.completeness.has_whole_graph)
        completed, open_functions = self._complete(cut)
        sources, targets = map(np.concatenate, zip(*edges, completed, strict=True))
        return Graph(sources, targets, open_functions)

    def _complete(self, functions: keys.Columns) -> tuple[tuple[Array, Array], Array]:
        """The static edges of these instances, and the instances of which nothing tells them."""
        if not functions["key"].size:
            return (_NO_EDGES[:, 0], _NO_EDGES[:, 1]), _NO_EDGES[:, 0]
        kind_keys = keys.joined(functions["launch"], functions["key"])
        kinds, kind_of = np.unique(kind_keys, return_inverse=True)
        found = [self._static_edges(*divmod(kind, 2**32)) for kind in kinds.tolist()]
        is_open = np.array([edges is None for edges in found], bool)
        known = [_NO_EDGES if edges is None else edges for edges in found]
        pool, spans = keys.pooled(known or [_NO_EDGES], kind_of)
        picked, owners = keys.spans(*spans)
        sources, targets = pool[picked].T
        instances = keys.instance_keys(functions)
        edges = instances[owners] + sources, instances[owners] + targets
        return edges, instances[is_open[kind_of]]

    def _static_edges(self, launch: int, key: int) -> Array | None:
        edges = self._group.launches[launch].per_function(_edges_in_program, key)
        return self._logged_whole.get((launch, key)) if edges is None else edges

    @once
    def _logged_whole(self) -> dict[tuple[int, int], Array]:
        """By launch and key, from the first instance whose graph the logger did not cut."""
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
