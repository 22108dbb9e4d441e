"""What a launch has written of each buffer."""

from __future__ import annotations

from collections.abc import Mapping

from tilecodec._arrays import Array
from tilecodec._native import binding
from tilecodec._native.analysis import Boxes
from tilecodec._native.binding import call, ffi, lib, new_vec, vec_items

GAP_CAUSES = binding.enum_names("tc_gap_cause", "TC_GAP_")
FROM_ANYWHERE: int = lib.TC_FROM_ANYWHERE
FROM_CALLER: int = lib.TC_FROM_CALLER
NEW_IN_INSTANCE: int = lib.TC_NEW_IN_INSTANCE
GENERATION_BITS: int = lib.TC_GENERATION_BITS
#: That are listed of one read or one argument.
MOST_GAPS: int = lib.TC_MOST_GAPS


class Uses:
    """The columns of `tc_uses` for these operands."""

    def __init__(self, boxes: Boxes, columns: Mapping[str, Array], first_id: int) -> None:
        fields = binding.column_pointers("tc_uses", columns) | {"first_id": first_id}
        self._kept = boxes, fields
        self.native = boxes.native(ffi.NULL, False), ffi.new("tc_uses *", fields)


class Memory:
    """As `tc_memory`. Its methods give rows of `tc_gap`."""

    def __init__(self, *, doubts_incasts: bool) -> None:
        self._native = binding.owned(lib.tc_memory_new(doubts_incasts), lib.tc_memory_free)

    def follow(self, uses: Uses, rows: slice) -> Array:
        gaps = new_vec()
        call(lib.tc_memory_follow, self._native, *uses.native, rows.start, rows.stop, gaps)
        return vec_items(gaps, "tc_gap")

    def doubt(self) -> None:
        lib.tc_memory_doubt(self._native)

    def forget(self) -> None:
        lib.tc_memory_forget(self._native)

    def gaps_in_arguments(self) -> Array:
        gaps = new_vec()
        call(lib.tc_memory_list_arguments, self._native, gaps)
        return vec_items(gaps, "tc_gap")
