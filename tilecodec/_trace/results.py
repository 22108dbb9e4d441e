"""What all results share: their places in a log, their JSON form and their text."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, SupportsInt, TextIO, TypeVar

from tilecodec._arrays import Array
from tilecodec._text import visible
from tilecodec._trace.table import TraceTable
from tilecodec.words import OpId

#: The metadata of a field that only tilecodec itself needs, and that JSON leaves out.
INTERNAL = {"internal": True}


class Location(NamedTuple):
    """A `line` of a log `file`, counted from 1."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def location_of(table: TraceTable, row: int) -> Location:
    return Location(table.names["file"][table["file"][row]], int(table["line"][row]))


def locations_of(table: TraceTable, rows: Array) -> list[Location]:
    files = map(table.names["file"].__getitem__, table["file"][rows].tolist())
    return list(map(Location, files, table["line"][rows].tolist()))


def none_if_unknown(value: SupportsInt) -> int | None:
    """Returns a table's value for a result, which has None where a table has -1."""
    return int(value) if int(value) >= 0 else None


def _public_fields(result: Any) -> Iterator[str]:
    return (item.name for item in fields(result) if item.metadata != INTERNAL)


def _plain(value: Any) -> Any:
    """Returns a value as the lists, dicts and strings of JSON."""
    if isinstance(value, OpId):
        return str(value)
    if isinstance(value, Location):
        return value._asdict()
    if is_dataclass(value):
        return {name: _plain(getattr(value, name)) for name in _public_fields(value)}
    return [_plain(item) for item in value] if isinstance(value, (list, tuple)) else value


def lazy_fields(result: Result) -> Iterator[tuple[str, Any]]:
    """Yields the items of `to_dict`, with an iterator in place of each list."""
    for name in _public_fields(result):
        value = getattr(result, name)
        yield name, map(_plain, value) if isinstance(value, list) else _plain(value)


def _nested_json(value: object, depth: int) -> str:
    return json.dumps(value, indent=1).replace("\n", "\n" + " " * depth)


class Result:
    """A result, or a part of one, that has a JSON form."""

    def to_dict(self) -> dict[str, Any]:
        """Returns what the command prints with `--json`."""
        plain: dict[str, Any] = _plain(self)
        return plain


R = TypeVar("R", bound=Result)


def with_fields(result: R, **changes: object) -> R:
    """Returns a copy of a result with some fields changed. It takes a tenth of the time of
    `dataclasses.replace`, because it checks nothing."""
    changed, values = object.__new__(type(result)), vars(result).copy()
    values.update(changes)
    object.__setattr__(changed, "__dict__", values)
    return changed


class Answer(Result):
    """The result of a whole command, which prints as that command would."""

    def _lines(self) -> Iterator[str]:
        raise NotImplementedError

    def _json_fields(self) -> Iterator[tuple[str, Any]]:
        """Yields the items of `to_dict`. A result that can have long lists overrides this with
        `lazy_fields`."""
        return iter(self.to_dict().items())

    def write_json(self, file: TextIO) -> None:
        """Writes `to_dict` as JSON. A long list is never held whole."""
        for number, (key, value) in enumerate(self._json_fields()):
            file.write(f'{"," if number else "{"}\n "{key}": ')
            if not isinstance(value, Iterator):
                file.write(_nested_json(value, 1))
                continue
            count = 0
            for count, item in enumerate(value, 1):
                file.write(f"{',' if count > 1 else '['}\n  {_nested_json(item, 2)}")
            file.write("\n ]" if count else "[]")
        file.write("\n}\n")

    def __str__(self) -> str:
        return "\n".join(map(visible, self._lines()))

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        """Prints the answer in a notebook, with the notes that a command prints to standard
        error."""
        notes = (f"note: {note}" for note in getattr(self, "notes", ()) if isinstance(note, str))
        printer.text("\n".join([str(self), *map(visible, notes)]))


class DetailedAnswer(Answer):
    """The result of a command that has `--verbose`."""

    def _detailed_lines(self, verbose: bool) -> Iterator[str]:
        raise NotImplementedError

    def _lines(self) -> Iterator[str]:
        return self._detailed_lines(verbose=False)

    def text(self, *, verbose: bool = False) -> str:
        """Returns what the command prints, with or without `--verbose`."""
        return "\n".join(map(visible, self._detailed_lines(verbose)))
