"""Checks a run for unordered pairs and table faults, a few tasks at a time."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields, replace

import numpy as np

from tilecodec._analysis import evidence
from tilecodec._analysis.faults import HARMLESS, table_remarks
from tilecodec._analysis.graph import Graph, LaunchContext, is_release_02
from tilecodec._analysis.pairs import Accesses, CycleError
from tilecodec._analysis.results import CheckResult, Remark, location_of
from tilecodec._analysis.windows import Windows
from tilecodec._binding import Array
from tilecodec._trace import keys
from tilecodec._trace.batch import Batch
from tilecodec._trace.decoding import LOSS_MEANINGS
from tilecodec._trace.discovery import Inputs
from tilecodec._trace.pairing import Pairing
from tilecodec._trace.replaying import HARMLESS_LOSS, Replayer
from tilecodec._trace.schema import REASONS, Tables


class _LaunchCheck:
    def __init__(
        self, stream: int, launch: int, context: LaunchContext, result: CheckResult
    ) -> None:
        self._stream, self._launch, self.context, self._result = stream, launch, context, result
        self._replayer = Replayer()
        self._announced = self._has_tasks = self._is_old = self._ends_in_doubt = False
        self._reported: set[tuple[int, str]] = set()
        self.ended = False

    def _unknown(self, task: int, reason: str, detail: str = "") -> None:
        if (task, reason) not in self._reported:
            self._reported.add((task, reason))
            self._result.unknown.append(
                evidence.unknown(self._stream, self._launch, task, reason, detail)
            )

    def _remark(self, task: int, kind: str, message: str) -> Remark:
        return Remark(self._stream, self._launch, task, -1, -1, kind, message)

    def add(self, rows: Tables) -> None:
        self._announced |= bool(rows["launches"].n_rows)
        self.ended |= bool(rows["launch_ends"].n_rows)
        self._is_old |= is_release_02(rows)
        for remark in table_remarks(rows, self.context.files, self._replayer):
            (self._result.notes if remark.kind == HARMLESS else self._result.faults).append(remark)
        self._note_harmless_loss(rows)
        self._result.coverage.full_cover_snapshots += int(
            np.count_nonzero(rows["flat_snapshots"]["full_cover"])
        )
        graph = self.context.graph(rows)
        self._find_pairs(rows, graph, self._tasks_to_search(rows, graph))

    def _note_harmless_loss(self, rows: Tables) -> None:
        losses = rows["losses"]
        for reason in HARMLESS_LOSS:
            own = losses.take(losses["reason"] == reason)
            for task, row in zip(*np.unique(own["task"], return_index=True), strict=True):
                count = int(own["count"][own["task"] == task].sum())
                note = self._remark(int(task), REASONS[reason], LOSS_MEANINGS[REASONS[reason]])
                self._result.notes.append(replace(note, count=count, at=location_of(own, row)))

    def _tasks_to_search(self, rows: Tables, graph: Graph) -> Array:
        """Reports the tasks that lack evidence, and returns those whose pairs can be trusted."""
        begun, submitted = (
            set(rows["functions"]["task"].tolist()),
            set(rows["tasks"]["task"].tolist()),
        )
        lost = evidence.lost_records(rows)
        tasks = sorted(begun | submitted)
        if tasks and not self._has_tasks and self._announced and tasks[0] > 0 and not lost:
            self._unknown(-1, "cached", f"tasks 0 to {tasks[0] - 1}")
        self._has_tasks |= bool(tasks)
        for task, detail in lost.items():
            self._unknown(task, "lost_records", detail)
        # Lost records cannot have taken an edge from dyn_topo.txt, so a pair found there is real.
        untrusted = lost.keys() - (
            set(graph.from_topo.tolist()) - set(evidence.tasks_with_stray_rows(rows).tolist())
        )
        searched = []
        for task in tasks:
            if self._is_old:
                self._unknown(task, "release_0.2")
            elif task not in submitted:
                self._unknown(task, "not_submitted")
            elif task not in begun:
                if task not in lost:
                    self._unknown(task, "cached")
            elif task not in untrusted:
                searched.append(task)
        self._ends_in_doubt = bool(tasks) and tasks[-1] not in submitted
        return np.array(searched, np.int64)

    def _find_pairs(self, rows: Tables, graph: Graph, tasks: Array) -> None:
        accesses = Accesses(rows, tasks)
        try:
            pairs = accesses.unordered(graph)
            certain = (
                accesses.unordered(graph, assume_edges=True)
                if pairs.size and graph.open_functions.size
                else pairs
            )
        except CycleError as error:
            task = error.node >> keys.TASK_SHIFT
            self._result.faults.append(
                self._remark(task, "cycle", f"{error}, so the task was not checked")
            )
            others = keys.task_of(graph.sources) != task
            rest = replace(graph, sources=graph.sources[others], targets=graph.targets[others])
            self._find_pairs(rows, rest, tasks[tasks != task])
            return
        unsure = pairs[
            ~keys.contains(accesses.groups[certain[:, 0]], accesses.groups[pairs[:, 0]]), 0
        ]
        for task in keys.distinct(accesses.columns["task"][unsure]).tolist():
            self._unknown(task, "cut_graph")
        self._result.unordered += accesses.describe(
            certain, rows, self.context, self._stream, self._launch
        )
        self._note_unrecorded_edges(rows, keys.distinct(accesses.columns["task"][certain[:, 0]]))
        coverage = self._result.coverage
        coverage.tasks += tasks.size
        coverage.tasks_from_dyn_topo += int(np.count_nonzero(keys.contains(graph.from_topo, tasks)))
        coverage.accesses += accesses.count

    def _note_unrecorded_edges(self, rows: Tables, tasks: Array) -> None:
        if not tasks.size:
            return
        listed = rows["graph_edges"]
        recorded, wanted = keys.pair_keys(keys.edge_keys(rows["edges"]), keys.edge_keys(listed))
        for task in np.intersect1d(
            listed["task"][~keys.contains(recorded, wanted)], tasks
        ).tolist():
            message = (
                "a task graph lists an edge that has no record of its own; "
                "if lines were removed from the log, this task's pairs may be false"
            )
            self._result.notes.append(self._remark(task, "unrecorded_edge", message))

    def finish(self) -> None:
        if self._announced and not self._has_tasks:
            self._unknown(-1, "cached" if self.ended else "launch_unfinished")
        elif self._has_tasks and not self.ended and not self._ends_in_doubt:
            self._unknown(-1, "launch_unfinished")
        self._result.coverage.launches += self._announced or self._has_tasks
        self._result.notes += (
            self._remark(-1, "side_files", note) for note in self.context.files.notes
        )


def check_stream(inputs: Inputs, stream: int, batches: Iterable[Batch]) -> CheckResult:
    result, pairing, windows = CheckResult(), Pairing(inputs, stream), Windows()
    launches: dict[int, _LaunchCheck] = {}
    names: dict[int, dict[int, str]] = {}
    texts: dict[int, bytes] = {}

    def take(ready: Iterable[tuple[int, Tables]]) -> None:
        for launch, rows in ready:
            if launch not in launches:
                context = LaunchContext(pairing.files_for(rows), names.setdefault(launch, {}))
                launches[launch] = _LaunchCheck(stream, launch, context, result)
            own = launches[launch]
            own.context.files._compare(rows, own.context.names, texts.pop(launch, None))
            own.add(rows)
            if own.ended:
                del names[launch]
                launches.pop(launch).finish()

    for batch in batches:
        for (own_stream, launch, key), name in batch.function_names.items():
            if own_stream == stream:
                names.setdefault(launch, {})[key] = name
        texts |= {
            launch: text
            for (own_stream, launch), text in batch.program_texts.items()
            if own_stream == stream
        }
        take(windows.add(batch.tables))
    take(windows.finish())
    for unfinished in launches.values():
        unfinished.finish()
    return result


def combine(results: Iterable[CheckResult], inputs: Inputs) -> CheckResult:
    total = CheckResult(streams=[stream.name for stream in inputs.streams])
    for result in results:
        for name in ("unordered", "unknown", "faults", "notes"):
            getattr(total, name).extend(
                sorted(getattr(result, name), key=lambda item: (item.launch, item.task))
            )
        for item in fields(total.coverage):
            if isinstance(count := getattr(result.coverage, item.name), int):
                setattr(total.coverage, item.name, getattr(total.coverage, item.name) + count)
    if not total.coverage.launches:
        total.unknown.append(evidence.unknown(0, -1, -1, "no_launch"))
    return total
