"""What `tasks` finds, and its wording."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from tilecodec._text import paragraph, plural, ranges, table_lines, the_rest
from tilecodec._trace.results import Answer, Result
from tilecodec.words import OpId

_FIGURES = ("functions", "operations", "path", "width", "edges", "implied")
HEADER = ("stream", "launch", "task", *_FIGURES, "ended by")
LEGEND = (
    "path: the operations on the critical path. width: all operations over that. "
    "implied: the edges that others imply."
)
_EDGE_HEADER = ("edge kind", "slot", "edges", "implied", "on the path")
_TASKS_SHOWN, _SHAPES_SHOWN, _ROWS_SHOWN, _STEPS_SHOWN = 24, 4, 8, 24
_ADVICE = {
    "stitch_function_max_num": "the runtime option stitch_function_max_num moves that limit",
    "max_workspace_kb": "the runtime option max_workspace_kb moves that limit",
    "submit_before_loop": "the kernel asks for it with submit_before_loop=True",
}


@dataclass(frozen=True)
class TaskEnding(Result):
    """Why a task ended. `cause` is as in the trace table `task_endings`, or "list_full", and
    `message` is that in words. `option` is the setting of PyPTO's behind it, if any."""

    cause: str
    message: str
    option: str | None = None


@dataclass(frozen=True)
class EdgeCount(Result):
    """The `count` of a task's edges of one `kind`, for one `slot` and its `tensor`.

    `kind` is "static" inside a function, else as in the trace table `edges`, or "stitched" where
    the log does not tell. `implied` of them follow from a longer path, and `critical` are on one
    longest path.
    """

    kind: str
    slot: int | None
    tensor: str | None
    count: int
    implied: int
    critical: int


@dataclass(frozen=True)
class PathStep(Result):
    """The operation `op` on a longest path, with its `function` and its `source` line."""

    op: OpId
    function: str | None
    source: str | None


@dataclass(frozen=True)
class TaskSummary(Result):
    """The size and the shape of one task. None stands for what nothing tells, and `doubt` says why
    the figures are not exact.

    It has so many `functions`, counted by name in `function_names`, and so many `operations`,
    counted by kind of core in `core_types`. Its `hubs` do no work, and are not among those. `edges`
    counts its edges by kind.

    `path` lists the operations on a longest path, in their order, and `critical_path` counts them.
    `mean_width` is all operations over that: how many can run at once, on average.

    `ending` says why it ended, and `cached` whether it was replayed from the control-flow cache.
    Tasks with one `parallel_loop` can run at once.
    """

    stream: int
    launch: int
    task: int
    cached: bool
    functions: int | None
    function_names: dict[str, int]
    operations: int | None
    core_types: dict[str, int]
    hubs: int | None
    critical_path: int | None
    mean_width: float | None
    edges: list[EdgeCount]
    ending: TaskEnding | None
    parallel_loop: int | None
    doubt: str | None
    path: list[PathStep]


@dataclass(frozen=True, repr=False)
class Schedule(Answer):
    """The `tasks` of a run. Their `stream` indexes `streams`. `notes` say why a file is not
    used."""

    tasks: list[TaskSummary]
    streams: list[str]
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Schedule of {len(self.tasks):,} tasks>"

    def _lines(self) -> Iterator[str]:
        return _schedule_lines(self)


def task_row(task: TaskSummary) -> tuple[object, ...]:
    has_graph = task.functions is not None
    edges = [sum(group.count for group in task.edges), sum(group.implied for group in task.edges)]
    figures = [task.functions, task.operations, task.critical_path, task.mean_width]
    figures += edges if has_graph else [None, None]
    ending = task.ending.message if task.ending else "(from the cache)" if task.cached else "-"
    ending += " (figures not exact)" if task.doubt and has_graph else ""
    shown = ("-" if figure is None else figure for figure in figures)
    return task.stream, task.launch, task.task, *shown, ending


def headline(tasks: list[TaskSummary]) -> str:
    launches = len({(task.stream, task.launch) for task in tasks})
    line = f"{plural(len(tasks), 'task')} in {plural(launches, 'launch')}."
    if parallel := sum(task.parallel_loop is not None for task in tasks):
        return f"{line} {parallel:,} are of parallel loops, whose iterations can run at once."
    return line + " Those of a launch run one after another." * (len(tasks) > launches)


def ending_lines(tasks: list[TaskSummary]) -> Iterator[str]:
    for ending, count in Counter(task.ending for task in tasks).items():
        if ending and ending.option:
            yield f"{plural(count, 'task')} ended by {ending.message}; {_ADVICE[ending.option]}."


def _places(tasks: list[TaskSummary]) -> str:
    keys = ("stream", "launch", "task")
    return "; ".join(ranges(key, (getattr(task, key) for task in tasks)) for key in keys)


def doubt_lines(tasks: list[TaskSummary]) -> Iterator[str]:
    for doubt in dict.fromkeys(task.doubt for task in tasks if task.doubt):
        yield f"Not exact, {_places([task for task in tasks if task.doubt == doubt])}: {doubt}."


def _edge_row(edges: EdgeCount) -> tuple[object, ...]:
    slot = "-" if edges.slot is None else str(edges.slot)
    slot += f" ({edges.tensor})" if edges.tensor else ""
    return edges.kind.replace("_", " "), slot, edges.count, edges.implied, edges.critical


def _path_lines(task: TaskSummary) -> Iterator[str]:
    """Yields the table of a task's longest path. Operations of one source line that follow one
    another share a row."""
    rows = []
    for code, steps in groupby(task.path, lambda step: step.source or step.function or "-"):
        ops = [str(step.op) for step in steps]
        rows.append((len(ops), " ".join(ops if len(ops) <= 3 else [ops[0], "...", ops[-1]]), code))
    if rows:
        yield f"  a longest path of task {task.task}:"
        yield from table_lines(("count", "operations", "source"), rows[:_STEPS_SHOWN])
    yield from the_rest(len(rows), _STEPS_SHOWN, "row")


def _details(alike: list[TaskSummary]) -> Iterator[str]:
    """Yields the description of some tasks that have one shape."""
    task = alike[0]
    yield f"{_places(alike).capitalize()}{', each' * (len(alike) > 1)}:"
    names = Counter(task.function_names).most_common()
    rows = [(count, name) for name, count in names[:_ROWS_SHOWN]]
    yield from table_lines(("instances", "function"), rows)
    yield from the_rest(len(names), _ROWS_SHOWN, "function")
    kinds = [f"{count:,} {name}" for name, count in task.core_types.items()]
    if untyped := (task.operations or 0) - sum(task.core_types.values()):
        kinds.append(f"{untyped:,} whose core type is not known")
    kinds += [f"and {plural(task.hubs, 'hub')}"] if task.hubs else []
    if kinds:
        yield f"  operations: {', '.join(kinds)}"
    edges = sorted(task.edges, key=lambda group: (-group.critical, -group.count))
    if edges:
        yield from table_lines(_EDGE_HEADER, list(map(_edge_row, edges[:_ROWS_SHOWN])))
    yield from the_rest(len(edges), _ROWS_SHOWN, "row")
    yield from _path_lines(task)


def _alike(tasks: list[TaskSummary]) -> list[list[TaskSummary]]:
    """Returns the tasks grouped by their shape. The groups with most operations on their critical
    paths come first."""
    groups: dict[object, list[TaskSummary]] = {}
    for task in (task for task in tasks if task.functions):
        shape = *task.function_names.items(), *task.core_types.items(), *task.edges, task.operations
        groups.setdefault(shape, []).append(task)
    return sorted(groups.values(), key=lambda alike: -len(alike) * (alike[0].critical_path or 0))


def _schedule_lines(schedule: Schedule) -> Iterator[str]:
    if not (tasks := schedule.tasks):
        yield "No task is there."
        return
    yield from (headline(tasks), "")
    yield from table_lines(HEADER, list(map(task_row, tasks[:_TASKS_SHOWN])))
    yield from the_rest(len(tasks), _TASKS_SHOWN, "task")
    yield ""
    for line in (LEGEND, *ending_lines(tasks), *doubt_lines(tasks)):
        yield from paragraph(line)
    shapes = _alike(tasks)
    for alike in shapes[:_SHAPES_SHOWN]:
        yield from ("", *_details(alike))
    if others := sum(map(len, shapes[_SHAPES_SHOWN:])):
        yield from (
            "",
            f"--task and --json give the details of the other {plural(others, 'task')}.",
        )
