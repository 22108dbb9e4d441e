"""Finds the tasks of a part that do the same. A kernel that is called again and again has the same
findings each time, and describing one takes far longer than finding it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._native.rows import grouped
from tilecodec._run.operands.meanings import Meanings
from tilecodec._trace import keys

_OF_OPERANDS = ("func", "op", "write", "position", "location", "rank", "has_box")


def _by_task(owners: Array, n_tasks: int, *columns: Array) -> Iterator[bytes]:
    """Yields bytes for each task, which are equal for tasks whose rows have the same values.
    `owners` has each row's task."""
    order = np.argsort(owners, kind="stable")
    numbers = keys.numbered_rows(*columns)[order]
    bounds = owners[order].searchsorted(np.arange(n_tasks + 1)).tolist()
    return (numbers[start:end].tobytes() for start, end in pairwise(bounds))


def _operand_contents(meanings: Meanings, n_tasks: int) -> list[Iterator[bytes]]:
    """Returns `_by_task` of the operands without their addresses, and of their boxes."""
    columns, arguments = meanings.operands.columns, meanings.operands.arguments
    task_indices = columns.task_index
    # Addresses change from call to call. What counts is which operands have the same one.
    buffers, firsts = grouped(task_indices, columns.base)
    first_in_buffer = firsts[buffers] - task_indices.searchsorted(task_indices)
    of_arguments = keys.numbered_rows(*(arguments[key] for key in ("output", "index", "slot")))
    traits = (
        *(getattr(columns, key) for key in _OF_OPERANDS),
        np.where(columns.is_placed, first_in_buffer, -1),
        np.append(of_arguments, [-1])[meanings.operands.argument],
        meanings.table_row,
        meanings.meaning,
    )
    axes, operands = keys.spans(columns.first_axis, columns.rank.astype(np.int64))
    boxes = (meanings.axes[key][axes] for key in AXIS_COLUMNS)
    return [
        _by_task(task_indices, n_tasks, *traits),
        _by_task(task_indices[operands], n_tasks, *boxes),
    ]


def first_alike_tasks(meanings: Meanings) -> list[int]:
    """Returns for each task the index of the first one whose operands get the same description.
    Two such tasks differ only in their launch, their addresses and their places in the log."""
    part = meanings.operands.part
    n_tasks, tables = part.task.size, part.rows["expression_tables"]
    if keys.distinct(part.launch).size <= 1:  # the tasks of one launch are seldom alike
        return list(range(n_tasks))
    funcs = np.repeat(tables["func"], tables["values_seen"])
    loop_indices = funcs, part.rows["expression_values"]["value"]
    functions, casts, ops = part.rows["functions"], part.rows["casts"], part.topo.ops
    contents = zip(
        ((launch.kernel, launch.is_release_02) for launch in part.launches),
        _by_task(functions["task_index"], n_tasks, functions["func"], functions["key"]),
        _by_task(ops["task_index"], n_tasks, ops["key"], ops["root_hash"]),
        _by_task(casts["task_index"], n_tasks, casts["func"], casts["outcast"], casts["slot"]),
        _by_task(np.repeat(tables["task_index"], tables["values_seen"]), n_tasks, *loop_indices),
        *_operand_contents(meanings, n_tasks),
        strict=True,
    )
    firsts: dict[object, int] = {}
    return [firsts.setdefault(content, index) for index, content in enumerate(contents)]
