"""What a check has found and covered, apart from its wording."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tilecodec._debugger.verdict.baseline_entries import Named
from tilecodec._debugger.verdict.calls import KernelCall
from tilecodec._debugger.verdict.entries import Overlap, Race, Remark, Unknown, UnorderedPair
from tilecodec._debugger.verdict.findings import findings_of, remark_groups
from tilecodec._debugger.verdict.kinds import ACCEPTED
from tilecodec._text import plural
from tilecodec._trace.results import INTERNAL, Result


@dataclass(frozen=True)
class TaskId(Result):
    """Names a `task` of a `launch` in a `stream`."""

    stream: int
    launch: int
    task: int


@dataclass
class Coverage(Result):
    """How much of a run was checked. `not_covered` says in words what was not."""

    launches: int = 0
    """The launches in the run."""
    tasks: int = 0
    """The tasks that were judged in any way."""
    tasks_from_dyn_topo: int = 0
    """The judged tasks whose edges came from dyn_topo.txt."""
    accesses: int = 0
    """The look-ups and fills of the judged tasks."""
    full_cover_snapshots: int = 0
    """Snapshots of cell tables for which PyPTO logs no accesses."""
    not_covered: tuple[str, ...] = ()
    operands: int = 0
    """The operands of the tasks that were judged."""
    tasks_by_address: int = 0
    """The tasks that were judged by their operands."""
    tasks_with_workspace: int = 0
    """Of those, the ones whose addresses in workspace were known."""
    tasks_with_sizes: int = 0
    """Of those, the ones whose tensors' sizes were known too."""
    tasks_without_operands: list[TaskId] = field(default_factory=list)
    """The tasks that were not judged by their operands."""
    replayed_launches: int = 0
    """Launches from the control-flow cache whose stitching on the host was judged."""
    operands_by_data: int = 0
    """Of the operands, those whose place depends on the data, as in a gather or a scatter."""
    operands_hidden: int = 0
    """Of the operands, those whose place the compiler did not log, as behind a reshape."""


@dataclass(repr=False)
class Contents:
    """The fields of a `CheckResult`."""

    unordered: list[UnorderedPair] = field(default_factory=list)
    """Races that the cell tables show."""
    unknown: list[Unknown] = field(default_factory=list)
    """What could not be judged."""
    faults: list[Remark] = field(default_factory=list)
    """Reads of unwritten memory, accesses out of bounds, hangs and errors."""
    notes: list[Remark] = field(default_factory=list)
    """What is worth knowing, and does not change the status."""
    coverage: Coverage = field(default_factory=Coverage)
    """How much was checked."""
    streams: list[str] = field(default_factory=list)
    """The name of each stream. An entry's `stream` indexes it."""
    overlaps: list[Overlap] = field(default_factory=list)
    """Races that the operands show."""
    calls: list[KernelCall] = field(default_factory=list)
    """The kernel of each launch that has an entry."""
    #: The first file of each stream.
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
        """The first line of the result's text."""
        if self.status == 0:
            new = "new " * any(note.kind == ACCEPTED.name for note in self.notes)
            operands = f"{self.coverage.operands:,} reads and writes"
            verdict = f"No {new}race and no {new}fault was found in {operands}."
            if count := self.coverage.operands_by_data:
                verdict += f" For {count:,} of them, the place depends on the data."
            return verdict
        races = plural(len(findings_of(self.races)), "race")
        faults = plural(len(remark_groups(self.faults)), "fault")
        return f"{races}, {faults}, {len(self.unknown):,} unknown."
