"""Judges what a group of launches reads against what it has written."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from tilecodec._arrays import Array
from tilecodec._debugger.races.sides import RaceSide, SidesById, operand_ids
from tilecodec._debugger.unwritten.describing import partly_written, unwritten_read
from tilecodec._debugger.unwritten.following import Follower, PartUses, uses_in
from tilecodec._debugger.verdict.entries import Unknown, unnamed_tensor
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.unknowns import unknown_at
from tilecodec._native.rows import grouped
from tilecodec._run.group import LaunchGroup
from tilecodec._run.launch import Launch
from tilecodec._run.operands.arguments import Arguments
from tilecodec._run.operands.meanings import Meanings
from tilecodec._run.operands.tensors import Tensors
from tilecodec._trace import keys
from tilecodec._trace.results import with_fields

#: The most reads that are listed of one operand of the program in one launch. The last one counts
#: the rest.
MAX_READS = 256


@dataclass
class _UnwrittenRead:
    """A row of `tc_unwritten_box`, the id of the operand that reads it, and how many reads it
    stands for."""

    unwritten: Array
    reader: int
    count: int = 1


def _has_all_tasks(launch: Launch) -> bool:
    return launch.logged.ended and not launch.logged.last_task_open and not launch.has_loss


def _writers_of(unwritten: Array) -> list[int]:
    """Returns the ids of some operands that wrote the rest of the tensor."""
    return [writer for writer in unwritten["writers"].tolist() if writer >= 0]


def _doubtful_reads(meanings: Meanings, rows: Array) -> Iterator[Unknown]:
    """Yields an unknown for each task that has one of these reads, with the first as its
    example."""
    operands, tensors = meanings.operands, Tensors(meanings)
    columns = operands.columns
    task_of, firsts = grouped(columns.task_index[rows])
    for row, count in zip(rows[firsts].tolist(), np.bincount(task_of).tolist(), strict=True):
        node, first_axis, rank = (
            column.item(row) for column in (columns.node, columns.first_axis, columns.rank)
        )
        shape = tuple(meanings.axes["raw"][first_axis : first_axis + rank].tolist())
        op, lines = keys.op_of(node), meanings.table.operands.lines[meanings.table_row[row]]
        where = f" at {lines[0]}" if lines else ""
        detail = f"{op}{where}, on {tensors.of(row).name or unnamed_tensor(shape)}"
        unknown = unknown_at(operands.part.place(keys.task_of(node)), "may_be_unwritten", detail)
        yield with_fields(unknown, first=op, count=count)


class MemoryJudge:
    """Finds a group's reads of unwritten memory. Any thread can `add` a part, with its number from
    0. Call `finish` last."""

    def __init__(self, group: LaunchGroup, arguments: Arguments) -> None:
        self._group, self._arguments = group, arguments
        self._follower = Follower(arguments.table)
        self._waiting: dict[int, PartUses] = {}
        self._next_part, self._following = 0, threading.Lock()
        #: By launch and operand of the program.
        self._reads: dict[Hashable, list[_UnwrittenRead]] = {}
        self._doubts: list[Unknown] = []

    def add(self, number: int, meanings: Meanings) -> None:
        """Takes a part, and follows all that are next in order. No worker waits, so a part that
        comes too early is left to a later call."""
        self._waiting[number] = uses_in(meanings, self._arguments, number)
        if self._following.acquire(blocking=False):
            try:
                self._follow_waiting_parts()
            finally:
                self._following.release()

    def _follow_waiting_parts(self) -> None:
        while part := self._waiting.pop(self._next_part, None):
            if found := list(self._follower.follow(part)):
                unwritten_boxes = np.concatenate(found)
                unwritten_boxes = unwritten_boxes[
                    ~part.meanings.feeds_nothing(unwritten_boxes["row"])
                ]
                self._keep_faults(part.meanings, unwritten_boxes[unwritten_boxes["is_certain"]])
                in_doubt = keys.distinct(unwritten_boxes["row"][~unwritten_boxes["is_certain"]])
                self._doubts += _doubtful_reads(part.meanings, in_doubt)
            self._next_part += 1

    def _keep_faults(self, meanings: Meanings, unwritten_boxes: Array) -> None:
        """Keeps the unwritten boxes of the current part for `finish`, up to MAX_READS of each
        operand."""
        operands, kinds = meanings.operands, meanings.kind_columns(unwritten_boxes["row"])
        launches = operands.part.launch[operands.columns.task_index[unwritten_boxes["row"]]]
        columns = (launches, *(kinds[key] for key in ("key", "op", "write", "position")))
        for index, kind in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
            reads = self._reads.setdefault(kind, [])
            if len(reads) < MAX_READS:
                unwritten = unwritten_boxes[index].copy()
                reads.append(
                    _UnwrittenRead(unwritten, operand_ids(self._next_part, int(unwritten["row"])))
                )
            else:
                reads[-1].count += 1

    def _unwritten_boxes_in_arguments(self) -> Iterator[Array]:
        for launch, unwritten_boxes in self._follower.unwritten_boxes_in_arguments():
            if _has_all_tasks(self._group.launches[launch]):
                yield from filter(_writers_of, unwritten_boxes)

    def finish(self, sides_by_id: SidesById, result: CheckResult) -> None:
        """Adds to the result the unwritten reads, those in doubt, and the arguments that are
        written only in part."""
        self._follow_waiting_parts()
        reads = [read for of_operand in self._reads.values() for read in of_operand]
        reads.sort(key=lambda read: read.reader)
        tails = list(self._unwritten_boxes_in_arguments())
        writers = (
            _writers_of(unwritten) for unwritten in (*tails, *(read.unwritten for read in reads))
        )
        sides = sides_by_id({read.reader for read in reads}.union(*writers))

        def writers_of(unwritten: Array) -> list[RaceSide]:
            return [sides[writer] for writer in _writers_of(unwritten)]

        for read in reads:
            fault = unwritten_read(read.unwritten, sides[read.reader], writers_of(read.unwritten))
            result.faults.append(with_fields(fault, count=read.count))
        result.unknown += self._doubts
        result.notes += (partly_written(unwritten, writers_of(unwritten)) for unwritten in tails)
