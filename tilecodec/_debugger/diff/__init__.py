"""Compares two runs or two programs."""

from __future__ import annotations

import os

from tilecodec._debugger.diff.programs import compare_programs
from tilecodec._debugger.diff.result import Diff
from tilecodec._debugger.diff.runs import DIFF_TABLES, compare_runs
from tilecodec._debugger.evidence.outcomes import OUTCOME_TABLES
from tilecodec._errors import Error, naming
from tilecodec._io.blocks import Peeked
from tilecodec._io.source import source_of
from tilecodec._run.open_run import Run, RunOptions
from tilecodec._run.trace import Trace
from tilecodec._trace.discovery import Paths
from tilecodec._trace.sniffing import has_records
from tilecodec.programs import _reader as reader
from tilecodec.programs._program import Program

_THREADS = 2  # for each run; comparing is slower than scanning, so more would only take memory


def _open(item: Paths | Trace | Program, threads: int | None) -> Run | Program:
    if isinstance(item, Program):
        return item
    if isinstance(item, (str, os.PathLike)) and os.path.isfile(item):
        source = source_of(item)
        with naming(source.name), source.open() as opened:
            content = Peeked(opened, reader.HEAD_BYTES)
            if reader.looks_like_program(content.head) and not has_records(content.head):
                return reader.read_opened(source, content)
    return Run(
        item,
        RunOptions(_THREADS if threads is None else threads, runs_at_once=2),
        "diff",
        DIFF_TABLES,
        optional=OUTCOME_TABLES,
    )


def diff(
    a: Paths | Trace | Program, b: Paths | Trace | Program, *, threads: int | None = None
) -> Diff:
    """Compares two runs, launch by launch and with how each ended, or two programs.

    Addresses, times, thread ids, the values of tags, framing and the places of cuts do not count.
    """
    first, second = _open(a, threads), _open(b, threads)
    if isinstance(first, Program) and isinstance(second, Program):
        return compare_programs(first, second)
    if isinstance(first, Run) and isinstance(second, Run):
        return compare_runs(first, second)
    raise Error(f"{a} and {b}: one is a program and the other a run; give two of a kind")
