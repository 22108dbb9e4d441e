"""`tilecodec table`."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

import tilecodec as tc
from tilecodec._cli.options import add_flag, add_int, add_slot, number
from tilecodec._errors import naming


def cell_range(text: str) -> tuple[int, int | None]:
    start, colon, stop = text.partition(":")
    if not colon:
        return number(start), number(start) + 1
    return number(start or "0"), number(stop) if stop else None


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="raw memory, .npy, gdb's x/gx output, or a table's text")
    origin = parser.add_mutually_exclusive_group().add_argument
    origin("--desc", help="such as '<16,32> x <8,2> memLayout = [4]{1,0,2}'; optional for text")
    origin("--program", metavar="PATH", help="take it from this program or run, for --slot")
    add_slot(parser, "with --program: the table's slot")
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
    from tilecodec._run.logged_program import descriptor_of  # slow to import

    return descriptor_of(options.program, options.slot, options.launch)


def run(options: Namespace) -> int:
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
