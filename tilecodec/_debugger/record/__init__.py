"""Runs a PyPTO program with its evidence switched on, and checks what it leaves."""

from __future__ import annotations

import math
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from tilecodec._arrays import as_int
from tilecodec._debugger.check import check
from tilecodec._debugger.evidence.outcomes import launcher_outcomes
from tilecodec._debugger.record.installed import installed_pypto
from tilecodec._debugger.record.keeper import Keeper
from tilecodec._debugger.record.overrides import override_notes
from tilecodec._debugger.record.process import Limits, run_program
from tilecodec._debugger.record.pytest_notes import PytestNotes
from tilecodec._debugger.record.settings import (
    CONFIG_VARIABLE,
    edited_config,
    inherited_variables,
    recording_variables,
)
from tilecodec._debugger.verdict.baseline import read_baseline
from tilecodec._debugger.verdict.result import CheckResult
from tilecodec._debugger.verdict.sarif import sarif_of
from tilecodec._errors import Error, first_few
from tilecodec._io.output import writing_errors
from tilecodec._io.source import PathLike
from tilecodec._native.threads import thread_count
from tilecodec._trace.discovery import launcher_logs_in
from tilecodec._trace.inputs import CONFIG
from tilecodec._trace.recording_file import FORMAT_VERSION, RECORDING_FILE, Ending, RecordingFile
from tilecodec._trace.results import DetailedAnswer

_PYTEST = re.compile(r"(.*/)?py\.?test")
_MOST_RESERVED = 1 << 30
_NO_CONFIG = (
    f"PyPTO's {CONFIG} was not found, so only the log and the default files are recorded, without "
    "the operand file and the program. --config names it"
)
_NO_LOG = "the program left no PyPTO log, so it launched no kernel, or changed where PyPTO logs"
_FAILED_EARLY = "the program did not get as far as launching a kernel, and PyPTO logged no error"
_NO_TESTS = (
    "pytest named no test, so findings cannot either. It must inherit PYTHONPATH, and load plugins"
)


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
    def _ending(self) -> Ending:
        return Ending(self.returncode, self.stopped)

    @property
    def succeeded(self) -> bool:
        """Whether the program ended by itself, with status 0."""
        return self._ending.succeeded

    @property
    def status(self) -> int:
        """The check's status, which is never 0 unless the program succeeded; 2 without a check."""
        if not self.check:
            return 2
        return self.check.status or (0 if self.succeeded else 3)

    def to_dict(self) -> dict[str, Any]:
        """Returns what `record --json` prints."""
        return {**super().to_dict(), "status": self.status}

    def to_sarif(self) -> dict[str, Any]:
        """Returns the check's result as SARIF. If the program did not succeed, that is a
        notification."""
        errors = [] if self.succeeded else [f"The program {self._ending}."]
        return sarif_of(self.check, self.status, [*errors, self.error] if self.error else errors)

    def _detailed_lines(self, verbose: bool) -> Iterator[str]:
        if not self.succeeded:
            checked = "What it left was checked" if self.check else "Nothing was checked"
            yield f"The program {self._ending}. {checked}."
        if self.check:
            lines = self.check.text(verbose=verbose).split("\n")
            yield from [*lines, ""] if len(lines) > 1 else lines
        yield f"The recording is in {self.folder}"


def _new_folder(out: PathLike | None) -> Path:
    """Makes the recording's folder, and returns it. It must be empty, so that no file of another
    run is judged with this one's."""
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
    """Returns the limits for the program. Raises if the disk has less room than it must keep."""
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


def _run_recorded(
    file: RecordingFile,
    variables: dict[str, str],
    stdout: IO[Any] | int | None,
    limits: Limits,
    tell: Callable[[str], None],
) -> Ending:
    """Runs the file's command, and keeps that file up to date in the recording's folder."""
    with ExitStack() as stack:
        with writing_errors(Path("the temporary folder")):
            temporary = TemporaryDirectory(prefix="tilecodec-", ignore_cleanup_errors=True)
            pytest_notes = PytestNotes(Path(stack.enter_context(temporary)))
        environment = inherited_variables() | variables
        environment |= pytest_notes.variables(environment)
        keeper = Keeper(limits.folder, file, pytest_notes)
        ending = run_program(file.command, environment, stdout, limits, keeper.observe, tell)
        keeper.finish(ending)
    return ending


def _why_no_log(folder: Path, file: RecordingFile, threads: int | None) -> str:
    """Returns why a recording has no log. Of the compiler's errors, the first is the cause."""
    if file.unrecorded:
        compilations = first_few(file.unrecorded, len(file.unrecorded))
        return f"{folder}: {_NO_LOG}. A kernel was compiled outside it, in {compilations}"
    outcomes = (log.outcome for log in launcher_outcomes(launcher_logs_in(folder), threads))
    for error in (group for outcome in outcomes for group in outcome.errors.values()):
        if not error.is_routine:
            quoted = f"{error.name}: {error.message}" if error.code else error.message
            return f"the program launched no kernel. PyPTO logged at {error.at}: {quoted}"
    return f"{folder}: {_NO_LOG if file.ended_well else _FAILED_EARLY}"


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
    threads: int | None = None,
    stdout: IO[Any] | int | None = None,
    tell: Callable[[str], None] = lambda message: None,
) -> Recording:
    """Runs the command with its log, its output folder and its configuration in the new folder
    `out`. It waits for all that the command starts, and then checks the folder, also if the
    program failed or was stopped.

    `config` is PyPTO's configuration, by default TILEFWK_CONFIG_PATH or else the installed one.
    The program is stopped after `timeout` seconds, or when its disk has less than `min_free_mb`
    left. `baseline`, `strict` and `threads` are as for `check`. `device_log` adds an NPU's debug
    log, which can make it time out. `stdout` is as for `subprocess`. `tell` gets each message as
    soon as it is known.
    """
    words = _words(command)
    if timeout is not None and not 0 < timeout < math.inf:
        raise Error(f"timeout: {timeout} is not a number of seconds above 0")
    least_free = None if min_free_mb is None else as_int(min_free_mb, "min_free_mb", 2**40)
    thread_count(threads)  # so that a mistake shows before a long run
    if baseline is not None:
        read_baseline(baseline)
    installed = installed_pypto(words)
    config = config or os.environ.get(CONFIG_VARIABLE) or installed.config
    edited = edited_config(config, installed.version) if config else None
    notes = [] if config else [_NO_CONFIG]

    is_new, folder = out is None or not os.path.lexists(out), _new_folder(out)
    copy, used = folder / CONFIG, os.fsdecode(config) if config else None
    variables = recording_variables(folder, copy if edited else None, device_log)
    settings: dict[str, object] = {
        "config": used,
        "variables": variables,
        "timeout": timeout,
        "strict": strict,
    }
    settings["baseline"] = None if baseline is None else os.fsdecode(baseline)
    file = RecordingFile(FORMAT_VERSION, words, installed.version, settings, ending=None)
    try:
        limits = _limits(folder, timeout, least_free)
        if edited:
            with writing_errors(copy):
                copy.write_bytes(edited)
        tell(f"recording in {folder}" + (f", with a copy of {config}" if config else ""))
        for note in notes:
            tell(f"warning: {note}")
        ending = _run_recorded(file, variables, stdout, limits, tell)
    except Error:  # nothing has run
        for name in (CONFIG, RECORDING_FILE):
            (folder / name).unlink(missing_ok=True)
        if is_new:
            folder.rmdir()
        raise

    recording = Recording(str(folder), words, used, ending.returncode, ending.stopped, notes=notes)
    try:
        recording.check = check(folder, threads, baseline=baseline, strict=strict)
    except Error as error:
        has_log = any(path.parent.name != "plog" for path in folder.rglob("*.log*"))
        recording.error = str(error) if has_log else _why_no_log(folder, file, threads)
    late_notes = (
        list(override_notes(folder)) if edited and recording.check and ending.succeeded else []
    )
    if recording.check and not file.tests and any(map(_PYTEST.fullmatch, words)):
        late_notes.append(_NO_TESTS)
    for note in late_notes:
        notes.append(note)
        tell(f"warning: {note}")
    return recording
