"""Every access to one cell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from tilecodec._arrays import as_int
from tilecodec._debugger.questions.places import Place, only_place
from tilecodec._errors import Error, naming
from tilecodec._io.source import PathLike
from tilecodec._native.cells import MAX_CELLS
from tilecodec._native.log import OUTCOMES
from tilecodec._run.group import LaunchGroup
from tilecodec._run.labels import Labels
from tilecodec._run.open_run import Run, RunOptions, RunSource
from tilecodec._run.operations import Operations
from tilecodec._run.part import Part
from tilecodec._run.slot_names import only_slot
from tilecodec._text import op_text, plural, slot_text, table_lines
from tilecodec._trace import keys
from tilecodec._trace.decoder import Progress
from tilecodec._trace.results import Answer, Location, Result, location_of
from tilecodec._trace.table import positions
from tilecodec.tables._desc import element_range, has_grid
from tilecodec.words import OpId, type_name

_KINDS = {"lookups": "lookup", "fills": "fill", "failed_fills": "failed_fill"}
_TABLES = ("snapshots", *_KINDS)
_HEADER = ("line", "task", "record", "type", "op", "tag", "finds", "function")


@dataclass(frozen=True)
class Access(Result):
    """One access of a `type` to a cell, by the operation `op` of that `function`, under a `tag`.
    `at` is its line in the log, and `is_hub` marks an operation that does no work.

    `kind` is "lookup", "fill" or "failed_fill"; the log gives the last no operation and no tag. A
    look-up has an `outcome`, and `waits_for` lists the operations that it got an edge from.
    """

    task: int
    kind: str
    type: str
    op: OpId | None
    function: str | None
    is_hub: bool
    tag: int | None
    outcome: str | None
    waits_for: list[OpId]
    at: Location


@dataclass(frozen=True)
class History(Answer):
    """The `accesses` to one `cell` of a `slot`, which covers those `elements` of that `tensor`.

    `complete` is False if the launch has lost records, which may have held more accesses. `notes`
    say why a file beside the log is not used.
    """

    stream: int
    launch: int
    slot: int
    cell: int
    tensor: str | None
    elements: str | None
    complete: bool
    accesses: list[Access]
    notes: list[str] = field(default_factory=list)

    def _lines(self) -> Iterator[str]:
        return _history_lines(self)


def _accesses(part: Part) -> list[Access]:
    """Returns the accesses in a part whose rows are all of one cell, in log order."""
    rows, labels, operations = part.rows, Labels(part), Operations(part)
    events = sorted(
        (position, name, row)
        for name in (*_KINDS, "edges")
        for row, position in enumerate(positions(rows[name]).tolist())
    )
    accesses: list[Access] = []
    for _, name, row in events:
        values = keys.row_of(rows[name], row)
        if name == "edges":  # which follows its look-up
            accesses[-1].waits_for.append(OpId(values["src_func"], values["src_op"]))
            continue
        op = OpId(values["func"], values["op"]) if "op" in values else None
        node = int(keys.node_keys(values["task_index"], max(values["func"], 0), op.op if op else 0))
        record = values["task"], _KINDS[name], type_name(values["type"])
        actor = op, labels.function(node), bool(op and operations.call_of(node).is_hub)
        outcome = OUTCOMES[values["outcome"]] if "outcome" in values else None
        at = location_of(rows[name], row)
        accesses.append(Access(*record, *actor, values.get("tag"), outcome, [], at))
    return accesses


def history(
    run: RunSource,
    slot: int | str,
    cell: int | None = None,
    *,
    element: Sequence[int] | None = None,
    stream: int | None = None,
    launch: int | None = None,
    task: int | None = None,
    threads: int | None = None,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    progress: Progress | None = None,
) -> History:
    """Returns the look-ups and fills of a cell in log order. Name the cell, or an `element` in it.

    `slot` is a number, or a tensor's name.
    """
    options = RunOptions(threads, program, topo, slot_mapping, progress)
    if (cell is None) == (element is None):
        raise Error("give either a cell or an element")
    wanted = slot if isinstance(slot, str) else as_int(slot, "slot", 2**31 - 1)
    slots: set[int] = set()

    def launches_with_slot(group: LaunchGroup) -> Iterator[Place]:
        for rows in group.rows(_TABLES):
            for table in (opened.of_wanted_slot(group, table) for table in rows.values()):
                slots.update(keys.distinct(table["slot"]).tolist())
                yield from keys.distinct_rows(table, "stream", "launch")

    opened = Run(
        run, options, "history", _TABLES, stream=stream, launch=launch, task=task, slot=wanted
    )
    what = f"a cell table of slot {slot}"
    group, (stream, launch) = only_place(opened, launches_with_slot, what)
    found_launch, slot = group.launches[launch], only_slot(str(wanted), slots)
    desc = found_launch.desc(slot)
    with naming(opened.streams[stream]):
        if element is not None:
            if not (desc and has_grid(desc)):
                needs = f"the layout of slot {slot}'s cell table, which is in the program"
                raise Error(f"an element needs {needs}; give `program=`, or `cell=`")
            cell = desc.cell_at(element)
        cell = as_int(cell, "cell", (desc.n_cells if desc and desc.n_cells else MAX_CELLS) - 1)
    tables = (*_KINDS, "edges", "functions", "graphs")
    parts = group.parts(tables, launch=launch, task=task, slot=slot, cell=cell)
    accesses = [access for part in parts for access in _accesses(part)]
    about = found_launch.slot_names.get(slot), element_range(desc, cell), not found_launch.has_loss
    return History(stream, launch, slot, cell, *about, accesses, list(found_launch.notes))


def _row(access: Access) -> tuple[object, ...]:
    op = op_text(access.op, None, access.is_hub) if access.op else "-"
    tag = "-" if access.tag is None else f"{access.tag:#x}"
    finds = ",".join(map(str, access.waits_for)) or access.outcome or ""
    record, function = access.kind.replace("_", " "), access.function or ""
    return str(access.at.line), access.task, record, access.type, op, tag, finds, function


def _history_lines(found: History) -> Iterator[str]:
    elements = f", elements {found.elements}" if found.elements else ""
    yield (
        f"stream {found.stream}, launch {found.launch}, "
        f"{slot_text(found.slot, found.tensor)}, cell {found.cell}{elements}: "
        f"{plural(len(found.accesses), 'access')}"
    )
    for file, accesses in groupby(found.accesses, key=lambda access: access.at.file):
        yield f"{file}:"
        yield from table_lines(_HEADER, list(map(_row, accesses)))
