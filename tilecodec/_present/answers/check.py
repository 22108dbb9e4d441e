"""What `check` prints."""

from __future__ import annotations

from collections.abc import Iterator

from tilecodec._analysis.findings import findings_of
from tilecodec._analysis.results import CheckResult
from tilecodec._present import findings, wording
from tilecodec._present.text import paragraph

_INDENT = 11


def lines(result: CheckResult) -> Iterator[str]:
    yield from (wording.verdict(result), "")
    for finding in findings_of(result):
        yield findings.title(finding)
        for label, text, is_code in findings.details(finding, result._arguments):
            if is_code:
                yield f"  {label}".ljust(_INDENT) + text
            else:
                yield from paragraph(text, f"  {label}", _INDENT)
        yield ""
    for title, items in wording.sections(result).items():
        if items:
            yield f"{title}:"
            for item in items:
                yield from paragraph(item, "  -", 4)
            yield ""
    for line in wording.coverage_lines(result):
        yield from paragraph(line)
