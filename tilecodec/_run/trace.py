"""A whole trace, and the functions that read one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tilecodec._arrays import as_int
from tilecodec._errors import Error, naming
from tilecodec._io.source import PathLike
from tilecodec._once import once
from tilecodec._run.detail_names import DetailNames
from tilecodec._run.folders import Folders
from tilecodec._run.group import LaunchGroup, LoggedGroups
from tilecodec._run.launch import LaunchFiles
from tilecodec._run.ledger import Ledger
from tilecodec._run.rebuild import last_snapshots, no_such_snapshot, only_snapshot, rebuild
from tilecodec._run.slot_names import Slots, slot_numbers
from tilecodec._run.stream_tables import StreamTables
from tilecodec._run.table_reader import (
    OF_WHOLE_TASKS,
    TableReader,
    has_side_files,
    with_joined_parts,
)
from tilecodec._run.verifying import LAUNCH_TABLES
from tilecodec._trace.batch import Batch, Decoded, table_named
from tilecodec._trace.decoder import DecoderOptions, Progress
from tilecodec._trace.discovery import Paths, find_inputs
from tilecodec._trace.inputs import Inputs
from tilecodec._trace.replay import REPLAY_TABLES, Replay
from tilecodec._trace.rows import Numbers, Selection, Tables, empty_table, of_stream, span
from tilecodec._trace.table import TraceTable
from tilecodec.programs._program import Program
from tilecodec.programs._reader import parse_text


@dataclass
class DecodedRun:
    """All that a `Trace` was made from, so that questions can be asked of it as of files."""

    inputs: Inputs
    selection: Selection
    folders: Folders
    whole: Decoded
    #: The tables that are completed only when somebody asks for them.
    later: Sequence[str] = ()

    @once
    def tables(self) -> dict[str, TraceTable]:
        """All its tables, with those that were left for later."""
        parts, names = list[Tables](), DetailNames()
        for stream in range(len(self.inputs.streams)) if self.later else ():
            derived = StreamTables(Selection(self.later), False, Ledger(), names)
            jobs = derived.jobs(self.groups(stream, Selection(LAUNCH_TABLES)))
            parts += filter(None, (derived.numbered_in_stream(job()) for job in jobs))
        return with_joined_parts(self.whole.batch, parts).tables

    def require(self, question: str, tables: Iterable[str]) -> None:
        """Raises unless the trace was read with these tables, and with whole launches."""
        present = {"arguments", *self.whole.batch.tables}
        if missing := ", ".join(name for name in tables if name not in present):
            raise Error(f"{question} needs the tables {missing}: read the trace without `tables`")
        if self.selection.wanted.keys() - {"launch"}:
            remedy = "read the trace without `task` and `slot`"
            raise Error(f"{question} needs whole launches: {remedy}")

    def groups(
        self, stream: int, selection: Selection, emptied: Iterable[str] = ()
    ) -> Iterator[LaunchGroup]:
        """Yields a stream's launches. The `emptied` tables are replaced by empty ones."""
        decoded = self.whole.of_stream(as_int(stream, "stream", len(self.inputs.streams) - 1))
        tables = {"arguments": empty_table("arguments"), **decoded.batch.tables}
        tables |= {name: empty_table(name) for name in emptied}
        groups = LoggedGroups(self.inputs, stream, selection.within(self.selection), self.folders)
        return groups.of_whole(decoded, tables)


class Trace(Batch):
    """All rows of a run's trace tables, with the files beside its logs. Get one from
    `read_trace`."""

    def __init__(self, run: DecodedRun) -> None:
        vars(self).update(vars(run.whole.batch))
        self._run = run
        self._launches: dict[int, dict[int, LaunchGroup]] = {}

    @property
    def tables(self) -> dict[str, TraceTable]:  # type: ignore[override]
        """The trace tables by name."""
        return self._run.tables

    def table(self, name: str) -> TraceTable:
        """Returns the trace table of this name. For a log without its output folder, `dependencies`
        and `tasks` are worked out when they are first asked for."""
        return table_named(
            name, self.tables if name in self._run.later else self._run.whole.batch.tables
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_launches": {}}

    def _snapshots_of(self, stream: int) -> Tables:
        stream = as_int(stream, "stream", len(self.streams) - 1)
        return of_stream({"snapshots": self.snapshots}, stream)

    def _launch(self, stream: int, launch: int) -> LaunchGroup:
        if stream not in self._launches:
            groups = self._run.groups(
                stream, Selection({*self._run.selection.tables, *LAUNCH_TABLES})
            )
            singles = (single for group in groups for single in group.split())
            self._launches[stream] = {
                single.logged_launches[0].launch: single for single in singles
            }
        launches = self._launches[stream]
        if launch not in launches:
            cause = f"it has no launch {launch}; it has {sorted(launches)}"
            raise Error(f"{self.streams[stream]}: {cause}")
        return launches[launch]

    def launch_files(self, launch: int = 0, stream: int = 0) -> LaunchFiles:
        """Returns the program, dyn_topo.txt and slot names that were paired with a launch."""
        self._run.require("pairing files with launches", LAUNCH_TABLES)
        return LaunchFiles(self._launch(stream, launch).launches[launch])

    def program(self, launch: int = 0, stream: int = 0) -> Program | None:
        """Returns a launch's program: from its image, which tells most, or its text, or the log
        itself."""
        self._run.require("pairing files with launches", LAUNCH_TABLES)
        found = self._launch(stream, launch).launches[launch]
        return found.program

    @cached_property
    def programs(self) -> dict[tuple[int, int], Program]:
        """The programs that a device logged, by (stream, launch)."""
        programs = {}
        for (stream, launch), text in self.program_texts.items():
            with naming(f"{self.streams[stream]}: the program of launch {launch}"):
                programs[stream, launch] = parse_text(text)
        return programs

    def find_snapshot(
        self,
        *,
        launch: int | None = None,
        task: int | None = None,
        slot: int | str | None = None,
        stream: int = 0,
    ) -> int:
        """Returns the number of the last snapshot that matches. If those of several launches or
        slots do, it raises an Error that lists them."""
        slots = slot_numbers(slot, self._run.inputs)
        wanted = Selection("snapshots", launch=launch, task=task, slot=slots)
        matches = wanted.of(self._snapshots_of(stream))["snapshots"]
        found = only_snapshot(last_snapshots(matches), self.streams[stream])
        return int(found["snapshot"][0])

    def replay(self, k: int, stream: int = 0) -> Replay:
        """Returns the whole cell table at snapshot `k`, also where the log cut it."""
        self._run.require("replay", (*REPLAY_TABLES, *LAUNCH_TABLES))
        snapshots = self._snapshots_of(stream)["snapshots"]
        k = as_int(k, "snapshot", 2**31 - 1)
        found = snapshots.take(span(snapshots["snapshot"], k, k))
        if not found.n_rows:
            raise no_such_snapshot(self.streams[stream], k, snapshots.n_rows)
        return rebuild(self._launch(stream, int(found["launch"][0])), found)


def decoded_run(trace: Trace) -> DecodedRun:
    return trace._run


def read_trace(
    paths: Paths,
    threads: int | None = None,
    *,
    launch: Numbers = None,
    task: Numbers = None,
    slot: Slots = None,
    tables: str | Iterable[str] | None = None,
    strict: bool = False,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    chunk_size: int | None = None,
    progress: Progress | None = None,
) -> Trace:
    """Reads a whole run into memory. `paths` are logs, folders, archives, or "-" for standard
    input.

    `launch`, `task`, `slot` and `tables` keep only those rows and trace tables; a slot can be a
    tensor's name. Leave `operands` out of `tables` if you do not need it: its names and source
    lines come from program.json, which can be large.

    `strict` makes any loss an Error, except the cuts that the logger always makes. `program`,
    `topo` and `slot_mapping` replace the files found beside the logs. `threads` and `chunk_size`
    (bytes) never change the result. `progress` is called with the bytes read so far and their
    total.
    """
    inputs = find_inputs(paths, program, topo, slot_mapping)
    selection = Selection(tables, launch=launch, task=task, slot=slot_numbers(slot, inputs))
    # Without side files, nothing else looks at whole tasks, which takes longer than decoding.
    can_wait = (
        tables is None and selection.wanted.keys() <= {"launch"} and not has_side_files(inputs)
    )
    later = OF_WHOLE_TASKS if can_wait else ()
    options = DecoderOptions(threads, strict, chunk_size, progress)
    reader = TableReader(inputs, selection, options, set(selection.tables).difference(later))
    folders = reader.folders or Folders(inputs)
    return Trace(DecodedRun(inputs, selection, folders, reader.whole(), later))


def iter_trace(
    paths: Paths,
    threads: int | None = None,
    *,
    launch: Numbers = None,
    task: Numbers = None,
    slot: Slots = None,
    tables: str | Iterable[str] | None = None,
    strict: bool = False,
    chunk_size: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Batch]:
    """Yields the rows of `read_trace` in bounded memory: batches of about 10 MB, each from one
    stream. It raises an Error if it is continued after a fork."""
    inputs = find_inputs(paths)
    selection = Selection(tables, launch=launch, task=task, slot=slot_numbers(slot, inputs))
    options = DecoderOptions(threads, strict, chunk_size, progress)
    return TableReader(inputs, selection, options, selection.tables).batches()
