"""Pairs each launch with the program, dyn_topo.txt and slot_mapping.csv that belong to it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from tilecodec._errors import Error
from tilecodec._program import reader
from tilecodec._program.program import Program
from tilecodec._sources.compression import Peeked
from tilecodec._sources.source import Source, naming
from tilecodec._tables.desc import MAX_CELLS, TableDesc
from tilecodec._trace.agreement import program_disagreement, topo_disagreement
from tilecodec._trace.discovery import Inputs, RunFolder
from tilecodec._trace.schema import Tables, lost_starts
from tilecodec._trace.side_files import Topology, read_slot_names, read_topo

T = TypeVar("T")

_TEXT, _IMAGE, _TOPO, _SLOTS = (
    "program.tifwkbintxt",
    "program.tifwkbin",
    "dyn_topo.txt",
    "slot_mapping.csv",
)
_CACHED_FILES = 16


def _read_program(source: Source) -> Program:
    with naming(source.name), source.open() as content:
        return reader.read_opened(source, Peeked(content, reader.HEAD_BYTES))


_READERS: dict[str, Callable[[Source], Any]] = {
    _TEXT: _read_program,
    _IMAGE: _read_program,
    _TOPO: read_topo,
    _SLOTS: read_slot_names,
}


class Pairing:
    """Finds the folder of each launch of one stream, in the order of the launches."""

    def __init__(self, inputs: Inputs, stream: int) -> None:
        self._inputs, self._stream = inputs, inputs.streams[stream]
        self._launches_of: dict[str, int] = {}
        self._read: dict[object, Any] = {}
        self.overrides = {name: _READERS[name](source) for name, source in inputs.overrides.items()}

    def cached(self, key: object, read: Callable[[], T]) -> T:
        if key not in self._read:
            if len(self._read) >= _CACHED_FILES:
                self._read.clear()
            self._read[key] = read()
        result: T = self._read[key]
        return result

    def _candidates(self, pid: int | None, time: int | None) -> list[RunFolder]:
        folders = self._inputs.folders
        dated = [
            f
            for f in folders
            if f.time is not None and pid in (None, f.pid) and (time is None or f.time <= time)
        ]
        if not dated:
            return [folder for folder in folders if folder.time is None]
        if time is None or len({folder.pid for folder in dated}) > 1:
            return dated
        latest = max(folder.time or 0 for folder in dated)
        return [folder for folder in dated if folder.time == latest]

    def files_for(self, rows: Tables) -> LaunchFiles:
        """`rows` are the launch's first. Compare the files with them before use."""
        begun, stream = rows["launches"], self._stream
        pid, time = stream.pid, None
        if begun.n_rows:
            pid = int(begun["pid"][0]) if pid is None and begun["pid"][0] >= 0 else pid
            time = int(begun["time"][0]) if begun["time"][0] >= 0 else None
        elif (lost := lost_starts(rows["losses"])).n_rows:
            time = stream.times[int(lost["file"][0]) - stream.first_file]
        else:  # rows that belong to no launch
            return LaunchFiles(self, None, 0)
        candidates = self._candidates(pid, time)
        if len(candidates) != 1:
            files = LaunchFiles(self, None, 0)
            if candidates:
                files.notes.append(
                    "the pairing is ambiguous, so none of these folders is used: "
                    f"{', '.join(f.name for f in candidates)}"
                )
            return files
        earlier = self._launches_of.get(candidates[0].name, 0)
        self._launches_of[candidates[0].name] = earlier + 1
        return LaunchFiles(self, candidates[0], earlier)


class LaunchFiles:
    """What the files beside a log tell about one launch. Each is read on first use.

    `folder` is the one in use, if any, and `notes` says why a folder or a file is not.
    """

    def __init__(self, pairing: Pairing, folder: RunFolder | None, earlier_launches: int) -> None:
        self._pairing, self._folder, self._run = pairing, folder, earlier_launches
        self._earlier_launches = earlier_launches
        self._logged_text: bytes | None = None
        self.notes: list[str] = []

    def __repr__(self) -> str:
        return f"<LaunchFiles {self.folder!r}>"

    @property
    def folder(self) -> str | None:
        return self._folder.name if self._folder else None

    @property
    def _is_first_of_compilation(self) -> bool:
        return bool(self._folder and self._folder.time is not None and not self._earlier_launches)

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _from_folder(self, name: str) -> Any:
        source = self._folder.files.get(name) if self._folder else None
        if source is None:
            return None

        def read() -> Any:
            try:
                return _READERS[name](source)
            except Error as error:
                return error

        result = self._pairing.cached(source.name, read)
        if isinstance(result, Error):
            self._note(f"not used: {result}")
            return None
        return result

    def _get(self, name: str) -> Any:
        overrides = self._pairing.overrides
        return overrides[name] if name in overrides else self._from_folder(name)

    @cached_property
    def _logged_program(self) -> Program | None:
        try:
            text = self._logged_text or b""
            return self._pairing.cached(text, lambda: reader.parse_text(text))
        except Error as error:
            self._note(f"the program in the log is not used: {error}")
            return None

    @property
    def program(self) -> Program | None:
        """From the option, the folder's text, its image or the log, whichever comes first."""
        found: Program | None = self._get(_TEXT) or self._from_folder(_IMAGE)
        return found or (self._logged_program if self._logged_text else None)

    @property
    def topo(self) -> Topology | None:
        """This launch's part of dyn_topo.txt."""
        whole: Topology | None = self._get(_TOPO)
        return whole.part(min(self._run, whole.n_runs - 1)) if whole and whole.n_runs else None

    @property
    def slot_names(self) -> dict[int, str]:
        return self._get(_SLOTS) or {}

    def desc(self, slot: int, table_words: int | None = None) -> TableDesc | None:
        """A slot's descriptor. One that is sized at launch needs the words that the log gives."""
        for find in (lambda: self.program, lambda: self._from_folder(_IMAGE)):
            program = find()
            desc: TableDesc | None = (
                program.slot_updates[slot].desc
                if program and 0 <= slot < len(program.slot_updates)
                else None
            )
            if desc and not desc.blank and desc.capacity is not None:
                return desc if desc.n_cells or not table_words else sized(desc, table_words)
        return None

    def _topo_disagreement(self, rows: Tables) -> str | None:
        whole: Topology | None = self._get(_TOPO)
        tasks = np.concatenate([rows[name]["task"] for name in ("functions", "tasks", "graphs")])
        if not whole or not tasks.size:
            return None
        first = None
        # The log or the file may lack launches, so the likely run is only tried first.
        for run in sorted(range(whole.n_runs), key=lambda run: abs(run - self._run)):
            reason = topo_disagreement(whole.part(run, int(tasks.min()), int(tasks.max())), rows)
            if reason is None:
                self._run = run
                return None
            first = first or reason
        return first and f"{whole.name} disagrees with the log: {first}"

    def _compare(self, rows: Tables, names: Mapping[int, str], logged_text: bytes | None) -> None:
        """Stops using the folder if it disagrees with these rows of the launch."""
        self._logged_text = logged_text or self._logged_text
        overrides = self._pairing.overrides
        program = self._get(_TEXT) or (None if self._get(_TOPO) else self._from_folder(_IMAGE))
        reason = program and program_disagreement(program, rows, names)
        for name, problem in (
            (_TEXT, reason and f"the program disagrees with the log: {reason}"),
            (_TOPO, self._topo_disagreement(rows)),
        ):
            if problem and name in overrides:
                self._note(f"{problem}. It is used, because an option names it")
            elif problem and self._folder:
                self._note(f"{problem}. No file in {self._folder.name} is used")
                self._folder = None


def sized(desc: TableDesc, table_words: int) -> TableDesc:
    """The number of cells settles the grid only if just its first extent is open."""
    n_cells, rest = divmod(table_words, desc.cell_words)
    inner = desc.suffix_products[1:]
    if rest or n_cells > MAX_CELLS:
        return desc
    if 0 in inner or -1 in desc.cell_shape or (inner and n_cells % inner[0]):
        return TableDesc((-1,), (n_cells,), desc.capacity)
    return TableDesc(desc.cell_shape, (n_cells, *inner), desc.capacity)
