"""Each command's result in words: a module for each, with the function `lines`."""

from __future__ import annotations

import importlib

from tilecodec._present.text import visible
from tilecodec._printing import Printable


def text_of(result: Printable, with_notes: bool) -> str:
    """A notebook gets the notes too, which a command prints to standard error."""
    lines = list(importlib.import_module(f"{__name__}.{result._wording}").lines(result))
    if with_notes:
        lines += (f"note: {note}" for note in getattr(result, "notes", ()) if isinstance(note, str))
    return "\n".join(map(visible, lines))
