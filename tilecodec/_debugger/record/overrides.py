"""Tells from a recording whether a kernel's own options won over the configuration."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tilecodec._errors import Error
from tilecodec._trace.discovery import find_inputs
from tilecodec._trace.inputs import (
    COMPILED_GRAPHS,
    OPERAND_FILE,
    PROGRAM_IMAGE,
    PROGRAM_TEXT,
    SLOT_MAPPING,
    TOPO,
    OutputFolder,
)
from tilecodec.programs import _reader as reader


def _lacks_dump(output: OutputFolder) -> bool:
    """Returns whether a folder lacks the dump that its release writes under `record`. Release 0.2
    dumps only its graph, and only 9.2 its operands."""
    if OPERAND_FILE in output.files:
        return False
    dialect = None
    if source := output.files.get(PROGRAM_TEXT) or output.files.get(PROGRAM_IMAGE):
        with suppress(Error):  # of which `check` tells
            dialect = reader.read_program(source).dialect
    return dialect == "9.2" or (TOPO if dialect == "0.2" else SLOT_MAPPING) not in output.files


def _named(outputs: list[OutputFolder]) -> str:
    more = f" and {len(outputs) - 1:,} more" if len(outputs) > 1 else ""
    return f"{outputs[0].name}{more}"


def override_notes(folder: Path) -> Iterator[str]:
    """Yields a warning for each kind of file that a recording lacks. Use it only if the program ran
    to its end, because any other can lack files for that reason alone."""
    outputs = [
        output
        for output in find_inputs(folder).folders
        if COMPILED_GRAPHS in output.compiled or output.files
    ]
    if lacking := list(filter(_lacks_dump, outputs)):
        yield (
            f"{_named(lacking)}: PyPTO did not dump the launch. Either the kernel was never "
            "launched, or its own options overrode runtime_debug_mode. Take that out of its "
            "debug_options, and record again"
        )
    if lacking := [
        output for output in outputs if not output.files.keys() & {PROGRAM_TEXT, PROGRAM_IMAGE}
    ]:
        yield f"{_named(lacking)}: there is no {PROGRAM_IMAGE}, so something overrode print_program"
