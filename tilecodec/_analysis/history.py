"""Every access to one cell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tilecodec._analysis.graph import Labels
from tilecodec._analysis.results import Location, Result, location_of
from tilecodec._analysis.scope import as_trace, context_of, only_one
from tilecodec._arrays import as_int
from tilecodec._errors import Error
from tilecodec._sources.source import naming
from tilecodec._tables.desc import MAX_CELLS, element_range
from tilecodec._tables.table import OpId
from tilecodec._trace import keys
from tilecodec._trace.discovery import Paths
from tilecodec._trace.replay import table_words
from tilecodec._trace.replaying import gaps_in
from tilecodec._trace.schema import OUTCOMES, RowFilter, Tables, select
from tilecodec._trace.table import positions
from tilecodec._trace.trace import Trace
from tilecodec._words import type_name

_KINDS = {"lookups": "lookup", "fills": "fill", "failed_fills": "failed_fill"}


@dataclass(frozen=True)
class Access(Result):
    """`kind` is "lookup", "fill" or "failed_fill"; the log gives the last no operation and no tag.
    A look-up has an `outcome`, and `waits_for` lists the operations that it got an edge from."""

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
class History(Result):
    """`complete` is False if the launch has lost records, which may have held more accesses."""

    stream: int
    launch: int
    slot: int
    cell: int
    tensor: str | None
    elements: str | None
    complete: bool
    accesses: list[Access]


def _accesses(rows: Tables, labels: Labels) -> list[Access]:
    events = sorted(
        (position, name, row)
        for name in (*_KINDS, "edges")
        for row, position in enumerate(positions(rows[name]).tolist())
    )
    accesses: list[Access] = []
    for _, name, row in events:
        values = {key: int(column[row]) for key, column in rows[name].items()}
        if name == "edges":  # which follows its look-up
            accesses[-1].waits_for.append(OpId(values["src_func"], values["src_op"]))
            continue
        op = OpId(values["func"], values["op"]) if "op" in values else None
        node = int(keys.node_keys(values["task"], max(values["func"], 0), values.get("op", 0)))
        accesses.append(
            Access(
                values["task"],
                _KINDS[name],
                type_name(values["type"]),
                op,
                labels.function(node),
                bool(op and labels.is_hub(node)),
                values.get("tag"),
                OUTCOMES[values["outcome"]] if "outcome" in values else None,
                [],
                location_of(rows[name], row),
            )
        )
    return accesses


def history(
    run: Paths | Trace,
    slot: int,
    cell: int | None = None,
    *,
    element: Sequence[int] | None = None,
    stream: int | None = None,
    launch: int | None = None,
    task: int | None = None,
) -> History:
    """The look-ups and fills of a cell in log order. Name the cell, or an `element` in it."""
    if (cell is None) == (element is None):
        raise Error("give either a cell or an element")
    trace, slot = as_trace(run), as_int(slot, "slot", 2**31 - 1)
    tables = select(
        {name: trace.tables[name] for name in ("snapshots", *_KINDS)},
        RowFilter(stream=stream, launch=launch, task=task, slot=slot),
    )
    found = (
        pair
        for table in tables.values()
        for pair in zip(table["stream"].tolist(), table["launch"].tolist(), strict=True)
    )
    stream, launch = only_one(found, trace, f"a cell-match table of slot {slot}")
    rows, context = (
        trace._rows("history", stream=stream, launch=launch),
        context_of(trace, stream, launch),
    )
    desc = context.files.desc(slot, table_words(rows, slot, 0))
    has_grid = desc is not None and desc.n_cells and min(desc.cell_shape) > 0
    with naming(trace.streams[stream]):
        if element is not None:
            if not (desc and has_grid):
                raise Error(
                    f"an element needs the descriptor of slot {slot}, which is in the program; "
                    "give --program, or --cell"
                )
            cell = desc.cell_at(element)
        cell = as_int(cell, "cell", (desc.n_cells if desc and desc.n_cells else MAX_CELLS) - 1)
    own = select(
        {name: rows[name] for name in (*_KINDS, "edges")},
        RowFilter(task=task, slot=slot, cell=cell),
    )
    return History(
        stream,
        launch,
        slot,
        cell,
        context.files.slot_names.get(slot),
        element_range(desc, cell) if desc and has_grid else None,
        not gaps_in(rows["losses"]).n_rows,
        _accesses(own, Labels(context, rows)),
    )
