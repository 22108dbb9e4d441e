"""A table as a picture, for notebooks."""

from __future__ import annotations

from collections.abc import Callable

from tilecodec._arrays import Array
from tilecodec.tables._desc import TableDesc
from tilecodec.words import type_name

# From the Okabe-Ito palette, which colour-blind readers can tell apart.
COLOURS = {"NW": "#0072b2", "AW": "#e69f00", "RD": "#009e73", "NONE": "#d9dde2", "?": "#cc79a7"}
_MAX_CELLS, _MAX_COLUMNS, _SIDE = 1024, 64, 14


def draw_grid(desc: TableDesc, metas: Array, describe: Callable[[int], str]) -> str:
    from html import escape

    shown = metas[:_MAX_CELLS].tolist()
    columns = min(max(desc.grid[-1], 1), _MAX_COLUMNS) if shown else 1
    squares = "".join(
        f'<rect x="{cell % columns * _SIDE}" y="{cell // columns * _SIDE}" width="{_SIDE - 1}" '
        f'height="{_SIDE - 1}" fill="{COLOURS[type_name(meta & 15)]}">'
        f"<title>{escape(describe(cell)[:300])}</title></rect>"
        for cell, meta in enumerate(shown)
    )
    legend = " ".join(
        f'<span style="color:{colour}">&#9632;</span> {name}' for name, colour in COLOURS.items()
    )
    part = f", first {len(shown):,} of {metas.size:,} cells" if len(shown) < metas.size else ""
    return (
        f"<div><code>{escape(str(desc))}</code>{part}<br>"
        f'<svg width="{columns * _SIDE}" '
        f'height="{-(-len(shown) // columns) * _SIDE}">{squares}</svg>'
        f"<br>{legend}</div>"
    )
