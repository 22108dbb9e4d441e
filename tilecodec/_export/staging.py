"""Makes a set of exported files appear together, once all are whole."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tilecodec._atomic import partial_name, refuse_existing, writing_errors


@contextmanager
def staged(folder: Path, names: list[str], force: bool) -> Iterator[Path]:
    """Gives a hidden folder in which to make `names`. The last name is moved out last, and an old
    file of that name is removed first, so it vouches for the others."""
    targets = [folder / name for name in names]
    refuse_existing(targets, force)
    stage, is_new = partial_name(folder / "tables"), not folder.exists()
    try:
        with writing_errors(folder):
            stage.mkdir(parents=True)
            yield stage
            refuse_existing(targets, force)
            targets[-1].unlink(missing_ok=True)
            for target in targets:
                if target.exists() and (target.is_dir() or (stage / target.name).is_dir()):
                    target.rename(partial_name(stage / target.name))
                (stage / target.name).replace(target)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # which does nothing unless it stayed empty
