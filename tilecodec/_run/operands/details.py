"""The last columns of `operands`: what the compiler's files tell of each."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.operands import ATOMIC, FOLLOWS_WRITE, MAY_BE_ATOMIC, SHARED, TOUCHES
from tilecodec._native.rows import grouped
from tilecodec._run.detail_names import DetailNames
from tilecodec._run.launch import Launch
from tilecodec._run.operands.meanings import Meanings
from tilecodec._run.operands.tensors import Tensors
from tilecodec._trace.schema import OPERAND_DETAILS

#: So many elements of any width still give a count of bits that int64 holds.
_MOST_ELEMENTS = 2**55
#: An operand with these bits can be exact all the same.
_OF_EXACT = np.uint16(ATOMIC | MAY_BE_ATOMIC | FOLLOWS_WRITE)


def _moved_bytes(meanings: Meanings, elements: Array, bits: Array) -> Array:
    """Returns the bytes that each operand moves, or -1. Only an exact operand is known to move its
    box. One that is no access, as a hub's, moves nothing."""
    is_exact = meanings.meaning & ~_OF_EXACT == TOUCHES
    is_known = is_exact & (bits > 0) & (elements >= 0) & (elements <= _MOST_ELEMENTS)
    moved = np.where(is_known, (elements * bits + 7) >> 3, -1)
    moved[~meanings.having(TOUCHES | SHARED) | meanings.is_hub] = 0
    return moved


def _spread(descriptions: Sequence[Sequence[int]], kind_of: Array, *names: str) -> dict[str, Array]:
    """Returns a column for each name, from a description of each kind of operand."""
    columns = np.array(descriptions, np.int32).reshape(-1, len(names)).T
    return {name: column.take(kind_of) for name, column in zip(names, columns, strict=True)}


#: The bits of a tensor's elements, its dtype and its name.
_Description = tuple[int, str | None, str | None]


def _known_tensors(_launch: Launch, _key: int) -> dict[Hashable, _Description]:
    """Returns where the descriptions of one function's tensors are kept for all its launches."""
    return {}


def _tensor_columns(meanings: Meanings, names: DetailNames) -> dict[str, Array]:
    """Returns the columns `element_bits`, `dtype` and `tensor`. Each tensor of a function is
    described once."""
    operands, tensors = meanings.operands, Tensors(meanings)
    columns = operands.columns
    functions, function_of = operands.part.functions_by_kernel(operands.operations._asdict())
    function_of = function_of[columns.operation]
    # Without a row of the table, only its place in its function tells which tensor it is in.
    places = columns.op.astype(np.int64) << 32 | columns.position << 1 | columns.write
    in_table = meanings.table.operands.tensor_number.take(meanings.table_row)
    numbers = np.where(in_table >= 0, in_table, -1 - places)
    slots = np.append(operands.arguments["slot"], np.int32(-1))[operands.argument]
    kind_of, firsts = grouped(function_of, numbers, slots)
    infos = meanings.table.operands.tensor[meanings.table_row[firsts]]
    kinds = zip(places[firsts].tolist(), slots[firsts].tolist(), infos, strict=True)
    known = [launch.per_function(_known_tensors, key) for launch, key in functions]
    descriptions = []
    for row, function, kind in zip(
        firsts.tolist(), function_of[firsts].tolist(), kinds, strict=True
    ):
        if not (found := known[function].get(kind)):
            info = tensors.info(row)
            found = known[function][kind] = info.bits, info.dtype, tensors.of(row).given_name
        descriptions.append(found)
    numbered = {
        (bits, dtype, name): (bits, names.number("dtype", dtype), names.number("tensor", name))
        for bits, dtype, name in dict.fromkeys(descriptions)
    }
    return _spread(
        [numbered[description] for description in descriptions],
        kind_of,
        "element_bits",
        "dtype",
        "tensor",
    )


def _source_columns(meanings: Meanings, names: DetailNames) -> dict[str, Array]:
    """Returns the columns `source_file` and `source_line`."""
    in_table = meanings.table.operands
    kind_of, firsts = grouped(meanings.sources)
    descriptions = [
        (names.number("source_file", lines[0].file), lines[0].line) if lines else (-1, -1)
        for lines in in_table.lines[meanings.table_row[firsts]]
    ]
    return _spread(descriptions, kind_of, "source_file", "source_line")


def operand_details(meanings: Meanings, elements: Array, names: DetailNames) -> dict[str, Array]:
    """Returns the OPERAND_DETAILS, for operands with so many `elements`."""
    columns = _tensor_columns(meanings, names) | _source_columns(meanings, names)
    bits = columns["element_bits"]
    if not bits.all():
        bits = np.where(bits, bits, meanings.boxes.element_bits())
    columns["element_bits"] = np.where(bits, bits, -1)
    columns["moved_bytes"] = _moved_bytes(meanings, elements, bits)
    return {key: np.asarray(columns[key], dtype) for key, dtype in OPERAND_DETAILS.items()}
