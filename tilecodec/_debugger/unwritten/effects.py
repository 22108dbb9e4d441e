"""What each operand does to the written part of its tensor."""

from __future__ import annotations

import numpy as np

from tilecodec._arrays import Array
from tilecodec._native.memory import EFFECTS
from tilecodec._native.operands import NO, UNSURE, YES
from tilecodec._run.compiled.leaves import Access
from tilecodec._run.operands.roles import Roles


def needs_compiler(roles: Roles) -> bool:
    """An atomic add lists no read, so only its leaf shows that it needs written memory."""
    return bool((roles.operands.rows["write"] & (roles.told.is_atomic == UNSURE)).any())


def effects_of(roles: Roles, is_followed: Array, *, certain: bool) -> Array:
    """Such that each unwritten read is certain, or else such that none is missed. Only an operand
    that `is_followed` has any."""
    rows, told, reach = roles.operands.rows, roles.told, roles.reach
    writes, has_box = rows["write"], rows["has_box"]
    effects = np.where(writes, EFFECTS["write"], EFFECTS["read"])

    def assign(effect: str, flags: Array) -> None:
        np.copyto(effects, EFFECTS[effect], where=flags)

    is_atomic = told.is_atomic == YES
    if not certain:
        is_atomic |= (told.is_atomic == UNSURE) & told.is_marked_atomic & ~told.has_leaf
    assign("add", writes & is_atomic)
    assign("read_some", ~writes & (reach == Access.GATHER))
    if certain:
        assign("read_some", ~writes & (~has_box | (~told.has_leaf & roles.covers_tensor())))
    is_anywhere = writes & (roles.has_unusable_box | ~has_box)
    assign("write_all" if certain else "none", is_anywhere)
    assign("write_all", roles.has_unusable_box & told.has_leaf & writes)
    if (is_scatter := roles.is_scatter).any():
        assign("unchecked_read", is_scatter & ~writes)
        assign("write_all", is_scatter & writes)
        assign("add_to_all", is_scatter & writes & is_atomic)
    assign("write_all", told.is_remote)
    may_be_hub = roles.hubs != NO
    if certain:
        assign("unchecked_read", may_be_hub & ~writes)
    else:
        assign("none", may_be_hub & writes)
    assign("none", (roles.hubs == YES) | ~is_followed)
    return effects
