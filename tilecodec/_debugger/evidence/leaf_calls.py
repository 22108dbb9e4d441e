"""Every operation of some tasks, with its leaf and its core type."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._run.launch import Launch
from tilecodec._run.origins import Origins
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.rows import span
from tilecodec.programs._model import CORE_TYPES, HUB_CORE_TYPES, Leaf

#: The core type of a hub that only the log or program.json tells of.
_HUB = HUB_CORE_TYPES[0]
#: A leaf and a core type that are not known are -1. A log can have a hash that is not the leaf's.
_ROW = np.dtype(
    [("node", "i8"), ("core_type", "i8"), ("leaf", "i8"), ("leaf_hash", "u8"), ("has_hash", "?")]
)


class LeafCall(NamedTuple):
    """What one operation runs. None is for what nothing tells; a hub has no leaf."""

    core_type: str | None = None
    is_hub: bool = False
    leaf: int | None = None
    leaf_hash: int | None = None


def core_name(core_type: int) -> str:
    return CORE_TYPES.get(core_type, f"type {core_type}")


def _rows(nodes: Array, **known: Array | bool) -> Array:
    rows = np.zeros(nodes.size, _ROW)
    rows["node"], rows["core_type"], rows["leaf"] = nodes, -1, -1
    for key, values in known.items():
        rows[key] = values
    return rows


def _in_topo(part: Part) -> Array:
    ops = part.topo.ops
    known = {key: ops[key] for key in ("core_type", "leaf", "leaf_hash")}
    rows = _rows(keys.instance_keys(ops) + ops["op"], has_hash=ops["leaf_hash"] != 0, **known)
    return rows[part.having(part.rows["functions"])[ops["task_index"]]]


def _in_function(launch: Launch, key: int) -> Array:
    program, function = launch.program, launch.function(key)
    if not program or not function:
        return np.zeros(0, _ROW)
    numbers = {id(leaf): number for number, leaf in enumerate(program.leaves)}
    leaves = (leaf or Leaf(-1, 0) for leaf in program.leaves_of(function))
    rows = [
        (op, leaf.core_type, numbers.get(id(leaf), -1), leaf.hash, leaf.hash != 0)
        for op, leaf in enumerate(leaves)
    ]
    return np.array(rows, _ROW)


def _in_program(part: Part, functions: keys.Columns) -> Array:
    kinds, kind_of = part.kinds_of(functions)
    described = [_in_function(*kind) for kind in kinds] or [np.zeros(0, _ROW)]
    pool, spans = keys.pooled(described, kind_of)
    picked, owners = keys.spans(*spans)
    rows = pool[picked]
    rows["node"] += keys.instance_keys(functions)[owners]
    return rows


def _in_graphs(part: Part) -> list[Array]:
    calls, graphs = part.rows["operations"], part.rows["graphs"]
    index = calls["func_index"]
    # Where leaves are numbered in twos, all numbers are odd, and only the first hash is right.
    plain_launches = calls["launch"][(index > 0) & (index % 2 == 0)]
    is_plain = keys.contains(plain_launches, calls["launch"]) | (index <= 1)
    called = _rows(
        keys.instance_keys(calls) + calls["op"],
        core_type=np.where(index == 0, _HUB, -1),
        leaf=np.where(is_plain, index, -1),
        leaf_hash=calls["func_hash"],
        has_hash=is_plain & (index > 0),
    )
    return [called, _rows(keys.spans(keys.instance_keys(graphs), graphs["ops_seen"])[0])]


class Operations:
    """From dyn_topo.txt, the program or the task graphs, whichever has each first. `rows` is sorted
    by `node`, and has the `more_nodes` too. `complete` says for each task that it lacks none."""

    def __init__(self, part: Part, more_nodes: Array) -> None:
        functions = part.rows["functions"]
        is_left = ~part.having(part.topo.ops)[functions["task_index"]]
        whole = [_in_topo(part), _in_program(part, functions.take(is_left))]
        rows = np.concatenate([*whole, *_in_graphs(part), _rows(keys.distinct(more_nodes))])
        self.rows = rows[keys.first_rows(rows["node"])]
        self.nodes = np.ascontiguousarray(self.rows["node"])
        described = keys.instance_of(np.concatenate([own["node"] for own in whole]))
        is_known = keys.contains(keys.distinct(described), keys.instance_keys(functions))
        is_known |= part.has_whole_graph
        self.complete = part.having(functions) & ~part.having(functions.take(~is_known))

    @property
    def is_hub(self) -> Array:
        return np.isin(self.rows["core_type"], HUB_CORE_TYPES)

    def call_of(self, node: int) -> LeafCall:
        found = self.rows[span(self.nodes, node, node)].tolist()
        if not found:
            return LeafCall()
        _, core_type, leaf, leaf_hash, has_hash = found[0]
        name, is_hub = core_name(core_type) if core_type >= 0 else None, core_type in HUB_CORE_TYPES
        return LeafCall(name, is_hub, leaf if leaf > 0 else None, leaf_hash if has_hash else None)

    def ask_compiler(self, origins: Origins) -> None:
        """Takes hashes and hubs from program.json, which is read only if some are missing."""
        rows = np.flatnonzero(self.rows["core_type"] < 0)
        if not rows.size:
            return
        calls, call_of = origins.calls(keys.columns_of(self.nodes[rows]))
        hashes = np.array([call.leaf_hash if call else 0 for call in calls], np.uint64)[call_of]
        is_hub = np.array([bool(call and call.leaf and call.leaf.is_hub) for call in calls])[
            call_of
        ]
        self.rows["core_type"][rows[is_hub]] = _HUB
        self.rows["leaf_hash"][rows[hashes != 0]] = hashes[hashes != 0]
        self.rows["has_hash"][rows[hashes != 0]] = True
