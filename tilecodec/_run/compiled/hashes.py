"""Finds kernels that PyPTO mistook for each other. Its hash leaves out their expressions."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import partial

from tilecodec._errors import Error
from tilecodec._io.source import Source
from tilecodec._run.compiled.control_flow import code_in
from tilecodec._trace.inputs import CONTROL_FLOW, Inputs, OutputFolder, nearness


def hash_clashes(inputs: Inputs) -> Iterator[str]:
    """Yields the names of each two folders of one process that have one program hash and different
    code."""

    def differ(first: Source, second: Source) -> bool:
        with suppress(Error):  # which is a note where the file is needed
            return code_in(first) != code_in(second)
        return False

    firsts: dict[Hashable, OutputFolder] = {}
    for folder in sorted(inputs.folders, key=lambda folder: folder.time or 0):
        # Two containers can have one pid, and each has its own log.
        logs = [stream.name for stream in inputs.streams if stream.pid == folder.pid]
        log = max(logs, key=partial(nearness, folder.name), default=None)
        hashes = frozenset(name for name in folder.compiled if name.startswith(CONTROL_FLOW))
        first = firsts.setdefault((folder.pid, log, hashes), folder)
        if hashes and folder.pid is not None and first is not folder:
            names = [name for name in first.compiled.keys() & folder.compiled if ".cpp" in name]
            if any(differ(first.compiled[name], folder.compiled[name]) for name in names):
                yield f"{inputs.name_with_test(first)} and {inputs.name_with_test(folder)}"
