"""What the operands of a part really touch, by the log and by the kernel's table."""

from __future__ import annotations

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import Boxes
from tilecodec._native.operands import (
    ANYWHERE,
    BY_COMPILER,
    BY_DATA,
    MAY_BE_ATOMIC,
    MAY_BE_HUB,
    NO_NUMBERS,
    SHARED,
    TOUCHES,
    UNPROVEN,
    assign_accesses,
    place_operands,
)
from tilecodec._once import once
from tilecodec._run.launch import Launch
from tilecodec._run.operands.bases import with_arguments_apart
from tilecodec._run.operands.bounds import with_computed_boxes, with_first_extents
from tilecodec._run.operands.memory import Operands
from tilecodec._run.origins import Origins
from tilecodec._trace import keys
from tilecodec._trace.row_types import PerOperand, PerOperation
from tilecodec.words import AccessType

#: Operands of a launch that agree in these are of one kind: one operand of the program, in one
#: tensor, and judged alike. They differ only in their box and their function's instance.
KIND_COLUMNS = ("key", "op", "write", "position", "certain", "possible", "base")
#: An address in memory that ranks share has this bit.
_SHARED_ADDRESS = 1 << 58
_NOT_MARKED, _MARKED = 0, 1


def _atomic_marks(launch: Launch, key: int) -> Array:
    """Returns for each operation of a function whether the image marks it as atomic."""
    program, function = launch.program, launch.function(key)
    if not program or not function or not program.image or program.dialect == "0.2":
        return np.zeros(0, np.int8)
    marks = np.full(len(launch.operations(key) or ()), _NOT_MARKED, np.int8)
    marks[[op for op, _ in function.atomic_writes]] = _MARKED
    return marks


def _may_be_atomic(operands: Operands) -> PerOperation:
    """Returns for each operation whether the run leaves it open that it writes atomically.

    The image and the cell tables mark every atomic write. But the compiler also gives that mark to
    two plain writes that it cannot prove disjoint, so only the lack of it proves anything.
    """
    part, operations, columns = operands.part, operands.operations, operands.columns
    marks = np.full(operations.op.size, -1)
    if any(launch.program for launch in part.launches):
        pool, (starts, counts) = keys.pooled(
            *part.per_function(_atomic_marks, operations._asdict())
        )
        ops = operations.op
        marks = np.append(pool, [-1])[np.where(ops < counts, starts + ops, -1)]
    if "fills" in part.rows and (accesses := part.accesses).n_rows:
        actors = keys.instance_keys(accesses) + accesses["op"]
        is_marked = keys.contains(actors[accesses["type"] == AccessType.AW], operations.node)
        is_plain = keys.contains(actors[accesses["type"] == AccessType.NW], operations.node)
        # A cell tells of one tensor, so it proves nothing for an operation that writes several.
        owners, bases = columns.operation[columns.write], columns.base[columns.write]
        is_plain[
            owners[keys.differs_from_previous(bases) & ~keys.differs_from_previous(owners)]
        ] = False
        marks = np.maximum(marks, np.where(is_marked, _MARKED, np.where(is_plain, _NOT_MARKED, -1)))
    return PerOperation(marks != _NOT_MARKED)


def _of_operations(values: Array, indices: Array, missing: int) -> PerOperation:
    """Returns the values at these indices, and `missing` for the index -1."""
    return PerOperation(np.append(values, np.array(missing, values.dtype))[indices])


class Meanings:
    """The operands of a part, each with its row of the kernel's `table`.

    These have an entry for each operand: `table_row`, or -1; `meaning`, with the bits of
    `tc_meaning`; and `bits`, those of its elements or 0. `axes` are the logged ones, except that a
    box which the kernel computes is widened to its bound. `is_empty` and `is_outside` go by those.
    """

    def __init__(self, operands: Operands, origins: Origins) -> None:
        self.operands, self.origins, self._columns = operands, origins, operands.columns
        self.table, call_rows, is_proven, _ = origins.operations.calls
        self._indices = origins.operations.indices_of(operands.operations.node)
        self.table_row = self._rows_of(_of_operations(call_rows, self._indices, -1))
        self._is_proven = _of_operations(is_proven, self._indices, False)
        self.bits = PerOperand(self.table.operands.bits.take(self.table_row))
        meaning = self._given_meanings()
        self.axes = self._bounding_axes(meaning)
        self.is_empty, self.is_outside = self._emptiness_and_bounds()
        described = {**self._columns._asdict(), "meaning": meaning, "is_empty": self.is_empty}
        described["is_placed"] = self._columns.is_placed
        self._accesses = assign_accesses(described)
        self.meaning = PerOperand(self._accesses["meaning"])

    def _rows_of(self, calls: PerOperation) -> PerOperand:
        """Returns each operand's row of the table, from the row of each operation's call."""
        compiled, columns = self.table.calls, self._columns
        firsts, n_inputs = compiled.first_operand[calls], compiled.n_inputs[calls]
        starts = np.stack([firsts, firsts + n_inputs], axis=1)
        counts = np.stack([n_inputs, compiled.n_outputs[calls]], axis=1)
        lists, positions = 2 * columns.operation + columns.write, columns.position
        is_listed = positions < counts.take(lists)
        return PerOperand(np.where(is_listed, starts.take(lists) + positions, -1))

    @once
    def is_hub(self) -> PerOperand:
        """For each operand, whether its operation is known to be a hub."""
        hubs = _of_operations(self.origins.operations.is_hub, self._indices, False)
        return PerOperand(hubs[self._columns.operation])

    def _given_meanings(self) -> Array:
        """Returns each operand's meaning by the kernel's table, with the doubts that remain where
        the table does not prove it."""
        owners, addresses = self._columns.operation, self._columns.address
        meaning: Array = self.table.operands.meaning.take(self.table_row)
        if not self._is_proven.all():
            meaning[~self._is_proven[owners]] = TOUCHES | UNPROVEN
        meaning[self.is_hub] &= SHARED  # a hub touches nothing
        if (is_unproven := meaning & UNPROVEN != 0).any():
            may_be_hub = _of_operations(self.origins.operations.may_be_hub, self._indices, True)
            doubts = may_be_hub * MAY_BE_HUB | _may_be_atomic(self.operands) * MAY_BE_ATOMIC
            meaning |= doubts.astype(np.uint16)[owners] * is_unproven
        if addresses.max(initial=0) >= _SHARED_ADDRESS:
            meaning[(addresses > 0) & (addresses & _SHARED_ADDRESS != 0)] = SHARED
        return meaning

    def _bounding_axes(self, meaning: Array) -> keys.Columns:
        """Returns the operands' axes, with unknown extents filled in and computed boxes widened."""
        axes = with_first_extents(self._columns, self.operands.axes, self.bits)
        rows = np.flatnonzero(meaning & BY_DATA)
        reach = self.table.operands.reach[self.table_row[rows]]
        is_computed = reach.any(axis=1) & self._columns.has_box[rows]
        if not is_computed.any():
            return axes
        return with_computed_boxes(self._columns, axes, rows[is_computed], reach[is_computed])

    def _emptiness_and_bounds(self) -> tuple[PerOperand, PerOperand]:
        """Returns `is_empty` and `is_outside`, for the widened axes."""
        columns = self._columns
        if self.axes is self.operands.axes:
            return columns.is_empty, columns.is_outside
        ranks = columns.rank * columns.has_box
        places, _ = place_operands({**columns._asdict(), "rank": ranks}, self.axes)
        return PerOperand(places["is_empty"]), PerOperand(places["is_outside"])

    def having(self, bits: int) -> PerOperand:
        """Returns for each operand whether its meaning has any of these bits."""
        return PerOperand(self.meaning & bits != 0)

    @once
    def is_hidden(self) -> PerOperand:
        """For each operand, whether program.json shows that the compiler did not log its box."""
        return PerOperand(self.meaning & (BY_COMPILER | UNPROVEN) == BY_COMPILER)

    @once
    def sources(self) -> PerOperand:
        """For each operand, a number that is equal where they come from one source line."""
        return PerOperand(self.table.operands.source.take(self.table_row))

    def feeds_nothing(self, rows: Array) -> Array:
        """Returns for each of these reads whether all outputs that it goes into are empty."""
        columns, table_rows = self.table.operands, self.table_row[rows]
        counts = columns.n_fed[table_rows] * (self.meaning[rows] & UNPROVEN == 0)
        entries, owners = keys.spans(columns.first_fed[table_rows], counts)
        lists = 2 * self._columns.operation + self._columns.write
        of_outputs = 2 * self._columns.operation[rows[owners]] + 1
        outputs = lists.searchsorted(of_outputs) + self.table.fed_outputs[entries]
        outputs = np.minimum(outputs, lists.size - 1)
        is_empty = (lists[outputs] == of_outputs) & self.is_empty[outputs]
        is_empty &= self.meaning[outputs] & (ANYWHERE | TOUCHES) == TOUCHES
        found: Array = (counts > 0) & (np.bincount(owners, ~is_empty, rows.size) == 0)
        return found

    @once
    def box_columns(self) -> keys.Columns:
        """The columns that `Boxes` needs of each operand."""
        columns = self._columns
        sizes: Array = columns.size
        if not columns.has_box.all():  # only the table can tell how far these reach
            in_table = self.table.operands.size.take(self.table_row)
            sizes = np.where((sizes <= 0) & (columns.rank == 0), in_table, sizes)
        is_argument = (self.operands.argument >= 0) & columns.is_at_address
        return {
            "base": with_arguments_apart(columns.base, is_argument),
            "size": sizes,
            "first_axis": columns.first_axis,
            "rank": columns.rank,
            "bits": self.bits,
            "anywhere": self._accesses["anywhere"],
        }

    @once
    def boxes(self) -> Boxes:
        return Boxes(self.box_columns, self.axes)

    def kind_columns(self, rows: Array | slice = slice(None)) -> dict[str, Array]:
        """Returns the KIND_COLUMNS of these operands."""
        functions = self.operands.part.rows["functions"]
        columns: dict[str, Array] = self._columns._asdict() | self._accesses
        instances = keys.instance_keys(functions), keys.instance_of(self._columns.node[rows])
        kinds = {key: columns[key][rows] for key in KIND_COLUMNS if key != "key"}
        return {"key": keys.look_up(instances[0], functions["key"], instances[1]), **kinds}

    def kinds_in_tasks(self) -> Array:
        """Returns for each operand a number that only those of its task and its kind share."""
        kinds = self.kind_columns()
        # Numbering takes time for each column, so the narrow ones go together.
        accesses = kinds["certain"] << 4 | kinds["possible"]
        place = keys.joined(kinds["op"] << 1 | kinds["write"], kinds["position"])
        function = keys.joined(self._columns.task_index, kinds["key"])
        return keys.numbered_rows(function, place << 8 | accesses, kinds["base"])

    def doubts(self) -> dict[str, PerOperand]:
        """Returns the operands that may conflict less than they seem to, by the reason for the
        unknown."""
        bits = {"may_be_hub": MAY_BE_HUB, "no_numbers": NO_NUMBERS, "no_box": BY_COMPILER}
        return {reason: self.having(bit) for reason, bit in bits.items()}

    def access(self, *, certain: bool) -> PerOperand:
        """Returns how each operand accesses memory, as the bits WRITES, ATOMIC and IGNORED. With
        `certain`, every conflict between those is real. Without it, none is missed."""
        return PerOperand(self._accesses["certain" if certain else "possible"])
