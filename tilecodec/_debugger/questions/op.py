"""All that is known of one operation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from tilecodec._debugger.evidence.outcomes import OUTCOME_TABLES, outcomes_of
from tilecodec._debugger.evidence.task_view import PathEdge, TaskView, edge_origin
from tilecodec._debugger.questions.places import Located, OpLike, locate, open_for_ops
from tilecodec._debugger.verdict.entries import Box, box_text
from tilecodec._io.source import PathLike
from tilecodec._run.group import LaunchGroup
from tilecodec._run.open_run import RunOptions, RunSource
from tilecodec._text import op_text, ranges, slot_text, table_lines, the_rest
from tilecodec._trace import keys
from tilecodec._trace.decoder import Progress
from tilecodec._trace.results import Answer, Location, Result, location_of, none_if_unknown
from tilecodec.words import OpId, pack_op_ids, type_name

_EDGES_SHOWN = 20
#: What the text adds to an operand with one of these meanings.
_REMARKS = {
    "by_data": "some part, which depends on the data",
    "hidden": "some part, which is not logged",
    "none": "listed, but not touched",
    "shared": "in memory that ranks share",
}
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class OperandUse(Result):
    """A read or a `write` of a `tensor`, made at the line `source`. It touches `box` of a tensor of
    that `shape`, which has `size` bytes at `base`. The box is empty if PyPTO logged no numbers.
    `meaning` says how far the box can be believed, as in `Side`."""

    write: bool
    tensor: str | None
    shape: tuple[int, ...]
    box: Box
    base: int | None
    size: int | None
    source: str | None
    meaning: str | None = None


@dataclass(frozen=True)
class CellUse(Result):
    """The `cells` of a `slot` that an operation touches with one access `type`. `tensor` is the
    name of what the slot holds."""

    slot: int
    tensor: str | None
    type: str
    cells: list[int]


@dataclass(frozen=True)
class Execution(Result):
    """One run of an operation on a `core`, and whether it `finished`. `start_time` and
    `finish_time` are microseconds since 1970. `at` is the log's line of its start, or else of its
    finish."""

    core: int
    finished: bool
    start_time: int | None
    finish_time: int | None
    at: Location


@dataclass(frozen=True)
class OpInfo(Answer):
    """All that is known of the operation `op`. None and empty lists stand for what nothing tells.

    It belongs to a `function`, which has that `key` in the program, and to an `iteration` of the
    kernel's loops. `sources` maps each of its lines, as "file:line", to the text. `id` is its
    number in dyn_topo.txt.

    It runs the code `leaf` on a core of `core_type`, unless it `is_hub`. `leaf_hash` is text,
    because JSON readers round large numbers.

    `operands` and `cells` are what it touches, `predecessors` and `successors` are its edges, and
    `executions` say where it ran. `has_all_operands` and `has_all_edges` say whether those lists
    are whole. `notes` say why a file beside the log is not used.
    """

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

    def _lines(self) -> Iterator[str]:
        return _op_lines(self)


def _operands(found: Located) -> Iterator[OperandUse]:
    operands = found.meanings.operands
    for row in operands.span_of(found.node):
        access, size = found.sides.of(row), int(operands.columns.size[row])
        tensor = access.tensor.name or ("workspace" if access.tensor.is_private else None)
        memory = access.tensor.address, none_if_unknown(size)
        side, source = access.side, access.origin.source
        yield OperandUse(access.write, tensor, side.shape, side.box, *memory, source, side.meaning)


def _cells(view: TaskView, op: OpId) -> Iterator[CellUse]:
    cells = defaultdict(set)
    for slot, cell, _, kind in view.accesses(op):
        cells[slot, kind].add(cell)
    for (slot, kind), touched in cells.items():
        yield CellUse(slot, view.launch.slot_names.get(slot), type_name(kind), sorted(touched))


def _edges(view: TaskView, node: int) -> tuple[list[PathEdge], list[PathEdge]]:
    sources, targets = view.graph.sources, view.graph.targets
    before, after = keys.distinct(sources[targets == node]), keys.distinct(targets[sources == node])
    predecessors = [view.edge(source, node) for source in before.tolist()]
    return predecessors, [view.edge(node, target) for target in after.tolist()]


def _executions(group: LaunchGroup, launch: int, task: int, op: OpId) -> Iterator[Execution]:
    for rows in group.rows(["executions"], launch=launch, task=task, func=op.func, op=op.op):
        sent = rows["executions"]
        for index in range(sent.n_rows):
            row = keys.row_of(sent, index)
            times = none_if_unknown(row["start_time"]), none_if_unknown(row["finish_time"])
            yield Execution(row["core"], bool(row["finished"]), *times, location_of(sent, index))
    for held in outcomes_of(group)[launch].running:
        if (held.task, held.op) == (task, op) and held.state != "sent":
            yield Execution(held.core, False, None, None, held.at)


def _describe(found: Located) -> OpInfo:
    op, node, view, group = found.op, found.node, found.view, found.group
    stream, launch, task = view.place
    call, (predecessors, successors) = view.operation(node), _edges(view, node)
    # Release 0.2 has wider fields, so an operation that 9.x could not number must be of that.
    fits_id = op.op < 2**16 and op.func < 2**10
    dialect = view.launch.id_dialect if fits_id else "0.2"
    return OpInfo(
        stream,
        launch,
        task,
        op=op,
        id=pack_op_ids(op=op.op, func=op.func, dialect=dialect),
        function=found.function,
        key=none_if_unknown(view.labels.key(node)),
        sources=view.origins.sources(node),
        iteration=view.origins.of(node, write=True).iteration,
        core_type=call.core_type,
        is_hub=call.is_hub,
        leaf=call.leaf,
        leaf_hash=str(call.leaf_hash) if call.leaf_hash else None,
        operands=list(_operands(found)),
        has_all_operands=bool(found.meanings.operands.is_listed.all()),
        cells=list(_cells(view, op)),
        predecessors=predecessors,
        successors=successors,
        has_all_edges=view.has_all_edges,
        executions=list(_executions(group, launch, task, op)),
        notes=found.notes,
    )


def op(
    run: RunSource,
    op: OpLike,
    *,
    stream: int | None = None,
    launch: int | None = None,
    task: int | None = None,
    threads: int | None = None,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    progress: Progress | None = None,
) -> OpInfo:
    """Returns an operation's function, source lines, leaf, operands, edges and executions.

    Name it as "2!1", by the decimal id of dyn_topo.txt, or as "0x20001" by that of an error record.
    A launch from the control-flow cache is searched only if `launch` is given.
    """
    options = RunOptions(threads, program, topo, slot_mapping, progress)
    opened = open_for_ops(run, options, "op", OUTCOME_TABLES, stream=stream, launch=launch)
    return _describe(*locate(opened, [op], [task], in_replays=launch is not None))


def _facts(info: OpInfo) -> Iterator[tuple[str, str]]:
    """Yields the label and the text of each line at the top of the answer."""
    key = "" if info.key is None else f" (key {info.key})"
    yield "function", f"{info.function or 'not known'}{key}"
    for index, (source, text) in enumerate(info.sources.items()):
        yield "" if index else "source", source
        if text:
            yield "", f"  {text}"
    if not info.sources:
        yield "source", "not known without the run's program.json"
    if info.iteration:
        yield "iteration", info.iteration
    leaf = [str(info.leaf)] * (info.leaf is not None)
    leaf += [f"hash {info.leaf_hash} ({int(info.leaf_hash):#x})"] if info.leaf_hash else []
    leaf += [f"on {info.core_type}"] * bool(info.core_type)
    yield "leaf", "none: a hub does no work" if info.is_hub else ", ".join(leaf) or "not known"


def _operand_row(operand: OperandUse) -> tuple[object, ...]:
    box = f"{box_text(operand.box)} of {list(operand.shape)}" if operand.box else "an unknown box"
    address = "" if operand.base is None else f"at {operand.base:#x}"
    verb = "writes" if operand.write else "reads"
    remark = _REMARKS.get(operand.meaning or "", "")
    return verb, box, operand.tensor or "", address, operand.source or "", remark


def _edge_row(edge: PathEdge, is_incoming: bool) -> tuple[object, ...]:
    op, is_hub = (
        (edge.source, edge.source_is_hub) if is_incoming else (edge.target, edge.target_is_hub)
    )
    return op_text(op, None, is_hub), edge_origin(edge), edge.at or ""


def _clock(microseconds: int) -> str:
    return f"{_EPOCH + timedelta(microseconds=microseconds % (86_400 * 10**6)):%H:%M:%S.%f}"


def _execution_row(execution: Execution) -> tuple[object, ...]:
    start, finish = execution.start_time, execution.finish_time
    sent = "" if start is None else f"sent {_clock(start)}"
    finished = "never finished" if finish is None else f"finished {_clock(finish)}"
    return f"core {execution.core}", sent, finished, execution.at


def _section(title: str, rows: list[tuple[object, ...]], is_whole: bool) -> Iterator[str]:
    if rows:
        yield f"{title}{'' if is_whole else ', as far as they are known'}:"
    else:
        yield f"{title}: {'none' if is_whole else 'not known'}."
    yield from table_lines((), rows)


def _op_lines(info: OpInfo) -> Iterator[str]:
    place = f"stream {info.stream}, launch {info.launch}, task {info.task}"
    yield f"{info.op} (id {info.id}, {info.id:#x}) of {place}"
    yield from table_lines((), list(_facts(info)))
    yield from _section("Operands", list(map(_operand_row, info.operands)), info.has_all_operands)
    if info.cells:
        cells = [
            (use.type, slot_text(use.slot, use.tensor), ranges("cell", use.cells))
            for use in info.cells
        ]
        yield "Cells:"
        yield from table_lines((), cells)
    for title, edges in (("Predecessors", info.predecessors), ("Successors", info.successors)):
        rows = [_edge_row(edge, edges is info.predecessors) for edge in edges[:_EDGES_SHOWN]]
        yield from _section(title, rows, info.has_all_edges)
        yield from the_rest(len(edges), _EDGES_SHOWN, "edge")
    yield "Executions:" if info.executions else "Executions: none is logged."
    yield from table_lines((), list(map(_execution_row, info.executions)))
