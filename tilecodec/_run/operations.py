"""Every operation of a part: its leaf, its core type, and its call in the kernel's table."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._once import once
from tilecodec._run.compiled.table import KernelTable, Root, Rows, joined_rows
from tilecodec._run.launch import Launch
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.inputs import COMPILED_GRAPHS
from tilecodec.programs._model import CORE_TYPES, HUB_CORE_TYPES, Leaf

#: The core type of a hub that only the log or program.json tells of.
_HUB = HUB_CORE_TYPES[0]
#: For each column of a listing, the value that stands for "not known". A task graph can have
#: another leaf's hash, so what it has is only a `likely_hash` unless that is ruled out.
_UNKNOWN = {"core_type": -1, "leaf": -1, "opmagic": -1, "leaf_hash": 0, "likely_hash": 0}
_IN_PROGRAM = ("op", "core_type", "leaf", "opmagic", "leaf_hash")
_NO_NODES = np.zeros(0, np.int64)


class LeafCall(NamedTuple):
    """What one operation runs. None is for what nothing tells; a hub has no leaf."""

    core_type: str | None = None
    is_hub: bool = False
    leaf: int | None = None
    leaf_hash: int | None = None


class Calls(NamedTuple):
    """Where the operations of a part are in their kernel's `table`.

    `row` has each operation's call there, or -1. An operation `is_proven` if it is known to have
    run that call's leaf. `refuted` are the indices of the tasks that ran another.
    """

    table: Rows
    row: Array
    is_proven: Array
    refuted: list[int]


def core_name(core_type: int) -> str:
    return CORE_TYPES.get(core_type, f"type {core_type}")


def _listed_in_topo(part: Part) -> keys.Columns:
    ops = part.topo.ops
    listing = {key: ops[key] for key in ("core_type", "leaf", "opmagic")}
    listing["leaf_hash"] = ops["leaf_hash"].view(np.int64)
    listing["node"] = keys.instance_keys(ops) + ops["op"]
    is_begun = part.completeness.is_begun[ops["task_index"]]
    return listing if is_begun.all() else {key: listing[key][is_begun] for key in listing}


def _in_function(launch: Launch, key: int) -> Array:
    """Returns a row of `_IN_PROGRAM` for each operation of a function."""
    operations = launch.operations(key)
    if not launch.program or not operations:
        return np.zeros((0, len(_IN_PROGRAM)), np.int64)
    leaves = launch.program.leaves
    numbers = np.where(operations.leaf < len(leaves), operations.leaf, -1)
    called = [leaves[number] if number >= 0 else Leaf(-1, 0) for number in numbers.tolist()]
    columns = (
        range(len(called)),
        [leaf.core_type for leaf in called],
        numbers,
        np.full(len(called), -1) if operations.opmagic is None else operations.opmagic,
        np.array([leaf.hash for leaf in called], np.uint64).view(np.int64),
    )
    return np.array(columns, np.int64).T


def _listed_in_program(part: Part, functions: keys.Columns) -> keys.Columns:
    if not functions["func"].size:
        return {"node": _NO_NODES}
    pool, spans = keys.pooled(*part.per_function(_in_function, functions))
    picked, owners = keys.spans(*spans)
    listing = dict(zip(_IN_PROGRAM, pool[picked].T, strict=True))
    listing["node"] = keys.instance_keys(functions)[owners] + listing.pop("op")
    return listing


def _listed_in_graphs(part: Part) -> keys.Columns:
    if (calls := part.rows.get("operations")) is None:  # a question about cells can do without
        return {"node": _NO_NODES}
    index, hashes = calls["func_index"], calls["func_hash"].view(np.int64)
    # Some compiler options make the log print leaf k as 2k - 1, with the hash of that other leaf.
    # A task with an even number cannot be of those.
    is_even = (index > 0) & (index & 1 == 0)
    is_reliable = part.marking(calls["task_index"][is_even])[calls["task_index"]]
    is_reliable |= index <= 1
    return {
        "node": keys.instance_keys(calls) + calls["op"],
        "core_type": np.where(index == 0, _HUB, -1),
        "leaf": np.where(is_reliable, index, -1),
        "opmagic": calls["opmagic"],
        "leaf_hash": np.where(is_reliable & (index > 0), hashes, 0),
        "likely_hash": hashes,
    }


class Operations:
    """The operations that dyn_topo.txt, the program or the task graphs list, and the `more_nodes`.

    Each fact is from the first of those sources that has it. `nodes` is sorted, and the other
    arrays are in its order.
    """

    def __init__(self, part: Part, more_nodes: Array = _NO_NODES) -> None:
        self._part = part
        functions, graphs = part.rows["functions"], part.rows["graphs"]
        is_left = ~part.completeness.is_dumped[functions["task_index"]]
        self._whole = _listed_in_topo(part), _listed_in_program(part, functions.take(is_left))
        listings = (*self._whole, _listed_in_graphs(part))
        in_graphs, _ = keys.spans(keys.instance_keys(graphs), graphs["ops_seen"])
        listed = (listing["node"] for listing in listings)
        self.nodes = keys.distinct(np.concatenate([*listed, in_graphs, more_nodes]))
        self._logged = {key: np.full(self.nodes.size, value) for key, value in _UNKNOWN.items()}
        for listing in reversed(listings):
            rows = self.nodes.searchsorted(listing["node"])
            for key in listing.keys() & _UNKNOWN if rows.size else ():
                is_known = listing[key] != _UNKNOWN[key]
                self._logged[key][rows[is_known]] = listing[key][is_known]

    @once
    def complete(self) -> Array:
        """For each task, whether none of its operations is missing."""
        part, functions = self._part, self._part.rows["functions"]
        described = keys.instance_of(np.concatenate([listing["node"] for listing in self._whole]))
        is_known = keys.contains(keys.distinct(described), keys.instance_keys(functions))
        is_known |= part.completeness.has_whole_graph
        complete: Array = part.having(functions) & ~part.having(functions.take(~is_known))
        return complete

    @once
    def _root_hashes(self) -> dict[tuple[int, int], int]:
        ops = self._part.topo.ops
        launches = {"launch": self._part.launch[ops["task_index"]], **ops}
        rows = keys.distinct_rows(launches, "launch", "key", "root_hash")
        return {(launch, key): root_hash for launch, key, root_hash in rows if root_hash}

    def root_of(self, launch: Launch, key: int) -> Root | None:
        """Returns a function's root. Names survive a change to the kernel, so a hash that is known
        must agree. But two loops with equal bodies can have one hash."""
        if not (table := launch.compiled.table):
            return None
        named = table.by_name.get(launch.function_name(key) or "")
        root_hash = self._root_hashes.get((launch.logged.launch, key))
        is_right = not root_hash or (named and named.hash == root_hash)
        return named if is_right else table.by_hash.get(root_hash or 0)

    def _roots(self) -> tuple[Rows, Array, Array]:
        """Returns the joined table of the part's kernels. For each operation, it also returns its
        root's number there or -1, and whether its kernel's table lacks its root's hash."""
        functions, function_of = self._part.functions_by_launch(keys.columns_of(self.nodes))
        first_roots: dict[KernelTable, int] = {}
        numbers, is_missing = [], []
        for launch, key in functions:
            table, root = launch.compiled.table, self.root_of(launch, key)
            if table and table not in first_roots:
                first_roots[table] = sum(earlier.n_roots for earlier in first_roots)
            numbers.append(first_roots[table] + root.number if table and root else -1)
            has_hash = (launch.logged.launch, key) in self._root_hashes
            is_missing.append(bool(table) and has_hash and not root)
        of_functions = np.array(numbers, np.int64), np.array(is_missing, bool)
        return (
            joined_rows(list(first_roots)),
            of_functions[0][function_of],
            of_functions[1][function_of],
        )

    @once
    def calls(self) -> Calls:
        table, roots, is_refuted = self._roots()
        wanted = keys.joined(roots, self._logged["opmagic"])
        rows = table.calls.key.searchsorted(wanted)
        is_found = table.calls.key[rows] == wanted
        hashes, logged = table.calls.leaf_hash.view(np.int64)[rows], self._logged["leaf_hash"]
        is_refuted |= is_found & (logged != 0) & (logged != hashes)
        is_found &= ~is_refuted
        is_proven = is_found & (hashes != 0)
        is_proven &= (logged == hashes) | (self._logged["likely_hash"] == hashes)
        refuted = keys.distinct(keys.task_of(self.nodes[is_refuted])).tolist()
        return Calls(table, np.where(is_found, rows, -1), is_proven, refuted)

    @property
    def notes(self) -> list[tuple[int, str]]:
        """A note for each launch that its program.json contradicts, with the number of that
        launch."""
        cause = "is of another kernel, and is not used where their hashes differ"
        launches = (self._part.launches[index] for index in self.calls.refuted)
        return [
            (launch.logged.launch, f"{launch.compiled.files[COMPILED_GRAPHS].name} {cause}")
            for launch in launches
        ]

    @once
    def core_type(self) -> Array:
        """Each operation's core type, or -1 if nothing tells it. program.json tells it only of a
        hub."""
        logged = self._logged["core_type"]
        if (logged >= 0).all():
            return logged
        table, rows, is_proven, _ = self.calls
        return np.where((logged < 0) & is_proven & table.calls.is_hub[rows], _HUB, logged)

    @once
    def is_hub(self) -> Array:
        return np.isin(self.core_type, HUB_CORE_TYPES)

    @property
    def may_be_hub(self) -> Array:
        """For each operation, whether nothing tells if it is a hub."""
        is_unsure: Array = (self.core_type < 0) & ~self.calls.is_proven
        return is_unsure

    @once
    def leaf_hash(self) -> Array:
        """The hash of each operation's leaf, or 0 if nothing tells it."""
        logged = self._logged["leaf_hash"].view(np.uint64)
        if logged[~self.is_hub].all():
            return logged
        in_table = self.calls.table.calls.leaf_hash[self.calls.row]
        return np.where((logged == 0) & ~self.is_hub, in_table, logged)

    def indices_of(self, nodes: Array) -> Array:
        """Returns each node's place in `nodes`, or -1."""
        return keys.look_up_sorted(self.nodes, np.arange(self.nodes.size), nodes)

    def index_of(self, node: int) -> int | None:
        index = int(self.nodes.searchsorted(node))
        return index if index < self.nodes.size and self.nodes[index] == node else None

    def are_hubs(self, nodes: Array, guesses: Array) -> Array:
        """Returns for each node whether it is a hub, or its guess if nothing tells."""
        indices = self.indices_of(nodes)
        is_unsure = np.append(self.may_be_hub, [True])[indices]
        return np.where(is_unsure, guesses, np.append(self.is_hub, [False])[indices])

    def call_of(self, node: int) -> LeafCall:
        if (index := self.index_of(node)) is None:
            return LeafCall()
        core_type, leaf = int(self.core_type[index]), int(self._logged["leaf"][index])
        return LeafCall(
            core_type=core_name(core_type) if core_type >= 0 else None,
            is_hub=bool(self.is_hub[index]),
            leaf=leaf if leaf > 0 else None,
            leaf_hash=int(self.leaf_hash[index]) or None,
        )
