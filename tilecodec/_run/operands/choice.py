"""Chooses where each task's operands come from: the operand file, the task graphs or the image.

The first source that is complete wins, or else the one that has the most.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._native.log import NAMES
from tilecodec._run.group import LaunchGroup
from tilecodec._run.operands.from_file import FileOperands
from tilecodec._run.operands.from_image import operands_from_image
from tilecodec._run.operands.rows import OperandRows, compare, merged, valid_elements, with_sizes
from tilecodec._run.part import Part
from tilecodec._run.verifying import LAUNCH_TABLES
from tilecodec._trace.row_types import PerTask
from tilecodec._trace.rows import Tables
from tilecodec._trace.schema import OPERAND_TABLES

#: What the choice needs of the log.
CHOICE_TABLES = (*LAUNCH_TABLES, *OPERAND_TABLES, "expression_tables", "expression_values")
_COMPLETE = np.iinfo(np.int64).max
_NONE, _FILE, _GRAPHS, _IMAGE = range(len(NAMES["source"]))


def _merits(listing: OperandRows, complete: Array) -> Array:
    """Returns a score of one source for each task. Of two incomplete sources, the one with more
    operands and boxes scores higher."""
    task_indices = listing.operands["task_index"]
    boxes = np.bincount(task_indices[listing.operands["rank"] > 0], minlength=complete.size)
    return np.where(complete, _COMPLETE, boxes + listing.counts(complete.size))


class OperandChoice:
    """Chooses the sources for one group of launches."""

    def __init__(self, group: LaunchGroup) -> None:
        self._file = FileOperands(group)

    @property
    def notes(self) -> Iterator[tuple[int, str]]:
        """Why the operand file is not used. Each note comes with its launch."""
        return self._file.notes

    def of(self, part: Part) -> tuple[OperandRows, Array, PerTask]:
        """Returns a part's operands, each task's source, and whether each task has all its
        operands."""
        rows, n_tasks = part.rows, part.task.size
        is_logged = part.having(rows["operand_sources"].take(rows["operand_sources"]["complete"]))
        logged = OperandRows(rows["operands"], rows["operand_axes"])
        offers = {}
        if listed := self._file.of(part, logged, is_logged):
            offers[_FILE] = listed
        offers[_GRAPHS] = logged, is_logged
        if not listed and is_logged.all():  # as in a device's log
            return merged([with_sizes(part, logged)]), np.full(n_tasks, _GRAPHS), is_logged
        is_open = ~np.logical_or.reduce([complete for _, complete in offers.values()])
        if is_open.any():
            evaluated, complete = operands_from_image(part, is_open)
            differs, lacks_some = compare(evaluated, logged, n_tasks)
            offers[_IMAGE] = evaluated.of_tasks(~differs), complete & ~differs & ~lacks_some
        merits = np.array([_merits(*offer) for offer in offers.values()])
        best = merits.max(axis=0)
        source = np.where(best > 0, np.array(list(offers))[merits.argmax(axis=0)], _NONE)
        chosen = []
        for kind, (listing, _) in offers.items():
            of_source = listing.of_tasks(source == kind)
            chosen.append(of_source if kind == _FILE else with_sizes(part, of_source))
        return merged(chosen), source, PerTask(best == _COMPLETE)


def operand_tables(part: Part, listing: OperandRows, source: Array, complete: Array) -> Tables:
    """Returns the OPERAND_TABLES for the operands that were chosen, which are numbered from 0."""
    task_indices = listing.operands["task_index"]
    ordinals = np.arange(task_indices.size)
    is_listed = (part.having(part.rows["operand_sources"]) | (source != _NONE)) & (part.task >= 0)
    about = {"launch": part.launch, "task": part.task, "source": source, "complete": complete}
    about["operands"] = listing.counts(part.task.size)
    places = {"launch": part.launch[task_indices], "task": part.task[task_indices]}
    derived = {"operand": ordinals, "elements": valid_elements(listing)}
    ranks = listing.operands["rank"]
    of_axes = np.repeat(ordinals, ranks)
    # A rank is far below 256, so the low bytes of these numbers are enough.
    axes = np.arange(of_axes.size, dtype=np.uint32).astype(np.uint8)
    axes -= np.repeat(starts_of_spans(ranks).astype(np.uint8), ranks)
    columns = {
        "operands": {**listing.operands, **places, **derived},
        "operand_axes": {**listing.axes, "operand": of_axes, "axis": axes},
        "operand_sources": {key: column[is_listed] for key, column in about.items()},
    }
    return {
        name: part.trace_table(name, of_table, named_as=name) for name, of_table in columns.items()
    }
