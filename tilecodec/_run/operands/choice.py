"""Chooses each task's source: the first that is complete, or else the one that has the most."""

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
    """For each task. Of two incomplete sources, the one with more operands and boxes is better."""
    owners = listing.operands["task_index"]
    boxes = np.bincount(owners[listing.operands["rank"] > 0], minlength=complete.size)
    return np.where(complete, _COMPLETE, boxes + listing.counts(complete.size))


class OperandChoice:
    """For one group of launches."""

    def __init__(self, group: LaunchGroup) -> None:
        self._file = FileOperands(group)

    @property
    def notes(self) -> Iterator[tuple[int, str]]:
        """Each with its launch."""
        return self._file.notes

    def of(self, part: Part) -> tuple[OperandRows, Array, PerTask]:
        """The operands, and for each task its source and whether it has them all."""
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
            own = listing.of_tasks(source == kind)
            chosen.append(own if kind == _FILE else with_sizes(part, own))
        return merged(chosen), source, PerTask(best == _COMPLETE)


def operand_tables(part: Part, listing: OperandRows, source: Array, complete: Array) -> Tables:
    """The OPERAND_TABLES of what was chosen. Its operands are numbered from 0."""
    owners = listing.operands["task_index"]
    ordinals = np.arange(owners.size)
    is_listed = (part.having(part.rows["operand_sources"]) | (source != _NONE)) & (part.task >= 0)
    about = {"launch": part.launch, "task": part.task, "source": source, "complete": complete}
    about["operands"] = listing.counts(part.task.size)
    places = {"launch": part.launch[owners], "task": part.task[owners]}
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
    return {name: part.trace_table(name, it, named_as=name) for name, it in columns.items()}
