"""Packs and unpacks the words of a cell table: meta words, op ids, and the tags in both.

An integer gives integers, and an array of any shape gives arrays. So a field of the type `U8` is an
int or an array of uint8. Words are uint64. An int64 array stands for the same bits, and `bytes` are
little-endian words. A value that does not fit its field raises `Error`; nothing is masked.

`out` takes the arrays to write into. From 2M words on, the work is shared among all cores, up to
32. Give `threads=1` if your own threads or processes already keep them busy.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from enum import IntEnum
from mmap import mmap
from typing import Any, Generic, Literal, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from tilecodec import _arrays
from tilecodec._arrays import Array, Integer, Integers
from tilecodec._errors import Error, excerpt
from tilecodec._native.words import WordLayout

if sys.version_info >= (3, 11):
    from typing import NamedTuple
else:
    from typing_extensions import NamedTuple  # which can be generic

__all__ = [
    "AccessType",
    "MetaFields",
    "OpId",
    "OpIdFields",
    "TagFields",
    "pack_meta",
    "pack_op_ids",
    "pack_tags",
    "unpack_meta",
    "unpack_op_ids",
    "unpack_tags",
]

UNSET = 0xFFFFFFFF
INVALID_COUNT = 255
ALLOC_ITER_BITS, SEQ_BITS = 10, 22

# A field is an int, or an array of the dtype in the variable's name.
U8 = TypeVar("U8", covariant=True)
U16 = TypeVar("U16", covariant=True)
U32 = TypeVar("U32", covariant=True)
U16Or32 = TypeVar("U16Or32", covariant=True)


class AccessType(IntEnum):
    """How an operation touches a cell. Two accesses conflict unless both are `RD` or both `AW`."""

    NW = 0
    """A normal write."""
    AW = 1
    """An atomic write."""
    RD = 2
    """A read."""
    NONE = 15
    """No access so far."""


def type_name(value: int) -> str:
    """The name that PyPTO prints for an access type."""
    return {0: "NW", 1: "AW", 2: "RD", 15: "NONE"}.get(value, "?")


def conflicts(first: int, second: int) -> bool:
    return first != second or first == AccessType.NW


class OpId(NamedTuple):
    """Operation `op` of function instance `func`, printed as `func!op`."""

    func: int
    op: int

    def __str__(self) -> str:
        return f"{self.func}!{self.op}"

    @classmethod
    def parse(cls, text: str) -> OpId:
        """Reads a text such as "3!10"."""
        parts = re.fullmatch(r"([0-9]{1,9})!([0-9]{1,9})", text.strip())
        if not parts:
            raise Error(f"{excerpt(text)} is not an operation; expected func!op, as in 3!10")
        return cls(int(parts[1]), int(parts[2]))


class MetaFields(NamedTuple, Generic[U8, U32]):
    """The fields of a meta word, which is the first word of a cell.

    A cell keeps two groups of operations: those that touched it last, and the conflicting ones
    before them.
    """

    cur_type: U8
    """Bits 0-3: the `AccessType` of the current group."""
    prev_type: U8
    """Bits 4-7: the `AccessType` of the previous group."""
    cur_count: U8
    """Bits 8-15: how many operations the current group has."""
    prev_count: U8
    """Bits 16-23: how many the previous group has. 255 means that there is none."""
    reserved: U8
    """Bits 24-31. The runtime never writes them, so real tables have 255 here."""
    tag: U32
    """Bits 32-63: when the cell was filled. A look-up ignores a cell with another tag than its own.
    `unpack_tags` splits it."""


class OpIdFields(NamedTuple, Generic[U16Or32, U16, U8, U32]):
    """The fields of an op id, the word that names an operation in a cell's lists."""

    op: U16Or32
    """The operation's number in its function: bits 0-15, as uint16. In release 0.2 it is bits 0-19,
    as uint32."""
    func: U16
    """The function instance's number in its task: bits 16-25, or 20-30 in release 0.2."""
    parallel: U8
    """Bits 26-28: flags of the scheduler. They are 0 in a cell table. Release 0.2 lacks them."""
    dcci: U8
    """Bit 29: a flag of the scheduler. DCCI is Ascend's instruction to clean and invalidate the
    data cache. It is 0 in a cell table. Release 0.2 lacks it."""
    spare: U8
    """Bits 30-31, or 31 in release 0.2. PyPTO gives them no meaning. They are here so that
    unpacking and packing give any word back."""
    tag: U32
    """Bits 32-63: the cell's tag when it was filled. In release 0.2 it is the task's number."""


class TagFields(NamedTuple, Generic[U16, U32]):
    """The fields of a tag."""

    alloc_iter: U16
    """Bits 22-31: a counter that rises when the tensor gets new memory."""
    seq: U32
    """Bits 0-21: the task's number in release 9.1. In 9.2 it is a counter of its own."""


MetaArrays = MetaFields[NDArray[np.uint8], NDArray[np.uint32]]
OpIdArrays = OpIdFields[U16Or32, NDArray[np.uint16], NDArray[np.uint8], NDArray[np.uint32]]

_META = WordLayout(MetaFields._fields, (4, 4, 8, 8, 8))
_OP_IDS_9 = WordLayout(OpIdFields._fields, (16, 10, 3, 1, 2))
_OP_ID_LAYOUTS = {
    "0.2": WordLayout(OpIdFields._fields, (20, 11, 0, 0, 1)),
    "9.1": _OP_IDS_9,
    "9.2": _OP_IDS_9,
}
DIALECTS = tuple(_OP_ID_LAYOUTS)


def _op_id_layout(dialect: str) -> WordLayout:
    if dialect not in DIALECTS:
        raise Error(f"dialect: {dialect!r} is not one of {', '.join(DIALECTS)}")
    return _OP_ID_LAYOUTS[dialect]


@overload
def unpack_meta(  # type: ignore[overload-overlap]
    words: Integer, out: None = None, *, threads: int | None = None
) -> MetaFields[int, int]: ...
@overload
def unpack_meta(
    words: Integers | mmap, out: Sequence[Array] | None = None, *, threads: int | None = None
) -> MetaArrays: ...
def unpack_meta(
    words: Integers | mmap, out: Sequence[Array] | None = None, *, threads: int | None = None
) -> MetaFields[Any, Any]:
    """Splits meta words into five uint8 arrays and a uint32 `tag`. An integer gives integers."""
    return MetaFields._make(_META.unpack(words, out, threads))


@overload
def pack_meta(  # type: ignore[overload-overlap]
    cur_type: Integer,
    prev_type: Integer,
    cur_count: Integer,
    prev_count: Integer,
    reserved: Integer = 0xFF,
    tag: Integer = 0,
    *,
    out: None = None,
    threads: int | None = None,
) -> int: ...
@overload
def pack_meta(
    cur_type: Integers,
    prev_type: Integers,
    cur_count: Integers,
    prev_count: Integers,
    reserved: Integers = 0xFF,
    tag: Integers = 0,
    *,
    out: NDArray[np.uint64] | None = None,
    threads: int | None = None,
) -> NDArray[np.uint64]: ...
def pack_meta(
    cur_type: Integers,
    prev_type: Integers,
    cur_count: Integers,
    prev_count: Integers,
    reserved: Integers = 0xFF,
    tag: Integers = 0,
    *,
    out: NDArray[np.uint64] | None = None,
    threads: int | None = None,
) -> Any:
    """Joins the fields of `MetaFields`, which broadcast, into uint64 words. Integers give an
    integer. After an error, the contents of `out` are unspecified."""
    return _META.pack((cur_type, prev_type, cur_count, prev_count, reserved, tag), out, threads)


@overload
def unpack_op_ids(  # type: ignore[overload-overlap]
    words: Integer, dialect: str = "9.1", out: None = None, *, threads: int | None = None
) -> OpIdFields[int, int, int, int]: ...
@overload
def unpack_op_ids(
    words: Integers | mmap,
    dialect: Literal["9.1", "9.2"] = "9.1",
    out: Sequence[Array] | None = None,
    *,
    threads: int | None = None,
) -> OpIdArrays[NDArray[np.uint16]]: ...
@overload
def unpack_op_ids(
    words: Integers | mmap,
    dialect: Literal["0.2"],
    out: Sequence[Array] | None = None,
    *,
    threads: int | None = None,
) -> OpIdArrays[NDArray[np.uint32]]: ...
@overload
def unpack_op_ids(
    words: Integers | mmap,
    dialect: str,
    out: Sequence[Array] | None = None,
    *,
    threads: int | None = None,
) -> OpIdArrays[NDArray[np.uint16 | np.uint32]]: ...
def unpack_op_ids(
    words: Integers | mmap,
    dialect: str = "9.1",
    out: Sequence[Array] | None = None,
    *,
    threads: int | None = None,
) -> OpIdFields[Any, Any, Any, Any]:
    """Splits op ids. `dialect` is PyPTO's release: "0.2", "9.1" or "9.2". In arrays, `op` and
    `func` are uint16, the flags uint8 and `tag` uint32. In release 0.2, `op` is uint32."""
    return OpIdFields._make(_op_id_layout(dialect).unpack(words, out, threads))


@overload
def pack_op_ids(  # type: ignore[overload-overlap]
    *fields: Integer,
    op: Integer | None = None,
    func: Integer | None = None,
    parallel: Integer | None = None,
    dcci: Integer | None = None,
    spare: Integer | None = None,
    tag: Integer | None = None,
    dialect: str = "9.1",
    out: None = None,
    threads: int | None = None,
) -> int: ...
@overload
def pack_op_ids(
    *fields: Integers,
    op: Integers | None = None,
    func: Integers | None = None,
    parallel: Integers | None = None,
    dcci: Integers | None = None,
    spare: Integers | None = None,
    tag: Integers | None = None,
    dialect: str = "9.1",
    out: NDArray[np.uint64] | None = None,
    threads: int | None = None,
) -> NDArray[np.uint64]: ...
def pack_op_ids(
    *fields: Integers,
    op: Integers | None = None,
    func: Integers | None = None,
    parallel: Integers | None = None,
    dcci: Integers | None = None,
    spare: Integers | None = None,
    tag: Integers | None = None,
    dialect: str = "9.1",
    out: NDArray[np.uint64] | None = None,
    threads: int | None = None,
) -> Any:
    """The inverse of `unpack_op_ids`. Give all six `fields` that it returned, or give them by name,
    where all but `op` and `func` default to 0. For release 0.2, `parallel` and `dcci` must be 0.

    Fewer are not taken by position, because an `OpId` has `func` first and a word has `op` first.
    """
    named = op, func, parallel, dcci, spare, tag
    if not fields and op is not None and func is not None:
        fields = tuple(0 if value is None else value for value in named)
    elif len(fields) != len(named) or any(value is not None for value in named):
        raise Error("give the fields by name, as in pack_op_ids(func=3, op=1), or all six in order")
    return _op_id_layout(dialect).pack(fields, out, threads)


@overload
def unpack_tags(  # type: ignore[overload-overlap]
    tags: Integer, out: None = None
) -> TagFields[int, int]: ...
@overload
def unpack_tags(
    tags: Integers, out: Sequence[Array] | None = None
) -> TagFields[NDArray[np.uint16], NDArray[np.uint32]]: ...
def unpack_tags(tags: Integers, out: Sequence[Array] | None = None) -> TagFields[Any, Any]:
    """Splits tags into a uint16 `alloc_iter` and a uint32 `seq`."""
    array = _arrays.checked_array(tags, "tag", 2**32 - 1, np.uint32)
    if out is None and _arrays.is_scalar(tags):
        return TagFields(*divmod(int(array), 2**SEQ_BITS))
    if out is not None and (not isinstance(out, (tuple, list)) or len(out) != 2):
        raise Error("out: expected a tuple of arrays for alloc_iter, seq")
    targets = out or (None, None)
    alloc_iter = _arrays.output_for(targets[0], "out.alloc_iter", np.dtype(np.uint16), array.shape)
    seq = _arrays.output_for(targets[1], "out.seq", np.dtype(np.uint32), array.shape)
    np.right_shift(array, SEQ_BITS, out=alloc_iter, casting="unsafe")
    np.bitwise_and(array, np.uint32(2**SEQ_BITS - 1), out=seq)
    return TagFields(_arrays.deliver(alloc_iter, targets[0]), _arrays.deliver(seq, targets[1]))


@overload
def pack_tags(  # type: ignore[overload-overlap]
    alloc_iter: Integer, seq: Integer, *, out: None = None
) -> int: ...
@overload
def pack_tags(
    alloc_iter: Integers, seq: Integers, *, out: NDArray[np.uint32] | None = None
) -> NDArray[np.uint32]: ...
def pack_tags(alloc_iter: Integers, seq: Integers, *, out: NDArray[np.uint32] | None = None) -> Any:
    """Joins fields, which broadcast, into uint32 tags."""
    high = _arrays.checked_array(alloc_iter, "alloc_iter", 2**ALLOC_ITER_BITS - 1, np.uint32)
    low = _arrays.checked_array(seq, "seq", 2**SEQ_BITS - 1, np.uint32)
    if out is None and _arrays.is_scalar(alloc_iter) and _arrays.is_scalar(seq):
        return int(high) << SEQ_BITS | int(low)
    shape = _arrays.broadcast_shape({"alloc_iter": high, "seq": low})
    tags = _arrays.output_for(out, "out", np.dtype(np.uint32), shape)
    np.bitwise_or(high << np.uint32(SEQ_BITS), low, out=tags)
    return _arrays.deliver(tags, out)
