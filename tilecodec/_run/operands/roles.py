"""What operands really do: which are a hub's, atomic or indirect, and whose box says nothing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import AXIS_COLUMNS, Boxes
from tilecodec._native.operands import ANYWHERE, NO, SCATTERS, UNSURE, UNTOLD, YES, assign_roles
from tilecodec._native.rows import grouped
from tilecodec._once import once
from tilecodec._run.compiled.calls import Call, Elements
from tilecodec._run.compiled.leaves import Access, Use
from tilecodec._run.launch import Launch
from tilecodec._run.operands.memory import Operands
from tilecodec._run.origins import Origins, Role
from tilecodec._trace import keys
from tilecodec.programs._model import HUB_CORE_TYPES
from tilecodec.words import AccessType

_REACH_BITS = np.zeros(max(Access) + 1, np.uint8)
_REACH_BITS[[Access.UNTOLD, Access.ANYWHERE, Access.SCATTER]] = UNTOLD, ANYWHERE, SCATTERS
#: Operands of a launch that agree in these are of one kind: one operand of the program, in one
#: tensor, and judged alike. They differ only in their box and their function's instance.
KIND_COLUMNS = ("key", "op", "write", "position", "certain", "possible", "base")


def _answer(value: bool | None) -> int:
    return UNSURE if value is None else int(value)


def _in_program(launch: Launch, key: int) -> Array:
    """A row for each operation of a function: whether it is a hub, and whether the image marks it
    as atomic."""
    program, function = launch.program, launch.function(key)
    if not program or not function:
        return np.zeros((0, 2), np.int8)
    roles = np.full((len(function.operations), 2), UNSURE, np.int8)
    roles[:, 0] = [int(leaf.is_hub) if leaf else UNSURE for leaf in program.leaves_of(function)]
    if (in_image := launch.function_in_image(key)) and program.dialect != "0.2":
        roles[:, 1] = NO
        roles[[op for op, _ in in_image.atomic_writes], 1] = YES
    return roles


def _in_call(call: Call | None, write: bool, position: int) -> tuple[int, ...]:
    """An operand's `Use`, and the sizes of its `Elements`."""
    use = call.leaf.use(write, position) if call and call.leaf else Use()
    elements = call.elements_of(write, position) if call else Elements()
    return use.access, _answer(use.is_atomic), use.is_remote, elements.bits, elements.size


class Told(NamedTuple):
    """The first is for each operation, and the others are for each operand. program.json describes
    only one that `has_leaf`."""

    is_hub: Array
    is_atomic: Array
    reach: Array
    bits: Array
    sizes: Array
    has_leaf: Array
    is_remote: Array
    is_marked_atomic: Array


class Roles:
    """As the run tells them: its log, its dumps and its program."""

    def __init__(self, operands: Operands, origins: Origins, told: Told | None = None) -> None:
        self.operands, self.origins, self._rows = operands, origins, operands.rows
        self._operation_of, self._operations = operands.rows["operation"], operands.operations
        self.told = told or self._told_by_run()
        given = self.told._asdict() | {"reach": _REACH_BITS.take(self.told.reach)}
        self._roles = assign_roles(self._rows | given)
        #: For each operand: where in its tensor it is touched, whether its operation is a hub, and
        #: whether it is a write that may be anywhere in its tensor.
        self.reach, self.hubs = self.told.reach, self._roles["is_hub"]
        self.has_unusable_box = self._roles["no_box"]
        self.boxes = Boxes(self.box_columns(), operands.axes, doubts_padding=not told)

    @property
    def with_compiler(self) -> Roles:
        """With what program.json tells too. That file is large, and is not needed where all would
        be ordered even in the worst case."""
        return self._knowing_more or self

    @once
    def _knowing_more(self) -> Roles | None:
        """Never itself, which would keep its part in memory until the next garbage collection."""
        told = self._told_by_compiler(self.told)
        if told is self.told and not (told.sizes > 0).any():
            return None
        return Roles(self.operands, self.origins, told)

    def _told_by_run(self) -> Told:
        """A mark as atomic means only "may be". The compiler also gives it to two plain writes that
        it cannot prove disjoint."""
        part, nodes = self.operands.part, self._operations["node"]
        is_hub = is_marked = np.full(nodes.size, UNSURE)
        if (ops := part.topo.ops)["op"].size:
            hubs = np.isin(ops["core_type"], HUB_CORE_TYPES)
            is_hub = keys.look_up(keys.instance_keys(ops) + ops["op"], hubs, nodes)
        if nodes.size and any(launch.program for launch in part.launches):
            hubs, is_marked = self._in_program()
            is_hub = np.maximum(is_hub, hubs)
        if "fills" in part.rows and part.accesses.n_rows:
            is_marked = np.maximum(is_marked, self._marks_in_cells())
        is_atomic = np.where(is_marked == NO, NO, UNSURE).astype(np.int8)[self._operation_of]
        reach = np.full(is_atomic.size, Access.UNTOLD, np.int8)
        bits = np.zeros(is_atomic.size, np.uint8)
        none, marks = np.zeros(bits.size, bool), (is_marked == YES)[self._operation_of]
        return Told(
            is_hub.astype(np.int8), is_atomic, reach, bits, self._rows["size"], none, none, marks
        )

    def _in_program(self) -> Array:
        ops = self._operations["op"]
        kinds, kind_of = self.operands.part.kinds_of(self._operations)
        described, (starts, counts) = keys.pooled([_in_program(*kind) for kind in kinds], kind_of)
        rows = np.where(ops < counts, starts + ops, -1)
        return np.append(described, [[UNSURE, UNSURE]], axis=0)[rows].T

    def _marks_in_cells(self) -> Array:
        accesses, nodes = self.operands.part.accesses, self._operations["node"]
        actors = keys.instance_keys(accesses) + accesses["op"]
        is_marked = keys.contains(actors[accesses["type"] == AccessType.AW], nodes)
        is_plain = keys.contains(actors[accesses["type"] == AccessType.NW], nodes)
        # A cell tells of one tensor, and an operation can also write one that has no table.
        is_plain &= self._has_one_base(self._rows["write"])
        return np.where(is_marked, YES, np.where(is_plain, NO, UNSURE))

    def _told_by_compiler(self, by_run: Told) -> Told:
        if not any(launch.kernel.has_calls for launch in self.operands.part.launches):
            return by_run
        calls, call_of = self.origins.calls(self._operations)
        if not any(calls):
            return by_run
        hubs = [_answer(call.leaf.is_hub) if call and call.leaf else UNSURE for call in calls]
        # One YES is enough, because each source has its own kind of hub.
        is_hub = np.maximum(by_run.is_hub, np.array(hubs)[call_of])
        columns = call_of[self._operation_of], self._rows["write"], self._rows["position"]
        kind_of, firsts = grouped(*columns)
        kinds = zip(*(own[firsts].tolist() for own in columns), strict=True)
        told = np.array([_in_call(calls[call], *operand) for call, *operand in kinds], np.int64)
        reach, is_atomic, is_remote, bits, sizes = told[kind_of].T
        has_leaf = (np.array(hubs) != UNSURE)[columns[0]]
        is_atomic = np.where(has_leaf, is_atomic, by_run.is_atomic)
        has_no_extent = (by_run.sizes <= 0) & (self._rows["rank"] == 0)
        sizes = np.where(has_no_extent, sizes, by_run.sizes)
        leaves = has_leaf, is_remote > 0, by_run.is_marked_atomic
        return Told(is_hub, is_atomic, self._fitted(reach), bits, sizes, *leaves)

    def covers_tensor(self) -> Array:
        """For each operand, whether its box is the whole tensor, or is not known."""
        ranks = self._rows["rank"].astype(np.int64)
        axes, owners = keys.spans(self._rows["first_axis"], ranks)
        offset, valid, raw = (self.operands.axes[key][axes] for key in AXIS_COLUMNS)
        covers = np.ones(ranks.size, bool)
        covers[owners[(offset != 0) | (valid != raw)]] = False
        found: Array = covers | ~self._rows["has_box"]
        return found

    def _fitted(self, access: Array) -> Array:
        """Settles which tensor a scatter is of. It lists that as read, and as written with the same
        box or with none."""
        if not np.isin(access, (Access.GATHER, Access.SCATTER, Access.MAYBE_SCATTER)).any():
            return access
        writes, is_whole = self._rows["write"], self.covers_tensor()
        is_unsure = access == Access.MAYBE_SCATTER
        fits = self._on_tensor_with(~writes & is_whole) & (is_whole | self._rows["is_empty"])
        is_scatter = (access == Access.SCATTER) | (writes & is_unsure & fits)
        may_be_its_read = ~writes & (is_unsure | (is_whole & (access != Access.BOX)))
        is_scatter |= may_be_its_read & self._on_tensor_with(is_scatter)
        is_untold = is_unsure | ((access == Access.GATHER) & ~is_whole)
        return np.where(is_scatter, Access.SCATTER, np.where(is_untold, Access.UNTOLD, access))

    def _any(self, flags: Array) -> Array:
        """For each operation, whether one of its operands has the flag."""
        found = np.zeros(self._operations["op"].size, bool)
        found[self._operation_of[flags]] = True
        return found

    def _has_one_base(self, rows: Array) -> Array:
        """For each operation, whether these of its operands are all in one tensor."""
        bases, owners = self._rows["base"], self._operation_of
        example = np.zeros(self._operations["op"].size, np.int64)
        example[owners[rows]] = bases[rows]
        return ~self._any(rows & (bases != example[owners]))

    @once
    def _tensors(self) -> Array:
        """A number for each operation and base."""
        return keys.numbered_rows(self._operation_of, self._rows["base"])

    def _on_tensor_with(self, flags: Array) -> Array:
        """For each operand, whether its operation has one in the same tensor with the flag."""
        found = np.zeros(flags.size, bool)
        if not flags.any():
            return found
        found[self._tensors[flags]] = True
        return found[self._tensors]

    @once
    def is_in_place(self) -> Array:
        """For each operand, whether its operation both reads and writes its tensor."""
        writes = self._rows["write"]
        found: Array = self._on_tensor_with(writes) & self._on_tensor_with(~writes)
        return found

    def role_of(self, row: int) -> Role:
        write, position = bool(self._rows["write"][row]), int(self._rows["position"][row])
        return Role(write, position, bool(self.is_in_place[row]))

    @property
    def is_scatter(self) -> Array:
        found: Array = self.reach == Access.SCATTER
        return found

    def box_columns(self) -> dict[str, Array]:
        """What `Boxes` needs of each operand."""
        columns = {key: self._rows[key] for key in ("base", "first_axis", "rank")}
        columns["anywhere"] = self._roles["anywhere"]
        return {**columns, "size": self.told.sizes, "bits": self.told.bits}

    def kind_columns(self, rows: Array | slice = slice(None)) -> dict[str, Array]:
        """The KIND_COLUMNS of these operands."""
        functions, columns = self.operands.part.rows["functions"], self._rows | self._roles
        instances = keys.instance_keys(functions), keys.instance_of(columns["node"][rows])
        own = {key: columns[key][rows] for key in KIND_COLUMNS if key != "key"}
        return {"key": keys.look_up(instances[0], functions["key"], instances[1]), **own}

    def doubts(self) -> dict[str, Array]:
        """By the reason for an unknown, the operands that may conflict less than they seem to."""
        return {reason: self._roles[reason] for reason in ("may_be_hub", "no_numbers", "no_box")}

    def access(self, *, certain: bool) -> Array:
        """For each operand, such that a conflict is certain, or else such that none is missed."""
        return self._roles["certain" if certain else "possible"]
