"""What a run holds, added up over its batches."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from tilecodec._arrays import Array
from tilecodec._text import plural, ranges, table_lines, the_rest
from tilecodec._trace import keys
from tilecodec._trace.batch import Batch, Decoded
from tilecodec._trace.collector import COUNTS
from tilecodec._trace.error_records import are_routine, code_name
from tilecodec._trace.inputs import HOW_TO_GET_A_LOG, IS_IN_PLOG, Inputs
from tilecodec._trace.logged_launch import ADVICE, launches_in
from tilecodec._trace.loss import LOSS_MEANINGS, ROUTINE_LOSS, LossExample
from tilecodec._trace.results import DetailedAnswer
from tilecodec._trace.table import TraceTable
from tilecodec._trace.workers import Workers

SLOT_COUNTS = ("snapshots", "cut_snapshots", "cells", "fills", "lookups", "edges", "flat_snapshots")
LAUNCH_COUNTS = ("tasks", "functions", "operands", "executions", "unfinished", "errors")
_SLOT_TABLES = ("snapshots", "fills", "lookups", "edges", "flat_snapshots")
#: The tables that a summary is made from.
SUMMARY_TABLES = (*_SLOT_TABLES, "launches", "tasks", "operand_sources", "executions", "errors")
_LAUNCH_HEADER = ("stream", "launch", "log", *LAUNCH_COUNTS, "accesses")
_SLOT_HEADER = ("stream", "slot", "snapshots", "cut", "cells", "fills", "look-ups", "edges", "flat")
_TOTALS = {
    "snapshots": "snapshot",
    "cells": "cell",
    "ops": "listed op",
    "fills": "fill",
    "lookups": "look-up",
    "edges": "edge",
    "operands": "operand",
    "executions": "execution",
}
_STREAMS_SHOWN = _SLOTS_SHOWN = _FILES_SHOWN = 5
_LAUNCHES_SHOWN = _ERRORS_SHOWN = 8
_MESSAGE_WIDTH = 70


@dataclass
class ErrorCount:
    """The records with one code, and the first of them. `code` is None for those without one."""

    code: str | None
    count: int
    routine: bool
    message: str
    file: str
    line: int


@dataclass(repr=False)
class Summary(DetailedAnswer):
    """What `decode` found in a run.

    `launches` maps (stream, launch) to counts, and `kinds` to what the log has of that launch:
    "verbose", "stock", "cached", "quiet" or "unknown". `slots` maps (stream, launch, slot) to
    counts; slot -1 has the edges that no look-up made. `errors` are by code.

    `counts`, `loss`, `streams`, `files`, `skipped`, `examples` and `notes` are as in `Batch`.
    """

    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    loss: dict[str, int] = field(default_factory=dict)
    slots: dict[tuple[int, int, int], Counter[str]] = field(default_factory=dict)
    streams: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    launches: dict[tuple[int, int], Counter[str]] = field(default_factory=dict)
    kinds: dict[tuple[int, int], str] = field(default_factory=dict)
    errors: dict[int, ErrorCount] = field(default_factory=dict)
    examples: dict[str, LossExample] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Summary {self.counts}, loss {self.loss}>"

    def advice(self, is_filtered: bool = False) -> list[str]:
        """Returns how to get what the run's logs lack."""
        launches = defaultdict(list)
        for stream, launch in self.launches:
            if (kind := self.kinds.get((stream, launch))) in ADVICE:
                launches[kind].append((stream, launch))
        advice = []
        for kind, places in launches.items():
            streams, numbers = zip(*places, strict=True)
            advice.append(
                f"{ranges('stream', streams)}; {ranges('launch', numbers)}: {ADVICE[kind]}"
            )
        tables = ("snapshots", "flat_snapshots", "fills", "lookups", "operands", "executions")
        if advice or any(self.counts[key] for key in tables):
            return advice
        no_tables = f"the input has no cell tables.\n{HOW_TO_GET_A_LOG}"
        return ["no cell tables match the filters" if is_filtered else no_tables]

    def skipped_lines(self, *, verbose: bool = False) -> list[str]:
        """Returns the first few `skipped` files in words. The compiler's log, which every run has,
        is named only with `verbose`."""
        skipped = [item for item in self.skipped.items() if verbose or item[1] != IS_IN_PLOG]
        lines = [f"skipped {name}: {reason}" for name, reason in skipped[:_FILES_SHOWN]]
        if len(skipped) > _FILES_SHOWN:
            lines.append(f"skipped {len(skipped) - _FILES_SHOWN} more files, which --json lists")
        return lines

    def to_dict(self) -> dict[str, Any]:
        """Returns what `decode --json` prints."""
        slots = [
            {"stream": stream, "launch": launch, "slot": slot}
            | {key: counts[key] for key in SLOT_COUNTS}
            for (stream, launch, slot), counts in sorted(self.slots.items())
        ]
        launches = [
            {
                "stream": stream,
                "launch": launch,
                "kind": self.kinds.get((stream, launch), "unknown"),
            }
            | {key: counts[key] for key in LAUNCH_COUNTS}
            for (stream, launch), counts in sorted(self.launches.items())
        ]
        plain = {**vars(self), "slots": slots, "launches": launches}
        del plain["kinds"]
        plain["errors"] = [asdict(error) for _, error in sorted(self.errors.items())]
        plain["examples"] = {reason: example._asdict() for reason, example in self.examples.items()}
        return plain

    def _detailed_lines(self, verbose: bool) -> Iterator[str]:
        return _summary_lines(self, verbose)


def _add_totals(total: Summary, part: Summary | Batch) -> None:
    for sums, more in ((total.counts, part.counts), (total.loss, part.loss)):
        for key, count in more.items():
            sums[key] = sums.get(key, 0) + count
    total.examples = part.examples | total.examples
    total.notes += (note for note in part.notes if note not in total.notes)


def _add_error(summary: Summary, code: int, error: ErrorCount) -> None:
    if summary.errors.setdefault(code, error) is not error:
        summary.errors[code].count += error.count
        summary.errors[code].routine &= error.routine


def _add_errors(summary: Summary, errors: TraceTable, is_routine: Array) -> None:
    codes, firsts, counts = np.unique(errors["code"], return_index=True, return_counts=True)
    unusual = errors["code"][~is_routine]
    for code, first, count in zip(codes.tolist(), firsts, counts.tolist(), strict=True):
        row, names = keys.row_of(errors, first), errors.names
        where = names["message"][row["message"]], names["file"][row["file"]], row["line"]
        _add_error(summary, code, ErrorCount(code_name(code), count, code not in unusual, *where))


def _add_counts(
    counters: dict[Any, Counter[str]],
    table: TraceTable,
    columns: tuple[str, ...],
    weights: Mapping[str, Array | None],
) -> None:
    """Adds the sum of each of the `weights` to the counters, which are by the values of `columns`.
    A weight of None counts rows."""
    for row in keys.sums_by(table, columns, *weights.values()) if table.n_rows else ():
        place = row[: len(columns)]
        if place not in counters:
            counters[place] = Counter()
        for key, count in zip(weights, row[len(columns) :], strict=True):
            counters[place][key] += count


def _add_launches(summary: Summary, decoded: Decoded, is_routine: Array) -> None:
    batch = decoded.batch
    sources, executions = batch.operand_sources, batch.executions
    for table, weights in (
        (batch.launches, {"begun": None}),
        (batch.tasks, {"tasks": None, "functions": batch.tasks["functions"]}),
        (sources, {"operands": sources["operands"]}),
        (executions, {"executions": None, "unfinished": ~executions["finished"]}),
        (batch.errors, {"errors": None, "routine_errors": is_routine}),
    ):
        _add_counts(summary.launches, table, ("stream", "launch"), weights)
    closed = decoded.closed_launches
    for stream, logged in zip(closed["stream"].tolist(), launches_in(closed), strict=True):
        summary.kinds[stream, logged.launch] = logged.kind


def _add_slots(summary: Summary, table: TraceTable) -> None:
    weights: dict[str, Array | None] = {table.name: None}
    if table.name == "snapshots":
        weights |= {"cut_snapshots": ~table["complete"], "cells": table["cells_seen"]}
    _add_counts(summary.slots, table, ("stream", "launch", "slot"), weights)


def add_to_summary(summary: Summary, decoded: Decoded) -> None:
    batch = decoded.batch
    _add_totals(summary, batch)
    is_routine = are_routine(batch.errors)
    _add_launches(summary, decoded, is_routine)
    if batch.errors.n_rows:
        _add_errors(summary, batch.errors, is_routine)
    for name in _SLOT_TABLES:
        _add_slots(summary, batch.tables[name])


def summarise(batches: Iterable[Decoded], _workers: Workers) -> Summary:
    summary = Summary()
    for decoded in batches:
        add_to_summary(summary, decoded)
    return summary


def joined_summaries(parts: Iterable[Summary], inputs: Inputs) -> Summary:
    """Returns the summaries of all streams as one."""
    summary = Summary(streams=inputs.stream_names, files=inputs.files, skipped=inputs.skipped)
    for part in parts:
        _add_totals(summary, part)
        summary.slots |= part.slots
        summary.launches |= part.launches
        summary.kinds |= part.kinds
        for code, error in part.errors.items():
            _add_error(summary, code, error)
    return summary


def _launches(summary: Summary, verbose: bool) -> Iterator[str]:
    accesses: Counter[tuple[int, int]] = Counter()
    for (stream, launch, _), of_place in summary.slots.items():
        accesses[stream, launch] += of_place["fills"] + of_place["lookups"]
    # Those that did not finish come first, because they are what a reader looks for.
    places = sorted(summary.launches, key=lambda at: (not summary.launches[at]["unfinished"], at))
    rows = []
    for place in sorted(places[:_LAUNCHES_SHOWN]):
        of_place = summary.launches[place]
        hidden = {} if verbose else {"errors": of_place["routine_errors"]}
        counts = (of_place[key] - hidden.get(key, 0) for key in LAUNCH_COUNTS)
        kind = summary.kinds.get(place, "unknown")
        rows.append((place[0], place[1] if place[1] >= 0 else "-", kind, *counts, accesses[place]))
    if rows:
        yield ""
        yield from table_lines(_LAUNCH_HEADER, rows)
        yield from the_rest(len(places), _LAUNCHES_SHOWN, "launch")


def _shortened(text: str) -> str:
    return text if len(text) <= _MESSAGE_WIDTH else text[: _MESSAGE_WIDTH - 3] + "..."


def _errors(summary: Summary, verbose: bool) -> Iterator[str]:
    errors = [error for error in summary.errors.values() if verbose or not error.routine]
    errors.sort(key=lambda error: (error.routine, error.code or ""))
    rows = [
        (
            error.code or "no code",
            error.count,
            "(healthy runs have it too)" if error.routine else _shortened(error.message),
        )
        for error in errors[:_ERRORS_SHOWN]
    ]
    if rows:
        yield ""
        yield "Errors:"
        yield from table_lines((), rows)
        yield from the_rest(len(errors), _ERRORS_SHOWN, "code")


def _slots(summary: Summary) -> Iterator[str]:
    slots: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for (stream, _, slot), counts in summary.slots.items():
        if slot >= 0:
            slots[stream, slot].update(counts)

    def use(place: tuple[int, int]) -> tuple[int, int]:
        counts = slots[place]
        return counts["fills"] + counts["lookups"], counts["snapshots"] + counts["flat_snapshots"]

    busiest = sorted(sorted(slots), key=use, reverse=True)[:_SLOTS_SHOWN]
    if busiest:
        yield ""
        yield "Slots:" if len(slots) <= _SLOTS_SHOWN else "The slots with the most accesses:"
        rows = [(*place, *(slots[place][key] for key in SLOT_COUNTS)) for place in busiest]
        yield from table_lines(_SLOT_HEADER, rows)
        yield from the_rest(len(slots), _SLOTS_SHOWN, "slot")


def _loss(summary: Summary, verbose: bool) -> Iterator[str]:
    loss = {key: count for key, count in summary.loss.items() if verbose or key not in ROUTINE_LOSS}
    routine = "Nothing was lost but the ends of long records, which the logger always cuts."
    yield "Lost:" if loss else routine if summary.loss else "Nothing was lost."
    rows: list[tuple[object, ...]] = []
    for reason, count in loss.items():
        rows.append((count, reason, LOSS_MEANINGS[reason]))
        if example := summary.examples.get(reason):
            rows.append(("", "", f"first: {_shortened(example.text)}"))
            rows.append(("", "", f"at {example.file}:{example.line}"))
    yield from table_lines((), rows)
    if "host_cut_snapshots" in loss:
        yield "`tilecodec show` rebuilds a cell table that was cut."


def _summary_lines(summary: Summary, verbose: bool) -> Iterator[str]:
    counts = summary.counts
    sizes = {
        "stream": len(summary.streams),
        "file": len(summary.files),
        "launch": counts["launches"],
    }
    yield ", ".join(plural(count, noun) for noun, count in sizes.items())
    for stream, name in enumerate(summary.streams[:_STREAMS_SHOWN]):
        yield f"  stream {stream}: {name}"
    yield from the_rest(len(summary.streams), _STREAMS_SHOWN, "stream")
    yield from _launches(summary, verbose)
    yield from _errors(summary, verbose)
    yield from _slots(summary)
    yield ""
    yield ", ".join(plural(counts[key], noun) for key, noun in _TOTALS.items())
    yield from _loss(summary, verbose)
