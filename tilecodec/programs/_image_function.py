"""One function's blob in an image."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tilecodec.programs import _model as model
from tilecodec.programs._grammar import DIALECTS, FUNCTION_COUNTS
from tilecodec.programs._image_layouts import ImageLayout
from tilecodec.programs._image_records import Block, Record, Span, round_up, sym_of
from tilecodec.tables._flat import FlatTable

#: Reads so many words at an offset from the blob's start, even past its end.
StraySyms = Callable[[int, int], list[model.Sym]]

_KINDS = ("off", "incast", "outcast")
_WRITE, _ATOMIC_WRITE, _READ = range(3)
_NEIGHBOURS = (
    ("raw tensors", "locations"),
    ("operations", "operand pool"),
    ("operand pool", "attribute pool"),
    ("incasts", "outcasts"),
    ("outcasts", "slot pool"),
)
_SAME_LENGTH = (
    ("incast addresses", "incasts"),
    ("outcast addresses", "outcasts"),
    ("locations", "raw tensors"),
    ("attribute starts", "operations"),
    ("callees", "operations"),
)


class FunctionReader(Block):
    def __init__(self, data: bytes, base: int, layout: ImageLayout, stray_syms: StraySyms) -> None:
        super().__init__(data, base, layout)
        self._stray_syms = stray_syms
        # Lists do not overlap, apart from their pools. This bounds the work on one that is forged.
        self._bytes_left = 4 * len(data)
        self._header = Record(self, "function")
        has_its_size = self._header["first_list"] == layout.function_header_size
        self._header.require(has_its_size, "first_list", "a function's header has another size")
        self._lists = {name: self._local(*place, name) for name, place in layout.locals.items()}
        self._check_arrangement()
        self._tensors = self.numbers("Q", self._lists["tensors"])
        self._starts = self.numbers("i", self._lists["attribute starts"])
        self._operations: list[model.Operation] = []

    def _local(self, at: int, step: int, what: str) -> Span:
        start, length = self.unpack("QQ", at)
        span = Span(start, length, step)
        inside = self.layout.function_header_size <= start and span.end <= len(self.data)
        self.require(inside or not length, at, f"the list of {what} lies outside its function")
        self._bytes_left -= span.size
        self.require(self._bytes_left >= 0, at, "a function's lists overlap")
        return span

    def _pooled(self, at: int, what: str, pool: str) -> Span:
        span = self._local(at, self._lists[pool].step, what)
        cause = f"the list of {what} lies outside the {pool}"
        self.require(self._lists[pool].holds(span), at, cause)
        return span

    def _require_of(self, name: str, condition: object, cause: str) -> None:
        self.require(condition, self.layout.locals[name][0], cause)

    def _all(self, kind: str) -> list[Record]:
        return self.records(kind, self._lists[f"{kind}s"])

    def _check_arrangement(self) -> None:
        lists = self._lists
        for first, second in _NEIGHBOURS:
            end = round_up(lists[first].end, 8) if second == "attribute pool" else lists[first].end
            touch = end == lists[second].start or not (lists[first].length and lists[second].length)
            self._require_of(second, touch, f"the {second} do not follow the {first}")
        for first, second in _SAME_LENGTH:
            agree = lists[first].length == lists[second].length
            self._require_of(first, agree, f"the {first} and the {second} differ in number")
        name = lists["name"]
        is_last = name.length and round_up(name.end, 8) == len(self.data)
        ends = is_last and self.data[name.end - 1] == 0
        self._require_of("name", ends, "a function does not end with its name")

    def _operand(self, record: Record) -> model.Operand:
        tensor = record.index("tensor", len(self._tensors), "a tensor index")
        n_raws = self._lists["raw tensors"].length
        raw = self.index(self._tensors[tensor], n_raws, record.start, "a raw tensor index")
        return model.Operand(tensor, raw)

    def _operands(self, at: int) -> list[Record]:
        return self.records("operand", self._pooled(at, "operands", "operand pool"))

    def _positions(self, operand: Record) -> model.OperandPositions:
        count = self._lists["operand pool"].step // 4 - 1
        return model.OperandPositions(*operand.several("positions", count))

    def _op_indices(self, at: int, what: str) -> list[int]:
        count = self._lists["operations"].length
        indices = self.numbers("i", self._local(at, 4, what))
        return [self.index(op, count, at, "an operation index") for op in indices]

    def _raw_tensor(self, raw: Record, location: Record) -> model.RawTensor:
        types = self.layout.data_types
        shape = list(map(sym_of, raw.several("shape", raw.rank())))
        role = raw.index("role", len(_KINDS), "a raw tensor's role")
        kind = location.index("kind", len(_KINDS), "a location's kind")
        return model.RawTensor(
            shape=[size if isinstance(size, int) else None for size in shape],
            dtype=types[raw.index("dtype", len(types), "a data type")],
            mem=raw["mem"],
            offset=raw["offset"],
            link=raw["link"],
            role=(_KINDS[role], raw["role_index"]) if role else None,
            location=(_KINDS[kind], location["number"]),
            symbolic_shape=shape,
        )

    def _read_operations(self, n_leaves: int) -> None:
        pool, used = self._lists["attribute pool"], 0
        records = zip(self._all("operation"), self._all("callee"), self._starts, strict=True)
        for op, callee, start in records:
            own = self._pooled(op.at("attributes"), "attributes", "attribute pool")
            in_order = own.length and own.start == pool.start + 8 * used and start == used
            cause = "an operation's attributes do not follow those before it"
            op.require(in_order, "attributes", cause)
            groups = self._local(op.at("successor_groups"), 4, "successor groups")
            inputs, outputs = self._operands(op.at("inputs")), self._operands(op.at("outputs"))
            operation = model.Operation(
                inputs=list(map(self._operand, inputs)),
                outputs=list(map(self._operand, outputs)),
                positions=list(map(self._positions, inputs + outputs)),
                attributes=list(map(sym_of, self.numbers("Q", own))),
                pred_count=op["pred_count"],
                successors=self._op_indices(op.at("successors"), "successors"),
                out_succ_index=self.numbers("i", groups),
                stitch_index=op["stitch_index"],
                leaf=callee.index("leaf", n_leaves, "a leaf index"),
                opmagic=op["opmagic"],
            )
            self._operations.append(operation)
            used += own.length
        cause = "the operations do not fill the attribute pool"
        self._require_of("attribute pool", used == pool.length, cause)

    def _use(self, record: Record, rank: int, is_incast: bool) -> model.Use:
        op = record.index("op", len(self._operations), "a use's operation")
        index = record["offset_index"]
        follows = record.get("shape_index", index + rank) == index + rank
        self.require(follows, record.start, "a use's shape does not follow its offset")
        pooled = DIALECTS[self.layout.release].pooled_attributes
        first = index - self._starts[op] if pooled else index
        region = self._operations[op].attributes[first : first + 2 * rank]
        inside = not rank or (first >= 0 and len(region) == 2 * rank)
        self.require(inside, record.start, "a use's region is outside its operation's attributes")
        use = model.Use(op, index, index + rank, region[:rank], region[rank:], is_incast)
        use.operand_index = record.get("operand_index")
        if "access" in record:
            access = record.index("access", 3, "a use's access type")
            use.is_read = is_incast or access == _READ
            use.is_atomic = not is_incast and access == _ATOMIC_WRITE
        if pooled and rank:
            stray = self._lists["attribute pool"].start + 8 * (self._starts[op] + index)
            printed = self._stray_syms(stray, 2 * rank)
            use.printed_offset = None if printed[:rank] == use.offset else printed[:rank]
            use.printed_shape = None if printed[rank:] == use.shape else printed[rank:]
        return use

    def _cast_fields(self, cast: Record, n_slots: int) -> dict[str, Any]:
        rank, is_incast = cast.rank(), cast.kind == "incast"
        slots = self.numbers("i", self._pooled(cast.at("slots"), "slots", "slot pool"))
        fields: dict[str, Any] = {
            "tensor": self._operand(cast),
            "slots": [self.index(slot, n_slots, cast.at("slots"), "a slot") for slot in slots],
            "desc": cast.desc(),
            "all_ops": self._op_indices(cast.at("all_ops"), "operations"),
        }
        for name in filter(cast.__contains__, ("uses", "full_cover_uses")):
            if is_incast or name == "uses":
                span = self._pooled(cast.at(name), "uses", "use pool")
            else:
                span = self._local(cast.at(name), self._lists["use pool"].step, "uses")
            fields[name] = [self._use(use, rank, is_incast) for use in self.records("use", span)]
        if "static_table" in cast:
            table = self._local(cast.at("static_table"), 4, "static table entries")
            fields["static_table_size"] = table.length
        return fields

    def _outcast(self, cast: Record, n_slots: int) -> model.Outcast:
        table = self._local(cast.at("full_update_table"), 4, "full-update entries")
        what = "one more than a hub's index"
        self.index(cast["hub"] + 1, len(self._operations) + 1, cast.at("hub"), what)
        return model.Outcast(
            **self._cast_fields(cast, n_slots),
            full_update_table_size=table.length,
            hub_op=cast["hub"],
            full_update_table=FlatTable(self.data[table.start : table.end], full_cover=True),
        )

    def read(self, index: int, n_slots: int, n_leaves: int) -> model.Function:
        header, lists = self._header, self._lists
        header.require(header["index"] == index, "index", f"function {index} has another index")
        self._read_operations(n_leaves)
        name = self.data[lists["name"].start : lists["name"].end].partition(b"\0")[0]
        incasts = [self._cast_fields(cast, n_slots) for cast in self._all("incast")]
        function = model.Function(
            name.decode(errors="surrogateescape"),
            raw_tensors=list(map(self._raw_tensor, self._all("raw tensor"), self._all("location"))),
            incasts=[model.Incast(**fields) for fields in incasts],
            outcasts=[self._outcast(cast, n_slots) for cast in self._all("outcast")],
            assemble_slots=self.numbers("i", lists["assemble_slots"]),
            operations=self._operations,
        )
        for field in ("hash", "mem", "mem_out", *FUNCTION_COUNTS):
            setattr(function, field, header[field])
        for listing in DIALECTS[self.layout.release].cast_lists:
            pairs = [self.unpack("ii", at) for at in lists[listing.field].positions]
            setattr(function, listing.field, pairs)
        return function
