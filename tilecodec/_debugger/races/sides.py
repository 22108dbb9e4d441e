"""One side of a race, in the terms of the kernel's author."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from typing import NamedTuple

from tilecodec._debugger.evidence.sources import Origin, Role
from tilecodec._debugger.races.roles import Roles
from tilecodec._debugger.verdict.entries import Box, Side
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._once import once
from tilecodec._run.compiled.leaves import Access
from tilecodec._run.operands.memory import NOWHERE, WORKSPACE, cast_of, is_address
from tilecodec._trace import keys
from tilecodec.words import OpId


class Tensor(NamedTuple):
    """`argument_slot` is set for a kernel argument. `is_private` is for a function's workspace."""

    name: str | None = None
    base: int = NOWHERE
    address: int | None = None
    argument_slot: int | None = None
    is_private: bool = False


class RaceSide(NamedTuple):
    """`slots` are those that its function reads, or else writes, as far as the log tells. `scatter`
    is equal for the instances of one, and None for any other access."""

    place: tuple[int, int, int]
    op: OpId
    write: bool
    origin: Origin
    side: Side
    tensor: Tensor
    slots: frozenset[int]
    scatter: Hashable = None

    @property
    def subject(self) -> Hashable:
        """All of it that decides which finding its races belong to."""
        code = self.origin.source or self.origin.function
        return code, self.tensor, self.side.shape, self.write, self.scatter


def _side(
    origin: Origin, shape: tuple[int, ...] = (), box: Box = (), is_indirect: bool = False
) -> Side:
    others, iteration = tuple(map(str, origin.lines[1:])), origin.iteration
    return Side(origin.function, origin.text, others, iteration, shape, box, is_indirect)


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

    def _name_in_program(self, node: int, role: Role) -> str | None:
        launch = self._part.launches[keys.task_of(node)]
        function = launch.function(self._origins.labels.key(node))
        if not function or role.position is None:
            return None
        try:
            operation = function.operations[keys.op_of(node).op]
            operand = (operation.outputs if role.write else operation.inputs)[role.position]
            cast = cast_of(function, function.raw_tensors[operand.raw])
            slots = (function.incasts, function.outcasts)[cast[0]][cast[1]].slots if cast else []
        except IndexError:  # a program that an option names need not be this launch's
            return None
        return next(filter(None, map(launch.slot_names.get, slots)), None)

    def _tensor(self, operand: dict[str, int], role: Role) -> Tensor:
        launch = self._part.launches[operand["task_index"]]
        name, slot = self._name_in_program(operand["node"], role), None
        if argument := self._arguments.get((launch.logged.launch, operand["address"])):
            slot = argument[1]
            name = launch.slot_names.get(slot) or argument[0]
        address = operand["address"] if is_address(operand["address"]) else None
        return Tensor(name, operand["base"], address, slot, operand["location"] == WORKSPACE)

    def _race_side(
        self, node: int, write: bool, origin: Origin, side: Side, tensor: Tensor
    ) -> RaceSide:
        (owners, all_slots), owner = self._casts, keys.instance_of(node) + write
        slots = frozenset(all_slots[bisect_left(owners, owner) : bisect_right(owners, owner)])
        place = self._part.place(keys.task_of(node))
        return RaceSide(place, keys.op_of(node), write, origin, side, tensor, slots)

    def of_operation(self, node: int, write: bool) -> RaceSide:
        """For an access whose operand is not known."""
        origin = self._origins.of(node, Role(write))
        return self._race_side(node, write, origin, _side(origin), Tensor())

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
        side = _side(origin, tuple(shape), box, access in (Access.GATHER, Access.SCATTER))
        found = self._race_side(operand["node"], write, origin, side, self._tensor(operand, role))
        if access != Access.SCATTER:
            return found
        return found._replace(scatter=origin.scatters or (origin.function, found.op.op))
