"""Reads dyn_topo.txt."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._io.source import PathLike, Source, source_of
from tilecodec._native.formats import TOPO_ROW
from tilecodec._once import once
from tilecodec._run.side_files.sheet import Sheet, open_sheet
from tilecodec._run.side_files.task_file import TaskFile, places_of
from tilecodec._trace import keys
from tilecodec._trace.rows import empty_table
from tilecodec._trace.table import TraceTable
from tilecodec.words import unpack_op_ids

ROWS_AT_ONCE = 1 << 15
_ODD_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_COLUMNS = {"task": "seqNo", "id": "taskId", "key": "rootIndex", "core_type": "coreType"}
_OPTIONAL_COLUMNS = {
    "leaf": "leafIndex",
    "leaf_hash": "leafHash",
    "root_hash": "rootHash",
    "opmagic": "opmagic",
    "wrap": "wrapId",
}


@dataclass(repr=False, eq=False)
class Topology:
    """The graph of operations that ran, from dyn_topo.txt. `ops` and `edges` map column names to
    arrays.

    `ops` has `run`, `task`, `func`, `op`, `key`, `core_type` and `line`; `leaf`, `opmagic` and
    `wrap`, or -1; and `leaf_hash` and `root_hash`, or 0. `edges` has `run`, `task`, `src_func`,
    `src_op`, `dst_func`, `dst_op` and `line`. `run` counts the launches that the file holds.

    `name` is the file's, and `dialect` is the release whose op ids it has. `is_cut` says that the
    file ends inside a row, which is left out.
    """

    name: str
    dialect: str
    ops: dict[str, Array]
    edges: dict[str, Array]
    is_cut: bool = False

    @property
    def n_runs(self) -> int:
        """How many launches it has."""
        return int(self.ops["run"][-1]) + 1 if self.ops["run"].size else 0

    def __repr__(self) -> str:
        sizes = f"{self.ops['op'].size:,} operations, {self.edges['line'].size:,} edges"
        return f"<Topology {self.name!r}, {sizes}>"

    @once
    def _tables(self) -> list[tuple[dict[str, Array], Array]]:
        """`ops` and `edges`, each with a sorted key for the launch and task of its rows."""
        return [
            (table, keys.joined(table["run"], table["task"])) for table in (self.ops, self.edges)
        ]

    def part(self, run: int, first_task: int = 0, last_task: int = 2**32) -> Topology:
        """Returns the rows of one launch, from `first_task` to `last_task` inclusive."""
        bounds = [(run << 32) + min(max(task, 0), 2**32) for task in (first_task, last_task + 1)]
        tables = []
        for table, places in self._tables:
            rows = slice(*np.searchsorted(places, bounds))
            tables.append({key: column[rows] for key, column in table.items()})
        return Topology(self.name, self.dialect, tables[0], tables[1], self.is_cut)


def _topology(name: str, dialect: str, rows: Array, successors: Array, **more: Array) -> Topology:
    """Returns parsed rows as a `Topology`. Both of its tables get the columns `more`."""
    ids, following = unpack_op_ids(rows["id"], dialect), unpack_op_ids(successors, dialect)
    ops = {**more, "task": rows["task"].astype(np.int64)}
    ops |= {"func": ids.func.astype(np.int32), "op": ids.op.astype(np.int32)}
    ops |= {key: rows[key].astype(np.int64) for key in ("key", "core_type", "line")}
    ops |= {key: rows[key].copy() for key in _OPTIONAL_COLUMNS}
    copied = {key: key for key in more} | {"task": "task", "src_func": "func", "src_op": "op"}
    copied["line"] = "line"
    edges = {key: np.repeat(ops[column], rows["successors"]) for key, column in copied.items()}
    edges |= {"dst_func": following.func.astype(np.int32), "dst_op": following.op.astype(np.int32)}
    return Topology(name, dialect, ops, edges)


_NO_ROWS = np.zeros(0, TOPO_ROW), np.zeros(0, np.uint32)
NO_TOPOLOGY = _topology("", "9.1", *_NO_ROWS, task_index=np.zeros(0, np.int64))


def _dialect(names: list[str], ids: Array) -> str:
    """Returns the release whose op ids a file has, from its columns' names and some of its ids."""
    if "staticsucccount" in names:
        return "9.1"
    # Both widths were written under this header. Functions are numbered one after another.
    skips_functions = (np.diff(unpack_op_ids(ids).func.astype(np.int32)) > 1).any()
    return "9.1" if "wrapid" in names and not skips_functions else "0.2"


def functions_in(ops: keys.Columns, stream: int, launches: Array) -> TraceTable:
    """Returns the table `functions`, as a log of these operations would have it."""
    firsts = keys.differs_from_previous(launches, ops["task"], ops["func"])
    known = {**ops, "stream": np.full(firsts.size, stream), "launch": launches}
    known["file"] = np.zeros(firsts.size)
    blank = empty_table("functions")
    columns = {key: known[key][firsts].astype(column.dtype) for key, column in blank.items()}
    return TraceTable(blank.name, columns, {})


def _n_strays(rows: Array, successors: Array) -> int:
    """Returns how many successors are no other operation of their task, which shows a wrong reading
    of the columns."""
    owners = np.repeat(np.arange(rows.size), rows["successors"])
    is_listed = keys.contains(
        keys.joined(rows["task"], rows["id"]), keys.joined(rows["task"][owners], successors)
    )
    # No edge leads to the task's first operation from a later function.
    is_earlier = (successors == 0) & (rows["id"][owners] >> 16 > 0)
    return int(np.count_nonzero(~is_listed | is_earlier | (successors == rows["id"][owners])))


def _parse_block(sheet: Sheet, columns: Mapping[str, int], text: bytes) -> tuple[Array, Array]:
    """Returns the rows of a block and their successors.

    A row has any number of successors. Where their column is not the last, an edit of each line
    leaves them together, and a tool for tables leaves all but the first at the row's end. Both
    readings are tried.
    """
    parse = partial(sheet.parse_block, text, "topo", expected="a 32-bit number")
    if columns["successors"] + 1 == columns["named"] or len(sheet.names) > columns["named"]:
        return parse(columns)
    try:
        together = parse({**columns, "stand_together": True})
    except Error:
        return parse(columns)
    try:
        apart = parse(columns)
    except Error:
        return together
    strays = _n_strays(*together), _n_strays(*apart)
    if strays[0] == strays[1] and not all(map(np.array_equal, together, apart)):
        cause = "some rows have more fields than the header, and it is unclear which are successors"
        raise Error(f"line {sheet.line}: from here on, {cause}; make that the last column")
    return together if strays[0] <= strays[1] else apart


def checksums_of(places: Array, functions: keys.Columns) -> dict[int, int]:
    """Returns a checksum of the functions at each place, which tells a task from most others."""
    mixed = (keys.joined(functions["func"], functions["key"]) + 1).astype(np.uint64)
    for _ in range(2):
        mixed *= _ODD_MIXER
        mixed ^= mixed >> np.uint64(32)
    distinct, owners = np.unique(places, return_inverse=True)
    sums = np.zeros(distinct.size, np.int64)
    np.add.at(sums, owners, (mixed >> np.uint64(24)).astype(np.int64))
    return dict(zip(distinct.tolist(), sums.tolist(), strict=True))


class _Growing:
    def __init__(self) -> None:
        self.columns: dict[str, Array] = {}

    def extend(self, more: keys.Columns) -> None:
        for key, values in more.items():
            column = self.columns.setdefault(key, np.zeros(0, values.dtype))
            start = column.size
            column.resize(start + values.size, refcheck=False)
            column[start:] = values


class TopoFile:
    """A dyn_topo.txt, whose rows are fetched by launch and task. If its last line has no newline,
    `open_place` is that of its last task."""

    def __init__(self, source: Source) -> None:
        self.name = source.name
        self.rows = TaskFile(TOPO_ROW, np.dtype(np.uint32), "successors")
        #: The checksum of each task, by its place.
        self.checksums: dict[int, int] = defaultdict(int)
        #: For each launch, the hash of each function's root by its key.
        self.root_hashes: dict[int, dict[int, int]] = defaultdict(dict)
        self._last_function = -1, -1
        with open_sheet(source, "seqNo") as sheet:
            columns = {field: sheet.column(name) for field, name in _COLUMNS.items()}
            columns["successors"] = sheet.column("successors")
            for field, name in _OPTIONAL_COLUMNS.items():
                columns[field] = sheet.column(name, optional=True)
            columns["named"] = max(at for at, name in enumerate(sheet.names) if name) + 1
            self.is_release_02 = not {"wrapid", "staticsucccount"} & set(sheet.names)
            self.dialect, last_task = _dialect(sheet.names, _NO_ROWS[1]), -1
            for rows, successors in sheet.parse(partial(_parse_block, sheet, columns)):
                if last_task < 0:
                    self.dialect = _dialect(sheet.names, rows["id"])
                    first_id = rows["id"][0]  # which is not 0!0 if that function has no operation
                rows["line"] += sheet.line
                ids = unpack_op_ids(rows["id"], self.dialect)
                # A launch starts its tasks again, or with only one task its operations.
                steps = np.diff(rows["task"].astype(np.int64), prepend=last_task)
                is_first = (ids.func == 0) & (ids.op == 0)
                is_first |= (rows["id"] == first_id) & (rows["task"] == 0)
                restarts = (steps < 0) | ((steps == 0) & is_first)
                self._note_functions(rows, ids.func, self.rows.add(rows, successors, restarts))
                last_task = int(rows["task"][-1])
        self.is_cut = sheet.ends_cut
        self.open_place = self.rows.last_place if sheet.ends_open else -1

    def _note_functions(self, rows: Array, funcs: Array, dumped_launches: Array) -> None:
        """Adds a block's functions to `checksums` and `root_hashes`. A function can go on from the
        block before."""
        places = keys.joined(dumped_launches, rows["task"])
        is_first = keys.differs_from_previous(places, funcs)
        is_first[0] = (int(places[0]), int(funcs[0])) != self._last_function
        self._last_function = int(places[-1]), int(funcs[-1])
        columns = {
            "run": dumped_launches,
            "func": funcs,
            "key": rows["key"],
            "hash": rows["root_hash"],
        }
        functions = {key: column[is_first] for key, column in columns.items()}
        for place, checksum in checksums_of(places[is_first], functions).items():
            self.checksums[place] += checksum
        for dumped_launch, key, root_hash in keys.distinct_rows(functions, "run", "key", "hash"):
            if root_hash:
                self.root_hashes[dumped_launch][key] = root_hash

    def of_tasks(self, dumped_launches: Array, tasks: Array) -> Topology:
        """Returns the rows of these tasks of these launches, with a column `task_index`."""
        rows, successors, owners = self.rows.fetch(places_of(dumped_launches, tasks))
        return _topology(self.name, self.dialect, rows, successors, task_index=owners)

    def parts_of(self, places: Array) -> Iterator[Topology]:
        """Yields the tasks at these places, whole and a bounded number of rows at a time. There is
        at least one part."""
        groups = list(keys.groups_of_size(self.rows.sizes(places), ROWS_AT_ONCE)) or [slice(0)]
        for group in groups:
            rows, successors, owners = self.rows.fetch(places[group])
            dumped_launches = places[group][owners] >> 32
            yield _topology(self.name, self.dialect, rows, successors, run=dumped_launches)

    def of_launches(self, first: int, last: int) -> Topology:
        # Columns that grow in place spare a second copy of the whole.
        ops, edges = _Growing(), _Growing()
        places = self.rows.places
        for part in self.parts_of(places[(places >> 32 >= first) & (places >> 32 <= last)]):
            ops.extend(part.ops)
            edges.extend(part.edges)
        is_cut = self.is_cut and last >= self.rows.n_launches - 1
        return Topology(self.name, self.dialect, ops.columns, edges.columns, is_cut)


def read_topo(path: PathLike | bytes | Source) -> Topology:
    """Reads a dyn_topo.txt of any release."""
    file = TopoFile(source_of(path))
    return file.of_launches(0, file.rows.n_launches)
