"""A check's result as SARIF 2.1.0, which a code review shows on the lines that it is about."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from typing import Any
from urllib.parse import quote

from tilecodec._debugger.verdict.baseline_entries import portable
from tilecodec._debugger.verdict.cards import TEST_LABEL, Card, Style, fault_card, race_card
from tilecodec._debugger.verdict.entries import Remark, Side
from tilecodec._debugger.verdict.findings import Finding, findings_of, remark_groups
from tilecodec._debugger.verdict.kinds import KINDS
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.wording import (
    coverage_lines,
    partly_written_notes,
    remark_line,
    sections,
    style_of,
)
from tilecodec._text import visible
from tilecodec._trace.results import Location
from tilecodec._version import __version__

Json = dict[str, Any]

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def _message(*lines: str) -> Json:
    """Returns a SARIF message with these lines. Brackets and braces are escaped, because SARIF
    takes them for links and placeholders."""
    escapes = {ord(mark): f"\\{mark}" for mark in "\\[]"} | {ord("{"): "{{", ord("}"): "}}"}
    return {"text": "\n".join(visible(line).translate(escapes) for line in lines)}


def _card_message(card: Card) -> Json:
    """Returns a card as a message, without the source lines that a code review shows itself."""
    details = (
        detail for detail in card.details if detail.label == TEST_LABEL or not detail.is_code
    )
    return _message(card.title, *(": ".join(filter(None, detail[:2])) for detail in details))


def _location(place: str | Location) -> Json:
    file, _, line = str(place).rpartition(":")
    path = portable(file)
    uri = "file://" * os.path.isabs(path) + quote(path, errors="surrogateescape")
    region = {"startLine": max(int(line), 1)}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _rule(name: str) -> Json:
    kind = KINDS[name]
    short, full, help = map(_message, (kind.summary, kind.description, kind.help))
    return {"id": name, "shortDescription": short, "fullDescription": full, "help": help}


def _code_of(source: str | None, side: Side | None) -> tuple[str | None, ...]:
    """Returns the file and the text of a line, which stay the same when lines move."""
    file = portable(source.rpartition(":")[0]) if source else None
    return file, (side.text or side.function) if side else None


class _Results:
    """Makes SARIF results. GitHub rejects the whole file if one result has no location, so one
    without a source line gets a line of the log."""

    def __init__(self, result: CheckResult, style: Style) -> None:
        self._files, self._style = result.first_files, style
        self._fingerprints: Counter[str] = Counter()

    def _start_of(self, stream: int) -> Location:
        return Location(self._files[max(stream, 0)] if self._files else "log", 1)

    def _result(self, rule: str, place: str | Location, message: Json, *identity: object) -> Json:
        """Returns one result. Its fingerprint is made from `identity`, and is numbered if several
        have the same."""
        digest = hashlib.sha256(ascii((rule, *identity)).encode()).hexdigest()[:16]
        self._fingerprints[digest] += 1
        fingerprints = {"primaryLocationLineHash": f"{digest}:{self._fingerprints[digest]}"}
        found = {"ruleId": rule, "level": "error", "message": message}
        return {**found, "locations": [_location(place)], "partialFingerprints": fingerprints}

    def of_race(self, finding: Finding) -> Json:
        race, start = finding.example, self._start_of(finding.example.stream)
        first_at, second_at = race.first_side.at, race.second_side.at
        if finding.pairs:
            first_at, second_at = finding.pairs[0].first_at, finding.pairs[0].second_at
        message = _card_message(race_card(finding, self._style))
        first = _code_of(race.first_source, race.first_side)
        second = _code_of(race.second_source, race.second_side)
        place = race.second_source or second_at or start
        found = self._result(race.hazard, place, message, first, second)
        earlier = _location(race.first_source or first_at or start)
        found["relatedLocations"] = [
            {**earlier, "id": 0, "message": _message("the earlier operation")}
        ]
        return {**found, "properties": {"atFault": race.at_fault}}

    def of_remarks(self, remarks: list[Remark]) -> Json:
        first, side = remarks[0], remarks[0].side
        if side:
            message = _card_message(fault_card(remarks, self._style))
        else:
            message = _message(remark_line(remarks, self._style))
        place = first.source or first.at or (side and side.at) or self._start_of(first.stream)
        return self._result(first.kind, place, message, _code_of(first.source, side), first.code)


def _log(results: list[Json], invocation: Json) -> Json:
    rules = list(map(_rule, dict.fromkeys(result["ruleId"] for result in results)))
    driver = {"name": "tilecodec", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "invocations": [invocation], "results": results}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def sarif_of(result: CheckResult | None, status: int, errors: list[str]) -> Json:
    """Returns a whole SARIF log. `errors` say why there is no result, or what else went wrong."""
    results: list[Json] = []
    lines = {"error": errors}
    if result:
        writer = _Results(result, style_of(result, verbose=False))
        results += map(writer.of_race, findings_of(result.races))
        results += map(writer.of_remarks, remark_groups(result.faults))
        results += (
            {**writer.of_remarks(notes), "level": "note"} for notes in partly_written_notes(result)
        )
        worded = sections(result, style_of(result, verbose=True))
        lines |= {"warning": worded["Unknown"], "note": worded["Notes"] + coverage_lines(result)}
    notifications = [
        {"level": level, "message": _message(line)}
        for level, of_level in lines.items()
        for line in of_level
    ]
    outcome = {"executionSuccessful": result is not None, "exitCode": status}
    return _log(results, {**outcome, "toolExecutionNotifications": notifications})


def to_sarif(result: CheckResult) -> Json:
    """Returns the result as SARIF 2.1.0, ready for `json.dump`. What is unknown is a
    notification."""
    return sarif_of(result, result.status, [])
