"""Reads dyn_topo.txt and slot_mapping.csv."""

from __future__ import annotations

import csv
import io
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import Error, excerpt, naming
from tilecodec._io.source import MAX_TEXT_FILE, PathLike, Source, source_of
from tilecodec._io.text import decode_text, tidy
from tilecodec._log import keys
from tilecodec._native.formats import parse_topo
from tilecodec._words import unpack_op_ids

_TOPO_COLUMNS = {
    "task": "seqNo",
    "id": "taskId",
    "key": "rootIndex",
    "core_type": "coreType",
    "successors": "successors",
}
_OP_KEYS = ("run", "task", "func", "op", "key", "core_type", "line")
_EDGE_KEYS = ("run", "task", "src_func", "src_op", "line", "dst_func", "dst_op")


@dataclass(repr=False, eq=False)
class Topology:
    """The graph that ran, from dyn_topo.txt. Both tables map column names to arrays.

    `ops` has `run`, `task`, `func`, `op`, `key`, `core_type` and `line`. `edges` has `run`,
    `task`, `src_func`, `src_op`, `dst_func`, `dst_op` and `line`. `run` counts the launches that
    the file holds.
    """

    name: str
    dialect: str
    ops: dict[str, Array]
    edges: dict[str, Array]

    @property
    def n_runs(self) -> int:
        return int(self.ops["run"][-1]) + 1 if self.ops["run"].size else 0

    def __repr__(self) -> str:
        sizes = f"{self.ops['op'].size:,} operations, {self.edges['line'].size:,} edges"
        return f"<Topology {self.name!r}, {sizes}>"

    @cached_property
    def _tables(self) -> list[tuple[dict[str, Array], Array]]:
        """Each with a sorted key for the run and the task of its rows."""
        return [(own, keys.joined(own["run"], own["task"])) for own in (self.ops, self.edges)]

    def part(self, run: int, first_task: int = 0, last_task: int = 2**32) -> Topology:
        bounds = [(run << 32) + min(max(task, 0), 2**32) for task in (first_task, last_task + 1)]
        tables = []
        for table, places in self._tables:
            rows = slice(*np.searchsorted(places, bounds))
            tables.append({key: column[rows] for key, column in table.items()})
        return Topology(self.name, self.dialect, *tables)


_EMPTY = np.zeros(0, np.int64)
NO_TOPOLOGY = Topology("", "", dict.fromkeys(_OP_KEYS, _EMPTY), dict.fromkeys(_EDGE_KEYS, _EMPTY))


def rows_of_tasks(topo: Topology, runs: Array, tasks: Array) -> Topology:
    """The rows of each task in its run, with a column `task_index`. Run or task -1 has none."""
    wanted = np.where(tasks < 0, -1, keys.joined(runs, tasks))
    tables = []
    for table, places in topo._tables:
        starts = np.searchsorted(places, wanted)
        rows, owners = keys.spans(starts, np.searchsorted(places, wanted, "right") - starts)
        tables.append({key: column[rows] for key, column in table.items()} | {"task_index": owners})
    return Topology(topo.name, topo.dialect, *tables)


class _Sheet(NamedTuple):
    """`names` are those of the columns, in lower case, and `line` is where they stand."""

    names: list[str]
    delimiter: str
    rows: bytes
    line: int

    def column(self, name: str) -> int:
        if name.lower() not in self.names:
            raise Error(f"line {self.line}: the header has no column {name}")
        return self.names.index(name.lower())


def _read_sheet(source: Source, first_column: bytes) -> _Sheet:
    data = source.read_bytes(MAX_TEXT_FILE)
    found = re.search(rb"(?i)" + first_column, decode_text(data[: 1 << 20], errors="ignore"))
    text = tidy(data, found[0]) if found else None
    if text is None:
        raise Error(f"line 1: no header with the column {first_column.decode()}")
    body = text.lstrip(b"\n")
    line = len(text) - len(body) + 1
    first_row, _, rows = body.partition(b"\n")
    header = first_row.decode(errors="replace").lower()
    try:
        delimiter = csv.Sniffer().sniff(header[:1000], ",;\t|").delimiter
    except csv.Error as error:
        raise Error(f"line {line}: the header is not one of a table: {error}") from None
    return _Sheet([name.strip(" \t\"'") for name in header.split(delimiter)], delimiter, rows, line)


def read_topo(path: PathLike | bytes | Source) -> Topology:
    """Reads a dyn_topo.txt of any release."""
    source = source_of(path)
    with naming(source.name):
        sheet = _read_sheet(source, b"seqNo")
        names, text = sheet.names, sheet.rows
        columns = {field: sheet.column(name) for field, name in _TOPO_COLUMNS.items()}
        last = columns["successors"]
        if last != max(columns.values()) or any(names[last + 1 :]):
            raise Error(f"line {sheet.line}: successors must be the last column")

        def explain(offset: int, column: int) -> str:
            line = sheet.line + 1 + text.count(b"\n", 0, offset)
            row = excerpt(text[offset : offset + 200].partition(b"\n")[0])
            which = f"column {column + 1} ({names[min(column, last)]})"
            return f"line {line}: {which} is missing or not a 32-bit number: {row}"

        rows, successors = parse_topo(text, sheet.delimiter, columns, explain)
    dialect = "9.1" if "wrapid" in names or "staticsucccount" in names else "0.2"
    own, following = unpack_op_ids(rows["id"], dialect), unpack_op_ids(successors, dialect)
    task = rows["task"].astype(np.int64)
    # A launch starts its tasks again, and so a launch of one task starts its operations again.
    starts_task = (own.func == 0) & (own.op == 0)
    restarts = np.zeros(rows.size, bool)
    restarts[1:] = (task[1:] < task[:-1]) | ((task[1:] == task[:-1]) & starts_task[1:])
    ops = {
        "run": np.cumsum(restarts),
        "task": task,
        "func": own.func.astype(np.int32),
        "op": own.op.astype(np.int32),
        "key": rows["key"].astype(np.int64),
        "core_type": rows["core_type"].astype(np.int64),
        "line": rows["line"] + sheet.line + 1,
    }
    copied = {"run": "run", "task": "task", "src_func": "func", "src_op": "op", "line": "line"}
    edges = {key: np.repeat(ops[column], rows["successors"]) for key, column in copied.items()}
    edges |= {"dst_func": following.func.astype(np.int32), "dst_op": following.op.astype(np.int32)}
    return Topology(source.name, dialect, ops, edges)


def read_slot_names(source: Source) -> dict[int, str]:
    with naming(source.name):
        sheet = _read_sheet(source, b"frontendSlotIdx")
        slot_at, name_at = sheet.column("runtimeSlotIdx"), sheet.column("tensorName")
        text = io.StringIO(sheet.rows.decode(errors="surrogateescape"))
        reader = csv.reader(text, delimiter=sheet.delimiter, skipinitialspace=True)
        tensors: dict[int, str] = {}
        try:
            for row in filter(any, reader):
                if row[name_at]:
                    tensors.setdefault(int(row[slot_at]), row[name_at])
        except (csv.Error, IndexError, ValueError) as error:
            line = sheet.line + reader.line_num
            raise Error(f"line {line}: not a slot and its tensor's name ({error})") from None
    return tensors
