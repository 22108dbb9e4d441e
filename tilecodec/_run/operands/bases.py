"""The one address space in which the search for overlaps compares all operands.

An operand's base is where its tensor begins in that space. Where PyPTO gave no real address, the
base is made up, in a range that no real address reaches. Only this module knows those ranges.
Other code asks for the `BaseKind`.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import numpy as np

from tilecodec._arrays import Array

#: The base of an operand whose memory nothing tells.
NOWHERE = -1
#: No real address is as high as any of these.
POOL_START = 2**59
_SPREAD_START, _SPREAD_BITS = 2**58, 46
_ARGUMENT_SHIFT = 2**57


class BaseKind(IntEnum):
    """What a base stands for. Only an ADDRESS means the same in every task of a launch."""

    ADDRESS = 0
    UNKNOWN = 1
    #: The runtime's number for a buffer.
    BUFFER_NUMBER = 2
    #: A place in the task's workspace, as the program gives it.
    POOL_OFFSET = 3


def kinds_of_bases(bases: Array) -> Array:
    """Returns the `BaseKind` of each base."""
    kinds = np.full(bases.size, BaseKind.ADDRESS, np.uint8)
    if bases.min(initial=0) < 0:
        kinds[bases == NOWHERE] = BaseKind.UNKNOWN
        kinds[bases < NOWHERE] = BaseKind.BUFFER_NUMBER
    kinds[bases >= POOL_START] = BaseKind.POOL_OFFSET
    return kinds


def base_of_buffer(numbers: Array) -> Array:
    """Returns bases for the buffers with these numbers."""
    return NOWHERE - 1 - numbers


def base_in_pool(offsets: Array) -> Array:
    """Returns bases for these offsets in a task's workspace."""
    return POOL_START + offsets


def base_of_argument(numbers: Any) -> Any:
    """Returns bases, 64 TiB apart, for kernel arguments that have no real address yet."""
    return _SPREAD_START + (numbers << _SPREAD_BITS)


def with_arguments_apart(bases: Array, is_argument: Array) -> Array:
    """Returns the bases with all kernel arguments moved away from the workspace. The two never
    share memory on an NPU, but the simulator lets the workspace run over the arguments."""
    moved: Array = bases + is_argument * _ARGUMENT_SHIFT
    return moved
