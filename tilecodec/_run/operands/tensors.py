"""The tensor that an operand is in: its name, its elements and its memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tilecodec._run.compiled.tensor_names import TensorInfo
from tilecodec._run.operands.bases import NOWHERE, BaseKind
from tilecodec._run.operands.meanings import Meanings
from tilecodec._run.operands.memory import WORKSPACE, cast_of
from tilecodec._trace import keys
from tilecodec.programs._model import Function, RawTensor
from tilecodec.programs._operation_arrays import arrays_of


class Tensor(NamedTuple):
    """The tensor that an operand is in.

    `given_name` is from the kernel's source, and `plain_name` is what it is called without
    program.json. `argument_slot` is set for a kernel argument. It `is_private` if it is in a
    function's workspace.
    """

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
    """Describes the tensors of one part's operands. An operand is given by its row."""

    def __init__(self, meanings: Meanings) -> None:
        self._meanings, self._operands = meanings, meanings.operands
        self._columns, self._part = meanings.operands.columns, meanings.operands.part

    def _argument(self, row: int) -> tuple[str, int] | tuple[None, None]:
        """Returns what to call the kernel argument that an operand is in, and its slot."""
        arguments, at = self._operands.arguments, self._operands.argument[row]
        if at < 0:
            return None, None
        noun = "output" if arguments["output"][at] else "argument"
        return f"{noun} {arguments['index'][at]}", int(arguments["slot"][at])

    def _in_program(self, row: int) -> tuple[Function, RawTensor] | None:
        """Returns an operand's function and raw tensor as the program has them, if it does."""
        node = int(self._columns.node[row])
        key = self._meanings.origins.labels.key(node)
        if not (function := self._part.launches[keys.task_of(node)].function(key)):
            return None
        raw = arrays_of(function).raw_tensor_of(
            keys.op_of(node).op, self._columns.position[row], write=self._columns.write[row]
        )
        # A program that an option names need not be this launch's.
        is_listed = 0 <= raw < len(function.raw_tensors)
        return (function, function.raw_tensors[raw]) if is_listed else None

    def _slots_in_program(self, row: int) -> list[int]:
        if not (found := self._in_program(row)) or not (cast := cast_of(*found)):
            return []
        is_outcast, index = cast
        casts = found[0].outcasts if is_outcast else found[0].incasts
        return casts[index].slots if 0 <= index < len(casts) else []

    def info(self, row: int) -> TensorInfo:
        """Returns what program.json says of its tensor, or else the dtype from the program."""
        info: TensorInfo = self._meanings.table.operands.tensor[self._meanings.table_row[row]]
        if info.dtype or not (found := self._in_program(row)):
            return info
        return info._replace(bits=found[1].dtype.bits, dtype=found[1].dtype.name)

    def of(self, row: int) -> Tensor:
        launch = self._part.launches[self._columns.task_index[row]]
        argument, slot = self._argument(row)
        slots = self._slots_in_program(row) if slot is None else [slot]
        mapped = _first_name(slots, launch.kernel.files.mapped_slot_names)
        name = mapped or self.info(row).name or _first_name(slots, launch.slot_names)
        is_private = bool(self._columns.location[row] == WORKSPACE)
        return Tensor(name, mapped or argument, *self._memory(row), slot, is_private)

    def _memory(self, row: int) -> tuple[int, int | None]:
        """Returns an operand's base, and its address if it has a real one."""
        columns = self._columns
        is_address = columns.base_kind.item(row) == BaseKind.ADDRESS
        return columns.base.item(row), columns.address.item(row) if is_address else None

    def moved(self, tensor: Tensor, row: int) -> Tensor:
        """Returns the same tensor in the memory of this operand."""
        base, address = self._memory(row)
        return tensor._replace(base=base, address=address)
