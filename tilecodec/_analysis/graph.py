"""The graphs of a launch's tasks, from the best evidence at hand."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tilecodec._binding import Array, CData, new, pointer
from tilecodec._program.model import HUB_CORE_TYPES
from tilecodec._trace import keys
from tilecodec._trace.pairing import LaunchFiles
from tilecodec._trace.schema import Tables
from tilecodec._trace.side_files import Topology

_NONE = np.zeros(0, np.int64)


@dataclass
class Graph:
    """Edges between node keys, for any number of tasks."""

    sources: Array
    targets: Array
    #: The tasks whose edges are those of dyn_topo.txt.
    from_topo: Array
    #: The function instances whose static edges are not all known.
    open_functions: Array

    def merged(self, nodes: Array) -> Array:
        """Makes one node of each open function, as if it had every static edge."""
        functions = keys.function_of(nodes)
        return np.where(keys.contains(self.open_functions, functions), functions, nodes)


class NumberedGraph:
    """Edges as the C core takes them, with `extra` nodes that may have none."""

    def __init__(self, sources: Array, targets: Array, extra: Array) -> None:
        self.nodes = keys.distinct(np.concatenate([sources, targets, extra]))
        self._ends = [pointer(self.number(ends)) for ends in (sources, targets)]
        self.native: CData = new("tc_graph *", (self.nodes.size, sources.size, *self._ends))

    def number(self, nodes: Array) -> Array:
        return np.searchsorted(self.nodes, nodes).astype(np.uint32)


class LaunchContext:
    """What is known about one launch beyond the rows in hand."""

    def __init__(self, files: LaunchFiles, names: dict[int, str]) -> None:
        self.files, self.names = files, names
        # key: (the first task that logged its graph whole, sources, targets)
        self._static: dict[int, tuple[int, Array, Array]] = {}

    def topo_of(self, tasks: Array) -> Topology | None:
        topo = self.files.topo
        return (
            topo.part(int(topo.ops["run"][0]), int(tasks.min()), int(tasks.max()))
            if topo and tasks.size
            else None
        )

    def graph(self, rows: Tables) -> Graph:
        """dyn_topo.txt for the tasks that it has, and the log for the others."""
        functions = rows["functions"]
        topo = self.topo_of(np.concatenate([functions["task"], rows["graphs"]["task"]]))
        from_topo = keys.distinct(topo.ops["task"]) if topo else _NONE
        edges = [keys.edge_keys(topo.edges)] if topo else []
        for name in ("edges", "static_edges", "graph_edges"):
            table = rows[name]
            wanted = ~keys.contains(from_topo, table["task"])
            if name == "graph_edges":
                # Edge records are never cut. Only release 0.2 and plain device builds lack them.
                wanted &= is_release_02(rows) | ~keys.contains(functions["task"], table["task"])
            edges.append(keys.edge_keys(table.take(wanted)))
        open_functions = self._add_static_edges(rows, from_topo, edges)
        sources, targets = map(np.concatenate, zip(*edges, strict=True))
        return Graph(sources, targets, from_topo, open_functions)

    def _add_static_edges(
        self, rows: Tables, from_topo: Array, edges: list[tuple[Array, Array]]
    ) -> Array:
        """Completes cut graphs from other instances of their function, or from the program."""
        functions, graphs = rows["functions"], rows["graphs"]
        functions = functions.take(~keys.contains(from_topo, functions["task"]))
        instances = keys.node_keys(functions["task"], functions["func"])
        whole = keys.contains(
            keys.node_keys(graphs["task"], graphs["func"])[graphs["complete"]], instances
        )
        static = rows["static_edges"]
        owners = keys.node_keys(static["task"], static["func"])
        open_functions = [_NONE]
        for key in keys.distinct(functions["key"]).tolist():
            own = functions["key"] == key
            if key not in self._static and (own & whole).any():
                first = int(np.argmax(own & whole))
                mine = owners == instances[first]
                self._static[key] = (
                    int(functions["task"][first]),
                    static["src_op"][mine],
                    static["dst_op"][mine],
                )
            cut = instances[own & ~whole]
            if not cut.size:
                continue
            since, sources, targets = self._from_program(key) or self._static.get(
                key, (2**31, _NONE, _NONE)
            )
            known = keys.task_of(cut) >= since
            edges.append(
                (
                    np.add.outer(cut[known], sources).reshape(-1),
                    np.add.outer(cut[known], targets).reshape(-1),
                )
            )
            open_functions.append(cut[~known])
        return np.concatenate(open_functions)

    def _from_program(self, key: int) -> tuple[int, Array, Array] | None:
        program = self.files.program
        if not program or key >= len(program.functions):
            return None
        operations = program.functions[key].operations
        pairs = [
            (index, after)
            for index, op in enumerate(operations)
            for after in op.successors
            if 0 <= after < len(operations)
        ]
        sources, targets = np.array(pairs, np.int64).reshape(-1, 2).T
        return -1, sources, targets


def is_release_02(rows: Tables) -> bool:
    """Its flat snapshots tell, or else that it stitches functions without a record of how."""
    flat = rows["flat_snapshots"]
    stitched = rows["functions"].n_rows and rows["graph_edges"].n_rows
    silent = stitched and not any(
        rows[name].n_rows for name in ("edges", "fills", "lookups", "losses")
    )
    return bool(silent or (~flat["full_cover"] | (flat["complete"] & (flat["tag"] < 0))).any())


class Labels:
    """Names for the operations in some rows of a launch."""

    def __init__(self, context: LaunchContext, rows: Tables) -> None:
        self._context, self._rows = context, rows
        self._hub_ops: dict[int, set[int]] = {}

    @cached_property
    def _function_keys(self) -> dict[int, int]:
        functions = self._rows["functions"]
        return dict(
            zip(
                keys.node_keys(functions["task"], functions["func"]).tolist(),
                functions["key"].tolist(),
                strict=True,
            )
        )

    @cached_property
    def _hubs_in_topo(self) -> set[int] | None:
        topo = self._context.topo_of(self._rows["functions"]["task"])
        if not topo or not topo.ops["op"].size:
            return None
        nodes = keys.node_keys(topo.ops["task"], topo.ops["func"], topo.ops["op"])
        return set(nodes[np.isin(topo.ops["core_type"], HUB_CORE_TYPES)].tolist())

    def key(self, node: int) -> int:
        return self._function_keys.get(node - keys.split_key(node)[1], -1)

    def function(self, node: int) -> str | None:
        key = self.key(node)
        if key in self._context.names:
            return self._context.names[key]
        program = self._context.files.program
        return (
            program.functions[key].name if program and 0 <= key < len(program.functions) else None
        )

    def is_hub(self, node: int) -> bool | None:
        """None if neither dyn_topo.txt nor a program is at hand."""
        if self._hubs_in_topo is not None:
            return node in self._hubs_in_topo
        key, program = self.key(node), self._context.files.program
        if not program or not 0 <= key < len(program.functions):
            return None
        if key not in self._hub_ops:
            self._hub_ops[key] = {
                op
                for op, leaf in enumerate(program.leaves_of(program.functions[key]))
                if leaf and leaf.is_hub
            }
        return keys.split_key(node)[1] in self._hub_ops[key]
