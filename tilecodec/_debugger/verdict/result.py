"""The result of a check."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from tilecodec._debugger.verdict.contents import Contents
from tilecodec._debugger.verdict.entries import Overlap, Race, UnorderedPair
from tilecodec._debugger.verdict.wording import check_lines
from tilecodec._trace.results import DetailedAnswer, lazy_fields

ENTRY_LISTS = ("overlaps", "unordered", "unknown", "faults", "notes")


@dataclass(repr=False)
class CheckResult(Contents, DetailedAnswer):
    """All that `check` found. `print` shows it as the command does, and `to_dict` gives its
    JSON."""

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(getattr(self, name))} {name}" for name in ENTRY_LISTS)
        return f"<CheckResult {counts}>"

    def _json_fields(self) -> Iterator[tuple[str, Any]]:
        return lazy_fields(self)

    def _detailed_lines(self, verbose: bool) -> Iterator[str]:
        return check_lines(self, verbose)


def with_races(result: CheckResult, races: Collection[Race]) -> CheckResult:
    overlaps = [race for race in races if isinstance(race, Overlap)]
    unordered = [race for race in races if isinstance(race, UnorderedPair)]
    return replace(result, overlaps=overlaps, unordered=unordered)


def add_result(total: CheckResult, part: CheckResult) -> None:
    for name in ENTRY_LISTS:
        getattr(total, name).extend(getattr(part, name))
    for name, value in vars(part.coverage).items():
        vars(total.coverage)[name] += value
