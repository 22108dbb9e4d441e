"""The stitched graph around an unordered pair, as SVG."""

from __future__ import annotations

from html import escape

import numpy as np

from tilecodec._analysis.results import UnorderedPair
from tilecodec._analysis.why import TaskView
from tilecodec._text import visible
from tilecodec._trace import keys
from tilecodec._trace.trace import Trace

_MAX_NODES, _HOPS = 16, 2
_COLUMN, _ROW, _WIDTH, _HEIGHT, _MARGIN = 112, 46, 68, 26, 12


def _nearby(view: TaskView, ends: list[int]) -> list[int]:
    sources, targets = view.graph.sources, view.graph.targets
    nodes = list(ends)
    for _ in range(_HOPS):
        adjacent = np.concatenate(
            [sources[np.isin(targets, nodes)], targets[np.isin(sources, nodes)]]
        )
        new = np.setdiff1d(adjacent, nodes)
        closest = np.argsort(np.minimum(abs(new - ends[0]), abs(new - ends[1])), kind="stable")
        nodes += new[closest[: _MAX_NODES - len(nodes)]].tolist()
    return sorted(nodes)


def _positions(nodes: list[int], edges: list[tuple[int, int]]) -> dict[int, tuple[int, int]]:
    """A node stands to the right of all that it waits for."""
    depth = dict.fromkeys(nodes, 0)
    for _ in nodes:
        for source, target in edges:
            depth[target] = min(max(depth[target], depth[source] + 1), len(nodes))
    places, used = {}, dict.fromkeys(depth.values(), 0)
    for node in nodes:
        # Staggered columns keep a long edge from hiding behind the nodes that it passes.
        places[node] = (
            _MARGIN + depth[node] * _COLUMN,
            _MARGIN + used[depth[node]] * _ROW + depth[node] % 2 * _ROW // 2,
        )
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
        f'marker-end="url(#{marker}-head)"><title>{escape(visible(title))}</title></path>'
    )


def draw_neighbourhood(trace: Trace, pair: UnorderedPair) -> str:
    view = TaskView(trace, pair.stream, pair.launch, pair.task)
    ends = [view.node(pair.first), view.node(pair.second)]
    nodes = _nearby(view, ends)
    inside = np.isin(view.graph.sources, nodes) & np.isin(view.graph.targets, nodes)
    edges = sorted(
        set(
            zip(
                view.graph.sources[inside].tolist(),
                view.graph.targets[inside].tolist(),
                strict=True,
            )
        )
    )
    places = _positions(nodes, [*edges, (ends[0], ends[1])])
    shapes = []
    for source, target in edges:
        edge = view.edge(source, target)
        origin = (
            f"look-up of slot {edge.slot}, cell {edge.cell}" if edge.kind == "lookup" else edge.kind
        )
        shapes.append(
            _arrow(
                places[source],
                places[target],
                edge.kind,
                f"{edge.source} -> {edge.target}: {origin}",
            )
        )
    shapes.append(_arrow(places[ends[0]], places[ends[1]], "missing", "no path"))
    for node, (x, y) in places.items():
        function = escape(visible(view.labels.function(node) or ""))
        label = "{}!{}".format(*keys.split_key(node)) + " hub" * bool(view.labels.is_hub(node))
        shapes.append(
            "<g "
            f'class="{"end" if node in ends else "node"}"><title>{function}</title>'
            f'<rect x="{x}" y="{y}" width="{_WIDTH}" height="{_HEIGHT}" rx="5"/><text '
            f'x="{x + _WIDTH // 2}" y="{y + 17}">{label}</text></g>'
        )
    width, height = (
        max(place[axis] for place in places.values()) + size + 2 * _MARGIN
        for axis, size in enumerate((_WIDTH, _HEIGHT))
    )
    return (
        f'<figure><svg class="graph" role="img" aria-label="The graph around {pair.first} and '
        f'{pair.second}" width="{width}" height="{height}">'
        f"{''.join(shapes)}</svg><figcaption>Edges within {_HOPS} steps of the example; "
        "thin ones are static. "
        "The dashed arrow is the order that nothing enforces.</figcaption></figure>"
    )
