"""What `op --leaf` prints."""

from __future__ import annotations

from collections.abc import Iterator

from tilecodec._analysis.leaf import LeafOp, LeafOps
from tilecodec._present.text import paragraph, plural, the_rest

_TASKS_SHOWN = 8


def _task_of(own: LeafOp) -> str:
    return f"stream {own.stream}, launch {own.launch}, task {own.task}"


def lines(found: LeafOps) -> Iterator[str]:
    leaf = f"{found.leaf_hash} ({int(found.leaf_hash):#x})"
    yield f"Leaf {leaf}: {plural(found.count, 'operation')}"
    groups: dict[tuple[str | None, tuple[str, ...]], dict[str, list[str]]] = {}
    for own in found.operations:
        tasks = groups.setdefault((own.function, tuple(own.sources)), {})
        tasks.setdefault(_task_of(own), []).append(str(own.op))
        if own.unfinished_on is not None:
            yield f"  {own.op} of {_task_of(own)} never finished on core {own.unfinished_on}"
    for (function, sources), tasks in groups.items():
        yield from ("", f"In {function or 'a function without a name'}")
        yield from (f"  at {source}" for source in sources)
        for task, ops in list(tasks.items())[:_TASKS_SHOWN]:
            yield from paragraph(f"{task}: {' '.join(ops)}", "  -", 4)
        yield from the_rest(len(tasks), _TASKS_SHOWN, "task")
