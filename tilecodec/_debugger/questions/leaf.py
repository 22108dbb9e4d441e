"""The operations that run one leaf kernel, which is all that a crash on a core may name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tilecodec._arrays import MAX_WORD, Array, as_int
from tilecodec._debugger.evidence.outcomes import OUTCOME_TABLES, outcomes_of
from tilecodec._errors import Error, excerpt
from tilecodec._io.source import PathLike
from tilecodec._run.group import LaunchGroup
from tilecodec._run.open_run import Run, RunOptions, RunSource
from tilecodec._run.origins import ORIGIN_TABLES, Origins
from tilecodec._run.part import Part
from tilecodec._run.verifying import LAUNCH_TABLES
from tilecodec._text import paragraph, plural, the_rest
from tilecodec._trace import keys
from tilecodec._trace.decoder import Progress
from tilecodec._trace.results import Answer, Result
from tilecodec.words import OpId

MAX_LISTED = 10_000
_TASKS_SHOWN = 8


@dataclass(frozen=True)
class LeafOp(Result):
    """An operation `op` that calls the leaf, with its `function` and its `sources` as "file:line".
    `unfinished_on` is the core that got it, if it never finished."""

    stream: int
    launch: int
    task: int
    op: OpId
    function: str | None
    sources: list[str]
    unfinished_on: int | None


@dataclass
class LeafOps(Answer):
    """The `operations` that call the leaf with `leaf_hash`: the first 10,000 of `count`, and all
    that never finished. `notes` say why a file beside the log is not used."""

    leaf_hash: str
    count: int = 0
    operations: list[LeafOp] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def _lines(self) -> Iterator[str]:
        return _leaf_lines(self)


def _readings(leaf_hash: int | str) -> Array:
    """Returns the numbers that a hash may stand for. Digits alone can be of either base, and a hash
    is too long for the wrong one to match."""
    if not isinstance(leaf_hash, str):
        return np.array([as_int(leaf_hash, "hash", MAX_WORD)], np.uint64)
    text = leaf_hash.strip().lower()
    forms = {10: "[0-9]{1,20}", 16: "(0x)?[0-9a-f]{1,16}"}
    values = [int(text, base) for base, form in forms.items() if re.fullmatch(form, text)]
    if not values or values[0] > MAX_WORD:
        raise Error(f"{excerpt(leaf_hash)} is not a hash: 64 bits, decimal or hexadecimal")
    return np.array(values, np.uint64)


class _Search:
    """Collects the operations that call a leaf with one of the `hashes`."""

    def __init__(self, hashes: Array) -> None:
        self._hashes, self.found = hashes, LeafOps(str(hashes[0]))
        self.has_unknown_leaves = False

    def add(self, group: LaunchGroup, task: int | None) -> None:
        cores = {
            (launch, running.task, running.op): running.core
            for launch, outcome in outcomes_of(group).items()
            for running in outcome.running
        }
        for part in group.parts((*LAUNCH_TABLES, *ORIGIN_TABLES, "device_tasks"), task=task):
            self._add_tasks(part.with_replayed_functions(), cores)

    def _add_tasks(self, part: Part, cores: dict[tuple[int, int, OpId], int]) -> None:
        """Adds a part's operations that call the leaf. `cores` has the core of each that never
        finished."""
        origins, found = Origins(part), self.found
        operations = origins.operations
        hashes, is_work = operations.leaf_hash, ~operations.is_hub
        is_partial = part.completeness.is_begun & ~operations.complete
        if is_partial.any() or not hashes[is_work].all():
            self.has_unknown_leaves = True
        is_match = np.isin(hashes, self._hashes) & is_work & (hashes != 0)
        if not (nodes := operations.nodes[is_match]).size:
            return
        indices = {part.place(index)[1:]: index for index in range(part.task.size)}
        stuck = {
            keys.node_key(indices[launch, task], op): core
            for (launch, task, op), core in cores.items()
            if (launch, task) in indices
        }
        is_listed = found.count + np.arange(nodes.size) < MAX_LISTED
        sources: dict[tuple[int, int, int], list[str]] = {}  # alike in every instance
        for node in nodes[is_listed | np.isin(nodes, list(stuck))].tolist():
            place, op = part.place(keys.task_of(node)), keys.op_of(node)
            kind = place[1], origins.labels.key(node), op.op
            if kind not in sources:
                sources[kind] = list(origins.sources(node))
            about = origins.labels.function(node), sources[kind], stuck.get(node)
            found.operations.append(LeafOp(*place, op, *about))
        found.count += nodes.size
        found.leaf_hash = str(hashes[is_match][0])


def leaf_ops(
    run: RunSource,
    leaf_hash: int | str,
    *,
    stream: int | None = None,
    launch: int | None = None,
    task: int | None = None,
    threads: int | None = None,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    progress: Progress | None = None,
) -> LeafOps:
    """Returns the operations that call the leaf with this hash. Raises if the run has none."""
    options = RunOptions(threads, program, topo, slot_mapping, progress)
    search = _Search(_readings(leaf_hash))
    tables = (*ORIGIN_TABLES, *OUTCOME_TABLES)
    opened = Run(run, options, "op", tables, topo_will_do=True, stream=stream, launch=launch)
    for group in opened.groups():
        search.add(group, task)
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


def _task_of(operation: LeafOp) -> str:
    return f"stream {operation.stream}, launch {operation.launch}, task {operation.task}"


def _leaf_lines(found: LeafOps) -> Iterator[str]:
    leaf = f"{found.leaf_hash} ({int(found.leaf_hash):#x})"
    yield f"Leaf {leaf}: {plural(found.count, 'operation')}"
    groups: dict[tuple[str | None, tuple[str, ...]], dict[str, list[str]]] = {}
    for operation in found.operations:
        tasks = groups.setdefault((operation.function, tuple(operation.sources)), {})
        tasks.setdefault(_task_of(operation), []).append(str(operation.op))
        if operation.unfinished_on is not None:
            fate = f"never finished on core {operation.unfinished_on}"
            yield f"  {operation.op} of {_task_of(operation)} {fate}"
    for (function, sources), tasks in groups.items():
        yield from ("", f"In {function or 'a function without a name'}")
        yield from (f"  at {source}" for source in sources)
        for task, ops in list(tasks.items())[:_TASKS_SHOWN]:
            yield from paragraph(f"{task}: {' '.join(ops)}", "  -", 4)
        yield from the_rest(len(tasks), _TASKS_SHOWN, "task")
