"""Files that are mistaken for a run, and what to tell those who give one."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from tilecodec._errors import Error
from tilecodec._io.text import decode_text

_HEAD_BYTES = 4096


class OtherInput(NamedTuple):
    what: str
    advice: str

    def error(self, name: str) -> Error:
        return Error(f"{name}: this is {self.what}. {self.advice}")


def _export(how_to_open: str, what: str = "an export of trace tables") -> OtherInput:
    advice = "tilecodec reads the run that an export was made from. To open an exported table"
    return OtherInput(f"{what}, not a log", f"{advice}, use {how_to_open}")


_EXPORTS = {
    "csv": _export("pandas.read_csv(FILE), or in DuckDB: SELECT * FROM 'FILE'"),
    "jsonl": _export("pandas.read_json(FILE, lines=True), or in DuckDB: SELECT * FROM 'FILE'"),
    "npz": _export("numpy.load(FILE)"),
    "parquet": _export(
        "pandas.read_parquet(FILE), or in DuckDB: SELECT * FROM 'FILE'",
        "a Parquet file, such as an export of trace tables",
    ),
}
_DEPS = OtherInput(
    "a deps.json, as the PyPTO of hw-native-sys writes it",
    "That is another code base than CANN's PyPTO, and tilecodec reads none of its files",
)
#: Every trace table has `stream` and one of these.
_KEY = rb"(launch|snapshot|flat_snapshot|operand|expression_table)\b"
_MARKS = {
    # A spreadsheet may have changed the header, or put a title above it.
    "csv": re.compile(rb'(?im)^(?=.*\bstream\b)(?=.*\b%s)[\w" ]+([,;\t][\w" ]*)+$' % _KEY),
    "jsonl": re.compile(rb'(?s)\A\{\s*"stream":.*?"' + _KEY),
    "npz": re.compile(rb"(?s)\APK\x03\x04.{26}stream\.npy"),
    "parquet": re.compile(rb"\APAR1\x15"),
}
_MANIFEST = re.compile(
    rb'\{\s*"format_version":\s*\d+,\s*"tilecodec":[^,]*,\s*"format":\s*"(csv|jsonl|npz|parquet)"'
)


def other_input(name: str, head: bytes) -> OtherInput | None:
    """Returns what a file is that begins with `head`, if it is one that users mistake for a run."""
    text = decode_text(head[:_HEAD_BYTES], "ignore")
    if manifest := _MANIFEST.match(text):
        return _EXPORTS[manifest[1].decode()]
    for format, mark in _MARKS.items():
        if mark.match(head) or mark.search(text):
            return _EXPORTS[format]
    is_json = text.lstrip().startswith((b"{", b"["))
    return _DEPS if is_json and os.path.basename(name).startswith("deps.json") else None
