"""The kernel's Python, where it is still at the path that the compiler noted. It is never run."""

from __future__ import annotations

import ast
import os
import threading
import tokenize
import warnings
from collections.abc import Iterator

from tilecodec._once import once

#: Lines, each with its number.
Excerpt = tuple[tuple[int, str], ...]

_MAX_BYTES = 16 << 20
#: The filters of warnings are those of all threads.
_PARSING = threading.Lock()
_CONTEXT_LINES, _LONGEST_EXCERPT = 2, 7


class KernelSource:
    """One source file of a kernel. If it is missing or cannot be read, it has no lines. It
    `is_edited` if it was changed after the time `compiled_at`."""

    def __init__(self, path: str, compiled_at: float) -> None:
        self.lines: list[str] = []
        self._excerpts: dict[tuple[int, str | None, bool], Excerpt] = {}
        self._statements_around: dict[int, list[ast.stmt]] = {}
        self.is_edited = False
        try:
            if path.endswith(".py") and os.path.isfile(path) and os.path.getsize(path) < _MAX_BYTES:
                with tokenize.open(path) as file:
                    self.lines = file.readlines()
                self.is_edited = os.path.getmtime(path) > compiled_at
        except (OSError, SyntaxError, ValueError):
            pass

    def text(self, line: int) -> str | None:
        return self.lines[line - 1].strip() if 0 < line <= len(self.lines) else None

    @once
    def _statements(self) -> list[ast.stmt]:
        """All statements of the file, the outer ones first."""
        try:
            with _PARSING, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse("".join(self.lines))
        except (SyntaxError, ValueError, RecursionError):
            return []
        return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]

    def _around(self, line: int) -> list[ast.stmt]:
        """Returns the statements that a line is in. They are kept, because every instance of a
        finding asks about the same few lines."""
        if line not in self._statements_around:
            around = [statement for statement in self._statements if line in _lines_of(statement)]
            self._statements_around[line] = around
        return self._statements_around[line]

    def function_line(self, inside: int) -> int | None:
        """Returns the line of the innermost `def` around a line."""
        around = self._around(inside)
        return max(
            (node.lineno for node in around if isinstance(node, ast.FunctionDef)), default=None
        )

    def _loops_around(self, line: int) -> list[ast.For]:
        return [statement for statement in self._around(line) if isinstance(statement, ast.For)]

    def loop_line(self, name: str, inside: int) -> int | None:
        """Returns the line of the innermost `for` around line `inside` that has this name or
        index."""
        named = (loop.lineno for loop in self._loops_around(inside) if name in _names_in(loop))
        return max(named, default=None)

    def loop_lines(self, inside: int) -> list[int]:
        """Returns the lines of the `pypto.loop` statements around a line, from the outermost on."""
        return [loop.lineno for loop in self._loops_around(inside) if _is_of_pypto(loop)]

    def loop_variable(self, line: int) -> str | None:
        """Returns the variable of the `for` at that line."""
        targets = (loop.target for loop in self._loops_around(line) if loop.lineno == line)
        return next(
            (target.id for target in targets if isinstance(target, ast.Name) and target.id != "_"),
            None,
        )

    def _statement_with(self, tensor: str | None, line: int, is_later: bool) -> ast.stmt | None:
        """Returns the nearest statement in the line's function that names the tensor: from that
        line on if it `is_later`, and else up to it."""
        functions = [
            statement for statement in self._around(line) if isinstance(statement, ast.FunctionDef)
        ]
        naming = [
            statement
            for statement in (_simple_statements(functions[-1]) if functions else ())
            if any(isinstance(node, ast.Name) and node.id == tensor for node in ast.walk(statement))
        ]
        if is_later:
            later = (statement for statement in naming if _lines_of(statement).stop > line)
            return min(later, key=lambda statement: statement.lineno, default=None)
        earlier = (statement for statement in naming if statement.lineno <= line)
        return max(earlier, key=lambda statement: statement.lineno, default=None)

    def excerpt(self, line: int, tensor: str | None, is_write: bool) -> Excerpt:
        """Returns the lines to show for an access to a tensor.

        The compiler notes the line of a computation. The `view` that reads a tensor for it can come
        before that, and the `assemble` that writes one after it.
        """
        if (line, tensor, is_write) not in self._excerpts:
            numbers = self._numbers_to_show(line, tensor, is_write) if self.text(line) else []
            lines = {number: self.lines[number - 1].expandtabs().rstrip() for number in numbers}
            indents = (len(text) - len(text.lstrip()) for text in lines.values() if text)
            indent = min(indents, default=0)
            shown = tuple((number, text[indent:]) for number, text in lines.items())
            self._excerpts[line, tensor, is_write] = shown
        return self._excerpts[line, tensor, is_write]

    def _numbers_to_show(self, line: int, tensor: str | None, is_write: bool) -> list[int]:
        if not (access := self._statement_with(tensor, line, is_later=is_write)):
            last = min(line + _CONTEXT_LINES, len(self.lines))
            return list(range(max(line - _CONTEXT_LINES, 1), last + 1))
        numbers = sorted({line, *_lines_of(access)[:_LONGEST_EXCERPT]})
        all_between = range(numbers[0], numbers[-1] + 1)
        return list(all_between) if len(all_between) <= _LONGEST_EXCERPT else numbers


def _lines_of(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or 0) + 1)


def _simple_statements(function: ast.FunctionDef) -> Iterator[ast.stmt]:
    statements = (node for node in ast.walk(function) if isinstance(node, ast.stmt))
    return (statement for statement in statements if not hasattr(statement, "body"))


def _is_of_pypto(loop: ast.For) -> bool:
    if not isinstance(loop.iter, ast.Call):
        return False
    return ast.unparse(loop.iter.func).rpartition(".")[2] in ("loop", "loop_unroll")


def _names_in(loop: ast.For) -> list[object]:
    """Returns what PyPTO may call a loop: its variables, and the constants among its arguments."""
    targets = [node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)]
    constants = [node.value for node in ast.walk(loop.iter) if isinstance(node, ast.Constant)]
    return [*targets, *constants]
