"""All that is known of one operation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tilecodec._analysis.op_names import OpLike, OpName, hinting_at_hex, op_name
from tilecodec._analysis.outcomes import OUTCOME_TABLES, outcomes_of
from tilecodec._analysis.races.origins import Role
from tilecodec._analysis.races.sharing import Operands
from tilecodec._analysis.races.touches import ADDRESS_TABLES, OperandReader
from tilecodec._analysis.results import Box, Location, Result, location_of, told
from tilecodec._analysis.scope import Place, only_place, tasks_with
from tilecodec._analysis.task_view import VIEW_TABLES, PathEdge, TaskView, node_of, open_for_views
from tilecodec._log import keys
from tilecodec._printing import Printable
from tilecodec._run.launch import LAUNCH_TABLES
from tilecodec._run.run import Run, RunSource
from tilecodec._run.stretch import Stretch
from tilecodec._words import OpId, pack_op_ids, type_name


@dataclass(frozen=True)
class OperandUse(Result):
    """It touches `box` of a tensor of that `shape`, which has `size` bytes at `base`. The box is
    empty if PyPTO logged no numbers."""

    write: bool
    tensor: str | None
    shape: tuple[int, ...]
    box: Box
    base: int | None
    size: int | None
    source: str | None


@dataclass(frozen=True)
class CellUse(Result):
    slot: int
    tensor: str | None
    type: str
    cells: list[int]


@dataclass(frozen=True)
class Execution(Result):
    """Times are microseconds since 1970. `at` is the record of its start, or else of its finish."""

    core: int
    finished: bool
    start_time: int | None
    finish_time: int | None
    at: Location


@dataclass(frozen=True)
class OpInfo(Result, Printable):
    """None and empty lists are for what nothing tells. `id` is as in dyn_topo.txt, and so is
    `leaf_hash`, which is text because JSON readers round large numbers. `sources` maps each
    "file:line" to its text."""

    _wording = "op"

    stream: int
    launch: int
    task: int
    op: OpId
    id: int
    function: str | None
    key: int | None
    sources: dict[str, str | None]
    iteration: str | None
    core_type: str | None
    is_hub: bool
    leaf: int | None
    leaf_hash: str | None
    operands: list[OperandUse]
    has_all_operands: bool
    cells: list[CellUse]
    predecessors: list[PathEdge]
    successors: list[PathEdge]
    has_all_edges: bool
    executions: list[Execution]
    notes: list[str]


def _operands(own: Operands, op: OpId) -> Iterator[OperandUse]:
    for row in own.touches.span_of(node_of(op)):
        party, size = own.parties.of(row), int(own.touches.operands["size"][row])
        tensor = party.tensor.name or ("workspace" if party.tensor.is_private else None)
        memory = party.tensor.address, told(size)
        side = party.side
        yield OperandUse(party.write, tensor, side.shape, side.box, *memory, party.origin.source)


def _cells(view: TaskView, op: OpId) -> Iterator[CellUse]:
    cells = defaultdict(set)
    for slot, cell, _, kind in view.accesses(op):
        cells[slot, kind].add(cell)
    for (slot, kind), own in cells.items():
        yield CellUse(slot, view.launch.files.slot_names.get(slot), type_name(kind), sorted(own))


def _edges(view: TaskView, node: int) -> tuple[list[PathEdge], list[PathEdge]]:
    sources, targets = view.graph.sources, view.graph.targets
    before, after = keys.distinct(sources[targets == node]), keys.distinct(targets[sources == node])
    predecessors = [view.edge(source, node) for source in before.tolist()]
    return predecessors, [view.edge(node, target) for target in after.tolist()]


def _executions(stretch: Stretch, launch: int, task: int, op: OpId) -> Iterator[Execution]:
    for rows in stretch.rows(["executions"], launch=launch, task=task, func=op.func, op=op.op):
        sent = rows["executions"]
        for index in range(sent.n_rows):
            row = keys.row_of(sent, index)
            times = told(row["start_time"]), told(row["finish_time"])
            yield Execution(row["core"], bool(row["finished"]), *times, location_of(sent, index))
    for held in outcomes_of(stretch)[launch].running:
        if (held.task, held.op) == (task, op) and held.state != "sent":
            yield Execution(held.core, False, None, None, held.at)


def _replayed_tasks_with(stretch: Stretch, func: int, task: int | None) -> Iterator[Place]:
    for tasks in stretch.tasks(("functions", "device_tasks"), task=task):
        functions = tasks.with_replayed_functions().rows["functions"]
        own = functions.take(functions["func"] == func)
        yield from keys.distinct_rows(own, "stream", "launch", "task")


def _describe(run: Run, stretch: Stretch, place: Place, name: OpName) -> OpInfo:
    stream, launch, task = place
    op, view = name.within(stretch), TaskView(stretch, launch, task)
    name.require_in(view, stretch, run.streams[stream])
    node, reader = node_of(op), OperandReader(stretch, run.has_optional)
    tables = (*LAUNCH_TABLES, *VIEW_TABLES, *ADDRESS_TABLES)
    operands = Operands(reader, stretch.task(launch, task, tables))
    call, (predecessors, successors) = view.operation(node), _edges(view, node)
    fits_id = op.op < 2**16 and op.func < 2**10
    dialect = view.launch.id_dialect if fits_id else "0.2"
    return OpInfo(
        stream,
        launch,
        task,
        op=op,
        id=pack_op_ids(op=op.op, func=op.func, dialect=dialect),
        function=view.labels.function(node),
        key=told(view.labels.key(node)),
        sources=view.origins.sources(node),
        iteration=view.origins.of(node, Role(write=True)).iteration,
        core_type=call.core_type,
        is_hub=call.is_hub,
        leaf=call.leaf,
        leaf_hash=str(call.leaf_hash) if call.leaf_hash else None,
        operands=list(_operands(operands, op)),
        has_all_operands=bool(np.all(operands.touches.is_listed)),
        cells=list(_cells(view, op)),
        predecessors=predecessors,
        successors=successors,
        has_all_edges=view.has_all_edges,
        executions=list(_executions(stretch, launch, task, op)),
        notes=[
            *name.notes(op),
            *view.launch.files.notes,
            *(note for own, note in (*reader.notes, *view.origins.notes) if own == launch),
        ],
    )


def op(
    run: RunSource,
    op: OpLike,
    *,
    stream: int | None = None,
    launch: int | None = None,
    task: int | None = None,
) -> OpInfo:
    """An operation's function, source lines, leaf, operands, edges and executions.

    Name it as "2!1", by the decimal id of dyn_topo.txt, or as "0x20001" by that of an error record.
    A launch from the control-flow cache is searched only if `launch` is given.
    """
    name = op_name(op)

    def tasks_with_it(stretch: Stretch) -> Iterator[Place]:
        func = name.within(stretch).func
        yield from tasks_with(stretch, [func], task)
        if launch is not None:
            yield from _replayed_tasks_with(stretch, func, task)

    opened = open_for_views(run, "op", OUTCOME_TABLES, stream=stream, launch=launch)
    with hinting_at_hex(name):
        stretch, place = only_place(opened, tasks_with_it, f"a task with {name.text}")
        return _describe(opened, stretch, place, name)
