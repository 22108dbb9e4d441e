"""The tables of one stream that are made from whole launches, and not straight from records.

The operands can come from a file beside the log. `dependencies` and `tasks.complete` need all of a
task's edges, and `functions.iteration` needs the kernel's control flow.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tilecodec._run.dependencies import dependency_table
from tilecodec._run.detail_names import DetailNames
from tilecodec._run.graph import Graphs
from tilecodec._run.group import LaunchGroup
from tilecodec._run.ledger import Ledger
from tilecodec._run.operands.arguments import Arguments
from tilecodec._run.operands.choice import CHOICE_TABLES, OperandChoice, operand_tables
from tilecodec._run.operands.details import operand_details
from tilecodec._run.operands.meanings import Meanings
from tilecodec._run.operands.memory import ADDRESS_TABLES, Operands
from tilecodec._run.origins import ORIGIN_TABLES, Origins
from tilecodec._run.part import Part
from tilecodec._run.verifying import LAUNCH_TABLES
from tilecodec._trace.rows import Selection, Tables
from tilecodec._trace.table import TraceTable, with_columns
from tilecodec._trace.workers import Job


def evidence_for(derived: Collection[str], has_details: bool) -> Sequence[str]:
    """Returns the tables of the log that the `derived` tables are made from."""
    needed = [*LAUNCH_TABLES, *(CHOICE_TABLES if "operands" in derived else ())]
    needed += ADDRESS_TABLES if has_details else ()
    needed += ORIGIN_TABLES if "functions" in derived else ()
    return tuple(dict.fromkeys(needed))


class PartTables(NamedTuple):
    """The tables of one part of a `stream`, or only some notes. The part had `n_operands` before
    any filter. They are numbered from 0, and the columns of names index `names`."""

    stream: StreamTables
    notes: Iterable[str] = ()
    tables: Tables | None = None
    n_operands: int = 0
    names: DetailNames | None = None
    is_last: bool = False


class _GroupReaders(NamedTuple):
    """What the parts of one group share. `choice` and `arguments` are there if operands are
    wanted."""

    group: LaunchGroup
    graphs: Graphs
    choice: OperandChoice | None
    arguments: Arguments | None


def _notes_when_asked(choice: OperandChoice) -> Iterator[str]:
    """Yields the notes of a choice. This is a generator, so they are read only after all parts of
    the group are done."""
    for _, note in choice.notes:
        yield note


class StreamTables:
    """Makes the tables that `wanted` selects, and enters each launch in the ledger. With
    `has_details`, the operands get their tensors and source lines."""

    def __init__(
        self, wanted: Selection, has_details: bool, ledger: Ledger, names: DetailNames
    ) -> None:
        self.notes: dict[str, None] = {}
        self._wanted, self._has_details = wanted, has_details
        self._ledger, self._names, self._n_operands = ledger, names, 0

    def jobs(self, groups: Iterable[LaunchGroup]) -> Iterator[Job[PartTables]]:
        """Yields jobs that make the groups' tables on any thread. Give their results to
        `numbered_in_stream`, in order."""
        tables = self._wanted.tables
        is_described = self._has_details or "functions" in tables
        for group in groups:
            self._ledger.enter_dumps(group)
            launches = group.launches.values()
            notes = [
                note for launch in launches if launch.logged.has_functions for note in launch.notes
            ]
            if notes:
                yield partial(PartTables, self, notes)
            for number, launch in group.launches.items():
                if is_described and self._wanted.keeps("launch", number):
                    launch.compiled.read_now()
            choice = OperandChoice(group) if "operands" in tables else None
            arguments = Arguments(group, {}) if self._has_details else None
            readers = _GroupReaders(group, Graphs(group), choice, arguments)
            for rows in group.pieces() if tables else ():
                yield partial(self._of_part, readers, rows)
            if choice:
                yield partial(PartTables, self, _notes_when_asked(choice))

    def last_job(self) -> PartTables:
        """Returns the result that marks the end of the stream."""
        return PartTables(self, is_last=True)

    def _of_part(self, readers: _GroupReaders, rows: Tables) -> PartTables:
        """Returns the derived tables of one part. Any thread can do this."""
        part, names, wanted = readers.group.part(rows), DetailNames(), self._wanted.tables
        origins, tables = Origins(part), dict[str, TraceTable]()
        if readers.choice:
            listing, source, complete = readers.choice.of(part)
            tables |= operand_tables(part, listing, source, complete)
            operands = tables["operands"]
            if readers.arguments and self._has_wanted_rows(operands):
                meanings = Meanings(Operands(part, listing, complete, readers.arguments), origins)
                details = operand_details(meanings, operands["elements"], names)
                tables["operands"] = with_columns(operands, **details)
        if "dependencies" in wanted or "tasks" in wanted:
            graph = readers.graphs.of(part)
            if "dependencies" in wanted:
                tables["dependencies"] = dependency_table(part, graph)
            is_complete = part.completeness.has_all_edges(graph.open_functions)[
                part.rows["tasks"]["task_index"]
            ]
            tables["tasks"] = with_columns(rows["tasks"], complete=is_complete)
        if "functions" in wanted:
            tables["functions"] = self._with_iterations(part, rows["functions"], origins, names)
        notes = [note for _, note in origins.notes] if origins.was_asked else []
        n_operands = tables["operands"].n_rows if readers.choice else 0
        return PartTables(self, notes, self._wanted.of(tables), n_operands, names)

    def _has_wanted_rows(self, table: TraceTable) -> bool:
        is_wanted = self._wanted.mask(table.name, table)
        return bool(table.n_rows if is_wanted is None else is_wanted.any())

    def _with_iterations(
        self, part: Part, functions: TraceTable, origins: Origins, names: DetailNames
    ) -> TraceTable:
        columns = dict(functions)
        if self._has_wanted_rows(functions):
            columns["iteration"] = names.numbers("iteration", *origins.iterations())
        return TraceTable("functions", columns, functions.names, part.function_names)

    def numbered_in_stream(self, part: PartTables) -> Tables | None:
        """Takes a part's notes. Returns its tables, if any, with the numbers that their operands
        and names have in the whole stream."""
        self.notes |= dict.fromkeys(part.notes)
        if not (part.tables and part.names):
            return None
        for name in part.tables.keys() & ("operands", "operand_axes"):
            part.tables[name]["operand"][:] += self._n_operands
        self._n_operands += part.n_operands
        return {
            name: self._names.completed(table, part.names) for name, table in part.tables.items()
        }
