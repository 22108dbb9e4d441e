"""Meta words, op ids and tags, for one integer or for arrays of any shape."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._errors import Error, excerpt
from tilecodec._native.words import WordLayout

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


class AccessType(IntEnum):
    NW = 0
    AW = 1
    RD = 2
    NONE = 15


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
        parts = re.fullmatch(r"([0-9]{1,9})!([0-9]{1,9})", text.strip())
        if not parts:
            raise Error(f"{excerpt(text)} is not an operation; expected func!op, as in 3!10")
        return cls(int(parts[1]), int(parts[2]))


class MetaFields(NamedTuple):
    cur_type: Any
    prev_type: Any
    cur_count: Any
    prev_count: Any
    reserved: Any
    tag: Any


class OpIdFields(NamedTuple):
    op: Any
    func: Any
    parallel: Any
    dcci: Any
    spare: Any
    tag: Any


class TagFields(NamedTuple):
    alloc_iter: Any
    seq: Any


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


def unpack_meta(
    words: Any, out: Sequence[Array] | None = None, *, threads: int | None = None
) -> MetaFields:
    """Splits meta words into five uint8 arrays and a uint32 `tag`. An integer gives integers."""
    return MetaFields._make(_META.unpack(words, out, threads))


def pack_meta(
    cur_type: Any,
    prev_type: Any,
    cur_count: Any,
    prev_count: Any,
    reserved: Any = 0xFF,
    tag: Any = 0,
    *,
    out: Array | None = None,
    threads: int | None = None,
) -> Any:
    """Joins fields, which broadcast, into uint64 words. After an error `out` is unspecified."""
    return _META.pack((cur_type, prev_type, cur_count, prev_count, reserved, tag), out, threads)


def unpack_op_ids(
    words: Any,
    dialect: str = "9.1",
    out: Sequence[Array] | None = None,
    *,
    threads: int | None = None,
) -> OpIdFields:
    """Splits op-id words. Each field gets the smallest unsigned dtype that holds it."""
    return OpIdFields._make(_op_id_layout(dialect).unpack(words, out, threads))


def pack_op_ids(
    *fields: Any,
    op: Any = None,
    func: Any = None,
    parallel: Any = None,
    dcci: Any = None,
    spare: Any = None,
    tag: Any = None,
    dialect: str = "9.1",
    out: Array | None = None,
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


def unpack_tags(tags: Any, out: Sequence[Array] | None = None) -> TagFields:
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


def pack_tags(alloc_iter: Any, seq: Any, *, out: Array | None = None) -> Any:
    """Joins fields, which broadcast, into uint32 tags."""
    high = _arrays.checked_array(alloc_iter, "alloc_iter", 2**ALLOC_ITER_BITS - 1, np.uint32)
    low = _arrays.checked_array(seq, "seq", 2**SEQ_BITS - 1, np.uint32)
    if out is None and _arrays.is_scalar(alloc_iter) and _arrays.is_scalar(seq):
        return int(high) << SEQ_BITS | int(low)
    shape = _arrays.broadcast_shape({"alloc_iter": high, "seq": low})
    tags = _arrays.output_for(out, "out", np.dtype(np.uint32), shape)
    np.bitwise_or(high << np.uint32(SEQ_BITS), low, out=tags)
    return _arrays.deliver(tags, out)
