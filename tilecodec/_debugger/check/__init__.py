"""Checks a run for races and faults."""

from __future__ import annotations

from functools import partial
from itertools import chain

from tilecodec._debugger.check.closing import close
from tilecodec._debugger.check.judging import CHECK_TABLES, check_group, check_groups
from tilecodec._debugger.verdict.baseline import read_baseline
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.tolerated import without_tolerated
from tilecodec._io.source import PathLike
from tilecodec._run.open_run import Run, RunOptions, RunSource
from tilecodec._run.trace import Trace
from tilecodec._trace.decoder import Progress
from tilecodec._trace.discovery import Paths
from tilecodec._trace.rows import Numbers


def open_for_check(
    source: RunSource, options: RunOptions, question: str, launch: Numbers = None
) -> Run:
    return Run(source, options, question, CHECK_TABLES, topo_will_do=True, launch=launch)


def check(
    run: Paths | Trace,
    threads: int | None = None,
    *,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    strict: bool = False,
    baseline: PathLike | None = None,
) -> CheckResult:
    """Finds the races and faults of a run, and says what it could not judge.

    `strict` makes faults of the notes `distinct_indices` and `partly_written`. The findings that
    the file `baseline` lists become notes. `scheduler` is the address of a Dask scheduler. The
    other options are those of `read_trace`.
    """
    accepted = None if baseline is None else read_baseline(baseline)
    options = RunOptions(threads, program, topo, slot_mapping, progress)
    opened = open_for_check(run, options, "check")
    streams = opened.fold(partial(check_groups, has_baseline=bool(accepted)), scheduler)
    result = close(opened, chain(*streams), partial(check_group, has_baseline=bool(accepted)))
    return without_tolerated(result, accepted, strict)
