"""One function's blob in an image. All of it is checked at once, with each field as an array."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from tilecodec._arrays import Array, starts_of_spans
from tilecodec.programs import _model as model
from tilecodec.programs._deferred import defer
from tilecodec.programs._grammar import DIALECTS, FUNCTION_COUNTS
from tilecodec.programs._image_layouts import ImageLayout
from tilecodec.programs._image_records import Block, Record, Records, Span, Spans, round_up
from tilecodec.programs._operation_arrays import OperationArrays, in_lists, interleaved, syms_of
from tilecodec.tables._flat import FlatTable

#: Reads the words at these offsets from the blob's start, even past its end.
StrayWords = Callable[[Array], Array]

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


class _UseArrays(NamedTuple):
    """Uses of some casts. `region` and `printed` have each one's offset and then its shape."""

    is_incast: bool
    op: Array
    offset_index: Array
    operand_index: Array
    access: Array | None
    first_word: Array
    region: Array
    printed: Array

    def objects(self, rows: range, rank: int) -> list[model.Use]:
        """Returns the uses of one cast."""
        uses = []
        for row in rows:
            words = slice(self.first_word[row], self.first_word[row] + 2 * rank)
            region, printed = syms_of(self.region[words]), syms_of(self.printed[words])
            op, index = int(self.op[row]), int(self.offset_index[row])
            use = model.Use(op, index, index + rank, region[:rank], region[rank:], self.is_incast)
            use.operand_index = int(self.operand_index[row])
            if self.access is not None:
                use.is_read = self.is_incast or int(self.access[row]) == _READ
                use.is_atomic = not self.is_incast and int(self.access[row]) == _ATOMIC_WRITE
            use.printed_offset = None if printed[:rank] == use.offset else printed[:rank]
            use.printed_shape = None if printed[rank:] == use.shape else printed[rank:]
            uses.append(use)
        return uses


class FunctionReader(Block):
    def __init__(self, data: bytes, base: int, layout: ImageLayout, stray: StrayWords) -> None:
        super().__init__(data, base, layout)
        self._stray_words = stray
        # Lists do not overlap, apart from their pools. This bounds the work on one that is forged.
        self._bytes_left = 4 * len(data)
        self._header = Record(self, "function")
        has_its_size = self._header["first_list"] == layout.function_header_size
        self._header.require(has_its_size, "first_list", "a function's header has another size")
        self._lists = {name: self._local(*place, name) for name, place in layout.locals.items()}
        self._check_arrangement()
        self._n_operations = self._lists["operations"].length

    def _local(self, at: int, step: int, what: str) -> Span:
        start, length = self.unpack("QQ", at)
        span = Span(start if length else 0, length, step)
        inside = self.layout.function_header_size <= start and span.end <= len(self.data)
        self.require(inside or not length, at, f"the list of {what} lies outside its function")
        self._bytes_left -= span.size
        self.require(self._bytes_left >= 0, at, "a function's lists overlap")
        return span

    def _lists_of(self, records: Records, field: str, step: int, pool: str = "") -> Spans:
        """Returns the list that each record has in a field. They must lie in the pool, if any."""
        size, first = len(self.data), self.layout.function_header_size
        whole = self._lists[pool] if pool else Span(first, size - first, 1)
        starts, lengths = np.minimum(records.several(field, 2), size + 1).astype(np.int64).T
        is_inside = (whole.start <= starts) & (starts + lengths * step <= whole.end)
        is_inside &= (starts - whole.start) % whole.step == 0
        cause = f"the list of {field.replace('_', ' ')} lies outside the {pool or 'function'}"
        records.require(is_inside | (lengths == 0), field, cause)
        self._bytes_left -= int(lengths.sum()) * step
        if self._bytes_left < 0:
            records.require(lengths == 0, field, "a function's lists overlap")
        return Spans(starts, lengths, step)

    def _pooled(self, records: Records, field: str, pool: str) -> Spans:
        return self._lists_of(records, field, self._lists[pool].step, pool)

    def _require_of(self, name: str, condition: object, cause: str) -> None:
        self.require(condition, self.layout.locals[name][0], cause)

    def _all(self, kind: str) -> Records:
        span = self._lists[f"{kind}s"]
        return Records(self, kind, np.arange(span.start, span.end, span.step))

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

    def _operands(self, records: Records) -> Array:
        """Returns a row of `Operand` for each record."""
        raw_of_tensors = self.array("Q", self._lists["tensors"])
        tensors = records.indices("tensor", raw_of_tensors.size, "a tensor index")
        n_raws = self._lists["raw tensors"].length
        raws = self.indices(raw_of_tensors[tensors], n_raws, records.starts, "a raw tensor index")
        return np.stack([tensors, raws], axis=1)

    def _listed_indices(self, spans: Spans, count: int, what: str) -> Array:
        positions = spans.positions
        return self.indices(self.gathered("i", positions)[:, 0], count, positions, what)

    def _raw_tensors(self) -> list[model.RawTensor]:
        raws, locations, types = (
            self._all("raw tensor"),
            self._all("location"),
            self.layout.data_types,
        )
        ranks = raws.ranks()
        extents = raws.several("shape", self.layout.max_rank)
        columns = (
            raws.indices("dtype", len(types), "a data type"),
            *map(raws.__getitem__, ("mem", "offset", "link", "role_index")),
            raws.indices("role", len(_KINDS), "a raw tensor's role"),
            locations.indices("kind", len(_KINDS), "a location's kind"),
            locations["number"],
        )
        shapes = in_lists(syms_of(extents[np.arange(extents.shape[1]) < ranks[:, None]]), ranks)
        rows = zip(shapes, *(column.tolist() for column in columns), strict=True)
        return [
            model.RawTensor(
                [size if isinstance(size, int) else None for size in shape],
                types[dtype],
                mem,
                offset,
                link,
                role=(_KINDS[role], role_index) if role else None,
                location=(_KINDS[kind], number),
                symbolic_shape=shape,
            )
            for shape, dtype, mem, offset, link, role_index, role, kind, number in rows
        ]

    def _attribute_counts(self, operations: Records) -> Array:
        pool = self._lists["attribute pool"]
        starts, counts, _ = self._pooled(operations, "attributes", "attribute pool")
        before = starts_of_spans(counts)
        in_order = (counts > 0) & (starts == pool.start + 8 * before)
        in_order &= self.array("i", self._lists["attribute starts"]) == before
        cause = "an operation's attributes do not follow those before it"
        operations.require(in_order, "attributes", cause)
        cause = "the operations do not fill the attribute pool"
        self._require_of("attribute pool", counts.sum() == pool.length, cause)
        return counts

    def _operations(self, n_leaves: int) -> OperationArrays:
        records = self._all("operation")
        inputs = self._pooled(records, "inputs", "operand pool")
        outputs = self._pooled(records, "outputs", "operand pool")
        places = interleaved(inputs.positions, outputs.positions, inputs.lengths, outputs.lengths)
        operands = Records(self, "operand", places)
        successors = self._lists_of(records, "successors", 4)
        groups = self._lists_of(records, "successor_groups", 4)
        return OperationArrays(
            n_inputs=inputs.lengths,
            n_outputs=outputs.lengths,
            n_attributes=self._attribute_counts(records),
            n_successors=successors.lengths,
            n_groups=groups.lengths,
            pred_count=records["pred_count"],
            stitch_index=records["stitch_index"],
            leaf=self._all("callee").indices("leaf", n_leaves, "a leaf index"),
            opmagic=records["opmagic"],
            operands=self._operands(operands),
            positions=operands.several("positions", inputs.step // 4 - 1),
            attributes=self.array("Q", self._lists["attribute pool"]),
            successors=self._listed_indices(successors, self._n_operations, "an operation index"),
            groups=self.gathered("i", groups.positions)[:, 0],
        )

    def _uses(
        self, uses: Records, ranks: Array, is_incast: bool, operations: OperationArrays
    ) -> _UseArrays:
        op = uses.indices("op", self._n_operations, "a use's operation")
        index = uses["offset_index"].astype(np.int64)
        if "shape_index" in uses:
            cause = "a use's shape does not follow its offset"
            uses.require(uses["shape_index"] == index + ranks, "op", cause)
        is_pooled = DIALECTS[self.layout.release].pooled_attributes
        starts = starts_of_spans(operations.n_attributes)[op]
        first = index if is_pooled else starts + index
        is_inside = (first >= starts) & (first + 2 * ranks <= starts + operations.n_attributes[op])
        cause = "a use's region is outside its operation's attributes"
        uses.require(is_inside | (ranks == 0), "op", cause)
        region = printed = operations.attributes[Spans(first, 2 * ranks, 1).positions]
        if is_pooled and region.size:  # PyPTO adds the operation's start a second time
            stray = self._lists["attribute pool"].start + 8 * (starts + index)
            printed = self._stray_words(Spans(stray, 2 * ranks, 8).positions)
        operand_index = uses["operand_index"] if "operand_index" in uses else np.zeros_like(op)
        access = uses.indices("access", 3, "a use's access type") if "access" in uses else None
        words = starts_of_spans(2 * ranks), region, printed
        return _UseArrays(is_incast, op, index, operand_index, access, *words)

    def _add_uses(self, casts: list[Any], records: Records, operations: OperationArrays) -> None:
        ranks, is_incast = records.ranks(), records.kind == "incast"
        for field in filter(records.__contains__, ("uses", "full_cover_uses")):
            pool = "use pool" if is_incast or field == "uses" else ""
            spans = self._lists_of(records, field, self._lists["use pool"].step, pool)
            if not spans.lengths.any():
                continue
            listed = Records(self, "use", spans.positions)
            uses = self._uses(listed, np.repeat(ranks, spans.lengths), is_incast, operations)
            columns = (
                starts_of_spans(spans.lengths).tolist(),
                spans.lengths.tolist(),
                ranks.tolist(),
            )
            for cast, start, count, rank in zip(casts, *columns, strict=True):
                defer(cast, field, partial(uses.objects, range(start, start + count), rank))

    def _casts(self, records: Records, n_slots: int, operations: OperationArrays) -> list[Any]:
        slots, ops = (
            self._pooled(records, "slots", "slot pool"),
            self._lists_of(records, "all_ops", 4),
        )
        slot_numbers = self._listed_indices(slots, n_slots, "a slot").tolist()
        op_numbers = self._listed_indices(ops, self._n_operations, "an operation index").tolist()
        casts = [
            (model.Incast if records.kind == "incast" else model.Outcast)(
                tensor, listed_slots, record.desc(), all_ops=all_ops
            )
            for tensor, listed_slots, record, all_ops in zip(
                starmap(model.Operand, self._operands(records).tolist()),
                in_lists(slot_numbers, slots.lengths),
                records,
                in_lists(op_numbers, ops.lengths),
                strict=True,
            )
        ]
        if "static_table" in records:
            sizes = self._lists_of(records, "static_table", 4).lengths.tolist()
            for cast, size in zip(casts, sizes, strict=True):
                cast.static_table_size = size
        self._add_uses(casts, records, operations)
        return casts

    def _outcasts(self, n_slots: int, operations: OperationArrays) -> Iterator[model.Outcast]:
        records = self._all("outcast")
        for cast, record in zip(self._casts(records, n_slots, operations), records, strict=True):
            table = self._local(record.at("full_update_table"), 4, "full-update entries")
            what = "one more than a hub's index"
            self.index(record["hub"] + 1, self._n_operations + 1, record.at("hub"), what)
            cast.hub_op, cast.full_update_table_size = record["hub"], table.length
            cast.full_update_table = FlatTable(self.data[table.start : table.end], full_cover=True)
            yield cast

    def read(self, index: int, n_slots: int, n_leaves: int) -> model.Function:
        header, lists = self._header, self._lists
        header.require(header["index"] == index, "index", f"function {index} has another index")
        operations = self._operations(n_leaves)
        name = self.data[lists["name"].start : lists["name"].end].partition(b"\0")[0]
        function = model.Function(
            name.decode(errors="surrogateescape"),
            raw_tensors=self._raw_tensors(),
            incasts=self._casts(self._all("incast"), n_slots, operations),
            outcasts=list(self._outcasts(n_slots, operations)),
            assemble_slots=self.array("i", lists["assemble_slots"]).tolist(),
        )
        defer(function, "operations", operations)
        for field in ("hash", "mem", "mem_out", *FUNCTION_COUNTS):
            setattr(function, field, header[field])
        for listing in DIALECTS[self.layout.release].cast_lists:
            pairs = [self.unpack("ii", at) for at in lists[listing.field].positions]
            setattr(function, listing.field, pairs)
        return function
