"""The program as a whole."""

from __future__ import annotations

import os

from tilecodec._io.output import atomic_file
from tilecodec.programs._model import Contents, Function, Leaf, Operation
from tilecodec.programs._text_render import render_program


class Program(Contents):
    """A compiled kernel: its functions, its slots and its settings. Get one from `read_program`."""

    def __repr__(self) -> str:
        sizes = f"{len(self.functions)} functions, {len(self.slot_updates)} slots"
        return f"<Program {self.dialect}, {sizes}>"

    def render(self, indent: int = 0, dump_addr: bool = False) -> str:
        """PyPTO's text, faults included. Bytes of names that are not UTF-8 are surrogate escapes.

        `dump_addr` prints `code_addresses`, and 0 for a section whose address is not there.
        """
        return render_program(self, indent, dump_addr)

    def write(self, path: str | os.PathLike[str], *, force: bool = True) -> None:
        """Saves the text. The file appears whole or not at all."""
        text = self.render().encode(errors="surrogateescape")
        with atomic_file(path, force) as file:
            file.write(text)

    def leaves_of(self, function: Function) -> list[Leaf | None]:
        """The leaf that each operation calls; None where a text does not tell."""
        doubled = self._leaves_are_doubled()
        numbers = (
            op.leaf if op.leaf is not None else _leaf_number(op, doubled)
            for op in function.operations
        )
        return [self.leaves[n] if 0 <= n < len(self.leaves) else None for n in numbers]

    def _leaves_are_doubled(self) -> bool:
        """Some compiler options store leaf k as 2k - 1, which takes the last one out of range."""
        calls = (op for function in self.functions for op in function.operations)
        return any(_leaf_number(op, False) >= len(self.leaves) for op in calls)


def _leaf_number(op: Operation, doubled: bool) -> int:
    stored = op.attributes[0] if op.attributes else None
    if not isinstance(stored, int):
        return -1
    return (stored + 1) // 2 if doubled else stored
