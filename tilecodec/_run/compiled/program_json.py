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
    "rawtensors": dict.fromkeys(("rawmagic", "datatype", "rawshape.item"), int),
}
_TYPE_NAMES = {str: "a text", int: "a whole number"}
_NO_VALUE = ("null", "start_array", "end_array")
_BLOCK_BYTES = 256 << 10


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
_PREFIXES = {_FUNCTION, *_LISTS, *_VALUES}


def _events(source: Source) -> Iterator[tuple[str, str, Any]]:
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
                yield from [event for event in events if event[0] in _PREFIXES]
                events.clear()
        except (ijson.JSONError, UnicodeDecodeError) as error:
            cause = str(error).partition("\n")[0].partition("\\n")[0].removeprefix("b'")
            raise Error(f"it is cut, or is not JSON ({cause})") from None


def read_functions(source: Source) -> Iterator[Json]:
    function, item, count = Json(), Json(), 0
    for prefix, event, value in _events(source):
        if key := _VALUES.get(prefix):
            if event in _NO_VALUE:
                continue
            if key.type is not object and type(value) is not key.type:
                raise Error(f"function {count}: {key.name} is not {_TYPE_NAMES[key.type]}")
            owner = function if key.is_of_function else item
            if key.is_list:
                owner.setdefault(key.name, []).append(value)
            else:
                owner[key.name] = value
        elif event == "end_map" and prefix == _FUNCTION:
            yield function
            function, count = {}, count + 1
        elif event == "end_map":
            function.setdefault(_LISTS[prefix], []).append(item)
            item = {}
