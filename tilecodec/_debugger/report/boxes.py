"""The boxes of a finding on their tensor, as SVG."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tilecodec._debugger.verdict.cards import unwritten_boxes
from tilecodec._debugger.verdict.entries import Box, Overlap, Remark, Side, box_text
from tilecodec._debugger.verdict.kinds import KINDS, OUT_OF_BOUNDS

_WIDTH, _HEIGHT, _MARGIN, _LABEL = 260, 120, 8, 18
_MOST_BOXES = 64
_SMALLEST = 4  # so that a box of a few rows in a large cache still shows


def _drawn_axes(shape: tuple[int, ...], boxes: list[Box]) -> list[int]:
    """Returns the two axes to draw, preferring those on which a box is not the whole extent."""

    def interest(axis: int) -> tuple[bool, bool, int]:
        return any(box[axis] != (0, shape[axis]) for box in boxes), shape[axis] > 1, axis

    return sorted(sorted(range(len(shape)), key=interest)[-2:])


def _stretch(span: tuple[int, int], frame: tuple[int, int], length: int) -> tuple[float, float]:
    """Returns the start and the size on the page of a span, where `frame` takes `length` pixels."""
    low, high = frame
    start, end = ((min(max(at, low), high) - low) * length / max(high - low, 1) for at in span)
    size = max(end - start, _SMALLEST)
    return round(min(start, length - size), 1), round(size, 1)


def _panel(shape: tuple[int, ...], boxes: list[tuple[str, Box]], has_margin: bool = False) -> str:
    """Returns a tensor with these boxes as SVG. With `has_margin`, there is room for boxes that
    leave it."""
    boxes = [(kind, box) for kind, box in boxes if box]
    axes, whole = (
        _drawn_axes(shape, [box for _, box in boxes]),
        tuple((0, extent) for extent in shape),
    )
    shown = [whole, *(box for _, box in boxes if has_margin)]
    frame = [
        (min(min(span) for span in spans), max(max(span) for span in spans))
        for spans in zip(*shown, strict=True)
    ]
    shapes = []
    for kind, box in (("tensor", whole), *boxes):
        x, width = _stretch(box[axes[-1]], frame[axes[-1]], _WIDTH)
        y, height = 0.0, float(_HEIGHT)
        if len(axes) > 1:
            y, height = _stretch(box[axes[0]], frame[axes[0]], _HEIGHT)
        shapes.append(
            f'<rect class="{kind}" x="{x}" y="{y}" width="{width}" height="{height}">'
            f"<title>{kind}: {box_text(box)}</title></rect>"
        )
    label = str(list(shape)) + (f", axes {axes[0]} and {axes[1]}" if len(shape) > 2 else "")
    shapes.append(f'<text y="{_HEIGHT + _LABEL - 3}">{label}</text>')
    size = f'width="{_WIDTH + 2 * _MARGIN}" height="{_HEIGHT + _LABEL + 2 * _MARGIN}"'
    return (
        f'<svg class="boxes" role="img" aria-label="Boxes in a tensor of {label}" {size}>'
        f'<g transform="translate({_MARGIN} {_MARGIN})">{"".join(shapes)}</g></svg>'
    )


def _legend(kinds: Iterable[str]) -> str:
    return "".join(f'<span class="swatch {kind}"></span>{kind}' for kind in dict.fromkeys(kinds))


def draw_overlap(overlap: Overlap) -> str:
    first, second = overlap.first_side, overlap.second_side
    boxes = {"first": first.box, "second": second.box, "shared": overlap.shared}
    if overlap.depends_on_indices:
        del boxes["shared"]
    legend = _legend(boxes)
    is_alike = overlap.is_one_view or (overlap.depends_on_indices and first.shape == second.shape)
    other_view = "" if is_alike else _panel(second.shape, [("second", boxes.pop("second"))])
    panels = _panel(first.shape, list(boxes.items())) + other_view
    views = "" if is_alike else "Two views of the same memory."
    return f"<figure>{panels}<figcaption>{views}{legend}</figcaption></figure>"


def draw_fault(remarks: Sequence[Remark], side: Side) -> str:
    """Returns the figure for some faults, of which the first has this `side`. It is empty if that
    operand's shape is not known."""
    if not side.shape:
        return ""
    boxes = [("access", side.box)]
    if KINDS[remarks[0].kind].has_unwritten_box:
        boxes += (("unwritten", box) for box in unwritten_boxes(remarks)[:_MOST_BOXES])
    panel = _panel(side.shape, boxes, has_margin=remarks[0].kind == OUT_OF_BOUNDS.name)
    return f"<figure>{panel}<figcaption>{_legend(kind for kind, _ in boxes)}</figcaption></figure>"
