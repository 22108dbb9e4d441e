"""Reads a program from any of its forms, a device's log and a run's folder included."""

from __future__ import annotations

import os

from tilecodec._arrays import MAX_WORD, as_int
from tilecodec._errors import Error, first_few, naming
from tilecodec._io.blocks import Peeked
from tilecodec._io.source import InMemory, PathLike, Source, read_whole, source_of
from tilecodec._run.folders import PROGRAM_FORMS, Folders
from tilecodec._run.launch import Launch
from tilecodec._run.open_run import Run, RunOptions
from tilecodec._run.slot_names import only_slot, slots_named
from tilecodec._trace.decoder import Decoder
from tilecodec._trace.discovery import find_inputs
from tilecodec._trace.inputs import PROGRAM_IMAGE, Inputs, Stream
from tilecodec._trace.other_inputs import other_input
from tilecodec._trace.rows import Selection
from tilecodec._trace.sniffing import has_records
from tilecodec.programs import _reader as reader
from tilecodec.programs._program import Program
from tilecodec.tables._desc import TableDesc


def _of_launches(folder: PathLike, launch: int | None) -> list[Launch]:
    """Returns a launch for each distinct program that a folder's logs launch."""
    found: list[Launch] = []
    for group in Run(folder, RunOptions(), "program", (), launch=launch).groups():
        for candidate in group.launches.values():
            if candidate.program and candidate.program not in [other.program for other in found]:
                found.append(candidate)
    return found


def program_in(folder: PathLike, launch: int | None) -> tuple[Program, dict[int, str]]:
    """Returns the program in a run's folder, and the names of its slots. The log is read only if
    the output folders do not settle which is meant."""
    inputs = find_inputs(folder, alone=PROGRAM_FORMS)
    outputs = [output for output in inputs.folders if output.files.keys() & PROGRAM_FORMS]
    several = f"{folder}: it has several programs; give `launch=`, or one"
    if len(outputs) == 1 and (launch is None or not inputs.streams):
        files = Folders(inputs).kernel(outputs[0])
        if not files.program:
            raise Error(next(filter(None, map(files.problem_with, PROGRAM_FORMS))))
        return files.program, files.slot_names
    if not inputs.streams or (launch is None and outputs):
        raise Error(f"{several} of {first_few((output.name for output in outputs), len(outputs))}")
    found = _of_launches(folder, launch)
    if len(found) > 1:
        raise Error(f"{several} log or output folder")
    if found and (program := found[0].program):
        return program, found[0].slot_names
    whose = "it has" if launch is None else f"launch {launch} has"
    raise Error(f"{folder}: {whose} no program; `tilecodec record` saves one")


def _is_folder(path: PathLike | bytes) -> bool:
    return isinstance(path, (str, os.PathLike)) and os.path.isdir(path)


def read_program(
    path: PathLike | bytes, *, load_address: int = 0, launch: int | None = None
) -> Program:
    """Reads a text, an image, a bundle or a device's log, compressed or not, from a path or bytes.

    The form and the release are found from the content. `load_address` is where PyPTO held an
    image, which only its printed addresses depend on. `launch` chooses among a log's programs.
    A run's folder gives its image, or else its text.
    """
    if _is_folder(path):
        if load_address:
            raise Error(f"{path!s}: a load address needs the image itself, not its folder")
        return program_in(os.fsdecode(path), launch)[0]
    source = source_of(path)
    with naming(source.name):
        with source.open() as opened:
            content = Peeked(opened, reader.HEAD_BYTES)
            if not has_records(content.head):
                if other := other_input(source.name, content.head):
                    raise other.error(source.name)
                address = as_int(load_address, "load_address", MAX_WORD)
                return reader.read_opened(source, content, address)
            if not source.repeatable:
                source = InMemory(read_whole(content), source.name)
        return reader.parse_text(_logged_text(source, launch))


def _logged_text(source: Source, launch: int | None) -> bytes:
    """Returns the text of the program that a device's log has for a launch."""
    inputs = Inputs([Stream(source.name, None, [source], [None])], [], {})
    logged = Decoder(inputs, Selection(tables=())).whole().batch.program_texts
    texts = {number: text for (_, number), text in logged.items()}
    if not texts:
        raise Error(
            "this log holds no whole program; only an NPU build with ENABLE_COMPILE_VERBOSE_LOG 1 "
            "logs one"
        )
    if launch is None and len(set(texts.values())) == 1:
        return next(iter(texts.values()))
    if launch is None or launch not in texts:
        raise Error(f"say which launch (`launch=`); these have a program: {list(texts)}")
    return texts[launch]


def read_table_desc(path: PathLike, slot: int | str, *, launch: int | None = None) -> TableDesc:
    """Returns the layout of a slot's cell table, from a program or a run's folder."""
    if _is_folder(path):
        program, names = program_in(path, launch)
    else:
        program, names = read_program(path, launch=launch), {}
    with naming(os.fsdecode(path)):
        if isinstance(slot, str):
            slot = only_slot(slot, slots_named(slot, [names]))
        update = program.slot_updates[as_int(slot, "slot", len(program.slot_updates) - 1)]
        if update.desc and not update.desc.blank:
            return update.desc
        hint = "" if program.image else f"; for one that is sized at launch, give {PROGRAM_IMAGE}"
        raise Error(f"slot {slot} has no cell table{hint}")
