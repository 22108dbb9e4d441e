"""Keeps a recording's file up to date while its program runs."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tilecodec._debugger.record.default_folders import DefaultFolders
from tilecodec._debugger.record.pytest_notes import PytestNotes
from tilecodec._debugger.record.shrinking import compress_closed_image, compress_large_files
from tilecodec._debugger.record.supervisor import Process
from tilecodec._errors import Error
from tilecodec._trace.discovery import pids_of_logs, recorded_names_in
from tilecodec._trace.recording_file import Ending, RecordingFile

_SAVE_EVERY_SECONDS = 1.0


class Keeper:
    """Saves `file` in `folder` at once, so that the recording is unfinished until `finish`."""

    def __init__(self, folder: Path, file: RecordingFile, pytest_notes: PytestNotes) -> None:
        file.save(folder)
        self._folder, self._file, self._pytest_notes = folder, file, pytest_notes
        self._default_folders = DefaultFolders(folder)
        self._parents: dict[int, int] = {}
        self._saved_at = time.monotonic()

    def observe(self, processes: Sequence[Process]) -> None:
        """Takes note of the program's processes. Call it several times a second."""
        for process in processes:
            self._parents.setdefault(process.pid, process.parent)  # an orphan gets another
        self._default_folders.look_in_working_folders(process.pid for process in processes)
        compress_closed_image(self._folder)
        if time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:
            if self._pytest_notes.tests() != self._file.tests:
                self._save()
            self._saved_at = time.monotonic()

    def finish(self, ending: Ending) -> None:
        self._default_folders.look_in_known_folders()
        compress_large_files(self._folder)
        with suppress(Error):  # which the check reports
            self._file.files = recorded_names_in(self._folder)
        self._file.ending = ending
        self._save()

    def _ancestry_of_pypto(self) -> dict[int, int]:
        """Returns the parents of the processes that have a log, and of their ancestors. The
        compiler starts many other processes, which would only make the file large."""
        parents = {}
        for pid in pids_of_logs(self._folder.glob("log/**/*.log*")):
            while pid in self._parents and pid not in parents:
                parents[pid] = self._parents[pid]
                pid = parents[pid]
        return parents

    def _save(self) -> None:
        file = self._file
        file.tests = self._pytest_notes.tests()
        file.unrecorded = sorted(map(str, self._default_folders.compilations))
        # On a full disk the earlier file stays, and that says that the recording is unfinished.
        with suppress(Error, OSError):
            file.parents = self._ancestry_of_pypto() if file.tests else {}
            file.save(self._folder)
