"""The operand tables of one stream, where the files beside its log have a say in them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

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
from tilecodec._trace.table import TraceTable, with_columns


def evidence_for(has_operands: bool, has_details: bool) -> Sequence[str]:
    """The tables that are needed of the log, by what the files beside it can tell."""
    if has_details:
        return tuple(dict.fromkeys((*CHOICE_TABLES, *ADDRESS_TABLES)))
    return CHOICE_TABLES if has_operands else LAUNCH_TABLES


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

    def of(self, groups: Iterable[LaunchGroup]) -> Iterator[Tables]:
        for group in groups:
            self._ledger.enter_dumps(group)
            for launch in group.launches.values():
                self.notes |= dict.fromkeys(launch.notes if launch.logged.has_functions else ())
            if self._has_operands:
                yield from self._of_group(group)

    def _of_group(self, group: LaunchGroup) -> Iterator[Tables]:
        choice, arguments = OperandChoice(group), Arguments(group, {})
        for part in group.parts():
            listing, source, complete = choice.of(part)
            tables = dict(operand_tables(part, listing, source, complete, self._n_operands))
            self._n_operands += tables["operands"].n_rows
            if self._has_details and self._wanted.of(tables)["operands"].n_rows:
                operands = Operands(part, listing, complete, arguments)
                tables["operands"] = self._described(tables["operands"], operands)
            tables["operands"] = self._names.completed(tables["operands"])
            yield self._wanted.of(tables)
        self.notes |= dict.fromkeys(note for _, note in choice.notes)

    def _described(self, table: TraceTable, operands: Operands) -> TraceTable:
        origins = Origins(operands.part)
        details = operand_details(Meanings(operands, origins), table["elements"], self._names)
        self.notes |= dict.fromkeys(note for _, note in origins.notes)
        return with_columns(table, **details)
