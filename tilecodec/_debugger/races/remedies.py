"""Who is at fault for a race, and what to change."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tilecodec._debugger.races.sides import RaceSide
from tilecodec._debugger.verdict.entries import Overlap
from tilecodec._debugger.verdict.kinds import REPORT_IT
from tilecodec._run.compiled.kernel import kernel_named_in
from tilecodec._run.compiled.source_lines import SourceLine
from tilecodec._run.operands.bases import NOWHERE
from tilecodec._run.origins import Loop, Origin

#: The causes of a cell pair in which the runtime did not do what it sets out to.
_RUNTIME_CAUSES = ("edge_absent", "stale_tag", "write_not_recorded")
_MEET = "indices, offsets or valid shapes in the data ever make the two meet"
_FENCE = "submit_before_loop=True"
_NOT_PARALLEL = "take parallel=True off the loop"
_PROMISE = (
    "PyPTO's manual promises that the later write wins, but the runtime does not keep that order."
)


class Remedy(NamedTuple):
    """What to tell the kernel's author. Races with the same `fix` need the same change, and are one
    finding."""

    at_fault: str
    text: str
    fix: tuple[str, ...] = ()


def _blame_kernel(text: str, fix: tuple[str, ...], *sides: RaceSide) -> Remedy:
    """Returns a remedy that blames the kernel, with a reservation if the data decide where a side
    is."""
    if not any(access.side.lists_whole_tensor for access in sides):
        return Remedy("kernel", f"The kernel is at fault: {text}", fix)
    otherwise = "If they never do, nothing is wrong: accept this with --baseline."
    text = f"The kernel is at fault if the {_MEET}: {text} {otherwise}"
    return Remedy("kernel", text, fix)


def _short(at: SourceLine) -> str:
    return f"{os.path.basename(at.file)}:{at.line}"


def _loop_text(loop: Loop, origin: Origin) -> str:
    kind = "the parallel loop" if loop.is_parallel else "the loop"
    name = f"{kind} `{loop.variable}`" if loop.variable else kind
    if loop.at:
        return f"{name} at {_short(loop.at)}"
    return f"{name} around {_short(origin.lines[0])}" if origin.lines else name


def loop_words(origin: Origin) -> str:
    """Returns words for the innermost loop of an access, or without one for its line or
    function."""
    if origin.loops:
        return _loop_text(origin.loops[-1], origin)
    return _short(origin.lines[0]) if origin.lines else origin.function or "an unnamed function"


def _line(origin: Origin) -> str:
    return _short(origin.lines[0]) if origin.lines else loop_words(origin)


def is_reused_memory(first: RaceSide, second: RaceSide) -> bool:
    """Returns whether two different tensors were given the same memory."""
    one, other = first.tensor, second.tensor
    if one.is_private or other.is_private:
        return True
    are_internal = one.argument_slot is None and other.argument_slot is None
    return are_internal and NOWHERE not in (one.base, other.base) and one.base != other.base


def _is_tracked(writer: RaceSide, reader: RaceSide) -> bool:
    """Returns whether the runtime can see that the reader consumes what the writer produces. It
    follows slots, so it misses an argument that is written under one name and read under
    another."""
    slot = writer.tensor.argument_slot
    if slot is None:
        return not writer.side.lists_whole_tensor
    return slot in writer.slots & reader.slots


def _fix(change: str, loop: Loop | None, origin: Origin) -> tuple[str, ...]:
    """Returns the key of a change to a loop. It has the loop's line or kernel, because two kernels
    can have loops of one name."""
    if not loop:
        return change, origin.code
    file = origin.lines[0].file if origin.lines else ""
    kernel = kernel_named_in(origin.function or "") or file
    return change, str(loop.at or kernel), loop.name


def _innermost(origin: Origin) -> Loop | None:
    return origin.loops[-1] if origin.loops else None


def _loops_gone_round(first: Origin, second: Origin) -> list[Loop]:
    """Returns the loops around both accesses in which they are of different iterations, from the
    outermost on."""
    levels = zip(first.loops, second.loops, strict=False)
    common = [(loop, other) for loop, other in levels if loop.name == other.name]
    if all(None not in (loop.value, other.value) for loop, other in common):
        return [other for loop, other in common if loop.value != other.value]
    # The later one stands higher in the source, so the loop has come round.
    comes_round = first.lines and second.lines and second.lines[0] < first.lines[0]
    return [common[-1][1]] if comes_round else []


def _how_to_order(earlier: Origin, later: Origin) -> str:
    """Returns the words for where to put a barrier between two accesses. A loop's barrier stands
    before it, so it orders nothing among that loop's iterations."""
    inner, gone_round = _innermost(later), _loops_gone_round(earlier, later)
    is_outside = inner and all(loop.name != inner.name for loop in earlier.loops)
    if is_outside or any(loop is not inner for loop in gone_round):
        change = f"add {_FENCE} to {loop_words(later)}, which holds the later operation"
    elif later.loops or later.has_all_loops:
        change = f"put the later operation ({_line(later)}) into a loop of its own with {_FENCE}"
    else:
        change = f"add {_FENCE} to the later operation's innermost loop ({loop_words(later)})"
    return f"{change}. The task then ends there, which costs parallelism."


def _blame_runtime(text: str, first: RaceSide, second: RaceSide) -> Remedy:
    """Returns a remedy that blames the runtime, with a workaround."""
    is_parallel, later = first.place != second.place, second.origin
    workaround = f"{_NOT_PARALLEL}." if is_parallel else _how_to_order(first.origin, later)
    text = f"The runtime is at fault: {text}. {REPORT_IT} Until it is fixed, {workaround}"
    return Remedy("runtime", text, _fix("report", _innermost(later), later))


def _fence(first: RaceSide, second: RaceSide) -> Remedy:
    """Returns the remedy for a race between two loops, which need a barrier."""
    earlier, later = first.origin, second.origin
    change = _how_to_order(earlier, later)
    text = f"it relies on an order that the runtime does not keep. {change[0].upper()}{change[1:]}"
    gone_round = _loops_gone_round(earlier, later)
    outer = [loop for loop in gone_round if loop is not _innermost(later)] or gone_round
    if outer and second.write and second.tensor.argument_slot is None:
        text += (
            " Or, if no iteration needs what the one before left in the tensor, "
            f"create it inside {_loop_text(outer[-1], later)}."
        )
    return _blame_kernel(text, _fix("order", _innermost(later), later), first, second)


def _are_writes_of_one_box(first: RaceSide, second: RaceSide) -> bool:
    is_direct = not (first.side.lists_whole_tensor or second.side.lists_whole_tensor)
    has_one_box = bool(first.side.box) and first.side.box == second.side.box
    return first.write and second.write and is_direct and has_one_box


def _sum_or_move(loop: str, fix: tuple[str, ...], writer: RaceSide) -> Remedy:
    """Returns the remedy for iterations that all write one box."""
    how_to_sum = "use pypto.atomic_add in place of assemble, on a tensor that holds zeros"
    if not writer.has_atomic_add:
        how_to_sum = (
            "start a tensor as zeros, add each with `total[:] = total + part`, and store the total "
            "after the loop"
        )
    text = (
        f"Iterations of {loop} write the same box, so only one of their results is kept. If those "
        f"are partial sums, {how_to_sum}. Otherwise give each iteration its own offset."
    )
    return Remedy("kernel", text, fix)


def _share_elements(loop: str, first: RaceSide, second: RaceSide) -> str:
    verb = "write" if first.write and second.write else "read and write"
    return f"iterations of {loop} {verb} some of the same elements"


def _in_parallel_loop(first: RaceSide, second: RaceSide) -> Remedy:
    """Returns the remedy for a race between iterations of a parallel loop."""
    later = second.origin
    loop = next((around for around in reversed(later.loops) if around.is_parallel), None)
    text = _loop_text(loop, later) if loop else f"the parallel loop around {_line(later)}"
    fix = _fix("parallel", loop, later) if loop else ("parallel",)
    is_one_box = _are_writes_of_one_box(first, second)
    is_read = not (first.write and second.write) or first.next_reader is not None
    if second.tensor.argument_slot is None and (is_read or is_one_box):
        change = (
            f"iterations of {text} share this tensor. Create it inside that loop, so that each has "
            "its own."
        )
        if not is_read and second.has_atomic_add:
            change += " If they write partial sums to it, use pypto.atomic_add instead."
        return _blame_kernel(change, fix, first, second)
    if is_one_box and not is_read:
        return _sum_or_move(text, fix, second)
    change = (
        f"{_share_elements(text, first, second)}. Make their boxes disjoint, or {_NOT_PARALLEL}."
    )
    return _blame_kernel(change, fix, first, second)


def _in_one_loop(first: RaceSide, second: RaceSide) -> Remedy:
    """Returns the remedy for a race between iterations of a serial loop."""
    later = second.origin
    loop = next(iter(_loops_gone_round(first.origin, later)), later.loops[-1])
    text, fix = _loop_text(loop, later), _fix("boxes", later.loops[-1], later)
    if _are_writes_of_one_box(first, second):
        return _sum_or_move(text, fix, second)
    shared, order = _share_elements(text, first, second), _how_to_order(first.origin, later)
    change = f"If sharing them is a mistake, make their boxes disjoint. If it is meant, {order}"
    is_indirect = first.side.lists_whole_tensor or second.side.lists_whole_tensor
    if first.write and second.write and not is_indirect:
        return Remedy("both", f"The {shared}. {_PROMISE} {change}", fix)
    return _blame_kernel(f"{shared}. {change}", fix, first, second)


def remedy(first: RaceSide, second: RaceSide, cause: str | None = None) -> Remedy:
    """Returns who is at fault for a race, and what to change. `cause` is that of a cell pair
    between the two, if there is one."""
    earlier, later = first.origin, second.origin
    if is_reused_memory(first, second):
        reuse = (
            f"it gave {loop_words(later)} workspace that was still in use, and did not make it wait"
        )
        return _blame_runtime(reuse, first, second)
    if first.place != second.place:
        return _in_parallel_loop(first, second)
    if cause in _RUNTIME_CAUSES or (not second.write and _is_tracked(first, second)):
        return _blame_runtime(f"it left out a dependency of {loop_words(later)}", first, second)
    is_one_loop = earlier.loops and later.loops and earlier.loops[-1].name == later.loops[-1].name
    is_used_between = first.next_reader is not None and first.next_reader < second.op.func
    if is_one_loop and not (first.write and second.write and is_used_between):
        return _in_one_loop(first, second)
    return _fence(first, second)


def bounds_remedy(access: RaceSide) -> Remedy:
    """Returns the remedy for a box that leaves its tensor. It is one for the whole loop, because
    one wrong valid shape leaves every tensor that the loop's body uses with it."""
    origin, loop = access.origin, _innermost(access.origin)
    where = f"{'in' if loop else 'at'} {loop_words(origin)}"
    fix = _fix("bounds", loop, origin) if loop else ("bounds", origin.function or origin.code)
    return _blame_kernel(
        f"change the offset or valid shape {where}, so that the box stays inside.", fix
    )


def with_blame_moved_to_kernel(overlaps: Sequence[tuple[Overlap, str | None]]) -> Iterator[Overlap]:
    """Yields these overlaps of one part, each given with the cause that its cell table shows.

    A cell table keeps only a cell's last writer. So if the kernel writes a tensor again too early,
    a later reader does not wait for the write before that. The kernel's race then explains that
    missing edge, and its remedy removes both.
    """
    of_kernel = defaultdict(list)
    for overlap, _ in overlaps:
        if overlap.at_fault != "runtime" and overlap.hazard != "RAW" and not overlap.is_one_scatter:
            of_kernel[overlap.launch, overlap.task, overlap.tensor].append(overlap)
    for races in of_kernel.values():
        races.sort(key=_second_func)
    for overlap, cause in overlaps:
        races = of_kernel.get((overlap.launch, overlap.task, overlap.tensor), [])
        at = bisect_right(races, overlap.first.func, key=_second_func)
        is_between = at < len(races) and races[at].second.func <= overlap.second.func
        if is_between and overlap.at_fault == "runtime" and cause not in _RUNTIME_CAUSES:
            race = races[at]
            overlap = replace(overlap, at_fault=race.at_fault, remedy=race.remedy, fix=race.fix)
        yield overlap


def _second_func(overlap: Overlap) -> int:
    return overlap.second.func
