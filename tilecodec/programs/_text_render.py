"""The model to PyPTO's text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tilecodec._arrays import as_int, raw_bytes
from tilecodec._data_types import DataType
from tilecodec._errors import Error
from tilecodec._native.formats import render_code
from tilecodec.programs import _grammar as g, _model as model


def joined(items: Iterable[object]) -> str:
    return ",".join(map(str, items))


def operands_text(operands: Iterable[model.Operand]) -> str:
    return ",".join([f"%{tensor}@{raw}" for tensor, raw in operands])


def _attributes_text(attributes: Sequence[model.Sym]) -> str:
    return ",".join([f"/*{index}*/{value}" for index, value in enumerate(attributes)])


def printed_names(symbols: Sequence[model.Symbol]) -> list[str]:
    names = [""]
    for symbol in reversed(symbols):
        usual = names[-1] if g.runs_on(symbol.name) else ""
        names.append(symbol.name + (usual if symbol.overrun is None else symbol.overrun))
    return names[:0:-1]


def _listing(listing: g.OperandRows, items: Sequence[Any]) -> Iterator[str]:
    yield listing.heading(len(items))
    for index, item in enumerate(items):
        values = item if isinstance(item, (tuple, list)) else [item]
        yield listing.item(index, *values)


def update_line(dialect: g.Dialect, slot: int, update: model.SlotUpdate) -> str:
    parts = [dialect.update(slot, bool(update.table_words))]
    if dialect.has_slot_index:
        parts.append(g.SLOT_INDEX(update.slot_index))
    for field, line in dialect.update_flags:
        if value := getattr(update, field):
            parts.append(line(value) if "%" in line.template else line())
    if update.table_words:
        if update.desc is None:
            raise Error(f"slot {slot}: it has table_words but no desc")
        parts += [g.UPDATE_DESC(update.desc), g.STATIC_TABLE(update.table_words)]
    return " | ".join(parts)


def _raw_tensor(index: int, raw: model.RawTensor) -> str:
    dims = "".join(f"{'?' if size is None else size} x " for size in raw.shape)
    kind, number = raw.location
    return g.RAW_TENSOR(
        dims + DataType.parse(raw.dtype).full_name,
        index,
        raw.link,
        g.ROLE(*raw.role) if raw.role else "",
        g.printed_size(raw.mem),
        g.printed_size(raw.offset),
        kind,
        g.printed_size(number) if kind == "off" else number,
    )


def _use(dialect: g.Dialect, head: g.Line, use: model.Use) -> str:
    start = head(use.op, use.operand_index) if dialect.has_operand_index else head(use.op)
    offset = use.offset if use.printed_offset is None else use.printed_offset
    shape = use.shape if use.printed_shape is None else use.printed_shape
    region = g.REGION(use.offset_index, use.shape_index, joined(offset), joined(shape))
    return f" {start} | {region}"


def _outcast_uses(dialect: g.Dialect, uses: list[model.Use]) -> Iterator[str]:
    for use in uses:
        yield _use(dialect, (use.is_read and dialect.outcast_read) or dialect.outcast_write, use)


def _cast(dialect: g.Dialect, index: int, cast: model.Cast) -> Iterator[str]:
    is_outcast = isinstance(cast, model.Outcast)
    arrow = g.CAST_ARROWS["outcast" if is_outcast else "incast"]
    slots = "".join(f"{arrow}{slot}" for slot in cast.slots)
    yield (g.OUTCAST if is_outcast else g.INCAST)(index, operands_text([cast.tensor]) + slots)
    desc = " " + g.CAST_DESC(cast.desc)
    if dialect.has_static_tables:
        desc += " | " + g.STATIC_TABLE(cast.static_table_size)
    if isinstance(cast, model.Outcast):
        yield f"{desc} | {g.FULL_UPDATE_TABLE(cast.full_update_table_size)}"
        yield " " + g.PRODUCERS(joined(use.op for use in cast.full_cover_uses))
        yield from _outcast_uses(dialect, cast.full_cover_uses)
        yield " " + g.HUB(cast.hub_op)
        yield " " + dialect.all_ops(joined(cast.all_ops))
        yield from _outcast_uses(dialect, cast.uses)
    else:
        yield desc
        yield " " + g.CONSUMERS(joined(cast.all_ops))
        yield from (_use(dialect, dialect.incast_use, use) for use in cast.uses)
        head = dialect.full_cover_incast_use or dialect.incast_use
        yield from (_use(dialect, head, use) for use in cast.full_cover_uses)
    yield ""


def _operation(dialect: g.Dialect, index: int, op: model.Operation) -> str:
    inputs, attributes = operands_text(op.inputs), _attributes_text(op.attributes)
    successors = joined(f"!{successor}" for successor in op.successors)
    order = op.pred_count, successors, joined(op.out_succ_index)
    rest = g.OPERATION(index, inputs, attributes, *order, dialect.stitch_label, op.stitch_index)
    return f"{operands_text(op.outputs)} {rest}"


def _function_body(dialect: g.Dialect, function: model.Function) -> Iterator[str]:
    for index, raw in enumerate(function.raw_tensors):
        yield _raw_tensor(index, raw)
    for casts in (function.incasts, function.outcasts):
        for index, cast in enumerate(casts):
            yield from _cast(dialect, index, cast)
    for listing in (g.FUNCTION_ASSEMBLE_SLOTS, *dialect.cast_lists):
        yield from _listing(listing, getattr(function, listing.field))
    for field, line in g.FUNCTION_COUNTS.items():
        yield line(getattr(function, field))
    for index, op in enumerate(function.operations):
        yield _operation(dialect, index, op)


def _code(program: model.Contents, field: str, margin: str, dump_addr: bool) -> Iterator[str]:
    code = raw_bytes(getattr(program, field))
    if code is None:
        raise Error(f"{field}: expected bytes")
    plain, with_address = g.CODE[field]
    if dump_addr and (code.size or field != "expr_code"):
        yield margin + with_address(code.size, program.code_addresses.get(field, 0))
    else:
        yield margin + plain(code.size)
    if code.size:
        yield render_code(code, len(margin) + 2)


def _preamble(dialect: g.Dialect, program: model.Contents) -> Iterator[str]:
    for field in dialect.settings:
        yield g.SETTINGS[field](getattr(program, field))
    yield g.SLOTS(len(program.slot_updates))
    yield g.ASSEMBLE_SLOTS(len(program.assemble_slots))
    yield from _listing(g.SYMBOLS, printed_names(program.symbols))
    for listing in g.SLOT_LISTS:
        slots = getattr(program, listing.field)
        yield from _listing(listing, [model.NO_SLOT if slot is None else slot for slot in slots])
    for slot, update in enumerate(program.slot_updates):
        yield update_line(dialect, slot, update)
    for index, symbol in enumerate(program.scalar_symbols):
        yield g.SCALAR_SYMBOL(index, symbol)
    yield g.EXPR_COUNT(program.expr_count)


def render_program(program: model.Contents, indent: int, dump_addr: bool) -> str:
    dialect = g.dialect_named(program.dialect)
    margin = " " * (as_int(indent, "indent", 4096) + 2)
    lines = [g.BEGIN(), *(margin + line for line in _preamble(dialect, program))]
    lines += _code(program, "expr_code", margin, dump_addr)
    lines.append(margin + g.FUNCTIONS(len(program.functions)))
    for index, function in enumerate(program.functions):
        sizes = map(g.printed_size, (function.mem, function.mem_out))
        lines.append("  " + g.FUNCTION(index, function.name, *sizes))
        lines += (line and "    " + line for line in _function_body(dialect, function))
        lines.append("  " + g.END())
    for field in ("host_code", "device_code"):
        lines += [g.RULE(), *_code(program, field, margin, dump_addr)]
    lines += [g.RULE(), margin + g.LEAVES(len(program.leaves))]
    for index, leaf in enumerate(program.leaves[1:], 1):
        lines.append(margin + g.LEAF(index, leaf.core_type, leaf.hash))
    return "\n".join([*lines, g.END()])
