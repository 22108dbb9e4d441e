"""The tensor that an operand is in: its name, its elements and its memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tilecodec._once import once
from tilecodec._run.compiled.calls import Elements
from tilecodec._run.operands.memory import NOWHERE, WORKSPACE, cast_of, is_address
from tilecodec._run.operands.roles import Roles
from tilecodec._trace import keys
from tilecodec.programs._model import Function, RawTensor


class Tensor(NamedTuple):
    """`given_name` is from the kernel's source. `plain_name` is what it is called without
    program.json. `argument_slot` is set for a kernel argument, and `is_private` is for a function's
    workspace."""

    given_name: str | None = None
    plain_name: str | None = None
    base: int = NOWHERE
    address: int | None = None
    argument_slot: int | None = None
    is_private: bool = False

    @property
    def name(self) -> str | None:
        return self.given_name or self.plain_name


def _first_name(slots: list[int], names: Mapping[int, str]) -> str | None:
    return next(filter(None, map(names.get, slots)), None)


class Tensors:
    """For the operands of one part, each given by its row."""

    def __init__(self, roles: Roles) -> None:
        self._roles, self._origins = roles, roles.origins
        self._rows, self._part = roles.operands.rows, roles.operands.part

    @once
    def _arguments(self) -> dict[tuple[int, int], tuple[str, int]]:
        """By launch and address, what to call each, and its slot."""
        names = "launch", "address", "index", "output", "slot"
        columns = (self._roles.operands.arguments[name].tolist() for name in names)
        found: dict[tuple[int, int], tuple[str, int]] = {}
        for launch, address, index, is_output, slot in zip(*columns, strict=True):
            name = f"{'output' if is_output else 'argument'} {index}"
            found.setdefault((launch, address), (name, slot))
        return found

    def _in_program(self, row: int) -> tuple[Function, RawTensor] | None:
        node, role = int(self._rows["node"][row]), self._roles.role_of(row)
        function = self._part.launches[keys.task_of(node)].function(self._origins.labels.key(node))
        if not function or role.position is None:
            return None
        try:
            operation = function.operations[keys.op_of(node).op]
            operand = (operation.outputs if role.write else operation.inputs)[role.position]
            return function, function.raw_tensors[operand.raw]
        except IndexError:  # a program that an option names need not be this launch's
            return None

    def _slots_in_program(self, row: int) -> list[int]:
        if not (found := self._in_program(row)) or not (cast := cast_of(*found)):
            return []
        is_outcast, index = cast
        casts = found[0].outcasts if is_outcast else found[0].incasts
        return casts[index].slots if 0 <= index < len(casts) else []

    def elements(self, row: int) -> Elements:
        """From program.json, or else the dtype from the program."""
        call, role = self._origins.call(int(self._rows["node"][row])), self._roles.role_of(row)
        elements = call.elements_of(role.write, role.position) if call else Elements()
        if elements.dtype or not (found := self._in_program(row)):
            return elements
        return elements._replace(bits=found[1].dtype.bits, dtype=found[1].dtype.name)

    def of(self, row: int) -> Tensor:
        base, address = int(self._rows["base"][row]), int(self._rows["address"][row])
        launch = self._part.launches[self._rows["task_index"][row]]
        argument, slot = self._arguments.get((launch.logged.launch, address), (None, None))
        slots = self._slots_in_program(row) if slot is None else [slot]
        mapped = _first_name(slots, launch.kernel.files.mapped_slot_names)
        name = mapped or self.elements(row).name or _first_name(slots, launch.slot_names)
        is_private = bool(self._rows["location"][row] == WORKSPACE)
        real_address = address if is_address(address) else None
        return Tensor(name, mapped or argument, base, real_address, slot, is_private)
