"""The stitched graph around a race, as SVG."""

from __future__ import annotations

import os
import re
from html import escape

import numpy as np

from tilecodec._debugger.evidence.task_view import TaskView, node_of
from tilecodec._debugger.verdict.entries import Race
from tilecodec._run.group import LaunchGroup
from tilecodec._text import as_html, visible
from tilecodec._trace import keys

_MAX_NODES, _HOPS = 16, 2
_COLUMN, _ROW, _WIDTH, _HEIGHT, _MARGIN = 190, 66, 156, 50, 12
_NAME_LENGTH = 22


def _nearby(view: TaskView, ends: list[int]) -> list[int]:
    """Returns the nodes to draw: the two ends of the race, and the closest ones within a few
    edges."""
    sources, targets = view.graph.sources, view.graph.targets
    nodes = list(ends)
    for _ in range(_HOPS):
        before, after = sources[np.isin(targets, nodes)], targets[np.isin(sources, nodes)]
        new = np.setdiff1d(np.append(before, after), nodes)
        closest = np.argsort(np.minimum(abs(new - ends[0]), abs(new - ends[1])), kind="stable")
        nodes += new[closest[: _MAX_NODES - len(nodes)]].tolist()
    return sorted(nodes)


def _positions(nodes: list[int], edges: list[tuple[int, int]]) -> dict[int, tuple[int, int]]:
    """Returns the place of each node on the page. A node stands to the right of all that it waits
    for."""
    depth = dict.fromkeys(nodes, 0)
    for _ in nodes:
        for source, target in edges:
            depth[target] = min(max(depth[target], depth[source] + 1), len(nodes))
    places, used = {}, dict.fromkeys(depth.values(), 0)
    for node in nodes:
        # Staggered columns keep a long edge from hiding behind the nodes that it passes.
        top = used[depth[node]] * _ROW + depth[node] % 2 * _ROW // 2
        places[node] = _MARGIN + depth[node] * _COLUMN, _MARGIN + top
        used[depth[node]] += 1
    return places


def _arrow(start: tuple[int, int], end: tuple[int, int], kind: str, title: str) -> str:
    forward = end[0] > start[0]
    x1, x2 = start[0] + _WIDTH, end[0] + (0 if forward else _WIDTH)
    y1, y2 = start[1] + _HEIGHT // 2, end[1] + _HEIGHT // 2
    curve = f"M{x1} {y1}C{x1 + 30} {y1} {x2 + (-30 if forward else 30)} {y2} {x2} {y2}"
    marker = "missing" if kind == "missing" else "edge"
    return (
        f'<path class="{kind}" d="{curve}" '
        f'marker-end="url(#{marker}-head)"><title>{as_html(title)}</title></path>'
    )


def _short_name(function: str) -> str:
    """Returns a function's name without the parts that all of a kernel's functions have."""
    return re.sub(r"^.*_loop_idx_|^TENSOR_|_hiddenfunc[0-9]*|_root$", "", function)


def _fitted(text: str) -> str:
    text = visible(text)
    return escape(text if len(text) <= _NAME_LENGTH else f"…{text[1 - _NAME_LENGTH :]}")


def _box(
    view: TaskView, node: int, x: int, y: int, end: tuple[str | None, str | None] | None
) -> str:
    """Returns one node as SVG. For a side of the race, `end` has its source line and its
    iteration."""
    origin = view.origins.of(node, write=True)
    (source, iteration), function = end or (origin.source, origin.iteration), origin.function or ""
    op = str(keys.op_of(node)) + " hub" * view.operation(node).is_hub
    line = os.path.basename(source) if source else _short_name(function)
    title, middle = "; ".join(filter(None, (source, iteration, function))), x + _WIDTH // 2
    return (
        f'<g class="{"end" if end else "node"}"><title>{as_html(title)}</title>'
        f'<rect x="{x}" y="{y}" width="{_WIDTH}" height="{_HEIGHT}" rx="5"/>'
        f'<text x="{middle}" y="{y + 15}">{_fitted(line)}</text>'
        f'<text x="{middle}" y="{y + 29}">{_fitted(iteration or "")}</text>'
        f'<text class="name" x="{middle}" y="{y + 43}">{op}</text></g>'
    )


def draw_neighbourhood(group: LaunchGroup, pair: Race) -> str:
    """Returns the graph around a race as an HTML figure. It is empty for two parallel tasks, which
    have no graph in common."""
    if pair.second_task != pair.task:
        return ""
    view = TaskView(group, pair.launch, pair.task)
    first, second = node_of(pair.first), node_of(pair.second)
    nodes = _nearby(view, [first, second])
    sources, targets = view.graph.sources, view.graph.targets
    inside = np.isin(sources, nodes) & np.isin(targets, nodes)
    edges = sorted({*zip(sources[inside].tolist(), targets[inside].tolist(), strict=True)})
    places = _positions(nodes, [*edges, (first, second)])
    shapes = []
    for source, target in edges:
        edge = view.edge(source, target)
        origin = f"look-up of slot {edge.slot}, cell {edge.cell}"
        title = f"{edge.source} -> {edge.target}: {edge.kind if edge.slot is None else origin}"
        shapes.append(_arrow(places[source], places[target], edge.kind, title))
    shapes.append(_arrow(places[first], places[second], "missing", "no path"))
    ends = {
        first: (pair.first_source, pair.first_side.iteration),
        second: (pair.second_source, pair.second_side.iteration),
    }
    for node, (x, y) in places.items():
        shapes.append(_box(view, node, x, y, ends.get(node)))
    width = max(x for x, _ in places.values()) + _WIDTH + 2 * _MARGIN
    height = max(y for _, y in places.values()) + _HEIGHT + 2 * _MARGIN
    return (
        f'<figure><svg class="graph" role="img" aria-label="The graph around {pair.first} and '
        f'{pair.second}" width="{width}" viewBox="0 0 {width} {height}">'
        f"{''.join(shapes)}</svg><figcaption>Edges within {_HOPS} steps of the example; "
        "thin ones are static. "
        "The dashed arrow is the order that nothing enforces.</figcaption></figure>"
    )
