"""The launches of a dyn_topo.txt, for a user who has no log of them."""

from __future__ import annotations

from tilecodec._errors import Error
from tilecodec._io.spool import Spool
from tilecodec._run.folders import FolderChoice
from tilecodec._run.launch import LoggedLaunch
from tilecodec._run.launch_files import FileCache
from tilecodec._run.side_files.topo import functions_in
from tilecodec._run.stretch import LaunchGroup
from tilecodec._trace.inputs import TOPO, RunFolder
from tilecodec._trace.rows import Selection, empty_table


def stretch_of(
    folder: RunFolder, stream: int, selection: Selection, cache: FileCache
) -> LaunchGroup:
    """To every question it is a log that names its functions, and has nothing else."""
    topo = cache.topo_in(folder)
    if not topo.rows.n_runs:
        raise Error(f"{folder.files[TOPO].name}: it has no operation")
    blank, spool, parts = {name: empty_table(name) for name in selection.tables}, Spool(), []
    for part in topo.parts_of_runs(0, topo.rows.n_runs):
        functions = functions_in(part.ops, stream, part.ops["run"])
        parts.append(spool.store(selection.of(blank | {"functions": functions})))
    logged_launches = [
        LoggedLaunch(run, run, 0, has_functions=True, choice=FolderChoice(folder, run, (), run))
        for run in range(topo.rows.n_runs)
    ]
    return LaunchGroup(stream, logged_launches, parts, cache)
