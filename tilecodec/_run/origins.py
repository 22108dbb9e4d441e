"""Where in the kernel's source the operations of some tasks come from."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.rows import grouped
from tilecodec._once import once
from tilecodec._run.compiled.calls import Call, Root, SourceLine, Step
from tilecodec._run.compiled.kernel import CompiledKernel, loop_named_in
from tilecodec._run.compiled.kernel_source import KernelSource
from tilecodec._run.labels import Labels
from tilecodec._run.launch import Launch
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.inputs import COMPILED_GRAPHS

_NUMBERED_LOOP = re.compile(r"((default_)?loop_)?[0-9_]+")
ORIGIN_TABLES = ("functions", "operations", "expression_tables", "expression_values")


class Loop(NamedTuple):
    """`at` is the line of its `for`, and `value` its index in one function instance. `name` can be
    a number that PyPTO made up, and `variable` is what the kernel's author calls that index."""

    name: str
    at: SourceLine | None
    value: int | None = None
    is_parallel: bool = False
    variable: str | None = None

    def in_iteration(self) -> str:
        if self.variable:
            return f"{self.variable}={self.value}"
        loop = f"the loop at line {self.at.line}" if self.at else "an unnamed loop"
        return f"iteration {self.value} of {loop}"


class Origin(NamedTuple):
    """`lines` may each have made the access. `loops` go from the outermost in; unless
    `has_all_loops`, there is at most the innermost. `scatters` are the lines of the scatters among
    them."""

    function: str | None
    lines: tuple[SourceLine, ...]
    text: str | None
    scatters: tuple[SourceLine, ...]
    loops: tuple[Loop, ...]
    has_all_loops: bool

    @property
    def source(self) -> str | None:
        return str(self.lines[0]) if self.lines else None

    @property
    def iteration(self) -> str | None:
        known = (loop for loop in self.loops if loop.value is not None)
        return ", ".join(loop.in_iteration() for loop in known) or None


class Role(NamedTuple):
    """What an operation does to a tensor, and as which of its inputs or outputs, if known."""

    write: bool
    position: int | None = None
    is_in_place: bool = False


def _in_image(launch: Launch, key: int) -> Array:
    """A row for each operation of a function: its opmagic, and its leaf's hash or 0."""
    program, function = launch.program, launch.function_in_image(key)
    if not program or not function:
        return np.zeros((0, 2), np.int64)
    hashes = [leaf.hash if leaf else 0 for leaf in program.leaves_of(function)]
    opmagics = np.array([op.opmagic for op in function.operations], np.int64)
    return np.stack([opmagics, np.array(hashes, np.uint64).view(np.int64)], axis=1)


def _steps_for(call: Call, role: Role) -> list[Step]:
    """Those that may have made the access."""
    steps = [step for step in call.steps if step.accesses(role.write)]
    tensor = call.tensor(role.write, role.position)
    if exact := [own for own in steps if tensor in (own.outputs if role.write else own.inputs)]:
        return exact
    scatters = [step for step in steps if step.is_scatter]
    if role.is_in_place:
        return scatters or steps
    return [step for step in steps if not step.is_scatter] or steps


def _lines_of(steps: list[Step]) -> list[SourceLine]:
    """PyPTO's own C++ adds steps too, and its lines say nothing to a kernel's author."""
    lines = dict.fromkeys(step.at for step in steps)
    return [at for at in lines if at and not at.file.endswith((".cpp", ".h"))]


def _variable_of(name: str, at: SourceLine | None, kernel: CompiledKernel) -> str | None:
    """A loop without `idx_name` gets a number for a name."""
    if not _NUMBERED_LOOP.fullmatch(name):
        return name
    return kernel.source(at.file).loop_variable(at.line) if at else None


class Origins:
    """`notes` has, by launch, why a file of the compiler's is not used."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._used: dict[int, CompiledKernel] = {}
        self._with_loops: dict[int, set[int]] = defaultdict(set)  # the keys, by launch
        self._refuted: dict[int, str] = {}
        none = np.zeros(0, np.int64)
        self._asked: tuple[Array, list[Call | None], Array] = none, [], none
        self._loops_at: dict[tuple[int, SourceLine | None], tuple[tuple[Loop, ...], bool]] = {}
        self._found: dict[tuple[int, Role], Origin] = {}

    @once
    def labels(self) -> Labels:
        return Labels(self._part)

    @property
    def notes(self) -> Iterator[tuple[int, str]]:
        for launch, kernel in self._used.items():
            problems = kernel.problems(sorted(self._with_loops[launch]))
            yield from ((launch, problem) for problem in problems)
        yield from self._refuted.items()

    def _kernel(self, launch: Launch) -> CompiledKernel:
        return self._used.setdefault(launch.logged.launch, launch.kernel.files.compiled)

    def _refute(self, launch: Launch) -> None:
        name = self._kernel(launch).files[COMPILED_GRAPHS].name
        note = f"{name} is of another kernel, and is not used where their hashes differ"
        self._refuted[launch.logged.launch] = note

    @once
    def _root_hashes(self) -> dict[tuple[int, int], int]:
        ops = self._part.topo.ops
        launches = {"launch": self._part.launch[ops["task_index"]], **ops}
        rows = keys.distinct_rows(launches, "launch", "key", "root_hash")
        return {(launch, key): root_hash for launch, key, root_hash in rows}

    def root_of(self, launch: Launch, key: int) -> Root | None:
        """Names survive a change to the kernel, so they serve only where no hash is known."""
        if not (calls := self._kernel(launch).calls):
            return None
        if not (root_hash := self._root_hashes.get((launch.logged.launch, key))):
            return calls.by_name.get(launch.function_name(key) or "")
        if root_hash not in calls.by_hash:
            self._refute(launch)
        return calls.by_hash.get(root_hash)

    @once
    def _logged(self) -> tuple[Array, Array]:
        """Sorted nodes. For each a row of its opmagic, its leaf's hash, and whether that is sure to
        be its own: where leaves are numbered in twos, a task graph has another's."""
        ops, logged = self._part.topo.ops, self._part.rows["operations"]
        nodes = np.concatenate([keys.instance_keys(own) + own["op"] for own in (ops, logged)])
        opmagics = np.concatenate([ops["opmagic"], logged["opmagic"]])
        hashes = np.concatenate([ops["leaf_hash"], logged["func_hash"]]).astype(np.uint64)
        is_plain = (logged["func_index"] == 1) | (logged["func_index"] % 2 == 0)
        is_sure = np.append(np.ones(ops["op"].size, bool), is_plain) & (hashes != 0)
        order = np.flatnonzero(opmagics >= 0)
        order = order[np.argsort(nodes[order], kind="stable")]
        return nodes[order], np.stack([opmagics, hashes.view(np.int64), is_sure], axis=1)[order]

    def _as_run(
        self, operations: keys.Columns, kinds: list[tuple[Launch, int]], kind_of: Array
    ) -> Array:
        """A row of `_logged` for each operation, made up from the image where the log has none."""
        nodes, rows = self._logged
        wanted = keys.instance_keys(operations) + operations["op"]
        at = keys.look_up_sorted(nodes, np.arange(nodes.size), wanted)
        found: Array = np.append(rows, [[-1, 0, 0]], axis=0)[at]
        if (is_open := found[:, 2] == 0).any():
            listed, (starts, counts) = keys.pooled([_in_image(*kind) for kind in kinds], kind_of)
            is_open &= operations["op"] < counts
            found[is_open, :2] = listed[(starts + operations["op"])[is_open]]
            found[is_open, 2] = found[is_open, 1] != 0
        return found

    def _find_calls(self, operations: keys.Columns) -> tuple[list[Call | None], Array]:
        kinds, kind_of = self._part.kinds_of(operations)
        roots = [self.root_of(*kind) for kind in kinds]
        if not any(roots):
            return [None], np.zeros(kind_of.size, np.intp)
        as_run = self._as_run(operations, kinds, kind_of)
        call_of, firsts = grouped(np.array(list(map(id, roots)))[kind_of], *as_run.T)
        calls, is_refuted = [], np.zeros(firsts.size, bool)
        examples = zip(kind_of[firsts].tolist(), as_run[firsts].tolist(), strict=True)
        for number, (kind, (opmagic, leaf_hash, is_sure)) in enumerate(examples):
            call = root.calls.get(opmagic) if (root := roots[kind]) else None
            if call and (call.leaf_hash != leaf_hash % 2**64 or not leaf_hash):
                call, is_refuted[number] = None if is_sure else call._replace(leaf=None), is_sure
            calls.append(call)
        for kind in keys.distinct(kind_of[is_refuted[call_of]]).tolist():
            self._refute(kinds[kind][0])
        return calls, call_of

    def calls(self, operations: keys.Columns) -> tuple[list[Call | None], Array]:
        """The distinct calls of some operations, and the number of each one's. A call has its leaf
        only if the operation is known to have run a leaf with that hash."""
        calls, call_of = self._find_calls(operations)
        if call_of.size > self._asked[0].size:
            self._asked = keys.instance_keys(operations) + operations["op"], calls, call_of
        return calls, call_of

    def call(self, node: int) -> Call | None:
        """Asking for one costs nearly as much as for all, so an earlier answer is used again."""
        nodes, calls, call_of = self._asked
        at = nodes.searchsorted(node)
        if at < nodes.size and nodes[at] == node:
            return calls[int(call_of[at])]
        return self.calls(keys.columns_of(np.array([node])))[0][0]

    @once
    def _expressions(self) -> dict[int, Array]:
        """By function instance."""
        tables = self._part.rows["expression_tables"]
        values = self._part.rows["expression_values"]
        own = np.split(values["value"], np.cumsum(tables["values_seen"])[:-1])
        return dict(zip(keys.instance_keys(tables).tolist(), own, strict=False))

    def _loops(self, node: int, inside: SourceLine | None) -> tuple[tuple[Loop, ...], bool]:
        launch, key = self._part.launches[keys.task_of(node)], self.labels.key(node)
        kernel = self._kernel(launch)
        self._with_loops[launch.logged.launch].add(key)
        innermost = loop_named_in(self.labels.function(node))
        if key not in kernel.control_flow.nests:
            if not innermost:
                return (), False
            line = kernel.loop_line(innermost, inside)
            return (Loop(innermost, line, variable=_variable_of(innermost, line, kernel)),), False
        values, entries = self._expressions.get(keys.instance_of(node), ()), kernel.indices(key)
        levels = [level for level in kernel.control_flow.nests[key] if not level.is_implicit]
        in_source = kernel.source(inside.file).loop_lines(inside.line) if inside else []
        loops = []
        for depth, level in enumerate(levels):
            entry = entries.get(level.variable, len(values))
            value = int(values[entry]) if entry < len(values) else None
            # Before 9.2, a function has its loop's name and the C++ has its index's.
            named = innermost if innermost and level is levels[-1] else level.name
            line = kernel.loop_line(named, inside)
            if inside and not line and len(in_source) == len(levels):
                line = SourceLine(inside.file, in_source[depth])
            variable = _variable_of(level.name, line, kernel)
            loops.append(Loop(level.name, line, value, level.is_parallel, variable))
        return tuple(loops), True

    def of(self, node: int, role: Role) -> Origin:
        if (node, role) not in self._found:
            self._found[node, role] = self._find(node, role)
        return self._found[node, role]

    def sources(self, node: int) -> dict[str, str | None]:
        """The lines of its writes and then of its reads, each with its text."""
        lines = (*self.of(node, Role(write=True)).lines, *self.of(node, Role(write=False)).lines)
        return {str(at): self.source_file(node, at).text(at.line) for at in lines}

    def source_file(self, node: int, at: SourceLine) -> KernelSource:
        return self._kernel(self._part.launches[keys.task_of(node)]).source(at.file)

    def _root_at(self, node: int) -> Root | None:
        return self.root_of(self._part.launches[keys.task_of(node)], self.labels.key(node))

    def lines(self, node: int, role: Role) -> list[SourceLine]:
        """Each may have made the access. For an operation without any, that of its loop."""
        if not (root := self._root_at(node)):
            return []
        call = self.call(node)
        lines = (_lines_of(_steps_for(call, role)) or _lines_of(call.steps)) if call else []
        return lines or ([root.at] if root.at else [])

    def _find(self, node: int, role: Role) -> Origin:
        root, lines = self._root_at(node), self.lines(node, role)
        steps = _steps_for(call, role) if root and (call := self.call(node)) else []
        text = self.source_file(node, lines[0]).text(lines[0].line) if lines else None
        scatters = tuple(_lines_of([step for step in steps if step.is_scatter]))
        place = keys.instance_of(node), root.at if root and root.at else next(iter(lines), None)
        if place not in self._loops_at:
            self._loops_at[place] = self._loops(*place)
        loops = self._loops_at[place]
        return Origin(self.labels.function(node), tuple(lines), text, scatters, *loops)
