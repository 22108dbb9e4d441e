"""Finds a slot by its tensor's name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tilecodec._errors import Error, excerpt
from tilecodec._run.folders import NO_FOLDER, Folders, KernelFiles
from tilecodec._run.group import LoggedGroups
from tilecodec._run.launch import Launch
from tilecodec._run.vetting import LAUNCH_TABLES
from tilecodec._trace import keys
from tilecodec._trace.batch import by_stream
from tilecodec._trace.decoder import Decoder
from tilecodec._trace.inputs import COMPILED_GRAPHS, SLOT_MAPPING, Inputs
from tilecodec._trace.rows import Selection, listed

#: Numbers or names.
Slots = int | str | Iterable[int | str] | None
_NAMED = 12


def _names_in_logs(inputs: Inputs, folders: Folders) -> dict[tuple[int, int], dict[int, str]]:
    """By stream and launch. A verbose log tells the slot of each incast and outcast."""
    found: dict[tuple[int, int], dict[int, str]] = defaultdict(dict)
    selection = Selection((*LAUNCH_TABLES, "casts"))
    for stream, batches in by_stream(Decoder(inputs, selection).batches()):
        for group in LoggedGroups(inputs, stream, selection, folders).of(batches):
            for part in group.parts(("functions", "casts")):
                casts = part.rows["casts"].take(part.rows["casts"]["slot"] >= 0)
                kinds, kind_of = part.kinds_of(casts)
                uses = keys.distinct_rows(
                    {**casts, "kind": kind_of}, "kind", "outcast", "index", "slot"
                )
                for kind, is_outcast, index, slot in uses:
                    launch, key = kinds[kind]
                    kernel, function = launch.kernel.files.compiled, launch.function_name(key)
                    if name := kernel.cast_name(function, bool(is_outcast), index):
                        found[stream, launch.logged.launch].setdefault(slot, name)
    return found


def _needs_log(kernel: KernelFiles) -> bool:
    return COMPILED_GRAPHS in kernel.folder.compiled and not (kernel.program or kernel.slot_names)


class SlotNames:
    """`mappings` has the names of the slots of each kernel, or of each launch where only the log
    can tell them. That is then read for this."""

    def __init__(self, inputs: Inputs) -> None:
        folders = Folders(inputs)
        kernels = list(map(folders.kernel, folders.all or [NO_FOLDER]))
        if problem := next(filter(None, (own.problem_with(SLOT_MAPPING) for own in kernels)), None):
            raise Error(problem)
        self._logged: dict[tuple[int, int], dict[int, str]] = {}
        self.mappings = [
            own.slot_names
            for own in kernels
            if own.slot_names or (SLOT_MAPPING in own.folder.files and not _needs_log(own))
        ]
        if any(map(_needs_log, kernels)) and all(own.repeatable for own in inputs.sources):
            self._logged = _names_in_logs(inputs, folders)
            self.mappings += self._logged.values()

    def of(self, stream: int, launch: Launch) -> dict[int, str]:
        return launch.slot_names or self._logged.get((stream, launch.logged.launch), {})


def slots_named(name: str, mappings: Sequence[Mapping[int, str]]) -> list[int]:
    slots = sorted({slot for names in mappings for slot, own in names.items() if own == name})
    if slots:
        return slots
    if known := sorted({own for names in mappings for own in names.values()}):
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
    """For a filter on all launches alike, so every kernel must agree on a name."""
    if slots is None:
        return None
    given, numbers = listed(slots), list[int]()
    mappings = SlotNames(inputs).mappings if any(isinstance(slot, str) for slot in given) else []
    for slot in given:
        own = slots_named(slot, mappings) if isinstance(slot, str) else [slot]
        if isinstance(slot, str) and any(names.get(n) != slot for names in mappings for n in own):
            cause = f"its slots {own} are other tensors in some of the run's kernels"
            raise Error(f"slot: {excerpt(slot)} is ambiguous, as {cause}; give a number")
        numbers += own
    return numbers
