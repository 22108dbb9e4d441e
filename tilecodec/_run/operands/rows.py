"""The operands of some tasks, as one source lists them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._run.launch import Launch
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.schema import COLUMNS

#: The first extent of a tensor whose length PyPTO does not know.
UNKNOWN_EXTENT = 2**63 - 1
_DERIVED = ("operand", "launch", "task", "elements")
LISTED_COLUMNS = tuple(key for key in COLUMNS["operands"] if key not in _DERIVED)


class OperandRows(NamedTuple):
    """The operands of some tasks. `operands` has `task_index` and the LISTED_COLUMNS. Each operand
    in turn has `rank` rows of `axes`."""

    operands: keys.Columns
    axes: keys.Columns

    def counts(self, n_tasks: int) -> Array:
        """Returns how many operands each task has."""
        return np.bincount(self.operands["task_index"], minlength=n_tasks)

    def take(self, rows: Array) -> OperandRows:
        """Returns the operands that a mask or an array of indices picks, with their axes."""
        if rows.dtype == bool and rows.all():
            return self
        ranks = self.operands["rank"].astype(np.int64)
        axes, _ = keys.spans(starts_of_spans(ranks)[rows], ranks[rows])
        operands = {key: self.operands[key][rows] for key in ("task_index", *LISTED_COLUMNS)}
        return OperandRows(operands, {key: self.axes[key][axes] for key in AXIS_COLUMNS})

    def of_tasks(self, wanted: Array) -> OperandRows:
        return self.take(wanted[self.operands["task_index"]])


def merged(listings: Sequence[OperandRows]) -> OperandRows:
    """Returns the operands of several sources as one listing, in the order of their tasks."""
    used = [listing for listing in listings if listing.operands["rank"].size] or listings[:1]
    task_indices = used[0].operands["task_index"]
    if len(used) == 1 and (task_indices[1:] >= task_indices[:-1]).all():
        return used[0]
    columns = ("task_index", *LISTED_COLUMNS)
    operands = {key: np.concatenate([listing.operands[key] for listing in used]) for key in columns}
    axes = {key: np.concatenate([listing.axes[key] for listing in used]) for key in AXIS_COLUMNS}
    return OperandRows(operands, axes).take(np.argsort(operands["task_index"], kind="stable"))


def compare(listing: OperandRows, other: OperandRows, n_tasks: int) -> tuple[Array, Array]:
    """Returns two masks over the tasks: where the listings differ in an operand that both have, and
    where `listing` lacks one that `other` has.

    A function's operands are in the same order in all sources, and a cut takes the last ones.
    """
    places = []
    for source in (listing, other):
        instances = keys.instance_keys(source.operands)
        # An instance key has 20 free bits. The shift makes that 28, for the operand's number.
        places.append(instances << 8 | keys.ordinals(instances))
    _, rows, others = np.intersect1d(places[0], places[1], return_indices=True)
    a, b = listing.take(rows), other.take(others)
    lacks_some = b.counts(n_tasks) < other.counts(n_tasks)
    differs = (a.operands["op"] != b.operands["op"]) | (a.operands["write"] != b.operands["write"])
    has_bases = (a.operands["base"] != -1) & (b.operands["base"] != -1)
    differs |= has_bases & (a.operands["base"] != b.operands["base"])
    has_boxes = (a.operands["rank"] > 0) & (b.operands["rank"] > 0)
    differs |= has_boxes & (a.operands["rank"] != b.operands["rank"])

    found = np.zeros(n_tasks, bool)
    found[a.operands["task_index"][differs]] = True
    a, b = a.take(has_boxes & ~differs), b.take(has_boxes & ~differs)
    task_indices = np.repeat(a.operands["task_index"], a.operands["rank"])
    for key in AXIS_COLUMNS:
        found[task_indices[a.axes[key] != b.axes[key]]] = True
    return found, lacks_some


def _raw_tensors(launch: Launch, key: int) -> Array:
    """Returns the bytes of each raw tensor of a function, and the bits of its elements. The bytes
    include padding, and are 0 for a symbolic shape."""
    function = launch.function(key)
    raws = function.raw_tensors if function else []
    return np.array([(raw.mem % 2**63, raw.dtype.bits) for raw in raws], np.int64).reshape(-1, 2)


def _products(listing: OperandRows, extents: Array) -> Array:
    """Returns the product of each operand's extents, or 0 if it has no axes."""
    ranks = listing.operands["rank"]
    products, has_box = np.zeros(ranks.size, extents.dtype), ranks > 0
    if has_box.any():
        products[has_box] = np.multiply.reduceat(extents, starts_of_spans(ranks)[has_box])
    return products


def valid_elements(listing: OperandRows) -> Array:
    """Returns how many elements each operand's box has. It is -1 without a box, and for one that no
    tensor could hold."""
    extents = np.maximum(listing.axes["valid"], 0)
    ranks = listing.operands["rank"]
    is_known = ranks > 0
    if int(extents.max(initial=0)) ** int(ranks.max(initial=0)) >= 2**63:
        is_known &= _products(listing, extents.astype(float)) < 2**63
    return np.where(is_known, _products(listing, extents), -1)


def with_sizes(part: Part, listing: OperandRows) -> OperandRows:
    """Returns the listing with the bytes of each tensor, from the program. Only the operand file
    lists those itself."""
    operands = listing.operands
    if not operands["rank"].size or not any(launch.program for launch in part.launches):
        return listing
    raws, (starts, counts) = keys.pooled(*part.per_function(_raw_tensors, operands))

    rows = np.flatnonzero(operands["raw_tensor"] < counts)
    stated, bits = raws[starts[rows] + operands["raw_tensor"][rows]].T
    extents = np.where(listing.axes["raw"] == UNKNOWN_EXTENT, 0, listing.axes["raw"])
    needed = (_products(listing, extents)[rows] * bits + 7) // 8
    # A text has only the low 32 bits of a size.
    found = np.where((stated == 0) | (needed >= 2**32), needed, stated)
    sizes = np.full(counts.size, -1)
    sizes[rows] = np.where(found > 0, found, -1)
    return OperandRows({**operands, "size": sizes}, listing.axes)
