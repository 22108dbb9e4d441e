"""Keeps a recording small. A program's image is 100 MB for each kernel call, mostly zeros."""

from __future__ import annotations

import gzip
import os
import shutil
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from tilecodec._io.blocks import BLOCK_BYTES
from tilecodec._trace.inputs import COMPILED_GRAPHS, OPERAND_FILE, PROGRAM_IMAGE, PROGRAM_TEXT, TOPO

_LARGE_BYTES = 256 << 10
_SCRATCH = "compressing.tmp"
#: The simulator's charts, which tilecodec does not read, are opened in other tools as they are.
_READ_BY_CHECK = (PROGRAM_IMAGE, PROGRAM_TEXT, COMPILED_GRAPHS, TOPO, OPERAND_FILE, "*.log")


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _is_open(path: Path) -> bool:
    """Returns whether any process that this one may look at has the file open."""
    wanted = os.path.realpath(path)
    for process in filter(str.isdecimal, os.listdir("/proc")):
        descriptors = []
        with suppress(OSError):
            descriptors = os.listdir(f"/proc/{process}/fd")
        for descriptor in descriptors:
            with suppress(OSError):
                if os.readlink(f"/proc/{process}/fd/{descriptor}") == wanted:
                    return True
    return False


def _compress(path: Path, scratch: Path) -> None:
    """Replaces a file by its gzip. It stays as it is if it changes meanwhile, or if there is no
    room for the copy."""
    with suppress(OSError):
        try:
            before = _state(path)
            with path.open("rb") as plain, gzip.open(scratch, "wb", compresslevel=1) as packed:
                shutil.copyfileobj(plain, packed, BLOCK_BYTES)
            # A source file that is newer than program.json counts as edited.
            shutil.copystat(path, scratch)
            if _state(path) == before:
                scratch.replace(path.with_name(f"{path.name}.gz"))
                path.unlink()
        finally:
            scratch.unlink(missing_ok=True)


def _large_files(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    found = []
    for pattern in patterns:
        with suppress(OSError):  # the program may remove what it has made
            for path in folder.glob(pattern):
                if not path.is_symlink() and _state(path)[0] > _LARGE_BYTES:
                    found.append(path)
    return found


def compress_closed_image(folder: Path) -> None:
    """Compresses one image that the running program has closed, if there is any. Only Linux shows
    that. One at a time leaves the caller free to watch the program."""
    patterns = f"output/*/{PROGRAM_IMAGE}", f"output/*/*/{PROGRAM_IMAGE}"
    images = _large_files(folder, patterns) if os.path.isdir("/proc/self/fd") else []
    if image := next(filterfalse(_is_open, images), None):
        _compress(image, folder / _SCRATCH)


def compress_large_files(folder: Path) -> None:
    """Compresses the large files that `check` reads. PyPTO opens those again while it runs."""
    for path in _large_files(folder, tuple(f"**/{name}" for name in _READ_BY_CHECK)):
        _compress(path, folder / _SCRATCH)
