"""The operands of some tasks, each with the memory that it is in."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np

from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._log.rows import concatenate
from tilecodec._log.schema import OPERAND_TABLES
from tilecodec._native.analysis import Boxes
from tilecodec._native.log import NAMES
from tilecodec._program.model import Function, RawTensor
from tilecodec._run.operands.choice import Chosen, OperandChoice
from tilecodec._run.operands.listing import Listing
from tilecodec._run.stretch import Stretch, Tasks

#: The base of an operand whose memory nothing tells.
NOWHERE = -1
WORKSPACE = NAMES["location"].index("workspace")
#: What judging by address needs of each task, and of its launch.
ADDRESS_TABLES = (*OPERAND_TABLES, "operations", "expression_tables", "expression_values", "casts")
LAUNCH_WIDE_TABLES = ("arguments", "lanes", "task_endings")


def cast_of(function: Function, raw: RawTensor) -> tuple[bool, int] | None:
    """Whether it is an outcast, and its index; None in the function's workspace. A location counts
    on from the incasts."""
    kind, number = raw.location
    is_outcast = kind == "outcast"
    return None if kind == "off" else (is_outcast, number - is_outcast * len(function.incasts))


def _cast_numbers(function: Function | None) -> Array:
    """For each raw tensor, twice its incast's index, one more for an outcast, or -1."""
    casts = [cast_of(function, raw) for raw in function.raw_tensors] if function else []
    return np.array([2 * cast[1] + cast[0] if cast else -1 for cast in casts], np.int64)


class Arguments:
    """The kernel arguments of a stretch's launches."""

    def __init__(self, stretch: Stretch) -> None:
        self._stretch = stretch
        self.table = concatenate(list(stretch.rows(["arguments"])))["arguments"]

    @cached_property
    def _buffers(self) -> Array:
        """Each one's launch and buffer. That is the first that its slot holds, as a kernel can
        assign another tensor to the name."""
        slots = keys.joined(self.table["launch"], self.table["slot"])
        buffers = np.full(slots.size, -1)
        for rows in self._stretch.rows(["casts"]):
            casts = rows["casts"]
            cast_slots = keys.joined(casts["launch"], casts["slot"])
            found = keys.look_up(cast_slots, casts["buffer"], slots)
            buffers = np.where(buffers < 0, found, buffers)
        return keys.joined(self.table["launch"], buffers)

    def addresses_of(self, launches: Array, buffers: Array) -> Array:
        """-1 for a buffer that is no argument."""
        return keys.look_up(self._buffers, self.table["address"], keys.joined(launches, buffers))


def _buffer_bases(tasks: Tasks, operands: keys.Columns, arguments: Arguments) -> Array:
    """For operands without an address, from the number that the runtime gave their buffer. One that
    is no kernel argument gets a base of its own below NOWHERE."""
    kinds, kind_of = tasks.kinds_of(operands)
    of_kinds = [_cast_numbers(launch.function(key)) for launch, key in kinds]
    numbers, (starts, counts) = keys.pooled(of_kinds, kind_of)
    is_described = (operands["raw_tensor"] >= 0) & (operands["raw_tensor"] < counts)
    own = np.append(numbers, -1)[np.where(is_described, starts + operands["raw_tensor"], -1)]
    casts = tasks.rows["casts"]
    logged = keys.instance_keys(casts) + 2 * casts["index"] + casts["outcast"]
    wanted = np.where(own < 0, -1, keys.instance_keys(operands) + own)
    buffers = keys.look_up(logged, casts["buffer"], wanted)
    addresses = arguments.addresses_of(tasks.launch[operands["task_index"]], buffers)
    return np.where(buffers < 0, NOWHERE, np.where(addresses > 0, addresses, NOWHERE - 1 - buffers))


class Touches:
    """`operands` has a listing's columns, with `node` and `first_axis`. These are for each task:

    `wanted`, whether it is one of those here; `is_listed`, whether it has all its operands;
    `complete`, whether the memory is known of all that another function could share;
    `has_addresses`, whether its workspace's is too; and `has_sizes`.
    """

    def __init__(self, tasks: Tasks, chosen: Chosen, arguments: Arguments) -> None:
        self.tasks, self.wanted, self.arguments = tasks, chosen.wanted, arguments.table
        operands, self.axes = dict(chosen.listing.operands), chosen.listing.axes
        owners = operands["task_index"]

        def tasks_with(rows: Array) -> Array:
            return tasks.having({"task_index": owners[rows]})

        unplaced = np.flatnonzero(operands["base"] == NOWHERE)
        self.has_addresses = ~tasks_with(unplaced)
        # Two kinds of base in one task could not be compared with each other.
        unplaced = unplaced[~tasks_with(operands["base"] != NOWHERE)[owners[unplaced]]]
        if unplaced.size:
            some = {key: column[unplaced] for key, column in operands.items()}
            operands["base"] = operands["base"].astype(np.int64)
            operands["base"][unplaced] = _buffer_bases(tasks, some, arguments)
        is_placed = operands["base"] != NOWHERE
        is_lost = ~is_placed & (operands["location"] != WORKSPACE)
        self.is_listed = chosen.wanted & chosen.complete
        self.complete = self.is_listed & ~tasks_with(is_lost)
        self.has_sizes = ~tasks_with(is_placed & (operands["size"] <= 0))
        if not self.has_sizes.all():
            operands["size"] = np.where(self.has_sizes[owners], operands["size"], -1)
        operands["node"] = keys.node_keys(owners, operands["func"], operands["op"])
        operands["first_axis"] = keys.starts_of_spans(operands["rank"])
        operands["write"] = operands["write"].astype(bool, copy=False)
        self.operands, self.is_placed = operands, is_placed

    def of_operations(self, nodes: Array) -> tuple[Touches, Array]:
        """Just the operands of these operations, and the row here of each."""
        rows, _ = keys.spans(*self.rows_of(keys.distinct(nodes)))
        some = copy(self)
        for name in ("boxes", "operation_starts", "operation_of"):
            vars(some).pop(name, None)
        some.operands = {key: column[rows] for key, column in self.operands.items()}
        some.is_placed = self.is_placed[rows]
        return some, rows

    @cached_property
    def boxes(self) -> Boxes:
        return Boxes(self.operands, self.axes)

    @cached_property
    def operation_starts(self) -> Array:
        """The first row of each operation."""
        return np.flatnonzero(keys.starts_of_runs(self.operands["node"]))

    @cached_property
    def operation_of(self) -> Array:
        numbers: Array = np.cumsum(keys.starts_of_runs(self.operands["node"])) - 1
        return numbers

    def rows_of(self, nodes: Array) -> tuple[Array, Array]:
        """The first row of each of these operations, and its number of rows."""
        starts = np.searchsorted(self.operands["node"], nodes)
        return starts, np.searchsorted(self.operands["node"], nodes, "right") - starts

    def span_of(self, node: int) -> range:
        """The rows of one operation."""
        starts, counts = self.rows_of(np.array([node]))
        return range(starts[0], starts[0] + counts[0])

    def out_of_bounds(self) -> Array:
        """The rows whose box is not empty and leaves its tensor."""
        offset, valid, raw = self.axes["offset"], self.axes["valid"], self.axes["raw"]
        axes = np.flatnonzero((offset < 0) | (offset > raw) | (valid > raw - offset))
        if not axes.size:
            return axes
        first_axes = self.operands["first_axis"]
        leaving = np.searchsorted(first_axes, axes, "right") - 1
        empty = np.searchsorted(first_axes, np.flatnonzero(valid <= 0), "right") - 1
        return np.setdiff1d(leaving, empty)

    def shared(self, firsts: Array, seconds: Array) -> tuple[Array, Array, Array]:
        """For pairs of operations: the pairs of their rows that may share memory, which pair of
        operations each is of, and the bounds of what they share."""
        first_rows, owners = keys.spans(*self.rows_of(firsts))
        second_starts, second_counts = self.rows_of(seconds)
        second_rows, of_first = keys.spans(second_starts[owners], second_counts[owners])
        pairs, owners = np.stack([first_rows[of_first], second_rows], axis=1), owners[of_first]
        shares, bounds = self.boxes.shared(pairs, assume_overlap=True)
        shares &= self.is_placed[pairs].all(axis=1)
        return pairs[shares], owners[shares], bounds[shares]


class OperandReader:
    """For the tasks of one stretch. Unless `has_tables`, it gives no operands, because without the
    log's tables those of a file could not be judged in full."""

    def __init__(self, stretch: Stretch, has_tables: bool) -> None:
        self._choice = OperandChoice(stretch) if has_tables else None
        self._arguments = Arguments(stretch)
        #: Each with its launch.
        self.notes = self._choice.notes if self._choice else []
        self.launches_with_file = list(self._choice.launches_with_file if self._choice else ())

    def of(self, tasks: Tasks) -> Iterator[Touches]:
        """In groups of a bounded size, which have each task once."""
        if self._choice:
            yield from (Touches(tasks, own, self._arguments) for own in self._choice.of(tasks))
            return
        every, none = np.ones(tasks.task.size, bool), np.zeros(tasks.task.size, bool)
        empty = Listing(tasks.rows["operands"], tasks.rows["operand_axes"])
        yield Touches(tasks, Chosen(every, empty, none, none), self._arguments)
