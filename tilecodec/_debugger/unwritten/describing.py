"""Turns boxes that nothing wrote into the entries of a result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tilecodec._arrays import Array
from tilecodec._debugger.races.describing import about
from tilecodec._debugger.races.remedies import loop_words
from tilecodec._debugger.races.sides import RaceSide
from tilecodec._debugger.verdict import kinds
from tilecodec._debugger.verdict.entries import Box, Remark, box_text
from tilecodec._native.memory import UNWRITTEN_CAUSES

_ROUND_UP = (
    "If the last tile is not full, round the count up, as in (n+tile-1)//tile, and give the view a "
    "valid_shape."
)
_IF_MASKED = "If it is padding that is masked later, accept this with --baseline."


def _box_of(unwritten: Array, rank: int) -> Box:
    return tuple(
        zip(unwritten["low"][:rank].tolist(), unwritten["end"][:rank].tolist(), strict=True)
    )


def _too_short(writer: RaceSide) -> str:
    return f"The loop is too short: {loop_words(writer.origin)} ends before that box. {_ROUND_UP}"


def _read_remedy(cause: str, reader: RaceSide, writers: Sequence[RaceSide]) -> str:
    """Returns the advice for a read of unwritten memory, by its cause in `UNWRITTEN_CAUSES`."""
    # Release 0.2 cannot assemble into the result of pypto.full itself.
    zeroed = "assemble zeros from pypto.full into it first"
    if cause == "add":
        return (
            "An atomic add reads the tensor that it adds to, and pypto.tensor does not zero it. "
            f"Assemble zeros from pypto.full into it before {loop_words(reader.origin)}."
        )
    if cause == "no_write":
        return f"pypto.tensor does not initialise. Write the tensor before this, or {zeroed}."
    # A reader that updates the tensor in place is among its writers too.
    producers = [
        writer for writer in writers if writer.origin.code != reader.origin.code
    ] or writers
    if cause == "short_loop" and producers:
        return f"{_too_short(producers[-1])} Otherwise run it further, or read less."
    if cause == "small_write":
        return (
            "The read goes beyond the producer's valid shape. Give its view a valid_shape that "
            f"ends where the writes do, or write the rest too. {_IF_MASKED}"
        )
    return f"The writes leave a gap. Change their offsets or the read's, or {zeroed}. {_IF_MASKED}"


def _remark(
    kind: str, access: RaceSide, box: Box, writers: Sequence[RaceSide], message: str, remedy: str
) -> Remark:
    remark = about(access, Remark(*access.place, -1, -1, kind, message, remedy=remedy, box=box))
    lines = tuple(dict.fromkeys(writer.origin.code for writer in writers))
    return replace(remark, written_by=lines, subject=access.tensor_text)


def unwritten_read(unwritten: Array, reader: RaceSide, writers: Sequence[RaceSide]) -> Remark:
    """Returns the fault for a row of `tc_unwritten_box`."""
    box, cause = _box_of(unwritten, len(reader.side.shape)), UNWRITTEN_CAUSES[unwritten["cause"]]
    when = f" ({reader.side.iteration})" if reader.side.iteration else ""
    verb = "adds to" if cause == "add" else "reads"
    message = (
        f"{reader.op}{when} {verb} {box_text(box)} of {reader.tensor_text}, which nothing wrote"
    )
    remedy = _read_remedy(cause, reader, writers)
    return _remark(kinds.UNWRITTEN_READ.name, reader, box, writers, message, remedy)


def partly_written(unwritten: Array, writers: Sequence[RaceSide]) -> Remark:
    """Returns the note for an unwritten box of an argument. The box is in the shape of the first
    writer."""
    first = writers[0]
    box = _box_of(unwritten, len(first.side.shape))
    message = f"nothing writes {box_text(box)} of {first.tensor_text}"
    change = "Change the offsets or the valid shape of the writes."
    change = (
        _too_short(writers[-1]) if UNWRITTEN_CAUSES[unwritten["cause"]] == "short_loop" else change
    )
    remedy = f"{change} Nothing is wrong if that is meant to stay as it was."
    return _remark(kinds.PARTLY_WRITTEN.name, first, box, writers, message, remedy)
