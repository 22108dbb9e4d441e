"""Finds each launch's run in a dyn_topo.txt. The log or the file may lack launches, and trying
every run for every launch would take quadratic time, so tasks are matched by checksum."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import numpy as np

from tilecodec._arrays import Array
from tilecodec._run.side_files.agreement import topo_disagreements, whole_tasks
from tilecodec._run.side_files.topo import ROWS_AT_ONCE, TopoFile
from tilecodec._run.tasks import TaskRows
from tilecodec._trace import keys
from tilecodec._trace.rows import Tables

_ODD_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def _checksums(n_tasks: int, functions: keys.Columns, edges: keys.Columns, dialect: str) -> Array:
    """For each task, a sum over its distinct functions and stitched edges."""
    facts = [(functions, ["task", "func", "key"])]
    if dialect != "0.2":
        stitched = edges["src_func"] != edges["dst_func"]
        edges = {key: column[stitched] for key, column in edges.items()}
        facts.append((edges, ["src_func", "src_op", "dst_func", "dst_op"]))
    sums = np.zeros(n_tasks, np.uint64)
    for table, columns in facts:
        mixed = np.ones(table["task"].size, np.uint64)
        for key in columns:
            mixed = (mixed + table[key].astype(np.uint64)) * _ODD_MIXER
            mixed ^= mixed >> np.uint64(32)
        order = np.lexsort((mixed, table["task_index"]))
        firsts = order[keys.starts_of_runs(table["task_index"][order], mixed[order])]
        np.add.at(sums, table["task_index"][firsts], mixed[firsts])
    return sums


def _nearest_first(runs: Iterable[int], expected: int) -> list[int]:
    return sorted(runs, key=lambda run: abs(run - expected))


class TopoRuns:
    def __init__(self, topo: TopoFile) -> None:
        self.topo = topo

    @cached_property
    def _runs_by_checksum(self) -> dict[int, list[int]]:
        places, found = keys.distinct(self.topo.rows.index[:, 0]), defaultdict(list)
        for group in keys.groups_of_size(self.topo.rows.sizes(places), ROWS_AT_ONCE):
            runs = places[group] >> 32
            rows = self.topo.of_tasks(runs, places[group] & 0xFFFFFFFF)
            checksums = _checksums(runs.size, rows.ops, rows.edges, rows.dialect)
            for run, checksum in zip(runs.tolist(), checksums.tolist(), strict=True):
                found[checksum].append(run)
        return found

    def _runs_alike(self, parts: Iterable[Tables]) -> dict[int, list[int]]:
        """For each launch, the runs that share its rarest task."""
        rarest: dict[int, list[int]] = {}
        for part in map(TaskRows, parts):
            whole, facts = whole_tasks(part), (part.working_functions, part.rows["edges"])
            checksums = _checksums(whole.size, *facts, self.topo.dialect)
            launches = part.launch[whole].tolist()
            for launch, checksum in zip(launches, checksums[whole].tolist(), strict=True):
                if runs := self._runs_by_checksum.get(checksum):
                    rarest[launch] = min(rarest.get(launch, runs), runs, key=len)
        return rarest

    def match(
        self, earlier_launches: Mapping[int, int], parts: Callable[[], Iterable[Tables]]
    ) -> tuple[dict[int, int], dict[int, tuple[int, str]]]:
        """Each launch's run. For those that no run agrees with, the task in which the likeliest
        does not, and why."""
        last = self.topo.rows.n_runs - 1
        runs = {launch: min(earlier, last) for launch, earlier in earlier_launches.items()}
        reasons = topo_disagreements(self.topo, runs, parts())
        if not reasons or last == 0:
            return runs, reasons
        alike, others = self._runs_alike(parts()), {}
        for launch in reasons:
            similar = alike.get(launch, [])
            at = bisect_left(similar, runs[launch])
            # A launch that was cut short may have no whole task, and is likely the last.
            candidates = {*similar[max(at - 1, 0) : at + 2], last} - {runs[launch]}
            others[launch] = _nearest_first(candidates, runs[launch])
        while tried := {launch: others[launch].pop(0) for launch in reasons if others[launch]}:
            refuted = topo_disagreements(self.topo, tried, parts())
            for launch in tried.keys() - refuted.keys():
                runs[launch] = tried[launch]
                del reasons[launch]
        return runs, reasons
