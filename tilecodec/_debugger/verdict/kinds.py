"""Every kind of race, fault and note, with its wording and how a check treats it."""

from __future__ import annotations

from typing import NamedTuple

REPORT_IT = "Report it to PyPTO's developers, with the log and the output folder."


class Kind(NamedTuple):
    """A kind of race, fault or note. `name` is the `hazard` of a race or the `kind` of a remark,
    and the id of its SARIF rule."""

    name: str
    #: The three texts of its SARIF rule. The first also explains a hazard in a title.
    summary: str
    description: str
    help: str = ""
    #: Heads a finding about an operand, with its tensor in place of {}.
    title: str = ""
    #: Whether a baseline can accept it.
    is_acceptable: bool = False
    #: Whether its `box` is one that nothing wrote.
    has_unwritten_box: bool = False
    #: Whether it follows from the operands alone, so that a launch and its twin both have it.
    is_of_operands: bool = False
    #: Whether each is a finding by itself, because their messages differ.
    stands_alone: bool = False
    #: Whether a note is shown only with --verbose, because it asks nothing of a kernel's author.
    is_quiet: bool = False


def _race(name: str, summary: str, description: str) -> Kind:
    help = "Order the two or keep their boxes apart, as the result's remedy says."
    return Kind(name, summary, description, help, is_acceptable=True)


def _of_runtime(name: str, description: str) -> Kind:
    return Kind(name, name.replace("_", " "), description, REPORT_IT)


def _quiet(name: str, description: str) -> Kind:
    return Kind(name, name.replace("_", " "), description, is_quiet=True)


WAR = _race("WAR", "write after read", "A write need not wait for an earlier read of its memory.")
RAW = _race("RAW", "read after write", "A read need not wait for an earlier write to its memory.")
WAW = _race("WAW", "write after write", "Nothing orders two writes to the same memory.")

UNWRITTEN_READ = Kind(
    "unwritten_read",
    "read of unwritten memory",
    "An operation reads elements that nothing wrote since their tensor was allocated.",
    "Write them first, or read less. A baseline can accept padding that is masked later.",
    title="Read of unwritten memory in {}",
    is_acceptable=True,
    has_unwritten_box=True,
    is_of_operands=True,
)
PARTLY_WRITTEN = Kind(
    "partly_written",
    "argument written in part",
    "The kernel writes some of an argument, never reads it, and leaves the rest.",
    "Check the loop's count and its last tile. A baseline can accept this.",
    title="Only part of {} is written",
    is_acceptable=True,
    has_unwritten_box=True,
    is_of_operands=True,
)
OUT_OF_BOUNDS = Kind(
    "out_of_bounds",
    "out of bounds",
    "An operation reads or writes a box that leaves its tensor.",
    "Change its offset or its valid shape.",
    title="Out of bounds of {}",
    is_of_operands=True,
)
#: A baseline accepts this by the races that it stands for.
DISTINCT_INDICES = Kind(
    "distinct_indices",
    "unordered scatters",
    "Nothing orders the instances of one scatter, which race if an index occurs twice.",
    "Keep the indices distinct. A baseline can accept this.",
    title="Unordered instances of one scatter into {}",
)
LAUNCH_FAILED = Kind(
    "launch_failed",
    "failed launch",
    "A launch timed out, or one of its threads returned an error.",
    "Look at the operations that never finished, and at the log's errors.",
    stands_alone=True,
)
UNFINISHED = Kind(
    "unfinished",
    "unfinished operation",
    "A core got an operation and never finished it.",
    "`tilecodec op` shows all that is known of the operation.",
    title="An operation never finished",
    stands_alone=True,
)
ERROR = Kind(
    "error", "logged error", "The runtime or a core logged an error.", "Read the log at that line."
)

FAILED_FILL = _of_runtime("failed_fill", "The runtime could not note an access in a cell table.")
ABOVE_CAPACITY = _of_runtime("count_above_capacity", "A cell counts more entries than it holds.")
UNKNOWN_TYPE = _of_runtime("unknown_type", "A cell has an access type that does not exist.")
CONTRADICTION = _of_runtime("replay_contradiction", "A cell table contradicts its own fills.")
CYCLE = _of_runtime("cycle", "An operation waits for itself.")

SIDE_FILES = Kind("side_files", "file not used", "A file beside the log is not used.")
NOT_FOUND = Kind("not_found", "not found", "The baseline has a finding that the run lacks.")
ACCEPTED = _quiet("accepted", "The baseline accepts a finding.")
ROUTINE_ERROR = _quiet("routine_error", "The runtime logged an error that healthy runs have too.")
RESULTING_ERROR = _quiet("resulting_error", "An error follows from a fault that is listed.")
DISJOINT_BOXES = _quiet("disjoint_boxes", "Two unordered operations share a cell but no element.")
MORE_OVERLAPS = _quiet("more_overlaps", "There are too many races to list them all.")
SHARED_ARGUMENTS = _quiet("shared_arguments", "Two arguments of a call are one buffer.")
LIST_FULL = _quiet("list_full_then_submitted", "A full cell made the runtime end its task early.")
DAMAGED_CELLS = _quiet("damaged_cells", "The text of some cells cannot be read.")
REPEATED_SEGMENTS = _quiet("repeated_segments", "The log has a part of a message twice.")

#: Each of the above, by its name.
KINDS = {kind.name: kind for kind in list(globals().values()) if isinstance(kind, Kind)}
HAZARDS = {kind.name: kind.summary for kind in (WAR, RAW, WAW)}
