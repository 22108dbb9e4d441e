"""What a check has found and covered, apart from its wording."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tilecodec._debugger.verdict.baseline_entries import Named
from tilecodec._debugger.verdict.calls import KernelCall
from tilecodec._debugger.verdict.entries import Overlap, Race, Remark, Unknown, UnorderedPair
from tilecodec._debugger.verdict.findings import findings_of, remark_groups
from tilecodec._text import plural
from tilecodec._trace.results import INTERNAL, Result


@dataclass(frozen=True)
class TaskId(Result):
    stream: int
    launch: int
    task: int


@dataclass
class Coverage(Result):
    """`tasks` were judged by their `accesses` to cells, or by the addresses of their `operands`, or
    both. `not_covered` says in words what was left unjudged."""

    launches: int = 0
    tasks: int = 0
    tasks_from_dyn_topo: int = 0
    accesses: int = 0
    full_cover_snapshots: int = 0
    not_covered: tuple[str, ...] = ()
    operands: int = 0
    tasks_by_address: int = 0
    #: Of those, the ones that had addresses in workspace, and the ones that had sizes too.
    tasks_with_workspace: int = 0
    tasks_with_sizes: int = 0
    tasks_without_operands: list[TaskId] = field(default_factory=list)
    #: Launches from the control-flow cache whose stitching the input has.
    replayed_launches: int = 0


@dataclass(repr=False)
class Contents:
    """The fields of a `CheckResult`."""

    unordered: list[UnorderedPair] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)
    faults: list[Remark] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    streams: list[str] = field(default_factory=list)
    overlaps: list[Overlap] = field(default_factory=list)
    calls: list[KernelCall] = field(default_factory=list)
    #: Of each stream.
    first_files: Sequence[str] = field(default=(), compare=False, metadata=INTERNAL)
    #: What names the run on a command line.
    arguments: Sequence[str] = field(default=("PATH",), compare=False, metadata=INTERNAL)
    #: Findings that are no longer listed as such, and that a new baseline must have all the same.
    set_aside: Sequence[Named] = field(default=(), compare=False, metadata=INTERNAL)

    @property
    def races(self) -> list[Race]:
        """The overlaps, and then the unordered pairs."""
        return [*self.overlaps, *self.unordered]

    @property
    def status(self) -> int:
        """The command's exit status: 1 for findings, else 3 for unknowns, else 0."""
        return 1 if self.overlaps or self.unordered or self.faults else 3 if self.unknown else 0

    @property
    def verdict(self) -> str:
        """The first line of its text."""
        if self.status == 0:
            new = "new " * any(note.kind == "accepted" for note in self.notes)
            operands = plural(self.coverage.operands, "operand")
            return f"No {new}race and no {new}fault was found in {operands}."
        races = plural(len(findings_of(self.races)), "race")
        faults = plural(len(remark_groups(self.faults)), "fault")
        return f"{races}, {faults}, {len(self.unknown):,} unknown."
