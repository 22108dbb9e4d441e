"""A launch, with the files that were paired with it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tilecodec._arrays import Array
from tilecodec._once import once
from tilecodec._run.compiled.kernel import CompiledKernel, kernel_named_in
from tilecodec._run.folders import Dumps, Folders, KernelFiles
from tilecodec._run.pairing import Pairing
from tilecodec._run.side_files.topo import TopoFile, Topology
from tilecodec._trace.inputs import OutputFolder
from tilecodec._trace.logged_launch import LoggedLaunch
from tilecodec.programs import Function, ImageInfo, Program
from tilecodec.programs._operation_arrays import OperationArrays, arrays_of
from tilecodec.tables._desc import TableDesc, sized

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class KernelChoice:
    """The folders that may have a launch's kernel. Where a `program` agrees with the launch, there
    is only one. `hashes` and `names` are those of the launch's root functions."""

    folders: Folders
    candidates: Sequence[OutputFolder]
    program: Program | None
    hashes: Collection[int] = ()
    names: Collection[str] = ()

    @once
    def files(self) -> KernelFiles:
        """The files of the first candidate whose program.json has the launch's functions, or else
        of the first of all."""
        for folder in self.candidates if len(self.candidates) > 1 else ():
            if self.folders.kernel(folder).compiled.has_roots(self.hashes, self.names):
                return self.folders.kernel(folder)
        return self.folders.kernel(self.candidates[0])

    @once
    def derived(self) -> dict[tuple[object, int], Any]:
        """The results of `Launch.per_function`. Other groups share those of a folder's program."""
        return self.files.derived if self.program is self.files.program else {}


@dataclass(frozen=True)
class Launch:
    """A launch with its files. `dumped_launch` is its number in the `dumps`, or -1. `notes` say why
    a file is not used."""

    logged: LoggedLaunch
    pairing: Pairing
    kernel: KernelChoice
    dumps: Dumps
    dumped_launch: int
    #: A task that dyn_topo.txt has only a part of, because the file is cut.
    cut_task: int
    notes: list[str]
    #: How the program, or a file that an option names, contradicts the log.
    disagreement: str | None
    #: How the dumps that it was paired with contradict the log. They are then not used.
    dump_disagreement: str | None
    has_loss: bool
    #: Whether its release or its build logs no look-ups, fills or edges.
    is_silent: bool
    #: For a slot, each position at which the log gave its table's words, with those.
    table_sizes: dict[int, list[tuple[int, int]]]

    @property
    def program(self) -> Program | None:
        """The program from the option, the folder's image, its text or the log, whichever comes
        first."""
        return self.kernel.program

    @property
    def compiled(self) -> CompiledKernel:
        return self.kernel.files.compiled

    @property
    def slot_names(self) -> dict[int, str]:
        return self.kernel.files.slot_names

    @property
    def kernel_name(self) -> str | None:
        if not (self.logged.has_functions or self.logged.names):
            return None
        named = next(filter(None, map(kernel_named_in, self.logged.names.values())), None)
        return named or self.compiled.control_flow.kernel

    @property
    def topo(self) -> TopoFile | None:
        return self.dumps.topo if self.dumped_launch >= 0 else None

    @property
    def has_other_addresses(self) -> bool:
        """Whether the operand file is of a launch with other kernel arguments."""
        file = self.dumps.operand_file
        return bool(file and file.addresses.excludes(self.dumped_launch, self.pairing.arguments))

    def declared_desc(self, slot: int, table_words: int | None = None) -> TableDesc | None:
        """Returns the layout of a slot's cell table, from the program. A table that is sized at
        launch needs `table_words` from the log."""
        updates = self.program.slot_updates if self.program else []
        desc = updates[slot].desc if 0 <= slot < len(updates) else None
        if not desc or desc.blank or desc.capacity is None:
            return None
        return sized(desc, table_words) if table_words and not desc.n_cells else desc

    def desc(self, slot: int, position: int = 0) -> TableDesc | None:
        """Returns the layout of a slot's cell table, with the size that the log gave last before
        `position`, or else first after it."""
        sizes = self.table_sizes.get(slot)
        words = sizes[max(bisect_left(sizes, (position, 0)) - 1, 0)][1] if sizes else None
        return self.declared_desc(slot, words)

    def function(self, key: int) -> Function | None:
        program = self.program
        return program.functions[key] if program and 0 <= key < len(program.functions) else None

    def per_function(self, derive: Callable[[Launch, int], T], key: int) -> T:
        """Returns `derive(self, key)`, which is worked out once for all launches of its kernel. So
        it must depend only on the kernel's files."""
        if (derive, key) not in self.kernel.derived:
            self.kernel.derived[derive, key] = derive(self, key)
        result: T = self.kernel.derived[derive, key]
        return result

    def function_name(self, key: int) -> str | None:
        function = self.function(key)
        return self.logged.names.get(key, function.name if function else None)

    def operations(self, key: int) -> OperationArrays | None:
        """Returns a function's operations, as the program has them."""
        function = self.function(key)
        return arrays_of(function) if function else None

    @property
    def image(self) -> ImageInfo | None:
        """What only the header of its program's image tells."""
        return self.program.image if self.program else None

    @property
    def is_fresh(self) -> bool:
        """Whether no earlier launch has used its tables."""
        folder = self.pairing.folder
        is_compiled = folder.time is not None and self.kernel.candidates[0] is folder
        return self.logged.order == 0 or (is_compiled and self.pairing.is_first)

    @property
    def is_release_02(self) -> bool:
        """The log cannot tell it from the first betas of 9.1, but the files beside it can."""
        if self.program:
            return self.program.dialect == "0.2"
        return bool(self.topo and self.topo.is_release_02)

    @property
    def id_dialect(self) -> str:
        """How its op ids are packed. Without a file that tells, as in 9.x."""
        return self.topo.dialect if self.topo else "0.2" if self.is_release_02 else "9.1"

    def cells_filled_earlier(self, slot: int) -> Array:
        """Returns the cells of a slot that earlier launches of the stream have filled."""
        cells = [np.zeros(0, np.int32)]
        for fills in self.logged.first_fills:
            is_earlier = (fills["slot"] == slot) & (fills["launch"] < self.logged.launch)
            cells.append(fills["cell"][is_earlier])
        return np.concatenate(cells)


class LaunchFiles:
    """What the files beside a log tell about one launch.

    `folder` is that of its kernel, if any, and `notes` says why a folder or a file is not used.
    `program` is from the option, the folder's image, its text or the log, whichever comes first.
    """

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self.folder = launch.kernel.files.folder.name or None
        self.program, self.notes = launch.program, launch.notes

    def __repr__(self) -> str:
        return f"<LaunchFiles {self.folder!r}>"

    @property
    def slot_names(self) -> dict[int, str]:
        """The name of the tensor in each slot, where the files tell it."""
        return self._launch.slot_names

    @property
    def topo(self) -> Topology | None:
        """This launch's part of dyn_topo.txt."""
        topo, dumped_launch = self._launch.topo, self._launch.dumped_launch
        return topo.of_launches(dumped_launch, dumped_launch) if topo else None

    def desc(self, slot: int, table_words: int | None = None) -> TableDesc | None:
        """Returns the layout of a slot's cell table. For one that gets its size at launch, give
        `table_words` from the trace table `table_sizes`."""
        return self._launch.declared_desc(slot, table_words)
