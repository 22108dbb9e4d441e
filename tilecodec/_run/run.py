"""One way into a run for every question, from files or from a `Trace`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from tilecodec._errors import Error
from tilecodec._io.source import PathLike
from tilecodec._log.batch import Batch
from tilecodec._log.cluster import map_streams
from tilecodec._log.decoder import Decoder, Progress
from tilecodec._log.discovery import Paths, find_inputs, listed_paths
from tilecodec._log.inputs import Inputs
from tilecodec._log.rows import Numbers, Selection, empty_table
from tilecodec._run.backlog import Backlog
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.launch_files import FileCache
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
    `has_optional` is then False.
    """

    def __init__(
        self,
        source: RunSource,
        question: str,
        tables: Sequence[str],
        *,
        optional: Sequence[str] = (),
        replays: bool = False,
        **wanted: Numbers,
    ) -> None:
        if not isinstance(source, (Trace, Logs)):
            source = Logs(source)
        if isinstance(source, Logs) and isinstance(source.paths, Iterator):
            source = replace(source, paths=list(source.paths))
        #: What names it on a command line.
        self.arguments = source.arguments() if isinstance(source, Logs) else ["PATH"]
        if isinstance(source, Logs) and source.launch is not None:
            wanted["launch"] = source.launch
        self._selection = Selection((*LAUNCH_TABLES, *tables, *optional), LAUNCH_TABLES, **wanted)
        self._optional, self.has_optional = optional, True
        self._source: Trace | Decoder
        if isinstance(source, Trace):
            source._require(question, Selection((*LAUNCH_TABLES, *tables)).tables)
            self.has_optional = source.tables.keys() >= set(optional)
            self._source, self._cache = source, source._cache
            self.streams = source.streams
            return
        inputs = find_inputs(source.paths, source.program, source.topo, source.slot_mapping)
        self._source = Decoder(inputs, self._selection, source.threads, progress=source.progress)
        self._source.with_first_fills = replays
        self._source.batch_divisor = 2  # a question makes several copies of its tasks
        self._cache = FileCache(inputs.overrides)
        self.streams = inputs.stream_names

    @property
    def loss(self) -> Mapping[str, int]:
        """Complete once the run has been gone through."""
        return self._source.loss

    def stretches(self) -> Iterator[Stretch]:
        source = self._source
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
