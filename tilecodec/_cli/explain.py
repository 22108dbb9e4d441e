"""`tilecodec explain`."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from typing import Any

import tilecodec as tc
from tilecodec._cli.options import add_flag, add_json
from tilecodec._cli.output import say, say_json, say_table
from tilecodec._errors import excerpt
from tilecodec._words import DIALECTS, INVALID_COUNT, UNSET, type_name

_TITLES = {"meta": "As a meta word:", "op_id": "As an op id:", "tag": "As a tag:"}


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("word", metavar="WORD", help="hexadecimal; digits alone need 0x or --decimal")
    both = "default: both as meta word and as op id"
    add("--as", dest="kind", choices=("meta", "op-id", "tag"), help=both)
    add("--dialect", choices=DIALECTS, default="9.1", help="the release of an op id (default: 9.1)")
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


def run(options: Namespace) -> int:
    word, kind = _word(options.word, options.decimal), options.kind
    readings: dict[str, dict[str, Any]] = {}
    if kind in (None, "meta"):
        readings["meta"] = tc.unpack_meta(word)._asdict()
    if kind in (None, "op-id"):
        readings["op_id"] = tc.unpack_op_ids(word, options.dialect)._asdict()
    if kind == "tag":
        readings["tag"] = {"tag": word}
    for name, fields in readings.items():
        if not (name == "op_id" and options.dialect == "0.2"):  # whose tag is a plain task number
            fields |= tc.unpack_tags(fields["tag"])._asdict()
    base = "decimal" if options.decimal else "hexadecimal"
    if options.json:
        say_json({"word": f"{word:#x}", "read_as": base, "unset": word == UNSET, **readings})
        return 0
    say(f"{word:#018x}" + " is the unset word, which a fresh table is full of" * (word == UNSET))
    for name, fields in readings.items():
        say(_TITLES[name])
        rows = [(field, str(value), _meaning(field, fields)) for field, value in fields.items()]
        say_table((), rows, "  ")
    return 0
