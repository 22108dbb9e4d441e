"""Finds reads of a tensor that was never assigned, such as a running sum without a first value.

Such a tensor has no address. Release 9.2 then stops with an error that names the function and its
incast. Release 0.2 logs a buffer number that stands for none, and goes on to fail in other ways.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from tilecodec._debugger.races.sides import side_in_source
from tilecodec._debugger.verdict import kinds
from tilecodec._debugger.verdict.entries import Remark
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._run.group import LaunchGroup
from tilecodec._run.launch import Launch
from tilecodec._run.operands.memory import NO_BUFFER
from tilecodec._run.origins import Origin
from tilecodec._trace import keys
from tilecodec._trace.results import Location, location_of

_EMPTY_ADDRESS = "read from empty address"
_NAMED_INCAST = re.compile(r"Root\[(?P<function>[^\]]+)\] incast (?P<index>[0-9]{1,9})")
_REMEDY = (
    "pypto.tensor gives it no value. Assign it before it is first read, as a running sum gets "
    "zeros from pypto.full before its loop."
)
#: The faults that a launch has once a tensor has no address.
_RESULTING = (kinds.ERROR.name, kinds.LAUNCH_FAILED.name)


def _fault(
    place: tuple[int, int, int], launch: Launch, function: str | None, incast: int, at: Location
) -> Remark:
    """Returns the fault for an incast of a function that has no address."""
    tensor, lines = launch.compiled.cast(function, is_outcast=False, index=incast)
    origin = Origin(function, lines, loops=(), has_all_loops=False)
    side = side_in_source(launch.compiled, origin, tensor.name, is_write=False)
    name = tensor.name or "a tensor without a name"
    return Remark(
        *place,
        slot=-1,
        cell=-1,
        kind=kinds.UNWRITTEN_READ.name,
        message=f"{name} is read before it was ever assigned",
        at=at,
        source=origin.source,
        remedy=_REMEDY,
        tensor=name,
        box=tuple((0, extent) for extent in tensor.shape),
        side=replace(side, shape=tensor.shape, dtype=tensor.dtype),
        subject=name,
        is_unassigned=True,
    )


def _in_casts(group: LaunchGroup) -> Iterator[Remark]:
    """Yields the faults that show as an incast without a buffer, as in release 0.2."""
    if not any((rows["casts"]["buffer"] == NO_BUFFER).any() for rows in group.rows(["casts"])):
        return
    for part in group.parts(("functions", "casts")):
        casts = part.rows["casts"]
        casts = casts.take((casts["buffer"] == NO_BUFFER) & ~casts["outcast"])
        functions, function_of = part.functions_by_launch(casts)
        for row in keys.first_rows(keys.joined(function_of, casts["index"])).tolist():
            (launch, key), place = functions[function_of[row]], part.place(casts["task_index"][row])
            incast = launch.function_name(key), int(casts["index"][row])
            yield _fault(place, launch, *incast, location_of(casts, row))


def _in_errors(group: LaunchGroup) -> Iterator[Remark]:
    """Yields the faults that show as an error record, as in release 9.2."""
    for rows in group.rows(["errors"]):
        errors = rows["errors"]
        for row in keys.first_rows(keys.joined(errors["launch"], errors["message"])).tolist():
            if _EMPTY_ADDRESS in (message := errors.names["message"][errors["message"][row]]):
                number, named = int(errors["launch"][row]), _NAMED_INCAST.search(message)
                function, incast = (named["function"], int(named["index"])) if named else (None, -1)
                place, at = (group.stream, number, -1), location_of(errors, row)
                yield _fault(place, group.launches[number], function, incast, at)


def unassigned_reads(group: LaunchGroup) -> list[Remark]:
    """Returns one fault for each launch, source line and tensor."""
    faults = list(_in_casts(group))
    explained, firsts = {fault.launch for fault in faults}, dict[object, Remark]()
    faults += (fault for fault in _in_errors(group) if fault.launch not in explained)
    for fault in faults:
        firsts.setdefault((fault.launch, fault.source, fault.tensor), fault)
    return list(firsts.values())


def without_consequences(result: CheckResult) -> CheckResult:
    """Returns the result with only the cause where a launch read an unassigned tensor. Its errors
    become notes. Its unknowns go, because more files would not settle them, except for those that
    name a line of the kernel."""
    causes = [fault for fault in result.faults if fault.is_unassigned]
    launches = {(fault.stream, fault.launch) for fault in causes}
    # A race in PyPTO's logger can put the runtime's errors into plog/, where they have no launch.
    with_errors = launches | {(stream, -1) for stream, _ in launches}
    tensors = {(fault.stream, fault.launch, fault.tensor) for fault in causes}
    faults, notes = [], list(result.notes)
    for fault in result.faults:
        is_same_read = (fault.stream, fault.launch, fault.tensor) in tensors
        if fault.kind in _RESULTING and (fault.stream, fault.launch) in with_errors:
            notes.append(replace(fault, kind=kinds.RESULTING_ERROR.name, remedy=None))
        elif fault.is_unassigned or not (is_same_read and fault.kind == kinds.UNWRITTEN_READ.name):
            faults.append(fault)
    unknown = [
        doubt
        for doubt in result.unknown
        if doubt.source or (doubt.stream, doubt.launch) not in launches
    ]
    return replace(result, faults=faults, notes=notes, unknown=unknown)
