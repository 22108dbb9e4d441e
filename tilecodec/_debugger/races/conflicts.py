"""Whether two operands that share memory conflict, and why that can be in doubt."""

from __future__ import annotations

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import ATOMIC, IGNORED, WRITES, Boxes
from tilecodec._trace import keys


def conflict(first: Array, second: Array) -> Array:
    """Returns for each pair of accesses to the same memory whether they conflict: one writes,
    neither is ignored, and they are not both atomic."""
    either, both = first | second, first & second
    found: Array = (either & WRITES > 0) & (either & IGNORED == 0) & (both & ATOMIC == 0)
    return found


def reasons_for(
    pairs: Array, doubts: keys.Columns, access: Array, boxes: Boxes
) -> dict[str, Array]:
    """Returns a mask of the pairs that each reason for an unknown applies to. A pair has only the
    first of its reasons. `access` is `Meanings.access(certain=True)`."""
    firsts, seconds = pairs.T
    tests = {reason: flags[firsts] | flags[seconds] for reason, flags in doubts.items()}
    tests["may_be_atomic"] = access[firsts] & access[seconds] & ATOMIC > 0
    is_left, found = np.ones(len(pairs), bool), {}
    for reason, applies in tests.items():
        found[reason] = applies & is_left
        is_left &= ~applies
    is_left[is_left] = ~boxes.shared(pairs[is_left], assume_overlap=False)[0]
    return {**found, "no_sizes": is_left}
