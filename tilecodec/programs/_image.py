"""A memory image to the model. Only the header and the lists that the model holds are read."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from itertools import starmap

import numpy as np

from tilecodec._arrays import Array
from tilecodec._errors import Error, naming
from tilecodec.programs import _model as model
from tilecodec.programs._grammar import CODE, DIALECTS, SLOT_LISTS, runs_on
from tilecodec.programs._image_function import FunctionReader
from tilecodec.programs._image_layouts import LAYOUTS, OTHER_REVISIONS, RELEASES, ImageLayout
from tilecodec.programs._image_records import Block, RandomAccess, Record, Span, round_up
from tilecodec.programs._program import Program
from tilecodec.tables._desc import TableDesc
from tilecodec.tables._flat import FlatTable
from tilecodec.tables._table import Table

HEAD_BYTES = 4096
_GUARD_PAGE = 4096
_KNOWN = f"the known releases are {', '.join(RELEASES)}"
_REPEATED = {"slot_state_count": "slots", "outcast_pool_count": "runtime_outcast_pool_size"}


def _starts_chain(head: bytes, vectors_at: int, header_size: int) -> bool:
    return head[vectors_at + 8 : vectors_at + 16] == struct.pack("<Q", header_size)


def candidate_layouts(head: bytes) -> list[ImageLayout]:
    return [each for each in LAYOUTS if _starts_chain(head, each.vectors_at, each.header_size)]


def unknown_layout(head: bytes, base: int = 0) -> Error:
    for (vectors_at, header_size), name in OTHER_REVISIONS.items():
        if _starts_chain(head, vectors_at, header_size):
            cause = f"an image of revision {name}, whose layout is unknown"
            return Error(f"offset {base + vectors_at + 8}: {cause}; {_KNOWN}")
    cause = "not a program's text, a bundle, or an image of a known layout"
    return Error(f"offset {base}: {cause}; {_KNOWN}")


def useful_part(head: bytes) -> tuple[int, int]:
    """Returns how many of an image's first bytes `read_image` can need, and the size that the
    image states. The rest is room for the runtime, and holds zeros."""
    useful = stated = 0
    for layout in candidate_layouts(head):
        block = Block(head.ljust(layout.header_size, b"\0"), 0, layout)
        offset, step = list(layout.chain.values())[-1]
        length, start = block.unpack("QQ", layout.vectors_at + offset)
        # Release 9.2 prints regions from up to twice as far into a function as they are.
        useful = max(useful, 2 * Span(start, length, step).end)
        stated = Record(block, "header")["data_size"] + layout.header_size
    return useful, stated


class _ImageReader:
    def __init__(self, image: RandomAccess, layout: ImageLayout, name: str, address: int) -> None:
        self._image, self._layout = image, layout
        self._name, self._load_address = name, address
        block = Block(image.read(0, layout.header_size, "the header"), image.base, layout)
        self._header = Record(block, "header")
        self._chain = self._read_chain()
        self._check_counts()

    def _read_chain(self) -> dict[str, Span]:
        header, block, size = self._header, self._header.block, self._image.size
        end = self._layout.header_size
        stated = header["data_size"] + end
        cause = f"it states a length of {stated} bytes and has {size}"
        header.require(stated == size, "data_size", cause)
        chain = {}
        for name, (offset, step) in self._layout.chain.items():
            at = self._layout.vectors_at + offset
            length, start = block.unpack("QQ", at)
            cause = f"the list of {name} starts at {start}, not at {end}"
            block.require(start == end, at + 8, cause)
            chain[name] = Span(start, length, step)
            end = chain[name].end
            block.require(end <= size, at, f"the list of {name} ends past the image")
        length, start = header.several("cache", 2)
        is_last = end <= start and start + length == size
        header.require(is_last, "cache", "the cache does not end the image")
        return chain

    def _check_counts(self) -> None:
        header, layout, chain = self._header, self._layout, self._chain
        is_empty = header.several("unused_list", 2) == (0, 0)
        header.require(is_empty, "unused_list", "an unused list is not empty")
        for name, length in (
            ("guard page", _GUARD_PAGE),
            ("updates", header["slots"]),
            ("assemble_slots", header["assemble_slots"]),
            ("AICPU code", chain["leaves"].length),
        ):
            at = layout.vectors_at + layout.chain[name][0]
            cause = f"the list of {name} has {chain[name].length} elements, not {length}"
            header.block.require(chain[name].length == length, at, cause)
        for count, field in _REPEATED.items():
            header.require(header[count] == header[field], count, f"{count} differs from {field}")

    def _block(self, span: Span) -> Block:
        data = self._image.read(span.start, span.size, "a list") if span.length else b""
        return Block(data, self._image.base + span.start, self._layout)

    def _records(self, name: str, kind: str) -> list[Record]:
        span = self._chain[name]
        return self._block(span).records(kind, span._replace(start=0))

    def _inner_list(self, record: Record, field: str, outer: str) -> Span:
        length, start = record.several(field, 2)
        span = Span(start, length, self._chain[outer].step)
        record.require(self._chain[outer].holds(span), field, f"a list lies outside the {outer}")
        return span

    def _symbols(self) -> list[model.Symbol]:
        first = self._chain["name bytes"].start
        # The last name can run on into what follows the names, as far as the guard page.
        names = self._image.read(first, self._chain["guard page"].end - first, "the names")
        symbols: list[model.Symbol] = []
        following, limit = "", len(names)
        for index, record in reversed(list(enumerate(self._records("symbols", "symbol")))):
            record.require(record["index"] == index, "index", f"symbol {index} has another index")
            span = self._inner_list(record, "name", "name bytes")
            start = max(span.start - first, 0)
            record.require(start + span.length <= limit, "name", "two names overlap")
            limit, end = start, names.find(b"\0", start)
            record.require(end >= start + span.length, "name", "a name holds a NUL, or never ends")
            name = names[start : start + span.length].decode(errors="surrogateescape")
            printed = names[start:end].decode(errors="surrogateescape")
            usual = name + following if runs_on(name) else name
            symbols.append(model.Symbol(name, None if printed == usual else printed[len(name) :]))
            following = printed
        return symbols[::-1]

    def _table(self, span: Span, desc: TableDesc) -> Table | FlatTable:
        with naming(self._name):
            words = bytearray(self._block(span).data)
        return FlatTable(words, full_cover=False) if desc.capacity is None else Table(words, desc)

    def _update(self, slot: int, record: Record) -> model.SlotUpdate:
        index, desc = record["slot"], record.desc()
        names_itself = index in (slot, self._layout.unfilled_slot_index)
        record.require(names_itself, "slot", f"the update of slot {slot} names slot {index}")
        table = self._inner_list(record, "table", "slot tables")
        cause = f"the table of slot {slot} has {table.length} words, not {desc.n_words}"
        record.require(table.length in (0, desc.n_words), "table", cause)
        return model.SlotUpdate(
            index if DIALECTS[self._layout.release].has_slot_index else 0,
            desc if desc.rank else None,
            table.length,
            output_stitch=bool(record.get("output_stitch")),
            stitch_mask=record.get("stitch_mask"),
            is_partial=bool(record.get("is_partial")),
            _load_table=partial(self._table, table, desc) if table.length else None,
        )

    def _leaves(self) -> list[model.Leaf]:
        leaves, code_left = [], self._chain["AICPU code words"].length
        codes = self._records("AICPU code", "list")
        for leaf, code in zip(self._records("leaves", "leaf"), codes, strict=True):
            core = leaf["core_type"]
            leaf.require(core in model.CORE_TYPES, "core_type", f"a leaf has core type {core}")
            words = self._inner_list(code, "list", "AICPU code words")
            code_left -= words.length
            code.require(code_left >= 0, "list", "the code of two leaves overlaps")
            about = leaf["hash"], leaf["subgraph"], leaf["wrap_id"]
            leaves.append(model.Leaf(core, *about, self._block(words).data))
        return leaves

    def _stray_words(self, base: int, offsets: Array) -> Array:
        positions = base + offsets
        first, last = int(positions.min()), int(positions.max())
        data = self._image.read(first, last + 8 - first, "a printed region")
        words: Array = np.frombuffer(data, "<u8")[(positions - first) // 8]
        for holder in (self._chain["AICPU code"], self._chain["updates"]):
            # These records end with the offset of a list, which loading turns into an address.
            ends = positions + 8 - holder.start
            is_relocated = (ends > 0) & (ends <= holder.size) & (ends % holder.step == 0)
            words[is_relocated & (words != 0)] += np.uint64(self._load_address)
        return words

    def _functions(self) -> list[model.Function]:
        functions, whole = [], self._chain["function bytes"]
        end = whole.start
        for index, record in enumerate(self._records("functions", "list")):
            blob = self._inner_list(record, "list", "function bytes")
            cause = f"function {index} does not follow the one before"
            record.require(blob.start == end, "list", cause)
            end, block = blob.end, self._block(blob)
            stray_words = partial(self._stray_words, blob.start)
            reader = FunctionReader(block.data, block.base, self._layout, stray_words)
            functions.append(
                reader.read(index, self._header["slots"], self._chain["leaves"].length)
            )
        cause = "the functions do not fill their bytes"
        self._header.block.require(end == whole.end, self._chain["functions"].start, cause)
        return functions

    def _indices(self, field: str, count: int) -> Iterator[int | None]:
        for record in self._records(field, "index"):
            is_absent = field == "inplace_slots" and record["value"] == model.NO_SLOT
            yield None if is_absent else record.index("value", count, f"an entry of {field}")

    def _info(self) -> model.ImageInfo:
        header = self._header
        values = {field.name: header.get(field.name) for field in fields(model.ImageInfo)}
        values["parallelism"] = header.get("parallelism", 1)
        values["n_outcasts"] += header.get("more_outcasts")
        values["spill"] *= header.get("spill_cores", 1)
        values["debug"] = header["debug_first"] + header["debug_second"]
        return model.ImageInfo(**values)

    def read(self) -> Program:
        info, dialect = self._info(), DIALECTS[self._layout.release]
        outcasts = max(info.static_outcast, info.dynamic_outcast) * info.n_outcasts
        tensors = round_up(info.inner + info.exclusive + outcasts, 32768)
        program = Program(
            dialect=dialect.name,
            tensor_mem_budget=tensors * info.parallelism % 2**64,
            metadata_mem_budget=(info.general + info.dynamic_tables + info.stitch_pool) % 2**64,
            device_sch_mode=self._header["config"] >> 4 & 0xFF,
            symbols=self._symbols(),
            slot_updates=list(starmap(self._update, enumerate(self._records("updates", "update")))),
            functions=self._functions(),
            leaves=self._leaves(),
            image=info,
        )
        for field in (*dialect.release_settings, "stitch_function_size", "expr_count"):
            setattr(program, field, self._header[field])
        for field in CODE:
            setattr(program, field, self._block(self._chain[field]).data)
            program.code_addresses[field] = self._load_address + self._chain[field].start
        for field in (*(listing.field for listing in SLOT_LISTS), "scalar_symbols"):
            count = len(program.symbols if field == "scalar_symbols" else program.slot_updates)
            setattr(program, field, list(self._indices(field, count)))
        return program


def read_image(image: RandomAccess, name: str, load_address: int) -> Program:
    head = image.read(0, min(image.size, HEAD_BYTES), "the header")
    programs, failure = [], unknown_layout(head, image.base)
    for layout in candidate_layouts(head):
        try:
            programs.append(_ImageReader(image, layout, name, load_address).read())
        except Error as error:
            cause = f"It is a damaged image of release {layout.release}, or has an unknown layout"
            failure = Error(f"{error}. {cause}; {_KNOWN}")
    if len(programs) != 1:
        raise unknown_layout(head, image.base) if programs else failure
    return programs[0]
