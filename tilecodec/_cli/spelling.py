"""Respells the advice in an error for a command line. The library names its own keywords."""

from __future__ import annotations

import re

_KEYWORDS = "desc|force|launch|out|packed|padded|program|cell|scheduler|slot|snapshot|stream|task"
_SPELLINGS = {
    rf"`({_KEYWORDS})=False`": r"--no-\1",
    rf"`({_KEYWORDS})=(True)?`": r"--\1",
    r"`buffer\[([0-9]+):\]`": r"--skip \1",
    r"`threads=1`": "--threads 1",
    r"`write_baseline`": "--write-baseline",
}


def with_flags(message: str) -> str:
    """Turns `launch=` into --launch, `padded=False` into --no-padded, and so on."""
    for pattern, flag in _SPELLINGS.items():
        message = re.sub(pattern, flag, message)
    return message
