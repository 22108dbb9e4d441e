"""The files of the output folders, each read when it is first needed.

A folder has two kinds of file. The program, program.json, kernel_aicpu/ and the slot names are
of the kernel that was compiled into it. The dumps, dyn_topo.txt and the operand file, get every
launch that its process stitches until the next compilation, whichever kernel that is of.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache, partial
from typing import Any

from tilecodec._errors import Error
from tilecodec._io.source import Source
from tilecodec._once import once
from tilecodec._run.compiled.kernel import CompiledKernel
from tilecodec._run.equal_files import EqualFiles
from tilecodec._run.side_files.operand_file import LaunchAddresses, OperandFile
from tilecodec._run.side_files.sheet import read_slot_names
from tilecodec._run.side_files.topo import TopoFile
from tilecodec._trace.inputs import (
    COMPILED_GRAPHS,
    OPERAND_FILE,
    PROGRAM_IMAGE,
    PROGRAM_TEXT,
    SLOT_MAPPING,
    TOPO,
    Inputs,
    OutputFolder,
)
from tilecodec.programs import Program, read_program

CACHED_FOLDERS = 8
PROGRAM_FORMS = (PROGRAM_IMAGE, PROGRAM_TEXT)
_SMALL_IMAGE_BYTES = 32 << 20
_READERS: dict[str, Callable[[Source], Any]] = {
    PROGRAM_TEXT: read_program,
    PROGRAM_IMAGE: read_program,
    SLOT_MAPPING: read_slot_names,
    TOPO: TopoFile,
    OPERAND_FILE: OperandFile,
}
#: Stands in for the folder of a launch that has none, so that options still apply.
NO_FOLDER = OutputFolder("")


def _outline(program: Program) -> object:
    """Returns the parts of a program that its text and its image both have."""
    return [(function.name, function.operations) for function in program.functions]


class _FolderFiles:
    """Reads the files of one folder when they are asked for. `named` has the contents of the files
    that options name, which take their place."""

    def __init__(self, folder: OutputFolder, named: Mapping[str, Any]) -> None:
        self.folder, self._contents = folder, dict(named)
        self._named, self._problems = set(named), dict[str, str]()
        self._reading = threading.Lock()

    def _read(self, name: str) -> Any:
        with self._reading:
            if name not in self._contents and name in self.folder.files:
                try:
                    self._contents[name] = self._parsed(name, self.folder.files[name])
                except Error as error:
                    self._contents[name], self._problems[name] = None, str(error)
        return self._contents.get(name)

    def _parsed(self, name: str, source: Source) -> Any:
        return _READERS[name](source)

    def problem_with(self, name: str) -> str | None:
        """Returns why that file cannot be read, if it is there."""
        self._read(name)
        return self._problems.get(name)


class KernelFiles(_FolderFiles):
    """The files that describe the kernel which was compiled into a folder."""

    def __init__(
        self,
        folder: OutputFolder,
        named: Mapping[str, Any],
        equal_files: EqualFiles,
        compiled: CompiledKernel,
    ) -> None:
        super().__init__(folder, named)
        self._equal_files, self.compiled = equal_files, compiled
        #: What launches have worked out from `program` and `compiled`.
        self.derived: dict[tuple[object, int], Any] = {}

    def _parsed(self, name: str, source: Source) -> Any:
        return self._equal_files.read(_READERS[name], source)

    def programs(self) -> Iterator[Program]:
        """Yields the image, which has all that the text has and more, and then the text. A program
        that an option names gives way only to the image of that same program."""
        if PROGRAM_TEXT in self._named:
            return iter([self._named_program])
        return filter(None, map(self._read, PROGRAM_FORMS))

    @once
    def _named_program(self) -> Program:
        named: Program = self._read(PROGRAM_TEXT)
        image: Program | None = None if named.image else self._read(PROGRAM_IMAGE)
        return image if image and _outline(image) == _outline(named) else named

    @property
    def program(self) -> Program | None:
        return next(self.programs(), None)

    def problems(self) -> list[str]:
        """Returns why files that every question needs cannot be read."""
        forms = [PROGRAM_IMAGE] if self.program and self.program.image else PROGRAM_FORMS
        return list(filter(None, map(self.problem_with, (*forms, SLOT_MAPPING))))

    @property
    def mapped_slot_names(self) -> dict[int, str]:
        """The tensor in each slot by slot_mapping.csv, where release 9.2 leaves most names
        empty."""
        return self._read(SLOT_MAPPING) or {}

    @once
    def slot_names(self) -> dict[int, str]:
        """The tensor in each slot, by slot_mapping.csv and program.json. The latter needs the
        program, which tells each tensor's slots."""
        names: dict[int, str] = {}
        program = self.program if COMPILED_GRAPHS in self.folder.compiled else None
        for function in program.functions if program else ():
            for is_outcast, casts in ((True, function.outcasts), (False, function.incasts)):
                for index, cast in enumerate(casts):
                    if name := self.compiled.cast_name(function.name, is_outcast, index):
                        names |= {slot: name for slot in cast.slots if slot not in names}
        return names | self.mapped_slot_names


class Dumps(_FolderFiles):
    """The dyn_topo.txt and the operand file of a folder. Both list the same launches, numbered from
    0. A place joins such a number with a task."""

    @property
    def topo(self) -> TopoFile | None:
        found: TopoFile | None = self._read(TOPO)
        return found if found and found.rows.n_launches else None

    @property
    def operand_file(self) -> OperandFile | None:
        found: OperandFile | None = self._read(OPERAND_FILE)
        return found

    def places(self) -> set[int]:
        """Returns the place of each task in the dumps. A file that an option names is not of this
        folder, and does not count."""
        files = self.operand_file, None if TOPO in self._named else self.topo
        return {place for file in files if file for place in file.rows.places.tolist()}

    def unreadable(self) -> dict[str, str]:
        """Returns why each file cannot be read, by its name. An empty file hides nothing, and is
        left out."""
        found = {}
        for name in (TOPO, OPERAND_FILE):
            if (problem := self.problem_with(name)) and (file := self.folder.files[name]).size:
                found[file.name] = problem.removeprefix(f"{file.name}: ")
        return found

    def content(self, place: int) -> tuple[bytes, ...]:
        """Returns bytes that are equal for two places if the dumps say the same of them."""
        return tuple(file.rows.content(place) for file in (self.topo, self.operand_file) if file)


class DumpIndex:
    """What is needed to find a launch in a folder's dumps. It is small, and is kept after their
    rows are dropped."""

    def __init__(self, dumps: Callable[[], Dumps]) -> None:
        self._dumps = dumps
        topo = dumps().topo
        #: The checksum of each task that is whole, by its place.
        self.checksums = dict(topo.checksums) if topo else {}
        if topo:
            self.checksums.pop(topo.open_place, None)  # the file ends inside this task
        file = topo or dumps().operand_file
        self.n_launches = file.rows.n_launches if file else 0

    @once
    def launches_with_task(self) -> dict[tuple[int, int], list[int]]:
        """The launches in the dumps that have a task, by that task's number and checksum."""
        found = defaultdict(list)
        for place, checksum in self.checksums.items():
            found[place & 0xFFFFFFFF, checksum].append(place >> 32)
        return found

    @once
    def addresses(self) -> LaunchAddresses:
        file = self._dumps().operand_file
        return file.addresses if file else LaunchAddresses()


def _worth_sharing(folder: OutputFolder) -> Iterator[Source]:
    """Yields the files of a folder that are worth comparing with other folders', to parse equal
    ones once. Most of a large image is never read, so it is faster to parse than to compare."""
    for name, source in (folder.files | folder.compiled).items():
        is_small_image = name == PROGRAM_IMAGE and source.size < _SMALL_IMAGE_BYTES
        if is_small_image or name in (PROGRAM_TEXT, COMPILED_GRAPHS):
            yield source


class Folders:
    """The output folders of a run. A file that an option names must be readable, and counts as
    being in every folder."""

    def __init__(self, inputs: Inputs) -> None:
        self.all, self.overrides = inputs.folders, inputs.overrides
        self.with_dumps = [folder for folder in self.all if folder.has_dumps]
        self._indexes: dict[OutputFolder, DumpIndex] = {}

    def __getstate__(self) -> dict[str, Any]:
        lists = {name: vars(self)[name] for name in ("all", "overrides", "with_dumps")}
        return {**lists, "_indexes": {}}

    @once
    def _named(self) -> dict[str, Any]:
        return {name: _READERS[name](source) for name, source in self.overrides.items()}

    @once
    def kernel(self) -> Callable[[OutputFolder], KernelFiles]:
        """A function that returns a folder's `KernelFiles`, and keeps the latest few."""
        equal_files = EqualFiles(source for folder in self.all for source in _worth_sharing(folder))
        # A table is small and slow to make, so it outlasts its kernel's program.
        compiled = cache(lambda folder: CompiledKernel(folder.compiled, equal_files))

        def files(folder: OutputFolder) -> KernelFiles:
            return KernelFiles(folder, self._named, equal_files, compiled(folder))

        return lru_cache(CACHED_FOLDERS)(files)

    @once
    def dumps(self) -> Callable[[OutputFolder], Dumps]:
        """A function that returns a folder's `Dumps`, and keeps the latest few."""
        return lru_cache(CACHED_FOLDERS)(partial(Dumps, named=self._named))

    def index(self, folder: OutputFolder) -> DumpIndex:
        if folder not in self._indexes:
            self._indexes[folder] = DumpIndex(partial(self.dumps, folder))
        return self._indexes[folder]
