"""Reads and writes the runtime metadata of PyPTO. Only the names in `__all__` are public."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that a command pays only for what it runs.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    value = globals()[name] = _load(name)
    return value
