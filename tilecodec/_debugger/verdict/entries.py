"""The entries of a check: races, unknowns, faults and notes."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field

from tilecodec._run.compiled.kernel_source import Excerpt
from tilecodec._trace.results import INTERNAL, Location, Result
from tilecodec.words import OpId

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


HAZARDS = {"WAR": "write after read", "RAW": "read after write", "WAW": "write after write"}
REPORT_IT = "Report it to PyPTO's developers, with the log and the output folder."

#: The kinds of fault and note whose `box` is one that nothing wrote.
UNWRITTEN_KINDS = ("unwritten_read", "partly_written")


def hazard_of(first_writes: bool, second_writes: bool) -> str:
    return "WAR" if not first_writes else "WAW" if second_writes else "RAW"


#: The start and the end on each axis.
Box = tuple[tuple[int, int], ...]


def box_text(box: Box) -> str:
    return f"[{', '.join(f'{start}:{end}' for start, end in box)}]"


def unnamed_tensor(shape: tuple[int, ...]) -> str:
    return f"a {list(shape)} tensor"


@dataclass(frozen=True)
class Side(Result):
    """One of two operations that race. A field is None or empty where nothing at hand tells it.

    `text` is that of its source line, and `other_sources` are lines that may have made the access
    instead. It touches `box` of a tensor of that `shape`. A gather or a scatter picks its rows from
    data, and so `lists_whole_tensor`. If the source file `is_edited` since the run, `text` may be
    another line's.
    """

    function: str | None
    text: str | None
    other_sources: tuple[str, ...]
    iteration: str | None
    shape: tuple[int, ...]
    box: Box
    lists_whole_tensor: bool
    dtype: str | None = None
    is_edited: bool = False
    excerpt: Excerpt = field(default=(), repr=False, metadata=INTERNAL)
    #: Where the log begins its function instance.
    at: Location | None = field(default=None, repr=False, metadata=INTERNAL)


_NO_SIDE = Side(None, None, (), None, (), (), False)


@dataclass(frozen=True)
class Race(Result):
    """Two operations that nothing orders, of which one writes what the other touches.

    `at_fault` is "kernel", "runtime", or "both" where PyPTO promises an order and does not keep it.
    """

    stream: int
    launch: int
    task: int
    _: KW_ONLY
    first: OpId
    second_task: int
    second: OpId
    hazard: str
    tensor: str | None
    first_source: str | None = None
    second_source: str | None = None
    first_side: Side = _NO_SIDE
    second_side: Side = _NO_SIDE
    at_fault: str = ""
    remedy: str = ""
    #: Races on one tensor with the same `fix` are one bug.
    fix: tuple[str, ...] = field(default=(), repr=False, metadata=INTERNAL)
    #: What its tensor is called without program.json.
    plain_tensor: str = field(default="", repr=False, metadata=INTERNAL)
    is_one_scatter: bool = field(default=False, repr=False, metadata=INTERNAL)
    #: Whether it would be ordered if the task's other races were.
    is_implied: bool = field(default=False, repr=False, metadata=INTERNAL)

    @property
    def depends_on_indices(self) -> bool:
        return self.first_side.lists_whole_tensor or self.second_side.lists_whole_tensor


@dataclass(frozen=True, kw_only=True)
class Overlap(Race):
    """A race between two operands that share memory.

    `shared` is in the first's tensor. It is exact if both have one base and shape, and neither
    picks rows by index (`is_one_view`). Otherwise it is a box around what they can share. `ran` is
    "in_order", "together" or "reversed", if the log has both executions; unless they
    `ran_on_device`, that is only the host's emulation. Where there are too many to list, it is the
    example of `count` pairs of operands.
    """

    tensor: str
    shared: Box
    is_one_view: bool
    ran: str | None = None
    ran_on_device: bool = False
    count: int = 1


@dataclass(frozen=True, kw_only=True)
class UnorderedPair(Race):
    """A race between two accesses to one cell. `cause` is a key of CAUSES.

    `tensor`, `elements` and the function names are None where nothing at hand tells them.
    """

    slot: int
    tag: int
    cell: int
    cause: str
    elements: str | None
    first_function: str | None
    second_function: str | None
    first_is_hub: bool
    second_is_hub: bool
    first_at: Location
    second_at: Location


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
    logged errors has their `code`. One about memory has the `tensor`, the operand as its `side`,
    and the `box` that is at fault; where nothing wrote that, the rest was `written_by` these lines.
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
    tensor: str | None = None
    box: Box = ()
    side: Side | None = None
    written_by: tuple[str, ...] = ()
    is_write: bool = field(default=False, repr=False, metadata=INTERNAL)
    #: Remarks of one kind and source line are summed up together only if this is equal too.
    subject: str = field(default="", repr=False, metadata=INTERNAL)
