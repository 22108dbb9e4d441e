"""One compiled kernel. Each of its files is read when a question first needs it."""

from __future__ import annotations

import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

from tilecodec._errors import Error
from tilecodec._io.source import Source
from tilecodec._once import once
from tilecodec._run.compiled.control_flow import (
    ControlFlow,
    read_argument_numbers,
    read_control_flow,
    read_indices,
    read_scalar_arguments,
)
from tilecodec._run.compiled.kernel_source import KernelSource
from tilecodec._run.compiled.source_lines import Lines, SourceLine
from tilecodec._run.compiled.table import KernelTable, read_table
from tilecodec._run.compiled.tensor_names import TensorInfo
from tilecodec._run.equal_files import EqualFiles
from tilecodec._trace.inputs import (
    COMPILED_GRAPHS,
    CONTROL_FLOW,
    EXPRESSION_HEADER,
    EXPRESSION_TABLE,
)

T = TypeVar("T")

_LOOP_IN_NAME = re.compile(
    r"(?:.*_loop_idx_|TENSOR_)(?P<loop>.+)_Unroll[0-9]+_PATH(?P<path>[0-9]+)"
)


_KERNEL_IN_NAME = re.compile(r"(?!TENSOR_)(.+?)(_loop_idx_|_PATH[0-9])")


def loop_named_in(function: str | None) -> str | None:
    """Returns the innermost loop of a root function, which is named after it."""
    named = _LOOP_IN_NAME.match(function or "")
    return named["loop"] if named else None


def kernel_named_in(function: str) -> str | None:
    """Returns the kernel of a root function. From 9.2 on, the function's name begins with that."""
    named = _KERNEL_IN_NAME.match(function)
    return named[1] if named else None


def _indices_file(key: int) -> str:
    return f"{EXPRESSION_TABLE}{key}_"


class CompiledKernel:
    def __init__(self, files: Mapping[str, Source], equal_files: EqualFiles) -> None:
        self.files, self._equal_files = files, equal_files
        self._indices: dict[int, dict[str, int]] = {}
        self._sources: dict[str, KernelSource] = {}
        self._problems: dict[str, str] = {}  # by file

    def _read(self, read: Callable[[Source], T], start: str) -> list[T]:
        """Returns the result of `read` for each file whose name has this start. A file that cannot
        be read is noted for `problems`."""
        found = []
        for name in sorted(self.files):
            try:
                if name.startswith(start):
                    found.append(read(self.files[name]))
            except Error as error:
                self._problems[name] = f"not used: {error}"
        return found

    def problems(self, keys: Collection[int]) -> list[str]:
        """Returns why files cannot be read: program.json, and those with the loops of the functions
        with these keys."""
        starts = [COMPILED_GRAPHS, CONTROL_FLOW] if keys else [COMPILED_GRAPHS]
        starts += (_indices_file(key) for key in keys if key in self.control_flow.nests)
        problems = sorted(self._problems.copy().items())
        return [why for start in starts for name, why in problems if name.startswith(start)]

    @once
    def table(self) -> KernelTable | None:
        read = partial(self._equal_files.read, read_table)
        return next(iter(self._read(read, COMPILED_GRAPHS)), None)

    def read_now(self) -> None:
        """Reads `table` on this thread. Ctrl-C could not interrupt a worker that reads it."""
        _ = self.table

    @once
    def scalar_arguments(self) -> dict[str, int | None]:
        """The kernel arguments from which the host takes loop bounds, conditions or offsets. It
        maps each name to its place among the arguments, or to None if no file tells that."""
        names = set(self.table.scalar_arguments if self.table else ())
        for start in (CONTROL_FLOW, EXPRESSION_TABLE):
            names.update(*self._read(read_scalar_arguments, start))
        headers = self._read(read_argument_numbers, EXPRESSION_HEADER) if names else []
        return {name: headers[0].get(name) if headers else None for name in sorted(names)}

    def has_roots(self, hashes: Collection[int], names: Collection[str]) -> bool | None:
        """Returns whether the kernel has root functions with all these hashes, or None if nothing
        tells. Without hashes, one of the names is enough."""
        if not (hashes or names) or not self.table:
            return None
        if hashes:
            return all(root_hash in self.table.by_hash for root_hash in hashes)
        return any(name in self.table.by_name for name in names)

    @once
    def control_flow(self) -> ControlFlow:
        found = self._read(read_control_flow, CONTROL_FLOW)
        return found[0] if len(found) == 1 else ControlFlow(None, {}, {})

    def indices(self, key: int) -> dict[str, int]:
        """Returns, for each loop variable of a function, its entry in the function's expression
        table."""
        if key not in self._indices:
            parts = self._read(read_indices, _indices_file(key))
            self._indices[key] = {name: entry for part in parts for name, entry in part.items()}
        return self._indices[key]

    @once
    def _compiled_at(self) -> float:
        """When program.json was written. In an archive no time can be trusted, and it is
        infinite."""
        source = self.files.get(COMPILED_GRAPHS)
        with suppress(OSError):
            return os.path.getmtime(source.path) if source and source.is_file() else math.inf
        return math.inf

    def source(self, path: str) -> KernelSource:
        if path not in self._sources:
            self._sources[path] = KernelSource(path, self._compiled_at)
        return self._sources[path]

    @once
    def _plain_loops(self) -> dict[str, SourceLine]:
        """The line of each loop that has no condition, by its name. A loop with a condition has
        several paths, and those have the condition's line."""
        paths, lines = defaultdict(set), defaultdict(set)
        table = self.table
        roots = [(name, root.at) for name, root in table.by_name.items()] if table else []
        for name, at in (*roots, *table.body_lines.items()) if table else ():
            if (named := _LOOP_IN_NAME.match(name)) and at:
                paths[named["loop"]].add(named["path"])
                lines[named["loop"]].add(at)
        return {loop: at.pop() for loop, at in lines.items() if len(at) == len(paths[loop]) == 1}

    def loop_line(self, name: str, inside: SourceLine | None) -> SourceLine | None:
        """Returns the line of the loop with this name. Where program.json lacks it, it is looked
        for in the source around the line `inside`."""
        if name in self._plain_loops or not inside:
            return self._plain_loops.get(name)
        line = self.source(inside.file).loop_line(name, inside.line)
        return SourceLine(inside.file, line) if line else None

    def cast(self, function: str | None, is_outcast: bool, index: int) -> tuple[TensorInfo, Lines]:
        """Returns an incast or an outcast of a root function, with the lines that access it."""
        root = self.table.by_name.get(function or "") if self.table else None
        casts = root.casts[is_outcast] if root else []
        return casts[index] if 0 <= index < len(casts) else (TensorInfo(), ())

    def cast_name(self, function: str | None, is_outcast: bool, index: int) -> str | None:
        return self.cast(function, is_outcast, index)[0].name
