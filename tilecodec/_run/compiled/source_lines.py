"""The lines of the kernel's Python that each operand comes from."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from tilecodec._run.compiled.opcodes import OPCODES
from tilecodec._run.compiled.program_json import CONTROL, GRAPH, Function, Operation

#: Release 0.2 gives each loop the line of this parser.
_PARSER_OF_02 = "/pypto/frontend/parser/"
#: PyPTO's own C++ adds operations too, and its lines say nothing to a kernel's author.
_CPP = (".cpp", ".h")
#: The compiler adds operations with such opcodes by itself.
_MAY_BE_ADDED = re.compile(
    r"COPY|(?<!OUT)CAST|RESHAPE|VIEW|ASSEMBLE|CONVERT|EXPAND|DUP|_TO_|BRCB|MOVE|NOP"
)


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


Lines = tuple[SourceLine, ...]


@lru_cache(4096)
def _source_line(file: str, line: int) -> SourceLine:
    """Returns the line under one spelling of its path. A kernel is often imported through `..`."""
    return SourceLine(os.path.normpath(file), line)


def loop_line_of(function: Function) -> SourceLine | None:
    """Returns the line of a function's loop, or of the last condition in that loop."""
    has_line = function.file and function.line > 0 and _PARSER_OF_02 not in function.file
    return _source_line(function.file, function.line) if has_line else None


def _lines_on(operations: Iterable[Operation]) -> set[tuple[str, int]]:
    return {(operation.file, operation.line) for operation in operations}


class StaleLines(NamedTuple):
    """Source lines that PyPTO has put on operations which they are not of.

    In release 0.2, a slice store such as `out[i:, 0:] = y` can leave its line behind. Every later
    operation without a line then gets that one, also in later kernels of the process.
    """

    #: Left by a store of this kernel, or by one of an earlier kernel.
    of_any_kernel: frozenset[tuple[str, int]] = frozenset()
    of_earlier_kernel: frozenset[tuple[str, int]] = frozenset()


def stale_lines_in(functions: Sequence[Function]) -> StaleLines:
    """Returns the stale lines of a kernel.

    In release 0.2, the calls between loops and the copies of a function's inputs normally have no
    line, so any line on them is stale. PyPTO makes the calls before this kernel's stores, and the
    copies after them.
    """
    control = [function for function in functions if function.graphtype == CONTROL]
    if not any(_PARSER_OF_02 in function.file for function in control):
        return StaleLines()
    calls = (step for function in control for step in function.operations if step.opcode == "CALL")
    earlier, later = _lines_on(calls), set[tuple[str, int]]()
    for graph in (function for function in functions if function.graphtype == GRAPH):
        incasts = {(cast.tensor,) for cast in graph.incasts}
        copies = (step for step in graph.operations if step.opcode == "COPY_IN")
        later |= _lines_on(step for step in copies if step.inputs in incasts)
    return StaleLines(frozenset(earlier | later), frozenset(earlier))


class CallLines:
    """The lines of one call, from the operations that the compiler has put into its leaf."""

    def __init__(self, steps: list[Operation], stale: StaleLines, loop: SourceLine | None) -> None:
        self._steps, self._stale, self._loop = steps, stale, loop
        self._readers: dict[int, list[Operation]] = defaultdict(list)
        self._writers: dict[int, list[Operation]] = defaultdict(list)
        self._listed = [step for step in steps if step.opcode in OPCODES]
        for step in self._listed:
            for tensor in step.inputs:
                self._readers[tensor].append(step)
            for tensor in step.outputs:
                self._writers[tensor].append(step)
        self._fallback: Lines | None = None

    def _has_true_line(self, step: Operation) -> bool:
        if not step.file or step.line <= 0 or step.file.endswith(_CPP):
            return False
        is_stale = (step.file, step.line) in self._stale.of_any_kernel
        return not (is_stale and _MAY_BE_ADDED.search(step.opcode))

    def _lines_of(self, steps: Iterable[Operation]) -> Lines:
        lines = (_source_line(step.file, step.line) for step in steps if self._has_true_line(step))
        return tuple(dict.fromkeys(lines))

    def of_call(self) -> Lines:
        """Returns the line of its first operation that has one, and those of its accesses. For a
        call without any, it returns that of the loop."""
        if self._fallback is None:
            first = next(filter(self._has_true_line, self._steps), None)
            lines = self._lines_of([first, *self._listed]) if first else ()
            self._fallback = lines or self._last_resort()
        return self._fallback

    def _last_resort(self) -> Lines:
        """Returns the line of the call's loop, or else the stale lines that this kernel's stores
        left on it."""
        if self._loop:
            return (self._loop,)
        of_this_kernel = self._stale.of_any_kernel - self._stale.of_earlier_kernel
        lines = sorted(_lines_on(self._steps) & of_this_kernel)
        return tuple(_source_line(file, line) for file, line in lines if line > 0)

    def of_operand(self, tensor: int, *, write: bool) -> Lines:
        """Returns the lines that may have made the call's access to one of its tensors."""
        steps = (self._writers if write else self._readers).get(tensor)
        if steps is None:
            steps = [
                step for step in self._steps if tensor in (step.outputs if write else step.inputs)
            ]
        return self._lines_of(steps) or self.of_call()
