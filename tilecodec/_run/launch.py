"""All that holds for a whole launch, decided once, before any of its tasks is looked at."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import Error
from tilecodec._run.folders import FolderChoice
from tilecodec._run.launch_files import FileCache, LaunchFiles, slot_desc
from tilecodec._run.side_files.agreement import program_disagreement
from tilecodec._trace import keys
from tilecodec._trace.inputs import PROGRAM_TEXT, TOPO
from tilecodec._trace.launches import launch_kind
from tilecodec._trace.loss import gaps_in
from tilecodec._trace.rows import Tables
from tilecodec._trace.table import TraceTable, positions
from tilecodec.programs._model import Function, ImageInfo
from tilecodec.programs._program import Program
from tilecodec.tables._desc import TableDesc

_GRAPH_TABLES = ("graphs", "edges", "static_edges", "graph_edges")
#: What deciding a launch needs. No question's filter applies to these, except that of the launch.
LAUNCH_TABLES = ("functions", "tasks", "flat_snapshots", "table_sizes", "losses", *_GRAPH_TABLES)


@dataclass
class LoggedLaunch:
    """What the merger knew when it closed a launch; the defaults are for rows outside any."""

    launch: int = -1
    order: int = 0
    first_task: int = -1
    announced: bool = False
    ended: bool = False
    last_task_open: bool = False
    has_functions: bool = False
    has_accesses: bool = False
    has_debug_records: bool = False
    is_verbose: bool = False
    cached_tasks: int = -1
    schedulers: int = 0
    ends_stream: bool = False
    #: As a device's records give it; the host's have none.
    pid: int = -1
    #: As in the name of its log, or else of its records.
    process: int | None = None
    choice: FolderChoice = field(default_factory=FolderChoice)
    #: Of its functions, by key.
    names: dict[int, str] = field(default_factory=dict)
    program_text: bytes | None = None
    #: Of the whole stream, up to this launch at least.
    first_fills: Sequence[TraceTable] = ()

    @property
    def kind(self) -> str:
        return launch_kind(vars(self))


@dataclass
class Launch:
    logged: LoggedLaunch
    files: LaunchFiles
    has_gaps: bool
    #: Whether its release or its build logs no look-ups, fills or edges.
    is_silent: bool
    #: For a slot, each position at which the log gave its table's words, with those.
    table_sizes: dict[int, list[tuple[int, int]]]
    #: How a file beside the log contradicts it.
    disagreement: str | None

    def desc(self, slot: int, position: int = 0) -> TableDesc | None:
        """With the size that the log gave last before `position`, or else first after it."""
        sizes = self.table_sizes.get(slot)
        words = sizes[max(bisect_left(sizes, (position, 0)) - 1, 0)][1] if sizes else None
        return self.files.desc(slot, words)

    def function(self, key: int) -> Function | None:
        program = self.files.program
        return program.functions[key] if program and 0 <= key < len(program.functions) else None

    def function_name(self, key: int) -> str | None:
        function = self.function(key)
        return self.logged.names.get(key, function.name if function else None)

    def function_in_image(self, key: int) -> Function | None:
        """With what only an image tells of it."""
        program, described = self.files.program, self.function(key)
        if not program or not described or program.image:
            return described
        image = self.files._read_image()
        if not isinstance(image, Program) or key >= len(image.functions):
            return None
        # Only the text was compared with the log.
        function = image.functions[key]
        return function if function.operations == described.operations else None

    @property
    def image(self) -> ImageInfo | None:
        """What only the header of its program's image tells."""
        program = self.files.program
        image = program if not program or program.image else self.files._read_image()
        return image.image if isinstance(image, Program) else None

    @property
    def is_fresh(self) -> bool:
        """Whether no earlier launch has used its tables."""
        folder, earlier_launches, *_ = self.logged.choice
        is_compiled = bool(folder and folder.time is not None and self.files.folder)
        return self.logged.order == 0 or (is_compiled and not earlier_launches)

    @property
    def is_release_02(self) -> bool:
        """The log cannot tell it from the first betas of 9.1, but the files beside it can."""
        program, runs = self.files.program, self.files._runs
        return program.dialect == "0.2" if program else bool(runs and runs.topo.is_release_02)

    @property
    def id_dialect(self) -> str:
        """How its op ids are packed. Without a file that tells, as in 9.x."""
        runs = self.files._runs
        return runs.topo.dialect if runs else "0.2" if self.is_release_02 else "9.1"

    def cells_filled_earlier(self, slot: int) -> Array:
        cells = [np.zeros(0, np.int32)]
        for fills in self.logged.first_fills:
            is_earlier = (fills["slot"] == slot) & (fills["launch"] < self.logged.launch)
            cells.append(fills["cell"][is_earlier])
        return np.concatenate(cells)


class _Survey:
    """Facts about each launch, from a pass over its rows."""

    def __init__(self) -> None:
        self.having: dict[str, set[int]] = defaultdict(set)
        self.function_sizes: dict[int, set[tuple[int, int]]] = defaultdict(set)
        self.table_sizes: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(dict)

    def add(self, rows: Tables) -> None:
        flat, graphs, sizes = rows["flat_snapshots"], rows["graphs"], rows["table_sizes"]
        untagged = ~flat["full_cover"] | (flat["complete"] & (flat["tag"] < 0))
        tables = {**rows, "gaps": gaps_in(rows["losses"]), "old_snapshots": flat.take(untagged)}
        for name in ("functions", "graph_edges", "edges", "losses", "gaps", "old_snapshots"):
            self.having[name].update(keys.distinct(tables[name]["launch"]).tolist())
        for launch, key in keys.distinct_rows(rows["functions"], "launch", "key"):
            self.function_sizes[launch].add((key, -1))
        whole = graphs.take(graphs["complete"] & (graphs["key"] >= 0))
        for launch, key, n_ops in keys.distinct_rows(whole, "launch", "key", "ops_seen"):
            self.function_sizes[launch].add((key, n_ops))
        columns = sizes["launch"], sizes["slot"], positions(sizes), sizes["words"]
        for launch, slot, position, words in np.stack(columns, axis=1).tolist():
            self.table_sizes[launch].setdefault(slot, []).append((position, words))

    def is_silent(self, logged: LoggedLaunch) -> bool:
        """Of an old release, the flat snapshots tell, or stitches without a record of how."""
        has = {name for name, launches in self.having.items() if logged.launch in launches}
        stitches_silently = has == {"functions", "graph_edges"} and not logged.has_accesses
        return logged.kind == "stock" or "old_snapshots" in has or stitches_silently


def _trusted(offered: LaunchFiles, problems: dict[str, str], cache: FileCache) -> LaunchFiles:
    """A folder is used whole or not at all."""
    files, notes = offered, list(offered.notes)
    for name, problem in problems.items():
        if name in cache.overrides:
            notes.append(f"{problem}. It is used, because an option names it")
        elif files.folder:
            notes.append(f"{problem}. No file in {files.folder} is used")
            files = cache.files_in(None)
    return replace(files, notes=notes)


def _complete_program(
    files: LaunchFiles, text: bytes | None, slots: Iterable[int], cache: FileCache
) -> None:
    if text and not files.program:
        logged = cache.logged_program(text)
        if isinstance(logged, Error):
            files.notes.append(f"the program in the log is not used: {logged}")
        else:
            files.program = logged
    needs_image = not all(slot_desc(files.program, slot) for slot in slots)
    if needs_image and isinstance(image := files._read_image(), Error):
        files.notes.append(f"not used: {image}")


def decide(
    logged_launches: Sequence[LoggedLaunch], parts: Callable[[], Iterable[Tables]], cache: FileCache
) -> dict[int, Launch]:
    """The launches were all given one folder. `parts` gives their rows, as often as it is asked."""
    survey = _Survey()
    for rows in parts():
        survey.add(rows)
    offered = cache.files_in(logged_launches[0].choice.folder)
    runs, reasons = dict[int, int](), dict[int, tuple[int, str]]()
    silent = {logged.launch for logged in logged_launches if survey.is_silent(logged)}
    if offered._runs:
        earlier = {logged.launch: logged.choice.earlier_runs for logged in logged_launches}
        runs, reasons = offered._runs.match(earlier, parts)

    launches = {}
    for logged in logged_launches:
        number, problems = logged.launch, {}
        sizes = survey.function_sizes[number]
        if offered.program and (why := program_disagreement(offered.program, logged.names, sizes)):
            problems[PROGRAM_TEXT] = f"the program disagrees with the log: {why}"
        cut_task = -1
        if offered._runs and number in reasons:
            topo, (task, why) = offered._runs.topo, reasons[number]
            if keys.joined(runs[number], task) == topo.open_place:
                cut_task = task
            else:
                problems[TOPO] = f"{topo.name} disagrees with the log: {why}"
        files = _trusted(offered, problems, cache)
        files.notes[:0] = logged.choice.notes
        if files._runs:
            files._run, files._cut_task = runs[number], cut_task
            if cut_task >= 0:
                name = files._runs.topo.name
                files.notes.append(f"{name} ends inside task {cut_task}, and is not used for it")
        table_sizes = survey.table_sizes[number]
        _complete_program(files, logged.program_text, table_sizes, cache)
        has_gaps = number in survey.having["gaps"]
        problem = next(iter(problems.values()), None)
        launches[number] = Launch(logged, files, has_gaps, number in silent, table_sizes, problem)
    return launches
