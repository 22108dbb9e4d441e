"""One side of a race, in the terms of the kernel's author."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

from tilecodec._arrays import Array
from tilecodec._debugger.evidence.sources import Origin, Role
from tilecodec._debugger.races.roles import Roles
from tilecodec._debugger.verdict.entries import Side, unnamed_tensor
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._native.operands import YES
from tilecodec._once import once
from tilecodec._run.compiled.calls import Elements
from tilecodec._run.compiled.leaves import Access
from tilecodec._run.operands.memory import NOWHERE, WORKSPACE, cast_of, is_address
from tilecodec._trace import keys
from tilecodec._trace.results import Location, location_of
from tilecodec.words import OpId


class Tensor(NamedTuple):
    """`plain_name` is what it is called without program.json. `argument_slot` is set for a kernel
    argument, and `is_private` is for a function's workspace."""

    name: str | None = None
    plain_name: str | None = None
    base: int = NOWHERE
    address: int | None = None
    argument_slot: int | None = None
    is_private: bool = False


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


def _first_name(slots: list[int], names: Mapping[int, str]) -> str | None:
    return next(filter(None, map(names.get, slots)), None)


class RaceSides:
    def __init__(self, roles: Roles) -> None:
        self._roles, self._origins = roles, roles.origins
        self._operands, self._part = roles.operands, roles.operands.part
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
    def _arguments(self) -> dict[tuple[int, int], tuple[str, int]]:
        """By launch and address, what to call each, and its slot."""
        names = "launch", "address", "index", "output", "slot"
        columns = (self._operands.arguments[name].tolist() for name in names)
        found: dict[tuple[int, int], tuple[str, int]] = {}
        for launch, address, index, is_output, slot in zip(*columns, strict=True):
            name = f"{'output' if is_output else 'argument'} {index}"
            found.setdefault((launch, address), (name, slot))
        return found

    def _slots_in_program(self, node: int, role: Role) -> list[int]:
        launch = self._part.launches[keys.task_of(node)]
        function = launch.function(self._origins.labels.key(node))
        if not function or role.position is None:
            return []
        try:
            operation = function.operations[keys.op_of(node).op]
            operand = (operation.outputs if role.write else operation.inputs)[role.position]
            cast = cast_of(function, function.raw_tensors[operand.raw])
            return (function.incasts, function.outcasts)[cast[0]][cast[1]].slots if cast else []
        except IndexError:  # a program that an option names need not be this launch's
            return []

    def _tensor(self, operand: dict[str, int], role: Role, symbol: str | None) -> Tensor:
        launch = self._part.launches[operand["task_index"]]
        argument, slot = self._arguments.get(
            (launch.logged.launch, operand["address"]), (None, None)
        )
        slots = self._slots_in_program(operand["node"], role) if slot is None else [slot]
        mapped = _first_name(slots, launch.kernel.files.mapped_slot_names)
        name = mapped or symbol or _first_name(slots, launch.slot_names) or argument
        address = operand["address"] if is_address(operand["address"]) else None
        is_private = operand["location"] == WORKSPACE
        return Tensor(name, mapped or argument, operand["base"], address, slot, is_private)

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
        columns, operand = self._operands.rows, keys.row_of(self._operands.rows, row)
        span, write = self._operands.span_of(operand["node"]), bool(operand["write"])
        writes, bases = columns["write"][span], columns["base"][span]
        is_in_place = set(writes[bases == operand["base"]].tolist()) == {False, True}
        role = Role(write, int(self._roles.operands.rows["position"][row]), is_in_place)
        origin = self._origins.of(operand["node"], role)
        axes = slice(operand["first_axis"], operand["first_axis"] + operand["rank"])
        starts, extents, shape = (self._operands.axes[key][axes].tolist() for key in AXIS_COLUMNS)
        box = tuple((start, start + extent) for start, extent in zip(starts, extents, strict=True))
        access = Access(self._roles.reach[row])
        if not operand["has_box"]:
            box = ()
        if access == Access.SCATTER and (operand["is_empty"] or not box):
            box = tuple((0, extent) for extent in shape)
        call = self._origins.call(operand["node"])
        elements = call.elements_of(write, role.position) if call else Elements()
        tensor = self._tensor(operand, role, elements.name)
        side = replace(
            self._in_source(operand["node"], write, origin, tensor.name),
            shape=tuple(shape),
            box=box,
            lists_whole_tensor=access in (Access.GATHER, Access.SCATTER),
            dtype=elements.dtype,
        )
        found = self._race_side(operand["node"], write, origin, side, tensor)
        found = found._replace(next_reader=self._next_reader(row) if write else None)
        if access != Access.SCATTER:
            return found
        return found._replace(scatter=origin.scatters or (origin.function, found.op.op))
