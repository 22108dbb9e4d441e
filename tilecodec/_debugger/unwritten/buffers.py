"""Which buffer each operand is in, and when that is new memory.

No record marks an allocation. The program tells which outcasts are new in each instance, and which
are a slot's. Without it, the log tells that of a function whose outcasts are all of one kind.

A buffer's name is an integer, as an operand's base is. Where a new buffer can get an old name, a
generation tells the two apart.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.memory import FROM_ANYWHERE, FROM_CALLER, GENERATION_BITS, NEW_IN_INSTANCE
from tilecodec._run.compiled.control_flow import Allocation
from tilecodec._run.launch import Launch
from tilecodec._run.operands.arguments import Arguments
from tilecodec._run.operands.bases import NOWHERE, BaseKind
from tilecodec._run.operands.memory import OUTCAST, WORKSPACE, Operands, bases_from_program, cast_of
from tilecodec._trace import keys
from tilecodec._trace.row_types import PerTask
from tilecodec.programs import Function, Program
from tilecodec.programs._model import HUB_CORE_TYPES
from tilecodec.programs._operation_arrays import arrays_of

_GENERATION_MASK = (1 << GENERATION_BITS) - 1
_MIXER = 0x1E3779B97F4A7C15
#: The kind of a generation that is an address. The others are the numbers of allocations.
_BY_ADDRESS = 2**14


class Buffers(NamedTuple):
    """The buffer that each operand is in. `names` has NOWHERE for one that is not known. `columns`
    has the `origin` and the `generation` for C, where they are known."""

    names: Array
    columns: dict[str, Array]


class _Origins(NamedTuple):
    """Where the memory of each operand of a function comes from: the slot that allocates it, or
    FROM_CALLER, FROM_ANYWHERE or NEW_IN_INSTANCE. `starts` has the first operand of each
    operation's inputs, and of its outputs."""

    of_operands: Array
    starts: Array


def _origins_by_slots(program: Program, function: Function) -> _Origins:
    """Returns the origins of a function's operands, from the slots of its incasts and outcasts."""
    of_caller = {*program.input_slots, *program.output_slots}
    outcasts = (cast for any_function in program.functions for cast in any_function.outcasts)
    # A slot can get another's buffer, which is not an allocation.
    aliased = {slot for cast in outcasts if len(cast.slots) > 1 for slot in cast.slots}
    of_raws = []
    for raw in function.raw_tensors:
        is_outcast, index = cast_of(function, raw) or (False, -1)
        casts = function.outcasts if is_outcast else function.incasts
        slots = casts[index].slots if 0 <= index < len(casts) else []
        assembled = [slot for slot in slots if slot in program.assemble_slots]
        if of_caller.intersection(slots):
            of_raws.append(FROM_CALLER)
        elif not is_outcast or raw.link >= 0 or aliased.intersection(assembled):
            of_raws.append(FROM_ANYWHERE)
        else:
            of_raws.append(assembled[0] if assembled else NEW_IN_INSTANCE)
    operations = arrays_of(function)
    raws = np.minimum(operations.operands[:, 1], len(of_raws))
    origins = np.array([*of_raws, FROM_ANYWHERE], np.int32)[raws]
    return _Origins(origins, operations.list_starts.ravel())


def _origins_of_function(launch: Launch, key: int) -> _Origins:
    if launch.program and (function := launch.function(key)):
        return _origins_by_slots(launch.program, function)
    return _Origins(np.zeros(0, np.int32), np.zeros(0, np.int64))


def _origins_in_log(operands: Operands, origins: Array, wanted: Array) -> Array:
    """Sets the `origins` of the wanted operands as far as the log tells them. Returns the outcasts
    whose record the log has lost."""
    casts, columns = operands.part.rows["casts"], operands.columns
    casts = casts.take(casts["outcast"])
    owners = keys.instance_keys(casts)
    rows = np.flatnonzero(wanted & (columns.location == OUTCAST))
    instances = keys.instance_of(columns.node[rows])

    def counts(values: Array) -> Array:
        return keys.look_up(*np.unique(values, return_counts=True), instances, missing=0)

    def distinct_counts(groups: Array, values: Array) -> Array:
        return counts(groups[keys.first_rows(keys.numbered_rows(groups, values))])

    n_buffers, n_records = distinct_counts(instances, columns.base[rows]), counts(owners)
    is_alike = (distinct_counts(owners, casts["slot"]) == 1) & (n_buffers == n_records)
    slots = keys.look_up(owners, casts["slot"], instances)
    origins[rows[is_alike]] = np.where(slots < 0, NEW_IN_INSTANCE, slots)[is_alike]
    has_records = operands.part.having(operands.part.rows["casts"])[columns.task_index[rows]]
    lost: Array = rows[has_records & (n_buffers > n_records)]
    return lost


def _goes_by_numbers(launch: Launch) -> bool:
    """Returns whether a launch's buffers must be named by the runtime's numbers for them.

    That is so for a host's log with the image, but without an operand file of this launch. The log
    itself has addresses only in its task graphs, which the logger mostly cuts.
    """
    logged = launch.logged
    has_file = launch.dumps.operand_file and not launch.has_other_addresses
    return logged.is_verbose and not (logged.is_on_device or has_file) and bool(launch.image)


def _generations_by_loops(
    operands: Operands, rows: Array, entries: dict[str, int], allocation: Allocation
) -> Array:
    """Returns the generation of these operands, from the iterations of the loops around their
    allocation. Where the log lacks an iteration, the generation is negative, and only that function
    instance has it."""
    values = operands.part.rows["expression_values"]
    wanted = keys.instance_of(operands.columns.node[rows])
    starts, n_values = operands.part.expression_spans(wanted)
    mixed, is_known = np.zeros(rows.size, np.int64), np.ones(rows.size, bool)
    for loop in allocation.loops:
        entry = entries.get(loop.variable, 2**31)
        is_known &= entry < n_values
        mixed[is_known] = (mixed[is_known] + values["value"][starts[is_known] + entry]) * _MIXER
    kind = 1 + allocation.number % (_BY_ADDRESS - 1)
    generations = kind << GENERATION_BITS | np.where(is_known, mixed, wanted + 1) & _GENERATION_MASK
    return np.where(is_known, generations, -generations)


def _generations(operands: Operands, origins: Array, wanted: Array) -> Array:
    """Returns a number for each operand that changes whenever its slot gets new memory. The
    buffer's number cannot tell that, because a new buffer often gets that of the old one."""
    addresses, found = operands.columns.address, np.zeros(origins.size, np.int64)
    rows = np.flatnonzero(wanted & (origins >= 0))
    placed = rows[operands.columns.is_at_address[rows]]
    found[placed] = _BY_ADDRESS << GENERATION_BITS | addresses[placed] & _GENERATION_MASK
    functions, function_of = operands.part.functions_by_launch(operands.columns.take(rows))
    for function, slot in keys.distinct_rows(
        {"kind": function_of, "slot": origins[rows]}, "kind", "slot"
    ):
        launch, key = functions[function]
        kernel = launch.compiled
        if allocation := kernel.control_flow.allocations.get(key, {}).get(slot):
            of_slot = rows[(function_of == function) & (origins[rows] == slot)]
            found[of_slot] = _generations_by_loops(
                operands, of_slot, kernel.indices(key), allocation
            )
    return found


def _origins_of_operands(operands: Operands) -> Array:
    """Returns the origin of each operand of a part, as `_Origins` has it."""
    columns = operands.columns
    described, function_of = operands.part.per_function(_origins_of_function, columns._asdict())
    starts, (first, count) = keys.pooled([function.starts for function in described], function_of)
    lists = 2 * columns.op.astype(np.int64) + columns.write
    list_starts = np.append(starts, [2**40])[np.where(lists < count, first + lists, -1)]
    at = list_starts + columns.position
    origins, (first, count) = keys.pooled(
        [function.of_operands for function in described], function_of
    )
    found: Array = np.append(origins, [FROM_ANYWHERE])[np.where(at < count, first + at, -1)]
    return found


def buffers_of(operands: Operands, arguments: Arguments) -> Buffers:
    """Returns the buffer of each operand, under a name that means the same in all tasks of its
    launch."""
    part, columns = operands.part, operands.columns
    names: Array = columns.base
    task_indices = columns.task_index
    has_program = np.array([bool(launch.program) for launch in part.launches], bool)
    if not names.size or not (has_program.any() or part.rows["casts"].n_rows):
        return Buffers(names, {})
    origins = _origins_of_operands(operands)
    by_numbers = np.array(list(map(_goes_by_numbers, part.launches)), bool)[task_indices]
    is_shared = columns.location != WORKSPACE
    # A number cannot be compared with the addresses of other tasks.
    names = np.where(~by_numbers & (columns.base_kind == BaseKind.BUFFER_NUMBER), NOWHERE, names)
    if not has_program.all():
        names[_origins_in_log(operands, origins, ~has_program[task_indices])] = NOWHERE
    is_numbered = by_numbers & is_shared
    if is_numbered.any():
        names[is_numbered] = bases_from_program(part, columns.take(is_numbered), arguments)
        names = np.where((names == NOWHERE) & (origins == FROM_CALLER), columns.base, names)
        generations = _generations(operands, origins, is_numbered)
        return Buffers(names, {"origin": origins, "generation": generations})
    return Buffers(names, {"origin": origins})


def lacks_operands(operands: Operands) -> PerTask:
    """Returns for each task whether it lacks an operand that the program or dyn_topo.txt speaks
    of."""
    part, columns, functions = operands.part, operands.columns, operands.part.rows["functions"]
    lacking = PerTask(np.zeros(part.task.size, bool))
    if any(launch.program for launch in part.launches):
        described, function_of = part.per_function(_origins_of_function, functions)
        wanted = np.array([origins.of_operands.size for origins in described], np.int64)
        instances = keys.instance_keys(functions)
        starts, ends = columns.node.searchsorted([instances, instances + keys.node_keys(0, 1)])
        lacking |= part.having(functions.take(ends - starts < wanted[function_of]))
    if (ops := part.topo.ops)["op"].size:
        has_write = keys.contains(columns.node[columns.write], keys.instance_keys(ops) + ops["op"])
        is_lost = ~has_write & ~np.isin(ops["core_type"], HUB_CORE_TYPES)
        lacking |= part.marking(ops["task_index"][is_lost])
    return lacking
