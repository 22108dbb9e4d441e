"""Finds the program in a run's folder."""

from __future__ import annotations

from dataclasses import replace

from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._run.launch_files import FileCache, LaunchFiles
from tilecodec._run.run import Run, RunOptions
from tilecodec._trace.discovery import find_inputs
from tilecodec._trace.inputs import PROGRAM_IMAGE, PROGRAM_TEXT, TOPO
from tilecodec.programs._program import Program

_FORMS = (PROGRAM_TEXT, PROGRAM_IMAGE)
_NAMED = 5


def _of_launches(folder: PathLike, launch: int | None) -> list[LaunchFiles]:
    """One for each distinct program."""
    found: list[LaunchFiles] = []
    for group in Run(folder, RunOptions(), "program", (), launch=launch).groups():
        for files in (own.files for own in group.launches.values() if own.files.program):
            if not any(
                files.program is own.program or files.program == own.program for own in found
            ):
                found.append(files)
    return found


def program_in(folder: PathLike, launch: int | None) -> tuple[Program, dict[int, str]]:
    """With the names of its slots. The log is read only if the output folders do not settle it."""
    inputs = find_inputs(folder, alone=_FORMS)
    outputs = [own for own in inputs.folders if own.files.keys() & _FORMS]
    if len(outputs) == 1 and (launch is None or not inputs.streams):
        needed = {name: own for name, own in outputs[0].files.items() if name != TOPO}
        found = [FileCache({}).files_in(replace(outputs[0], files=needed))]
    elif inputs.streams and (launch is not None or not outputs):
        found = _of_launches(folder, launch)
    else:
        names = ", ".join(own.name for own in outputs[:_NAMED]) + ", ..." * (len(outputs) > _NAMED)
        raise Error(f"{folder}: it has several programs; give --launch, or one of {names}")
    if len(found) > 1:
        raise Error(
            f"{folder}: it has several programs; give --launch, or one log or output folder"
        )
    if found and (program := found[0]._fullest_program()):
        return program, found[0].slot_names
    notes = [note.removeprefix("not used: ") for files in found for note in files.notes]
    whose = "it has" if launch is None else f"launch {launch} has"
    raise Error(
        notes[0] if notes else f"{folder}: {whose} no program; `tilecodec record` saves one"
    )
