"""Who is at fault for a race, and what to change. It names only changes that were seen to work."""

from __future__ import annotations

import os
from typing import NamedTuple

from tilecodec._debugger.evidence.sources import Loop, Origin
from tilecodec._debugger.races.sides import RaceSide
from tilecodec._run.compiled.calls import SourceLine
from tilecodec._run.operands.memory import NOWHERE

#: The causes of a cell pair in which the runtime did not do what it sets out to.
_RUNTIME_CAUSES = ("edge_absent", "stale_tag", "write_not_recorded")
_REPORT = "Report it to PyPTO's developers, with the log and the output folder."
_MEET = "ever pick what the other operation touches"
_FENCE = "submit_before_loop=True"


class Remedy(NamedTuple):
    at_fault: str
    text: str


def _kernel(text: str, *sides: RaceSide) -> Remedy:
    if not any(access.side.lists_whole_tensor for access in sides):
        return Remedy("kernel", f"The kernel is at fault: {text}")
    otherwise = "If they never do, nothing is wrong: accept this with --baseline."
    return Remedy("kernel", f"The kernel is at fault if the indices {_MEET}: {text} {otherwise}")


def _runtime(text: str) -> Remedy:
    return Remedy("runtime", f"The runtime is at fault: {text}. {_REPORT}")


def _short(at: SourceLine) -> str:
    return f"{os.path.basename(at.file)}:{at.line}"


def _loop_text(loop: Loop, origin: Origin) -> str:
    name = f"the {'parallel ' * loop.is_parallel}loop `{loop.name}`"
    if loop.at:
        return f"{name} at {_short(loop.at)}"
    return f"{name} around {_short(origin.lines[0])}" if origin.lines else name


def _where(origin: Origin) -> str:
    if origin.loops:
        return _loop_text(origin.loops[-1], origin)
    return _short(origin.lines[0]) if origin.lines else origin.function or "an unnamed function"


def _line(origin: Origin) -> str:
    return _short(origin.lines[0]) if origin.lines else _where(origin)


def is_reused_memory(first: RaceSide, second: RaceSide) -> bool:
    """Whether two different tensors were given the same memory."""
    one, other = first.tensor, second.tensor
    if one.is_private or other.is_private:
        return True
    are_internal = one.argument_slot is None and other.argument_slot is None
    return are_internal and NOWHERE not in (one.base, other.base) and one.base != other.base


def _is_tracked(writer: RaceSide, reader: RaceSide) -> bool:
    """Whether the runtime can see that one consumes what the other produces. It follows slots, so
    it misses an argument that is written under one name and read under another."""
    slot = writer.tensor.argument_slot
    if slot is None:
        return not writer.side.lists_whole_tensor
    return slot in writer.slots & reader.slots


def _make_disjoint(loop: str, first: RaceSide, second: RaceSide) -> Remedy:
    verb = "write" if first.write and second.write else "read and write"
    text = f"iterations of {loop} {verb} the same elements. Make their boxes disjoint."
    return _kernel(text, first, second)


def _outer_loop(first: Origin, second: Origin) -> Loop | None:
    """The innermost loop around both, if they are in different iterations of it."""
    levels = zip(first.loops, second.loops, strict=False)
    common = [(own, other) for own, other in levels if own.name == other.name]
    if not common:
        return None
    earlier, later = common[-1]
    if earlier.value is not None and later.value is not None:
        return later if earlier.value != later.value else None
    # The later one stands higher in the source, so the loop has come round.
    comes_round = first.lines and second.lines and second.lines[0] < first.lines[0]
    return later if comes_round else None


def _fence(first: RaceSide, second: RaceSide) -> Remedy:
    earlier, later = first.origin, second.origin
    text = "it relies on an order that the runtime does not keep. "
    if later.loops and all(loop.name != later.loops[-1].name for loop in earlier.loops):
        text += f"Add {_FENCE} to {_where(later)}, which holds the later operation."
    elif later.loops or later.has_all_loops:
        text += f"Put the later operation ({_line(later)}) into a loop of its own with {_FENCE}."
    else:
        text += f"Add {_FENCE} to the later operation's innermost loop ({_where(later)})."
    text += " The task then ends there, which costs parallelism."
    outer = _outer_loop(earlier, later)
    if outer and second.write and second.tensor.argument_slot is None:
        text += (
            " Or, if no iteration needs what the one before left in the tensor, "
            f"create it inside {_loop_text(outer, later)}."
        )
    return _kernel(text, first, second)


def remedy(first: RaceSide, second: RaceSide, cause: str | None = None) -> Remedy:
    """`cause` is that of a cell pair between the two, if there is one."""
    earlier, later = first.origin, second.origin
    if is_reused_memory(first, second):
        waiting = _where(later)
        return _runtime(
            f"it gave {waiting} workspace that was still in use, and no edge to wait by"
        )
    if first.place != second.place:
        named = (_loop_text(loop, later) for loop in reversed(later.loops) if loop.is_parallel)
        loop = next(named, f"the parallel loop around {_line(later)}")
        return _make_disjoint(loop, first, second)
    if cause in _RUNTIME_CAUSES or (not second.write and _is_tracked(first, second)):
        return _runtime(f"it left out the edge that {_where(later)} must wait by")
    if earlier.loops and later.loops and earlier.loops[-1].name == later.loops[-1].name:
        return _make_disjoint(_where(later), first, second)
    return _fence(first, second)


def bounds_remedy(access: RaceSide) -> Remedy:
    where = f"in {_where(access.origin)}" if access.origin.loops else f"at {_where(access.origin)}"
    return _kernel(f"change the offset or valid shape {where}, so that the box stays inside.")
