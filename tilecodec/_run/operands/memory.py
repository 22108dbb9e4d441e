"""The operands of some tasks, each with the memory that it is in."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.log import NAMES
from tilecodec._native.operands import place_operands
from tilecodec._once import once
from tilecodec._run.group import LaunchGroup
from tilecodec._run.launch import Launch
from tilecodec._run.operands.arguments import Arguments, SharedBuffers
from tilecodec._run.operands.choice import OperandChoice
from tilecodec._run.operands.rows import OperandRows
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.schema import OPERAND_TABLES
from tilecodec.programs._model import Function, RawTensor

#: The base of an operand whose memory nothing tells.
NOWHERE = -1
#: The runtime's number for the buffer of a tensor that was never assigned.
NO_BUFFER = 2**63 - 1
#: Where workspace is taken to begin if only the program tells of it. No real address is so high.
POOL_START = 2**59
WORKSPACE, OUTCAST = map(NAMES["location"].index, ("workspace", "outcast"))
#: What judging by address needs of each task, and of its launch.
ADDRESS_TABLES = (*OPERAND_TABLES, "operations", "expression_tables", "expression_values", "casts")
LAUNCH_WIDE_TABLES = ("lanes", "task_endings")


def cast_of(function: Function, raw: RawTensor) -> tuple[bool, int] | None:
    """Whether it is an outcast, and its index; None in the function's workspace. A location counts
    on from the incasts."""
    kind, number = raw.location
    is_outcast = kind == "outcast"
    return None if kind == "off" else (is_outcast, number - is_outcast * len(function.incasts))


def is_address(bases: Any) -> Any:
    """Any other base means something only within its task."""
    return (bases >= 0) & (bases < POOL_START)


def _raw_places(launch: Launch, key: int) -> Array:
    """A row for each raw tensor. An incast has twice its index, an outcast one more, and any other
    -1. Then comes the offset in the function's workspace, or -1."""
    if not (function := launch.function(key)):
        return np.zeros((0, 2), np.int64)
    rows = []
    for raw in function.raw_tensors:
        cast = cast_of(function, raw)
        rows.append((2 * cast[1] + cast[0], -1) if cast else (-1, min(raw.offset, POOL_START)))
    return np.array(rows, np.int64).reshape(-1, 2)


def _workspace_need(launch: Launch, key: int) -> tuple[int, int] | None:
    """A function's bytes, and those of its pool. A text has only the low bits of a size."""
    function, image = launch.function(key), launch.image
    if function and image and function.mem <= image.inner < POOL_START:
        return function.mem, image.inner
    return None


def _workspace_starts(part: Part) -> Array:
    """For each row of `functions`, or -1. A task begins with an empty pool. Each function takes its
    bytes next, or from the pool's start if they no longer fit."""
    functions = part.rows["functions"]
    kinds, kind_of = part.kinds_of(functions)
    needs = [_workspace_need(*kind) for kind in kinds]
    starts, used, expected = [], -1, (-1, -1)
    columns = functions["task_index"].tolist(), functions["func"].tolist(), kind_of.tolist()
    for task, func, kind in zip(*columns, strict=True):
        if func == 0:
            used = 0
        elif (task, func) != expected:  # the log lacks a function before this one
            used = -1
        expected, need = (task, func + 1), needs[kind]
        if need and used >= 0:
            size, pool = need
            start = used if used + size <= pool else 0
            used = start + size
        else:
            start = used = -1
        starts.append(start)
    return np.array(starts, np.int64)


def bases_from_program(part: Part, operands: keys.Columns, arguments: Arguments) -> Array:
    """For operands without an address. A kernel argument gets its own, and workspace one in a pool
    at POOL_START. Any other buffer gets a base below NOWHERE, from the runtime's number for it."""
    kinds, kind_of = part.kinds_of(operands)
    of_kinds = [launch.per_function(_raw_places, key) for launch, key in kinds]
    places, (starts, counts) = keys.pooled(of_kinds, kind_of)
    is_described = (operands["raw_tensor"] >= 0) & (operands["raw_tensor"] < counts)
    rows = np.where(is_described, starts + operands["raw_tensor"], -1)
    cast_numbers, offsets = np.append(places, [[-1, -1]], axis=0)[rows].T
    casts, instances = part.rows["casts"], keys.instance_keys(operands)
    logged = keys.instance_keys(casts) + 2 * casts["index"] + casts["outcast"]
    wanted = np.where(cast_numbers < 0, -1, instances + cast_numbers)
    buffers = keys.look_up(logged, casts["buffer"], wanted)
    addresses = arguments.addresses_of(part.launch[operands["task_index"]], buffers)
    bases = np.where(addresses > 0, addresses, NOWHERE - 1 - buffers)
    bases[(buffers < 0) | (buffers == NO_BUFFER)] = NOWHERE
    if (offsets >= 0).any():
        functions = keys.instance_keys(part.rows["functions"])
        workspaces = keys.look_up(functions, _workspace_starts(part), instances)
        in_pool = (offsets >= 0) & (workspaces >= 0)
        bases[in_pool] = POOL_START + (workspaces + offsets)[in_pool]
    return bases


def _borrow_shapes(operands: dict[str, Array]) -> None:
    """An operand without numbers gets the axes of another that its function has in that tensor."""
    tensors = keys.numbered_rows(keys.instance_of(operands["node"]), operands["raw_tensor"])
    lenders = np.flatnonzero(operands["has_box"] & (operands["raw_tensor"] >= 0))
    rows = keys.look_up(tensors[lenders], lenders, tensors)
    rows = np.where(operands["has_box"] | (rows < 0), np.arange(rows.size), rows)
    operands |= {key: operands[key][rows] for key in ("rank", "first_axis", "size")}


class Operands:
    """The operands of a part, whichever source gave them.

    `rows` has the columns of `OperandRows` and of `tc_operand_places`, with `node`, and whether
    each `is_placed` and `has_box`. `address` is as PyPTO gave it, and `base` is what counts.
    `operations` has a row for each `operation`. These are for each task: `is_listed`, whether it
    has all its operands; `complete`, whether the memory is known of all but its workspace;
    `has_addresses`, whether that is too; and `has_sizes`.
    """

    def __init__(
        self, part: Part, listing: OperandRows, is_listed: Array, arguments: Arguments
    ) -> None:
        self.part, self.is_listed, self.arguments = part, is_listed, arguments.table
        rows, self.axes = dict(listing.operands), listing.axes
        owners = rows["task_index"]

        def tasks_with(flags: Array) -> Array:
            return part.having({"task_index": owners if flags.all() else owners[flags]})

        rows["address"] = rows["base"].astype(np.int64, copy=False)
        unplaced = np.flatnonzero(rows["base"] == NOWHERE)
        if unplaced.size:  # two kinds of base in one task could not be compared with each other
            unplaced = unplaced[~tasks_with(rows["base"] != NOWHERE)[owners[unplaced]]]
        if unplaced.size:
            rows["address"] = rows["address"].copy()
            some = {key: column[unplaced] for key, column in rows.items()}
            rows["address"][unplaced] = bases_from_program(part, some, arguments)
        is_shared = rows["location"] != WORKSPACE
        rows["base"] = arguments.bases_for(part, rows, is_shared)
        rows["is_placed"] = is_placed = rows["base"] != NOWHERE
        self.complete = is_listed & ~tasks_with(~is_placed & is_shared)
        self.has_addresses = ~tasks_with(~is_placed)
        self.has_sizes = ~tasks_with(is_placed & (rows["size"] <= 0))

        rows["node"] = keys.node_keys(owners, rows["func"], rows["op"])
        rows["write"] = rows["write"].astype(bool, copy=False)
        rows["has_box"] = rows["rank"] > 0
        places, first_rows = place_operands(rows, self.axes)
        rows |= places
        self.operations = {
            key: rows[key][first_rows] for key in ("task_index", "func", "op", "node")
        }
        if not rows["has_box"].all():
            _borrow_shapes(rows)
        self.rows = rows

    @once
    def argument(self) -> Array:
        """For each operand, the row of `arguments` that it is in, or -1."""
        rows, arguments = self.rows, self.arguments
        found = np.full(rows["address"].size, -1)
        if arguments.n_rows:
            shared = np.flatnonzero(rows["location"] != WORKSPACE)
            launches = self.part.launch.astype(np.int32)[rows["task_index"][shared]]
            known = arguments["launch"], arguments["address"].view(np.int64)
            found[shared] = keys.rows_in(known, [launches, rows["address"][shared]])
        return found

    def rows_of(self, nodes: Array) -> tuple[Array, Array]:
        """The first row of each of these operations, and its number of rows."""
        starts = np.searchsorted(self.rows["node"], nodes)
        return starts, np.searchsorted(self.rows["node"], nodes, "right") - starts

    def span_of(self, node: int) -> range:
        """The rows of one operation."""
        starts, counts = self.rows_of(np.array([node]))
        return range(starts[0], starts[0] + counts[0])


class OperandReader:
    """For one group of launches. Unless `has_tables`, it gives no operands, because without the
    log's tables those of a file could not be judged in full."""

    def __init__(
        self, group: LaunchGroup, has_tables: bool = True, shared: SharedBuffers | None = None
    ) -> None:
        self._choice = OperandChoice(group) if has_tables else None
        self.arguments = Arguments(group, shared or {})

    @property
    def notes(self) -> Iterable[tuple[int, str]]:
        """Each with its launch."""
        return self._choice.notes if self._choice else ()

    def of(self, part: Part) -> Operands:
        if self._choice:
            listing, _, is_listed = self._choice.of(part)
        else:
            listing = OperandRows(part.rows["operands"], part.rows["operand_axes"])
            is_listed = np.zeros(part.task.size, bool)
        return Operands(part, listing, is_listed, self.arguments)
