"""One way into a run for every question, from files or from a `Trace`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._run import unlogged
from tilecodec._run.backlog import Backlog
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.launch_files import FileCache
from tilecodec._run.slot_names import mappings_in, slots_named
from tilecodec._run.stretch import LaunchGroup
from tilecodec._run.trace import Trace
from tilecodec._trace import keys
from tilecodec._trace.batch import Batch
from tilecodec._trace.cluster import map_streams
from tilecodec._trace.decoder import Decoder, Progress
from tilecodec._trace.discovery import Paths, find_inputs, listed_paths
from tilecodec._trace.inputs import TOPO, Inputs, RunFolder
from tilecodec._trace.loss import ROUTINE_LOSS
from tilecodec._trace.rows import Numbers, Selection, empty_table
from tilecodec._trace.table import TraceTable

T = TypeVar("T")
Work = Callable[[Iterator[LaunchGroup]], T]


class RunOptions(NamedTuple):
    """Those of `read_trace` that every question has."""

    threads: int | None = None
    program: PathLike | None = None
    topo: PathLike | None = None
    slot_mapping: PathLike | None = None
    progress: Progress | None = None


def _command_line(paths: list[PathLike], options: RunOptions) -> list[str]:
    """What names the same run in a command."""
    names = map(os.fsdecode, paths)
    files = {"program": options.program, "topo": options.topo, "slot-mapping": options.slot_mapping}
    return [
        *(f"./{name}" if name.startswith("-") and name != "-" else name for name in names),
        *(f"--{key}={os.fsdecode(path)}" for key, path in files.items() if path is not None),
    ]


RunSource = Paths | Trace


def _fold_stream(
    work: Work[T],
    selection: Selection,
    cache: FileCache,
    inputs: Inputs,
    stream: int,
    batches: Iterator[Batch],
) -> T:
    return work(Backlog(inputs, stream, [selection], cache).groups(batches))


class Run:
    """Can be gone through once. It has the `tables` that a question needs and the `wanted` rows,
    with all that their launches need; the decoder drops the rest.

    A `Trace` that was read without one of the `optional` tables has all of those empty, and
    `has_optional` is then False. If `topo_will_do` and the paths have no log, each dyn_topo.txt is
    a stream.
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
        if isinstance(source, Trace):
            if any(named):
                raise Error("with a Trace, give program, topo and slot_mapping to read_trace")
            inputs, self.arguments = source._inputs, ["PATH"]
        else:
            paths = listed_paths(source)
            inputs = find_inputs(paths, *named, alone=[TOPO] if topo_will_do else [])
            self.arguments = _command_line(paths, options)
        self._tensor = slot if isinstance(slot, str) else None
        wanted["slot"] = slots_named(slot, mappings_in(inputs)) if isinstance(slot, str) else slot
        self._selection = Selection((*LAUNCH_TABLES, *tables, *optional), LAUNCH_TABLES, **wanted)
        self._optional, self.has_optional = optional, True
        self._cache = source._cache if isinstance(source, Trace) else FileCache(inputs.overrides)
        self.inputs, self.streams = inputs, inputs.stream_names
        self.threads = options.threads
        #: Files that may hold a log, each with why it was not read.
        self.unread = {name: inputs.skipped[name] for name in inputs.unread}
        self._source: Trace | Decoder | list[RunFolder]
        if isinstance(source, Trace):
            source._require(question, Selection((*LAUNCH_TABLES, *tables)).tables)
            self._source, self.has_optional = source, source.tables.keys() >= set(optional)
        elif inputs.streams:
            self._source = Decoder(
                inputs, self._selection, options.threads, progress=options.progress
            )
            self._source.with_first_fills = replays
            self._source.batch_divisor = 2  # a question makes several copies of its tasks
        else:
            self._source = [folder for folder in inputs.folders if TOPO in folder.files]
            self.streams = [folder.files[TOPO].name for folder in self._source]

    def of_wanted_slot(self, group: LaunchGroup, table: TraceTable) -> TraceTable:
        """A tensor's slot can be another's in a launch of another kernel."""
        if self._tensor is None:
            return table
        own = [
            keys.joined(launch, slot)
            for launch, slot in keys.distinct_rows(table, "launch", "slot")
            if group.launches[launch].files.slot_names.get(slot) == self._tensor
        ]
        return table.take(np.isin(keys.joined(table["launch"], table["slot"]), own))

    @property
    def loss(self) -> Mapping[str, int]:
        """Complete once the run has been gone through."""
        return {} if isinstance(self._source, list) else self._source.loss

    @property
    def loss_note(self) -> str | None:
        lost = sorted(self.loss.keys() - {*ROUTINE_LOSS, "device_cut_flat_snapshots"})
        lost += (f"{name} was not read" for name in self.unread)
        return f"has lost records ({', '.join(lost)})" if lost else None

    def groups(self) -> Iterator[LaunchGroup]:
        source = self._source
        if isinstance(source, list):
            for stream, folder in enumerate(source):
                if self._selection.keeps("stream", stream):
                    yield unlogged.stretch_of(folder, stream, self._selection, self._cache)
            return
        if isinstance(source, Trace):
            blank = (
                {} if self.has_optional else {name: empty_table(name) for name in self._optional}
            )
            for stream in range(len(self.streams)):
                if self._selection.keeps("stream", stream):
                    yield from source._groups(stream, self._selection, blank)
            return
        for stream, batches in source.streams():
            backlog = Backlog(source.inputs, stream, [self._selection], self._cache)
            yield from backlog.groups(batches)
        source.require_records()

    def fold(self, work: Work[T], scheduler: str | None = None) -> list[T]:
        """The results of `work` on parts of the run, in order; with Dask, on each stream."""
        if isinstance(self._source, Decoder):
            on_stream = partial(_fold_stream, work, self._selection, self._cache)
            return map_streams(self._source, on_stream, scheduler)
        if scheduler:
            raise Error("a scheduler needs paths, not a Trace")
        return [work(self.groups())]
