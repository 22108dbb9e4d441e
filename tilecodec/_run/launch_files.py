"""The program, dyn_topo.txt and slot names that a launch may use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

from tilecodec._errors import Error
from tilecodec._io.source import Source
from tilecodec._run.compiled.kernel import CompiledKernel
from tilecodec._run.side_files.operand_file import OperandFile
from tilecodec._run.side_files.sheet import read_slot_names
from tilecodec._run.side_files.topo import TopoFile, Topology
from tilecodec._run.side_files.topo_runs import TopoRuns
from tilecodec._trace.inputs import (
    OPERAND_FILE,
    PROGRAM_IMAGE,
    PROGRAM_TEXT,
    SLOT_MAPPING,
    TOPO,
    RunFolder,
)
from tilecodec.programs import _reader as reader
from tilecodec.programs._program import Program
from tilecodec.tables._desc import TableDesc, sized

_READERS: dict[str, Callable[[Source], Any]] = {
    PROGRAM_TEXT: reader.read_program,
    PROGRAM_IMAGE: reader.read_program,
    TOPO: lambda source: TopoRuns(TopoFile(source)),
    SLOT_MAPPING: read_slot_names,
}
_CACHED_FILES = 16


def slot_desc(program: object, slot: int) -> TableDesc | None:
    if not isinstance(program, Program) or not 0 <= slot < len(program.slot_updates):
        return None
    desc = program.slot_updates[slot].desc
    return desc if desc and not desc.blank and desc.capacity is not None else None


@dataclass(repr=False, eq=False)
class LaunchFiles:
    """What the files beside a log tell about one launch.

    `folder` is the one in use, if any, and `notes` says why a folder or a file is not. `program`
    is from the option, the folder's text, its image or the log, whichever comes first.
    """

    folder: str | None = None
    program: Program | None = None
    slot_names: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _runs: TopoRuns | None = None
    _run: int = -1
    #: A task that dyn_topo.txt has only a part of, because the file is cut.
    _cut_task: int = -1
    #: An image is large, and beside a text it only adds the descriptors that are sized at launch,
    #: and the places of operands.
    _read_image: Callable[[], Program | Error | None] = lambda: None
    _read_operands: Callable[[], OperandFile | Error | None] = lambda: None
    _kernel: CompiledKernel = field(default_factory=lambda: CompiledKernel({}))

    def __repr__(self) -> str:
        return f"<LaunchFiles {self.folder!r}>"

    @property
    def topo(self) -> Topology | None:
        """This launch's part of dyn_topo.txt."""
        return self._runs.topo.of_runs(self._run, self._run) if self._runs else None

    def _fullest_program(self) -> Program | None:
        """The image, where it lies beside the text and is the same program."""
        text, image = self.program, self._read_image()
        if not text or not isinstance(image, Program):
            return text
        parts = [[(own.name, own.operations) for own in it.functions] for it in (text, image)]
        return image if parts[0] == parts[1] else text

    def desc(self, slot: int, table_words: int | None = None) -> TableDesc | None:
        """A slot's descriptor. One that is sized at launch needs the words that the log gives."""
        desc = slot_desc(self.program, slot) or slot_desc(self._read_image(), slot)
        return sized(desc, table_words) if desc and table_words and not desc.n_cells else desc


def _kernel_of(files: tuple[tuple[str, Source], ...]) -> CompiledKernel:
    return CompiledKernel(dict(files))


def _result_of(read: Callable[[Any], Any], source: object) -> Any:
    try:
        return read(source)
    except Error as error:
        return error


class FileCache:
    """Reads side files. One that an option names must be readable; any other gives a note."""

    def __init__(self, overrides: Mapping[str, Source]) -> None:
        self.overrides = overrides

    def __getstate__(self) -> dict[str, Any]:
        return {"overrides": self.overrides}

    @cached_property
    def _overridden(self) -> dict[str, Any]:
        return {name: _READERS[name](source) for name, source in self.overrides.items()}

    @cached_property
    def _read(self) -> Callable[..., Any]:
        return lru_cache(_CACHED_FILES)(_result_of)

    def logged_program(self, text: bytes) -> Program | Error:
        found: Program | Error = self._read(reader.parse_text, text)
        return found

    def topo_in(self, folder: RunFolder) -> TopoFile:
        """For a question that cannot do without it."""
        found: TopoRuns | Error = self._read(_READERS[TOPO], folder.files[TOPO])
        if isinstance(found, Error):
            raise found
        return found.topo

    def files_in(self, folder: RunFolder | None) -> LaunchFiles:
        """The options' files and the folder's, not yet compared with any launch."""
        sources = folder.files if folder else {}
        found = dict(self._overridden)
        files = LaunchFiles(folder.name if folder else None)
        for name, read in _READERS.items():
            if name in found or name not in sources:
                continue
            if name == PROGRAM_IMAGE and PROGRAM_TEXT in found:
                files._read_image = partial(self._read, read, sources[name])
            elif isinstance(content := self._read(read, sources[name]), Error):
                files.notes.append(f"not used: {content}")
            else:
                found[name] = content
        if OPERAND_FILE in sources:
            files._read_operands = partial(self._read, OperandFile, sources[OPERAND_FILE])
        if folder and folder.compiled:
            files._kernel = self._read(_kernel_of, tuple(folder.compiled.items()))
        files.program = found.get(PROGRAM_TEXT) or found.get(PROGRAM_IMAGE)
        files.slot_names = found.get(SLOT_MAPPING, {})
        if TOPO in found and found[TOPO].topo.rows.n_runs:
            files._runs = found[TOPO]
        return files
