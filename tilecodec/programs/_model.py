"""The parts of a program. A field that only an image has is None from a text, and plays no part
in comparisons."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from tilecodec._data_types import DataType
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
    tensor: int
    raw: int


class OperandPositions(NamedTuple):
    """Where in its operation's attributes each list of an operand starts. In release 0.2 the image
    does not say where the valid shape is."""

    offset: int
    shape: int
    raw_shape: int
    valid_shape: int | None = None


@dataclass
class Symbol:
    """PyPTO prints the next name onto one whose length is a multiple of 8. `overrun` is what it
    printed there instead, in the rare case that this rule does not give it."""

    name: str
    overrun: str | None = field(default=None, repr=False)


@dataclass
class SlotUpdate:
    """How a slot is tracked. `table_words` is 0 unless the program embeds its table."""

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
    """A buffer. A symbolic dimension is None. `mem` and `offset` are bytes, and from a text are
    known only modulo 2**32. `role` and `location` are a kind and a number."""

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
    """The region that one operation accesses. `printed_offset` and `printed_shape` hold what
    release 9.2 wrongly prints in its place."""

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
class Cast:
    """What an incast and an outcast have in common."""

    tensor: Operand
    slots: list[int]
    desc: TableDesc
    uses: list[Use] = field(default_factory=list)
    full_cover_uses: list[Use] = field(default_factory=list)
    all_ops: list[int] = field(default_factory=list)
    static_table_size: int = 0


@dataclass
class Incast(Cast):
    """A function's read of slots."""


@dataclass
class Outcast(Cast):
    """A function's write of slots."""

    full_update_table_size: int = 0
    hub_op: int = -1
    full_update_table: FlatTable | None = field(default=None, compare=False, repr=False)


@dataclass
class Operation:
    """A call of a leaf kernel. `attributes` is its argument list, PyPTO's `#coa`. `positions` are
    those of its inputs and then of its outputs. `opmagic` names it in program.json."""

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
class Function:
    """A root function. The four lists of (slot, cast) pairs exist from release 9.2."""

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
        return sorted({slot for cast in self.incasts for slot in cast.slots})

    @property
    def slots_written(self) -> list[int]:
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
    core_type: int
    hash: int
    subgraph: int | None = field(default=None, compare=False, repr=False)
    wrap_id: int | None = field(default=None, compare=False, repr=False)
    aicpu_code: bytes | None = field(default=None, compare=False, repr=False)

    @property
    def is_hub(self) -> bool:
        return self.core_type in HUB_CORE_TYPES


@dataclass
class ImageInfo:
    """What only an image's header tells. Sizes are bytes.

    The tensor budget is `inner + exclusive + max(static_outcast, dynamic_outcast) * n_outcasts`,
    rounded up to 32 KiB, times `parallelism`. The metadata budget is the sum of the next three.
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
    tensor_mem_budget: int = 0
    metadata_mem_budget: int = 0
    device_sch_mode: int = 0
    stitch_function_num_initial: int = 0
    stitch_function_num_step: int = 0
    stitch_max_function_num: int = 0
    runtime_outcast_pool_size: int = 0
    memory_driven_workspace: int = 0
    stitch_function_size: int = 0
    symbols: list[Symbol] = field(default_factory=list)
    input_slots: list[int] = field(default_factory=list)
    output_slots: list[int] = field(default_factory=list)
    assemble_slots: list[int] = field(default_factory=list)
    inplace_slots: list[int | None] = field(default_factory=list)
    slot_updates: list[SlotUpdate] = field(default_factory=list)
    scalar_symbols: list[int] = field(default_factory=list)
    expr_count: int = 0
    expr_code: bytes = b""
    host_code: bytes = b""
    device_code: bytes = b""
    functions: list[Function] = field(default_factory=list)
    leaves: list[Leaf] = field(default_factory=list)
    code_addresses: dict[str, int] = field(default_factory=dict, compare=False)
    image: ImageInfo | None = field(default=None, compare=False)
