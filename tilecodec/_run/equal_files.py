"""Parses equal files once. Each rank of a job compiles the same kernels into its own folder."""

from __future__ import annotations

import hashlib
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import Any, TypeVar

from tilecodec._errors import naming
from tilecodec._io.blocks import BLOCK_BYTES
from tilecodec._io.source import Source

T = TypeVar("T")

_MOST_KEPT = 24


class _Slot:
    def __init__(self, _key: Hashable) -> None:
        self.lock = threading.Lock()
        self.content: Any = None


def _digest(source: Source) -> bytes:
    digest = hashlib.sha256()
    with naming(source.name), source.open_raw() as raw:
        while block := raw.read(BLOCK_BYTES):
            digest.update(block)
    return digest.digest()


class EqualFiles:
    """A cache of parsed files, by their content. `sources` are the files that may have an equal.
    Any thread can `read`."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._sizes = Counter(source.size for source in sources)
        self._slot = lru_cache(_MOST_KEPT)(_Slot)

    def read(self, parse: Callable[[Source], T], source: Source) -> T:
        """Returns `parse(source)`, or the result for an equal file. An error is not kept, so that
        it names the file that was asked for."""
        if self._sizes[source.size] < 2 or not source.repeatable:
            return parse(source)
        slot = self._slot((parse, _digest(source)))
        with slot.lock:
            if slot.content is None:
                slot.content = parse(source)
        content: T = slot.content
        return content
