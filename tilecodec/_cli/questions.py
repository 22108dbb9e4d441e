"""`why`, `history` and `diff`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import tilecodec as tc
from tilecodec._analysis.scope import ORDER_TABLES
from tilecodec._cli.logs import read_trace, warn_of_side_files
from tilecodec._cli.output import say, say_json, say_table, warn
from tilecodec._text import plural
from tilecodec._wording import operation, slot_text


def _scope(options: Namespace) -> dict[str, Any]:
    return {key: getattr(options, key) for key in ("stream", "launch", "task")}


def _say_explanation(answer: tc.Explanation) -> None:
    say(f"stream {answer.stream}, launch {answer.launch}, task {answer.task}")
    say(
        "  " + operation(answer.first, answer.first_function),
        "  " + operation(answer.second, answer.second_function),
    )
    if answer.path:
        say(
            f"{answer.path[0].source} runs before {answer.path[-1].target}, "
            f"by {plural(len(answer.path), 'edge')}:"
        )
        rows = [
            (
                f"{edge.source} -> {operation(edge.target, None, edge.target_is_hub)}",
                f"look-up of slot {edge.slot}, cell {'unknown' if edge.cell is None else edge.cell}"
                if edge.kind == "lookup"
                else edge.kind,
                edge.at or "from the program, or another instance",
            )
            for edge in answer.path
        ]
        say_table((), rows, "  ")
        return
    say(
        f"No path is known, but {answer.doubt}."
        if answer.doubt
        else "No path orders them, in either direction."
    )
    say("They share:" if answer.shared else "They share no cell that the log shows.")
    rows = [
        (
            f"slot {cell.slot}, cell {cell.cell}",
            f"{cell.first_type} and {cell.second_type}",
            "conflict" if cell.conflict else "no conflict",
        )
        for cell in answer.shared
    ]
    say_table((), rows, "  ")


def why(options: Namespace) -> int:
    first, second = tc.OpId.parse(options.first), tc.OpId.parse(options.second)
    trace = read_trace(options, tables=ORDER_TABLES)
    answer = tc.why(trace, first, second, **_scope(options))
    if options.json:
        say_json(answer.to_dict())
    else:
        _say_explanation(answer)
    warn_of_side_files(trace, answer.launch, answer.stream)
    return int(
        answer.ordered is False
        and first.func != second.func
        and any(cell.conflict for cell in answer.shared)
    )


def history(options: Namespace) -> int:
    trace = read_trace(options, tables=ORDER_TABLES)
    found = tc.history(
        trace, options.slot, options.cell, element=options.element, **_scope(options)
    )
    if options.json:
        say_json(found.to_dict())
    else:
        elements = f", elements {found.elements}" if found.elements else ""
        say(
            f"stream {found.stream}, launch {found.launch}, "
            f"{slot_text(found.slot, found.tensor)}, cell {found.cell}{elements}: "
            f"{plural(len(found.accesses), 'access')}"
        )
        file, rows = None, list[tuple[object, ...]]()
        header = ("line", "task", "record", "type", "op", "tag", "finds", "function")
        for access in found.accesses:
            if access.at.file != file:
                say_table(header if rows else (), rows, "  ")
                file, rows = access.at.file, []
                say(f"{file}:")
            rows.append(
                (
                    str(access.at.line),
                    access.task,
                    access.kind.replace("_", " "),
                    access.type,
                    operation(access.op, None, access.is_hub) if access.op else "-",
                    "-" if access.tag is None else f"{access.tag:#x}",
                    ",".join(map(str, access.waits_for)) or access.outcome or "",
                    access.function or "",
                )
            )
        say_table(header if rows else (), rows, "  ")
    if not found.complete:
        warn("this launch has lost records, so accesses may be missing")
    warn_of_side_files(trace, found.launch, found.stream)
    return 0


def diff(options: Namespace) -> int:
    found = tc.diff(options.a, options.b)
    if options.json:
        say_json(found.to_dict())
        return int(not found.equal)
    if first := found.first:
        say(f"First divergence, at {first.where}:")
        for label, text, at in (("A", first.a, first.a_at), ("B", first.b, first.b_at)):
            say(f"  {label}: {text or 'nothing like it'}", *([f"     {at}"] if at else []))
        say(
            "",
            "By slot and function:"
            if found.summary
            else "Both have the same records, in another order.",
        )
        rows = [
            (
                "-" if row.slot is None else row.slot,
                row.function or "-",
                row.what,
                row.only_a,
                row.only_b,
            )
            for row in found.summary
        ]
        say_table(
            ("slot", "function", "what", "only in A", "only in B") if rows else (), rows, "  "
        )
    else:
        say(f"The {found.kind} are equal.")
    for note in found.notes:
        warn(f"note: {note}")
    return int(not found.equal)
