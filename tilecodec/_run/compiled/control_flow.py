"""Reads the loops of a kernel from the C++ in kernel_aicpu/, as text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from tilecodec._errors import naming
from tilecodec._io.source import MAX_TEXT_FILE, Source
from tilecodec._io.text import decode_text

_TOKEN = re.compile(
    r"//.*|LOOP\(VAR_(?P<loop>\w+),[^{\n]*\{|RUNTIME_RootAlloc\((?P<key>[0-9]{1,9})ULL\)"
    r"|(?P<parallel>PARALLEL_FOR_BEGIN)|RUNTIME_SlotMarkNeedAlloc\((?P<slot>[0-9]{1,9})\)|[{}]"
)
_INDEX = re.compile(r"RUNTIME_SetExpr\(exprList, ([0-9]{1,9}), VALUE_(\w+)\);")
_KERNEL_NAME = re.compile(r"// #name: (?:TENSOR_)?(\S+)")
_SCALAR = re.compile(r"RUNTIME_GetInputData\w*\W+(?:[0-9]+\W+)?ARG_(\w+)")
_ARGUMENT = re.compile(r"#define ARG_(\w+) ([0-9]{1,9})\b")
_UNROLLED = re.compile(r"(.+)_[0-9]+")


class Level(NamedTuple):
    """A loop around a root function. `variable` is its index in the C++, and `name` is that in the
    kernel. Before 9.2, PyPTO adds a loop around the whole kernel, which `is_implicit`."""

    variable: str
    name: str
    is_parallel: bool = False
    is_implicit: bool = False


class Allocation(NamedTuple):
    """A place that gives a slot new memory, in each iteration of these loops."""

    number: int
    loops: tuple[Level, ...]


class ControlFlow(NamedTuple):
    """The loops and allocations of a kernel, by the key of each function.

    `nests` has the loops around the function, from the outermost on. `allocations` has, by slot,
    the allocation that always comes last before the function.
    """

    kernel: str | None
    nests: dict[int, tuple[Level, ...]]
    allocations: dict[int, dict[int, Allocation]]


def _text_of(source: Source) -> str:
    with naming(source.name):
        return decode_text(source.read_bytes(MAX_TEXT_FILE)).decode(errors="surrogateescape")


def _name_of(variable: str, earlier: Mapping[str, str], around: list[Level | None]) -> str:
    """Returns the kernel's name for a loop variable of the C++. An unrolled loop `p` goes on as
    `p_0`, `p_1` and so on, and those get the name of `p`."""
    rest = _UNROLLED.fullmatch(variable)
    if rest and rest[1] in earlier and all(rest[1] != level.variable for level in around if level):
        return earlier[rest[1]]
    return variable.removeprefix("loop_idx_")


def read_control_flow(source: Source) -> ControlFlow:
    """Returns the loops and allocations in a controlFlow_host file, by following its braces."""
    text, names, blocks = _text_of(source), dict[str, str](), list[Level | None]()
    kernel = _KERNEL_NAME.search(text)
    flow = ControlFlow(kernel[1] if kernel else None, {}, {})
    allocated: list[tuple[int, int, Allocation]] = []  # each with its depth and its slot
    for number, token in enumerate(_TOKEN.finditer(text), 1):
        if variable := token["loop"]:
            names[variable] = _name_of(variable, names, blocks)
            blocks.append(Level(variable, names[variable]))
        elif token["key"]:
            flow.nests[int(token["key"])] = tuple(filter(None, blocks))
            flow.allocations[int(token["key"])] = {slot: place for _, slot, place in allocated}
        elif token["slot"]:
            allocation = Allocation(number, tuple(filter(None, blocks)))
            allocated.append((len(blocks), int(token["slot"]), allocation))
        elif token["parallel"] and blocks and blocks[-1]:
            blocks[-1] = blocks[-1]._replace(is_parallel=True)
        elif "#name: TENSOR_default_loop_" in token[0] and blocks and blocks[-1]:
            blocks[-1] = blocks[-1]._replace(is_implicit=True)
        elif token[0] == "{":
            blocks.append(None)
        elif token[0] == "}":
            del blocks[-1:]
            allocated = [place for place in allocated if place[0] <= len(blocks)]
    return flow


def read_indices(source: Source) -> dict[str, int]:
    """Returns, for each loop's variable, its entry in one function's expression table."""
    return {variable: int(entry) for entry, variable in _INDEX.findall(_text_of(source))}


def scalar_arguments_in(text: str) -> set[str]:
    """Returns the names of the arguments whose values the host reads, in C++ or in program.json."""
    return set(_SCALAR.findall(text))


def read_scalar_arguments(source: Source) -> set[str]:
    return scalar_arguments_in(_text_of(source))


def read_argument_numbers(source: Source) -> dict[str, int]:
    """Returns each argument's place among the kernel's arguments, by its name."""
    return {name: int(number) for name, number in _ARGUMENT.findall(_text_of(source))}


def code_in(source: Source) -> list[str]:
    """Returns the words of a C++ file. Comments are left out, because they say where the kernel's
    Python was."""
    return re.sub(r"//.*", "", _text_of(source)).split()
