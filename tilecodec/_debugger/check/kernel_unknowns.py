"""What the operands of a part leave unknown, however complete its log is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.races.sides import RaceSides
from tilecodec._debugger.verdict.entries import Unknown
from tilecodec._debugger.verdict.unknowns import at_line, unknown_at
from tilecodec._native.operands import ANYWHERE, SHARED, TOUCHES, UNPROVEN
from tilecodec._native.rows import grouped
from tilecodec._run.launch import Launch
from tilecodec._run.operands.meanings import Meanings
from tilecodec._trace import keys
from tilecodec._trace.row_types import PerTask
from tilecodec._trace.rows import span
from tilecodec._trace.table import TraceTable


def _unproven_boxes(meanings: Meanings, is_judged: PerTask) -> Iterator[Unknown]:
    """Yields an unknown for each judged task with operands that no program.json describes."""
    part, task_indices = meanings.operands.part, meanings.operands.columns.task_index
    counts = np.bincount(task_indices[meanings.having(UNPROVEN)], minlength=is_judged.size)
    for index in np.flatnonzero(counts * is_judged).tolist():
        yield replace(unknown_at(part.place(index), "unproven_boxes"), count=int(counts[index]))


def _at_lines(reason: str, meanings: Meanings, sides: RaceSides, rows: Array) -> Iterator[Unknown]:
    """Yields an unknown for each task, source line and tensor that these operands have."""
    columns = meanings.operands.columns
    traits = columns.task_index, meanings.sources, columns.base
    kind_of, firsts = grouped(*(trait[rows] for trait in traits))
    for row, count in zip(rows[firsts].tolist(), np.bincount(kind_of).tolist(), strict=True):
        access = sides.of(row)
        unknown = replace(unknown_at(access.place, reason), first=access.op, count=count)
        yield at_line(unknown, access.origin.code, access.tensor.name, access.side)


def _scalar_addresses(launch: Launch, arguments: TraceTable) -> Array:
    """Returns the addresses of the arguments from which the host takes scalars."""
    rows = span(arguments["launch"], launch.logged.launch, launch.logged.launch)
    is_output = arguments["output"][rows]
    places = arguments["index"][rows] + is_output * np.count_nonzero(~is_output)
    wanted = [place for place in launch.compiled.scalar_arguments.values() if place is not None]
    addresses: Array = arguments["address"][rows][np.isin(places, wanted)].view(np.int64)
    return addresses


def _writes_to_scalar_arguments(meanings: Meanings) -> Array:
    """Returns the operands that write an argument from which the host takes scalars. They are found
    by address, or else by their tensor's name."""
    operands, columns = meanings.operands, meanings.operands.columns
    if not any(launch.compiled.scalar_arguments for launch in operands.part.launches):
        return np.zeros(0, np.int64)
    is_write = columns.write & meanings.having(TOUCHES)
    is_write &= ~meanings.is_empty | meanings.having(ANYWHERE)
    rows = np.flatnonzero(is_write & ((operands.argument >= 0) | (not operands.arguments.n_rows)))
    tensors = meanings.table.operands.tensor_number[meanings.table_row[rows]]
    launches = operands.part.launch[columns.task_index[rows]]
    kind_of, firsts = grouped(launches, columns.address[rows], tensors)
    arguments = operands.arguments.take(np.argsort(operands.arguments["launch"], kind="stable"))

    def is_scalar_argument(row: int) -> bool:
        launch = operands.part.launches[keys.task_of(int(columns.node[row]))]
        name = meanings.table.operands.tensor[meanings.table_row[row]].name
        is_named = name in launch.compiled.scalar_arguments
        return is_named or columns.address[row] in _scalar_addresses(launch, arguments)

    found: Array = rows[np.array(list(map(is_scalar_argument, rows[firsts])), bool)[kind_of]]
    return found


def kernel_unknowns(meanings: Meanings, sides: RaceSides, is_judged: PerTask) -> Iterator[Unknown]:
    """Yields the unknowns for a part's unproven boxes, shared memory and computed control flow.
    `is_judged` marks the tasks that were searched for races; any other is unknown already."""
    yield from _unproven_boxes(meanings, is_judged)
    shared = np.flatnonzero(meanings.having(SHARED) & ~meanings.is_hub)
    yield from _at_lines("shared_memory", meanings, sides, shared)
    scalar_writes = _writes_to_scalar_arguments(meanings)
    yield from _at_lines("computed_control_flow", meanings, sides, scalar_writes)
