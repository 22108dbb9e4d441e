"""Reads mem_rawtensor_access.csv, which lists every operand of every stitched launch."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict

import numpy as np

from tilecodec._io.source import Source
from tilecodec._native.formats import AXIS, OPERAND_FILE_ROW
from tilecodec._native.log import NAMES
from tilecodec._run.side_files.sheet import open_sheet
from tilecodec._run.side_files.task_file import TaskFile
from tilecodec._trace import keys

_COLUMNS = {
    "task": "seqNo",
    "func": "funcIdx",
    "op": "opIdx",
    "key": "rootIndex",
    "access": "accessType",
    "base": "base",
    "end": "end",
    "offset": "offset",
    "valid": "shape",
    "raw": "rawShape",
}
_WORKSPACE = NAMES["location"].index("workspace")
_BASES_PER_RUN = 256


class OperandFile:
    def __init__(self, source: Source) -> None:
        self.name = source.name
        self.rows = TaskFile(OPERAND_FILE_ROW, AXIS, "rank")
        self._bases: dict[int, set[int]] = defaultdict(set)
        self._runs_with_base: dict[int, list[int]] = defaultdict(list)
        with open_sheet(source, "seqNo") as sheet:
            columns = {field: sheet.column(name) for field, name in _COLUMNS.items()}
            columns["location"] = sheet.column("location", optional=True)
            # One more column shows that a row was not cut inside those that are read.
            columns["count"] = min(max(columns.values()) + 2, len(list(filter(None, sheet.names))))
            columns["count"] = max(columns["count"], *(columns[key] + 1 for key in _COLUMNS))
            last = -1
            for rows, axes, _ in sheet.parse("operand_file", columns, "what PyPTO writes there"):
                # An operation lists its inputs first, so this also finds a launch of just one.
                order = keys.node_keys(rows["task"], rows["func"], rows["op"]) << 1 | rows["write"]
                restarts = np.diff(order, prepend=last) < 0
                runs = max(self.rows.n_runs - 1, 0) + np.cumsum(restarts)
                shared = rows["location"] != _WORKSPACE
                self._note_bases({"run": runs[shared], "base": rows["base"][shared]})
                self.rows.add(rows, axes, restarts)
                last = int(order[-1])
        self.ends_open, self.is_cut = sheet.ends_open, sheet.ends_cut

    def _note_bases(self, table: keys.Columns) -> None:
        for run, base in keys.distinct_rows(table, "run", "base"):
            if len(self._bases[run]) < _BASES_PER_RUN and base not in self._bases[run]:
                self._bases[run].add(base)
                self._runs_with_base[base].append(run)

    def run_of(self, earliest: int, arguments: set[int]) -> int:
        """The log may lack launches, so this is the first run from that one on which uses the most
        of these addresses; or -1 if the one at hand uses none."""
        candidates = {earliest}
        for address in arguments:
            runs = self._runs_with_base.get(address, [])
            at = bisect_left(runs, earliest)
            candidates.update(runs[at : at + 1])
        shared = {run: len(arguments & self._bases.get(run, set())) for run in sorted(candidates)}
        best = max(shared, key=shared.__getitem__)
        can_tell = arguments and 0 < len(self._bases.get(best, ())) < _BASES_PER_RUN
        return -1 if can_tell and not shared[best] else best
