"""One function's blob in an image."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tilecodec._program.grammar import DIALECTS
from tilecodec._program.image_layouts import FUNCTION_FIELDS, ImageLayout
from tilecodec._program.image_records import Records, Span, round_up, sym_of
from tilecodec._program.model import (
    Function,
    Incast,
    Operand,
    Operation,
    Outcast,
    RawTensor,
    Sym,
    Use,
)
from tilecodec._tables.flat import FlatTable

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


class FunctionReader(Records):
    """`stray_syms` reads words at an offset from the blob's start, even past its end."""

    def __init__(
        self,
        data: bytes,
        base: int,
        layout: ImageLayout,
        stray_syms: Callable[[int, int], list[Sym]],
    ) -> None:
        super().__init__(data, base, layout)
        self._stray_syms = stray_syms
        # Lists do not overlap, apart from their pools. This bounds the work on one that is forged.
        self._bytes_left = 4 * len(data)
        self.require(
            self.number("Q", 64) == layout.function_header_size,
            64,
            "a function's header has another size",
        )
        self._lists = {
            name: self._local(at, step, name) for name, (at, step) in layout.locals.items()
        }
        self._check_arrangement()
        self._tensors = self.numbers("Q", self._lists["tensors"])
        self._attributes = list(map(sym_of, self.numbers("Q", self._lists["attribute pool"])))
        self._starts = self.numbers("i", self._lists["attribute starts"])
        self._operations: list[Operation] = []

    def _local(self, at: int, step: int, what: str, pool: str | None = None) -> Span:
        start, length = self.unpack("QQ", at)
        span = Span(start, length, step)
        inside = self.layout.function_header_size <= start and span.end <= len(self.data)
        self.require(inside or not length, at, f"the list of {what} lies outside its function")
        self.require(
            not pool or self._lists[pool].holds(span),
            at,
            f"the list of {what} lies outside the {pool}",
        )
        self._bytes_left -= span.size
        self.require(self._bytes_left >= 0, at, "a function's lists overlap")
        return span

    def _check_arrangement(self) -> None:
        lists, offsets = self._lists, self.layout.locals
        for first, second in _NEIGHBOURS:
            end = round_up(lists[first].end, 8) if second == "attribute pool" else lists[first].end
            touch = end == lists[second].start or not (lists[first].length and lists[second].length)
            self.require(touch, offsets[second][0], f"the {second} do not follow the {first}")
        for first, second in _SAME_LENGTH:
            self.require(
                lists[first].length == lists[second].length,
                offsets[first][0],
                f"the {first} and the {second} differ in number",
            )
        name = lists["name"]
        ends = (
            name.length and round_up(name.end, 8) == len(self.data) and self.data[name.end - 1] == 0
        )
        self.require(ends, offsets["name"][0], "a function does not end with its name")

    def _operand(self, at: int) -> Operand:
        tensor = self.index(self.number("i", at), len(self._tensors), at, "a tensor index")
        return Operand(
            tensor,
            self.index(
                self._tensors[tensor], self._lists["raw tensors"].length, at, "a raw tensor index"
            ),
        )

    def _op_indices(self, at: int, what: str) -> list[int]:
        count = self._lists["operations"].length
        return [
            self.index(op, count, at, "an operation index")
            for op in self.numbers("i", self._local(at, 4, what))
        ]

    def _raw_tensor(self, at: int, location_at: int) -> RawTensor:
        offset, mem, code = self.unpack("QQ8xI", at)
        types = self.layout.data_types
        shape = list(map(sym_of, self.unpack(f"{self.rank(at + 32)}Q", at + 40)))
        role, position, link = self.unpack("Iii", at + 40 + 8 * self.layout.max_rank)
        kind, number = self.unpack("II", location_at)
        return RawTensor(
            shape=[size if isinstance(size, int) else None for size in shape],
            dtype=types[self.index(code, len(types), at + 24, "a data type")],
            mem=mem,
            offset=offset,
            link=link,
            role=(_KINDS[role], position)
            if self.index(role, 3, at, "a raw tensor's role")
            else None,
            location=(_KINDS[self.index(kind, 3, location_at, "a location's kind")], number),
            symbolic_shape=shape,
        )

    def _read_operations(self, n_leaves: int) -> None:
        pool, callees = self._lists["attribute pool"], self._lists["callees"]
        step, used = self._lists["operand pool"].step, 0
        for at, callee_at, start in zip(
            self._lists["operations"].positions, callees.positions, self._starts, strict=True
        ):
            inputs, outputs = (
                list(
                    map(
                        self._operand,
                        self._local(at + offset, step, "operands", "operand pool").positions,
                    )
                )
                for offset in (0, 16)
            )
            own = self._local(at + 32, 8, "attributes", "attribute pool")
            in_order = own.length and own.start == pool.start + 8 * used and start == used
            self.require(
                in_order, at + 32, "an operation's attributes do not follow those before it"
            )
            stitch_index, pred_count = self.unpack("Ii", at + 48)
            self._operations.append(
                Operation(
                    outputs,
                    inputs,
                    self._attributes[used : used + own.length],
                    pred_count,
                    self._op_indices(at + 56, "successors"),
                    self.numbers("i", self._local(at + 72, 4, "successor groups")),
                    stitch_index,
                    self.index(self.number("i", callee_at), n_leaves, callee_at, "a leaf index"),
                )
            )
            used += own.length
        self.require(
            used == pool.length,
            self.layout.locals["attribute pool"][0],
            "the operations do not fill the attribute pool",
        )

    def _use(self, at: int, rank: int, is_incast: bool) -> Use:
        op = self.index(self.number("i", at), len(self._operations), at, "a use's operation")
        p = self.number("i", at + self.layout.fields["use.offset_index"])
        self.require(
            self.optional("i", at, "use.shape_index") in (None, p + rank),
            at,
            "a use's shape does not follow its offset",
        )
        pooled = DIALECTS[self.layout.release].pooled_attributes
        first = p - self._starts[op] if pooled else p
        region = self._operations[op].attributes[first : first + 2 * rank]
        self.require(
            not rank or (first >= 0 and len(region) == 2 * rank),
            at,
            "a use's region is outside its operation's attributes",
        )
        access = self.optional("i", at, "use.access")
        if access is not None:
            self.index(access, 3, at, "a use's access type")
        use = Use(op, p, p + rank, region[:rank], region[rank:], is_incast or access == _READ)
        use.operand_index = self.optional("i", at, "use.operand_index") or 0
        use.is_atomic = None if access is None else not is_incast and access == _ATOMIC_WRITE
        if pooled and rank:
            printed = self._stray_syms(
                self._lists["attribute pool"].start + 8 * (self._starts[op] + p), 2 * rank
            )
            use.printed_offset = None if printed[:rank] == use.offset else printed[:rank]
            use.printed_shape = None if printed[rank:] == use.shape else printed[rank:]
        return use

    def _cast_fields(self, at: int, kind: str, n_slots: int) -> dict[str, Any]:
        offsets, rank = self.layout.fields, self.rank(at + 24)
        slots = self.numbers("i", self._local(at + 8, 4, "slots", "slot pool"))
        fields: dict[str, Any] = {
            "tensor": self._operand(at),
            "slots": [self.index(slot, n_slots, at + 8, "a slot") for slot in slots],
            "desc": self.desc(at + offsets[f"{kind}.desc"]),
            "all_ops": self._op_indices(at + offsets[f"{kind}.all_ops"], "operations"),
        }
        for name in ("uses", "full_cover_uses"):
            if (offset := offsets.get(f"{kind}.{name}")) is not None:
                pool = None if (kind, name) == ("outcast", "full_cover_uses") else "use pool"
                span = self._local(at + offset, self._lists["use pool"].step, "uses", pool)
                fields[name] = [
                    self._use(position, rank, kind == "incast") for position in span.positions
                ]
        if (offset := offsets.get(f"{kind}.static_table")) is not None:
            fields["static_table_size"] = self._local(at + offset, 4, "static table entries").length
        return fields

    def _outcast(self, at: int, n_slots: int) -> Outcast:
        offsets = self.layout.fields
        table = self._local(at + offsets["outcast.full_update_table"], 4, "full-update entries")
        hub = self.number("i", at + offsets["outcast.hub"])
        self.index(
            hub + 1,
            len(self._operations) + 1,
            at + offsets["outcast.hub"],
            "one more than a hub's index",
        )
        return Outcast(
            **self._cast_fields(at, "outcast", n_slots),
            full_update_table_size=table.length,
            hub_op=hub,
            full_update_table=FlatTable(self.data[table.start : table.end], full_cover=True),
        )

    def read(self, index: int, n_slots: int, n_leaves: int) -> Function:
        self.require(self.number("Q", 8) == index, 8, f"function {index} has another index")
        lists = self._lists
        self._read_operations(n_leaves)
        name = self.data[lists["name"].start : lists["name"].end].partition(b"\0")[0]
        function = Function(
            name.decode(errors="surrogateescape"),
            raw_tensors=list(
                map(self._raw_tensor, lists["raw tensors"].positions, lists["locations"].positions)
            ),
            incasts=[
                Incast(**self._cast_fields(at, "incast", n_slots))
                for at in lists["incasts"].positions
            ],
            outcasts=[self._outcast(at, n_slots) for at in lists["outcasts"].positions],
            assemble_slots=self.numbers("i", lists["assemble_slots"]),
            operations=self._operations,
        )
        for field, at in FUNCTION_FIELDS.items():
            setattr(function, field, self.number("Q", at))
        for listing in DIALECTS[self.layout.release].cast_lists:
            setattr(
                function,
                listing.field,
                [self.unpack("ii", at) for at in lists[listing.field].positions],
            )
        return function
