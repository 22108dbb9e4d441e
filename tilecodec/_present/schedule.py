"""Sums up a run's tasks, and writes its executions for a trace viewer, in one pass."""

from __future__ import annotations

from tilecodec._analysis.schedule import SCHEDULE_TABLES, Schedule, summarise_tasks
from tilecodec._errors import Error
from tilecodec._io.output import atomic_file
from tilecodec._io.source import PathLike
from tilecodec._log.launch_kinds import ADVICE
from tilecodec._log.rows import Numbers
from tilecodec._present.trace_events import TraceEvents
from tilecodec._run.run import Run, RunSource

_NO_EXECUTIONS = (
    "it has no executions for a trace. They are in the log of the host's emulation, and of a "
    "device build with ENABLE_COMPILE_VERBOSE_LOG 1"
)


def _schedule(run: Run, task: Numbers, events: TraceEvents | None) -> Schedule:
    schedule, notes = Schedule([], list(run.streams), []), dict[str, None]()
    for stretch in run.stretches():
        schedule.tasks.extend(summarise_tasks(stretch, task))
        for launch in stretch.launches.values():
            notes |= dict.fromkeys(launch.files.notes)
            if launch.outline.kind == "quiet":
                notes[f"a launch has {ADVICE['quiet']}"] = None
        if events:
            events.add(stretch, task)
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
) -> Schedule:
    """Each task's size, critical path, width and edges, and why it ended.

    An output folder or a dyn_topo.txt will do without a log. With `trace`, the executions go to
    that file in the Trace Event format; it replaces another only with `force`.
    """
    tables = SCHEDULE_TABLES if trace is None else (*SCHEDULE_TABLES, "executions")
    opened = Run(run, "tasks", tables, topo_will_do=True, stream=stream, launch=launch)
    if trace is None:
        return _schedule(opened, task, None)
    with atomic_file(trace, force) as file:
        events = TraceEvents(file, opened.streams)
        schedule = _schedule(opened, task, events)
        if not events.count:
            raise Error(f"{opened.streams[0]}: {_NO_EXECUTIONS}")
        events.finish()
    return schedule
