"""One way into a run for every question, from files or from a `Trace`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._log import keys
from tilecodec._log.batch import Batch
from tilecodec._log.cluster import map_streams
from tilecodec._log.decoder import Decoder, Progress
from tilecodec._log.discovery import Paths, find_inputs, listed_paths
from tilecodec._log.inputs import TOPO, Inputs, RunFolder
from tilecodec._log.loss import ROUTINE_LOSS
from tilecodec._log.rows import Numbers, Selection, empty_table
from tilecodec._log.table import TraceTable
from tilecodec._run import unlogged
from tilecodec._run.backlog import Backlog
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.launch_files import FileCache
from tilecodec._run.slot_names import mappings_in, slots_named
from tilecodec._run.stretch import Stretch
from tilecodec._run.trace import Trace

T = TypeVar("T")
Work = Callable[[Iterator[Stretch]], T]


@dataclass(frozen=True)
class Logs:
    """Paths, with the options of `read_trace`."""

    paths: Paths
    threads: int | None = None
    program: PathLike | None = None
    topo: PathLike | None = None
    slot_mapping: PathLike | None = None
    progress: Progress | None = None
    launch: Numbers = None

    def arguments(self) -> list[str]:
        """What names the same run on a command line."""
        names = map(os.fsdecode, listed_paths(self.paths))
        options = {"program": self.program, "topo": self.topo, "slot-mapping": self.slot_mapping}
        return [
            *(f"./{name}" if name.startswith("-") and name != "-" else name for name in names),
            *(f"--{key}={os.fsdecode(path)}" for key, path in options.items() if path is not None),
        ]


RunSource = Paths | Trace | Logs


def _fold_stream(
    work: Work[T],
    selection: Selection,
    cache: FileCache,
    inputs: Inputs,
    stream: int,
    batches: Iterator[Batch],
) -> T:
    return work(Backlog(inputs, stream, [selection], cache).stretches(batches))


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
        question: str,
        tables: Sequence[str],
        *,
        optional: Sequence[str] = (),
        replays: bool = False,
        topo_will_do: bool = False,
        slot: int | str | None = None,
        **wanted: Numbers,
    ) -> None:
        if not isinstance(source, (Trace, Logs)):
            source = Logs(source)
        if isinstance(source, Logs) and isinstance(source.paths, Iterator):
            source = replace(source, paths=list(source.paths))
        #: What names it on a command line.
        self.arguments = source.arguments() if isinstance(source, Logs) else ["PATH"]
        if isinstance(source, Trace):
            inputs = source._inputs
        else:
            named = source.program, source.topo, source.slot_mapping
            inputs = find_inputs(source.paths, *named, alone=[TOPO] if topo_will_do else [])
            wanted["launch"] = wanted.get("launch") if source.launch is None else source.launch
        self._tensor = slot if isinstance(slot, str) else None
        wanted["slot"] = slots_named(slot, mappings_in(inputs)) if isinstance(slot, str) else slot
        self._selection = Selection((*LAUNCH_TABLES, *tables, *optional), LAUNCH_TABLES, **wanted)
        self._optional, self.has_optional = optional, True
        self._cache = source._cache if isinstance(source, Trace) else FileCache(inputs.overrides)
        self.inputs, self.streams = inputs, inputs.stream_names
        self.threads = source.threads if isinstance(source, Logs) else None
        #: Files that may hold a log, each with why it was not read.
        self.unread = {name: inputs.skipped[name] for name in inputs.unread}
        self._source: Trace | Decoder | list[RunFolder]
        if isinstance(source, Trace):
            source._require(question, Selection((*LAUNCH_TABLES, *tables)).tables)
            self._source, self.has_optional = source, source.tables.keys() >= set(optional)
        elif inputs.streams:
            self._source = Decoder(
                inputs, self._selection, source.threads, progress=source.progress
            )
            self._source.with_first_fills = replays
            self._source.batch_divisor = 2  # a question makes several copies of its tasks
        else:
            self._source = [folder for folder in inputs.folders if TOPO in folder.files]
            self.streams = [folder.files[TOPO].name for folder in self._source]

    def of_wanted_slot(self, stretch: Stretch, table: TraceTable) -> TraceTable:
        """A tensor's slot can be another's in a launch of another kernel."""
        if self._tensor is None:
            return table
        own = [
            keys.joined(launch, slot)
            for launch, slot in keys.distinct_rows(table, "launch", "slot")
            if stretch.launches[launch].files.slot_names.get(slot) == self._tensor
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

    def stretches(self) -> Iterator[Stretch]:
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
                    yield from source._stretches(stream, self._selection, blank)
            return
        for stream, batches in source.streams():
            backlog = Backlog(source.inputs, stream, [self._selection], self._cache)
            yield from backlog.stretches(batches)
        source.require_records()

    def fold(self, work: Work[T], scheduler: str | None = None) -> list[T]:
        """The results of `work` on parts of the run, in order; with Dask, on each stream."""
        if isinstance(self._source, Decoder):
            on_stream = partial(_fold_stream, work, self._selection, self._cache)
            return map_streams(self._source, on_stream, scheduler)
        if scheduler:
            raise Error("a scheduler needs paths, not a Trace")
        return [work(self.stretches())]
