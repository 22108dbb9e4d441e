"""A user's script. test_library.py has mypy check it, and then runs it.

An ignore that is not needed fails the check, so each marks a mistake that an editor shows.
"""

import sys

import numpy as np
from numpy.typing import NDArray
from typing_extensions import assert_type

import tilecodec as tc
from tilecodec import words

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]

word = tc.pack_meta(tc.AccessType.RD, 0, 2, 1, tag=7)
assert_type(word, int)
assert_type(words.unpack_meta(word).tag, int)
assert_type(tc.unpack_op_ids(np.uint64(word)).dcci, int)
assert_type(tc.unpack_tags(tc.pack_tags(1, 2)).seq, int)
assert_type(tc.pack_op_ids(op=1, func=3), int)

many = tc.pack_op_ids(op=[1, 2], func=3)
fields = tc.unpack_meta(many)
assert_type(many, Words)
assert_type(tc.pack_meta(*fields), Words)
assert assert_type(fields.cur_type, Bytes).dtype == np.uint8
assert assert_type(fields.tag, NDArray[np.uint32]).dtype == np.uint32
assert assert_type(tc.unpack_meta(many.tobytes()).reserved, Bytes).dtype == np.uint8
assert assert_type(tc.unpack_op_ids(many).op, NDArray[np.uint16]).dtype == np.uint16
assert assert_type(tc.unpack_op_ids(many, "0.2").op, NDArray[np.uint32]).dtype == np.uint32
assert assert_type(tc.unpack_tags(fields.tag).alloc_iter, NDArray[np.uint16]).dtype == np.uint16
assert assert_type(tc.pack_tags([[1], [2]], 2), NDArray[np.uint32]).dtype == np.uint32

table = tc.Table.empty(tc.TableDesc.parse("<16> x <2> memLayout = [2]{1,0,0}"))
assert_type(table[0].fields.cur_count, int)
assert_type(table.fields.cur_count, Bytes)
layout = tc.TileLayout("Nz", "FP16", 32, 48)
assert_type(layout.offsets(1, 2), int)
assert assert_type(layout.coords([1, 2])[0], NDArray[np.int64]).dtype == np.int64

trace = tc.read_trace(sys.argv[1])
assert_type(trace.cells, tc.TraceTable)
assert_type(trace.operands.n_rows, int)
assert_type(tc.check(trace).overlaps[0].second_source, str | None)


def mistakes() -> None:
    tc.unpack_meta(1.5)  # type: ignore[call-overload]
    print(tc.unpack_meta(word).tag.dtype)  # type: ignore[attr-defined]
    print(trace.operand)  # type: ignore[attr-defined]
