"""Finds a slot by its tensor's name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tilecodec._errors import Error, excerpt
from tilecodec._trace.inputs import COMPILED_GRAPHS, SLOT_MAPPING, Inputs
from tilecodec._trace.rows import listed

#: Numbers or names.
Slots = int | str | Iterable[int | str] | None
_NAMED = 12


def slots_named(name: str, mappings: Sequence[Mapping[int, str]]) -> list[int]:
    """Returns the slots that a tensor has in any of the mappings. Raises if it has none."""
    slots = sorted({slot for names in mappings for slot, tensor in names.items() if tensor == name})
    if slots:
        return slots
    if known := sorted({tensor for names in mappings for tensor in names.values()}):
        some = ", ".join(known[:_NAMED]) + ", ..." * (len(known) > _NAMED)
        raise Error(f"slot: no tensor is called {excerpt(name)}; the names are {some}")
    cause = (
        f"the run has no names. They are in its {SLOT_MAPPING}, or in its {COMPILED_GRAPHS} "
        "together with its program or the host's log"
    )
    raise Error(f"slot: {excerpt(name)} is not a number, and {cause}")


def only_slot(name: str, slots: Iterable[int]) -> int:
    [first, *others] = sorted(slots)
    if others:
        raise Error(f"slot: {excerpt(name)} has the slots {[first, *others]}; give one's number")
    return first


def slot_numbers(slots: Slots, inputs: Inputs) -> list[int] | None:
    """Returns the numbers of slots that are given by number or by name. They filter all launches
    alike, so every kernel must agree on a name."""
    if slots is None:
        return None
    given, numbers = listed(slots), list[int]()
    mappings = []
    if any(isinstance(slot, str) for slot in given):
        from tilecodec._run.named_slots import SlotNames  # which would slow the start of `decode`

        mappings = SlotNames(inputs).mappings
    for slot in given:
        matches = slots_named(slot, mappings) if isinstance(slot, str) else [slot]
        if isinstance(slot, str) and any(
            names.get(n) != slot for names in mappings for n in matches
        ):
            cause = f"its slots {matches} are other tensors in some of the run's kernels"
            raise Error(f"slot: {excerpt(slot)} is ambiguous, as {cause}; give a number")
        numbers += matches
    return numbers
