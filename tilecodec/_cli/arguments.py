"""The commands and their options. A handler, "module:function", is imported when run."""

from __future__ import annotations

import argparse
import re
from typing import Any, NoReturn

import tilecodec as tc
from tilecodec._text import visible

_EXIT_STATUS = (
    "exit status: 0 success, 1 findings or differences, 2 usage or input error, "
    "3 check has only unknowns"
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        super().error(visible(message))


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"tilecodec {tc.__version__} ({tc.kernel()} kernel)")
        parser.exit()


def number(text: str) -> int:
    return int(text, 16 if text.lower().startswith("0x") else 10)


def numbers(text: str) -> list[int]:
    return [number(part.strip()) for part in text.split(",")]


def cell_range(text: str) -> tuple[int, int | None]:
    start, colon, stop = text.partition(":")
    if not colon:
        return number(start), number(start) + 1
    return number(start or "0"), number(stop) if stop else None


def shape(text: str) -> tuple[int, int]:
    rows, cols = re.split("[x,]", text)
    return int(rows), int(cols)


def _flag(parser: Any, name: str, help: str) -> None:
    parser.add_argument(name, action="store_true", help=help)


def _json(parser: Any) -> None:
    _flag(parser, "--json", "print JSON")


def _force(parser: argparse.ArgumentParser) -> None:
    _flag(parser, "--force", "replace files that exist")


def _logs(parser: argparse.ArgumentParser, *, side_files: bool = True) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a log, a folder, an archive, or - for standard input",
    )
    parser.add_argument(
        "--threads", type=int, metavar="N", help="threads to scan with (default: all cores)"
    )
    if side_files:
        group = parser.add_argument_group("files to use instead of those beside the logs")
        group.add_argument("--program", metavar="FILE", help="a program's text, image or bundle")
        group.add_argument("--topo", metavar="FILE", help="a dyn_topo.txt")
        group.add_argument("--slot-mapping", metavar="FILE", help="a slot_mapping.csv")


def _scope(parser: argparse.ArgumentParser) -> None:
    for name in ("stream", "launch", "task"):
        parser.add_argument(
            f"--{name}", type=int, metavar="N", help=f"which {name}, where there are several"
        )


def _scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run a task per stream on this Dask scheduler"
    )


def _decode(parser: argparse.ArgumentParser) -> None:
    _logs(parser, side_files=False)
    _json(parser)
    parser.add_argument("--out", metavar="DIR", help="write each table to DIR/<table>.<format>")
    parser.add_argument("--format", choices=("csv", "jsonl", "npz", "parquet"), help="default: csv")
    _force(parser)
    _flag(parser, "--strict", "make any loss an error, except the host's routine cuts")
    for name in ("launch", "task", "slot"):
        parser.add_argument(
            f"--{name}",
            type=numbers,
            action="extend",
            metavar="N[,N]",
            help=f"keep only rows of this {name}",
        )
    parser.add_argument(
        "--table",
        "--tables",
        type=lambda text: text.split(","),
        action="extend",
        metavar="NAME[,NAME]",
        help="write only this table",
    )
    _scheduler(parser)


def _check(parser: argparse.ArgumentParser) -> None:
    _logs(parser)
    _json(parser)
    _scheduler(parser)


def _show(parser: argparse.ArgumentParser) -> None:
    _logs(parser)
    parser.add_argument(
        "--snapshot",
        type=int,
        metavar="K",
        help="its number in its stream; without it, the last that matches",
    )
    _scope(parser)
    parser.add_argument("--slot", type=int, metavar="S", help="which slot, where there are several")
    _json(parser)


def _why(parser: argparse.ArgumentParser) -> None:
    _logs(parser)
    parser.add_argument("first", metavar="A", help="an operation, as 'func!op'")
    parser.add_argument("second", metavar="B", help="another")
    _scope(parser)
    _json(parser)


def _history(parser: argparse.ArgumentParser) -> None:
    _logs(parser)
    parser.add_argument("--slot", type=int, required=True, metavar="S")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--cell", type=int, metavar="C")
    which.add_argument(
        "--element", type=numbers, metavar="I,J", help="an element's coordinate; needs the program"
    )
    _scope(parser)
    _json(parser)


def _diff(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a run (log, folder or archive) or a program")
    parser.add_argument("b", metavar="B", help="another of the same kind")
    _json(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    _logs(parser)
    parser.add_argument(
        "-o", "--out", default="report.html", metavar="FILE", help="default: report.html"
    )
    parser.add_argument(
        "--launch", type=numbers, action="extend", metavar="N[,N]", help="report only this launch"
    )
    _force(parser)


def _table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="raw memory, .npy, gdb's x/gx output, or a table's text"
    )
    parser.add_argument(
        "--desc", help="such as '<16,32> x <8,2> memLayout = [4]{1,0,2}'; optional for text"
    )
    parser.add_argument(
        "--offset",
        type=number,
        default=0,
        metavar="BYTES",
        help="where the table starts in the data",
    )
    parser.add_argument(
        "--cells",
        type=cell_range,
        default=(0, None),
        metavar="A:B",
        help="print cells A up to, not including, B",
    )
    _flag(parser, "--full-cover", "the table has one 32-bit entry per cell")


def _explain(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("word", metavar="WORD", help="hexadecimal, with or without 0x")
    parser.add_argument(
        "--as",
        dest="kind",
        choices=("meta", "op-id", "tag"),
        help="default: both as meta word and as op id",
    )
    parser.add_argument(
        "--dialect",
        choices=("0.2", "9.1", "9.2"),
        default="9.1",
        help="the release of an op id (default: 9.1)",
    )
    _flag(parser, "--decimal", "WORD is decimal, as the ids in dyn_topo.txt are")
    _json(parser)


def _program(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a program's text, image or bundle, or a device's log"
    )
    form = parser.add_mutually_exclusive_group()
    _flag(form, "--text", "print PyPTO's exact text")
    _json(form)
    _flag(form, "--dot", "print the graph of functions and slots for Graphviz")
    _flag(form, "--entries", "list a bundle's entries and verify their CRCs")
    form.add_argument("--extract", metavar="DIR", help="write a bundle's entries to files")
    parser.add_argument(
        "--function", type=int, metavar="KEY", help="with --dot: this function's operations"
    )
    parser.add_argument("--launch", type=int, metavar="N", help="which launch of a log")
    parser.add_argument(
        "--load-address",
        type=number,
        default=0,
        metavar="ADDRESS",
        help="where PyPTO held the image",
    )
    _force(parser)


def _layout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("layout", metavar="LAYOUT", help="ND, DN, Zz, Nz, Zn or Nn")
    parser.add_argument("dtype", metavar="DTYPE", help="such as FP16")
    parser.add_argument("rows", type=int, metavar="ROWS")
    parser.add_argument("cols", type=int, metavar="COLS")
    parser.add_argument("--fractal", type=int, default=512, help="32, 512 (default) or 1024")
    parser.add_argument("--tile-type", default="Vec", help="default: Vec")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--at", type=shape, metavar="R,C", help="print the offset of this element")
    action.add_argument(
        "--offset", type=number, metavar="N", help="print the element at this offset"
    )
    action.add_argument("--unpack", metavar="DUMP", help="convert tile storage to a .npy matrix")
    action.add_argument("--pack", metavar="NPY", help="convert a .npy matrix to tile storage")
    _flag(action, "--full", "draw every offset, however large the tile")
    parser.add_argument("-o", "--out", metavar="FILE", help="where --unpack and --pack write")
    _force(parser)
    _json(parser)


_COMMANDS = (
    ("decode", "logs:decode", _decode, "sum up logs, and write their tables"),
    ("check", "findings:check", _check, "find unordered pairs and table faults"),
    ("show", "logs:show", _show, "print one table of a log, whole"),
    ("why", "questions:why", _why, "show the edges that order two operations"),
    ("history", "questions:history", _history, "list every access to a cell"),
    ("diff", "questions:diff", _diff, "compare two runs or two programs"),
    ("report", "findings:report", _report, "write findings and tables as one HTML page"),
    ("program", "program:program", _program, "sum up, print or draw a device program"),
    ("table", "words:table", _table, "print table memory as PyPTO would"),
    ("explain", "words:explain", _explain, "name the fields of one word"),
    ("layout", "layout:layout", _layout, "describe a tile layout, map offsets, convert dumps"),
)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tilecodec",
        description="Reads PyPTO's trace logs, tables, programs and tiles.",
        epilog=_EXIT_STATUS,
    )
    parser.add_argument(
        "--version", action=_Version, nargs=0, help="print the version and the kernel in use"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, handler, add_options, help in _COMMANDS:
        command = commands.add_parser(
            name, help=help, description=f"{help[0].upper()}{help[1:]}.", epilog=_EXIT_STATUS
        )
        command.set_defaults(handler=handler)
        add_options(command)
    return parser
