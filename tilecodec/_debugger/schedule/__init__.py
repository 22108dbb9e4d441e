"""Sums up a run's tasks, and writes its executions for a trace viewer, in one pass."""

from __future__ import annotations

from tilecodec._debugger.schedule.result import Schedule
from tilecodec._debugger.schedule.summaries import SCHEDULE_TABLES, summarise_tasks
from tilecodec._debugger.schedule.trace_events import TraceEvents
from tilecodec._errors import Error
from tilecodec._io.output import atomic_file
from tilecodec._io.source import PathLike
from tilecodec._run.open_run import Run, RunOptions, RunSource
from tilecodec._trace.decoder import Progress
from tilecodec._trace.logged_launch import ADVICE
from tilecodec._trace.rows import Numbers

_NO_EXECUTIONS = (
    "it has no executions for a trace. They are in the log of the host's emulation, and of a "
    "device build with ENABLE_COMPILE_VERBOSE_LOG 1"
)


def _schedule(run: Run, task: Numbers, events: TraceEvents | None) -> Schedule:
    schedule, notes = Schedule([], list(run.streams), []), dict[str, None]()
    for group in run.groups():
        schedule.tasks.extend(summarise_tasks(group, task))
        for launch in group.launches.values():
            notes |= dict.fromkeys(launch.notes)
            if launch.logged.kind == "quiet":
                notes[f"a launch has {ADVICE['quiet']}"] = None
        if events:
            events.add(group, task)
    if run.loss_note:
        notes[f"the log {run.loss_note}, so tasks may be missing"] = None
    schedule.notes.extend(notes)
    return schedule


def tasks(
    run: RunSource,
    *,
    stream: Numbers = None,
    launch: Numbers = None,
    task: Numbers = None,
    trace: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    progress: Progress | None = None,
) -> Schedule:
    """Returns each task's size, critical path, width and edges, and why it ended.

    An output folder or a dyn_topo.txt will do without a log. With `trace`, the executions go to
    that file in the Trace Event format; it replaces another only with `force`.
    """
    options = RunOptions(threads, program, topo, slot_mapping, progress)
    tables = SCHEDULE_TABLES if trace is None else (*SCHEDULE_TABLES, "executions")
    opened = Run(run, options, "tasks", tables, topo_will_do=True, stream=stream, launch=launch)
    if trace is None:
        return _schedule(opened, task, None)
    with atomic_file(trace, force) as file:
        events = TraceEvents(file, opened.streams)
        schedule = _schedule(opened, task, events)
        if not events.count:
            raise Error(f"{opened.streams[0]}: {_NO_EXECUTIONS}")
        events.finish()
    return schedule
