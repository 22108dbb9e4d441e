"""The commands on words and table memory: `explain` and `table`."""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

import tilecodec as tc
from tilecodec._cli.options import add_flag, add_int, add_json, add_slot, number
from tilecodec._cli.output import say, say_json, say_table
from tilecodec._errors import excerpt, naming
from tilecodec.words import DIALECTS, INVALID_COUNT, UNSET, type_name

_TITLES = {
    "meta": "As a meta word:",
    "op_id": "As an op id:",
    "op_id_0_2": "As an op id of release 0.2:",
    "tag": "As a tag:",
}


def add_explain(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("word", metavar="WORD", help="hexadecimal; digits alone need 0x or --decimal")
    both = "a cell's first word, an entry of its lists, or a tag (default: the first two)"
    add("--as", dest="kind", choices=("meta", "op-id", "tag"), help=both)
    add(
        "--dialect",
        choices=DIALECTS,
        help="PyPTO's release, for an op id (default: 9.x, and 0.2 too where that differs)",
    )
    add_flag(parser, "--decimal", "WORD is decimal, as the ids in dyn_topo.txt are")
    add_json(parser)


def _word(text: str, decimal: bool) -> int:
    form = r"([0-9]{1,20})" if decimal else r"(?:0x)?0*([0-9a-f]{1,16})"
    match = re.fullmatch(form, text.strip().lower().removeprefix("meta=").replace("_", ""))
    if not match:
        base = "decimal" if decimal else "hexadecimal"
        raise tc.Error(f"{excerpt(text)} is not a {base} word of 64 bits")
    if not decimal and match[0].isdecimal() and int(match[1]) > 9 and "meta=" not in text.lower():
        choice = f"write 0x{match[0]}, or add --decimal for an id as in dyn_topo.txt"
        raise tc.Error(f"{excerpt(text)} can be hexadecimal or decimal; {choice}")
    return int(match[1], 10 if decimal else 16)


def _meaning(field: str, fields: dict[str, Any]) -> str:
    value = fields[field]
    if field.endswith("_type"):
        return type_name(value)
    if field == "func":
        return f"printed as {value}!{fields['op']}"
    if field in ("tag", "reserved"):
        return f"{value:#x}"
    return "INVALID" if field == "prev_count" and value == INVALID_COUNT else ""


def run_explain(options: Namespace) -> int:
    word, kind = _word(options.word, options.decimal), options.kind
    readings: dict[str, dict[str, Any]] = {}
    if kind in (None, "meta"):
        readings["meta"] = tc.unpack_meta(word)._asdict()
    if kind in (None, "op-id"):
        readings["op_id"] = tc.unpack_op_ids(word, options.dialect or "9.1")._asdict()
        in_02 = tc.unpack_op_ids(word, "0.2")._asdict()
        if not options.dialect and in_02 != readings["op_id"]:
            readings["op_id_0_2"] = in_02
    if kind == "tag":
        readings["tag"] = {"tag": word}
    for name, fields in readings.items():
        is_of_02 = name == "op_id_0_2" or (name == "op_id" and options.dialect == "0.2")
        if not is_of_02:  # whose tag is a plain task number
            fields |= tc.unpack_tags(fields["tag"])._asdict()
    base = "decimal" if options.decimal else "hexadecimal"
    if options.json:
        say_json({"word": f"{word:#x}", "read_as": base, "unset": word == UNSET, **readings})
        return 0
    say(f"{word:#018x}" + " is the unset word, which a fresh table is full of" * (word == UNSET))
    for name, fields in readings.items():
        has_both = name == "op_id" and "op_id_0_2" in readings
        say("As an op id of releases 9.1 and 9.2:" if has_both else _TITLES[name])
        rows = [(field, str(value), _meaning(field, fields)) for field, value in fields.items()]
        say_table((), rows, "  ")
    return 0


def cell_range(text: str) -> tuple[int, int | None]:
    start, colon, stop = text.partition(":")
    if not colon:
        return number(start), number(start) + 1
    return number(start or "0"), number(stop) if stop else None


def add_table(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="raw memory, .npy, gdb's x/gx output, or a cell table's text")
    origin = parser.add_mutually_exclusive_group().add_argument
    origin(
        "--desc",
        help=(
            "the table's layout as PyPTO prints it, such as '<16,32> x <8,2> memLayout = "
            "[4]{1,0,2}'; optional for a text"
        ),
    )
    origin("--program", metavar="PATH", help="take the layout from this compiled program or run")
    add_slot(parser, "with --program, whose cell table")
    add_int(parser, "--launch", "N", "with --program: which launch of a run")
    start = "where the table starts in the data"
    add("--offset", type=number, default=0, metavar="BYTES", help=start)
    cells = "print cells A up to, not including, B"
    add("--cells", type=cell_range, default="0:", metavar="A:B", help=cells)
    add_flag(parser, "--full-cover", "the table has one 32-bit entry per cell")


def _descriptor(options: Namespace) -> tc.TableDesc | str | None:
    if (options.program is None) != (options.slot is None):
        raise tc.Error("--program and --slot go together")
    if options.program is None:
        desc: str | None = options.desc
        return desc
    return tc.read_table_desc(options.program, options.slot, launch=options.launch)


def run_table(options: Namespace) -> int:
    found = tc.read_table(
        options.file, _descriptor(options), offset=options.offset, full_cover=options.full_cover
    )
    try:
        found.write(sys.stdout.buffer, *options.cells)
    except tc.Error:
        with naming(options.file):
            raise
    if isinstance(found, tc.FlatTable) and sys.stdout.isatty():
        sys.stdout.buffer.write(b"\n")
    return 0
