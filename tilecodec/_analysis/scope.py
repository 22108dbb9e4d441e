"""Settles which stream, launch and task a question is about."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from tilecodec._errors import Error
from tilecodec._log import keys
from tilecodec._log.rows import stacked
from tilecodec._run.run import Run
from tilecodec._run.stretch import Stretch

Place = tuple[int, ...]


def only_place(
    run: Run, places_in: Callable[[Stretch], Iterable[Place]], what: str
) -> tuple[Stretch, Place]:
    """A place is a stream, a launch and perhaps a task. Raises unless the run has just one."""
    found: set[Place] = set()
    holder = None
    for stretch in run.stretches():
        found.update(places_in(stretch))
        if found and not holder:
            holder = stretch
    if not holder:
        raise Error(f"{run.streams[0]}: the log does not have {what}")
    if len(found) > 1:
        columns = map(set, zip(*found, strict=True))
        choices = zip(("stream", "launch", "task"), columns, strict=False)
        asked = (f"--{key} ({_some(sorted(values))})" for key, values in choices if len(values) > 1)
        cause = f"it is ambiguous where {what} is meant; choose with {' and '.join(asked)}"
        raise Error(f"{run.streams[0]}: {cause}")
    return holder, found.pop()


def tasks_with(stretch: Stretch, funcs: Sequence[int], task: int | None) -> Iterator[Place]:
    """Those that have all these function instances."""
    for rows in stretch.rows(("functions", "graphs"), task=task):
        begun = stacked("functions", list(rows.values()), ["func"])
        holders = (begun.take(begun["func"] == func) for func in funcs)
        places = (set(keys.distinct_rows(own, "stream", "launch", "task")) for own in holders)
        yield from set.intersection(*places)


def _some(values: list[int]) -> str:
    return ", ".join(map(str, values if len(values) <= 8 else [*values[:6], "...", values[-1]]))
