"""The kernel's Python, where it is still at the path that the compiler noted. It is never run."""

from __future__ import annotations

import ast
import os
import threading
import tokenize
import warnings

from tilecodec._once import once

_MAX_BYTES = 16 << 20
#: The filters of warnings are those of all threads.
_PARSING = threading.Lock()


class KernelSource:
    """A file that is not there, or cannot be read, has no lines."""

    def __init__(self, path: str) -> None:
        self._lines: list[str] = []
        try:
            if path.endswith(".py") and os.path.isfile(path) and os.path.getsize(path) < _MAX_BYTES:
                with tokenize.open(path) as file:
                    self._lines = file.readlines()
        except (OSError, SyntaxError, ValueError):
            pass

    def text(self, line: int) -> str | None:
        return self._lines[line - 1].strip() if 0 < line <= len(self._lines) else None

    @once
    def _loops(self) -> list[ast.For]:
        try:
            with _PARSING, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse("".join(self._lines))
        except (SyntaxError, ValueError, RecursionError):
            return []
        return [node for node in ast.walk(tree) if isinstance(node, ast.For)]

    def loop_line(self, name: str, inside: int) -> int | None:
        """The line of the innermost `for` around line `inside` that has this name or index."""
        around = (loop for loop in self._loops if loop.lineno <= inside <= (loop.end_lineno or 0))
        return max((loop.lineno for loop in around if name in _names_in(loop)), default=None)


def _names_in(loop: ast.For) -> list[object]:
    targets = [node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)]
    constants = [node.value for node in ast.walk(loop.iter) if isinstance(node, ast.Constant)]
    return [*targets, *constants]
