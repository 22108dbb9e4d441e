"""`tilecodec program`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import tilecodec as tc
from tilecodec._cli.options import add_flag, add_force, add_int, add_json, number
from tilecodec._cli.output import say, say_json, say_table, warn
from tilecodec._present.text import dot_string, plural, visible_lines
from tilecodec._program.model import CORE_TYPES

_WAITS = {1: "write after write", 2: "read after write", 4: "write after read"}
_WORDS = ("hash", "code_addresses")
_ONLY_PRINTED = ("overrun", "printed_offset", "printed_shape", "full_update_table")


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a program's text, image or bundle, or a device's log"
    )
    form = parser.add_mutually_exclusive_group()
    add_flag(form, "--text", "print PyPTO's exact text")
    add_json(form)
    add_flag(form, "--dot", "print the graph of functions and slots for Graphviz")
    add_flag(form, "--entries", "list a bundle's entries and verify their CRCs")
    form.add_argument("--extract", metavar="DIR", help="write a bundle's entries to files")
    add_int(parser, "--function", "KEY", "with --dot: this function's operations")
    add_int(parser, "--launch", "N", "which launch of a log")
    where = "where PyPTO held the image"
    parser.add_argument("--load-address", type=number, default=0, metavar="ADDRESS", help=where)
    add_force(parser)


def _plain(value: Any, hexadecimal: bool = False) -> Any:
    if isinstance(value, (tc.Expr, tc.TableDesc)):
        return str(value)
    if isinstance(value, tc.DataType):
        return value.name
    if isinstance(value, tc.Operand):
        return value._asdict()
    if isinstance(value, tc.Symbol):
        return value.name
    if is_dataclass(value):
        names = (
            item.name
            for item in fields(value)
            if item.name not in _ONLY_PRINTED and not item.name.startswith("_")
        )
        return {name: _plain(getattr(value, name), name in _WORDS) for name in names}
    if isinstance(value, dict):
        return {key: _plain(item, hexadecimal) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, int) and (hexadecimal or value > 2**53):  # beyond what a JSON reader keeps
        return f"{value:#x}"
    return value.hex() if isinstance(value, bytes) else value


def _size(count: int) -> str:
    for unit, step in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= step:
            return f"{count / step:.1f} {unit}"
    return f"{count} B"


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers)) or "-"


def _say_workspace(found: tc.Program) -> None:
    rows = [("tensors", found.tensor_mem_budget, "")]
    if info := found.image:
        each = max(info.static_outcast, info.dynamic_outcast)
        rows[0] = (
            "tensors",
            found.tensor_mem_budget,
            f"the next three, rounded up to 32 KiB, x {info.parallelism} in parallel",
        )
        rows += [
            ("  inner", info.inner, "tensors inside functions"),
            ("  exclusive", info.exclusive, "outcasts that last one task"),
            (
                "  outcasts",
                each * info.n_outcasts,
                f"{info.n_outcasts:,} blocks of {_size(each)} that can outlive a task",
            ),
            ("spill", info.spill, ""),
            ("debug", info.debug, ""),
        ]
    rows.append(("metadata", found.metadata_mem_budget, ""))
    if info:
        rows += [
            ("  general", info.general, ""),
            ("  dynamic tables", info.dynamic_tables, "tables sized at launch"),
            ("  stitch pool", info.stitch_pool, ""),
        ]
    say("", "Workspace, in bytes")
    say_table((), [(name, count, _size(count), why) for name, count, why in rows], "  ")
    depth = found.stitch_max_function_num or found.stitch_function_num_initial
    say(
        "  A task stitches up to "
        f"{plural(depth, 'function')}{' at first' * (found.dialect == '0.2')}; "
        "each needs its mem and mem_out, below."
    )
    if not info:
        say("  The image (program.tifwkbin) has the terms of both budgets.")


def _slot_row(found: tc.Program, slot: int, update: tc.SlotUpdate) -> tuple[object, ...]:
    roles = [
        f"{role} {slots.index(slot)}"
        for role, slots in (("input", found.input_slots), ("output", found.output_slots))
        if slot in slots
    ]
    roles += ["assembled"] * (slot in found.assemble_slots)
    if update.table_words and update.desc:
        table = (
            f"{plural(update.desc.n_cells, 'cell')}, {_size(8 * update.table_words)}: {update.desc}"
        )
    elif (update.stitch_mask and update.is_partial) or (update.desc and not update.desc.n_cells):
        table = "sized at launch" + (f": {update.desc}" if update.desc else "")
    else:
        table = "none embedded"
    waits = ", ".join(text for bit, text in _WAITS.items() if update.stitch_mask & bit)
    return slot, ", ".join(roles) or "-", table, f"orders {waits}" if waits else ""


def _say_summary(found: tc.Program) -> None:
    counts = (
        plural(len(found.functions), "function"),
        plural(len(found.slot_updates), "slot"),
        plural(len(found.leaves), "leaf kernel"),
    )
    say(
        f"PyPTO {found.dialect} program: {', '.join(counts)}"
        + (f", for chip {found.image.chip}" if found.image else "")
    )
    _say_workspace(found)
    say("", "Slots")
    say_table(
        ("slot", "role", "table", ""),
        [_slot_row(found, *item) for item in enumerate(found.slot_updates)],
        "  ",
    )
    say("", "Functions")
    rows = [
        (
            key,
            len(function.operations),
            function.mem,
            function.mem_out,
            _listed(function.slots_read),
            _listed(function.slots_written),
            function.name,
        )
        for key, function in enumerate(found.functions)
    ]
    say_table(("key", "ops", "mem", "mem_out", "reads slots", "writes slots", "name"), rows, "  ")
    say("", "Symbols: " + (", ".join(symbol.name for symbol in found.symbols) or "none"))


def _slot_graph(found: tc.Program) -> Iterator[str]:
    for slot, update in enumerate(found.slot_updates):
        yield (
            f"s{slot} "
            f"[label={dot_string(f'slot {slot}', *([str(update.desc)] if update.desc else []))}]"
        )
    for key, function in enumerate(found.functions):
        yield f"f{key} [shape=box, label={dot_string(f'function {key}', function.name)}]"
        yield from (f'"s{slot}" -> f{key}' for slot in function.slots_read)
        yield from (f'f{key} -> "s{slot}"' for slot in function.slots_written)


def _operation_graph(found: tc.Program, key: int) -> Iterator[str]:
    if not 0 <= key < len(found.functions):
        raise tc.Error(
            f"--function: the program has {plural(len(found.functions), 'function')}, from 0"
        )
    function = found.functions[key]
    yield f"label={dot_string(function.name)}"
    for index, (op, leaf) in enumerate(
        zip(function.operations, found.leaves_of(function), strict=True)
    ):
        core = CORE_TYPES.get(leaf.core_type, "?") if leaf else "?"
        yield (
            f"{index} [shape={'diamond' if leaf and leaf.is_hub else 'box'}, "
            f"label={dot_string(f'!{index}', core)}]"
        )
        yield from (f"{index} -> {successor}" for successor in op.successors)


def _bundle(options: Namespace) -> int:
    bundle = tc.read_bundle(options.file)
    if options.extract:
        warn(
            f"wrote {plural(len(bundle.extract(options.extract, force=options.force)), 'file')} "
            f"to {options.extract}"
        )
        return 0
    intact = [bundle.is_intact(entry) for entry in bundle.entries]
    rows = [
        (e.type, e.name, e.offset, e.size, f"{e.crc:08x} {'ok' if fine else 'WRONG'}")
        for e, fine in zip(bundle.entries, intact, strict=True)
    ]
    say_table(("type", "name", "offset", "bytes", "CRC"), rows)
    return int(not all(intact))


def run(options: Namespace) -> int:
    if options.function is not None and not options.dot:
        raise tc.Error("--function goes with --dot")
    if options.entries or options.extract:
        return _bundle(options)
    found = tc.read_program(options.file, load_address=options.load_address, launch=options.launch)
    if options.text:
        text = found.render()
        sys.stdout.buffer.write(
            (visible_lines(text) if sys.stdout.isatty() else text).encode(errors="surrogateescape")
        )
    elif options.json:
        say_json(_plain(found))
    elif options.dot:
        statements = list(
            _slot_graph(found)
            if options.function is None
            else _operation_graph(found, options.function)
        )
        say("digraph {", "  rankdir=LR", *(f"  {statement}" for statement in statements), "}")
    else:
        _say_summary(found)
    return 0
