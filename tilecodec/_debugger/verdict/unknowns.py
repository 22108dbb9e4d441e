"""What can be missing from a log, and what would make up for it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tilecodec._debugger.verdict.entries import Side, Unknown
from tilecodec._errors import first_few
from tilecodec._run.launch import Launch
from tilecodec._run.part import Part
from tilecodec._trace.inputs import OPERAND_FILE
from tilecodec._trace.recording_file import RecordingFile
from tilecodec._trace.row_types import PerTask
from tilecodec.words import OpId

#: The stream, the launch and the task of an unknown that has no place in a log.
NOWHERE = -1, -1, -1

_HOST_LOG = (
    "the host's log (pypto-simulation-*.log) of that call, or an NPU build with "
    "ENABLE_COMPILE_VERBOSE_LOG 1"
)
_NO_RECORDS = "no task is logged; most likely the launch was replayed from the control-flow cache"
_WHOLE_LOG = "the whole log: all of its rotated files, after the process has ended"
_RECORDING = (
    "the whole folder that `tilecodec record` leaves, of a kernel whose own debug_options do not "
    "set runtime_debug_mode"
)
_WHOLE_OPERAND_FILE = "this run's own mem_rawtensor_access.csv, after the process has ended"
_WHOLE_GRAPHS = (
    "a run on an NPU under `tilecodec record --device-log`; or larger tiles or less unrolling, "
    "because the host's logger cuts what it prints of a large loop body"
)
_PROGRAM_JSON = "this run's own program.json and dyn_topo.txt, from its output folder"
_FENCE = "submit_before_loop=True on the later operation's loop, which orders the two"
_KEEP_ENVIRONMENT = (
    "let each child process inherit the ASCEND_* and TILE* variables that `record` sets; or, if "
    "another program compiled it, record in a working folder that nothing else uses"
)
_ACCEPT = "accept this with --baseline"
_IF_HIDDEN = f"{_FENCE}; or, if they touch different elements, {_ACCEPT}"
#: The reasons that the kernel itself can cause. No recording settles those, so a baseline can
#: accept them.
OF_KERNEL = ("no_box", "shared_memory", "computed_control_flow")
#: Only release 9.2 writes the operand file. On others, these take the place of a recording.
_WITHOUT_OPERAND_FILE = {
    "no_operands": _WHOLE_GRAPHS,
    "no_workspace": _WHOLE_GRAPHS,
    "no_numbers": _FENCE,
    "no_addresses": "a run on an NPU under `tilecodec record --device-log`, or a serial loop",
}

# reason: (message, remedy)
_UNKNOWNS = {
    "lost_records": ("records are lost", _WHOLE_LOG),
    "not_submitted": (
        "the task was never submitted, so its graph is not final",
        "a log that goes on to the task's submission",
    ),
    "launch_unfinished": (
        "the log ends before the launch does, so later tasks may be missing",
        _WHOLE_LOG,
    ),
    "still_running": (
        "the log ends while operations run, so the launch may hang",
        f"{_WHOLE_LOG}; if it had to be killed, these operations hung",
    ),
    "schedulers_unfinished": (
        "the log ends before the schedulers do, so the launch may hang",
        _WHOLE_LOG,
    ),
    "files_disagree": (
        "a file beside the log disagrees with it, so one of them is damaged or of another run",
        "the whole log, with this run's own output folder or with none",
    ),
    "unread_file": (
        "a file that may hold a log or a dump was not read",
        "that file, whole and unpacked",
    ),
    "recording_unfinished": (
        "the recording is not whole, so launches may be missing",
        "record a run that ends by itself, with status 0",
    ),
    "empty_log": ("a log shows no launch", f"{_WHOLE_LOG}; or leave it out"),
    "no_log": (
        "an output folder has more than the logs, so parallel loops, hangs and errors there were "
        "not judged",
        f"{_WHOLE_LOG}; or leave out the folders of other runs",
    ),
    "same_hash": (
        "two different kernels of one process have one program hash, and PyPTO then runs the first "
        "in place of the second",
        "a different name for each kernel",
    ),
    "shared_arguments": (
        "a call passes arguments that share memory, and the launch that it replays could not be "
        "checked for that",
        "the logs as files, of a run that calls only this kernel",
    ),
    "not_judged": ("the log names a task, but does not say what it does", _WHOLE_LOG),
    "other_error": (
        "another part of PyPTO than the runtime logged an error, which may have spoilt the run",
        "a run without that error",
    ),
    "cached": (
        "no access is logged, because the launch was replayed from the control-flow cache",
        "the host's log (pypto-simulation-*.log) of the launch that built the cache",
    ),
    "stock_build": (
        "a stock device build (PyPTO as shipped) does not log how it orders operations",
        _HOST_LOG,
    ),
    "log_level": (
        "the launch has no debug records, so the log level was too high",
        "a run under `tilecodec record`, or with ASCEND_GLOBAL_LOG_LEVEL=0",
    ),
    "no_accesses": (
        "this revision of PyPTO does not log how it orders operations, and its operands are not "
        "known",
        _RECORDING,
    ),
    "unconfirmed_edge": (
        "a dependency is missing, either in the run or only in the log, and the logger cut the "
        "record that would tell",
        "the run's dyn_topo.txt",
    ),
    "cut_stitches": (
        "this revision does not log where some edges come from, and the logger cut a task graph",
        "the run's dyn_topo.txt",
    ),
    "cut_graph": (
        "the logger cut a task graph, and the missing part may order two operations that seem to "
        "race",
        "the run's output folder, or --program or --topo",
    ),
    "may_be_hub": (
        "an operation may be a hub, which lists tensors but does no work",
        "program.json or dyn_topo.txt, from the run's output folder",
    ),
    "may_be_atomic": ("two writes may be atomic, and would then need no order", _PROGRAM_JSON),
    "no_numbers": (
        "PyPTO logged an operand without its box, so it may be anywhere in its tensor",
        _RECORDING,
    ),
    "unproven_boxes": (
        "no program.json says what the operations do, so they may touch other memory than is "
        "logged",
        _PROGRAM_JSON,
    ),
    "no_box": (
        "PyPTO did not log which part of a tensor an operation touches, as behind a reshape or for "
        "a convolution, so it may race with another",
        _PROGRAM_JSON,
    ),
    "shared_memory": (
        "the kernel uses memory that ranks share, and no log tells the order of their accesses",
        f"check that a signal orders each of those accesses, and then {_ACCEPT}",
    ),
    "computed_control_flow": (
        "the kernel writes an argument from which it also takes a loop's count, a condition or an "
        "offset. PyPTO's simulator computes no values, so an NPU may run other iterations",
        "pass those numbers in an argument that the kernel does not write; or check a call in "
        f"which the argument holds the computed values from the start, and then {_ACCEPT}",
    ),
    "no_sizes": (
        "two operands may share memory, depending on how wide their elements are",
        _PROGRAM_JSON,
    ),
    "no_addresses": (
        "two parallel iterations may use one tensor, whose address is not logged",
        _RECORDING,
    ),
    "only_cache_built": (
        "two parallel iterations may use one tensor, and a launch that only builds the cache does "
        "not show where each has its own",
        "a run of the kernel in PyPTO's simulator",
    ),
    "may_be_parallel": (
        "two tasks may be iterations of one parallel loop, or of two in a row",
        "a log in which the launch really ran, as it does in PyPTO's simulator",
    ),
    "may_be_unwritten": (
        "a read may be of memory that nothing wrote, because some writes are lost or in doubt",
        _RECORDING,
    ),
    "no_lane": (
        "the task is in a parallel loop, but the log does not say which iteration",
        _WHOLE_LOG,
    ),
    "no_operands": ("its operands are not all known, so races can be missed", _RECORDING),
    "no_workspace": (
        "the addresses in its workspace are not known, so their reuse was not judged",
        _RECORDING,
    ),
    "nothing_judged": ("no task has an operand", "a run that launches a kernel which does work"),
    "no_launch": (
        "the input has no launch",
        f"a program that gets as far as a launch, and {_HOST_LOG}",
    ),
}


def unknown_at(place: tuple[int, int, int], reason: str, detail: str = "") -> Unknown:
    """Returns the unknown with this reason, for a stream, a launch and a task."""
    message, remedy = _UNKNOWNS[reason]
    return Unknown(*place, reason, f"{message} ({detail})" if detail else message, remedy)


def lines_text(unknowns: Sequence[Unknown]) -> str:
    """Returns one message for unknowns that the kernel causes, with all their lines."""
    places = {
        f"{unknown.source}, on {unknown.tensor}" if unknown.tensor else f"{unknown.source}"
        for unknown in unknowns
    }
    in_order = sorted(places, key=lambda place: (len(place.partition(", on ")[0]), place))
    return f"{_UNKNOWNS[unknowns[0].reason][0]}. That is at {'; '.join(in_order)}"


def at_line(unknown: Unknown, source: str, tensor: str | None, side: Side) -> Unknown:
    """Returns the unknown as one that the kernel causes, with an access at that line."""
    remedy = _IF_HIDDEN if unknown.reason == "no_box" else unknown.remedy
    located = replace(unknown, source=source, tensor=tensor, side=side, remedy=remedy)
    return replace(located, message=lines_text([located]))


def with_remedy_for(item: Unknown, launch: Launch) -> Unknown:
    """Returns the unknown with a remedy that fits the launch's files, so that nobody is told to
    record a run who has done so."""
    program = launch.program
    if item.reason not in _WITHOUT_OPERAND_FILE:
        return item
    if OPERAND_FILE in launch.pairing.folder.files:
        return replace(item, remedy=_WHOLE_OPERAND_FILE)
    if program and program.dialect != "9.2" and launch.image:
        return replace(item, remedy=_WITHOUT_OPERAND_FILE[item.reason])
    return item


def open_pairs(
    place: tuple[int, int, int],
    reason: str,
    first: OpId,
    second: OpId,
    count: int,
    second_task: int | None = None,
) -> Unknown:
    """Returns the unknown for `count` pairs of operands that race unless the doubt is settled the
    other way."""
    other = str(second) if second_task is None else f"{second} of task {second_task}"
    detail = f"nothing orders {first} and {other}"
    return replace(unknown_at(place, reason, detail), first=first, second=second, count=count)


def _why_not_by_address(launch: Launch, has_operands: bool) -> str:
    """Returns the reason why a task that the log has whole was not judged by its operands."""
    if has_operands:
        return "cut_stitches"
    if launch.logged.kind == "stock":
        return "stock_build"
    return "no_accesses" if launch.is_silent and not launch.is_release_02 else "no_operands"


def task_unknowns(part: Part, is_left: PerTask, has_operands: PerTask) -> Iterator[Unknown]:
    """Yields the unknowns for a part's tasks that have lost records, or were not judged. `is_left`
    marks those that were not judged by address, where nothing says why yet."""
    lost = part.completeness.first_losses()
    for index, detail in lost.items():
        yield unknown_at(part.place(index), "lost_records", detail)
    begun, submitted = part.completeness.is_begun, part.completeness.is_submitted
    for index in np.flatnonzero((begun != submitted) | (begun & is_left)).tolist():
        if begun[index] and not submitted[index]:
            yield unknown_at(part.place(index), "not_submitted")
        elif index not in lost:
            why = _why_not_by_address(part.launches[index], has_operands[index])
            yield unknown_at(part.place(index), why if begun[index] else "cached")


def launch_unknowns(place: tuple[int, int, int], launch: Launch) -> Iterator[Unknown]:
    """Yields the unknowns for a launch whose files disagree, or whose log lacks tasks."""
    logged = launch.logged
    if launch.disagreement:
        yield unknown_at(place, "files_disagree", launch.disagreement)
    if logged.announced and logged.first_task < 0:
        if not logged.ended:
            yield unknown_at(place, "launch_unfinished")
        elif logged.kind in ("cached", "quiet"):
            yield unknown_at(place, "cached" if logged.kind == "cached" else "log_level")
        else:
            yield replace(unknown_at(place, "cached"), message=_NO_RECORDS)
    if logged.announced and logged.first_task > 0 and not launch.has_loss:
        yield unknown_at(place, "cached", f"tasks 0 to {logged.first_task - 1}")
    if logged.first_task >= 0 and not logged.ended and not logged.last_task_open:
        yield unknown_at(place, "launch_unfinished")


def _why_unfinished(recording: RecordingFile) -> str:
    if recording.ending is None:
        why = "it is still being written, or `record` was killed"
    else:
        why = f"the program {recording.ending}"
    running = [test.id for test in recording.tests if test.end is None]
    failed = [test.id for test in recording.tests if test.failed]
    for label, tests in (("running then", running), ("failed", failed)):
        if tests:
            why += f"; {label}: {first_few(tests, len(tests))}"
    return why


def recording_unknowns(folder: str, recording: RecordingFile) -> Iterator[Unknown]:
    """Yields what a recording says that it lacks."""
    if not recording.ended_well:
        yield unknown_at(NOWHERE, "recording_unfinished", f"{folder}: {_why_unfinished(recording)}")
    for compilation in recording.unrecorded:
        message = (
            f"a kernel was compiled outside the recording, and was not checked ({compilation})"
        )
        yield Unknown(*NOWHERE, "no_log", message, _KEEP_ENVIRONMENT)
