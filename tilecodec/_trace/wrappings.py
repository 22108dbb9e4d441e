"""Refuses a log that is not as PyPTO wrote it, and says how to get it back."""

from __future__ import annotations

import json
import re
import shlex
from contextlib import suppress

from tilecodec._errors import Error

_RECORD = rb"\[[A-Z ]{4,7}\] (?:PYPTO|AICPU)\([0-9]"
_JSON_KEY = re.compile(rb'"(\w{1,40})" ?: ?"$')
_UNESCAPE = "python3 -c 'import {0}, sys; {1}'"
_HTML = _UNESCAPE.format("html", "sys.stdout.writelines(map(html.unescape, sys.stdin))")
_CSV = _UNESCAPE.format("csv", '[print(*row, sep=" ") for row in csv.reader(sys.stdin)]')
_BACKSLASHES = r"""sed 's/\\n/\n/g; s/\\"/"/g'"""


def _wrapping(head: bytes) -> tuple[str, str] | None:
    """Its name, and a filter that removes it."""
    if not (first := re.search(_RECORD + b".*", head)):
        return None
    start = head.rfind(b"\n", 0, first.start()) + 1
    prefix, record, line = head[start : first.start()], first[0].rstrip(), head[start : first.end()]
    if key := _JSON_KEY.search(prefix):
        has_newlines = b'\\n"' in record
        with suppress(ValueError, RecursionError, AttributeError, KeyError, TypeError):
            has_newlines = json.loads(line)[key[1].decode()].endswith("\n")
        return "JSON", f"jq {'-j' if has_newlines else '-r'} .{key[1].decode()}"
    is_quoted = prefix.endswith((b'"', b"'"))
    if re.search(rb"\\n" + _RECORD, line) or (is_quoted and re.search(rb"""\\n["'],?$""", record)):
        return "a string with backslash escapes", _BACKSLASHES
    if re.search(rb'(?:^|[,;\t])"$', prefix):
        return "the quotes of CSV", _CSV
    records = head[start:]
    if b"#012" in records and re.search(_RECORD + rb".*#012", records):
        return "syslog's escapes", "sed 's/#012/\\n/g'"
    if re.search(rb"-&gt;|name\{&(?:quot|#34);|[a-z] &(?:quot|#34);", records):
        return "HTML's escapes", _HTML
    return None


def refuse_wrapped(head: bytes) -> None:
    """`head` is how a log's text starts."""
    if wrapping := _wrapping(head):
        name, command = wrapping
        raise Error(f"the log is wrapped in {name}. Unwrap it with: {command} < FILE > plain.log")


def mixed_ranks(file: str, prefixes: list[bytes]) -> Error:
    first, second = (prefix.decode(errors="replace") for prefix in prefixes)
    cause = (
        f"the lines of several processes are mixed, with prefixes such as {first!r} and {second!r}"
    )
    split = f"grep -aF -e {shlex.quote(first)} FILE > first.log"
    return Error(f"{file}: {cause}. Give each a file of its own, as with: {split}")
