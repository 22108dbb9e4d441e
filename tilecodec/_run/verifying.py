"""Compares each launch with the files that it was paired with, and keeps the files that agree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tilecodec._errors import Error
from tilecodec._run.folders import NO_FOLDER, Dumps, Folders, KernelFiles
from tilecodec._run.launch import KernelChoice, Launch
from tilecodec._run.pairing import Pairing, compiled_before, kernel_folders
from tilecodec._run.part import in_pieces
from tilecodec._run.side_files.agreement import program_disagreement, topo_disagreements
from tilecodec._trace import keys
from tilecodec._trace.cutter import LaunchRows
from tilecodec._trace.inputs import PROGRAM_TEXT, TOPO, OutputFolder
from tilecodec._trace.logged_launch import LoggedLaunch
from tilecodec._trace.loss import harmful_losses
from tilecodec._trace.rows import Tables
from tilecodec._trace.table import positions
from tilecodec.programs import Program
from tilecodec.programs._reader import parse_text

_GRAPH_TABLES = ("graphs", "edges", "static_edges", "graph_edges")
#: What pairing needs. No question's filter applies to these, except that of the launch.
LAUNCH_TABLES = (
    "functions",
    "tasks",
    "flat_snapshots",
    "table_sizes",
    "losses",
    "arguments",
    *_GRAPH_TABLES,
)

_USED_ANYWAY = "It is used, because an option names it"


class _Survey:
    """Facts about each launch, from a pass over its rows."""

    def __init__(self) -> None:
        #: By kind of row, the launches that have one.
        self.having: dict[str, set[int]] = defaultdict(set)
        self.function_sizes: dict[int, set[tuple[int, int]]] = defaultdict(set)
        self.table_sizes: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(dict)

    def add(self, rows: Tables) -> None:
        flat, graphs, sizes = rows["flat_snapshots"], rows["graphs"], rows["table_sizes"]
        untagged = ~flat["full_cover"] | (flat["complete"] & (flat["tag"] < 0))
        tables = {
            **rows,
            "harmful_losses": harmful_losses(rows["losses"]),
            "old_snapshots": flat.take(untagged),
        }
        for name in (
            "functions",
            "graph_edges",
            "edges",
            "losses",
            "harmful_losses",
            "old_snapshots",
        ):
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
        """Returns whether a launch is of a build that logs no look-ups, fills or edges. An old
        release shows by its flat snapshots, or by stitched edges without a record of how they came
        about."""
        has = {name for name, launches in self.having.items() if logged.launch in launches}
        stitches_silently = has == {"functions", "graph_edges"} and not logged.has_accesses
        return (
            logged.kind == "stock"
            or logged.is_from_dumps
            or "old_snapshots" in has
            or stitches_silently
        )


class _Kernel(NamedTuple):
    """The files that were chosen as a launch's kernel, with notes on those that were not."""

    choice: KernelChoice
    notes: list[str]
    #: How the program in the launch's own folder, or the one that an option names, disagrees.
    disagreement: str | None


def _has_other_hashes(files: KernelFiles, program: Program, hashes: Mapping[int, int]) -> bool:
    """Returns whether a folder's root functions have other hashes than a launch's. Two compilations
    of one kernel, as for two shapes, agree in all else that the log shows."""
    if not program.image:
        return files.compiled.has_roots(hashes.values(), ()) is False
    functions = enumerate(program.functions)
    return any(
        hashes.get(key, function.hash) != function.hash
        for key, function in functions
        if function.hash
    )


def _program_of(
    files: KernelFiles, names: Mapping[int, str], sizes: Collection[tuple[int, int]]
) -> tuple[Program | None, str | None]:
    """Returns the first of a folder's programs that agrees with a launch, or else the last one
    with how it disagrees."""
    program = why = None
    for program in files.programs():
        if not (why := program_disagreement(program, names, sizes)):
            break
    return program, why


def _kernel_of(
    folders: Folders,
    dumped_in: OutputFolder,
    names: Mapping[int, str],
    sizes: Collection[tuple[int, int]],
    hashes: Mapping[int, int],
) -> _Kernel:
    """Returns the folders that may have a launch's kernel: the first whose program agrees with the
    launch, or else all that have no program."""
    notes, disagreement = list[str](), None
    without_program, of_other_hashes = list[OutputFolder](), list[KernelChoice]()
    for folder in kernel_folders(folders, dumped_in):
        files = folders.kernel(folder)
        program, why = _program_of(files, names, sizes)
        if why and folder is dumped_in:
            disagreement = f"the program disagrees with the log: {why}"
        if not program:
            without_program.append(folder)
        elif PROGRAM_TEXT in folders.overrides:
            notes = [f"{disagreement}. {_USED_ANYWAY}"] if why else []
            candidates = list(kernel_folders(folders, dumped_in))
            choice = KernelChoice(folders, candidates, program, hashes.values(), names.values())
            return _Kernel(choice, notes, disagreement)
        elif not why and hashes and _has_other_hashes(files, program, hashes):
            of_other_hashes.append(KernelChoice(folders, [folder], program))
        elif not why:
            return _Kernel(KernelChoice(folders, [folder], program), [], None)
    if of_other_hashes and not without_program:
        return _Kernel(of_other_hashes[0], [], None)
    if disagreement:
        notes.append(f"{disagreement}. The kernel's files in {dumped_in.name} are not used")
    rest = without_program or [NO_FOLDER]
    return _Kernel(
        KernelChoice(folders, rest, None, hashes.values(), names.values()), notes, disagreement
    )


@lru_cache(4)
def _logged_program(text: bytes) -> Program | str:
    """Returns the program that a device logged, or a note on why it cannot be read."""
    try:
        return parse_text(text)
    except Error as error:
        return f"the program in the log is not used: {error}"


def _with_logged_program(kernel: _Kernel, text: bytes | None) -> _Kernel:
    if not text or kernel.choice.program:
        return kernel
    logged = _logged_program(text)
    if isinstance(logged, str):
        return kernel._replace(notes=[*kernel.notes, logged])
    return kernel._replace(choice=replace(kernel.choice, program=logged))


def _with_problems(kernel: _Kernel, dumps: Dumps) -> _Kernel:
    """Returns the kernel with a note for each unreadable file that any launch needs. Those are read
    now, so that no note depends on the question."""
    files = kernel.choice.folders.kernel(kernel.choice.candidates[0])
    problems = filter(None, (*files.problems(), dumps.problem_with(TOPO)))
    return kernel._replace(notes=[*kernel.notes, *(f"not used: {problem}" for problem in problems)])


def _with_disagreement(launch: Launch, task: int, why: str, is_named: bool) -> Launch:
    """Returns a launch with a note on how its dyn_topo.txt disagrees with the log in a task.

    If the file just ends inside that task, only that task is not taken from it. Otherwise the dumps
    are not used for the launch, unless the file `is_named` by an option.
    """
    assert launch.topo
    name = launch.topo.name
    problem = f"{name} disagrees with the log: {why}"
    if keys.joined(launch.dumped_launch, task) == launch.topo.open_place:
        note = f"{name} ends inside task {task}, and is not used for it"
        launch = replace(launch, cut_task=task)
    elif is_named:
        note = f"{problem}. {_USED_ANYWAY}"
        launch = replace(launch, disagreement=launch.disagreement or problem)
    else:
        note = f"{problem}. The dumps beside it are not used for this launch"
        launch = replace(launch, dumped_launch=-1, dump_disagreement=problem)
    return replace(launch, notes=[*launch.notes, note])


def verified_launches(
    rows: LaunchRows, pairings: Sequence[Pairing], folders: Folders
) -> dict[int, Launch]:
    """Returns each launch by its number, with those of its files that agree with its rows. All must
    have been paired with one folder."""
    survey, folder = _Survey(), pairings[0].folder
    for tables in rows.rows(LAUNCH_TABLES):
        survey.add(tables)
    dumps, has_choice = folders.dumps(folder), any(compiled_before(folders, folder))
    root_hashes = dumps.topo.root_hashes if dumps.topo else {}
    kernels: dict[tuple[object, ...], _Kernel] = {}
    launches = {}
    for logged, pairing in zip(rows.launches, pairings, strict=True):
        number, sizes = logged.launch, survey.function_sizes[logged.launch]
        hashes = (
            root_hashes.get(pairing.dumped_launch, {}) if pairing.is_alike and has_choice else {}
        )
        kind = *logged.names.items(), *sizes, *hashes.items(), logged.program_text
        if kind not in kernels:
            kernel = _kernel_of(folders, folder, logged.names, sizes, hashes)
            kernel = _with_logged_program(kernel, logged.program_text)
            kernels[kind] = _with_problems(kernel, dumps)
        kernel = kernels[kind]
        # A later launch can be of a kernel whose folder was not given.
        must_agree = pairing.is_first or PROGRAM_TEXT in folders.overrides
        launches[number] = Launch(
            logged,
            pairing,
            kernel.choice,
            dumps,
            pairing.dumped_launch,
            cut_task=-1,
            notes=list(kernel.notes),
            disagreement=kernel.disagreement if must_agree else None,
            dump_disagreement=None,
            has_loss=number in survey.having["harmful_losses"],
            is_silent=survey.is_silent(logged),
            table_sizes=survey.table_sizes[number],
        )
    if not dumps.topo or rows.launches[0].is_from_dumps:
        return launches
    dumped_launches = {number: launch.dumped_launch for number, launch in launches.items()}
    pieces = in_pieces(rows.rows(LAUNCH_TABLES), launches, with_operands=False)
    return launches | {
        number: _with_disagreement(launches[number], task, why, TOPO in folders.overrides)
        for number, (task, why) in topo_disagreements(dumps.topo, dumped_launches, pieces).items()
    }
