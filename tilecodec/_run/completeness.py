"""How much is known of each task. This is the only place that decides whether a task is whole."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.log import REASONS
from tilecodec._once import once
from tilecodec._run.inferred_losses import InferredLoss, missing_edge_records, uneven_graphs
from tilecodec._run.side_files.topo import NO_TOPOLOGY, Topology
from tilecodec._trace import keys
from tilecodec._trace.loss import LOSS_MEANINGS, harmful_losses, misplacing_losses
from tilecodec._trace.results import location_of
from tilecodec._trace.row_types import PerTask
from tilecodec._trace.rows import Tables
from tilecodec._trace.task_rows import tasks_with


def _no_tasks() -> PerTask:
    return PerTask(np.zeros(0, bool))


@dataclass(frozen=True, eq=False)
class Completeness:
    """An immutable record of what is known of each task of a `TaskRows`, a column at a time.

    A column is worked out when it is first read. The first four need only the log's `rows`. The
    others need the remaining fields too, which `Part.completeness` fills in.
    """

    rows: Tables
    n_tasks: int
    topo: Topology = NO_TOPOLOGY
    #: For each task, whether its build of PyPTO logs no look-ups, fills or edges.
    is_silent: PerTask = field(default_factory=_no_tasks)
    #: For each task, whether the log goes on to the end of its launch.
    has_ended: PerTask = field(default_factory=_no_tasks)
    #: By task index, the losses that the replay of the cell tables has shown.
    replay_losses: Mapping[int, InferredLoss] = field(default_factory=dict)

    def _having(self, table: keys.Columns) -> PerTask:
        return tasks_with(table["task_index"], self.n_tasks)

    @once
    def is_begun(self) -> PerTask:
        """Whether the log has any function of the task."""
        return self._having(self.rows["functions"])

    @once
    def is_submitted(self) -> PerTask:
        """Whether the log has the record that ends the task's stitching."""
        return self._having(self.rows["tasks"])

    @once
    def is_logged_whole(self) -> PerTask:
        """Whether the task was begun and submitted, and the decoder noticed no loss in it."""
        return self.is_begun & self.is_submitted & ~self._having(self.rows["losses"])

    @once
    def has_all_functions(self) -> PerTask:
        """Whether the log has each function of the task, though other records may be lost."""
        may_misplace = self._having(misplacing_losses(self.rows["losses"]))
        return self.is_begun & self.is_submitted & ~may_misplace

    @once
    def is_dumped(self) -> PerTask:
        """Whether dyn_topo.txt has the task, and so all its edges."""
        return self._having(self.topo.ops)

    @once
    def has_whole_graph(self) -> Array:
        """For each row of the table `functions`, whether the log has its task graph uncut."""
        graphs = self.rows["graphs"]
        whole = keys.instance_keys(graphs)[graphs["complete"]]
        return keys.contains(whole, keys.instance_keys(self.rows["functions"]))

    @once
    def _has_cut_graph(self) -> PerTask:
        graphs = self.rows["graphs"]
        lacking = self.rows["functions"]["task_index"][~self.has_whole_graph]
        return tasks_with(
            np.append(lacking, graphs["task_index"][~graphs["complete"]]), self.n_tasks
        )

    @once
    def lacks_edge_records(self) -> PerTask:
        """Whether the task's stitched edges are in the log only as part of its task graphs."""
        return ~self.is_begun | self._having(self.rows["vague_edges"]) | self.is_silent

    @once
    def _inferred_losses(self) -> dict[int, InferredLoss]:
        logs_edges = ~self.lacks_edge_records & self.is_submitted & (self.topo.dialect != "0.2")
        logs_graphs = self._having(self.rows["graphs"]) & self.has_ended
        losses = dict(self.replay_losses)
        losses.update(missing_edge_records(self.rows, self.topo.edges, logs_edges))
        losses.update(uneven_graphs(self.rows, logs_graphs))
        return losses

    @once
    def has_loss(self) -> PerTask:
        """Whether an access or an edge of the task may be missing from the log."""
        inferred = tasks_with(list(self._inferred_losses), self.n_tasks)
        return self._having(harmful_losses(self.rows["losses"])) | inferred

    @once
    def may_be_misplaced(self) -> PerTask:
        """Whether so much is lost that rows can be in the wrong task or function."""
        inferred = [index for index, loss in self._inferred_losses.items() if loss.may_misplace]
        logged = self._having(misplacing_losses(self.rows["losses"]))
        return logged | tasks_with(inferred, self.n_tasks)

    @once
    def can_be_searched(self) -> PerTask:
        """Whether no edge of the task can be lost, so that a race which is found in it is real."""
        has_second_source = self.is_dumped | ~self._has_cut_graph
        is_loss_harmless = ~self.has_loss | (has_second_source & ~self.may_be_misplaced)
        return self.is_begun & self.is_submitted & is_loss_harmless

    @once
    def may_lack_stitches(self) -> PerTask:
        """Whether a stitched edge can be missing from every source, though no record is lost."""
        return self.lacks_edge_records & self._has_cut_graph & ~self.is_dumped

    def has_all_edges(self, open_functions: Array) -> PerTask:
        """Returns whether each task's graph has every edge. `open_functions` is that graph's."""
        is_open = tasks_with(keys.task_of(open_functions), self.n_tasks)
        is_in_log = self.can_be_searched & ~self.may_lack_stitches & ~is_open
        return (self.is_begun & self.is_dumped) | is_in_log

    def first_losses(self) -> dict[int, str]:
        """Returns the first loss in words, by the index of each task that `has_loss`."""
        losses = harmful_losses(self.rows["losses"])
        texts = {index: loss.evidence for index, loss in self._inferred_losses.items()}
        for row in keys.first_rows(losses["task_index"]).tolist():
            meaning = LOSS_MEANINGS[REASONS[losses["reason"][row]]]
            texts[int(losses["task_index"][row])] = f"{meaning}; at {location_of(losses, row)}"
        return dict(sorted(texts.items()))
