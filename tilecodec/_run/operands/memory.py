"""The operands of some tasks, each with the memory that it is in."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.log import NAMES
from tilecodec._native.operands import place_operands
from tilecodec._once import once
from tilecodec._run.group import LaunchGroup
from tilecodec._run.launch import Launch
from tilecodec._run.operands.arguments import Arguments, SharedBuffers
from tilecodec._run.operands.bases import (
    NOWHERE,
    POOL_START,
    BaseKind,
    base_in_pool,
    base_of_buffer,
    kinds_of_bases,
)
from tilecodec._run.operands.choice import OperandChoice
from tilecodec._run.operands.rows import OperandRows
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.row_types import PerOperand, PerOperation, PerTask
from tilecodec._trace.schema import OPERAND_TABLES
from tilecodec.programs._model import Function, RawTensor

#: The runtime's number for the buffer of a tensor that was never assigned.
NO_BUFFER = 2**63 - 1
WORKSPACE, OUTCAST = map(NAMES["location"].index, ("workspace", "outcast"))
#: What judging by address needs of each task, and of its launch.
ADDRESS_TABLES = (*OPERAND_TABLES, "operations", "expression_tables", "expression_values", "casts")
LAUNCH_WIDE_TABLES = ("lanes", "task_endings")


def cast_of(function: Function, raw: RawTensor) -> tuple[bool, int] | None:
    """Returns whether a raw tensor is an outcast, and its index among the outcasts or incasts.
    Returns None for a tensor in the function's workspace."""
    kind, number = raw.location
    is_outcast = kind == "outcast"
    return None if kind == "off" else (is_outcast, number - is_outcast * len(function.incasts))


def _raw_places(launch: Launch, key: int) -> Array:
    """Returns two numbers for each raw tensor of a function.

    The first is twice the index of an incast, one more for an outcast, and -1 for any other. The
    second is the offset in the function's workspace, or -1.
    """
    if not (function := launch.function(key)):
        return np.zeros((0, 2), np.int64)
    rows = []
    for raw in function.raw_tensors:
        cast = cast_of(function, raw)
        rows.append((2 * cast[1] + cast[0], -1) if cast else (-1, min(raw.offset, POOL_START)))
    return np.array(rows, np.int64).reshape(-1, 2)


def _workspace_need(launch: Launch, key: int) -> tuple[int, int] | None:
    """Returns the bytes of workspace that a function takes, and the size of their pool. Returns
    None without an image, because a text has only the low bits of a size."""
    function, image = launch.function(key), launch.image
    if function and image and function.mem <= image.inner < POOL_START:
        return function.mem, image.inner
    return None


def _workspace_starts(part: Part) -> Array:
    """Returns where the workspace of each row of `functions` starts in its pool, or -1.

    A task begins with an empty pool. Each function takes the next bytes, or those at the pool's
    start if they no longer fit.
    """
    functions = part.rows["functions"]
    described, function_of = part.functions_by_launch(functions)
    needs = [_workspace_need(*function) for function in described]
    starts, used, expected = [], -1, (-1, -1)
    columns = functions["task_index"].tolist(), functions["func"].tolist(), function_of.tolist()
    for task, func, function in zip(*columns, strict=True):
        if func == 0:
            used = 0
        elif (task, func) != expected:  # the log lacks a function before this one
            used = -1
        expected, need = (task, func + 1), needs[function]
        if need and used >= 0:
            size, pool = need
            start = used if used + size <= pool else 0
            used = start + size
        else:
            start = used = -1
        starts.append(start)
    return np.array(starts, np.int64)


def bases_from_program(part: Part, operands: keys.Columns, arguments: Arguments) -> Array:
    """Returns a base for each operand that has no address. A kernel argument gets its real one,
    workspace a place in the pool, and any other buffer a base from the runtime's number for it."""
    places, (starts, counts) = keys.pooled(*part.per_function(_raw_places, operands))
    is_described = (operands["raw_tensor"] >= 0) & (operands["raw_tensor"] < counts)
    rows = np.where(is_described, starts + operands["raw_tensor"], -1)
    cast_numbers, offsets = np.append(places, [[-1, -1]], axis=0)[rows].T
    casts, instances = part.rows["casts"], keys.instance_keys(operands)
    logged = keys.instance_keys(casts) + 2 * casts["index"] + casts["outcast"]
    wanted = np.where(cast_numbers < 0, -1, instances + cast_numbers)
    buffers = keys.look_up(logged, casts["buffer"], wanted)
    addresses = arguments.addresses_of(part.launch[operands["task_index"]], buffers)
    bases = np.where(addresses > 0, addresses, base_of_buffer(buffers))
    bases[(buffers < 0) | (buffers == NO_BUFFER)] = NOWHERE
    if (offsets >= 0).any():
        functions = keys.instance_keys(part.rows["functions"])
        workspaces = keys.look_up(functions, _workspace_starts(part), instances)
        in_pool = (offsets >= 0) & (workspaces >= 0)
        bases[in_pool] = base_in_pool((workspaces + offsets)[in_pool])
    return bases


class OperandColumns(NamedTuple):
    """The operands of a part, sorted by task, function and operation."""

    task_index: PerOperand
    func: PerOperand
    op: PerOperand
    #: Those three as one key of `keys.node_keys`.
    node: PerOperand
    #: The operation's row in `Operands.operations`.
    operation: PerOperand
    write: PerOperand
    #: The operand's place among its operation's inputs, or among its outputs.
    position: PerOperand
    #: WORKSPACE, OUTCAST or another index into `NAMES["location"]`.
    location: PerOperand
    #: The number of its tensor in its function, or -1.
    raw_tensor: PerOperand
    #: The bytes of its tensor, if that is above 0.
    size: PerOperand
    #: Where its tensor begins in the address space of `bases.py`, and the `BaseKind` of that.
    base: PerOperand
    base_kind: PerOperand
    #: The same as `base`, except that an address which PyPTO made up is as PyPTO gave it.
    address: PerOperand
    #: Whether PyPTO logged its box. Without one, the axes only give its tensor's shape.
    has_box: PerOperand
    #: It has `rank` rows of `Operands.axes`, from `first_axis` on.
    first_axis: PerOperand
    rank: PerOperand
    #: Whether the logged box has no element, and whether it leaves its tensor.
    is_empty: PerOperand
    is_outside: PerOperand

    @property
    def is_placed(self) -> PerOperand:
        """Whether anything tells which memory the operand is in."""
        return PerOperand(self.base_kind != BaseKind.UNKNOWN.value)

    @property
    def is_at_address(self) -> PerOperand:
        """Whether the operand's base can be compared with those of other tasks."""
        return PerOperand(self.base_kind == BaseKind.ADDRESS.value)

    def take(self, rows: Array) -> dict[str, Array]:
        """Returns some rows of each column, by its name."""
        return {name: column[rows] for name, column in self._asdict().items()}


class OperationColumns(NamedTuple):
    """The operations that have an operand. The columns are those of `OperandColumns`."""

    task_index: PerOperation
    func: PerOperation
    op: PerOperation
    node: PerOperation


def _addresses(part: Part, listed: keys.Columns, arguments: Arguments) -> Array:
    """Returns each operand's address. A task that has none gets bases from the program."""
    addresses, tasks = listed["base"].astype(np.int64, copy=False), listed["task_index"]
    unplaced = np.flatnonzero(addresses == NOWHERE)
    if unplaced.size:  # two kinds of base in one task could not be compared with each other
        unplaced = unplaced[~part.marking(tasks[addresses != NOWHERE])[tasks[unplaced]]]
    if unplaced.size:
        addresses = addresses.copy()
        without_address = {name: column[unplaced] for name, column in listed.items()}
        addresses[unplaced] = bases_from_program(part, without_address, arguments)
    return addresses


def _with_borrowed_shapes(columns: OperandColumns) -> OperandColumns:
    """Gives each operand without a box the axes of another that its function has in that tensor."""
    tensors = keys.numbered_rows(keys.instance_of(columns.node), columns.raw_tensor)
    lenders = np.flatnonzero(columns.has_box & (columns.raw_tensor >= 0))
    rows = keys.look_up(tensors[lenders], lenders, tensors)
    rows = np.where(columns.has_box | (rows < 0), np.arange(rows.size), rows)
    return columns._replace(
        rank=PerOperand(columns.rank[rows]),
        first_axis=PerOperand(columns.first_axis[rows]),
        size=PerOperand(columns.size[rows]),
    )


def _columns_of(
    part: Part, listing: OperandRows, arguments: Arguments
) -> tuple[OperandColumns, OperationColumns]:
    """Returns the columns of a source's listing, with each operand's memory and its place in its
    operation."""
    listed = listing.operands
    addresses = _addresses(part, listed, arguments)
    bases = arguments.bases_for(
        part, listed["task_index"], addresses, listed["location"] != WORKSPACE
    )
    nodes = keys.node_keys(listed["task_index"], listed["func"], listed["op"])
    writes = listed["write"].astype(bool, copy=False)
    places, first_rows = place_operands({**listed, "node": nodes, "write": writes}, listing.axes)
    copied = "task_index", "func", "op", "location", "raw_tensor", "size", "rank"
    columns = OperandColumns(
        **{name: PerOperand(listed[name]) for name in copied},
        **{name: PerOperand(column) for name, column in places.items()},
        node=PerOperand(nodes),
        write=PerOperand(writes),
        base=PerOperand(bases),
        base_kind=PerOperand(kinds_of_bases(bases)),
        address=PerOperand(addresses),
        has_box=PerOperand(listed["rank"] > 0),
    )
    operations = (getattr(columns, name)[first_rows] for name in OperationColumns._fields)
    if not columns.has_box.all():
        return _with_borrowed_shapes(columns), OperationColumns(*operations)
    return columns, OperationColumns(*operations)


class Operands:
    """The operands of a part, whichever source gave them. Nothing here changes once it is made."""

    def __init__(
        self, part: Part, listing: OperandRows, is_listed: PerTask, arguments: Arguments
    ) -> None:
        self.part, self.axes, self.arguments = part, listing.axes, arguments.table
        self.columns, self.operations = _columns_of(part, listing, arguments)
        columns, is_placed = self.columns, self.columns.is_placed
        #: Whether the task has all its operands.
        self.is_listed = is_listed
        #: Whether it has them all, and their memory is known apart from that of its workspace.
        self.complete = is_listed & ~self.tasks_with(~is_placed & (columns.location != WORKSPACE))
        #: Whether the memory of each of its operands is known.
        self.has_addresses = ~self.tasks_with(~is_placed)
        #: Whether the size of each tensor whose memory is known is known too.
        self.has_sizes = ~self.tasks_with(is_placed & (columns.size <= 0))

    def tasks_with(self, is_chosen: PerOperand) -> PerTask:
        """Returns for each task whether it has one of the chosen operands."""
        tasks = self.columns.task_index
        return self.part.marking(tasks if is_chosen.all() else tasks[is_chosen])

    @once
    def argument(self) -> PerOperand:
        """For each operand, the row of `arguments` that it is in, or -1."""
        columns, arguments = self.columns, self.arguments
        found = np.full(columns.address.size, -1)
        if arguments.n_rows:
            shared = np.flatnonzero(columns.location != WORKSPACE)
            launches = self.part.launch.astype(np.int32)[columns.task_index[shared]]
            known = arguments["launch"], arguments["address"].view(np.int64)
            found[shared] = keys.rows_in(known, [launches, columns.address[shared]])
        return PerOperand(found)

    def rows_of(self, nodes: Array) -> tuple[Array, Array]:
        """Returns the first row of each of these operations, and its number of rows."""
        starts = np.searchsorted(self.columns.node, nodes)
        return starts, np.searchsorted(self.columns.node, nodes, "right") - starts

    def span_of(self, node: int) -> range:
        """Returns the rows of one operation."""
        starts, counts = self.rows_of(np.array([node]))
        return range(starts[0], starts[0] + counts[0])


class OperandReader:
    """Reads the operands of one group of launches. Unless `has_tables`, it uses no file, because
    without the log's tables those operands could not be judged in full."""

    def __init__(
        self, group: LaunchGroup, has_tables: bool = True, shared: SharedBuffers | None = None
    ) -> None:
        self._choice = OperandChoice(group) if has_tables else None
        self.arguments = Arguments(group, shared or {})

    @property
    def notes(self) -> Iterable[tuple[int, str]]:
        """Why the operand file is not used. Each note comes with its launch."""
        return self._choice.notes if self._choice else ()

    def of(self, part: Part) -> Operands:
        if self._choice:
            listing, _, is_listed = self._choice.of(part)
        else:
            listing = OperandRows(part.rows["operands"], part.rows["operand_axes"])
            is_listed = PerTask(np.zeros(part.task.size, bool))
        return Operands(part, listing, is_listed, self.arguments)
