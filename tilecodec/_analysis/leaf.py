"""The operations that run one leaf kernel, which is all that a crash on a core may name."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from tilecodec._analysis.operations import Operations
from tilecodec._analysis.outcomes import OUTCOME_TABLES, outcomes_of
from tilecodec._analysis.races.origins import ORIGIN_TABLES, Origins
from tilecodec._analysis.results import Result
from tilecodec._arrays import MAX_WORD, Array, as_int
from tilecodec._errors import Error, excerpt
from tilecodec._log import keys
from tilecodec._printing import Printable
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.run import Run, RunSource
from tilecodec._run.stretch import Stretch, Tasks
from tilecodec._words import OpId

MAX_LISTED = 10_000


@dataclass(frozen=True)
class LeafOp(Result):
    """`unfinished_on` is the core that got it, if it never finished."""

    stream: int
    launch: int
    task: int
    op: OpId
    function: str | None
    sources: list[str]
    unfinished_on: int | None


@dataclass
class LeafOps(Result, Printable):
    """`operations` are the first 10,000 of `count`, and all that never finished."""

    _wording = "leaf"

    leaf_hash: str
    count: int = 0
    operations: list[LeafOp] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _readings(leaf_hash: int | str) -> Array:
    """Digits alone can be of either base. A hash is too long for the wrong one to match."""
    if not isinstance(leaf_hash, str):
        return np.array([as_int(leaf_hash, "hash", MAX_WORD)], np.uint64)
    text = leaf_hash.strip().lower()
    forms = {10: "[0-9]{1,20}", 16: "(0x)?[0-9a-f]{1,16}"}
    values = [int(text, base) for base, form in forms.items() if re.fullmatch(form, text)]
    if not values or values[0] > MAX_WORD:
        raise Error(f"{excerpt(leaf_hash)} is not a hash: 64 bits, decimal or hexadecimal")
    return np.array(values, np.uint64)


class _Search:
    def __init__(self, hashes: Array) -> None:
        self._hashes, self.found = hashes, LeafOps(str(hashes[0]))
        self.has_unknown_leaves = False

    def add(self, stretch: Stretch, task: int | None) -> None:
        cores = {
            (launch, own.task, own.op): own.core
            for launch, outcome in outcomes_of(stretch).items()
            for own in outcome.running
        }
        for tasks in stretch.tasks((*LAUNCH_TABLES, *ORIGIN_TABLES, "device_tasks"), task=task):
            self._add_tasks(tasks.with_replayed_functions(), cores)

    def _add_tasks(self, tasks: Tasks, cores: dict[tuple[int, int, OpId], int]) -> None:
        operations, origins = Operations(tasks, np.zeros(0, np.int64)), Origins(tasks)
        operations.ask_compiler(origins)
        rows, found = operations.rows, self.found
        is_partial = tasks.having(tasks.rows["functions"]) & ~operations.complete
        if is_partial.any() or not (rows["has_hash"] | operations.is_hub).all():
            self.has_unknown_leaves = True
        matches = rows[np.isin(rows["leaf_hash"], self._hashes) & ~operations.is_hub]
        if not matches.size:
            return
        nodes = matches["node"]
        indices = {tasks.place(index)[1:]: index for index in range(tasks.task.size)}
        stuck = {
            keys.node_key(indices[launch, task], op): core
            for (launch, task, op), core in cores.items()
            if (launch, task) in indices
        }
        is_listed = found.count + np.arange(nodes.size) < MAX_LISTED
        sources: dict[tuple[int, int, int], list[str]] = {}  # alike in every instance
        for node in nodes[is_listed | np.isin(nodes, list(stuck))].tolist():
            place, op = tasks.place(keys.task_of(node)), keys.op_of(node)
            kind = place[1], origins.labels.key(node), op.op
            if kind not in sources:
                sources[kind] = list(origins.sources(node))
            about = origins.labels.function(node), sources[kind], stuck.get(node)
            found.operations.append(LeafOp(*place, op, *about))
        found.count += nodes.size
        found.leaf_hash = str(matches["leaf_hash"][0])


def leaf_ops(
    run: RunSource,
    leaf_hash: int | str,
    *,
    stream: int | None = None,
    launch: int | None = None,
    task: int | None = None,
) -> LeafOps:
    """The operations that call the leaf with this hash. Raises if the run has none."""
    search = _Search(_readings(leaf_hash))
    tables = (*ORIGIN_TABLES, *OUTCOME_TABLES)
    opened = Run(run, "op", tables, topo_will_do=True, stream=stream, launch=launch)
    for stretch in opened.stretches():
        search.add(stretch, task)
    found = search.found
    if search.has_unknown_leaves:
        needed = "dyn_topo.txt or program.tifwkbintxt, from the run's output folder"
        found.notes.append(f"the leaves of some operations are not known without {needed}")
    if not found.count:
        cause = "; ".join([f"no operation calls a leaf with the hash {leaf_hash}", *found.notes])
        raise Error(f"{opened.streams[0]}: {cause}")
    if found.count > MAX_LISTED:
        found.notes.append(f"only the first {MAX_LISTED:,} are listed; --launch and --task choose")
    return found
