"""The runtime's records of the memory behind outcasts."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._data_types import member_of
from tilecodec._errors import Error, excerpt


class OutcastProperty(IntEnum):
    """Whose memory a function's output is in."""

    EXTERNAL = 0
    """Not the runtime's, such as a kernel argument."""
    DEVTASK_INNER_OUTCAST = 1
    """Workspace that lasts for one task."""
    BOUNDARY_OUTCAST = 2
    """A block of a pool, which can outlive the task."""


_FIELDS = {
    "addr": "<u8",
    "ws_id": "<u4",
    "cell_match_addr": "<u8",
    "cell_match_ws_id": "<u4",
    "property": "u1",
    "is_cache": "u1",
    "ref_count": "<u4",
}
_POOL_LINK = 8
# A layout is named by the date on which it came, or by a release that has it.
# name: (size, the offset of each field)
_LAYOUTS: dict[str, tuple[int, tuple[int | None, ...]]] = {
    "2026-01-08": (16, (0, None, None, None, 8, None, 12)),
    **dict.fromkeys(("2026-01-13", "0.2"), (16, (0, None, None, None, 8, 9, 12))),
    "2026-04-09": (24, (0, 8, None, None, 16, 17, 20)),
    **dict.fromkeys(("2026-05-13", "9.1", "9.2"), (40, (0, 8, 16, 24, 32, 33, 36))),
    "memory-dump": (72, (0, 8, 32, 40, 64, 65, 68)),
}
_TEXT = re.compile(r"&0x([0-9a-f]{1,16}), (\w+)")


def _record_size(layout: str) -> int:
    if layout not in _LAYOUTS:
        raise Error(f"layout: {layout!r} is not one of {', '.join(_LAYOUTS)}")
    return _LAYOUTS[layout][0]


def outcast_dtype(
    layout: str = "9.2", *, pool: bool = False, stride: int | None = None
) -> np.dtype[Any]:
    """The structured dtype of a record. In the runtime's `pool`, an 8-byte link follows each."""
    size = _record_size(layout)
    usual = size + _POOL_LINK * pool
    step = usual if stride is None else _arrays.as_int(stride, "stride", 2**31 - 1)
    if step < size:
        raise Error(f"stride: {step} is less than a record's {size} bytes")
    places = zip(_FIELDS.items(), _LAYOUTS[layout][1], strict=True)
    fields = [(name, code, at) for (name, code), at in places if at is not None]
    return _arrays.record_dtype(fields, step)


def decode_outcasts(
    buffer: Any, layout: str = "9.2", *, pool: bool = False, stride: int | None = None
) -> Array:
    """A structured view of the records in a buffer, without a copy. Values are not checked."""
    dtype = outcast_dtype(layout, pool=pool, stride=stride)
    try:
        data = np.frombuffer(buffer, np.uint8)
    except (TypeError, ValueError, BufferError) as error:
        raise Error(f"buffer: expected contiguous bytes: {error}") from None
    count, rest = divmod(data.size, dtype.itemsize)
    if not rest:
        return data.view(dtype)
    if rest < _record_size(layout):
        raise Error(
            f"buffer: record {count}, at offset {data.size - rest}, "
            f"is cut after {rest} of {_record_size(layout)} bytes"
        )
    # Only what follows the last record is missing.
    return np.ndarray(count + 1, outcast_dtype(layout), data, strides=dtype.itemsize)


def encode_outcasts(
    records: Array | Mapping[str, Any],
    layout: str = "9.2",
    *,
    pool: bool = False,
    stride: int | None = None,
) -> bytes:
    """The bytes of records, from a structured array or from columns that broadcast.

    Missing fields and padding are zero. A field that the layout lacks must be zero.
    """
    dtype = outcast_dtype(layout, pool=pool, stride=stride)
    names = (
        records.dtype.names if isinstance(records, (np.ndarray, np.void)) else tuple(records)
    ) or ()
    if not names or set(names) - set(_FIELDS):
        raise Error(
            f"records: expected fields among {', '.join(_FIELDS)}, not {', '.join(names) or 'none'}"
        )
    limits = {
        name: int(np.iinfo(code).max) if name in (dtype.names or ()) else 0
        for name, code in _FIELDS.items()
    }
    columns = {
        name: _arrays.checked_array(records[name], name, limits[name], _FIELDS[name])
        for name in names
    }
    shape = _arrays.broadcast_shape(columns)
    data = np.zeros((*shape, dtype.itemsize), np.uint8)
    for name, column in columns.items():
        if limits[name]:
            data.view(dtype)[name][..., 0] = column
    return data.tobytes()


def format_outcast(addr: int, property: OutcastProperty | str | int) -> str:
    """PyPTO's text for a record: `&0x12c0, EXTERNAL`."""
    return (
        f"&{_arrays.as_int(addr, 'addr', _arrays.MAX_WORD):#x}, "
        f"{member_of(OutcastProperty, property).name}"
    )


def parse_outcast(text: str) -> tuple[int, OutcastProperty]:
    """The address and the property in PyPTO's text for a record."""
    match = _TEXT.fullmatch(text.strip())
    if not match:
        raise Error(f"{excerpt(text)} is not an outcast's text, such as '&0x12c0, EXTERNAL'")
    return int(match[1], 16), member_of(OutcastProperty, match[2])
