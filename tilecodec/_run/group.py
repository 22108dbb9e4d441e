"""Groups of whole launches, from a log or from the dumps beside it. Every question works on
those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from tilecodec._arrays import Array
from tilecodec._once import once
from tilecodec._run.folders import Folders
from tilecodec._run.launch import Launch
from tilecodec._run.pairing import Pairer, Pairing
from tilecodec._run.part import Part, in_pieces
from tilecodec._run.side_files.topo import Topology, functions_in
from tilecodec._run.verifying import verified_launches
from tilecodec._trace import keys
from tilecodec._trace.batch import Decoded, by_stream
from tilecodec._trace.cutter import LaunchRows, PartCutter
from tilecodec._trace.inputs import Inputs, OutputFolder
from tilecodec._trace.logged_launch import LoggedLaunch
from tilecodec._trace.rows import Numbers, Selection, Tables, concatenate, empty_table
from tilecodec._trace.table import TraceTable


class LaunchGroup:
    """Launches of one stream that were paired with one folder."""

    def __init__(
        self, stream: int, rows: LaunchRows, pairings: Sequence[Pairing], folders: Folders
    ) -> None:
        self.stream, self.logged_launches, self.rows = stream, rows.launches, rows.rows
        self._rows, self._pairings, self._folders = rows, pairings, folders

    @once
    def launches(self) -> dict[int, Launch]:
        return verified_launches(self._rows, self._pairings, self._folders)

    def pieces(self, tables: Sequence[str] | None = None, **wanted: Numbers) -> Iterator[Tables]:
        """Yields the rows of each part. `tables` must include `functions`."""
        with_operands = tables is None or "operands" in tables
        return in_pieces(self.rows(tables, **wanted), self.launches, with_operands)

    def part(self, rows: Tables) -> Part:
        return Part(rows, self.stream, self.launches)

    def parts(self, tables: Sequence[str] | None = None, **wanted: Numbers) -> Iterator[Part]:
        return map(self.part, self.pieces(tables, **wanted))

    def task(self, launch: int, task: int, tables: Sequence[str]) -> Part:
        return self.part(concatenate(list(self.rows(tables, launch=launch, task=task))))

    @property
    def n_parts(self) -> int:
        return self._rows.n_parts

    def only(self, start: int, end: int) -> LaunchGroup:
        """Returns a group of its launches from index `start` up to `end`."""
        rows = self._rows.only(self.logged_launches[start:end])
        return LaunchGroup(self.stream, rows, self._pairings[start:end], self._folders)

    def split(self) -> Iterator[LaunchGroup]:
        """Yields a group for each launch."""
        return (self.only(start, start + 1) for start in range(len(self.logged_launches)))


class LoggedGroups:
    """Makes the groups of one stream. `selection` says which tables and rows they have."""

    def __init__(self, inputs: Inputs, stream: int, selection: Selection, folders: Folders) -> None:
        self._stream, self._selection, self._folders = stream, selection, folders
        self._cutter = PartCutter(stream, inputs.streams[stream].pid)
        self._pairer = Pairer(folders, inputs.streams[stream])

    def add(self, decoded: Decoded, tables: Tables) -> Iterator[LaunchGroup]:
        return self._paired(self._cutter.add(decoded, self._selection.of(tables)))

    def finish(self) -> Iterator[LaunchGroup]:
        return self._paired(self._cutter.finish())

    def of(self, batches: Iterable[Decoded]) -> Iterator[LaunchGroup]:
        for decoded in batches:
            yield from self.add(decoded, decoded.batch.tables)
        yield from self.finish()

    def of_whole(self, decoded: Decoded, tables: Tables) -> Iterator[LaunchGroup]:
        """Yields the groups of a stream that was decoded in one piece."""
        yield from self.add(decoded, tables)
        yield from self.finish()

    def _paired(self, closed: list[LaunchRows]) -> Iterator[LaunchGroup]:
        """Yields the closed launches that are selected, in groups that were paired with one
        folder."""
        for rows in closed:
            paired = zip(rows.launches, self._pairer.pair(rows), strict=True)
            kept = [pair for pair in paired if self._selection.keeps("launch", pair[0].launch)]
            for _, alike in groupby(kept, lambda pair: pair[1].folder):
                launches, pairings = zip(*alike, strict=True)
                yield LaunchGroup(self._stream, rows.only(list(launches)), pairings, self._folders)


def groups_of_batches(
    batches: Iterator[Decoded], inputs: Inputs, selection: Selection, folders: Folders
) -> Iterator[LaunchGroup]:
    for stream, of_stream in by_stream(batches):
        yield from LoggedGroups(inputs, stream, selection, folders).of(of_stream)


def _submissions(topo: Topology, functions: TraceTable, open_place: int) -> TraceTable:
    """Returns the table `tasks` for tasks from dyn_topo.txt. It leaves out those of which the file
    has only a part."""
    places = keys.joined(functions["launch"], functions["task"])
    lasts = functions.take(np.roll(keys.differs_from_previous(places), -1))
    places, ops, edges = keys.distinct(places), topo.ops, topo.edges
    owners = [
        np.searchsorted(places, keys.joined(table["run"], table["task"])) for table in (ops, edges)
    ]
    targets = keys.node_keys(owners[1], edges["dst_func"], edges["dst_op"])
    is_listed = keys.contains(keys.node_keys(owners[0], ops["func"], ops["op"]), targets)
    is_whole = places != open_place
    is_whole[owners[1][~is_listed]] = False
    columns = {**lasts, "functions": lasts["func"] + 1}
    return TraceTable("tasks", {key: columns[key][is_whole] for key in empty_table("tasks")}, {})


def dumped_group(
    folders: Folders, folder: OutputFolder, stream: int, selection: Selection, places: Array
) -> LaunchGroup:
    """Returns a group of the tasks at these places of a dyn_topo.txt. To every question it looks
    like a log that names its functions, and has nothing else."""
    topo = folders.dumps(folder).topo
    assert topo
    blank = {name: empty_table(name) for name in selection.tables}

    def parts() -> Iterator[Tables]:
        for part in topo.parts_of(places):
            functions = functions_in(part.ops, stream, part.ops["run"])
            submitted = _submissions(part, functions, topo.open_place)
            yield selection.of(blank | {"functions": functions, "tasks": submitted})

    dumped_launches = keys.distinct(places >> 32).tolist()
    made_up = LoggedLaunch(first_task=0, has_functions=True, is_from_dumps=True)
    launches = [
        replace(made_up, launch=dumped_launch, order=dumped_launch)
        for dumped_launch in dumped_launches
    ]
    pairings = [
        Pairing(folder, dumped_launch, True, False, set()) for dumped_launch in dumped_launches
    ]
    return LaunchGroup(stream, LaunchRows.of(launches, parts()), pairings, folders)
