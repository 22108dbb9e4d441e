"""The parts of a program. A field that only an image has is None from a text, and plays no part
in comparisons."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from tilecodec._data_types import DataType
from tilecodec.programs._deferred import Deferrable
from tilecodec.tables._desc import TableDesc
from tilecodec.tables._flat import FlatTable
from tilecodec.tables._table import Table

CORE_TYPES = {
    0: "AIV",
    1: "AIC",
    2: "MIX",
    3: "AICPU",
    4: "HUB",
    5: "GMATOMIC",
    6: "HUB_MIX",
    20: "INVALID",
}
HUB_CORE_TYPES = (4, 6)
NO_SLOT = 2**64 - 1


@dataclass(frozen=True, slots=True)
class Expr:
    """Entry `index` of a function instance's expression table, known only at run time."""

    index: int

    def __str__(self) -> str:
        return f"?{self.index}"


Sym = int | Expr


class Operand(NamedTuple):
    """A view, with the number `tensor`, of the function's raw tensor with the number `raw`."""

    tensor: int
    raw: int


class OperandPositions(NamedTuple):
    """Where an operand's `offset`, `shape`, `raw_shape` and `valid_shape` each start in its
    operation's attributes. In release 0.2 the image does not tell the last."""

    offset: int
    shape: int
    raw_shape: int
    valid_shape: int | None = None


@dataclass
class Symbol:
    """A `name` that the program's expressions use.

    PyPTO prints the next name onto one whose length is a multiple of 8. `overrun` is what it
    printed there instead, in the rare case that this rule does not give it.
    """

    name: str
    overrun: str | None = field(default=None, repr=False)


@dataclass
class SlotUpdate:
    """How the slot `slot_index` is tracked. `desc` is the layout of its cell table. `table_words`
    is 0 unless the program embeds that table.

    `output_stitch` (release 9.1), `stitch_mask` and `is_partial` (9.2) are the compiler's flags for
    stitching it, as the text prints them.
    """

    slot_index: int = 0
    desc: TableDesc | None = None
    table_words: int = 0
    output_stitch: bool = False
    stitch_mask: int = 0
    is_partial: bool = False
    _load_table: Callable[[], Table | FlatTable] | None = field(
        default=None, compare=False, repr=False
    )

    def __getstate__(self) -> dict[str, Any]:
        # An open file cannot travel.
        return {**vars(self), "table": self.table, "_load_table": None}

    @cached_property
    def table(self) -> Table | FlatTable | None:
        """The embedded table of an image, read on first use."""
        return self._load_table() if self._load_table else None


@dataclass
class RawTensor:
    """A buffer of a function, with a `shape` and a `dtype`. An extent that is known only at run
    time is None; from an image, `symbolic_shape` has its expression.

    It has `mem` bytes, at `offset` in the function's workspace. From a text, both are known only
    modulo 2**32. `role` and `location` are a kind and a number: "incast", "outcast", or for a
    location also "off". `link` is the incast whose memory it reuses, or -1.
    """

    shape: list[int | None]
    dtype: DataType
    mem: int = 0
    offset: int = 0
    link: int = -1
    role: tuple[str, int] | None = None
    location: tuple[str, int] = ("off", 0)
    symbolic_shape: list[Sym] | None = field(default=None, compare=False, repr=False)


@dataclass
class Use:
    """The box that the operation `op` touches in an incast or an outcast: `shape` elements from
    `offset` on.

    Those start at `offset_index` and `shape_index` in the operation's attributes, and are of its
    operand `operand_index`. `is_read` marks a read. `is_atomic` is the image's mark for a write
    that may be atomic. `printed_offset` and `printed_shape` hold what release 9.2 wrongly prints in
    place of the box.
    """

    op: int
    offset_index: int
    shape_index: int
    offset: list[Sym]
    shape: list[Sym]
    is_read: bool = False
    operand_index: int = 0
    printed_offset: list[Sym] | None = field(default=None, repr=False)
    printed_shape: list[Sym] | None = field(default=None, repr=False)
    is_atomic: bool | None = field(default=None, compare=False, repr=False)


@dataclass
class Cast(Deferrable):
    """What an incast and an outcast have in common."""

    tensor: Operand
    """Which of the function's tensors it is."""
    slots: list[int]
    """The slots that it is read from or written to."""
    desc: TableDesc
    """How it is cut into cells."""
    uses: list[Use] = field(default_factory=list)
    """The accesses that are tracked cell by cell."""
    full_cover_uses: list[Use] = field(default_factory=list)
    """The accesses that cover the whole tensor."""
    all_ops: list[int] = field(default_factory=list)
    """Every operation that touches it."""
    static_table_size: int = 0
    """In release 0.2, the entries of the table that the compiler filled."""


@dataclass
class Incast(Cast):
    """An input of a function."""


@dataclass
class Outcast(Cast):
    """An output of a function."""

    full_update_table_size: int = 0
    """The entries of `full_update_table`."""
    hub_op: int = -1
    """The hub that waits for all of the `full_cover_uses`, or -1."""
    full_update_table: FlatTable | None = field(default=None, compare=False, repr=False)
    """From an image: the flat table of which operation writes each cell."""


@dataclass
class Operation:
    """A call of a `leaf`, which reads `inputs` and writes `outputs`.

    `attributes` is its argument list, which the text calls `#coa`. `positions` locate the boxes of
    its inputs, and then of its outputs, in that list. `opmagic` names it in program.json.

    Within its function, it waits for `pred_count` operations, and its `successors` wait for it.
    `out_succ_index` says where in those each group starts that is released together. `stitch_index`
    numbers its list of successors in other functions from 1, or is 0.
    """

    outputs: list[Operand]
    inputs: list[Operand]
    attributes: list[Sym]
    pred_count: int = 0
    successors: list[int] = field(default_factory=list)
    out_succ_index: list[int] = field(default_factory=list)
    stitch_index: int = 0
    leaf: int | None = field(default=None, compare=False, repr=False)
    positions: list[OperandPositions] | None = field(default=None, compare=False, repr=False)
    opmagic: int | None = field(default=None, compare=False, repr=False)


@dataclass(repr=False)
class Function(Deferrable):
    """One loop body of a kernel, as a graph of `operations`. PyPTO calls it a root function.

    `name` is PyPTO's, and `hash` is its number in dyn_topo.txt. `raw_tensors` are its buffers.
    `incasts` are its inputs and `outcasts` its outputs, and it writes parts of the
    `assemble_slots`. It takes `mem` bytes of workspace for itself, and `mem_out` for its outputs.

    From release 9.2 on, `stitch_incasts` and `stitch_outcasts` list the (slot, cast) pairs that are
    looked up in cell tables, and `update_incasts` and `update_outcasts` those that are filled in.

    `hub_op_count`, `zero_pred`, `zero_pred_aiv`, `zero_pred_aic` and `zero_pred_aicpu` count its
    hubs and its operations that wait for none: in all, and for each kind of core.
    """

    name: str
    mem: int = 0
    mem_out: int = 0
    raw_tensors: list[RawTensor] = field(default_factory=list)
    incasts: list[Incast] = field(default_factory=list)
    outcasts: list[Outcast] = field(default_factory=list)
    assemble_slots: list[int] = field(default_factory=list)
    update_outcasts: list[tuple[int, int]] = field(default_factory=list)
    stitch_incasts: list[tuple[int, int]] = field(default_factory=list)
    update_incasts: list[tuple[int, int]] = field(default_factory=list)
    stitch_outcasts: list[tuple[int, int]] = field(default_factory=list)
    hub_op_count: int = 0
    zero_pred: int = 0
    zero_pred_aiv: int = 0
    zero_pred_aic: int = 0
    zero_pred_aicpu: int = 0
    operations: list[Operation] = field(default_factory=list)
    hash: int | None = field(default=None, compare=False, repr=False)

    @property
    def slots_read(self) -> list[int]:
        """The slots of its incasts, ascending."""
        return sorted({slot for cast in self.incasts for slot in cast.slots})

    @property
    def slots_written(self) -> list[int]:
        """The slots of its outcasts, ascending."""
        return sorted({slot for cast in self.outcasts for slot in cast.slots})

    @property
    def atomic_writes(self) -> set[tuple[int, int]]:
        """Each operation with a raw tensor that it writes atomically. Only a 9.x image tells."""
        uses = ((cast, use) for cast in self.outcasts for use in cast.uses + cast.full_cover_uses)
        return {(use.op, cast.tensor.raw) for cast, use in uses if use.is_atomic}

    def __repr__(self) -> str:
        return f"<Function {self.name!r}, {len(self.operations)} operations>"


@dataclass
class Leaf:
    """The compiled code that an operation runs on a core of `core_type`. `hash` names it in logs
    and in program.json.

    An image also has its `subgraph` and `wrap_id` numbers, and its `aicpu_code` if it runs on the
    AI CPU.
    """

    core_type: int
    hash: int
    subgraph: int | None = field(default=None, compare=False, repr=False)
    wrap_id: int | None = field(default=None, compare=False, repr=False)
    aicpu_code: bytes | None = field(default=None, compare=False, repr=False)

    @property
    def is_hub(self) -> bool:
        """Whether it does no work, and only joins edges."""
        return self.core_type in HUB_CORE_TYPES


@dataclass
class ImageInfo:
    """What only an image's header tells: the `chip` that it is for, the program's `hash`, and the
    bytes of its `workspace`.

    The workspace is the tensor budget, plus `spill` for the cores' buffers, plus `debug`. The
    tensor budget is `inner` + `exclusive` + max(`static_outcast`, `dynamic_outcast`) *
    `n_outcasts`, rounded up to 32 KiB, times `parallelism`. The metadata budget is `general` +
    `dynamic_tables` + `stitch_pool`.
    """

    chip: int
    hash: int
    workspace: int
    inner: int
    exclusive: int
    static_outcast: int
    dynamic_outcast: int
    n_outcasts: int
    parallelism: int
    general: int
    dynamic_tables: int
    stitch_pool: int
    spill: int
    debug: int


@dataclass(repr=False)
class Contents:
    """The fields of a `Program`."""

    dialect: str = "9.2"
    """The release whose text it has: "0.2", "mid", "9.1", "9.2", "9.1-beta.3", "9.2-beta.1" or
    "9.2-beta.2". A line that the release lacks is not rendered."""
    tensor_mem_budget: int = 0
    """Bytes of workspace for tensors. `ImageInfo` has the terms of the sum."""
    metadata_mem_budget: int = 0
    """Bytes for the runtime's own data."""
    device_sch_mode: int = 0
    """0 by default. Bit 0 favours reuse of the L2 cache, and bit 1 spreads operations fairly over
    the cores."""
    stitch_function_num_initial: int = 0
    """In release 0.2, the limit on function instances in a launch's first task."""
    stitch_function_num_step: int = 0
    """In release 0.2, how much that limit grows with each task."""
    stitch_max_function_num: int = 0
    """The limit on function instances in a task."""
    runtime_outcast_pool_size: int = 0
    """How many outcast records the runtime has room for."""
    memory_driven_workspace: int = 0
    """1 if the size of tasks follows from a limit on workspace. From release 9.2 on."""
    stitch_function_size: int = 0
    """The limit on operations in a task."""
    symbols: list[Symbol] = field(default_factory=list)
    """The names that its expressions use."""
    input_slots: list[int] = field(default_factory=list)
    """The slot of each input. A kernel written in Python lists all its arguments here."""
    output_slots: list[int] = field(default_factory=list)
    """The slot of each output."""
    assemble_slots: list[int] = field(default_factory=list)
    """The slots that are written in parts."""
    inplace_slots: list[int | None] = field(default_factory=list)
    """For each output, the slot of the input whose memory it shares, or None."""
    slot_updates: list[SlotUpdate] = field(default_factory=list)
    """For each slot, how it is tracked."""
    scalar_symbols: list[int] = field(default_factory=list)
    """The symbol of each scalar argument."""
    expr_count: int = 0
    """The length of the longest expression table of any function."""
    expr_code: bytes = b""
    """Machine code for expressions."""
    host_code: bytes = b""
    """The machine code of the kernel's loops and conditions, for the host."""
    device_code: bytes = b""
    """The same for the device."""
    functions: list[Function] = field(default_factory=list)
    """By key."""
    leaves: list[Leaf] = field(default_factory=list)
    """By number. Leaf 0 is never printed."""
    code_addresses: dict[str, int] = field(default_factory=dict, compare=False)
    """Where PyPTO held each section of code, if that is known."""
    image: ImageInfo | None = field(default=None, compare=False)
    """The header of the image that it was read from, or None."""
