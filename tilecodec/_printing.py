"""Lets a result print as its command would."""

from __future__ import annotations

import importlib
from typing import Any, ClassVar


class Printable:
    #: The module of `_present.answers` that words it.
    _wording: ClassVar[str]

    def _text(self, *, with_notes: bool) -> str:
        # Wording stands on the results, so here it is only named, and loaded on first use.
        answers = importlib.import_module("tilecodec._present.answers")
        text: str = answers.text_of(self, with_notes)
        return text

    def __str__(self) -> str:
        return self._text(with_notes=False)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(self._text(with_notes=True))
