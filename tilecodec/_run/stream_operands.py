"""The operand tables of one stream, where the files beside its log have a say in them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from tilecodec._run.group import LaunchGroup, LoggedGroups
from tilecodec._run.ledger import Ledger
from tilecodec._run.operands.arguments import Arguments
from tilecodec._run.operands.choice import CHOICE_TABLES, OperandChoice, operand_tables
from tilecodec._run.operands.detail_names import DetailNames
from tilecodec._run.operands.details import operand_details
from tilecodec._run.operands.meanings import Meanings
from tilecodec._run.operands.memory import ADDRESS_TABLES, Operands
from tilecodec._run.origins import Origins
from tilecodec._run.vetting import LAUNCH_TABLES
from tilecodec._trace.rows import Selection, Tables
from tilecodec._trace.schema import OPERAND_TABLES
from tilecodec._trace.table import with_columns
from tilecodec._trace.workers import Job


def evidence_for(has_operands: bool, has_details: bool) -> Sequence[str]:
    """The tables that are needed of the log, by what the files beside it can tell."""
    if has_details:
        return tuple(dict.fromkeys((*CHOICE_TABLES, *ADDRESS_TABLES)))
    return CHOICE_TABLES if has_operands else LAUNCH_TABLES


class PartOperands(NamedTuple):
    """The operand tables of one part, or only some notes, of a `stream`. The part had `n_operands`
    before any filter. They are numbered from 0, and their columns index `names`."""

    stream: StreamOperands
    notes: Iterable[str] = ()
    tables: Tables | None = None
    n_operands: int = 0
    names: DetailNames | None = None
    is_last: bool = False


class StreamOperands:
    """Enters the launches of `groups` in the ledger, and chooses and describes their operands."""

    def __init__(
        self,
        groups: LoggedGroups,
        evidence: Sequence[str],
        selection: Selection,
        ledger: Ledger,
        names: DetailNames,
    ) -> None:
        self.groups = groups
        self.notes: dict[str, None] = {}
        self._wanted = Selection(OPERAND_TABLES, (), **selection.wanted)
        self._has_operands = "operands" in evidence
        self._has_details = self._has_operands and "operands" in selection.tables
        self._ledger, self._names, self._n_operands = ledger, names, 0

    def jobs(self, groups: Iterable[LaunchGroup]) -> Iterator[Job[PartOperands]]:
        """Any thread can do these. Give their results to `tables_of`, in order."""
        for group in groups:
            self._ledger.enter_dumps(group)
            launches = group.launches.values()
            notes = [note for it in launches if it.logged.has_functions for note in it.notes]
            yield partial(PartOperands, self, notes)
            if not self._has_operands:
                continue
            choice, arguments = OperandChoice(group), Arguments(group, {})
            for number, launch in group.launches.items():
                if self._has_details and self._wanted.keeps("launch", number):
                    launch.compiled.read_now()
            for rows in group.pieces():
                yield partial(self._of_part, group, rows, choice, arguments)
            # These are not evaluated until the parts before them are done.
            yield partial(PartOperands, self, (note for _, note in choice.notes))

    def last_job(self) -> PartOperands:
        return PartOperands(self, is_last=True)

    def _of_part(
        self, group: LaunchGroup, rows: Tables, choice: OperandChoice, arguments: Arguments
    ) -> PartOperands:
        part, names, notes = group.part(rows), DetailNames(), []
        listing, source, complete = choice.of(part)
        tables = dict(operand_tables(part, listing, source, complete))
        table = tables["operands"]
        if self._has_details and self._wanted.of(tables)["operands"].n_rows:
            meanings = Meanings(Operands(part, listing, complete, arguments), Origins(part))
            details = operand_details(meanings, table["elements"], names)
            tables["operands"] = with_columns(table, **details)
            notes = [note for _, note in meanings.origins.notes]
        return PartOperands(self, notes, self._wanted.of(tables), table.n_rows, names)

    def tables_of(self, part: PartOperands) -> Tables | None:
        """Takes a part's notes. Returns its tables, if any, with the numbers that their operands
        and names have in the whole stream."""
        self.notes |= dict.fromkeys(part.notes)
        if not (part.tables and part.names):
            return None
        tables = dict(part.tables)
        for name in ("operands", "operand_axes"):
            tables[name]["operand"][:] += self._n_operands
        self._n_operands += part.n_operands
        tables["operands"] = self._names.completed(tables["operands"], part.names)
        return tables
