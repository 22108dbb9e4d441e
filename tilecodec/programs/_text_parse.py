"""PyPTO's text to the model."""

from __future__ import annotations

import re
from itertools import accumulate
from typing import Any

import numpy as np

from tilecodec._arrays import starts_of_spans
from tilecodec._data_types import DataType
from tilecodec._errors import Error, excerpt
from tilecodec.programs import _grammar as g, _model as model
from tilecodec.programs._deferred import defer
from tilecodec.programs._operation_arrays import OperationArrays, arrays_of, syms_of
from tilecodec.programs._program import Program
from tilecodec.programs._text_lines import Lines
from tilecodec.programs._text_render import joined, operands_text, update_line
from tilecodec.tables._desc import TableDesc, parse_stored

_INTEGER = re.compile(r"-?[0-9]{1,20}")
_SYM = re.compile(r"(\??)([0-9]{1,20})")
_OPERAND = re.compile(r"%([0-9]{1,20})@([0-9]{1,20})")
_BUILT_IN_HUB = 4


def unflatten(text: bytes) -> bytes:
    """Restores the newlines that a device log made spaces. Inside a line there are never three."""
    return re.sub(rb" {3,}| (?=====|\}\.?\s*$)", b"\n", text).rstrip().removesuffix(b".")


def _syms(text: str) -> list[model.Sym]:
    return [model.Expr(int(digits)) if mark else int(digits) for mark, digits in _SYM.findall(text)]


def _symbols(printed: list[str]) -> list[model.Symbol]:
    symbols = []
    for text, following in zip(printed, [*printed[1:], ""], strict=False):
        name = text.removesuffix(following)
        if name and g.runs_on(name) and text == name + following:
            symbols.append(model.Symbol(name))
        else:
            symbols.append(model.Symbol(text, overrun="" if g.runs_on(text) else None))
    return symbols


def _find_leaves(program: Program) -> None:
    """A text has an operation's leaf only as its first attribute."""
    functions = [arrays_of(function) for function in program.functions]
    for operations in functions:
        has_attributes = operations.n_attributes > 0
        firsts = operations.attributes[starts_of_spans(operations.n_attributes)[has_attributes]]
        operations.leaf[has_attributes] = np.maximum(firsts.view(np.int64), -1)
    if any((operations.leaf >= len(program.leaves)).any() for operations in functions):
        for operations in functions:  # see `Program.leaves_of`
            operations.leaf -= np.maximum(operations.leaf, 0) // 2


class _Parser:
    """Lists are read loosely and then written again, which must give the text that was read."""

    def __init__(self, data: bytes, dialect: g.Dialect) -> None:
        self.lines, self.dialect = Lines(data), dialect
        self.program = Program(dialect.name)
        self._uses: list[tuple[model.Use, int]] = []
        self._shapes: dict[str, tuple[list[int | None], DataType]] = {}

    def _same(self, text: str, again: str) -> None:
        if text != again:
            raise self.lines.wrong(f"{excerpt(text)} is not what PyPTO writes here")

    def _integers(self, text: str) -> list[int]:
        numbers = list(map(int, _INTEGER.findall(text)))
        self._same(text, joined(numbers))
        return numbers

    def _operands(self, text: str) -> list[model.Operand]:
        operands = [model.Operand(int(tensor), int(raw)) for tensor, raw in _OPERAND.findall(text)]
        self._same(text, operands_text(operands))
        return operands

    def _size(self, printed: int) -> int:
        if printed >= 2**31:
            self._same(str(printed), str(g.printed_size(printed)))
        return printed % 2**32

    def _desc(self, text: str) -> TableDesc:
        try:
            desc = parse_stored(text)
        except Error as error:
            raise self.lines.wrong(str(error)) from None
        self._same(text, str(desc))
        if (desc.capacity is not None) != self.dialect.has_mem_layout:
            release = self.dialect.name
            raise self.lines.wrong(f"the descriptor {desc} is not one of release {release}")
        return desc

    def _update(self, slot: int) -> model.SlotUpdate:
        head, *parts = self.lines.next.split(" | ")
        if not self.dialect.update.match(head):
            raise self.lines.unexpected(f"'{self.dialect.update}'")
        text, update = self.lines.advance(), model.SlotUpdate()
        fields = {"slot_index": g.SLOT_INDEX, "table_words": g.STATIC_TABLE}
        fields.update(self.dialect.update_flags)
        for part in parts:
            if found := g.UPDATE_DESC.match(part):
                update.desc = self._desc(found[0])
            for field, line in fields.items():
                if (values := line.match(part)) is not None:
                    setattr(update, field, values[0] if values else True)
        if update.desc is None:
            update.table_words = 0
        self._same(text, update_line(self.dialect, slot, update))
        return update

    def _code(self, field: str) -> None:
        plain, with_address = g.CODE[field]
        size, *address = self.lines.take_if(with_address) or self.lines.take(plain)
        if address:
            self.program.code_addresses[field] = address[0]
        setattr(self.program, field, self.lines.take_code(size))

    def _shape_and_dtype(self, text: str) -> tuple[list[int | None], DataType]:
        if text not in self._shapes:
            *dims, dtype = text.split(" x ")
            sizes = [None if dim == "?" else self.lines.part(_DIMENSION, dim)[0] for dim in dims]
            if not dtype.startswith("DT_") or dtype[3:] not in DataType.__members__:
                raise self.lines.wrong(f"{excerpt(dtype)} is not a data type")
            self._shapes[text] = sizes, DataType[dtype[3:]]
        return self._shapes[text]

    def _raw_tensor(self, index: int) -> model.RawTensor:
        shape, *values = self.lines.take(g.RAW_TENSOR)
        link, role, mem, offset, kind, number = self.lines.numbered(values, index)
        sizes, dtype = self._shape_and_dtype(shape)
        raw = model.RawTensor(sizes.copy(), dtype, self._size(mem), self._size(offset), link)
        raw.location = (kind, self._size(number) if kind == "off" else number)
        if role:
            name, position = self.lines.part(g.ROLE, role)
            raw.role = (name, position)
        if kind not in ("off", *g.CAST_ARROWS) or (raw.role and raw.role[0] not in g.CAST_ARROWS):
            raise self.lines.wrong("a raw tensor is an incast, an outcast or at an offset")
        return raw

    def _take_uses(self, write: g.Line | None, read: g.Line | None) -> list[model.Use]:
        uses: list[model.Use] = []
        while True:
            start, _, region = self.lines.next.partition(" | #offsetAttrIdx:")
            as_read = read and read.match(start)
            head = as_read or (write and write.match(start))
            if not head:
                return uses
            self.lines.advance()
            p, q, offset, shape = self.lines.part(g.REGION, "#offsetAttrIdx:" + region)
            syms = _syms(offset), _syms(shape)
            use = model.Use(head[0], p, q, *syms, bool(as_read), *head[1:])
            self._same(offset, joined(use.offset))
            self._same(shape, joined(use.shape))
            uses.append(use)
            self._uses.append((use, self.lines.mark))

    def _cast_start(self, kind: str, index: int) -> tuple[dict[str, Any], list[str]]:
        line = g.INCAST if kind == "incast" else g.OUTCAST
        [text] = self.lines.numbered(self.lines.take(line), index)
        tensor, *slots = text.split(g.CAST_ARROWS[kind])
        operands = self._operands(tensor)
        if len(operands) != 1:
            raise self.lines.wrong(f"an {kind} has one tensor, not {len(operands)}")
        numbers = [self.lines.part(_SLOT, slot)[0] for slot in slots]
        desc, *rest = self.lines.take(g.CAST_DESC)[0].split(" | ")
        fields: dict[str, Any] = {"tensor": operands[0], "slots": numbers, "desc": self._desc(desc)}
        if self.dialect.has_static_tables:
            text = rest.pop(0) if rest else ""
            [fields["static_table_size"]] = self.lines.part(g.STATIC_TABLE, text)
        return fields, rest

    def _incast(self, index: int) -> model.Incast:
        fields, rest = self._cast_start("incast", index)
        self._same(" | ".join(rest), "")
        incast = model.Incast(**fields, all_ops=self._integers(self.lines.take(g.CONSUMERS)[0]))
        incast.uses = self._take_uses(None, self.dialect.incast_use)
        incast.full_cover_uses = self._take_uses(None, self.dialect.full_cover_incast_use)
        return incast

    def _outcast(self, index: int) -> model.Outcast:
        fields, rest = self._cast_start("outcast", index)
        outcast = model.Outcast(**fields)
        heads = self.dialect.outcast_write, self.dialect.outcast_read
        [outcast.full_update_table_size] = self.lines.part(g.FULL_UPDATE_TABLE, " | ".join(rest))
        producers, mark = self._integers(self.lines.take(g.PRODUCERS)[0]), self.lines.mark
        outcast.full_cover_uses = self._take_uses(*heads)
        [outcast.hub_op] = self.lines.take(g.HUB)
        if producers != [use.op for use in outcast.full_cover_uses]:
            raise self.lines.wrong("the uses below are not those of these operations", mark)
        outcast.all_ops = self._integers(self.lines.take(self.dialect.all_ops)[0])
        outcast.uses = self._take_uses(*heads)
        return outcast

    def _correct_uses(self, operations: OperationArrays) -> None:
        """Replaces each wrongly printed region with the true one, from its operation."""
        bounds = [0, *accumulate(operations.n_attributes.tolist())]
        for use, mark in self._uses:
            if not 0 <= use.op < len(operations):
                raise self.lines.wrong(f"the function has no operation {use.op}", mark)
            for field, first in (("offset", use.offset_index), ("shape", use.shape_index)):
                printed = getattr(use, field)
                end = first + len(printed)
                if first < bounds[use.op] or (printed and end > bounds[use.op + 1]):
                    cause = f"the region is outside the attributes of operation {use.op}"
                    raise self.lines.wrong(cause, mark)
                if (true := syms_of(operations.attributes[first:end])) != printed:
                    setattr(use, field, true)
                    setattr(use, f"printed_{field}", printed)

    def _function(self, index: int) -> model.Function:
        lines = self.lines
        name, mem, mem_out = lines.numbered(lines.take(g.FUNCTION), index)
        function = model.Function(name, self._size(mem), self._size(mem_out))
        self._uses = []
        while lines.next.startswith("<"):
            function.raw_tensors.append(self._raw_tensor(len(function.raw_tensors)))
        while lines.next.startswith("#incast:"):
            function.incasts.append(self._incast(len(function.incasts)))
        while lines.next.startswith("#outcast:"):
            function.outcasts.append(self._outcast(len(function.outcasts)))
        for listing in (g.FUNCTION_ASSEMBLE_SLOTS, *self.dialect.cast_lists):
            setattr(function, listing.field, lines.take_listing(listing))
        for field, line in g.FUNCTION_COUNTS.items():
            setattr(function, field, lines.take(line)[0])
        operations = lines.take_operations(self.dialect.stitch_label)
        if lines.take_if(g.END) is None:
            raise lines.unexpected("an operation or '}'")
        defer(function, "operations", operations)
        if self.dialect.pooled_attributes:
            self._correct_uses(operations)
        return function

    def parse(self) -> Program:
        lines, program = self.lines, self.program
        lines.take(g.BEGIN)
        for field in self.dialect.settings:
            if not g.SETTINGS[field].match(lines.next):
                known = f"known releases: {', '.join(g.DIALECTS)}"
                raise lines.unexpected(f"'{g.SETTINGS[field]}' ({known})")
            setattr(program, field, lines.take(g.SETTINGS[field])[0])
        [n_slots], [n_assembled] = lines.take(g.SLOTS), lines.take(g.ASSEMBLE_SLOTS)
        mark = lines.mark
        program.symbols = _symbols(lines.take_listing(g.SYMBOLS))
        for listing in g.SLOT_LISTS:
            setattr(program, listing.field, lines.take_listing(listing))
        inplace = program.inplace_slots
        program.inplace_slots = [None if slot == model.NO_SLOT else slot for slot in inplace]
        if n_assembled != (n_listed := len(program.assemble_slots)):
            raise lines.wrong(f"it counts {n_assembled}, and {n_listed} are listed", mark)
        program.slot_updates = [self._update(slot) for slot in range(n_slots)]
        while values := lines.take_if(g.SCALAR_SYMBOL):
            program.scalar_symbols += lines.numbered(values, len(program.scalar_symbols))
        [program.expr_count] = lines.take(g.EXPR_COUNT)
        self._code("expr_code")
        program.functions = [self._function(index) for index in range(lines.take(g.FUNCTIONS)[0])]
        for field in ("host_code", "device_code"):
            lines.take(g.RULE)
            self._code(field)
        lines.take(g.RULE)
        for index in range(lines.take(g.LEAVES)[0]):
            values = lines.numbered(lines.take(g.LEAF), index) if index else [_BUILT_IN_HUB, 0]
            program.leaves.append(model.Leaf(*values))
        lines.take(g.END)
        if lines.next:
            raise lines.unexpected("the end of the text")
        _find_leaves(program)
        return program


_DIMENSION, _SLOT = g.Line("%d"), g.Line("%i")


def parse_program(data: bytes) -> Program:
    """Several revisions share their settings, so the dialect is the one that fits every line. If
    none does, the error is that of the one which got furthest."""
    failures = []
    for dialect in g.DIALECTS.values():
        parser = _Parser(data, dialect)
        try:
            return parser.parse()
        except Error as error:
            failures.append((parser.lines.mark, str(error)))
    raise Error(max(failures, key=lambda failure: failure[0])[1])
