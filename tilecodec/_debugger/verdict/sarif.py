"""A check's result as SARIF 2.1.0, which a code review shows on the lines that it is about."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from tilecodec._debugger.verdict.baseline import portable
from tilecodec._debugger.verdict.entries import Remark
from tilecodec._debugger.verdict.findings import (
    HAZARDS,
    Finding,
    finding_details,
    finding_title,
    findings_of,
)
from tilecodec._debugger.verdict.result import (
    CheckResult,
    coverage_lines,
    remark_groups,
    remark_line,
    sections,
)
from tilecodec._text import visible
from tilecodec._trace.results import Location
from tilecodec._version import __version__

Json = dict[str, Any]


def _message(*lines: str) -> Json:
    """SARIF takes brackets for links and braces for placeholders."""
    escapes = {ord(mark): f"\\{mark}" for mark in "\\[]"} | {ord("{"): "{{", ord("}"): "}}"}
    return {"text": "\n".join(visible(line).translate(escapes) for line in lines)}


def _locations(source: str | None, otherwise: Location | None) -> list[Json]:
    """The source line, or without one the log's."""
    if not source and not otherwise:
        return []
    file, _, line = (source or str(otherwise)).rpartition(":")
    path = portable(file)
    uri = "file://" * os.path.isabs(path) + quote(path, errors="surrogateescape")
    region = {"startLine": int(line)}
    return [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}]


def _race(finding: Finding, inputs: Sequence[str]) -> Json:
    race, pair = finding.example, next(iter(finding.pairs), None)
    details = finding_details(finding, inputs)
    lines = [f"{own.label}: {own.text}" if own.label else own.text for own in details]
    earlier = _locations(race.first_source, pair.first_at if pair else None)
    return {
        "ruleId": race.hazard,
        "level": "error",
        "message": _message(finding_title(finding), *lines),
        "locations": _locations(race.second_source, pair.second_at if pair else None),
        "relatedLocations": [
            {**own, "id": 0, "message": _message("the earlier operation")} for own in earlier
        ],
        "properties": {"atFault": race.at_fault},
    }


def _fault(remarks: list[Remark]) -> Json:
    first = remarks[0]
    return {
        "ruleId": first.kind,
        "level": "error",
        "message": _message(remark_line(remarks)),
        "locations": _locations(first.source, first.at),
    }


def _rule(name: str) -> Json:
    description = HAZARDS.get(name, name.replace("_", " "))
    return {"id": name, "shortDescription": _message(description)}


def _invocation(result: CheckResult) -> Json:
    worded = sections(result)
    notes = [*worded["Notes"], *coverage_lines(result)]
    notifications = [
        {"level": level, "message": _message(line)}
        for level, lines in (("warning", worded["Unknown"]), ("note", notes))
        for line in lines
    ]
    outcome = {"executionSuccessful": True, "exitCode": result.status}
    return {**outcome, "toolExecutionNotifications": notifications}


def to_sarif(result: CheckResult) -> Json:
    """The result as SARIF 2.1.0, ready for `json.dump`. What is unknown is a notification."""
    results = [_race(finding, result.arguments) for finding in findings_of(result.races)]
    results += map(_fault, remark_groups(result.faults))
    rules = list(map(_rule, dict.fromkeys(own["ruleId"] for own in results)))
    driver = {"name": "tilecodec", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "invocations": [_invocation(result)], "results": results}
    return {"version": "2.1.0", "runs": [run]}
