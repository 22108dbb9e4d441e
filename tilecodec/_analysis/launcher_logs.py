"""The errors in plog/, where the compiler, the launcher and CANN's runtime log."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tilecodec._analysis.errors import groups_in
from tilecodec._analysis.outcomes import Outcome
from tilecodec._errors import Error
from tilecodec._log.decoder import Decoder
from tilecodec._log.inputs import Inputs, Stream
from tilecodec._log.rows import Selection

_LOSS_OF_TEXT = ("cut_files", "over_limit")


class LauncherOutcome(NamedTuple):
    """`stream` is that of the same process, or -1. `problem` says why not all could be read."""

    stream: int
    outcome: Outcome
    problem: str | None


def _read(log: Stream, threads: int | None) -> tuple[Outcome, str | None]:
    outcome = Outcome()
    decoder = Decoder(Inputs([replace(log, first_file=0)], [], {}), Selection("errors"), threads)
    try:
        for _, batches in decoder.streams():
            for group in (group for batch in batches for group in groups_in(batch.errors)):
                outcome.add_errors(group)
    except Error as error:
        return outcome, str(error)
    is_cut = any(decoder.loss[reason] for reason in _LOSS_OF_TEXT)
    return outcome, f"{log.name}: a part of it is lost" if is_cut else None


def launcher_outcomes(inputs: Inputs, threads: int | None = None) -> Iterator[LauncherOutcome]:
    streams_of = defaultdict(list)
    for number, stream in enumerate(inputs.streams):
        streams_of[stream.pid].append(number)
    for log in inputs.launcher_logs:
        own = streams_of[log.pid]
        is_clear = len(own) == 1 and log.pid is not None
        yield LauncherOutcome(own[0] if is_clear else -1, *_read(log, threads))
