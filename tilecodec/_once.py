"""An attribute that is computed on first use, once, however many threads ask."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

T = TypeVar("T")


class once(Generic[T]):
    """As `functools.cached_property`. Before Python 3.12 that has one lock for all objects of a
    class, so threads take turns, and since then it has none, so each would read a large file."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__
        self._locks: dict[int, threading.Lock] = {}  # by the id of an object that is computing

    @overload
    def __get__(self, instance: None, owner: type) -> once[T]: ...
    @overload
    def __get__(self, instance: object, owner: type) -> T: ...
    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        values = vars(instance)
        with self._locks.setdefault(id(instance), threading.Lock()):
            try:
                if self._name not in values:
                    values[self._name] = self._compute(instance)
            finally:
                self._locks.pop(id(instance), None)
        return values[self._name]
