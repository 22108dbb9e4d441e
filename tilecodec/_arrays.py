"""Array helpers for every layer. Most turn what callers pass into arrays that the C core can take,
without changing any value."""

from __future__ import annotations

import io
import operator
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilecodec._errors import Error

Array = NDArray[Any]


class SupportsArray(Protocol):
    """A NumPy array, a pandas series, a torch tensor and the like."""

    def __array__(self) -> Array: ...


Integer = int | np.integer[Any]
Integers = int | SupportsArray | Sequence["Integers"]

WORD = np.dtype(np.uint64)
MAX_WORD = 2**64 - 1


def record_dtype(
    fields: Iterable[tuple[str, DTypeLike, int]], size: int, align: bool = False
) -> np.dtype[Any]:
    """Each field has a name, a dtype and an offset."""
    names, formats, offsets = zip(*fields, strict=True)
    layout: Any = {"names": names, "formats": formats, "offsets": offsets, "itemsize": size}
    dtype: np.dtype[Any] = np.dtype(layout, align=align)
    return dtype


def is_scalar(value: object) -> bool:
    return isinstance(value, (int, np.generic))


def at_index(flat_index: int, shape: tuple[int, ...]) -> str:
    if not shape:
        return ""
    index = tuple(map(int, np.unravel_index(flat_index, shape)))
    return f" at index {index[0] if len(index) == 1 else index}"


def out_of_range(name: str, value: int, where: str, limit: int) -> str:
    return f"{name}: {value}{where} is outside 0 to {limit}"


def as_int(value: Any, name: str, limit: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise Error(f"{name}: {value!r} is not an integer") from None
    if not 0 <= number <= limit:
        raise Error(out_of_range(name, number, "", limit))
    return number


def as_int_tuple(values: Any, name: str, limit: int) -> tuple[int, ...]:
    if not isinstance(values, Iterable):
        raise Error(f"{name}: expected a sequence of integers, not {values!r}")
    return tuple(as_int(value, f"{name}[{axis}]", limit) for axis, value in enumerate(values))


def starts_of_spans(counts: Array) -> Array:
    """Where each span starts, if they follow one another with these lengths."""
    starts: Array = np.cumsum(counts, dtype=np.int64) - counts
    return starts


def is_masked(values: Any) -> bool:
    """Returns whether any value is masked. Other arrays do not make NumPy import `np.ma`."""
    return hasattr(values, "mask") and bool(np.ma.is_masked(values))


def integer_array(values: Any, name: str) -> Array:
    """An array of any integer dtype, or of Python integers where none holds them all."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise Error(f"{name}: not an array of integers: {error}") from None
    if is_masked(values):
        raise Error(f"{name}: has masked values, which no integer stands for")
    if array.dtype.kind in "iub":
        return array
    if array.size == 0 and not isinstance(values, np.ndarray):
        return array.astype(WORD)
    if array.dtype.kind != "O" and isinstance(values, np.ndarray):
        where = at_index(0, array.shape) if array.size else ""
        raise Error(f"{name}: the value{where} is {array.dtype}, not an integer")
    # NumPy makes floats of a list that mixes small and very large integers.
    array = np.array(values, dtype=object)
    for index, value in enumerate(array.flat):
        if not isinstance(value, (int, np.integer)):
            kind = type(value).__name__
            raise Error(
                f"{name}: {value!r}{at_index(index, array.shape)} is {kind}, not an integer"
            )
        array.flat[index] = int(value)
    return array


def check_range(array: Array, name: str, limit: int) -> None:
    if array.size and (int(array.min()) < 0 or int(array.max()) > limit):
        flat = array.reshape(-1)
        bad = flat < 0
        if int(array.max()) > limit:
            bad |= flat > (limit if array.dtype == object else array.dtype.type(limit))
        index = int(np.argmax(bad))
        raise Error(out_of_range(name, int(flat[index]), at_index(index, array.shape), limit))


def c_array(array: Array, dtype: DTypeLike) -> Array:
    """`array` itself if it is contiguous, aligned and of this dtype, else such a copy."""
    flags = array.flags
    if array.dtype == dtype and flags.c_contiguous and flags.aligned:
        return array
    return np.array(array, dtype=dtype, order="C")


def checked_array(values: Any, name: str, limit: int, dtype: DTypeLike) -> Array:
    array = integer_array(values, name)
    check_range(array, name, limit)
    return c_array(array, dtype)


def raw_bytes(values: object) -> Array | None:
    """The bytes of `bytes`, a memory map and the like. None for what has typed elements."""
    if isinstance(values, (np.ndarray, np.generic)):
        return None
    try:
        view = memoryview(values)  # type: ignore[arg-type]
    except TypeError:
        return None
    if view.itemsize != 1:
        return None
    return np.frombuffer(view if view.c_contiguous else view.tobytes(), np.uint8)


def view_bytes(data: Array, dtype: np.dtype[Any], name: str) -> Array:
    if data.size % dtype.itemsize:
        raise Error(
            f"{name}: {data.size} bytes are not a whole number of {dtype.itemsize}-byte words; "
            f"the last one, at offset {data.size - data.size % dtype.itemsize}, is cut"
        )
    return np.ascontiguousarray(data).reshape(-1).view(dtype)


def as_words(values: Any, name: str = "words") -> Array:
    """uint64 words. An int64 array stands for the same bits, and bytes are little-endian."""
    if type(values) is np.ndarray and values.dtype == WORD:
        return c_array(values, WORD)
    data = raw_bytes(values)
    if data is not None:
        return c_array(view_bytes(data, WORD, name), WORD)
    array = integer_array(values, name)
    typed = not isinstance(values, (int, list, tuple, range))
    if array.dtype.kind == "i" and array.itemsize == 8 and typed:
        return c_array(array, np.int64).view(WORD)
    if array.dtype.kind != "u":
        check_range(array, name, MAX_WORD)
    return c_array(array, WORD)


def broadcast_shape(arrays: dict[str, Array]) -> tuple[int, ...]:
    shapes = {array.shape for array in arrays.values()}
    try:
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        listed = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise Error(f"the shapes do not broadcast: {listed}") from None


def output_for(out: object, name: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    """Where the C core writes: `out` itself, or a new array if that is None or strided."""
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray) or out.dtype != dtype or out.shape != shape:
        found = f"{out.dtype} {out.shape}" if isinstance(out, np.ndarray) else type(out).__name__
        raise Error(f"{name}: expected an array of {dtype} {shape}, not {found}")
    flags = out.flags
    if not flags.writeable:
        raise Error(f"{name}: the array is read-only")
    return out if flags.c_contiguous and flags.aligned else np.empty(shape, dtype)


def deliver(result: Array, out: Array | None) -> Array:
    if out is None or out is result:
        return result
    out[...] = result
    return out


def is_npy(data: bytes | Array) -> bool:
    return bytes(data[: len(np.lib.format.MAGIC_PREFIX)]) == np.lib.format.MAGIC_PREFIX


def load_npy(data: bytes | Array) -> Array:
    # NumPy saves float8_e5m2 under a name that it cannot load.
    file = io.BytesIO(bytes(data).replace(b"{'descr': '<f1'", b"{'descr': '|V1'", 1))
    try:
        array: Array = np.lib.format.read_array(file)
    except Exception as error:  # NumPy's header parser lets several kinds through
        raise Error(f"not a usable .npy file: {error}") from None
    return array
