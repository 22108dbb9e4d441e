"""One of the two launches that are compared."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._run.stretch import LaunchGroup
from tilecodec._trace import keys
from tilecodec._trace.rows import Tables, stacked
from tilecodec._trace.table import positions


class TagNumbers:
    """Equal runs have different tags, so a tag becomes the number that its slot had before it."""

    def __init__(self, launch: LaunchGroup) -> None:
        seen = np.zeros(0, np.int64)
        for rows in launch.rows(("snapshots", "fills", "lookups")):
            tagged = stacked("tagged", list(rows.values()), ("slot", "tag"))
            order = np.argsort(positions(tagged), kind="stable")
            seen = np.append(seen, keys.joined(tagged["slot"], tagged["tag"])[order])
            seen = seen[np.sort(keys.first_rows(seen))]
        self._tags, self._numbers = seen, keys.ordinals(seen >> 32)

    def of(self, slots: Array, tags: Array) -> Array:
        return keys.look_up(self._tags, self._numbers, keys.joined(slots, tags))


class Compared(NamedTuple):
    """Some tasks of a launch, with the names of its functions by key."""

    rows: Tables
    names: dict[int, str]
    tags: TagNumbers
