"""What a launch has written of each buffer."""

from __future__ import annotations

from collections.abc import Mapping

from tilecodec._arrays import Array
from tilecodec._native import binding
from tilecodec._native.analysis import Boxes
from tilecodec._native.binding import call, ffi, lib, new_vec, vec_items

UNWRITTEN_CAUSES = binding.enum_names("tc_unwritten_cause", "TC_UNWRITTEN_")
FROM_ANYWHERE: int = lib.TC_FROM_ANYWHERE
FROM_CALLER: int = lib.TC_FROM_CALLER
NEW_IN_INSTANCE: int = lib.TC_NEW_IN_INSTANCE
GENERATION_BITS: int = lib.TC_GENERATION_BITS
#: That are listed of one read or one argument.
MOST_UNWRITTEN_BOXES: int = lib.TC_MOST_UNWRITTEN_BOXES


class Uses:
    """The columns of `tc_uses` for these operands."""

    def __init__(self, boxes: Boxes, columns: Mapping[str, Array], first_id: int) -> None:
        fields = binding.column_pointers("tc_uses", columns) | {"first_id": first_id}
        self._kept = boxes, fields
        self.native = boxes.native(ffi.NULL, False), ffi.new("tc_uses *", fields)


class Memory:
    """As `tc_memory`. Its methods give rows of `tc_unwritten_box`."""

    def __init__(self, *, doubts_incasts: bool) -> None:
        self._native = binding.owned(lib.tc_memory_new(doubts_incasts), lib.tc_memory_free)

    def follow(self, uses: Uses, rows: slice) -> Array:
        unwritten_boxes = new_vec()
        call(
            lib.tc_memory_follow, self._native, *uses.native, rows.start, rows.stop, unwritten_boxes
        )
        return vec_items(unwritten_boxes, "tc_unwritten_box")

    def doubt(self) -> None:
        lib.tc_memory_doubt(self._native)

    def forget(self) -> None:
        lib.tc_memory_forget(self._native)

    def unwritten_boxes_in_arguments(self) -> Array:
        unwritten_boxes = new_vec()
        call(lib.tc_memory_list_arguments, self._native, unwritten_boxes)
        return vec_items(unwritten_boxes, "tc_unwritten_box")
