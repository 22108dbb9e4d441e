"""What a leaf does to each of its tensors, as its opcodes in program.json tell."""

from __future__ import annotations

import re
from collections import defaultdict
from enum import IntEnum
from typing import NamedTuple

from tilecodec._run.compiled.program_json import Json

SCATTERS = ("INDEX_OUTCAST", "INDEX_PUT", "INDEX_ADD")
GATHERS = ("GATHER", "GATHER_IN_UB", "GATHER_IN_L1")
_WITH_TRUE_BOX = ("COPY_OUT", "TRANSPOSE_MOVEOUT")
_OF_CONVOLUTION = re.compile(r"NCD?HW2.*|.*2NCD?HW|L0C_COPY_OUT_CONV")
#: For an operation whose tensors the file does not list.
_MAY_WRITE = re.compile(rf"INDEX_.*|SHMEM_.*|.*COPY_OUT.*|.*MOVEOUT|{_OF_CONVOLUTION.pattern}")


class Access(IntEnum):
    """Where in its tensor an operand is touched."""

    #: In its box, unless that is empty and it is a write.
    UNTOLD = 0
    #: In its box, also if that is empty.
    BOX = 1
    GATHER = 2
    SCATTER = 3
    #: A scatter uses it, but perhaps for its values or its indices, or another opcode writes it.
    MAYBE_SCATTER = 4
    #: Its box says nothing.
    ANYWHERE = 5


class Use(NamedTuple):
    """`is_atomic` is None if the leaf does not tell. Other ranks may write one that `is_remote`."""

    access: Access = Access.UNTOLD
    is_atomic: bool | None = None
    is_remote: bool = False


def _is_remote(operations: list[Json]) -> bool:
    return any(own.get("opcode", "").startswith("SHMEM_") for own in operations)


def _is_atomic(operation: Json) -> bool:
    opcode = operation.get("opcode")
    accumulates = opcode == "INDEX_PUT" and operation.get("op_attr.accumulate")
    return bool(accumulates or opcode == "INDEX_ADD" or operation.get("op_attr.op_attr_atomic_add"))


def _access_of_writer(opcode: str) -> Access:
    if opcode in SCATTERS:
        return Access.SCATTER
    if opcode in _WITH_TRUE_BOX:
        return Access.BOX
    return Access.ANYWHERE if _OF_CONVOLUTION.fullmatch(opcode) else Access.UNTOLD


def _write_by(writers: list[Json]) -> Use:
    accesses = {_access_of_writer(own.get("opcode", "")) for own in writers}
    atomics = set(map(_is_atomic, writers))
    is_atomic = None if len(atomics) > 1 else True in atomics
    if len(accesses) == 1:
        return Use(accesses.pop(), is_atomic, _is_remote(writers))
    access = Access.MAYBE_SCATTER if Access.SCATTER in accesses else Access.UNTOLD
    return Use(access, is_atomic, _is_remote(writers))


def _read_by(readers: list[Json], tensor: int) -> Use:
    """A gather's first input is what it picks from. The others are its indices."""
    direct = [own for own in readers if own.get("opcode") not in SCATTERS]
    if not direct:
        return Use(Access.MAYBE_SCATTER if readers else Access.UNTOLD)
    is_gathered = all(
        own.get("opcode") in GATHERS and own["ioperands"][0] == tensor for own in direct
    )
    return Use(Access.GATHER if is_gathered else Access.BOX, is_remote=_is_remote(direct))


def _by_tensor(operations: list[Json], key: str) -> dict[int, list[Json]]:
    found = defaultdict(list)
    for operation in operations:
        for tensor in operation.get(key, ()):
            found[tensor].append(operation)
    return found


class Leaf:
    """Its incasts and outcasts are its callers' operands, in order. That matters because an opcode
    concerns only its own tensor: in release 0.2, INDEX_ADD works within a tile, which a plain copy
    then writes out. Where the file does not list tensors, any opcode may concern any of them."""

    def __init__(self, function: Json) -> None:
        operations = function.get("operations", [])
        opcodes = {own.get("opcode") for own in operations}
        self.is_hub = opcodes == {"RESHAPE"}
        possible_writers = [
            own
            for own in operations
            if _MAY_WRITE.fullmatch(own.get("opcode", "")) or _is_atomic(own)
        ]
        unplaced = [own for own in possible_writers if "ooperands" not in own]
        self._any_write = _write_by(possible_writers)
        access = Access.GATHER if opcodes.intersection(GATHERS) else Access.UNTOLD
        self._any_read = Use(access, is_remote=_is_remote(operations))
        writers, readers = _by_tensor(operations, "ooperands"), _by_tensor(operations, "ioperands")
        self._writes = [
            _write_by(writers[tensor] + unplaced) if tensor in writers else self._any_write
            for tensor in function.get("outcasts", ())
        ]
        self._reads = [_read_by(readers[tensor], tensor) for tensor in function.get("incasts", ())]

    def use(self, write: bool, position: int) -> Use:
        """`position` counts the operation's outputs, or else its inputs."""
        uses, otherwise = (
            (self._writes, self._any_write) if write else (self._reads, self._any_read)
        )
        return uses[position] if position < len(uses) else otherwise
