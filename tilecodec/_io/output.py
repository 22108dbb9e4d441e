"""Output files that appear whole or not at all."""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tilecodec._errors import Error


def refuse_existing(paths: Iterable[Path], force: bool) -> None:
    for path in paths:
        if not force and os.path.lexists(path):
            raise Error(f"{path}: it exists already; use `force=True` to replace it")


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
            refuse_existing([path], force)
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
def _locked(folder: Path) -> Iterator[None]:
    """The lock is a file, because NFS cannot lock a folder. Its holder removes it, so one that was
    waited for counts only if it is still in its place."""
    path = folder / ".tilecodec.lock"
    while True:
        with path.open("ab") as lock:
            with suppress(OSError):  # a file system without locks must still take exports
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_at(lock, path):
                continue
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


@contextmanager
def staged(
    folder: Path, names: list[str], force: bool, earlier: Callable[[], Collection[Path]]
) -> Iterator[Path]:
    """Gives a hidden folder in which to make `names`. The last name is moved out last, and an old
    file of that name is removed first, so it vouches for the others. The `earlier` files and
    folders, which it vouched for, go with it. Two writers take turns to move their files."""
    targets = [folder / name for name in names]

    def to_replace() -> list[Path]:
        refuse_existing(targets, force)
        vouched = earlier()
        _refuse_folders(targets, vouched)
        return list(dict.fromkeys((*vouched, *targets)))

    stage, is_new = partial_name(folder / "tables"), not folder.exists()
    try:
        with writing_errors(folder):
            stage.mkdir(parents=True)
            with _locked(folder):
                to_replace()  # so that a refusal comes before the work
            yield stage
            with _locked(folder):
                replaced = to_replace()
                targets[-1].unlink(missing_ok=True)
                for old in filter(os.path.lexists, replaced):
                    old.rename(partial_name(stage / old.name))
                for target in targets:
                    (stage / target.name).replace(target)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # which does nothing unless it stayed empty
