"""Chooses each task's source: the first that is complete, or else the one that has the most."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.log import NAMES
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.operands.from_file import FileOperands
from tilecodec._run.operands.from_image import ImageOperands
from tilecodec._run.operands.listing import Listing, compare, merged
from tilecodec._run.operands.sizes import with_sizes
from tilecodec._run.stretch import LaunchGroup, Part
from tilecodec._trace import keys
from tilecodec._trace.rows import Tables
from tilecodec._trace.schema import COLUMNS, OPERAND_TABLES
from tilecodec._trace.table import TraceTable

_EXPRESSIONS = ("expression_tables", "expression_values")
#: What the choice needs of the log.
EVIDENCE_TABLES = (*LAUNCH_TABLES, *OPERAND_TABLES, *_EXPRESSIONS, "arguments")
OPERANDS_AT_ONCE = 1 << 15
_NONE, _FILE, _GRAPHS, _IMAGE = range(len(NAMES["source"]))


def _boxes(listing: Listing, n_tasks: int) -> Array:
    has_box = listing.operands["rank"] > 0
    return np.bincount(listing.operands["task_index"][has_box], minlength=n_tasks)


class Chosen(NamedTuple):
    """The operands of the `wanted` tasks, and for each task its source and whether it has all."""

    wanted: Array
    listing: Listing
    source: Array
    complete: Array


class OperandChoice:
    """For the tasks of one group of launches."""

    def __init__(self, group: LaunchGroup) -> None:
        self._file, self._image = FileOperands(group), ImageOperands()
        #: Each with its launch.
        self.notes = self._file.notes
        self.launches_with_file = self._file.launches

    def of(self, part: Part) -> Iterator[Chosen]:
        """In groups of a bounded size, which have each task once."""
        sources = part.rows["operand_sources"]
        is_logged = part.having(sources.take(sources["complete"]))
        sizes = self._file.sizes(part)
        sizes += self._image.sizes(part, ~is_logged & (sizes == 0))
        for group in keys.groups_of_size(sizes, OPERANDS_AT_ONCE):
            wanted = np.zeros(sizes.size, bool)
            wanted[group] = True
            yield self._choose(part, wanted, is_logged)

    def _choose(self, part: Part, wanted: Array, is_logged: Array) -> Chosen:
        rows, n_tasks = part.rows, wanted.size
        logged = Listing(rows["operands"], rows["operand_axes"]).of_tasks(wanted)
        offers = {}
        if listed := self._file.of(part, wanted, logged, is_logged):
            offers[_FILE] = listed
        offers[_GRAPHS] = logged, is_logged
        is_open = wanted & ~np.logical_or.reduce([complete for _, complete in offers.values()])
        if is_open.any():
            evaluated, complete = self._image.of(part, is_open)
            differs, lacks_some = compare(evaluated, logged, n_tasks)
            offers[_IMAGE] = evaluated.of_tasks(~differs), complete & ~differs & ~lacks_some

        most = np.iinfo(np.int64).max
        merits = np.array(
            [
                np.where(whole, most, _boxes(own, n_tasks) + own.counts(n_tasks))
                for own, whole in offers.values()
            ]
        )
        source = np.where(
            merits.max(axis=0) > 0, np.array(list(offers))[merits.argmax(axis=0)], _NONE
        )
        chosen = [
            listing.of_tasks(source == _FILE)
            if kind == _FILE
            else with_sizes(part, listing.of_tasks(source == kind))
            for kind, (listing, _) in offers.items()
        ]
        return Chosen(wanted, merged(chosen), source, merits.max(axis=0) == most)


class OperandTables:
    """Makes the OPERAND_TABLES of one stream, a stretch after another."""

    def __init__(self) -> None:
        self.notes: dict[str, None] = {}
        self._n_operands = 0

    def of(self, group: LaunchGroup) -> Iterator[Tables]:
        choice = OperandChoice(group)
        for launch in group.launches.values():
            self.notes |= dict.fromkeys(launch.files.notes if launch.logged.has_functions else ())
        for part in group.parts():
            yield from (self._tables(part, *chosen) for chosen in choice.of(part))
        self.notes |= dict.fromkeys(note for _, note in choice.notes)

    def _tables(
        self, part: Part, wanted: Array, listing: Listing, source: Array, complete: Array
    ) -> Tables:
        owners = listing.operands["task_index"]
        ordinals = self._n_operands + np.arange(owners.size)
        self._n_operands += owners.size
        is_listed = part.having(part.rows["operand_sources"]) | (source != _NONE)
        about = {"launch": part.launch, "task": part.task, "source": source, "complete": complete}
        about["operands"] = listing.counts(wanted.size)
        is_listed &= wanted & (part.task >= 0)
        places = {"launch": part.launch[owners], "task": part.task[owners]}
        columns = {
            "operands": {**listing.operands, **places, "operand": ordinals},
            "operand_axes": {
                **listing.axes,
                "operand": np.repeat(ordinals, listing.operands["rank"]),
            },
            "operand_sources": {key: column[is_listed] for key, column in about.items()},
        }
        tables = {}
        for name, own in columns.items():
            typed = {
                key: np.ascontiguousarray(own[key], dtype) for key, dtype in COLUMNS[name].items()
            }
            streams = np.full(len(next(iter(typed.values()))), part.stream, np.int32)
            typed = {"stream": streams, **typed}
            tables[name] = TraceTable(name, typed, part.rows[name].names, part.function_names)
        return tables
