"""Watches the folders into which PyPTO compiles if a process has lost the recording's variables."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tilecodec._trace.inputs import COMPILED_GRAPHS
from tilecodec._trace.recording_file import RECORDING_FILE


def _compilations_in(output: Path) -> set[Path]:
    """Returns the folders in `output` that hold a compiled kernel. Importing PyPTO can leave an
    empty one."""
    with suppress(OSError):
        names = COMPILED_GRAPHS, "kernel_aicpu"
        return {path.parent for name in names for path in output.glob(f"output_*/{name}")}
    return set()


class DefaultFolders:
    """Collects the compilations that are made outside the `recording` from now on."""

    def __init__(self, recording: Path) -> None:
        self.compilations: set[Path] = set()
        self._recorded = (recording / "output").resolve()
        self._start = (recording / RECORDING_FILE).stat().st_mtime_ns
        outputs = [Path("output")]
        if work_path := os.environ.get("ASCEND_WORK_PATH"):
            outputs.append(Path(work_path, "pypto"))
        #: For each folder that is watched, the compilations that it had before.
        self._earlier = {output.resolve(): _compilations_in(output.resolve()) for output in outputs}

    def _is_earlier(self, compilation: Path) -> bool:
        with suppress(OSError):
            return compilation.stat().st_ctime_ns < self._start
        return False

    def _look_in(self, output: Path) -> None:
        if output == self._recorded:
            return
        compilations = _compilations_in(output)
        if output not in self._earlier:
            self._earlier[output] = set(filter(self._is_earlier, compilations))
        self.compilations |= compilations - self._earlier[output]

    def look_in_working_folders(self, pids: Iterable[int]) -> None:
        """Adds the new compilations under `output` in the working folder of each of these
        processes. That cannot wait for the end, because a test may remove its folder."""
        outputs = set()
        for pid in pids:
            with suppress(OSError):
                outputs.add(Path(os.path.realpath(os.readlink(f"/proc/{pid}/cwd") + "/output")))
        for output in outputs:
            self._look_in(output)

    def look_in_known_folders(self) -> None:
        """Adds the new compilations in every folder that was looked in before."""
        for output in list(self._earlier):
            self._look_in(output)
