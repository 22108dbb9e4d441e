"""Which tasks have lost records, and what can still be judged of them."""

from __future__ import annotations

from tilecodec._arrays import Array
from tilecodec._native.log import REASONS
from tilecodec._run.part import Part
from tilecodec._trace import keys
from tilecodec._trace.loss import LOSS_MEANINGS, gaps_in, wide_gaps_in
from tilecodec._trace.results import location_of


def lost_records(part: Part) -> dict[int, str]:
    """By the index of each task that has lost records, its first loss in words."""
    gaps = gaps_in(part.rows["losses"])
    lost = {index: gap.words for index, gap in part.hidden_gaps.items()}
    for row in keys.first_rows(gaps["task_index"]).tolist():
        meaning = LOSS_MEANINGS[REASONS[gaps["reason"][row]]]
        lost[int(gaps["task_index"][row])] = f"{meaning}; at {location_of(gaps, row)}"
    return dict(sorted(lost.items()))


def has_gaps(part: Part, *, only_wide: bool = False) -> Array:
    """For each task. After a wide gap, rows can be in the wrong task or function."""
    found = part.having((wide_gaps_in if only_wide else gaps_in)(part.rows["losses"]))
    hidden = part.hidden_gaps.items()
    found[[index for index, gap in hidden if not (only_wide and gap.is_local)]] = True
    return found


def can_be_searched(part: Part) -> Array:
    """For each task, whether a pair that is found in it is real."""
    functions = part.rows["functions"]
    # Lost records cannot have taken an edge from dyn_topo.txt, nor from graphs that are whole.
    has_other_record = part.having(part.topo.ops) | ~part.having(
        functions.take(~part.has_whole_graph)
    )
    has_all_edges = ~has_gaps(part) | (has_other_record & ~has_gaps(part, only_wide=True))
    searched: Array = part.having(functions) & part.having(part.rows["tasks"]) & has_all_edges
    return searched


def may_lack_stitches(part: Part) -> Array:
    """For each task, whether a stitched edge can be missing from every source at hand."""
    has_cut_graph = part.having(part.rows["functions"].take(~part.has_whole_graph))
    lacking: Array = part.lacks_edge_records & has_cut_graph & ~part.having(part.topo.ops)
    return lacking
