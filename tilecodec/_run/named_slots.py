"""The tensor in each slot of a run."""

from __future__ import annotations

from collections import defaultdict

from tilecodec._errors import Error
from tilecodec._run.folders import NO_FOLDER, Folders, KernelFiles
from tilecodec._run.group import groups_of_batches
from tilecodec._run.launch import Launch
from tilecodec._run.verifying import LAUNCH_TABLES
from tilecodec._trace import keys
from tilecodec._trace.decoder import Decoder
from tilecodec._trace.inputs import COMPILED_GRAPHS, SLOT_MAPPING, Inputs
from tilecodec._trace.rows import Selection


def _names_in_logs(inputs: Inputs, folders: Folders) -> dict[tuple[int, int], dict[int, str]]:
    """Returns the tensor in each slot, by stream and launch. It reads the logs, which tell the slot
    of each incast and outcast if they are verbose."""
    found: dict[tuple[int, int], dict[int, str]] = defaultdict(dict)
    selection = Selection((*LAUNCH_TABLES, "casts"))
    batches = Decoder(inputs, selection).batches()
    for group in groups_of_batches(batches, inputs, selection, folders):
        for part in group.parts(("functions", "casts")):
            casts = part.rows["casts"].take(part.rows["casts"]["slot"] >= 0)
            functions, function_of = part.functions_by_launch(casts)
            uses = {"kind": function_of} | {key: casts[key] for key in ("outcast", "index", "slot")}
            for number, is_outcast, index, slot in keys.distinct_rows(uses, *uses):
                launch, key = functions[number]
                kernel, function = launch.compiled, launch.function_name(key)
                if name := kernel.cast_name(function, bool(is_outcast), index):
                    found[group.stream, launch.logged.launch].setdefault(slot, name)
    return found


def _needs_log(kernel: KernelFiles) -> bool:
    """Returns whether only the log can tell which slots the names in a kernel's program.json
    have."""
    return COMPILED_GRAPHS in kernel.folder.compiled and not (kernel.program or kernel.slot_names)


class SlotNames:
    """The tensor in each slot of a run. `mappings` has a dict for each kernel, or for each launch
    where only the log can tell. That is then read for this."""

    def __init__(self, inputs: Inputs) -> None:
        folders = Folders(inputs)
        kernels = list(map(folders.kernel, folders.all or [NO_FOLDER]))
        if problem := next(
            filter(None, (kernel.problem_with(SLOT_MAPPING) for kernel in kernels)), None
        ):
            raise Error(problem)
        self._logged: dict[tuple[int, int], dict[int, str]] = {}
        self.mappings = [
            kernel.slot_names
            for kernel in kernels
            if kernel.slot_names or (SLOT_MAPPING in kernel.folder.files and not _needs_log(kernel))
        ]
        if any(map(_needs_log, kernels)) and all(source.repeatable for source in inputs.sources):
            self._logged = _names_in_logs(inputs, folders)
            self.mappings += self._logged.values()

    def of(self, stream: int, launch: Launch) -> dict[int, str]:
        return launch.slot_names or self._logged.get((stream, launch.logged.launch), {})
