"""Where in the kernel's source the operations of some tasks come from."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tilecodec._analysis.labels import Labels
from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._run.compiled.calls import Call, Calls, Root, SourceLine, Step
from tilecodec._run.compiled.kernel import CompiledKernel, loop_named_in
from tilecodec._run.launch import Launch
from tilecodec._run.stretch import Tasks

ORIGIN_TABLES = ("functions", "operations", "expression_tables", "expression_values")


class Loop(NamedTuple):
    """`at` is the line of its `for`, and `value` its index in one function instance."""

    name: str
    at: SourceLine | None
    value: int | None = None
    is_parallel: bool = False


class Origin(NamedTuple):
    """`lines` may each have made the access. `loops` go from the outermost in; unless
    `has_all_loops`, there is at most the innermost."""

    function: str | None
    lines: tuple[SourceLine, ...]
    text: str | None
    is_indexed: bool
    loops: tuple[Loop, ...]
    has_all_loops: bool

    @property
    def source(self) -> str | None:
        return str(self.lines[0]) if self.lines else None

    @property
    def iteration(self) -> str | None:
        known = (loop for loop in self.loops if loop.value is not None)
        return ", ".join(f"{loop.name}={loop.value}" for loop in known) or None


class Role(NamedTuple):
    """What an operation does to a tensor, and as which of its inputs or outputs, if known."""

    write: bool
    position: int | None = None
    is_in_place: bool = False


def _opmagics(launch: Launch, key: int) -> Array:
    function = launch.function_in_image(key)
    return np.array([op.opmagic for op in function.operations] if function else [], np.int64)


def _steps_for(call: Call, role: Role) -> list[Step]:
    """Those that may have made the access."""
    steps = [step for step in call.steps if step.accesses(role.write)]
    tensors = call.own.outputs if role.write else call.own.inputs
    if role.position is not None and role.position < len(tensors):
        tensor = tensors[role.position]
        exact = [step for step in steps if tensor in (step.outputs if role.write else step.inputs)]
        if exact:
            return exact
    scatters = [step for step in steps if step.is_indexed and step.accesses(True)]
    if role.is_in_place:
        return scatters or steps
    return [step for step in steps if step not in scatters] or steps


def _lines_of(steps: list[Step]) -> list[SourceLine]:
    """PyPTO's own C++ adds steps too, and its lines say nothing to a kernel's author."""
    lines = dict.fromkeys(step.at for step in steps)
    return [at for at in lines if at and not at.file.endswith((".cpp", ".h"))]


class Origins:
    """`notes` has, by launch, why a file of the compiler's is not used."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._used: dict[int, CompiledKernel] = {}
        self._refuted: dict[int, str | None] = {}
        self._found: dict[tuple[int, Role], Origin] = {}

    @cached_property
    def labels(self) -> Labels:
        return Labels(self._tasks)

    @property
    def notes(self) -> Iterator[tuple[int, str]]:
        for launch, kernel in self._used.items():
            yield from ((launch, problem) for problem in kernel.problems)
        yield from ((launch, note) for launch, note in self._refuted.items() if note)

    def _kernel(self, launch: Launch) -> CompiledKernel:
        return self._used.setdefault(launch.outline.launch, launch.files._kernel)

    def _calls_in(self, launch: Launch) -> Calls | None:
        """Names survive a change to the kernel, so a leaf's hash must agree too."""
        calls, number = self._kernel(launch).calls, launch.outline.launch
        if calls and number not in self._refuted:
            logged, ops = self._tasks.rows["operations"], self._tasks.topo.ops
            hashes = set(ops["leaf_hash"][self._tasks.launch[ops["task_index"]] == number].tolist())
            # Where leaves are numbered in twos, only the first has its own hash in the log.
            is_plain = (logged["func_index"] == 1) | (logged["func_index"] % 2 == 0)
            hashes.update(logged["func_hash"][is_plain & (logged["launch"] == number)].tolist())
            differs = hashes - {0} and not hashes & calls.leaf_hashes
            note = f"{calls.name} is of another kernel, and is not used"
            self._refuted[number] = note if differs else None
        return None if self._refuted.get(number) else calls

    def _root(self, launch: Launch, key: int, root_hash: int) -> Root | None:
        calls, name = self._calls_in(launch), launch.function_name(key) or ""
        return calls.by_hash.get(str(root_hash), calls.by_name.get(name)) if calls else None

    @cached_property
    def _root_hashes(self) -> dict[tuple[int, int], int]:
        ops = self._tasks.topo.ops
        launches = {"launch": self._tasks.launch[ops["task_index"]], **ops}
        rows = keys.distinct_rows(launches, "launch", "key", "root_hash")
        return {(launch, key): root_hash for launch, key, root_hash in rows}

    def _root_of(self, launch: Launch, key: int) -> Root | None:
        return self._root(launch, key, self._root_hashes.get((launch.outline.launch, key), -1))

    @cached_property
    def _logged_opmagics(self) -> tuple[Array, Array]:
        """Sorted nodes, and the opmagic of each."""
        tables = self._tasks.topo.ops, self._tasks.rows["operations"]
        nodes = np.concatenate([keys.instance_keys(own) + own["op"] for own in tables])
        opmagics = np.concatenate([own["opmagic"] for own in tables])
        order = np.argsort(nodes[opmagics >= 0], kind="stable")
        return nodes[opmagics >= 0][order], opmagics[opmagics >= 0][order]

    def calls(self, operations: keys.Columns) -> tuple[list[Call | None], Array]:
        """The distinct calls of some operations, and the number of each one's."""
        kinds, kind_of = self._tasks.kinds_of(operations)
        roots = [self._root_of(*kind) for kind in kinds]
        if not any(roots):
            return [None], np.zeros(kind_of.size, np.intp)
        nodes = keys.instance_keys(operations) + operations["op"]
        opmagics = keys.look_up_sorted(*self._logged_opmagics, nodes)
        if (opmagics < 0).any():
            listed, (starts, counts) = keys.pooled([_opmagics(*kind) for kind in kinds], kind_of)
            rows = np.flatnonzero((opmagics < 0) & (operations["op"] < counts))
            opmagics[rows] = listed[starts[rows] + operations["op"][rows]]
        call_keys = keys.joined(kind_of, opmagics)
        _, firsts, call_of = np.unique(call_keys, return_index=True, return_inverse=True)
        calls = []
        for kind, opmagic in zip(kind_of[firsts].tolist(), opmagics[firsts].tolist(), strict=True):
            calls.append(root.calls.get(opmagic) if (root := roots[kind]) else None)
        return calls, call_of

    @cached_property
    def _expressions(self) -> dict[int, Array]:
        """By function instance."""
        tables = self._tasks.rows["expression_tables"]
        values = self._tasks.rows["expression_values"]
        own = np.split(values["value"], np.cumsum(tables["values_seen"])[:-1])
        return dict(zip(keys.instance_keys(tables).tolist(), own, strict=False))

    def _loops(self, node: int, inside: SourceLine | None) -> tuple[tuple[Loop, ...], bool]:
        kernel, key = self._kernel(self._tasks.launches[keys.task_of(node)]), self.labels.key(node)
        innermost = loop_named_in(self.labels.function(node))
        if key not in kernel.nests:
            if not innermost:
                return (), False
            return (Loop(innermost, kernel.loop_line(innermost, inside)),), False
        values, entries = self._expressions.get(keys.instance_of(node), ()), kernel.indices(key)
        loops = []
        for level in kernel.nests[key]:
            entry = entries.get(level.variable, len(values))
            value = int(values[entry]) if entry < len(values) else None
            # Before 9.2, a function has its loop's name and the C++ has its index's.
            named = innermost if innermost and level is kernel.nests[key][-1] else level.name
            line = kernel.loop_line(named, inside)
            loops.append(Loop(level.name, line, value, level.is_parallel))
        return tuple(loops), True

    def of(self, node: int, role: Role) -> Origin:
        if (node, role) not in self._found:
            self._found[node, role] = self._find(node, role)
        return self._found[node, role]

    def sources(self, node: int) -> dict[str, str | None]:
        """The lines of its writes and then of its reads, each with its text."""
        launch = self._tasks.launches[keys.task_of(node)]
        lines = (*self.of(node, Role(write=True)).lines, *self.of(node, Role(write=False)).lines)
        return {str(at): self._text(launch, at) for at in lines}

    def _text(self, launch: Launch, at: SourceLine) -> str | None:
        return self._kernel(launch).source(at.file).text(at.line)

    def _find(self, node: int, role: Role) -> Origin:
        launch = self._tasks.launches[keys.task_of(node)]
        root = self._root_of(launch, self.labels.key(node))
        lines, steps = list[SourceLine](), list[Step]()
        if root:
            [call], _ = self.calls(keys.columns_of(np.array([node])))
            steps = _steps_for(call, role) if call else []
            lines = _lines_of(steps) or _lines_of(call.steps if call else [])
            lines = lines or ([root.at] if root.at else [])
        text = self._text(launch, lines[0]) if lines else None
        is_indexed = any(step.is_indexed for step in steps)
        loops = self._loops(node, root.at if root else None)
        return Origin(self.labels.function(node), tuple(lines), text, is_indexed, *loops)
