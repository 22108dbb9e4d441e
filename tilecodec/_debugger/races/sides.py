"""One side of a race, in the terms of the kernel's author."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Hashable
from typing import Any, NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.races.alike_tasks import first_alike_tasks
from tilecodec._debugger.verdict.entries import Box, Side, unnamed_tensor
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._native.operands import (
    ANYWHERE,
    BY_COMPILER,
    BY_DATA,
    SCATTER,
    SHARED,
    TOUCHES,
    UNPROVEN,
)
from tilecodec._once import once
from tilecodec._run.compiled.kernel import CompiledKernel
from tilecodec._run.operands.meanings import Meanings
from tilecodec._run.operands.tensors import Tensor, Tensors
from tilecodec._run.origins import Origin
from tilecodec._trace import keys
from tilecodec._trace.results import Location, locations_of, with_fields
from tilecodec.words import OpId

#: `Side.meaning` is the first of these whose bit an operand has, and else "none".
_MEANING_NAMES = {
    UNPROVEN: "unproven",
    BY_COMPILER: "hidden",
    BY_DATA: "by_data",
    TOUCHES: "exact",
    SHARED: "shared",
}


class RaceSide(NamedTuple):
    """One operand, with all that is needed to describe its races and to choose a remedy.

    `slots` are those that its function reads, or writes if it is a write, as far as the log tells.
    `scatter` is equal for the instances of one scatter, and None for any other access.
    `next_reader` is the first later function instance of its task that reads its tensor and writes
    none of it.
    """

    place: tuple[int, int, int]
    op: OpId
    write: bool
    origin: Origin
    side: Side
    tensor: Tensor
    slots: frozenset[int]
    scatter: Hashable = None
    next_reader: int | None = None
    #: Whether its release of PyPTO has `atomic_add`.
    has_atomic_add: bool = True
    #: Equal for the same operand of tasks that are alike, within one part.
    likeness: Hashable = None

    @property
    def tensor_text(self) -> str:
        return self.tensor.name or unnamed_tensor(self.side.shape)

    @property
    def subject(self) -> Hashable:
        """The fields that decide which finding its races belong to."""
        code = self.origin.source or self.origin.function
        return code, self.tensor, self.side.shape, self.write, self.scatter


def operand_ids(part_number: int, rows: Any) -> Any:
    """Returns numbers that name these operands among those of a whole group of launches."""
    return part_number << 32 | rows


#: Describes the operands with these ids, after their parts have been judged.
SidesById = Callable[[Collection[int]], dict[int, RaceSide]]


def side_in_source(
    kernel: CompiledKernel, origin: Origin, tensor: str | None, *, is_write: bool
) -> Side:
    """Returns a side with its source lines, but without its box."""
    others = tuple(map(str, origin.lines[1:]))
    side = Side(origin.function, None, others, origin.iteration, (), (), False)
    if not origin.lines:
        return side
    file, line = kernel.source(origin.lines[0].file), origin.lines[0].line
    if not (text := file.text(line)):
        return side
    excerpt = file.excerpt(line, tensor, is_write)
    return with_fields(side, text=text, excerpt=excerpt, is_edited=file.is_edited)


class RaceSides:
    """Describes the operands of one part, each when it is first asked for."""

    def __init__(self, meanings: Meanings) -> None:
        self._meanings, self._origins = meanings, meanings.origins
        self._operands, self._part = meanings.operands, meanings.operands.part
        self._tensors = Tensors(meanings)
        self._found: dict[int, RaceSide] = {}
        self._by_likeness: dict[Hashable, RaceSide] = {}

    @once
    def _casts(self) -> tuple[list[int], list[int]]:
        """Two lists with an entry for each incast and outcast: its instance key, plus 1 for an
        outcast, and its slot. They are sorted by the first."""
        casts = self._part.rows["casts"]
        casts = casts.take(casts["slot"] != -1)
        owners = keys.instance_keys(casts) + casts["outcast"]
        order = owners.argsort()
        return owners[order].tolist(), casts["slot"][order].tolist()

    @once
    def _function_starts(self) -> dict[int, Location]:
        """Where the log begins each function, by instance key. One that is made up from
        dyn_topo.txt has no entry."""
        functions = self._part.rows["functions"]
        if "file" not in functions.names:
            return {}
        rows = np.flatnonzero(functions["line"] > 0)
        instances = keys.instance_keys(functions)[rows].tolist()
        return dict(zip(instances, locations_of(functions, rows), strict=True))

    def _race_side(
        self, node: int, write: bool, origin: Origin, tensor: Tensor, **box: Any
    ) -> RaceSide:
        """Returns the description of an access. `box` has the fields of its `Side` that only its
        operand tells."""
        index, instance = keys.task_of(node), keys.instance_of(node)
        launch, owner = self._part.launches[index], instance + write
        owners, all_slots = self._casts
        slots = frozenset(all_slots[bisect_left(owners, owner) : bisect_right(owners, owner)])
        side = side_in_source(launch.compiled, origin, tensor.name, is_write=write)
        side = with_fields(side, at=self._function_starts.get(instance), **box)
        about = self._part.place(index), keys.op_of(node), write, origin, side, tensor, slots
        return RaceSide(*about, has_atomic_add=not launch.is_release_02)

    @once
    def _readers(self) -> tuple[Array, Array]:
        """A key for each operand's task, tensor and function. Then, sorted, the keys under which
        there are reads and no write."""
        columns = self._operands.columns
        uses = keys.joined(keys.numbered_rows(columns.task_index, columns.base), columns.func)
        reads = keys.distinct(uses[~columns.write & self._meanings.having(TOUCHES)])
        return uses, reads[~keys.contains(uses[columns.write], reads)]

    def _next_reader(self, row: int) -> int | None:
        """Returns the `next_reader` of an operand."""
        uses, readers = self._readers
        later = readers[readers.searchsorted(uses[row]) :][:1].tolist()
        return later[0] & 0xFFFFFFFF if later and later[0] >> 32 == uses[row] >> 32 else None

    def of_operation(self, node: int, write: bool) -> RaceSide:
        """Returns the description of an operation's reads or writes, where the operand is not
        known."""
        return self._race_side(node, write, self._origins.of(node, write=write), Tensor())

    def first_write(self, node: int) -> RaceSide:
        writes = [row for row in self._operands.span_of(node) if self._operands.columns.write[row]]
        return self.of(writes[0]) if writes else self.of_operation(node, write=True)

    @once
    def _tasks(self) -> list[tuple[int, int, tuple[int, int, int]]]:
        """For each task: the index of the first task that is like it, its first operand, and its
        place."""
        indices = np.arange(self._part.task.size)
        first_rows = self._operands.columns.task_index.searchsorted(indices).tolist()
        places = map(self._part.place, indices.tolist())
        return list(zip(first_alike_tasks(self._meanings), first_rows, places, strict=True))

    def of(self, row: int) -> RaceSide:
        """Returns the description of the operand in this row. It is copied from a task that is
        alike, if one was described before."""
        if row not in self._found:
            node = self._operands.columns.node.item(row)
            first_alike, first_row, place = self._tasks[keys.task_of(node)]
            likeness = first_alike, row - first_row
            if alike := self._by_likeness.get(likeness):
                found = self._moved(alike, row, node, place)
            else:
                found = self._of_operand(row)._replace(likeness=likeness)
                self._by_likeness[likeness] = found
            self._found[row] = found
        return self._found[row]

    def _moved(self, alike: RaceSide, row: int, node: int, place: tuple[int, int, int]) -> RaceSide:
        """Returns the description of an operand from that of the same operand in another task."""
        self._origins.enter_use_of_loops(node)
        side = with_fields(alike.side, at=self._function_starts.get(keys.instance_of(node)))
        return alike._replace(place=place, side=side, tensor=self._tensors.moved(alike.tensor, row))

    def _shape_and_box(self, row: int) -> tuple[tuple[int, ...], Box]:
        """Returns the shape of an operand's tensor, and its box. The box is its bound, if that is
        known to be more than the logged one."""
        columns, meaning = self._operands.columns, self._meanings.meaning[row]
        first = int(columns.first_axis[row])
        axes = slice(first, first + int(columns.rank[row]))
        starts, extents, shape = (self._meanings.axes[key][axes].tolist() for key in AXIS_COLUMNS)
        if meaning & (ANYWHERE | UNPROVEN) == ANYWHERE:
            return tuple(shape), tuple((0, extent) for extent in shape)
        box = tuple((start, start + extent) for start, extent in zip(starts, extents, strict=True))
        return tuple(shape), box if columns.has_box[row] else ()

    def _of_operand(self, row: int) -> RaceSide:
        meanings, columns = self._meanings, self._operands.columns
        node, write, bits = int(columns.node[row]), bool(columns.write[row]), meanings.meaning[row]
        lines = meanings.table.operands.lines[meanings.table_row[row]]
        origin, (shape, box) = self._origins.at_lines(node, lines), self._shape_and_box(row)
        meaning = next((name for bit, name in _MEANING_NAMES.items() if bits & bit), "none")
        found = self._race_side(
            node,
            write,
            origin,
            self._tensors.of(row),
            shape=shape,
            box=box,
            lists_whole_tensor=meaning == "by_data",
            dtype=self._tensors.info(row).dtype,
            meaning=meaning,
        )
        scatter = (lines or (origin.function, found.op.op)) if bits & SCATTER else None
        return found._replace(
            scatter=scatter, next_reader=self._next_reader(row) if write else None
        )
