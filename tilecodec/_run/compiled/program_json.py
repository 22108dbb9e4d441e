"""Streams program.json, which can have hundreds of megabytes, and keeps only a few keys."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from tilecodec._errors import Error
from tilecodec._io.source import Source
from tilecodec._io.text import text_blocks

#: An object of the file. A list is there only if it has items.
Json = dict[str, Any]

_FUNCTION = "functions.item"
#: For a function and for the objects in its lists: the path of each key, and its value's type.
_KEYS: dict[str, dict[str, type]] = {
    "": {
        **dict.fromkeys(("hash", "rawname", "file"), str),
        **dict.fromkeys(("line", "graphtype", "funcmagic", "root_func_magic"), int),
        **dict.fromkeys(("incasts.item.item", "outcasts.item.item"), int),
    },
    "operations": {
        **dict.fromkeys(("opcode", "calleehash", "file"), str),
        **dict.fromkeys(("line", "opmagic", "subgraphid", "ioperands.item", "ooperands.item"), int),
        **dict.fromkeys(("op_attr.op_attr_atomic_add", "op_attr.accumulate"), object),
    },
    "tensors": dict.fromkeys(("magic", "rawtensor"), int),
    "rawtensors": {**dict.fromkeys(("rawmagic", "datatype", "rawshape.item"), int), "symbol": str},
}
_TYPE_NAMES = {str: "a text", int: "a whole number"}
_NO_VALUE = ("null", "start_array", "end_array")
_BLOCK_BYTES = 16 << 10  # so that its events stay in the cache


class _Key(NamedTuple):
    name: str
    type: type
    is_list: bool
    is_of_function: bool


_LISTS = {f"{_FUNCTION}.{name}.item": name for name in _KEYS if name}
_VALUES = {
    f"{prefix}.{path}": _Key(path.replace(".item", ""), kind, path.endswith(".item"), not name)
    for prefix, name in {_FUNCTION: "", **_LISTS}.items()
    for path, kind in _KEYS[name].items()
}


def _events(source: Source) -> Iterator[list[tuple[str, str, Any]]]:
    import ijson  # slow to import, and most runs never need the file

    with source.open() as content:
        events = ijson.sendable_list()
        parser = ijson.parse_coro(events, use_float=False)
        try:
            for block in chain(text_blocks(content, _BLOCK_BYTES), [None]):
                if block is None:
                    parser.close()
                elif block:
                    parser.send(block)
                yield events
                events.clear()
        except (ijson.JSONError, UnicodeDecodeError) as error:
            cause = str(error).partition("\n")[0].partition("\\n")[0].removeprefix("b'")
            raise Error(f"it is cut, or is not JSON ({cause})") from None


def read_functions(source: Source) -> Iterator[Json]:
    function, item, count = Json(), Json(), 0
    for prefix, event, value in chain.from_iterable(_events(source)):
        if prefix in _VALUES:
            name, kind, is_list, is_of_function = _VALUES[prefix]
            if type(value) is not kind:
                if event in _NO_VALUE:
                    continue
                if kind is not object:
                    raise Error(f"function {count}: {name} is not {_TYPE_NAMES[kind]}")
            owner = function if is_of_function else item
            if is_list:
                owner.setdefault(name, []).append(value)
            else:
                owner[name] = value
        elif event != "end_map":
            continue
        elif prefix == _FUNCTION:
            yield function
            function, count = {}, count + 1
        elif prefix in _LISTS:
            function.setdefault(_LISTS[prefix], []).append(item)
            item = {}
