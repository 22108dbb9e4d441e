"""What every wrapper needs. Arrays reach C through `pointer`, which checks them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from tilecodec._arrays import Array, record_dtype
from tilecodec._errors import Error

try:
    from tilecodec._core import ffi as _ffi, lib as _lib
except ModuleNotFoundError as error:
    raise ImportError(
        f"tilecodec in {os.path.dirname(os.path.dirname(__file__))} has no compiled core. "
        "To use it from its source folder, install it with: pip install -e ."
    ) from error

CData = Any

lib: Any = _lib
ffi: Any = _ffi

_DTYPES = {
    "_Bool": np.dtype(bool),
    **{
        f"{sign}int{bits}_t": np.dtype(f"{sign}int{bits}")
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}
_ARRAY_TYPES = {dtype: ffi.typeof(f"{name}[]") for name, dtype in _DTYPES.items()}


def pointer(array: Array, *, writable: bool = False) -> CData:
    """A C array of the same element type, which keeps `array` alive.

    cffi then refuses it wherever the C prototype wants another type. It also refuses strided
    arrays, but not unaligned or byte-swapped ones.
    """
    if not array.flags.aligned:
        raise TypeError("an unaligned array reached the C core")
    return ffi.from_buffer(_ARRAY_TYPES[array.dtype], array, writable)


def chars(buffer: bytes | bytearray | Array, *, writable: bool = False) -> CData:
    # CPython can crash when it collects a cycle in which a memoryview is lent out.
    if isinstance(buffer, memoryview):
        raise TypeError("a memoryview reached the C core")
    return ffi.from_buffer(buffer, require_writable=writable)


def structs(name: str, array: Array) -> CData:
    if array.dtype != dtype_of(name) or not array.flags.aligned:
        raise TypeError(f"not an aligned array of {name}")
    return ffi.from_buffer(f"{name}[]", array)


def owned(handle: CData, free: Callable[[CData], None]) -> CData:
    if handle == ffi.NULL:
        raise MemoryError
    return ffi.gc(handle, free)


def new_vec() -> CData:
    return ffi.gc(ffi.new("tc_vec *"), lib.tc_vec_free)


def vec_view(vec: CData) -> Array:
    """The bytes of a vector, without a copy. The view is void once the vector changes or dies."""
    return np.frombuffer(ffi.buffer(vec.data, vec.size) if vec.size else b"", np.uint8)


def vec_items(vec: CData, ctype: str) -> Array:
    return vec_view(vec).copy().view(dtype_of(ctype))


def _flat_fields(ctype: Any, base: int) -> Iterator[tuple[str, np.dtype[Any], int]]:
    for name, field in ctype.fields:
        if field.type.kind == "struct":
            yield from _flat_fields(field.type, base + field.offset)
        elif field.type.kind == "array":
            items = _DTYPES[field.type.item.cname], (field.type.length,)
            yield name, np.dtype(items), base + field.offset
        else:
            yield name, _DTYPES[field.type.cname], base + field.offset


@cache
def dtype_of(name: str) -> np.dtype[Any]:
    """The dtype of a C type. A struct has the fields of nested structs inline."""
    if name in _DTYPES:
        return _DTYPES[name]
    ctype = ffi.typeof(name)
    return record_dtype(_flat_fields(ctype, 0), ffi.sizeof(ctype), align=True)


@cache
def _column_dtypes(struct: str) -> dict[str, np.dtype[Any]]:
    fields = ffi.typeof(struct).fields
    return {
        name: _DTYPES[field.type.item.cname]
        for name, field in fields
        if field.type.kind == "pointer"
    }


def column_pointers(struct: str, columns: Mapping[str, Array]) -> dict[str, CData]:
    """For those fields of a struct that are among the columns, converted to the field's type. The
    struct does not keep them alive."""
    return {
        name: pointer(np.ascontiguousarray(columns[name], dtype))
        for name, dtype in _column_dtypes(struct).items()
        if name in columns
    }


def new_columns(struct: str, n_rows: int) -> tuple[dict[str, Array], CData]:
    """For C to fill: an array for each field of a struct, and that struct."""
    columns = {name: np.empty(n_rows, dtype) for name, dtype in _column_dtypes(struct).items()}
    pointers = {name: pointer(column, writable=True) for name, column in columns.items()}
    return columns, ffi.new(f"{struct} *", pointers)


def enum_names(name: str, prefix: str) -> tuple[str, ...]:
    elements = ffi.typeof(name).elements
    return tuple(elements[value].removeprefix(prefix).lower() for value in sorted(elements))


def call(
    function: Callable[..., int], *args: object, explain: Callable[[int, CData], str] | None = None
) -> None:
    """Calls a function that returns a status, and raises for a bad one.

    With `explain`, the function also gets a `tc_error`, and `explain` words it.
    """
    detail = ffi.new("tc_error *") if explain else None
    status = function(*args, detail) if explain else function(*args)
    if status == lib.TC_OK:
        return
    if status == lib.TC_NO_MEMORY:
        raise MemoryError
    if status == lib.TC_OVERLAP:
        raise Error("out: shares memory with another argument")
    raise Error(explain(status, detail) if explain else f"the C core gave status {status}")


def kernel() -> str:
    """The instruction set that tilecodec's own code uses: "avx512", "avx2", "neon" or "scalar". The
    environment variable TILECODEC_KERNEL chooses another. All give the same results."""
    return str(ffi.string(lib.tc_kernel_name()).decode())


def available_kernels() -> tuple[str, ...]:
    """The instruction sets for which tilecodec has code that this CPU can run, best first. They
    have nothing to do with a PyPTO kernel."""
    names: list[str] = []
    while (name := lib.tc_kernel_available(len(names))) != ffi.NULL:
        names.append(ffi.string(name).decode())
    return tuple(names)


def use_kernel(name: str) -> None:
    if not lib.tc_kernel_select(os.fsencode(name)):
        known = ", ".join(available_kernels())
        raise Error(
            f"TILECODEC_KERNEL: this machine has no instruction set {name!r}; it has {known}"
        )


if _forced := os.environ.get("TILECODEC_KERNEL"):
    use_kernel(_forced)
