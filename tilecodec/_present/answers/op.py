"""What `op` prints."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta

from tilecodec._analysis.op import Execution, OperandUse, OpInfo
from tilecodec._analysis.results import box_text
from tilecodec._analysis.task_view import PathEdge
from tilecodec._present.text import ranges, table_lines, the_rest
from tilecodec._present.wording import edge_origin, operation, slot_text

_EDGES_SHOWN = 20
_EPOCH = datetime(1970, 1, 1)


def _facts(info: OpInfo) -> Iterator[tuple[str, str]]:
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
    return verb, box, operand.tensor or "", address, operand.source or ""


def _edge_row(edge: PathEdge, is_incoming: bool) -> tuple[object, ...]:
    op, is_hub = (
        (edge.source, edge.source_is_hub) if is_incoming else (edge.target, edge.target_is_hub)
    )
    return operation(op, None, is_hub), edge_origin(edge), edge.at or ""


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


def lines(info: OpInfo) -> Iterator[str]:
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
