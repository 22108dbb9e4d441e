"""Output files that appear whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tilecodec._errors import Error


def refuse_existing(paths: Iterable[Path], force: bool) -> None:
    for path in paths:
        if not force and os.path.lexists(path):
            raise Error(f"{path}: it exists already; use --force (force=True) to replace it")


def partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.partial")


@contextmanager
def writing_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"{path}: cannot write: {error.strerror or error}") from error


@contextmanager
def atomic_file(target: str | os.PathLike[str], force: bool) -> Iterator[BinaryIO]:
    path = Path(target)
    with writing_errors(path):
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must stay what it is
            with path.open("wb") as file:
                yield file
            return
        refuse_existing([path], force)
        path = path.resolve()
        partial = partial_name(path)
        try:
            with partial.open("xb") as file:
                yield file
            partial.replace(path)
        finally:
            with suppress(OSError):
                partial.unlink()
