"""Settles which stream, launch and task a question is about."""

from __future__ import annotations

from collections.abc import Iterable

from tilecodec._analysis.graph import LaunchContext
from tilecodec._errors import Error
from tilecodec._trace.discovery import Paths
from tilecodec._trace.schema import CHILDREN, TABLE_NAMES
from tilecodec._trace.trace import Trace, read_trace

#: Questions about order need no cells, which are most of a trace.
ORDER_TABLES = tuple(name for name in TABLE_NAMES if name not in CHILDREN)
_KEYS = ("stream", "launch", "task")


def as_trace(run: Paths | Trace) -> Trace:
    return run if isinstance(run, Trace) else read_trace(run, tables=ORDER_TABLES)


def only_one(candidates: Iterable[tuple[int, ...]], trace: Trace, what: str) -> tuple[int, ...]:
    found = sorted(set(candidates))
    if not found:
        raise Error(f"{trace.streams[0]}: the log does not have {what}")
    if len(found) > 1:
        choices = {
            key: sorted(set(values))
            for key, values in zip(_KEYS, zip(*found, strict=True), strict=False)
        }
        asked = " and ".join(
            f"--{key} ({_some(values)})" for key, values in choices.items() if len(values) > 1
        )
        raise Error(
            f"{trace.streams[0]}: it is ambiguous where {what} is meant; choose with {asked}"
        )
    return found[0]


def _some(values: list[int]) -> str:
    return ", ".join(map(str, values if len(values) <= 8 else [*values[:6], "...", values[-1]]))


def context_of(trace: Trace, stream: int, launch: int) -> LaunchContext:
    names = trace._names_of(stream, launch)
    return LaunchContext(trace.launch_files(launch, stream), names)
