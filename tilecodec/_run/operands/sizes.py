"""The bytes of raw tensors, which only the operand file lists, from the program."""

from __future__ import annotations

import numpy as np

from tilecodec._arrays import Array
from tilecodec._run.operands.listing import Listing
from tilecodec._run.stretch import Part
from tilecodec._trace import keys
from tilecodec.programs._model import Function


def _raw_tensors(function: Function | None) -> Array:
    """The bytes of each, padding included, or 0 for a symbolic shape; and its element's bits."""
    raws = function.raw_tensors if function else []
    return np.array([(raw.mem % 2**63, raw.dtype.bits) for raw in raws], np.int64).reshape(-1, 2)


def _elements(listing: Listing) -> Array:
    """0 for an operand without a box."""
    ranks = listing.operands["rank"]
    elements, has_box = np.zeros(ranks.size, np.int64), ranks > 0
    if has_box.any():
        starts = keys.starts_of_spans(ranks)
        elements[has_box] = np.multiply.reduceat(listing.axes["raw"], starts[has_box])
    return elements


def with_sizes(part: Part, listing: Listing) -> Listing:
    operands = listing.operands
    if not operands["rank"].size or not any(launch.files.program for launch in part.launches):
        return listing
    kinds, kind_of = part.kinds_of(operands)
    described = [_raw_tensors(launch.function(key)) for launch, key in kinds]
    raws, (starts, counts) = keys.pooled(described, kind_of)

    rows = np.flatnonzero(operands["raw_tensor"] < counts)
    stated, bits = raws[starts[rows] + operands["raw_tensor"][rows]].T
    needed = (_elements(listing)[rows] * bits + 7) // 8
    # A text has only the low 32 bits of a size.
    found = np.where((stated == 0) | (needed >= 2**32), needed, stated)
    sizes = np.full(kind_of.size, -1)
    sizes[rows] = np.where(found > 0, found, -1)
    return Listing({**operands, "size": sizes}, listing.axes)
