"""Reads dyn_topo.txt and slot_mapping.csv."""

from __future__ import annotations

import csv
import io
import re
from dataclasses import dataclass

import numpy as np

from tilecodec._binding import Array, CData, call, chars, lib, new, new_vec, struct_dtype, vec_view
from tilecodec._errors import Error, excerpt
from tilecodec._sources.source import MAX_TEXT_FILE, PathLike, Source, naming, source_of
from tilecodec._sources.text import decode_text, tidy
from tilecodec._words import unpack_op_ids

_TOPO_COLUMNS = {
    "task": "seqNo",
    "id": "taskId",
    "key": "rootIndex",
    "core_type": "coreType",
    "successors": "successors",
}
_DELIMITER = re.compile(rb"[,;\t|]")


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
        return (
            f"<Topology {self.name!r}, {self.ops['op'].size:,} operations, "
            f"{self.edges['line'].size:,} edges>"
        )

    def part(self, run: int, first_task: int = 0, last_task: int = 2**32) -> Topology:
        def rows(table: dict[str, Array]) -> dict[str, Array]:
            start, end = np.searchsorted(table["run"], [run, run + 1])
            low, high = start + np.searchsorted(
                table["task"][start:end], [first_task, last_task + 1]
            )
            return {key: column[low:high] for key, column in table.items()}

        return Topology(self.name, self.dialect, rows(self.ops), rows(self.edges))


def _split_header(data: bytes, first_column: bytes) -> tuple[list[str], bytes, bytes, int]:
    """Column names in lower case, the delimiter, the rows, and the number of their first line."""
    found = re.search(rb"(?i)" + first_column, decode_text(data[: 1 << 20], errors="ignore"))
    text = tidy(data, found[0]) if found else None
    if text is None:
        raise Error(f"line 1: no header with the column {first_column.decode()}")
    body = text.lstrip(b"\n")
    header, _, rows = body.partition(b"\n")
    delimiter = found[0] if (found := _DELIMITER.search(header)) else b","
    names = [
        name.strip(b" \t\"'").decode(errors="replace").lower() for name in header.split(delimiter)
    ]
    return names, delimiter, rows, len(text) - len(body) + 2


def _column(names: list[str], name: str, line: int) -> int:
    if name.lower() not in names:
        raise Error(f"line {line - 1}: the header has no column {name}")
    return names.index(name.lower())


def read_topo(path: PathLike | bytes | Source) -> Topology:
    """Reads a dyn_topo.txt of any release."""
    source = source_of(path)
    with naming(source.name):
        names, delimiter, text, first_line = _split_header(
            source.read_bytes(MAX_TEXT_FILE), b"seqNo"
        )
        columns = {field: _column(names, name, first_line) for field, name in _TOPO_COLUMNS.items()}
        if columns["successors"] != max(columns.values()) or any(
            names[columns["successors"] + 1 :]
        ):
            raise Error(f"line {first_line - 1}: successors must be the last column")

        def explain(_status: int, bad: CData) -> str:
            column = names[min(bad.field, columns["successors"])]
            row = excerpt(text[bad.offset : bad.offset + 200].partition(b"\n")[0])
            return (
                f"line {first_line + bad.position}: "
                f"column {bad.field + 1} ({column}) is missing or not a 32-bit number: {row}"
            )

        found, successors = new_vec(), new_vec()
        layout = new("tc_topo_columns *", {"delimiter": delimiter, **columns})
        call(lib.tc_topo_parse, layout, chars(text), len(text), found, successors, explain=explain)
    rows = vec_view(found, struct_dtype("tc_topo_row"))
    dialect = "9.1" if "wrapid" in names or "staticsucccount" in names else "0.2"
    own, following = (
        unpack_op_ids(rows["id"], dialect),
        unpack_op_ids(vec_view(successors, np.uint32), dialect),
    )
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
        "line": rows["line"] + first_line,
    }
    copied = {"run": "run", "task": "task", "src_func": "func", "src_op": "op", "line": "line"}
    edges = {key: np.repeat(ops[column], rows["successors"]) for key, column in copied.items()}
    edges |= {"dst_func": following.func.astype(np.int32), "dst_op": following.op.astype(np.int32)}
    return Topology(source.name, dialect, ops, edges)


def read_slot_names(source: Source) -> dict[int, str]:
    with naming(source.name):
        names, delimiter, text, first_line = _split_header(
            source.read_bytes(MAX_TEXT_FILE), b"frontendSlotIdx"
        )
        slot_at, name_at = (
            _column(names, name, first_line) for name in ("runtimeSlotIdx", "tensorName")
        )
        reader = csv.reader(
            io.StringIO(text.decode(errors="surrogateescape")),
            delimiter=delimiter.decode(),
            skipinitialspace=True,
        )
        tensors: dict[int, str] = {}
        try:
            for row in filter(any, reader):
                if row[name_at]:
                    tensors.setdefault(int(row[slot_at]), row[name_at])
        except (csv.Error, IndexError, ValueError) as error:
            raise Error(
                f"line {first_line + reader.line_num - 1}: "
                f"not a slot and its tensor's name ({error})"
            ) from None
    return tensors
