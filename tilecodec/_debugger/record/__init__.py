"""Runs a PyPTO program with its evidence switched on, and checks what it leaves."""

from __future__ import annotations

import math
import os
import shutil
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import IO, Any

from tilecodec._arrays import as_int
from tilecodec._debugger.check import check
from tilecodec._debugger.evidence.outcomes import launcher_outcomes
from tilecodec._debugger.record.installed import installed_pypto
from tilecodec._debugger.record.overrides import override_notes
from tilecodec._debugger.record.process import Limits, run_program
from tilecodec._debugger.record.settings import CONFIG_VARIABLE, edited_config, environment
from tilecodec._debugger.record.shrinking import kept_small
from tilecodec._debugger.verdict.baseline import read_baseline
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.sarif import sarif_of
from tilecodec._errors import Error
from tilecodec._io.output import writing_errors
from tilecodec._io.source import PathLike
from tilecodec._trace.discovery import launcher_logs_in
from tilecodec._trace.inputs import CONFIG
from tilecodec._trace.results import DetailedAnswer

_MOST_RESERVED = 1 << 30
_NO_CONFIG = (
    f"PyPTO's {CONFIG} was not found, so only the log and the default files are recorded, without "
    "the operand file and the program. --config names it"
)
_NO_LOG = "the program left no PyPTO log, so it launched no kernel, or changed where PyPTO logs"
_FAILED_EARLY = "the program ended before it launched a kernel, and PyPTO logged no error"
_STOPPED = {
    "timeout": "was stopped, because it outlasted its timeout",
    "disk_full": "was stopped, because its disk was about to fill",
    "interrupted": "was interrupted",
}


@dataclass(repr=False)
class Recording(DetailedAnswer):
    """What `record` left in `folder` by running `command`, and the result of its `check`. Without
    that, `error` says why. `notes` are its warnings.

    `config` is PyPTO's configuration file that was copied. `returncode` is the program's, or that
    of a worker which outlived it and failed; it is negative for a signal. `stopped` is "timeout",
    "disk_full" or "interrupted" if the program did not end by itself.
    """

    folder: str
    command: list[str]
    config: str | None
    returncode: int
    stopped: str | None
    check: CheckResult | None = None
    error: str | None = None
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Recording {self.folder!r}, status {self.status}>"

    @property
    def succeeded(self) -> bool:
        """Whether the program ended by itself, with status 0."""
        return not self.returncode and not self.stopped

    @property
    def status(self) -> int:
        """That of the check, but 3 in place of 0 unless the program succeeded; 2 without one."""
        if not self.check:
            return 2
        return self.check.status or (0 if self.succeeded else 3)

    def to_dict(self) -> dict[str, Any]:
        """What `record --json` prints."""
        return {**super().to_dict(), "status": self.status}

    def to_sarif(self) -> dict[str, Any]:
        """As `to_sarif` of its check. What became of the program is a notification."""
        errors = [] if self.succeeded else [f"The program {_fate(self)}."]
        return sarif_of(self.check, self.status, [*errors, self.error] if self.error else errors)

    def _detailed_lines(self, verbose: bool) -> Iterator[str]:
        return _recording_lines(self, verbose)


def _new_folder(out: PathLike | None) -> Path:
    """Files of another run must not be judged with this one's."""
    if out is not None:
        folder = Path(out)
        with writing_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise Error(f"{folder}: it is not empty; a recording needs a new folder")
        return folder
    stem = time.strftime("recording-%Y%m%d-%H%M%S")
    for attempt in count(1):
        folder = Path(stem if attempt == 1 else f"{stem}-{attempt}")
        with writing_errors(folder):
            try:
                folder.mkdir()
                break
            except FileExistsError:
                continue
    return folder


def _limits(folder: Path, timeout: float | None, min_free_mb: int | None) -> Limits:
    free = shutil.disk_usage(folder).free
    if min_free_mb is None:
        return Limits(timeout, folder, min(_MOST_RESERVED, free // 4))
    if free < min_free_mb * 10**6:
        raise Error(
            f"{folder}: its disk has {free // 10**6:,} MB free, and must keep {min_free_mb:,}"
        )
    return Limits(timeout, folder, min_free_mb * 10**6)


def _words(command: Sequence[str | PathLike]) -> list[str]:
    if isinstance(command, (str, bytes, os.PathLike)):
        raise Error("command: give a list of words, as no shell will split it")
    if not command:
        raise Error("give a command to record, as in: tilecodec record -- python test.py")
    return list(map(os.fsdecode, command))


def _why_no_log(folder: Path, succeeded: bool) -> str:
    """The compiler's first error is the cause, and those after it are its consequences."""
    outcomes = (own.outcome for own in launcher_outcomes(launcher_logs_in(folder)))
    for error in (group for outcome in outcomes for group in outcome.errors.values()):
        if not error.is_routine:
            quoted = f"{error.name}: {error.message}" if error.code else error.message
            return f"the program launched no kernel. PyPTO logged at {error.at}: {quoted}"
    return f"{folder}: {_NO_LOG if succeeded else _FAILED_EARLY}"


def record(
    command: Sequence[str | PathLike],
    out: PathLike | None = None,
    *,
    config: PathLike | None = None,
    timeout: float | None = None,
    min_free_mb: int | None = None,
    baseline: PathLike | None = None,
    strict: bool = False,
    device_log: bool = False,
    stdout: IO[Any] | int | None = None,
    tell: Callable[[str], None] = lambda message: None,
) -> Recording:
    """Runs the command with its log, its output folder and its configuration in the new folder
    `out`. It waits for all that the command starts, and then checks the folder, also if the
    program failed or was stopped.

    `config` is PyPTO's configuration, by default TILEFWK_CONFIG_PATH or else the installed one.
    The program is stopped after `timeout` seconds, or when its disk has less than `min_free_mb`
    left. `baseline` and `strict` are as for `check`. `device_log` adds an NPU's own debug log,
    which can make it time out. `stdout` is as for `subprocess`. `tell` gets each message as soon as
    it is known.
    """
    words = _words(command)
    if timeout is not None and not 0 < timeout < math.inf:
        raise Error(f"timeout: {timeout} is not a number of seconds above 0")
    least_free = None if min_free_mb is None else as_int(min_free_mb, "min_free_mb", 2**40)
    if baseline is not None:
        read_baseline(baseline)  # so that a mistake in it shows before a long run
    installed = installed_pypto(words)
    config = config or os.environ.get(CONFIG_VARIABLE) or installed.config
    edited = edited_config(config, installed.version) if config else None
    notes = [] if config else [_NO_CONFIG]

    is_new, folder = out is None or not os.path.lexists(out), _new_folder(out)
    copy = folder / CONFIG
    try:
        limits = _limits(folder, timeout, least_free)
        if edited:
            with writing_errors(copy):
                copy.write_bytes(edited)
        tell(f"recording in {folder}" + (f", with a copy of {config}" if config else ""))
        for note in notes:
            tell(f"warning: {note}")
        variables = environment(folder, copy if edited else None, device_log)
        with kept_small(folder):
            returncode, stopped = run_program(words, variables, stdout, limits, tell)
    except Error:  # nothing has run
        copy.unlink(missing_ok=True)
        if is_new:
            folder.rmdir()
        raise

    used = os.fsdecode(config) if config else None
    recording = Recording(str(folder), words, used, returncode, stopped, notes=notes)
    try:
        recording.check = check(folder, baseline=baseline, strict=strict)
    except Error as error:
        has_log = any(path.parent.name != "plog" for path in folder.rglob("*.log*"))
        recording.error = str(error) if has_log else _why_no_log(folder, recording.succeeded)
    for note in (
        override_notes(folder) if edited and recording.check and recording.succeeded else ()
    ):
        notes.append(note)
        tell(f"warning: {note}")
    return recording


def _fate(recording: Recording) -> str:
    if recording.stopped:
        return _STOPPED[recording.stopped]
    if recording.returncode > 0:
        return f"failed with status {recording.returncode}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-recording.returncode).name}"
    return f"was killed by signal {-recording.returncode}"


def _recording_lines(recording: Recording, verbose: bool) -> Iterator[str]:
    if not recording.succeeded:
        checked = "What it left was checked" if recording.check else "Nothing was checked"
        yield f"The program {_fate(recording)}. {checked}."
    if recording.check:
        lines = recording.check.text(verbose=verbose).split("\n")
        yield from [*lines, ""] if len(lines) > 1 else lines
    yield f"The recording is in {recording.folder}"
