"""Reads mem_rawtensor_access.csv, which lists every operand of every stitched launch."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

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
_BASES_PER_LAUNCH = 256


class LaunchAddresses:
    """The addresses of the tensors of each launch in the file. They tell apart two launches of one
    kernel."""

    def __init__(self) -> None:
        self._bases: dict[int, set[int]] = defaultdict(set)
        self._launches_with_base: dict[int, list[int]] = defaultdict(list)

    def add(self, table: keys.Columns) -> None:
        for dumped_launch, base in keys.distinct_rows(table, "launch", "base"):
            if (
                len(self._bases[dumped_launch]) < _BASES_PER_LAUNCH
                and base not in self._bases[dumped_launch]
            ):
                self._bases[dumped_launch].add(base)
                self._launches_with_base[base].append(dumped_launch)

    def launches_using(self, arguments: set[int], earliest: int) -> Iterator[int]:
        """Yields, for each of these addresses, the first launch from `earliest` on that uses
        it."""
        for address in arguments:
            dumped_launches = self._launches_with_base.get(address, [])
            at = bisect_left(dumped_launches, earliest)
            yield from dumped_launches[at : at + 1]

    def count_used(self, dumped_launch: int, arguments: set[int]) -> int:
        return len(arguments & self._bases.get(dumped_launch, set()))

    def excludes(self, dumped_launch: int, arguments: set[int]) -> bool:
        """Returns whether a launch in the file cannot be one with these kernel arguments."""
        knows_all = 0 < len(self._bases.get(dumped_launch, ())) < _BASES_PER_LAUNCH
        return bool(arguments) and knows_all and not self.count_used(dumped_launch, arguments)


class OperandFile:
    def __init__(self, source: Source) -> None:
        self.name = source.name
        self.rows = TaskFile(OPERAND_FILE_ROW, AXIS, "rank")
        self.addresses = LaunchAddresses()
        with open_sheet(source, "seqNo") as sheet:
            columns = {field: sheet.column(name) for field, name in _COLUMNS.items()}
            columns["location"] = sheet.column("location", optional=True)
            # `count` is how many fields a row must have. One beyond the last that is read shows
            # that the row was not cut inside that.
            columns["count"] = min(max(columns.values()) + 2, len(list(filter(None, sheet.names))))
            columns["count"] = max(columns["count"], *(columns[key] + 1 for key in _COLUMNS))
            last = -1
            expected = "what PyPTO writes there"
            parse = partial(
                sheet.parse_block, kind="operand_file", columns=columns, expected=expected
            )
            for rows, axes in sheet.parse(parse):
                # An operation lists its inputs first, so the order also falls back between two
                # launches that have only one operation each.
                order = keys.node_keys(rows["task"], rows["func"], rows["op"]) << 1 | rows["write"]
                restarts = np.diff(order, prepend=last) < 0
                dumped_launches = self.rows.add(rows, axes, restarts)
                shared = rows["location"] != _WORKSPACE
                self.addresses.add(
                    {"launch": dumped_launches[shared], "base": rows["base"][shared]}
                )
                last = int(order[-1])
        self.ends_open, self.is_cut = sheet.ends_open, sheet.ends_cut
