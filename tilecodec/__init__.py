"""Decodes the logs of PyPTO's runtime, and checks the runs that they are of.

`read_trace` and `decode` turn a run into trace tables. `check` finds races and faults, and `tasks`,
`op`, `why` and `history` explain them. The codec is in the modules `words`, `tables`, `tiles` and
`programs`, and its names are here too. Modules that start with `_` are private.
"""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that a command pays only for what it runs.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    value = globals()[name] = _load(name)
    return value
