"""Lets a reader leave the long lists of a dataclass unbuilt until somebody uses them.

The reader has checked their values already, so building one cannot fail.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

_BUILDERS = "_builders"


class Deferrable:
    """Some of its lists may be built only when they are first read."""

    if not TYPE_CHECKING:  # or else a misspelled attribute would pass for a right one

        def __getattr__(self, name: str) -> Any:
            build = vars(self).get(_BUILDERS, {}).get(name)
            if build is None:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return vars(self).setdefault(name, build())


def defer(owner: Deferrable, field: str, build: Callable[[], object]) -> None:
    """Makes `build` give the value of a field when it is first read. `build` must be picklable."""
    del vars(owner)[field]
    vars(owner).setdefault(_BUILDERS, {})[field] = build


def builder_of(owner: Deferrable, field: str) -> Any:
    """Returns the `build` that was given to `defer`."""
    return vars(owner)[_BUILDERS][field]
