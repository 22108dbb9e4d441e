"""Tells from a recording whether a kernel's own options won over the configuration."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from tilecodec._errors import Error
from tilecodec._io.blocks import BLOCK_BYTES
from tilecodec._log.discovery import find_inputs
from tilecodec._log.inputs import (
    COMPILED_GRAPHS,
    OPERAND_FILE,
    PROGRAM_IMAGE,
    PROGRAM_TEXT,
    SLOT_MAPPING,
    RunFolder,
)
from tilecodec._program import reader
from tilecodec._record.settings import DEBUG_MODE

_MODE_SET = re.compile(rb"Set option successfully: debug\.runtime_debug_mode: ([0-9]{1,9})")
_REMEDY = "Take runtime_debug_mode out of its debug_options, and record again"


def _modes_set(folder: Path) -> set[int]:
    """The compiler logs each option that a kernel sets."""
    modes: set[int] = set()
    for path in folder.glob("log/debug/plog/*.log"):
        with suppress(OSError), path.open("rb") as log:
            for block in iter(partial(log.read, BLOCK_BYTES), b""):
                modes.update(map(int, _MODE_SET.findall(block + log.readline(BLOCK_BYTES))))
    return modes


def _lacks_dump(output: RunFolder) -> bool:
    """Release 0.2 never writes one, and only 9.2 puts the operands in it."""
    if OPERAND_FILE in output.files:
        return False
    dialect = None
    if source := output.files.get(PROGRAM_TEXT) or output.files.get(PROGRAM_IMAGE):
        with suppress(Error):  # of which `check` tells
            dialect = reader.read_source(source).dialect
    return dialect == "9.2" or (dialect != "0.2" and SLOT_MAPPING not in output.files)


def _named(outputs: list[RunFolder]) -> str:
    more = f" and {len(outputs) - 1:,} more" if len(outputs) > 1 else ""
    return f"{outputs[0].name}{more}"


def override_notes(folder: Path, ran_to_its_end: bool) -> Iterator[str]:
    """A program that was cut short can lack files for that reason alone."""
    if modes := sorted(_modes_set(folder) - {DEBUG_MODE}):
        yield f"a kernel overrode runtime_debug_mode {DEBUG_MODE} with {modes[0]}. {_REMEDY}"
    if not ran_to_its_end:
        return
    outputs = [
        own for own in find_inputs(folder).folders if COMPILED_GRAPHS in own.compiled or own.files
    ]
    if not modes and (lacking := list(filter(_lacks_dump, outputs))):
        yield (
            f"{_named(lacking)}: PyPTO did not dump the operands. Either the kernel was never "
            f"launched, or its own options overrode runtime_debug_mode {DEBUG_MODE}. {_REMEDY}"
        )
    if lacking := [own for own in outputs if not own.files.keys() & {PROGRAM_TEXT, PROGRAM_IMAGE}]:
        yield f"{_named(lacking)}: there is no {PROGRAM_IMAGE}, so something overrode print_program"
