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
    r"|(?P<parallel>PARALLEL_FOR_BEGIN)|[{}]"
)
_INDEX = re.compile(r"RUNTIME_SetExpr\(exprList, ([0-9]{1,9}), VALUE_(\w+)\);")
_UNROLLED = re.compile(r"(.+)_[0-9]+")


class Level(NamedTuple):
    """A loop around a root function. `variable` is the C++ one, and `name` the kernel's."""

    variable: str
    name: str
    is_parallel: bool = False


def _text_of(source: Source) -> str:
    with naming(source.name):
        return decode_text(source.read_bytes(MAX_TEXT_FILE)).decode(errors="surrogateescape")


def _name_of(variable: str, earlier: Mapping[str, str], around: list[Level | None]) -> str:
    """An unrolled loop `p` goes on as `p_0`, `p_1` and so on, beside it."""
    rest = _UNROLLED.fullmatch(variable)
    if rest and rest[1] in earlier and all(rest[1] != level.variable for level in around if level):
        return earlier[rest[1]]
    return variable.removeprefix("loop_idx_")


def read_nests(source: Source) -> dict[int, tuple[Level, ...]]:
    """For each function key, the loops around it from the outermost on."""
    nests, names, blocks = {}, dict[str, str](), list[Level | None]()
    for token in _TOKEN.finditer(_text_of(source)):
        if variable := token["loop"]:
            names[variable] = _name_of(variable, names, blocks)
            blocks.append(Level(variable, names[variable]))
        elif token["key"]:
            nests[int(token["key"])] = tuple(filter(None, blocks))
        elif token["parallel"] and blocks and blocks[-1]:
            blocks[-1] = blocks[-1]._replace(is_parallel=True)
        elif token[0] == "{":
            blocks.append(None)
        elif token[0] == "}":
            del blocks[-1:]
    return nests


def read_indices(source: Source) -> dict[str, int]:
    """For each loop's variable, its entry in one function's expression table."""
    return {variable: int(entry) for entry, variable in _INDEX.findall(_text_of(source))}


def code_in(source: Source) -> list[str]:
    """Its words, without the comments, which say where the kernel's Python was."""
    return re.sub(r"//.*", "", _text_of(source)).split()
