"""What `check` finds, and the JSON form of every result."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, NamedTuple

from tilecodec._log.table import TraceTable
from tilecodec._words import OpId

CAUSES = {
    "reads_not_recorded": (
        "The read was looked up but never filled in, so the later write could not find it. "
        "The runtime skips those fills when the table's read capacity is 0."
    ),
    "lookup_skipped": (
        "The later operation was filled in without a look-up. "
        "The runtime does not look a slot up until some function has written it in this task."
    ),
    "stale_tag": "The later operation's look-up found another tag in the cell, and made no edge.",
    "edge_absent": "The later operation looked the cell up, but got no edge from the earlier one.",
    "write_not_recorded": (
        "The earlier write was looked up but never filled in, so nothing later could find it."
    ),
}

NOT_COVERED = (
    "full-cover tables, whose accesses PyPTO does not log",
    "slots that share memory",
    "tasks of a parallel loop, which can run at the same time",
    "accesses for which the runtime logged neither a look-up nor a fill",
)


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def location_of(table: TraceTable, row: int) -> Location:
    return Location(table.names["file"][table["file"][row]], int(table["line"][row]))


def _plain(value: Any) -> Any:
    if isinstance(value, OpId):
        return str(value)
    if isinstance(value, Location):
        return value._asdict()
    if is_dataclass(value):
        return {item.name: _plain(getattr(value, item.name)) for item in fields(value)}
    return [_plain(item) for item in value] if isinstance(value, (list, tuple)) else value


class Result:
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        plain: dict[str, Any] = _plain(self)
        return plain


@dataclass(frozen=True)
class UnorderedPair(Result):
    """Two conflicting accesses to one cell that no path orders. `cause` is a key of CAUSES.

    `tensor`, `elements` and the function names are None where nothing at hand tells them.
    """

    stream: int
    launch: int
    task: int
    slot: int
    tag: int
    cell: int
    hazard: str
    first: OpId
    second: OpId
    cause: str
    tensor: str | None
    elements: str | None
    first_function: str | None
    second_function: str | None
    first_is_hub: bool
    second_is_hub: bool
    first_at: Location
    second_at: Location


def group_key(pair: UnorderedPair) -> object:
    functions = pair.first_function, pair.second_function
    return pair.stream, pair.slot, pair.hazard, pair.cause, functions


@dataclass(frozen=True)
class Unknown(Result):
    """A task that could not be judged; with `task` -1, a part of a launch that has no number."""

    stream: int
    launch: int
    task: int
    reason: str
    message: str
    remedy: str


@dataclass(frozen=True)
class Remark(Result):
    """A fault or a note. It stands for `count` like it in one task and slot; -1 means "none"."""

    stream: int
    launch: int
    task: int
    slot: int
    cell: int
    kind: str
    message: str
    count: int = 1
    at: Location | None = None


@dataclass
class Coverage(Result):
    launches: int = 0
    tasks: int = 0
    tasks_from_dyn_topo: int = 0
    accesses: int = 0
    full_cover_snapshots: int = 0
    not_covered: tuple[str, ...] = NOT_COVERED


@dataclass(repr=False)
class CheckResult(Result):
    unordered: list[UnorderedPair] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)
    faults: list[Remark] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    streams: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        names = ("unordered", "unknown", "faults", "notes")
        counts = ", ".join(f"{len(getattr(self, name))} {name}" for name in names)
        return f"<CheckResult {counts}>"

    @property
    def status(self) -> int:
        """The command's exit status: 1 for findings, else 3 for unknowns, else 0."""
        return 1 if self.unordered or self.faults else 3 if self.unknown else 0

    def groups(self) -> list[list[UnorderedPair]]:
        """The pairs that have one cause, one slot and the same two functions."""
        groups: dict[object, list[UnorderedPair]] = {}
        for pair in self.unordered:
            groups.setdefault(group_key(pair), []).append(pair)
        return list(groups.values())
