"""Decodes the few keys of program.json that tilecodec uses. The file can have hundreds of MB."""

from __future__ import annotations

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from tilecodec._errors import Error
from tilecodec._io.source import Source
from tilecodec._io.text import read_utf8

T = TypeVar("T")

#: The values of `graphtype`. The compiler cuts the graph of a loop body into leaves, and the root
#: function is that body with a call in place of each leaf.
CONTROL, GRAPH, ROOT, LEAF = range(4)

_Int32 = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
#: For a key that is absent. A `Raw` value is decoded only if it is needed, and most never are.
_NO_ITEMS = Raw(b"[]")


class Attributes(Struct, gc=False, frozen=True):
    is_atomic_add: object = msgspec.field(default=False, name="op_attr_atomic_add")
    accumulates: object = msgspec.field(default=False, name="accumulate")
    adds_in_memory: object = msgspec.field(default=False, name="op_attr_gm_acc")
    #: The place of its operand among all that its leaf's operations have, in 9.x and in 0.2.
    order: int = msgspec.field(default=-1, name="gm_tensor_param_idx_in_call")
    order_in_02: int = msgspec.field(default=-1, name="GmTensorParamIdxInCallFunc")


class Operation(Struct, gc=False):
    """An operation of a function. `inputs` and `outputs` are numbers of that function's tensors."""

    opcode: str = ""
    opmagic: _Int32 = -1
    subgraphid: int = -1
    calleehash: str = ""
    file: str = ""
    line: _Int32 = 0
    inputs: tuple[int, ...] = msgspec.field(default=(), name="ioperands")
    outputs: tuple[int, ...] = msgspec.field(default=(), name="ooperands")
    attr: Raw = _NO_ITEMS
    op_attr: Attributes = Attributes()


class Cast(Struct, array_like=True, gc=False):
    tensor: int


class Tensor(Struct, gc=False):
    magic: int = -1
    rawtensor: int = -1


class RawTensor(Struct, gc=False):
    rawmagic: int = -1
    symbol: str = ""
    datatype: int = -1
    rawshape: tuple[int, ...] = ()


class Function(Struct, gc=False):
    """A function of any `graphtype`. `dynamic` has the bounds or the conditions of a loop."""

    graphtype: int = -1
    hash: str = ""
    rawname: str = ""
    funcmagic: int = -1
    root_func_magic: int = -1
    file: str = ""
    line: _Int32 = 0
    incasts: tuple[Cast, ...] = ()
    outcasts: tuple[Cast, ...] = ()
    operations: tuple[Operation, ...] = ()
    tensors: Raw = _NO_ITEMS
    rawtensors: Raw = _NO_ITEMS
    dynamic: Raw = _NO_ITEMS


class _Program(Struct):
    functions: list[Function]


def decoded(text: Raw | bytes | memoryview, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise Error(f"it is not as PyPTO writes it: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Error(f"it is cut, or is not JSON ({error})") from None


def raw_tensors_of(function: Function) -> dict[int, int]:
    """Returns, by the number of each tensor, that of the raw tensor whose memory it is in."""
    return {tensor.magic: tensor.rawtensor for tensor in decoded(function.tensors, list[Tensor])}


def read_functions(source: Source) -> list[Function]:
    """Returns the functions of a program.json. The file stays in memory for as long as they do."""
    return decoded(read_utf8(source), _Program).functions
