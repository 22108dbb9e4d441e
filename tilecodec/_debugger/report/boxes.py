"""The two boxes of an overlap on their tensor, as SVG."""

from __future__ import annotations

from tilecodec._debugger.verdict.entries import Box, Overlap, box_text

_WIDTH, _HEIGHT, _MARGIN, _LABEL = 260, 120, 8, 18
_SMALLEST = 4  # so that a box of a few rows in a large cache still shows


def _drawn_axes(shape: tuple[int, ...], boxes: list[Box]) -> list[int]:
    """Two of them, rather those on which a box is not the whole extent."""

    def interest(axis: int) -> tuple[bool, bool, int]:
        return any(box[axis] != (0, shape[axis]) for box in boxes), shape[axis] > 1, axis

    return sorted(sorted(range(len(shape)), key=interest)[-2:])


def _group(span: tuple[int, int], extent: int, length: int) -> tuple[float, float]:
    start, end = (min(max(at, 0), extent) * length / extent for at in span)
    size = max(end - start, _SMALLEST)
    return round(min(start, length - size), 1), round(size, 1)


def _panel(shape: tuple[int, ...], boxes: dict[str, Box]) -> str:
    axes = _drawn_axes(shape, list(boxes.values()))
    shapes = [f'<rect class="tensor" width="{_WIDTH}" height="{_HEIGHT}"/>']
    for kind, box in boxes.items():
        x, width = _group(box[axes[-1]], shape[axes[-1]], _WIDTH)
        y, height = 0.0, float(_HEIGHT)
        if len(axes) > 1:
            y, height = _group(box[axes[0]], shape[axes[0]], _HEIGHT)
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


def draw_boxes(overlap: Overlap) -> str:
    first, second = overlap.first_side, overlap.second_side
    boxes = {"first": first.box, "second": second.box, "shared": overlap.shared}
    if overlap.depends_on_indices:
        del boxes["shared"]
    legend = "".join(f'<span class="swatch {kind}"></span>{kind}' for kind in boxes)
    is_alike = overlap.is_one_view or (overlap.depends_on_indices and first.shape == second.shape)
    other_view = "" if is_alike else _panel(second.shape, {"second": boxes.pop("second")})
    panels = _panel(first.shape, boxes) + other_view
    views = "" if is_alike else "Two views of the same memory."
    return f"<figure>{panels}<figcaption>{views}{legend}</figcaption></figure>"
