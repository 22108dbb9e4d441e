"""Which operations are hubs, and which write atomically. Each is YES, NO or UNSURE."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from tilecodec._analysis.races.origins import Origins
from tilecodec._analysis.races.touches import NOWHERE, Touches
from tilecodec._arrays import Array
from tilecodec._log import keys
from tilecodec._native.analysis import ATOMIC, IGNORED, WRITES
from tilecodec._program.model import HUB_CORE_TYPES
from tilecodec._run.launch import Launch
from tilecodec._words import AccessType

UNSURE, NO, YES = -1, 0, 1


def _answer(value: bool | None) -> int:
    return UNSURE if value is None else int(value)


def _in_program(launch: Launch, key: int) -> Array:
    """A row for each operation of a function: whether it is a hub, and whether it is atomic."""
    program, function = launch.files.program, launch.function(key)
    if not program or not function:
        return np.zeros((0, 2), np.int8)
    roles = np.full((len(function.operations), 2), UNSURE, np.int8)
    roles[:, 0] = [int(leaf.is_hub) if leaf else UNSURE for leaf in program.leaves_of(function)]
    if (in_image := launch.function_in_image(key)) and program.dialect != "0.2":
        roles[:, 1] = NO
        roles[[op for op, _ in in_image.atomic_writes], 1] = YES
    return roles


class Roles:
    """Begins knowing nothing, which is enough where even plain writes would all be ordered."""

    def __init__(self, touches: Touches, origins: Origins) -> None:
        self._touches, self._origins = touches, origins
        self._is_hub = self._is_atomic = np.zeros(0, np.int8)
        #: How many of the `learn` steps are done.
        self.steps = 0

    @cached_property
    def _operations(self) -> keys.Columns:
        starts, operands = self._touches.operation_starts, self._touches.operands
        return {key: operands[key][starts] for key in ("task_index", "func", "op", "node")}

    def learn(self) -> bool:
        """Takes in the next source, the cheapest first. False if there is none left."""
        sources = (self._learn_from_run, self._learn_from_compiler)
        if self.steps == len(sources):
            return False
        sources[self.steps]()
        self.steps += 1
        return True

    def _add(self, is_hub: Array | int, is_atomic: Array | int) -> None:
        """One YES is enough, because each source has its own kinds of hub and of atomic write."""
        self._is_hub = np.maximum(self._is_hub, is_hub)
        self._is_atomic = np.maximum(self._is_atomic, is_atomic)

    def _learn_from_run(self) -> None:
        tasks, nodes = self._touches.tasks, self._operations["node"]
        self._is_hub = self._is_atomic = np.full(nodes.size, UNSURE)
        if (ops := tasks.topo.ops)["op"].size:
            is_hub = np.isin(ops["core_type"], HUB_CORE_TYPES)
            self._add(keys.look_up(keys.instance_keys(ops) + ops["op"], is_hub, nodes), UNSURE)
        if nodes.size and any(launch.files.program for launch in tasks.launches):
            self._learn_from_program()
        if tasks.accesses.n_rows:
            self._learn_from_cells()

    def _learn_from_program(self) -> None:
        ops = self._operations["op"]
        kinds, kind_of = self._touches.tasks.kinds_of(self._operations)
        described, (starts, counts) = keys.pooled([_in_program(*kind) for kind in kinds], kind_of)
        rows = np.where(ops < counts, starts + ops, -1)
        self._add(*np.append(described, [[UNSURE, UNSURE]], axis=0)[rows].T)

    def _learn_from_cells(self) -> None:
        accesses, nodes = self._touches.tasks.accesses, self._operations["node"]
        actors = keys.instance_keys(accesses) + accesses["op"]
        is_atomic = keys.contains(actors[accesses["type"] == AccessType.AW], nodes)
        is_plain = keys.contains(actors[accesses["type"] == AccessType.NW], nodes)
        # A cell tells of one tensor, and an operation can also write one that has no table.
        is_plain &= self._has_one_base(self._touches.operands["write"])
        self._add(UNSURE, np.where(is_atomic, YES, np.where(is_plain, NO, UNSURE)))

    def _learn_from_compiler(self) -> None:
        calls, call_of = self._origins.calls(self._operations)
        roles = [
            (_answer(call.is_hub), _answer(call.is_atomic)) if call else (UNSURE, UNSURE)
            for call in calls
        ]
        self._add(*np.array(roles, np.int8).reshape(-1, 2)[call_of].T)

    def _any(self, flags: Array) -> Array:
        """For each operation, whether one of its operands has the flag."""
        found = np.zeros(self._operations["op"].size, bool)
        found[self._touches.operation_of[flags]] = True
        return found

    def _has_one_base(self, rows: Array) -> Array:
        """For each operation, whether these of its operands are all in one tensor."""
        bases, owners = self._touches.operands["base"], self._touches.operation_of
        example = np.zeros(self._operations["op"].size, np.int64)
        example[owners[rows]] = bases[rows]
        return ~self._any(rows & (bases != example[owners]))

    @cached_property
    def _looks_like_hub(self) -> Array:
        """A reshape reads and writes one tensor, and touches no other."""
        operands = self._touches.operands
        reads_and_writes = self._any(operands["write"]) & self._any(~operands["write"])
        looks: Array = reads_and_writes & self._has_one_base(operands["base"] != NOWHERE)
        return looks

    @cached_property
    def _is_on_written_tensor(self) -> Array:
        operands = self._touches.operands
        tensors = keys.joined(self._touches.operation_of, keys.numbered(operands["base"]))
        return keys.contains(tensors[operands["write"]], tensors)

    @property
    def hubs(self) -> Array:
        """For each operand."""
        is_ruled_out = (self._is_hub == UNSURE) & ~self._looks_like_hub
        return np.where(is_ruled_out, NO, self._is_hub)[self._touches.operation_of]

    @property
    def atomics(self) -> Array:
        """For each operand. An atomic operation's reads of what it writes are atomic too."""
        return np.where(self._is_on_written_tensor, self._is_atomic[self._touches.operation_of], NO)

    def access(self, *, certain: bool) -> Array:
        """For each operand, such that a conflict is certain, or else such that none is missed."""
        touches = self._touches
        access = touches.operands["write"] * np.uint8(WRITES)
        access[~touches.is_placed] |= IGNORED
        if self.steps:
            access[self.hubs != NO if certain else self.hubs == YES] |= IGNORED
            access[self.atomics != NO if certain else self.atomics == YES] |= ATOMIC
        if certain:
            access[touches.operands["rank"] == 0] |= IGNORED
        return access

    def doubts(self, pairs: Array) -> Array:
        """For pairs of operands that conflict only if some doubt is settled one way, that doubt."""
        reasons = {
            "may_be_hub": (self.hubs[pairs] == UNSURE).any(axis=1),
            "may_be_atomic": (self.atomics[pairs] != NO).all(axis=1),
            "no_numbers": (self._touches.operands["rank"][pairs] == 0).any(axis=1),
        }
        return np.select(list(reasons.values()), list(reasons), "")
