"""The operands of some tasks, as one source lists them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.analysis import AXIS_COLUMNS
from tilecodec._trace import keys
from tilecodec._trace.schema import COLUMNS

OWN_COLUMNS = tuple(key for key in COLUMNS["operands"] if key not in ("operand", "launch", "task"))


class Listing(NamedTuple):
    """`operands` has `task_index` and the OWN_COLUMNS. Each owns `rank` of the `axes`, in turn."""

    operands: keys.Columns
    axes: keys.Columns

    def counts(self, n_tasks: int) -> Array:
        return np.bincount(self.operands["task_index"], minlength=n_tasks)

    def take(self, rows: Array) -> Listing:
        """By a mask or by indices."""
        if rows.dtype == bool and rows.all():
            return self
        ranks = self.operands["rank"].astype(np.int64)
        axes, _ = keys.spans(keys.starts_of_spans(ranks)[rows], ranks[rows])
        operands = {key: self.operands[key][rows] for key in ("task_index", *OWN_COLUMNS)}
        return Listing(operands, {key: self.axes[key][axes] for key in AXIS_COLUMNS})

    def of_tasks(self, wanted: Array) -> Listing:
        return self.take(wanted[self.operands["task_index"]])


def merged(listings: Sequence[Listing]) -> Listing:
    """In the order of tasks."""
    used = [listing for listing in listings if listing.operands["rank"].size] or listings[:1]
    if len(used) == 1:
        return used[0]
    columns = ("task_index", *OWN_COLUMNS)
    operands = {key: np.concatenate([own.operands[key] for own in used]) for key in columns}
    axes = {key: np.concatenate([own.axes[key] for own in used]) for key in AXIS_COLUMNS}
    return Listing(operands, axes).take(np.argsort(operands["task_index"], kind="stable"))


def compare(listing: Listing, witness: Listing, n_tasks: int) -> tuple[Array, Array]:
    """For each task, whether the two differ in an operand that both have, and whether `listing`
    lacks one. A function's operands are in one order in all sources, and a cut takes the last."""
    places = []
    for own in (listing, witness):
        instances = keys.instance_keys(own.operands)
        # No function has 2**20 operations, but it could have as many operands.
        places.append(instances << 8 | keys.ordinals(instances))
    _, rows, others = np.intersect1d(places[0], places[1], return_indices=True)
    a, b = listing.take(rows), witness.take(others)
    lacks_some = b.counts(n_tasks) < witness.counts(n_tasks)
    differs = (a.operands["op"] != b.operands["op"]) | (a.operands["write"] != b.operands["write"])
    has_bases = (a.operands["base"] != -1) & (b.operands["base"] != -1)
    differs |= has_bases & (a.operands["base"] != b.operands["base"])
    has_boxes = (a.operands["rank"] > 0) & (b.operands["rank"] > 0)
    differs |= has_boxes & (a.operands["rank"] != b.operands["rank"])

    found = np.zeros(n_tasks, bool)
    found[a.operands["task_index"][differs]] = True
    a, b = a.take(has_boxes & ~differs), b.take(has_boxes & ~differs)
    owners = np.repeat(a.operands["task_index"], a.operands["rank"])
    for key in AXIS_COLUMNS:
        found[owners[a.axes[key] != b.axes[key]]] = True
    return found, lacks_some
