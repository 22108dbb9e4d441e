"""Tells from a launch's records what its log can have, and says how to get more."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

#: For the kinds of launch that log no accesses.
ADVICE = {
    "stock": (
        "a stock device build logs task graphs and operands, but no tables or executions. For "
        "those, give the host's log (pypto-simulation-*.log), or build PyPTO with "
        "ENABLE_COMPILE_VERBOSE_LOG 1"
    ),
    "cached": (
        "the control-flow cache served it, so nothing was stitched. Its tables and operands are in "
        "the host's log (pypto-simulation-*.log) of the launch that built the cache"
    ),
    "quiet": "no debug records, so the log level was too high. Set ASCEND_GLOBAL_LOG_LEVEL=0",
}


def launch_kind(logged: Mapping[str, Any]) -> str:
    """What the log has of a launch: "verbose" for all records, "stock" for those of a stock device
    build, "cached" if nothing was stitched, "quiet" if the log level hid it, or "unknown"."""
    if logged["is_verbose"] and (logged["has_functions"] or logged["cached_tasks"] <= 0):
        return "verbose"
    if logged["has_functions"]:
        return "stock"
    if logged["cached_tasks"] > 0:
        return "cached"
    is_quiet = logged["cached_tasks"] == 0 and not logged["has_debug_records"]
    return "quiet" if is_quiet and logged["ended"] else "unknown"
