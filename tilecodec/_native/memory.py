"""What a launch has written of each buffer."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native import binding
from tilecodec._native.analysis import Boxes
from tilecodec._native.binding import call, ffi, lib, new_vec, pointer, vec_items

EFFECTS = {
    name: np.uint8(at) for at, name in enumerate(binding.enum_names("tc_effect", "TC_EFFECT_"))
}
GAP_CAUSES = binding.enum_names("tc_gap_cause", "TC_GAP_")
FROM_ANYWHERE: int = lib.TC_FROM_ANYWHERE
FROM_CALLER: int = lib.TC_FROM_CALLER
NEW_IN_INSTANCE: int = lib.TC_NEW_IN_INSTANCE
GENERATION_BITS: int = lib.TC_GENERATION_BITS
#: That are listed of one read or one argument.
MOST_GAPS: int = lib.TC_MOST_GAPS


class Uses:
    """The columns of `tc_uses` for these operands."""

    def __init__(self, boxes: Boxes, columns: Mapping[str, Array]) -> None:
        self._kept = boxes, binding.column_pointers("tc_uses", columns)
        self.native = boxes.native(ffi.NULL, False), ffi.new("tc_uses *", self._kept[1])


class Memory:
    """As `tc_memory`. Its methods give rows of `tc_gap`."""

    def __init__(self, arguments: Array, *, is_lenient: bool, trusts_incasts: bool) -> None:
        given = pointer(arguments.astype(np.int64)), arguments.size, is_lenient, trusts_incasts
        self._native = binding.owned(lib.tc_memory_new(*given), lib.tc_memory_free)

    def follow(self, uses: Uses, rows: slice) -> Array:
        gaps = new_vec()
        call(lib.tc_memory_follow, self._native, *uses.native, rows.start, rows.stop, gaps)
        return vec_items(gaps, "tc_gap")

    def forget(self) -> None:
        lib.tc_memory_forget(self._native)

    def gaps_in_arguments(self) -> Array:
        gaps = new_vec()
        call(lib.tc_memory_list_arguments, self._native, gaps)
        return vec_items(gaps, "tc_gap")
