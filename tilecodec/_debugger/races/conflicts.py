"""Whether two operands that share memory conflict, and why that can be in doubt."""

from __future__ import annotations

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import ATOMIC, IGNORED, WRITES, Boxes
from tilecodec._trace import keys


def conflict(first: Array, second: Array) -> Array:
    """For the accesses of pairs of operands that share memory."""
    either, both = first | second, first & second
    found: Array = (either & WRITES > 0) & (either & IGNORED == 0) & (both & ATOMIC == 0)
    return found


def reasons_for(
    pairs: Array, doubts: keys.Columns, access: Array, boxes: Boxes
) -> dict[str, Array]:
    """By reason, the pairs that conflict only in the worst case, each under its first. `access` is
    the certain one."""
    firsts, seconds = pairs.T
    tests = {reason: flags[firsts] | flags[seconds] for reason, flags in doubts.items()}
    tests["may_be_atomic"] = access[firsts] & access[seconds] & ATOMIC > 0
    is_left, found = np.ones(len(pairs), bool), {}
    for reason, applies in tests.items():
        found[reason] = applies & is_left
        is_left &= ~applies
    is_left[is_left] = ~boxes.shared(pairs[is_left], assume_overlap=False)[0]
    return {**found, "no_sizes": is_left}
