"""The entries of a check: races, unknowns, faults and notes."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field

from tilecodec._run.compiled.kernel_source import Excerpt
from tilecodec._trace.results import INTERNAL, Location, Result
from tilecodec.words import OpId

CAUSES = {
    "reads_not_recorded": (
        "The runtime does not record reads of this tensor, so the later write does not wait for "
        "them. The compiler gave its cell table no room for reads."
    ),
    "lookup_skipped": (
        "The runtime did not look for what the later operation must wait for. "
        "It starts to look only once some function of the task has written the tensor."
    ),
    "stale_tag": (
        "The runtime took the earlier access for one of another task or allocation, because the "
        "cell had another tag. So the later operation does not wait for it."
    ),
    "edge_absent": "The runtime looked at the cell, but did not make the later operation wait.",
    "write_not_recorded": (
        "The runtime did not record the earlier write, so nothing later waits for it."
    ),
}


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
    """One of two operations that race. A field is None or empty where nothing tells it.

    It is of that `function` and `iteration`. `text` is that of its source line, and `other_sources`
    are lines that may have made the access instead. If the source file `is_edited` since the run,
    `text` may be another line's.

    It touches `box`, a start and an end for each axis, of a tensor of that `shape` and `dtype`.
    `meaning` says how far that holds. An "exact" operand touches all of the box. One that is
    "by_data" or "hidden" touches some part of it, which depends on the data or which the compiler
    did not log. "none" is no access, "shared" is in memory that ranks share, and "unproven" is
    known only from the log. `lists_whole_tensor` is true for "by_data".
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
    meaning: str | None = None
    excerpt: Excerpt = field(default=(), repr=False, metadata=INTERNAL)
    #: Where the log begins its function instance.
    at: Location | None = field(default=None, repr=False, metadata=INTERNAL)


_NO_SIDE = Side(None, None, (), None, (), (), False)


@dataclass(frozen=True)
class Race(Result):
    """Two operations that nothing orders, of which one writes what the other touches in `tensor`.

    `first` is the one that the kernel means to run first, and `second` is in `second_task`.
    `first_source` and `second_source` are their lines, as "file:line"; `first_side` and
    `second_side` tell more. `hazard` is "WAR" (write after read), "RAW" or "WAW".

    `remedy` says what to change. `at_fault` is "kernel", "runtime", or "both" where PyPTO promises
    an order and does not keep it.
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
    #: Races on one tensor with the same `fix` are one finding.
    fix: tuple[str, ...] = field(default=(), repr=False, metadata=INTERNAL)
    #: What its tensor is called without program.json.
    plain_tensor: str = field(default="", repr=False, metadata=INTERNAL)
    is_one_scatter: bool = field(default=False, repr=False, metadata=INTERNAL)
    #: Whether it would be ordered if the task's other races were.
    is_implied: bool = field(default=False, repr=False, metadata=INTERNAL)

    @property
    def depends_on_indices(self) -> bool:
        """Whether the data decide where a side is, so that it races only for some data."""
        return self.first_side.lists_whole_tensor or self.second_side.lists_whole_tensor


@dataclass(frozen=True, kw_only=True)
class Overlap(Race):
    """A race between two operands that share memory.

    `shared` is a box in the first's `tensor`. It is exact if both have one address and shape, and
    neither picks rows by index (`is_one_view`). Otherwise it is a box around what they can share.

    `ran` is "in_order", "together" or "reversed", if the log has both executions. Unless they
    `ran_on_device`, that is only the host's emulation, and says nothing.

    `count` is 1, unless there were too many to list. It then says how many pairs of operands
    this one stands for.
    """

    tensor: str
    shared: Box
    is_one_view: bool
    ran: str | None = None
    ran_on_device: bool = False
    count: int = 1


@dataclass(frozen=True, kw_only=True)
class UnorderedPair(Race):
    """A race between two accesses to one `cell` of a `slot`, under one `tag`. It shows why the
    runtime made no edge.

    `cause` is "reads_not_recorded", "write_not_recorded", "lookup_skipped", "stale_tag" or
    "edge_absent". `elements` are those of the cell, or None if that is not known.

    `first_function` and `second_function` name the two functions, `first_is_hub` and
    `second_is_hub` mark an operation that does no work, and `first_at` and `second_at` are their
    lines in the log.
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
    """Something that could not be judged. `reason` is a keyword, `message` says it in words, and
    `remedy` says what would settle it. `launch` and `task` are -1 if it is about no single one.

    If it is about pairs of operands, `first` and `second` are one of `count` such pairs. In a
    parallel loop with too many to list, there can be more. `running` are the operations that cores
    still had when the log ended.

    If the kernel itself causes it, `source` is the line, as "file:line", and `tensor` is what that
    touches, if it has a name. A baseline can accept only such an unknown.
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
    source: str | None = None
    tensor: str | None = None
    #: The operand at `source`.
    side: Side | None = field(default=None, repr=False, metadata=INTERNAL)


@dataclass(frozen=True)
class Remark(Result):
    """A fault or a note of some `kind`, with a `message` and perhaps a `remedy`. It stands for
    `count` like it in one task and `slot`. That and `cell` are -1 if it is about none, and `at` is
    its line in the log.

    One about an operation has that `op`, and its `source` line if that is known. If it never
    finished, it has its `core`, its `leaf` and all that is `waiting` on it in its task. One about
    logged errors has their `code`, and the lowest `core` that failed.

    One about memory has the `tensor`, the operand as its `side`, and the `box` that is at fault.
    Where nothing wrote that box, the rest was `written_by` these lines. Each such box is a remark
    of its own.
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
    #: Faults of one kind with the same `fix` are one finding, whatever their lines and tensors.
    fix: tuple[str, ...] = field(default=(), repr=False, metadata=INTERNAL)
    #: Whether its tensor had no address. The launch then broke, so no baseline can accept it.
    is_unassigned: bool = field(default=False, repr=False, metadata=INTERNAL)
