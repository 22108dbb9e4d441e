"""Array types that say what an array has one entry for.

At run time they are plain arrays. mypy refuses one where another is expected, and refuses to
combine two kinds with `&` or `|`. `PerTask(array)` declares what an array is.
"""

# mypy: disable-error-code="override,assignment,misc,no-overload-impl,overload-overlap"
from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Literal, NewType, TypeVar, overload

import numpy as np

from tilecodec._arrays import Array

if TYPE_CHECKING:
    Row = TypeVar("Row")

    class _Per(np.ndarray[Any, np.dtype[Any]], Generic[Row]):
        def __new__(cls, values: Array) -> _Per[Row]: ...
        def __invert__(self) -> _Per[Row]: ...
        @overload
        def __and__(self, other: _Per[Row]) -> _Per[Row]: ...
        @overload
        def __and__(self, other: _Per[Any]) -> None: ...
        @overload
        def __and__(self, other: object) -> _Per[Row]: ...

        __or__ = __iand__ = __ior__ = __and__

    #: In the order of a part's `task_index`.
    PerTask = _Per[Literal["task"]]
    #: In the order of `Operands.columns`.
    PerOperand = _Per[Literal["operand"]]
    #: In the order of `Operands.operations`.
    PerOperation = _Per[Literal["operation"]]
else:
    PerTask = NewType("PerTask", Array)
    PerOperand = NewType("PerOperand", Array)
    PerOperation = NewType("PerOperation", Array)
