"""The smaller text formats: a program's code and operations, side files, and exported rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from tilecodec._arrays import Array, c_array
from tilecodec._native.binding import (
    CData,
    call,
    chars,
    dtype_of,
    ffi,
    lib,
    new_vec,
    pointer,
    vec_items,
    vec_view,
)

TOPO_ROW, OPERAND_FILE_ROW = dtype_of("tc_topo_row"), dtype_of("tc_operand_file_row")
AXIS = dtype_of("tc_axis")


def render_code(code: Array, indent: int) -> str:
    rows = new_vec()
    call(lib.tc_hex_rows_render, pointer(code), code.size, indent, rows)
    return str(vec_view(rows)[:-1].data, "ascii")


def parse_code(text: Array, size: int, explain: Callable[[int, int], str]) -> tuple[bytes, int]:
    """The code, and the bytes of text that it took. `explain` gets a bad row's offset in the text
    and in the code."""
    code, used = new_vec(), ffi.new("size_t *")
    arguments = chars(text), text.size, min(size, 2**63), code, used
    call(
        lib.tc_hex_rows_parse, *arguments, explain=lambda _, bad: explain(bad.offset, bad.position)
    )
    return vec_view(code).tobytes(), used[0]


def parse_operations(
    text: Array, stitch_label: str, explain: Callable[[int, int], str]
) -> tuple[dict[str, Array], int]:
    """Returns the lists of `tc_operation_lists` by name, and the bytes of text that they took.
    `explain` gets the offset of a mistake, and the number of its operation."""
    lists = ffi.gc(ffi.new("tc_operation_lists *"), lib.tc_operation_lists_free)
    used = ffi.new("size_t *")
    arguments = chars(text), text.size, stitch_label.encode(), lists, used
    call(
        lib.tc_operations_parse,
        *arguments,
        explain=lambda _, bad: explain(bad.offset, bad.position),
    )
    types = dict.fromkeys(("inputs", "outputs", "successors", "groups"), "int32_t")
    types |= {"rows": "tc_operation_row", "attributes": "uint64_t"}
    return {name: vec_items(getattr(lists, name), ctype) for name, ctype in types.items()}, used[0]


_SIDE_FILES = {
    "topo": (lib.tc_topo_parse, "uint32_t"),
    "operand_file": (lib.tc_operand_file_parse, "tc_axis"),
}


def parse_side_file(
    kind: str, text: bytes, columns: Mapping[str, int | bytes], explain: Callable[[int, int], str]
) -> tuple[Array, Array]:
    """The rows, and all their successors or axes. `explain` gets a bad row's offset and column."""
    parse, child = _SIDE_FILES[kind]
    rows, children = new_vec(), new_vec()
    arguments = ffi.new(f"tc_{kind}_columns *", columns), chars(text), len(text), rows, children
    call(parse, *arguments, explain=lambda _, bad: explain(bad.offset, bad.field))
    return vec_items(rows, f"tc_{kind}_row"), vec_items(children, child)


def evaluate_syms(
    syms: Array, sym_spans: tuple[Array, Array], values: Array, value_spans: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Each instance's attributes in turn, and whether each is known. An instance has a start and a
    count in the uint64 `syms`, and another in the int64 expression `values`."""
    for (starts, counts), array in ((sym_spans, syms), (value_spans, values)):
        if ((starts < 0) | (counts < 0) | (starts + counts > array.size)).any():
            raise IndexError("a span lies outside its array")
    instances = c_array(np.stack([*sym_spans, *value_spans], axis=1), np.int64)
    out, known = np.empty(sym_spans[1].sum(), np.int64), np.empty(sym_spans[1].sum(), bool)
    given = ffi.from_buffer("tc_instance[]", instances), len(instances), pointer(syms)
    targets = pointer(out, writable=True), pointer(known, writable=True)
    lib.tc_evaluate_syms(*given, pointer(values), *targets)
    return out, known


class TextColumn(NamedTuple):
    """Values, each after `before`: indices into `names`, or else numbers; uint64 in hexadecimal.
    With `null`, -1 is spelled as that. With `is_json`, a number beyond 2**53 is in quotes."""

    before: bytes
    values: Array
    names: Sequence[bytes] | None = None
    null: bytes | None = None
    is_json: bool = False


def _described(column: TextColumn) -> dict[str, Any]:
    values = column.values
    fields = {
        "values": chars(c_array(values, values.dtype)),
        "width": values.itemsize,
        "before": chars(column.before),
        "before_size": len(column.before),
        "spelling": lib.TC_AS_SIGNED if values.dtype.kind == "i" else lib.TC_AS_UNSIGNED,
    }
    if column.null is not None:
        fields |= {"null": ffi.new("char[]", column.null), "null_size": len(column.null)}
    if column.names is not None:
        ends = np.cumsum([0, *map(len, column.names)], dtype=np.int64)
        names = {"names": chars(b"".join(column.names)), "n_names": len(column.names)}
        fields |= {"spelling": lib.TC_AS_NAME, "name_ends": pointer(ends), **names}
    elif values.dtype == np.uint64:
        fields["spelling"] = lib.TC_AS_HEX
    elif values.dtype == np.int64 and column.is_json:
        fields["spelling"] = lib.TC_AS_JSON_INT64
    return fields


class RenderedRows:
    def __init__(self, text: CData) -> None:
        self._text = text

    def write_to(self, file: BinaryIO) -> None:
        file.write(vec_view(self._text).data)


def render_rows(columns: Sequence[TextColumn], after: bytes) -> RenderedRows:
    def explain(_status: int, bad: CData) -> str:
        return f"row {bad.position}: column {bad.field + 1} has no name for {bad.actual}"

    described = list(map(_described, columns))  # which keeps alive what `native` points to
    native, text = ffi.new("tc_text_column[]", described), new_vec()
    rows = native, len(columns), 0, columns[0].values.size
    call(lib.tc_rows_render, *rows, after, len(after), text, explain=explain)
    return RenderedRows(text)
