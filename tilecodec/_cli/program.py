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
from tilecodec._text import dot_string, plural, visible_lines
from tilecodec.programs._model import CORE_TYPES

_WRITE_AFTER_READ = 4
_WAITS = {1: "write after write", 2: "read after write", _WRITE_AFTER_READ: "write after read"}
_WORDS = ("hash", "code_addresses")
_ONLY_PRINTED = ("overrun", "printed_offset", "printed_shape", "full_update_table")


def add_program(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a program's text, image or bundle, a device's log, or a run's folder",
    )
    form = parser.add_mutually_exclusive_group()
    add_flag(form, "--text", "print PyPTO's exact text")
    add_json(form)
    add_flag(form, "--dot", "print the graph of functions and slots for Graphviz")
    add_flag(form, "--entries", "list the files in a bundle, and verify their checksums")
    form.add_argument("--extract", metavar="DIR", help="write out the files in a bundle")
    add_int(parser, "--function", "KEY", "with --dot: this function's operations")
    add_int(parser, "--launch", "N", "which launch of a log")
    where = "where PyPTO held the image in memory, if --text must match its addresses"
    parser.add_argument("--load-address", type=number, default=0, metavar="ADDRESS", help=where)
    add_force(parser)


def _plain(value: Any, hexadecimal: bool = False) -> Any:
    if isinstance(value, (tc.Expr, tc.TableDesc)):
        return str(value)
    if isinstance(value, tc.DataType):
        return value.name
    if isinstance(value, (tc.Operand, tc.OperandPositions)):
        return value._asdict()
    if isinstance(value, tc.Symbol):
        return value.name
    if is_dataclass(value):
        public = (item.name for item in fields(value) if not item.name.startswith("_"))
        names = (name for name in public if name not in _ONLY_PRINTED)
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
    info = found.image
    terms = (
        f"the next three, rounded up to 32 KiB, x {info.parallelism} in parallel" if info else ""
    )
    rows = [("tensors", found.tensor_mem_budget, terms)]
    if info:
        each = max(info.static_outcast, info.dynamic_outcast)
        blocks = f"{info.n_outcasts:,} blocks of {_size(each)} that can outlive a task"
        rows += [
            ("  inner", info.inner, "tensors inside functions"),
            ("  exclusive", info.exclusive, "outcasts that last one task"),
            ("  outcasts", each * info.n_outcasts, blocks),
            ("spill", info.spill, ""),
            ("debug", info.debug, ""),
        ]
    rows.append(("metadata", found.metadata_mem_budget, ""))
    if info:
        rows += [
            ("  general", info.general, ""),
            ("  dynamic tables", info.dynamic_tables, "cell tables sized at launch"),
            ("  stitch pool", info.stitch_pool, ""),
        ]
    say("", "Workspace, in bytes")
    say_table((), [(name, count, _size(count), why) for name, count, why in rows], "  ")
    depth = found.stitch_max_function_num or found.stitch_function_num_initial
    functions = plural(depth, "function") + " at first" * (found.dialect == "0.2")
    say(f"  A task stitches up to {functions}; each needs its mem and mem_out, below.")
    if not info:
        say("  The image (program.tifwkbin) has the terms of both budgets.")


def _orders(update: tc.SlotUpdate) -> str:
    """The mask can ask for a write to wait for reads that the table has no room to list."""
    waits = [text for bit, text in _WAITS.items() if update.stitch_mask & bit]
    capacity = update.desc.capacity if update.desc and not update.desc.blank else None
    caveat = ""
    if update.stitch_mask & _WRITE_AFTER_READ and not (capacity and capacity[tc.AccessType.RD]):
        waits.pop()
        caveat = (
            "no room for reads" if capacity else "only the image tells if it has room for reads"
        )
    return "; ".join(filter(None, (f"orders {', '.join(waits)}" if waits else "", caveat)))


def _slot_row(found: tc.Program, slot: int, update: tc.SlotUpdate) -> tuple[object, ...]:
    roles = [
        f"{role} {slots.index(slot)}"
        for role, slots in (("input", found.input_slots), ("output", found.output_slots))
        if slot in slots
    ]
    roles += ["assembled"] * (slot in found.assemble_slots)
    if update.table_words and update.desc:
        size = f"{plural(update.desc.n_cells, 'cell')}, {_size(8 * update.table_words)}"
        table = f"{size}: {update.desc}"
    elif (update.stitch_mask and update.is_partial) or (update.desc and not update.desc.n_cells):
        table = "sized at launch" + (f": {update.desc}" if update.desc else "")
    else:
        table = "none embedded"
    return slot, ", ".join(roles) or "-", table, _orders(update)


def _function_row(key: int, function: tc.Function) -> tuple[object, ...]:
    slots = _listed(function.slots_read), _listed(function.slots_written)
    return key, len(function.operations), function.mem, function.mem_out, *slots, function.name


def _say_summary(found: tc.Program) -> None:
    functions = plural(len(found.functions), "function")
    slots = plural(len(found.slot_updates), "slot")
    counts = f"{functions}, {slots}, {plural(len(found.leaves), 'leaf')}"
    chip = f", for chip {found.image.chip}" if found.image else ""
    say(f"PyPTO {found.dialect} program: {counts}{chip}")
    _say_workspace(found)
    say("", "Slots")
    rows = [_slot_row(found, *item) for item in enumerate(found.slot_updates)]
    say_table(("slot", "role", "cell table", ""), rows, "  ")
    say("", "Functions")
    rows = [_function_row(*item) for item in enumerate(found.functions)]
    say_table(("key", "ops", "mem", "mem_out", "reads slots", "writes slots", "name"), rows, "  ")
    say("", "Symbols: " + (", ".join(symbol.name for symbol in found.symbols) or "none"))


def _slot_graph(found: tc.Program) -> Iterator[str]:
    for slot, update in enumerate(found.slot_updates):
        desc = [str(update.desc)] if update.desc else []
        yield f"s{slot} [label={dot_string(f'slot {slot}', *desc)}]"
    for key, function in enumerate(found.functions):
        yield f"f{key} [shape=box, label={dot_string(f'function {key}', function.name)}]"
        yield from (f'"s{slot}" -> f{key}' for slot in function.slots_read)
        yield from (f'f{key} -> "s{slot}"' for slot in function.slots_written)


def _operation_graph(found: tc.Program, key: int) -> Iterator[str]:
    if not 0 <= key < len(found.functions):
        count = plural(len(found.functions), "function")
        raise tc.Error(f"--function: the program has {count}, from 0")
    function = found.functions[key]
    yield f"label={dot_string(function.name)}"
    for index, leaf in enumerate(found.leaves_of(function)):
        core = CORE_TYPES.get(leaf.core_type, "?") if leaf else "?"
        shape = "diamond" if leaf and leaf.is_hub else "box"
        yield f"{index} [shape={shape}, label={dot_string(f'!{index}', core)}]"
        yield from (f"{index} -> {after}" for after in function.operations[index].successors)


def _bundle(options: Namespace) -> int:
    bundle = tc.read_bundle(options.file)
    if options.extract:
        files = bundle.extract(options.extract, force=options.force)
        warn(f"wrote {plural(len(files), 'file')} to {options.extract}")
        return 0
    intact = [bundle.is_intact(entry) for entry in bundle.entries]
    rows = [
        (e.type, e.name, e.offset, e.size, f"{e.crc:08x} {'ok' if fine else 'WRONG'}")
        for e, fine in zip(bundle.entries, intact, strict=True)
    ]
    say_table(("type", "name", "offset", "bytes", "CRC"), rows)
    return int(not all(intact))


def run_program(options: Namespace) -> int:
    if options.function is not None and not options.dot:
        raise tc.Error("--function goes with --dot")
    if options.entries or options.extract:
        return _bundle(options)
    found = tc.read_program(options.file, load_address=options.load_address, launch=options.launch)
    if options.text:
        text = visible_lines(found.render()) if sys.stdout.isatty() else found.render()
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    elif options.json:
        say_json(_plain(found))
    elif options.dot:
        key = options.function
        statements = _slot_graph(found) if key is None else _operation_graph(found, key)
        say("digraph {", "  rankdir=LR", *(f"  {statement}" for statement in statements), "}")
    else:
        _say_summary(found)
    return 0
