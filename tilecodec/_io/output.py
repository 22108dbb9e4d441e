"""Output files that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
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
        with suppress(FileNotFoundError):
            path.stat()  # which raises for a loop of links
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


def _refuse_folders(targets: list[Path], earlier: Collection[Path]) -> None:
    for target in targets:
        if target.is_dir() and not target.is_symlink() and target not in earlier:
            raise Error(
                f"{target}: it is a folder, with other files than tilecodec's; move it away"
            )


@contextmanager
def staged(
    folder: Path, names: list[str], force: bool, earlier: Collection[Path] = ()
) -> Iterator[Path]:
    """Gives a hidden folder in which to make `names`. The last name is moved out last, and an old
    file of that name is removed first, so it vouches for the others. The `earlier` files and
    folders, which it vouched for, go with it."""
    targets = [folder / name for name in names]
    refuse_existing(targets, force)
    _refuse_folders(targets, earlier)
    stage, is_new = partial_name(folder / "tables"), not folder.exists()
    try:
        with writing_errors(folder):
            stage.mkdir(parents=True)
            yield stage
            refuse_existing(targets, force)
            _refuse_folders(targets, earlier)
            targets[-1].unlink(missing_ok=True)
            for old in filter(os.path.lexists, dict.fromkeys((*earlier, *targets))):
                old.rename(partial_name(stage / old.name))
            for target in targets:
                (stage / target.name).replace(target)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # which does nothing unless it stayed empty
