"""Keeps a recording small. A program's image is 100 MB for each kernel call, mostly zeros."""

from __future__ import annotations

import gzip
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tilecodec._io.blocks import BLOCK_BYTES
from tilecodec._trace.inputs import COMPILED_GRAPHS, OPERAND_FILE, PROGRAM_IMAGE, PROGRAM_TEXT, TOPO

_LARGE_BYTES = 256 << 10
_POLL_SECONDS = 0.05
#: The simulator's charts, which tilecodec does not read, are opened in other tools as they are.
_READ_BY_CHECK = (PROGRAM_IMAGE, PROGRAM_TEXT, COMPILED_GRAPHS, TOPO, OPERAND_FILE, "*.log")


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _is_open(path: Path) -> bool:
    """In any process that this one may look at."""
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
    """It stays as it is if it changes meanwhile, or if there is no room for the copy."""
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


@contextmanager
def kept_small(folder: Path) -> Iterator[None]:
    """While the program runs, this compresses each image that PyPTO has closed; only Linux shows
    that. PyPTO opens other files again, so those wait for the end."""
    has_ended, scratch = threading.Event(), folder / "compressing.tmp"
    images = (f"output/*/{PROGRAM_IMAGE}", f"output/*/*/{PROGRAM_IMAGE}")

    def watch() -> None:
        while os.path.isdir("/proc/self/fd") and not has_ended.wait(_POLL_SECONDS):
            for image in _large_files(folder, images):
                if not _is_open(image):
                    _compress(image, scratch)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        has_ended.set()
        watcher.join()
    for path in _large_files(folder, tuple(f"**/{name}" for name in _READ_BY_CHECK)):
        _compress(path, scratch)
