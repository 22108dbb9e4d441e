"""One side of a race, in the terms of the kernel's author."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from tilecodec._arrays import Array
from tilecodec._debugger.verdict.entries import Side, unnamed_tensor
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._native.operands import YES
from tilecodec._once import once
from tilecodec._run.compiled.leaves import Access
from tilecodec._run.operands.roles import Roles
from tilecodec._run.operands.tensors import Tensor, Tensors
from tilecodec._run.origins import Origin, Role
from tilecodec._trace import keys
from tilecodec._trace.results import Location, location_of
from tilecodec.words import OpId


class RaceSide(NamedTuple):
    """`slots` are those that its function reads, or else writes, as far as the log tells. `scatter`
    is equal for the instances of one, and None for any other access. `next_reader` is the first
    later function instance of its task that reads its tensor and writes none of it."""

    place: tuple[int, int, int]
    op: OpId
    write: bool
    origin: Origin
    side: Side
    tensor: Tensor
    slots: frozenset[int]
    scatter: Hashable = None
    next_reader: int | None = None

    @property
    def tensor_text(self) -> str:
        return self.tensor.name or unnamed_tensor(self.side.shape)

    @property
    def subject(self) -> Hashable:
        """All of it that decides which finding its races belong to."""
        code = self.origin.source or self.origin.function
        return code, self.tensor, self.side.shape, self.write, self.scatter


class RaceSides:
    def __init__(self, roles: Roles) -> None:
        self._roles, self._origins = roles, roles.origins
        self._operands, self._part = roles.operands, roles.operands.part
        self._tensors = Tensors(roles)
        self._found: dict[int, RaceSide] = {}

    @once
    def _casts(self) -> tuple[list[int], list[int]]:
        """Sorted: each one's instance, plus 1 for an outcast; and its slot."""
        casts = self._part.rows["casts"]
        casts = casts.take(casts["slot"] != -1)
        owners = keys.instance_keys(casts) + casts["outcast"]
        order = owners.argsort()
        return owners[order].tolist(), casts["slot"][order].tolist()

    @once
    def _function_starts(self) -> dict[int, Location]:
        """By instance. One that is made up from dyn_topo.txt has none."""
        functions = self._part.rows["functions"]
        instances = keys.instance_keys(functions).tolist() if "file" in functions.names else []
        lines = functions["line"].tolist()
        return {
            own: location_of(functions, row) for row, own in enumerate(instances) if lines[row] > 0
        }

    def _in_source(self, node: int, write: bool, origin: Origin, tensor: str | None) -> Side:
        """A side without its box."""
        at = self._function_starts.get(keys.instance_of(node))
        others = tuple(map(str, origin.lines[1:]))
        side = Side(origin.function, origin.text, others, origin.iteration, (), (), False, at=at)
        if not origin.text:
            return side
        file = self._origins.source_file(node, origin.lines[0])
        excerpt = file.excerpt(origin.lines[0].line, tensor, write)
        return replace(side, excerpt=excerpt, is_edited=file.is_edited)

    def _race_side(
        self, node: int, write: bool, origin: Origin, side: Side, tensor: Tensor
    ) -> RaceSide:
        (owners, all_slots), owner = self._casts, keys.instance_of(node) + write
        slots = frozenset(all_slots[bisect_left(owners, owner) : bisect_right(owners, owner)])
        place = self._part.place(keys.task_of(node))
        return RaceSide(place, keys.op_of(node), write, origin, side, tensor, slots)

    @once
    def _readers(self) -> tuple[Array, Array]:
        """A key for each operand's task, tensor and function; and sorted, those that only read."""
        rows = self._operands.rows
        uses = keys.joined(keys.numbered_rows(rows["task_index"], rows["base"]), rows["func"])
        reads = keys.distinct(uses[~rows["write"] & (self._roles.hubs != YES)])
        return uses, reads[~keys.contains(uses[rows["write"]], reads)]

    def _next_reader(self, row: int) -> int | None:
        uses, readers = self._readers
        later = readers[readers.searchsorted(uses[row]) :][:1].tolist()
        return later[0] & 0xFFFFFFFF if later and later[0] >> 32 == uses[row] >> 32 else None

    def of_operation(self, node: int, write: bool) -> RaceSide:
        """For an access whose operand is not known."""
        origin = self._origins.of(node, Role(write))
        return self._race_side(
            node, write, origin, self._in_source(node, write, origin, None), Tensor()
        )

    def first_write(self, node: int) -> RaceSide:
        writes = [row for row in self._operands.span_of(node) if self._operands.rows["write"][row]]
        return self.of(writes[0]) if writes else self.of_operation(node, write=True)

    def of(self, row: int) -> RaceSide:
        if row not in self._found:
            self._found[row] = self._of_operand(row)
        return self._found[row]

    def _of_operand(self, row: int) -> RaceSide:
        operand, role = keys.row_of(self._operands.rows, row), self._roles.role_of(row)
        write, tensor = role.write, self._tensors.of(row)
        origin = self._origins.of(operand["node"], role)
        axes = slice(operand["first_axis"], operand["first_axis"] + operand["rank"])
        starts, extents, shape = (self._operands.axes[key][axes].tolist() for key in AXIS_COLUMNS)
        box = tuple((start, start + extent) for start, extent in zip(starts, extents, strict=True))
        access = Access(self._roles.reach[row])
        if not operand["has_box"]:
            box = ()
        if access == Access.SCATTER and (operand["is_empty"] or not box):
            box = tuple((0, extent) for extent in shape)
        side = replace(
            self._in_source(operand["node"], write, origin, tensor.name),
            shape=tuple(shape),
            box=box,
            lists_whole_tensor=access in (Access.GATHER, Access.SCATTER),
            dtype=self._tensors.elements(row).dtype,
        )
        found = self._race_side(operand["node"], write, origin, side, tensor)
        found = found._replace(next_reader=self._next_reader(row) if write else None)
        if access != Access.SCATTER:
            return found
        return found._replace(scatter=origin.scatters or (origin.function, found.op.op))
