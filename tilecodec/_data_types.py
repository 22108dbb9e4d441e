"""PyPTO's data types."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from tilecodec._errors import Error, import_extra

E = TypeVar("E", bound=IntEnum)


class _Facts(NamedTuple):
    bits: int
    is_float: bool
    cann: int
    numpy: str | None = None
    ml_dtypes: str | None = None


class DataType(IntEnum):
    """The type of a tensor's elements, with PyPTO's names and numbers."""

    INT4 = 0
    INT8 = 1
    INT16 = 2
    INT32 = 3
    INT64 = 4
    FP8 = 5
    FP16 = 6
    FP32 = 7
    BF16 = 8
    HF4 = 9
    HF8 = 10
    UINT8 = 11
    UINT16 = 12
    UINT32 = 13
    UINT64 = 14
    BOOL = 15
    DOUBLE = 16
    FP8E4M3 = 17
    FP8E5M2 = 18
    FP8E8M0 = 19
    FP4_E2M1X2 = 20
    FP4_E1M2X2 = 21
    FP4_E2M1 = 22
    FP4_E1M2 = 23

    @classmethod
    def parse(cls, value: DataTypeLike) -> DataType:
        """Takes a member, a value, a name with or without `DT_`, or a dtype of NumPy or torch, or
        the name of that."""
        given: Any = str(value) if type(value).__module__ == "torch" else value
        if isinstance(value, np.dtype) or (
            isinstance(value, type) and issubclass(value, np.generic)
        ):
            dtype = np.dtype(value)
            given = dtype.name if dtype.isnative else dtype.str
        if isinstance(given, str):
            usual = given.upper().removeprefix("DT_")
            given = _BY_LIBRARY_NAME.get(given.removeprefix("torch."), usual)
        return member_of(cls, given)

    @property
    def full_name(self) -> str:
        """As PyPTO's Python interface spells it, such as "DT_FP16"."""
        return f"DT_{self.name}"

    @property
    def bits(self) -> int:
        """The width of one element."""
        return _FACTS[self.name].bits

    @property
    def bytes(self) -> int:
        """The size that layouts reckon with: 1 for the 4-bit types."""
        return max(self.bits // 8, 1)

    @property
    def is_float(self) -> bool:
        """Whether it is a floating-point type."""
        return _FACTS[self.name].is_float

    @property
    def cann(self) -> int:
        """CANN's code for the type. Several types share one."""
        return _FACTS[self.name].cann

    def numpy_dtype(self, *, ml_dtypes: bool = False) -> np.dtype[Any]:
        """A type that NumPy lacks is a raw unsigned integer, or with `ml_dtypes` that package's."""
        facts = _FACTS[self.name]
        if facts.numpy or not ml_dtypes:
            return np.dtype(facts.numpy or f"u{self.bytes}")
        if not facts.ml_dtypes:
            raise Error(f"ml_dtypes has no type for {self.name}")
        package = import_extra("ml_dtypes", "ml-dtypes", f"a NumPy type for {self.name}")
        dtype: np.dtype[Any] = np.dtype(getattr(package, facts.ml_dtypes))
        return dtype


class TorchDtype(Protocol):
    """A `torch.dtype`, as a type checker can know it without torch."""

    @property
    def is_floating_point(self) -> bool: ...


DataTypeLike = DataType | str | int | np.dtype[Any] | type[np.generic] | TorchDtype


def ml_dtypes_name(dtype: DataType) -> str | None:
    return _FACTS[dtype.name].ml_dtypes


def torch_name(dtype: DataType) -> str | None:
    """Returns torch's name for a type that NumPy lacks."""
    return _FP4_PAIRS if dtype is DataType.FP4_E2M1X2 else ml_dtypes_name(dtype)


def member_of(enum: type[E], value: Any) -> E:
    """An enumeration's member, from itself, its name or its value."""
    try:
        if isinstance(value, IntEnum) and not isinstance(value, enum):
            raise ValueError
        return enum[value] if isinstance(value, str) else enum(value)
    except (KeyError, ValueError):
        members = ", ".join(enum.__members__)
        raise Error(f"{value!r} is not a {enum.__name__}; those are {members}") from None


_FACTS = {
    "INT4": _Facts(4, False, 29, ml_dtypes="int4"),
    "INT8": _Facts(8, False, 2, "int8"),
    "INT16": _Facts(16, False, 6, "int16"),
    "INT32": _Facts(32, False, 3, "int32"),
    "INT64": _Facts(64, False, 9, "int64"),
    "FP8": _Facts(8, True, 28),
    "FP16": _Facts(16, True, 1, "float16"),
    "FP32": _Facts(32, True, 0, "float32"),
    "BF16": _Facts(16, True, 27, ml_dtypes="bfloat16"),
    "HF4": _Facts(4, True, 28),
    "HF8": _Facts(8, True, 34),
    "UINT8": _Facts(8, False, 4, "uint8"),
    "UINT16": _Facts(16, False, 7, "uint16"),
    "UINT32": _Facts(32, False, 8, "uint32"),
    "UINT64": _Facts(64, False, 10, "uint64"),
    "BOOL": _Facts(8, False, 12, "bool"),
    "DOUBLE": _Facts(64, True, 11, "float64"),
    "FP8E4M3": _Facts(8, True, 36, ml_dtypes="float8_e4m3fn"),
    "FP8E5M2": _Facts(8, True, 35, ml_dtypes="float8_e5m2"),
    "FP8E8M0": _Facts(8, True, 37, ml_dtypes="float8_e8m0fnu"),
    "FP4_E2M1X2": _Facts(8, True, 40),
    "FP4_E1M2X2": _Facts(8, True, 41),
    "FP4_E2M1": _Facts(4, True, 40, ml_dtypes="float4_e2m1fn"),
    "FP4_E1M2": _Facts(4, True, 41),
}
_FP4_PAIRS = "float4_e2m1fn_x2"
_BY_LIBRARY_NAME = {_FP4_PAIRS: "FP4_E2M1X2"} | {
    numpy_name: name
    for name, facts in _FACTS.items()
    if (numpy_name := facts.numpy or facts.ml_dtypes)
}
