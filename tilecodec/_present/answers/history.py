"""What `history` prints."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from tilecodec._analysis.history import Access, History
from tilecodec._present.text import plural, table_lines
from tilecodec._present.wording import operation, slot_text

_HEADER = ("line", "task", "record", "type", "op", "tag", "finds", "function")


def _row(access: Access) -> tuple[object, ...]:
    op = operation(access.op, None, access.is_hub) if access.op else "-"
    tag = "-" if access.tag is None else f"{access.tag:#x}"
    finds = ",".join(map(str, access.waits_for)) or access.outcome or ""
    record, function = access.kind.replace("_", " "), access.function or ""
    return str(access.at.line), access.task, record, access.type, op, tag, finds, function


def lines(found: History) -> Iterator[str]:
    elements = f", elements {found.elements}" if found.elements else ""
    yield (
        f"stream {found.stream}, launch {found.launch}, "
        f"{slot_text(found.slot, found.tensor)}, cell {found.cell}{elements}: "
        f"{plural(len(found.accesses), 'access')}"
    )
    for file, accesses in groupby(found.accesses, key=lambda access: access.at.file):
        yield f"{file}:"
        yield from table_lines(_HEADER, list(map(_row, accesses)))
