"""What a log tells of a launch as a whole, and how to get a log that tells more."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields

from tilecodec._trace.table import TraceTable

#: By `LoggedLaunch.kind`, what to tell a user whose launch logs no accesses.
ADVICE = {
    "stock": (
        "a stock device build (PyPTO as shipped) logs operands, but no cell tables or "
        "executions. For those, give the host's log (pypto-simulation-*.log), or build PyPTO with "
        "ENABLE_COMPILE_VERBOSE_LOG 1"
    ),
    "cached": (
        "the NPU replayed it from the control-flow cache. Its cell tables and operands are in "
        "the host's log (pypto-simulation-*.log) of the launch that built the cache"
    ),
    "quiet": "no debug records, so the log level was too high. Set ASCEND_GLOBAL_LOG_LEVEL=0",
}


@dataclass(slots=True)
class LoggedLaunch:
    """What the merger knew of a launch when it closed it. The defaults stand for the rows outside
    any launch."""

    launch: int = -1
    order: int = 0
    #: The file in which it began, and the time of its first record or -1.
    file: int = 0
    time: int = -1
    first_task: int = -1
    announced: bool = False
    ended: bool = False
    last_task_open: bool = False
    has_functions: bool = False
    has_accesses: bool = False
    has_debug_records: bool = False
    is_verbose: bool = False
    cached_tasks: int = -1
    schedulers: int = 0
    ends_stream: bool = False
    #: The pid in a device's records. The host's records have none.
    pid: int = -1
    #: The pid in the name of its log, or else that in its records.
    process: int | None = None
    #: The names of its functions, by key.
    names: dict[int, str] = field(default_factory=dict)
    program_text: bytes | None = None
    #: The first fill of each cell in the whole stream, up to this launch at least.
    first_fills: Sequence[TraceTable] = ()
    #: Whether it is made up from PyPTO's dumps, because no log has it.
    is_from_dumps: bool = False

    @property
    def is_on_device(self) -> bool:
        return self.pid >= 0

    @property
    def kind(self) -> str:
        """What the log has of it: "verbose" for all records, "stock" for those of a stock device
        build, "cached" if nothing was stitched, "quiet" if the log level hid it, or "unknown"."""
        if self.is_verbose and (self.has_functions or self.cached_tasks <= 0):
            return "verbose"
        if self.has_functions:
            return "stock"
        if self.cached_tasks > 0:
            return "cached"
        is_quiet = self.cached_tasks == 0 and not self.has_debug_records
        return "quiet" if is_quiet and self.ended else "unknown"


def launches_in(closed: TraceTable) -> Iterator[LoggedLaunch]:
    """Yields a `LoggedLaunch` for each row of the table `closed_launches`."""
    if not closed.n_rows:
        return
    names = [attribute.name for attribute in fields(LoggedLaunch) if attribute.name in closed]
    for values in zip(*(closed[name].tolist() for name in names), strict=True):
        yield LoggedLaunch(**dict(zip(names, values, strict=True)))
