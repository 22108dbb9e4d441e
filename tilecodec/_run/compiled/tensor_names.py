"""The tensors of a root function: their names in the kernel's source, and their elements."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from tilecodec._data_types import DataType
from tilecodec._run.compiled.program_json import (
    CONTROL,
    Function,
    Operation,
    RawTensor,
    decoded,
    raw_tensors_of,
)

_DTYPES = {dtype.value: dtype for dtype in DataType}
_MAX_BITS = 2**62
#: The compiler's names for tensors that pass between functions, and any that is no identifier.
_MADE_UP_NAME = re.compile(
    r".*(IN|OUT)CAST_.*|Tensor[A-Z]|TENSOR_.*|.*_TensorExtract|(View|Range|Assemble)_.*"
    r"|batchResult.*|Index|Value|.*\W.*"
)
#: Inside a function it makes many more, and names them as its C++ names things.
_CAMEL_CASE = re.compile(r"[a-z][A-Z]|[A-Z][a-z]")


class TensorInfo(NamedTuple):
    """What program.json says of a tensor.

    `name` is None unless the kernel's author has given one. `bits` are those of an element, and
    `size` is the tensor's bytes; each is 0 if it is not known. `number` tells it from the other
    tensors of its function. `shape` is empty unless it is the same in every call.
    """

    name: str | None = None
    dtype: str | None = None
    bits: int = 0
    size: int = 0
    number: int = -1
    shape: tuple[int, ...] = ()


def names_between_functions(functions: Iterable[Function]) -> set[str]:
    """Returns the names of the kernel's arguments, and of what its loops pass to each other."""
    control = (function for function in functions if function.graphtype == CONTROL)
    return {
        raw.symbol for function in control for raw in decoded(function.rawtensors, list[RawTensor])
    }


def _is_from_source(name: str, between_functions: set[str]) -> bool:
    """Returns whether a tensor's name is from the kernel's source, and not made up by the
    compiler."""
    if not name or _MADE_UP_NAME.fullmatch(name):
        return False
    return name in between_functions or not _CAMEL_CASE.search(name)


def _info_of(number: int, raw: RawTensor, between_functions: set[str]) -> TensorInfo:
    name = raw.symbol if _is_from_source(raw.symbol, between_functions) else None
    if (dtype := _DTYPES.get(raw.datatype)) is None:
        return TensorInfo(name, number=number)
    shape = raw.rawshape if min(raw.rawshape, default=0) > 0 else ()
    total = dtype.bits * math.prod(shape) if shape else 0
    size = (total + 7) // 8 if total < _MAX_BITS else 0
    return TensorInfo(name, dtype.name, dtype.bits, size, number, shape)


def tensors_of(
    root: Function, hubs: Iterable[Operation], between_functions: set[str]
) -> dict[int, TensorInfo]:
    """Returns each tensor of a root function by its `magic`. One without a name gets that of the
    tensor which one of the `hubs` reshapes it to, because the two are the same memory."""
    raws = decoded(root.rawtensors, list[RawTensor])
    infos = {raw.rawmagic: _info_of(at, raw, between_functions) for at, raw in enumerate(raws)}
    raw_of = raw_tensors_of(root)
    for hub in hubs:
        source, result = (
            raw_of.get(min(tensors, default=-1), -1) for tensors in (hub.inputs, hub.outputs)
        )
        if source in infos and result in infos and not infos[source].name:
            infos[source] = infos[source]._replace(name=infos[result].name)
    return {magic: infos.get(raw, TensorInfo()) for magic, raw in raw_of.items()}
