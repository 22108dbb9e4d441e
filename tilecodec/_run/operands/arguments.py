"""The kernel arguments of launches, and where each is taken to be.

A launch that builds the control-flow cache has no tensors yet. PyPTO puts argument i at the made-up
address (i + 1) x 4 GiB, so a larger one seems to reach into the next, and one buffer that is passed
twice seems to be two.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tilecodec._arrays import Array
from tilecodec._once import once
from tilecodec._run.group import LaunchGroup
from tilecodec._run.operands.bases import base_of_argument
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.rows import concatenate

_STEP_BITS, _MOST_ARGUMENTS = 32, 1024

#: Arguments that share a buffer. It maps a made-up address to that of the buffer's first argument,
#: and to its offset from there.
SharedBuffers = Mapping[int, tuple[int, int]]


def is_made_up(addresses: Any) -> Any:
    steps = addresses >> _STEP_BITS
    return (addresses == steps << _STEP_BITS) & (steps > 0) & (steps <= _MOST_ARGUMENTS)


def _spread(addresses: Any) -> Any:
    return base_of_argument(addresses >> _STEP_BITS)


class Arguments:
    """The kernel arguments of a group's launches. `table` has their rows."""

    def __init__(self, group: LaunchGroup, shared: SharedBuffers) -> None:
        self._group, self._shared = group, shared
        self.table = concatenate(list(group.rows(["arguments"])))["arguments"]

    @once
    def _buffers(self) -> Array:
        """A key for each argument's launch and buffer number. The buffer is the first that its slot
        holds, because a kernel can assign another tensor to the name."""
        slots = keys.joined(self.table["launch"], self.table["slot"])
        buffers = np.full(slots.size, -1)
        for rows in self._group.rows(["casts"]):
            casts = rows["casts"]
            cast_slots = keys.joined(casts["launch"], casts["slot"])
            found = keys.look_up(cast_slots, casts["buffer"], slots)
            buffers = np.where(buffers < 0, found, buffers)
        return keys.joined(self.table["launch"], buffers)

    def addresses_of(self, launches: Array, buffers: Array) -> Array:
        """Returns the address of each of these buffers of these launches, or -1 for one that is no
        argument."""
        return keys.look_up(self._buffers, self.table["address"], keys.joined(launches, buffers))

    @once
    def _building_cache(self) -> Array:
        """The launches that may build the control-flow cache. Those without a log are among them,
        because there only an operand's address tells."""
        launches, real = self.table["launch"], ~is_made_up(self.table["address"].astype(np.int64))
        unlogged = [logged.launch for logged in self._group.logged_launches if logged.is_from_dumps]
        building = launches[~keys.contains(launches[real], launches)]
        return np.append(building, np.array(unlogged, np.int64))

    def bases_for(
        self, part: Part, task_indices: Array, addresses: Array, may_be_argument: Array
    ) -> Array:
        """Returns the bases for operands at these addresses. A made-up address is replaced by one
        that keeps the arguments apart, unless they share a buffer."""
        if not self._building_cache.size:
            return addresses
        is_building = keys.contains(self._building_cache, part.launch)[task_indices]
        is_moved = is_building & may_be_argument & is_made_up(addresses)
        bases = np.where(is_moved, _spread(addresses), addresses)
        for address, (owner, offset) in self._shared.items():
            bases[is_moved & (addresses == address)] = _spread(owner) + offset
        return bases
