"""The exceptions, how messages quote and list things, and the import of optional packages."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from types import ModuleType

_MAX_LISTED = 6


class Error(ValueError):
    """Input that tilecodec cannot use. The message names the file, the place and the cause."""

    __module__ = "tilecodec"


class InputWarning(UserWarning):
    """Something of the user's is left out, such as a baseline's reason for a race that is gone."""

    __module__ = "tilecodec"


class FillError(Error):
    """A fill that PyPTO's runtime would refuse. `code` is the runtime's error code."""

    __module__ = "tilecodec"

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message, code)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Puts a file's name, or a place in it, before the errors that reading it raises."""
    try:
        yield
    except OSError as error:
        raise Error(f"{name}: {error.strerror or error}") from error
    except Error as error:
        if not str(error).startswith(f"{name}: "):
            error.args = (f"{name}: {error}",)
        raise


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(
            f"{purpose} needs the package {module}, which cannot be imported ({error}). "
            f'In tilecodec\'s source folder, run: pip install ".[{extra}]"'
        ) from error


def excerpt(text: str | bytes, limit: int = 80) -> str:
    """The start of some input, quoted so that it is safe to print."""
    start = text[:limit]
    if isinstance(start, bytes):
        start = start.decode(errors="replace")
    return repr(start) + ("..." if len(text) > limit else "")


def first_few(items: Iterable[str], count: int) -> str:
    """The start of a list of `count` items, and how many more there are."""
    more = f" and {count - _MAX_LISTED:,} more" if count > _MAX_LISTED else ""
    return ", ".join(islice(items, _MAX_LISTED)) + more
