"""A memory image to the model. Only the header and the lists that the model holds are read."""

from __future__ import annotations

import struct
from dataclasses import fields
from functools import partial

from tilecodec._errors import Error
from tilecodec._io.random_access import RandomAccess
from tilecodec._io.source import naming
from tilecodec._program.grammar import CODE, DIALECTS, SLOT_LISTS, runs_on
from tilecodec._program.image_function import FunctionReader
from tilecodec._program.image_layouts import LAYOUTS, OTHER_REVISIONS, RELEASES, ImageLayout
from tilecodec._program.image_records import Records, Span, round_up, sym_of
from tilecodec._program.model import (
    CORE_TYPES,
    NO_SLOT,
    Function,
    ImageInfo,
    Leaf,
    SlotUpdate,
    Sym,
    Symbol,
)
from tilecodec._program.program import Program
from tilecodec._tables.desc import TableDesc
from tilecodec._tables.flat import FlatTable
from tilecodec._tables.table import Table

HEAD_BYTES = 4096
_GUARD_PAGE = 4096
_KNOWN = f"the known releases are {', '.join(RELEASES)}"


def _starts_chain(head: bytes, vectors_at: int, header_size: int) -> bool:
    return head[vectors_at + 8 : vectors_at + 16] == struct.pack("<Q", header_size)


def candidate_layouts(head: bytes) -> list[ImageLayout]:
    return [
        layout for layout in LAYOUTS if _starts_chain(head, layout.vectors_at, layout.header_size)
    ]


def unknown_layout(head: bytes, base: int = 0) -> Error:
    for (vectors_at, header_size), name in OTHER_REVISIONS.items():
        if _starts_chain(head, vectors_at, header_size):
            return Error(
                f"offset {base + vectors_at + 8}: an image of revision {name}, "
                f"whose layout is unknown; {_KNOWN}"
            )
    return Error(
        f"offset {base}: not a program's text, a bundle, or an image of a known layout; {_KNOWN}"
    )


class _ImageReader:
    def __init__(
        self, image: RandomAccess, layout: ImageLayout, name: str, load_address: int
    ) -> None:
        self._image, self._layout, self._name, self._load_address = (
            image,
            layout,
            name,
            load_address,
        )
        self._header = Records(image.read(0, layout.header_size, "the header"), image.base, layout)
        self._values = {
            field: self._header.number(code, at) for field, (code, at) in layout.header.items()
        }
        self._chain = self._read_chain()
        self._check_counts()

    def _read_chain(self) -> dict[str, Span]:
        header, layout, size = self._header, self._layout, self._image.size
        end = layout.header_size
        stated = header.number("Q", end - 8) + end
        header.require(
            stated == size, end - 8, f"it states a length of {stated} bytes and has {size}"
        )
        chain = {}
        for name, (offset, step) in layout.chain.items():
            at = layout.vectors_at + offset
            length, start = header.unpack("QQ", at)
            header.require(
                start == end, at + 8, f"the list of {name} starts at {start}, not at {end}"
            )
            chain[name] = Span(start, length, step)
            end = chain[name].end
            header.require(end <= size, at, f"the list of {name} ends past the image")
        at = layout.header_size - 40
        length, start = header.unpack("QQ", at)
        header.require(
            end <= start and start + length == size, at, "the cache does not end the image"
        )
        return chain

    def _check_counts(self) -> None:
        header, layout, chain, values = self._header, self._layout, self._chain, self._values
        at = layout.vectors_at + 120
        header.require(header.unpack("QQ", at) == (0, 0), at, "an unused list is not empty")
        for name, length in (
            ("guard page", _GUARD_PAGE),
            ("updates", values["slots"]),
            ("assemble_slots", values["assemble_slots"]),
            ("AICPU code", chain["leaves"].length),
        ):
            at = layout.vectors_at + layout.chain[name][0]
            header.require(
                chain[name].length == length,
                at,
                f"the list of {name} has {chain[name].length} elements, not {length}",
            )
        for count, field in (
            ("slot_state_count", "slots"),
            ("outcast_pool_count", "runtime_outcast_pool_size"),
        ):
            header.require(
                values[count] == values[field],
                layout.header[count][1],
                f"{count} differs from {field}",
            )

    def _records(self, name: str) -> tuple[Records, range]:
        span = self._chain[name]
        records = Records(
            self._image.read(span.start, span.size, name),
            self._image.base + span.start,
            self._layout,
        )
        return records, range(0, span.size, span.step)

    def _inner_list(self, records: Records, at: int, outer: str) -> Span:
        length, start = records.unpack("QQ", at)
        span = Span(start, length, self._chain[outer].step)
        records.require(self._chain[outer].holds(span), at, f"a list lies outside the {outer}")
        return span

    def _bytes(self, span: Span) -> bytes:
        return self._image.read(span.start, span.size, "a list") if span.length else b""

    def _symbols(self) -> list[Symbol]:
        records, positions = self._records("symbols")
        first = self._chain["name bytes"].start
        # The last name can run on into what follows the names, as far as the guard page.
        names = self._image.read(first, self._chain["guard page"].end - first, "the names")
        symbols: list[Symbol] = []
        following, limit = "", len(names)
        for index, at in reversed(list(enumerate(positions))):
            records.require(
                records.number("Q", at + 16) == index, at + 16, f"symbol {index} has another index"
            )
            span = self._inner_list(records, at, "name bytes")
            start = max(span.start - first, 0)
            records.require(start + span.length <= limit, at, "two names overlap")
            limit, end = start, names.find(b"\0", start)
            records.require(end >= start + span.length, at, "a name holds a NUL, or never ends")
            name, printed = (
                names[start:stop].decode(errors="surrogateescape")
                for stop in (start + span.length, end)
            )
            usual = name + following if runs_on(name) else name
            symbols.append(Symbol(name, None if printed == usual else printed[len(name) :]))
            following = printed
        return symbols[::-1]

    def _table(self, span: Span, desc: TableDesc) -> Table | FlatTable:
        with naming(self._name):
            words = bytearray(self._bytes(span))
        return FlatTable(words, full_cover=False) if desc.capacity is None else Table(words, desc)

    def _updates(self) -> list[SlotUpdate]:
        records, positions = self._records("updates")
        updates = []
        for slot, at in enumerate(positions):
            index, desc = records.number("i", at), records.desc(at + 8)
            records.require(
                index in (slot, self._layout.unfilled_slot_index),
                at,
                f"the update of slot {slot} names slot {index}",
            )
            table = self._inner_list(records, at + positions.step - 16, "slot tables")
            records.require(
                table.length in (0, desc.n_words),
                at,
                f"the table of slot {slot} has {table.length} words, not {desc.n_words}",
            )
            updates.append(
                SlotUpdate(
                    index if DIALECTS[self._layout.release].has_slot_index else 0,
                    desc if desc.rank else None,
                    table.length,
                    output_stitch=bool(records.optional("B", at, "update.output_stitch")),
                    stitch_mask=records.optional("B", at, "update.stitch_mask") or 0,
                    is_partial=bool(records.optional("B", at, "update.is_partial")),
                    _load_table=partial(self._table, table, desc) if table.length else None,
                )
            )
        return updates

    def _leaves(self) -> list[Leaf]:
        (records, positions), (code, code_positions) = (
            self._records("leaves"),
            self._records("AICPU code"),
        )
        leaves, code_left = [], self._chain["AICPU code words"].length
        for at, code_at in zip(positions, code_positions, strict=True):
            core_type, subgraph, leaf_hash, wrap_id = records.unpack("IIQi", at)
            records.require(core_type in CORE_TYPES, at, f"a leaf has core type {core_type}")
            words = self._inner_list(code, code_at, "AICPU code words")
            code_left -= words.length
            code.require(code_left >= 0, code_at, "the code of two leaves overlaps")
            leaves.append(Leaf(core_type, leaf_hash, subgraph, wrap_id, self._bytes(words)))
        return leaves

    def _is_relocated(self, offset: int) -> bool:
        """Whether the word here is the offset of a list that loading turns into an address."""
        spans = self._chain["AICPU code"], self._chain["updates"]
        return any(offset + 8 - span.step in span.positions for span in spans)

    def _stray_syms(self, base: int, offset: int, count: int) -> list[Sym]:
        words = struct.unpack(
            f"<{count}Q", self._image.read(base + offset, 8 * count, "a printed region")
        )
        return [
            sym_of(
                (word + self._load_address) % 2**64
                if word and self._is_relocated(base + offset + 8 * i)
                else word
            )
            for i, word in enumerate(words)
        ]

    def _functions(self) -> list[Function]:
        records, positions = self._records("functions")
        functions, end = [], self._chain["function bytes"].start
        for index, at in enumerate(positions):
            blob = self._inner_list(records, at, "function bytes")
            records.require(
                blob.start == end, at + 8, f"function {index} does not follow the one before"
            )
            end = blob.end
            reader = FunctionReader(
                self._bytes(blob),
                self._image.base + blob.start,
                self._layout,
                partial(self._stray_syms, blob.start),
            )
            functions.append(
                reader.read(index, self._values["slots"], self._chain["leaves"].length)
            )
        records.require(
            end == self._chain["function bytes"].end, 0, "the functions do not fill their bytes"
        )
        return functions

    def _info(self) -> ImageInfo:
        values = {"parallelism": 1, "dynamic_tables": 0, **self._values}
        values["n_outcasts"] += values.get("more_outcasts", 0)
        values["spill"] *= values.get("spill_cores", 1)
        values["debug"] = values["debug_first"] + values["debug_second"]
        return ImageInfo(**{field.name: values[field.name] for field in fields(ImageInfo)})

    def read(self) -> Program:
        info = self._info()
        tensors = (
            info.inner
            + info.exclusive
            + max(info.static_outcast, info.dynamic_outcast) * info.n_outcasts
        )
        program = Program(
            dialect=self._layout.release,
            tensor_mem_budget=round_up(tensors, 32768) * info.parallelism % 2**64,
            metadata_mem_budget=(info.general + info.dynamic_tables + info.stitch_pool) % 2**64,
            device_sch_mode=self._values["config"] >> 4 & 0xFF,
            symbols=self._symbols(),
            slot_updates=self._updates(),
            functions=self._functions(),
            leaves=self._leaves(),
            image=info,
        )
        for field in (
            *DIALECTS[program.dialect].own_settings,
            "stitch_function_size",
            "expr_count",
        ):
            setattr(program, field, self._values[field])
        for field in CODE:
            setattr(program, field, self._bytes(self._chain[field]))
            program.code_addresses[field] = self._load_address + self._chain[field].start
        for field in (*(listing.field for listing in SLOT_LISTS), "scalar_symbols"):
            records, positions = self._records(field)
            count = len(program.symbols if field == "scalar_symbols" else program.slot_updates)
            values = [records.number("Q", at) for at in positions]
            setattr(
                program,
                field,
                [
                    None
                    if field == "inplace_slots" and value == NO_SLOT
                    else records.index(value, count, at, f"an entry of {field}")
                    for value, at in zip(values, positions, strict=True)
                ],
            )
        return program


def read_image(image: RandomAccess, name: str, load_address: int) -> Program:
    head = image.read(0, min(image.size, HEAD_BYTES), "the header")
    programs, failure = [], unknown_layout(head, image.base)
    for layout in candidate_layouts(head):
        try:
            programs.append(_ImageReader(image, layout, name, load_address).read())
        except Error as error:
            failure = Error(
                f"{error}. It is a damaged image of release {layout.release}, "
                f"or has an unknown layout; {_KNOWN}"
            )
    if len(programs) != 1:
        raise unknown_layout(head, image.base) if programs else failure
    return programs[0]
