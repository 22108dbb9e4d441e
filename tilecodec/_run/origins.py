"""Where in the kernel's source the operations of some tasks come from."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.rows import grouped
from tilecodec._once import once
from tilecodec._run.compiled.kernel import CompiledKernel, loop_named_in
from tilecodec._run.compiled.source_lines import Lines, SourceLine
from tilecodec._run.labels import Labels
from tilecodec._run.launch import Launch
from tilecodec._run.operations import Operations
from tilecodec._run.part import Part
from tilecodec._trace import keys

_NUMBERED_LOOP = re.compile(r"((default_)?loop_)?[0-9_]+")
_NO_ENTRY = 2**31
ORIGIN_TABLES = ("functions", "operations", "expression_tables", "expression_values")


class Loop(NamedTuple):
    """A loop of the kernel. `at` is the line of its `for`, and `value` is its index in one function
    instance. `name` can be a number that PyPTO made up, and `variable` is what the kernel's author
    calls that index."""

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
    """Where an access comes from. Each of the `lines` may have made it. `loops` are those around
    it, from the outermost on; unless `has_all_loops`, there is at most the innermost."""

    function: str | None
    lines: tuple[SourceLine, ...]
    loops: tuple[Loop, ...]
    has_all_loops: bool

    @property
    def source(self) -> str | None:
        return str(self.lines[0]) if self.lines else None

    @property
    def code(self) -> str:
        """Its source line, or without one its function."""
        return self.source or self.function or "an unnamed function"

    @property
    def iteration(self) -> str | None:
        known = (loop for loop in self.loops if loop.value is not None)
        return ", ".join(loop.in_iteration() for loop in known) or None


def _variable_of(name: str, at: SourceLine | None, kernel: CompiledKernel) -> str | None:
    """Returns what the kernel's author calls a loop's index. A loop without `idx_name` gets a
    number for a name, so its variable is read from the source."""
    if not _NUMBERED_LOOP.fullmatch(name):
        return name
    return kernel.source(at.file).loop_variable(at.line) if at else None


def _loop_entries(launch: Launch, key: int) -> list[int]:
    """Returns the places in a function's expression table of the indices of its loops."""
    kernel = launch.compiled
    levels = kernel.control_flow.nests.get(key, ())
    return [kernel.indices(key).get(level.variable, _NO_ENTRY) for level in levels]


class Origins:
    """Finds the source lines and loops of one part's operations, each given by its node key."""

    def __init__(self, part: Part, operations: Operations | None = None) -> None:
        self._part, self._operations = part, operations
        self._with_loops: dict[int, set[int]] = defaultdict(set)  # the keys, by launch
        self._loops_at: dict[tuple[int, SourceLine | None], tuple[tuple[Loop, ...], bool]] = {}

    @once
    def labels(self) -> Labels:
        return Labels(self._part)

    @property
    def operations(self) -> Operations:
        self._operations = self._operations or Operations(self._part)
        return self._operations

    @property
    def was_asked(self) -> bool:
        """Whether anything was looked up in the compiler's files."""
        return self._operations is not None

    @property
    def notes(self) -> Iterator[tuple[int, str]]:
        """Why a file of the compiler's is not used. Each note comes with its launch."""
        of_operations = self.operations.notes
        for number, launch in {
            launch.logged.launch: launch for launch in self._part.launches
        }.items():
            problems = launch.compiled.problems(sorted(self._with_loops.get(number, ())))
            yield from ((number, problem) for problem in problems)
        yield from of_operations

    @once
    def _expression_spans(self) -> dict[int, tuple[int, int]]:
        """By function instance, the start and the end of its rows of `expression_values`."""
        tables = self._part.rows["expression_tables"]
        spans = pairwise([0, *np.cumsum(tables["values_seen"]).tolist()])
        return dict(zip(keys.instance_keys(tables).tolist(), spans, strict=True))

    def enter_use_of_loops(self, node: int) -> None:
        """Makes `notes` tell of any file with this operation's loops that cannot be read."""
        launch = self._part.launches[keys.task_of(node)]
        self._with_loops[launch.logged.launch].add(self.labels.key(node))

    def _loops(self, node: int, inside: SourceLine | None) -> tuple[tuple[Loop, ...], bool]:
        """Returns the loops around an operation with their indices, and whether those are all of
        them."""
        launch, key = self._part.launches[keys.task_of(node)], self.labels.key(node)
        kernel = launch.compiled
        self.enter_use_of_loops(node)
        innermost = loop_named_in(self.labels.function(node))
        if key not in kernel.control_flow.nests:
            if not innermost:
                return (), False
            line = kernel.loop_line(innermost, inside)
            return (Loop(innermost, line, variable=_variable_of(innermost, line, kernel)),), False
        start, end = self._expression_spans.get(keys.instance_of(node), (0, 0))
        values, entries = (
            self._part.rows["expression_values"]["value"][start:end],
            kernel.indices(key),
        )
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

    def _loop_line(self, node: int) -> SourceLine | None:
        """Returns the line of the loop whose body an operation's function is."""
        launch = self._part.launches[keys.task_of(node)]
        root = self.operations.root_of(launch, self.labels.key(node))
        return root.at if root else None

    def _lines_of_operands(self, node: int, *, write: bool) -> Lines:
        """Returns the lines of all its writes, or of all its reads. An operation that lacks those
        gets the lines of the others."""
        table, calls, _, _ = self.operations.calls
        index = self.operations.index_of(node)
        call = -1 if index is None else calls[index]
        first, n_inputs = table.calls.first_operand[call], table.calls.n_inputs[call]
        lines = table.operands.lines[first : first + n_inputs + table.calls.n_outputs[call]]
        inputs, outputs = lines[:n_inputs].tolist(), lines[n_inputs:].tolist()
        chosen = (outputs or inputs) if write else (inputs or outputs)
        return tuple(dict.fromkeys(line for of_operand in chosen for line in of_operand))

    def at_lines(self, node: int, lines: Lines) -> Origin:
        """Returns the origin of an access that these lines may have made. Without any, it gets the
        line of its loop."""
        loop = self._loop_line(node)
        lines = lines or ((loop,) if loop else ())
        place = keys.instance_of(node), loop or next(iter(lines), None)
        if place not in self._loops_at:
            self._loops_at[place] = self._loops(*place)
        return Origin(self.labels.function(node), lines, *self._loops_at[place])

    def of(self, node: int, *, write: bool) -> Origin:
        """Returns the origin of an operation's writes, or of its reads."""
        return self.at_lines(node, self._lines_of_operands(node, write=write))

    def source_of(self, node: int) -> str | None:
        """Returns the first line of an operation's writes, or else that of its loop."""
        lines = self._lines_of_operands(node, write=True) or (self._loop_line(node),)
        return str(lines[0]) if lines[0] else None

    def iterations(self) -> tuple[list[str | None], Array]:
        """Returns texts of iterations, and for each row of `functions` the index of its text."""
        part, functions = self._part, self._part.rows["functions"]
        instances, (distinct, function_of) = (
            keys.instance_keys(functions),
            part.functions_by_kernel(functions),
        )
        starts, counts = part.expression_spans(instances)
        values = np.append(part.rows["expression_values"]["value"], [0])
        # Instances have one text if they agree in the run-time values that are indices of loops.
        entries = [launch.per_function(_loop_entries, key) for launch, key in distinct]
        columns = [function_of]
        for at_depth in zip_longest(*entries, fillvalue=_NO_ENTRY):
            entry = np.array(at_depth, np.int64)[function_of]
            columns += entry < counts, values[np.where(entry < counts, starts + entry, -1)]
        text_of, firsts = grouped(*columns)
        return [self.of(node, write=True).iteration for node in instances[firsts].tolist()], text_of

    def sources(self, node: int) -> dict[str, str | None]:
        """Returns the lines of an operation's writes and then of its reads, each with its text."""
        lines = (*self.of(node, write=True).lines, *self.of(node, write=False).lines)
        kernel = self._part.launches[keys.task_of(node)].compiled
        return {str(at): kernel.source(at.file).text(at.line) for at in lines}
