"""One way into a run for every question, from files or from a `Trace`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._native.log import REASONS
from tilecodec._native.threads import thread_count
from tilecodec._run.folders import Folders
from tilecodec._run.group import LaunchGroup, dumped_group, groups_of_batches
from tilecodec._run.named_slots import SlotNames
from tilecodec._run.slot_names import slots_named
from tilecodec._run.trace import DecodedRun, Trace, decoded_run
from tilecodec._run.verifying import LAUNCH_TABLES
from tilecodec._trace import keys
from tilecodec._trace.batch import Decoded
from tilecodec._trace.cluster import map_streams
from tilecodec._trace.decoder import Decoder, DecoderOptions, Progress
from tilecodec._trace.discovery import Paths, find_inputs, listed_paths
from tilecodec._trace.inputs import TOPO, Inputs, OutputFolder
from tilecodec._trace.loss import ROUTINE_LOSS
from tilecodec._trace.rows import Numbers, Selection
from tilecodec._trace.table import TraceTable
from tilecodec._trace.workers import Workers

T = TypeVar("T")
Work = Callable[[Iterator[LaunchGroup], Workers], T]


class RunOptions(NamedTuple):
    """The options of `read_trace` that every question has too."""

    threads: int | None = None
    program: PathLike | None = None
    topo: PathLike | None = None
    slot_mapping: PathLike | None = None
    progress: Progress | None = None
    #: How many runs are read side by side, and so share the memory.
    runs_at_once: int = 1


def _command_line(paths: list[PathLike], options: RunOptions) -> list[str]:
    """Returns the arguments that name the same run in a command."""
    names = map(os.fsdecode, paths)
    files = {"program": options.program, "topo": options.topo, "slot-mapping": options.slot_mapping}
    return [
        *(f"./{name}" if name.startswith("-") and name != "-" else name for name in names),
        *(f"--{key}={os.fsdecode(path)}" for key, path in files.items() if path is not None),
    ]


RunSource = Paths | Trace


def _work_on_groups(
    work: Work[T],
    run: tuple[Inputs, Selection, Folders],
    batches: Iterator[Decoded],
    workers: Workers,
) -> T:
    return work(groups_of_batches(batches, *run), workers)


class _Files:
    """Logs that are decoded anew each time that they are gone through."""

    def __init__(self, inputs: Inputs, options: RunOptions, replays: bool) -> None:
        self.inputs, self.folders, self.loss = inputs, Folders(inputs), Counter[str]()
        self._options, self._replays = options, replays

    def _decoder(self, selection: Selection, batch_divisor: int = 1) -> Decoder:
        options = DecoderOptions(
            self._options.threads,
            progress=self._options.progress,
            with_first_fills=self._replays,
            batch_divisor=batch_divisor,
        )
        decoder = Decoder(self.inputs, selection, options)
        self.loss = self.loss or decoder.loss
        return decoder

    def groups(self, selection: Selection) -> Iterator[LaunchGroup]:
        # A question makes several copies of its tasks.
        decoder = self._decoder(selection, batch_divisor=2 * self._options.runs_at_once)
        yield from groups_of_batches(decoder.batches(), self.inputs, selection, self.folders)
        decoder.require_records()

    def fold(self, selection: Selection, work: Work[T], scheduler: str | None) -> list[T]:
        on_batches = partial(_work_on_groups, work, (self.inputs, selection, self.folders))
        return map_streams(self._decoder(selection), on_batches, scheduler)


class _Memory:
    """A `Trace`, in which the `emptied` tables do not count."""

    def __init__(self, run: DecodedRun, emptied: Sequence[str], threads: int | None) -> None:
        self.inputs, self.folders, self.loss = run.inputs, run.folders, run.whole.batch.loss
        self._run, self._emptied, self._threads = run, emptied, threads

    def groups(self, selection: Selection) -> Iterator[LaunchGroup]:
        for stream in range(len(self.inputs.streams)):
            if selection.keeps("stream", stream):
                yield from self._run.groups(stream, selection, self._emptied)

    def fold(self, selection: Selection, work: Work[T], scheduler: str | None) -> list[T]:
        if scheduler:
            raise Error("a scheduler needs paths, not a Trace")
        return [work(self.groups(selection), Workers(thread_count(self._threads)))]


class Run:
    """A run that is opened for one question. It has the `tables` that the question needs and the
    `wanted` rows, and the decoder drops the rest.

    A `Trace` that was read without one of the `optional` tables has all of those empty, and
    `has_optional_tables` is then False. Each dyn_topo.txt is a stream too, numbered after the logs.
    With `topo_will_do`, those are read if there is no log, or if `stream` names one.
    """

    def __init__(
        self,
        source: RunSource,
        options: RunOptions,
        question: str,
        tables: Sequence[str],
        *,
        optional: Sequence[str] = (),
        replays: bool = False,
        topo_will_do: bool = False,
        slot: int | str | None = None,
        **wanted: Numbers,
    ) -> None:
        named = options.program, options.topo, options.slot_mapping
        self._source: _Files | _Memory
        self.has_optional_tables, self.threads = True, options.threads
        #: Whether no filter leaves out a launch.
        self.is_whole = wanted.get("launch") is None
        if isinstance(source, Trace):
            if any(named):
                raise Error("with a Trace, give program, topo and slot_mapping to read_trace")
            run = decoded_run(source)
            run.require(question, Selection((*LAUNCH_TABLES, *tables)).tables)
            self.has_optional_tables = set(run.selection.tables) >= set(optional)
            self.is_whole &= not run.selection.wanted
            self._source = _Memory(
                run, () if self.has_optional_tables else optional, options.threads
            )
            self.arguments = ["PATH"]
        else:
            paths = listed_paths(source)
            inputs = find_inputs(paths, *named, alone=[TOPO] if topo_will_do else [])
            self._source = _Files(inputs, options, replays)
            self.arguments = _command_line(paths, options)
        self.inputs, self.folders = self._source.inputs, self._source.folders
        self._tensor: tuple[str, SlotNames] | None = None
        if isinstance(slot, str):
            self._tensor = slot, SlotNames(self.inputs)
            wanted["slot"] = slots_named(slot, self._tensor[1].mappings)
        else:
            wanted["slot"] = slot
        self._selection = Selection((*LAUNCH_TABLES, *tables, *optional), LAUNCH_TABLES, **wanted)
        n_logs, with_topo = (
            len(self.inputs.streams),
            [folder for folder in self.inputs.folders if TOPO in folder.files],
        )
        self._dump_streams = {folder: n_logs + at for at, folder in enumerate(with_topo)}
        self.all_streams = self.inputs.stream_names + [
            folder.files[TOPO].name for folder in with_topo
        ]
        is_named = max(self._selection.wanted.get("stream", ()), default=-1) >= n_logs
        self._reads_dumps = topo_will_do and (is_named or not n_logs)
        self.streams = self.all_streams if self._reads_dumps else self.inputs.stream_names

    def of_wanted_slot(self, group: LaunchGroup, table: TraceTable) -> TraceTable:
        """Returns a table's rows that are of the tensor which `slot` named. Its slot can be another
        tensor's in a launch of another kernel."""
        if self._tensor is None:
            return table
        tensor, names = self._tensor
        wanted = [
            keys.joined(launch, slot)
            for launch, slot in keys.distinct_rows(table, "launch", "slot")
            if names.of(group.stream, group.launches[launch]).get(slot) == tensor
        ]
        return table.take(np.isin(keys.joined(table["launch"], table["slot"]), wanted))

    @property
    def loss(self) -> Mapping[str, int]:
        """How much is lost, by reason. It is complete once the run has been gone through."""
        return self._source.loss

    @property
    def loss_note(self) -> str | None:
        lost = sorted(
            self.loss.keys() & set(REASONS) - {*ROUTINE_LOSS, "device_cut_flat_snapshots"}
        )
        lost += (f"{name} was not read" for name in self.inputs.unread)
        return f"has lost records ({', '.join(lost)})" if lost else None

    def logged_groups(self, **wanted: Numbers) -> Iterator[LaunchGroup]:
        return self._source.groups(self._selection.within(Selection(None, (), **wanted)))

    def dumped_group(
        self, folder: OutputFolder, places: Sequence[int] | None = None
    ) -> LaunchGroup:
        """Returns a group of these tasks of a folder's dyn_topo.txt, or of all."""
        dumps = self.folders.dumps(folder)
        if not dumps.topo:
            raise Error(
                dumps.problem_with(TOPO) or f"{folder.files[TOPO].name}: it has no operation"
            )
        wanted = dumps.topo.rows.places if places is None else np.array(places, np.int64)
        return dumped_group(
            self.folders, folder, self._dump_streams[folder], self._selection, wanted
        )

    def groups(self) -> Iterator[LaunchGroup]:
        yield from self.logged_groups()
        for folder, stream in self._dump_streams.items() if self._reads_dumps else ():
            if self._selection.keeps("stream", stream):
                yield self.dumped_group(folder)

    def fold(self, work: Work[T], scheduler: str | None = None) -> list[T]:
        """Returns the results of `work` on the groups of the logs: one result, or with Dask one for
        each stream."""
        return self._source.fold(self._selection, work, scheduler if self.inputs.streams else None)
