"""Arrays of a tile's elements, from lists, NumPy and torch. No value is ever converted."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from tilecodec import _arrays
from tilecodec._arrays import Array
from tilecodec._data_types import DataType, ml_dtypes_name, torch_name
from tilecodec._errors import Error


def holds_elements(kind: DataType, dtype: np.dtype[Any]) -> bool:
    """The type itself, or its bits as unsigned integers."""
    stored_as = kind.numpy_dtype()
    names = stored_as.name, f"uint{8 * stored_as.itemsize}", ml_dtypes_name(kind)
    return dtype.name in names or (dtype.name == "int8" and kind is DataType.INT4)


def _exactly(values: Any, dtype: np.dtype[Any], name: str) -> Array:
    try:
        with np.errstate(all="ignore"):
            given = np.asarray(values)
            array = given.astype(dtype)
        if np.array_equal(array, given, equal_nan=dtype.kind == "f"):
            return array
    except (ValueError, TypeError, OverflowError, RuntimeError):
        pass
    raise Error(f"{name}: its values are not an array that {dtype} holds exactly")


def _of_list(kind: DataType, values: Any, name: str) -> Array:
    stored_as = kind.numpy_dtype()
    # As raw bits, the float 1.0 would become another number.
    if kind.is_float and stored_as.kind == "u":
        return _arrays.checked_array(values, name, 256**stored_as.itemsize - 1, stored_as)
    return _exactly(values, stored_as, name)


def _refuse_masked(values: Any, name: str) -> None:
    if _arrays.is_masked(values):
        raise Error(f"{name}: has masked values, which no element stands for; fill them first")


def _is_torch_tensor(values: object) -> bool:
    """Whoever has one has imported torch, so tilecodec never does."""
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(values, torch.Tensor))


def _torch_bits(tensor: Any, itemsize: int) -> Array:
    return np.asarray(tensor.view(getattr(sys.modules["torch"], f"int{8 * itemsize}")))


def bits_of(values: Any, name: str) -> Array:
    """Returns an array whose elements can be moved as bits. A torch tensor gives integers."""
    _refuse_masked(values, name)
    try:
        if _is_torch_tensor(values) and not values.is_complex():
            return _torch_bits(values.detach(), values.element_size())
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        remedy = "give a NumPy array, or a dense tensor on the CPU (.cpu())"
        raise Error(f"{name}: NumPy cannot read it: {error}; {remedy}") from None
    dtype = array.dtype
    if dtype.kind not in "biufV" or dtype.fields or dtype.itemsize not in (1, 2, 4, 8):
        raise Error(f"{name}: its dtype is {dtype}, which is not one of a tile's elements")
    return array


def like_given(array: Array, given: Any) -> Any:
    """Returns an array that was made from `bits_of(given)` as the same kind of object."""
    if _is_torch_tensor(given):
        return sys.modules["torch"].from_numpy(array).view(given.dtype)
    return array


def as_array(kind: DataType, values: Any, name: str) -> Array:
    """Types that NumPy lacks become raw bits."""
    _refuse_masked(values, name)
    stored_as = kind.numpy_dtype()
    try:
        if _is_torch_tensor(values):
            values = values.detach()
            if str(values.dtype) == f"torch.{torch_name(kind)}":
                return _torch_bits(values, stored_as.itemsize).view(stored_as)
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        remedy = (
            f"give a NumPy array of {stored_as}, or a CPU tensor of {kind.name} (.detach().cpu())"
        )
        raise Error(f"{name}: NumPy cannot read it: {error}; {remedy}") from None
    # NumPy saves a type of ml_dtypes as void.
    is_foreign = stored_as.kind == "u" and not kind.name.startswith("UINT")
    return (
        array.view(stored_as) if is_foreign and array.dtype == f"V{stored_as.itemsize}" else array
    )


def elements_of(kind: DataType, values: Any, name: str) -> Array:
    is_list = isinstance(values, (list, tuple))
    array = (_of_list if is_list else as_array)(kind, values, name)
    if not holds_elements(kind, array.dtype):
        stored_as = kind.numpy_dtype()
        needs = dict.fromkeys(
            (ml_dtypes_name(kind) or stored_as.name, f"raw uint{8 * stored_as.itemsize}")
        )
        raise Error(
            f"{name}: its dtype is {array.dtype}, and {kind.name} needs {' or '.join(needs)}; "
            "convert it first, or view it if it has those bits"
        )
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return _arrays.c_array(array, native)


def nibble_codes(kind: DataType, values: Any, name: str) -> Array:
    """A byte for each element. Signed integers are values of INT4; all else are codes."""
    is_list = isinstance(values, (list, tuple))
    array = _arrays.integer_array(values, name) if is_list else as_array(kind, values, name)
    if kind is DataType.INT4 and array.dtype.kind == "i":
        if (is_bad := (array < -8) | (array > 7)).any():
            index = int(np.argmax(is_bad))
            where = _arrays.at_index(index, array.shape)
            raise Error(f"{name}: {array.flat[index]}{where} is outside -8 to 7")
        return _arrays.c_array(np.asarray(array & 15), np.uint8)
    if array.dtype.kind in "iu" or is_list:
        return _arrays.checked_array(array, name, 15, np.uint8)
    codes = elements_of(kind, array, name).view(np.uint8)
    # ml_dtypes may leave the sign in the upper half of an int4's byte.
    return _arrays.checked_array(codes & 15 if kind is DataType.INT4 else codes, name, 15, np.uint8)
