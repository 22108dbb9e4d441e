"""What `check` finds, and the JSON form of every result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, NamedTuple, SupportsInt

from tilecodec._log.table import TraceTable
from tilecodec._printing import Printable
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


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def location_of(table: TraceTable, row: int) -> Location:
    return Location(table.names["file"][table["file"][row]], int(table["line"][row]))


def told(value: SupportsInt) -> int | None:
    """A table has -1 where a result has None."""
    return int(value) if int(value) >= 0 else None


def _public_fields(result: Any) -> Iterator[str]:
    return (item.name for item in fields(result) if not item.name.startswith("_"))


def _plain(value: Any) -> Any:
    if isinstance(value, OpId):
        return str(value)
    if isinstance(value, Location):
        return value._asdict()
    if is_dataclass(value):
        return {name: _plain(getattr(value, name)) for name in _public_fields(value)}
    return [_plain(item) for item in value] if isinstance(value, (list, tuple)) else value


def lazy_fields(result: Result) -> Iterator[tuple[str, Any]]:
    """The items of `to_dict`, with an iterator in place of each list."""
    for name in _public_fields(result):
        value = getattr(result, name)
        yield name, map(_plain, value) if isinstance(value, list) else _plain(value)


class Result:
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        plain: dict[str, Any] = _plain(self)
        return plain


def hazard_of(first_writes: bool, second_writes: bool) -> str:
    return "WAR" if not first_writes else "WAW" if second_writes else "RAW"


#: The start and the end on each axis.
Box = tuple[tuple[int, int], ...]


def box_text(box: Box) -> str:
    return f"[{', '.join(f'{start}:{end}' for start, end in box)}]"


@dataclass(frozen=True)
class Side(Result):
    """One of two operations that race. A field is None or empty where nothing at hand tells it.

    `text` is that of its source line, and `other_sources` are lines that may have made the access
    instead. It touches `box` of a tensor of that `shape`. A gather or a scatter picks its rows from
    data, and so `lists_whole_tensor`.
    """

    function: str | None
    text: str | None
    other_sources: tuple[str, ...]
    iteration: str | None
    shape: tuple[int, ...]
    box: Box
    lists_whole_tensor: bool


@dataclass(frozen=True)
class Overlap(Result):
    """Two operands that share memory, of operations that nothing orders; one of them writes.

    `shared` is in the first's tensor. It is exact if both have one base and shape, and neither
    picks rows by index (`is_one_view`). Otherwise it is a box around what they can share.
    `at_fault` is "kernel" or "runtime". `ran` is "in_order", "together" or "reversed", if the log
    has both executions.
    """

    stream: int
    launch: int
    task: int
    first: OpId
    second_task: int
    second: OpId
    hazard: str
    tensor: str
    shared: Box
    is_one_view: bool
    first_source: str | None
    second_source: str | None
    first_side: Side
    second_side: Side
    at_fault: str
    remedy: str
    ran: str | None = None
    _is_one_scatter: bool = False
    #: Whether it would be ordered if the task's other overlaps were.
    _is_implied: bool = False

    @property
    def depends_on_indices(self) -> bool:
        return self.first_side.lists_whole_tensor or self.second_side.lists_whole_tensor


_NO_SIDE = Side(None, None, (), None, (), (), False)


@dataclass(frozen=True)
class UnorderedPair(Result):
    """Two conflicting accesses to one cell that no path orders. `cause` is a key of CAUSES.

    `tensor`, `elements` and the function names are None where nothing at hand tells them.
    The last six fields are as in `Overlap`.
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
    first_source: str | None = None
    second_source: str | None = None
    first_side: Side = _NO_SIDE
    second_side: Side = _NO_SIDE
    at_fault: str = ""
    remedy: str = ""
    _is_one_scatter: bool = False


def group_key(pair: UnorderedPair) -> object:
    functions = pair.first_function, pair.second_function
    return pair.stream, pair.slot, pair.hazard, pair.cause, functions


@dataclass(frozen=True)
class Unknown(Result):
    """A task that could not be judged; with `task` -1, a part of a launch that has no number.

    If it is about pairs of operands, `first` and `second` are one of `count` such pairs.
    `running` are the operations that cores still had when the log ended.
    """

    stream: int
    launch: int
    task: int
    reason: str
    message: str
    remedy: str
    first: OpId | None = None
    second: OpId | None = None
    count: int = 1
    running: tuple[OpId, ...] = ()


@dataclass(frozen=True)
class Remark(Result):
    """A fault or a note. It stands for `count` like it in one task and slot; -1 means "none".

    One about an operation has that `op`, and its `source` line if that is known. If it never
    finished, it has its `core`, its `leaf` and all that is `waiting` on it in its task. One about
    logged errors has their `code`.
    """

    stream: int
    launch: int
    task: int
    slot: int
    cell: int
    kind: str
    message: str
    count: int = 1
    at: Location | None = None
    op: OpId | None = None
    source: str | None = None
    remedy: str | None = None
    code: str | None = None
    core: int | None = None
    leaf: int | None = None
    waiting: tuple[OpId, ...] = ()
    #: Remarks of one kind and source line are summed up together only if this is equal too.
    _subject: str = ""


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
class CheckResult(Result, Printable):
    _wording = "check"

    unordered: list[UnorderedPair] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)
    faults: list[Remark] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    streams: list[str] = field(default_factory=list)
    overlaps: list[Overlap] = field(default_factory=list)
    #: What names the run on a command line.
    _arguments: Sequence[str] = field(default=("PATH",), compare=False)
    #: Races that are no longer listed as such, and that a new baseline must have all the same.
    _set_aside: Sequence[tuple[str, str, str, str]] = field(default=(), compare=False)

    def __repr__(self) -> str:
        names = ("overlaps", "unordered", "unknown", "faults", "notes")
        counts = ", ".join(f"{len(getattr(self, name))} {name}" for name in names)
        return f"<CheckResult {counts}>"

    @property
    def status(self) -> int:
        """The command's exit status: 1 for findings, else 3 for unknowns, else 0."""
        return 1 if self.overlaps or self.unordered or self.faults else 3 if self.unknown else 0

    def groups(self) -> list[list[UnorderedPair]]:
        """The pairs that have one cause, one slot and the same two functions."""
        groups: dict[object, list[UnorderedPair]] = {}
        for pair in self.unordered:
            groups.setdefault(group_key(pair), []).append(pair)
        return list(groups.values())
