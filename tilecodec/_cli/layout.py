"""`tilecodec layout`."""

from __future__ import annotations

import re
import shutil
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from itertools import groupby
from typing import Any

import numpy as np

import tilecodec as tc
from tilecodec._arrays import as_int, is_npy, load_npy
from tilecodec._cli.options import add_flag, add_force, add_json, number
from tilecodec._cli.output import say, say_json, say_table, warn
from tilecodec._errors import naming
from tilecodec._io.output import atomic_file
from tilecodec._io.source import source_of
from tilecodec.tiles._hardware import ARCHITECTURES

_MAX_ROWS = 40
_FORMS = {
    "--padded": "whether it is any matrix, stored in whole blocks as in FRACTAL_NZ",
    "--packed": "whether 4-bit values are as on a device: two to a byte, and 64 to a line",
}
_ORDERS = {"Z": "by row", "N": "by column"}


def shape(text: str) -> tuple[int, int]:
    rows, cols = re.split("[x,]", text)
    return int(rows), int(cols)


def add_layout(parser: ArgumentParser) -> None:
    parser.add_argument(
        "layout",
        metavar="LAYOUT",
        help="ND, DN, Zz, Nz, Zn, Nn, FRACTAL_NZ, or one such as FRACTAL_NZ_C0_16",
    )
    parser.add_argument("dtype", metavar="DTYPE", help="such as FP16")
    parser.add_argument("rows", type=int, metavar="ROWS", help="the tile's rows")
    parser.add_argument("cols", type=int, metavar="COLS", help="its columns")
    fractals = (
        "a block's size (default: 1024 for Acc, 32 for FP8E8M0 and the scale tiles, else 512)"
    )
    parser.add_argument("--fractal", type=int, help=fractals)
    parser.add_argument("--tile-type", default="Vec", help="such as Mat or Acc (default: Vec)")
    for option, meaning in _FORMS.items():
        parser.add_argument(option, action=BooleanOptionalAction, help=meaning)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--at", type=shape, metavar="R,C", help="print the offset of this element")
    action.add_argument(
        "--offset", type=number, metavar="N", help="print the element at this offset"
    )
    action.add_argument("--unpack", metavar="DUMP", help="convert raw or .npy storage to a matrix")
    action.add_argument("--pack", metavar="NPY", help="convert a .npy matrix to tile storage")
    add_flag(action, "--full", "draw every offset, however large the tile")
    parser.add_argument(
        "--skip",
        type=number,
        default=0,
        metavar="BYTES",
        help="the size of a header before the input",
    )
    parser.add_argument("-o", "--out", metavar="FILE", help="where --unpack and --pack write")
    add_force(parser)
    add_json(parser)


def _facts(tile: tc.TileLayout) -> dict[str, Any]:
    has_buffer = tile.tile_type is not tc.TileType.Ctrl
    return {
        "layout": tile.layout,
        "dtype": tile.dtype.name,
        "rows": tile.rows,
        "cols": tile.cols,
        "fractal": tile.fractal,
        "tile_type": tile.tile_type.name,
        "buffer": tile.tile_type.buffer,
        "box": list(tile.box),
        "stored_shape": list(tile.stored_shape),
        "bytes": tile.nbytes,
        "is_permutation": tile.is_permutation,
        "fits": [name for name in ARCHITECTURES if has_buffer and tile.fits(name)],
    }


def _sample(count: int, block: int, room: int) -> list[int | None]:
    """The indices to draw; None stands for those left out. Corners of blocks show the most."""
    if count <= room:
        return list(range(count))
    starts = range(0, min(count, block * max(room // 4 - 1, 1)), block) if block > 4 else [0]
    inside = (0, 1, block - 1) if block > 4 else range(max(room - 2, 2))
    corners = {min(start + step, count - 1) for start in starts for step in inside}
    kept = sorted({*corners, count - 1})
    sample: list[int | None] = []
    for _, run in groupby(enumerate(kept), key=lambda item: item[1] - item[0]):
        sample += [*(index for _, index in run), None]
    return sample[:-1]


def _draw(tile: tc.TileLayout, full: bool) -> None:
    height, width = (1, 1) if tile.s_layout is tc.SLayout.NoneBox else tile.box
    digits = max(len(str(tile.offsets(tile.rows - 1, tile.cols - 1))), 2)
    rows = _sample(tile.rows, height, tile.rows if full else _MAX_ROWS // 2)
    room = (shutil.get_terminal_size().columns - 8) // (digits + 2)
    cols = _sample(tile.cols, width, tile.cols if full else room)
    drawn = [col for col in cols if col is not None]
    margin = len(str(tile.rows)) + 1

    def line(label: object, values: list[int]) -> str:
        remaining, text = iter(values), f"{label:>{margin}} |"
        for col in cols:
            if width > 1 and col and col % width == 0:
                text += " |"
            text += " .." if col is None else f" {next(remaining):>{digits}}"
        return text

    header = line("", drawn)
    say("", header)
    for row in rows:
        if row is not None and (row == 0 or (height > 1 and row % height == 0)):
            say("".join("+" if mark == "|" else "-" for mark in header))
        say(f"{':':>{margin}} |" if row is None else line(row, tile.offsets(row, drawn).tolist()))


def _describe(tile: tc.TileLayout, full: bool) -> None:
    facts = _facts(tile)
    if tile.s_layout is tc.SLayout.NoneBox:
        order = "by row" if tile.layout == "ND" else "by column"
    else:
        blocks, elements = _ORDERS[tile.layout[0]], _ORDERS[tile.layout[1].upper()]
        order = f"blocks of {tile.box[0]} x {tile.box[1]} {blocks}, their elements {elements}"
    say(f"{tile.layout} tile of {tile.rows} x {tile.cols} {tile.dtype.name}, {tile.nbytes:,} bytes")
    rows = [
        ("order", order),
        ("tile type", f"{facts['tile_type']}, in {facts['buffer'] or 'no buffer'}"),
        ("fits", ", ".join(facts["fits"]) or "no architecture"),
    ]
    if not tile.is_permutation:
        rows.append(("ragged", "its offsets are not a permutation, so it cannot be packed"))
    if tile.padded:
        rows.append(("padded", "to {} x {}".format(*tile.stored_shape)))
    if tile.packed:
        rows.append(("packed", "two values a byte, the first in the low nibble"))
    elif tile.nbytes < tile.size:
        rows.append(
            ("FP4", "this is the order of pto-isa's CPU reference; --packed gives the chip's")
        )
    say_table((), rows, "  ")
    _draw(tile, full)


def _convert(tile: tc.TileLayout, options: Namespace) -> None:
    if not options.out:
        raise tc.Error("--pack and --unpack need a file to write (--out)")
    source = source_of(options.pack or options.unpack)
    with naming(source.name):
        data = source.read_bytes()
        data = data[as_int(options.skip, "--skip", max(len(data) - 1, 0)) :]
        if options.pack:
            result = tile.pack(load_npy(data))
        else:
            result = tile.unpack(load_npy(data) if is_npy(data) else data)
    with atomic_file(options.out, options.force) as file:
        if options.unpack:  # `np.save` would seek, which a pipe cannot
            header = np.lib.format.header_data_from_array_1_0(result)
            np.lib.format.write_array_header_1_0(file, header)
        file.write(result.reshape(-1).view(np.uint8).data)
    warn(f"wrote {options.out}: {result.dtype} {list(result.shape)}")


def run_layout(options: Namespace) -> int:
    facts = options.layout, options.dtype, options.rows, options.cols, options.fractal
    tile = tc.TileLayout(*facts, options.tile_type, padded=options.padded, packed=options.packed)
    if options.pack or options.unpack:
        _convert(tile, options)
    elif options.skip:
        raise tc.Error("--skip applies to the file of --unpack or --pack")
    elif options.at or options.offset is not None:
        row, col = options.at or tile.coords(options.offset)
        offset = tile.offsets(row, col)
        byte = offset * tile.nbytes // tile.size
        nibble = ("low", "high")[offset % 2] if tile.nbytes < tile.size else None
        if options.json:
            say_json({"row": row, "col": col, "offset": offset, "byte": byte, "nibble": nibble})
        else:
            half = f", {nibble} nibble" if nibble else ""
            say(f"element ({row}, {col}) is at offset {offset}, byte {byte}{half}")
    elif options.json:
        say_json(_facts(tile))
    else:
        _describe(tile, options.full)
    return 0
