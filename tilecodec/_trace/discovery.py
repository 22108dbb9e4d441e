"""Sorts the paths that a user gives into streams of logs, and the files beside them."""

from __future__ import annotations

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tilecodec._errors import Error, naming
from tilecodec._io.source import PathLike, Source, source_of
from tilecodec._io.text import decode_text
from tilecodec._trace.inputs import (
    CONFIG,
    HOW_TO_GET_A_LOG,
    IS_IN_PLOG,
    SIDE_FILES,
    TOPO,
    Inputs,
    OutputFolder,
    Stream,
)
from tilecodec._trace.other_inputs import OtherInput, other_input
from tilecodec._trace.recording_file import (
    RECORDING_FILE,
    RecordingFile,
    read_recording_file,
    recording_file_above,
)
from tilecodec._trace.sniffing import (
    ADDED_SUFFIX,
    LONG_HEAD_BYTES,
    fuller_copy,
    has_records,
    head_of,
    holds_records,
    is_data,
    opened_archive,
    why_unopened,
)

if TYPE_CHECKING:
    from tilecodec._io.archives import Archive

Paths = PathLike | Iterable[PathLike]

_LOG_NAME = re.compile(
    r"(?P<stem>.+-(?P<pid>[0-9]{1,10}))_(?P<time>[0-9]{8,20})\.log" + ADDED_SUFFIX
)
_SIDE_NAME = re.compile(f"({'|'.join(map(re.escape, SIDE_FILES))}){ADDED_SUFFIX}")
_COMPILED_NAME = re.compile(
    r"(program\.json|expression_0\.h|(?:controlFlow_host|control_flow_expr_table)_[0-9_]+\.cpp)"
    + ADDED_SUFFIX
)
_FOLDER_NAME = re.compile(
    r"output_(?P<time>[0-9]{8}_[0-9]{6}_[0-9]{3})[0-9]*_(?P<pid>[0-9]+)(_.*)?"
)
_SAVED_LOG = re.compile(r"(?i)log|std(out|err)|\.(out|zip|tar|tgz)\b")
_LAUNCHER_LOG = re.compile(rf".*\.log(\.[0-9]+)?{ADDED_SUFFIX}")
_RECORDING_NAME = re.compile(re.escape(RECORDING_FILE) + ADDED_SUFFIX)
_TOPO_HEADER = re.compile(rb"(?i)seqNo")


class _LogFile(NamedTuple):
    """A log file with its place in a stream. Files with one `stream_key` are one stream, in the
    order of `time`, which has 20 digits or none."""

    source: Source
    stream_key: tuple[str, ...]
    stream_name: str
    pid: int | None = None
    time: str = ""


def _log_file(source: Source) -> _LogFile:
    parent, base = os.path.split(source.name)
    folder = os.path.abspath(parent).split("/")
    named = _LOG_NAME.fullmatch(base)
    if not named:
        return _LogFile(source, (*folder, base), source.name)
    key = (*folder, named["stem"], "rotated")
    name = os.path.join(parent, named["stem"])
    return _LogFile(source, key, name, int(named["pid"]), named["time"].ljust(20, "0"))


def pids_of_logs(paths: Iterable[Path]) -> set[int]:
    """Returns the pids in the names of these logs."""
    return {int(named["pid"]) for path in paths if (named := _LOG_NAME.fullmatch(path.name))}


def _is_compiler_output(path: str) -> bool:
    """Returns whether a file in an output folder can be passed over unopened.

    Such a folder has thousands of files. One is opened only if its name says that it is of use, or
    if it lies at the top and is named as a user would name a log.
    """
    *folders, name = os.path.abspath(path).split("/")
    if any(
        kind.fullmatch(name) for kind in (_LOG_NAME, _SIDE_NAME, _COMPILED_NAME, _RECORDING_NAME)
    ):
        return False
    if _FOLDER_NAME.fullmatch(folders[-1]):
        return not _SAVED_LOG.search(name)
    return any(map(_FOLDER_NAME.fullmatch, folders))


def _as_other_input(source: Source, head: bytes) -> OtherInput | None:
    """Returns what a file is, if it is something that users mistake for a run. A file with records
    is a log, whatever the program printed before them."""
    other = other_input(source.name, head)
    return other if other and not holds_records(source) else None


class _Finder:
    """Sorts files into `logs`, output `folders`, and those that are `skipped`. The `unread` ones
    among those may hold a log. `launcher_logs` are the files of plog/, where the compiler and the
    launcher log."""

    def __init__(self) -> None:
        self.logs: list[Source] = []
        self.launcher_logs: list[Source] = []
        self.folders: dict[str, OutputFolder] = {}
        self.skipped: dict[str, str] = {}
        self.unread: list[str] = []
        self.not_runs: list[tuple[OtherInput, str]] = []
        #: By the folder that each is in.
        self.recordings: dict[str, RecordingFile] = {}
        self._seen: set[object] = set()

    def _is_new(self, path: str) -> bool:
        """Returns whether a file or folder is met for the first time, by whatever path."""
        key = os.path.realpath(path) if path != "-" else path
        new = key not in self._seen
        self._seen.add(key)
        return new

    def add_path(self, path: PathLike) -> None:
        name = os.fsdecode(path)
        if name != "-" and "\0" not in name and os.path.isdir(name):
            self._add_found(list(self._walk(os.path.normpath(name))))
            return
        source = source_of(name)
        if not self._is_new(name) or self._add_side_file(source) or self._add_recording(source):
            return
        head = head_of(source) if source.is_file() else b""
        if other := _as_other_input(source, head):
            raise other.error(name)
        if archive := opened_archive(source, head):
            self._add_archive(source.name, archive)
        elif source.is_file() and (reason := why_unopened(source, head)):
            self._leave_unread(name, reason)
        else:
            self.logs.append(source)

    def _add_recording(self, source: Source) -> bool:
        """Returns whether the file is the one that `record` keeps."""
        folder, name = os.path.split(source.name)
        if not _RECORDING_NAME.fullmatch(name):
            return False
        try:
            self.recordings[folder or "."] = read_recording_file(source)
        except Error as error:
            self._leave_unread(source.name, str(error))
        return True

    def add_recording_above(self, path: PathLike) -> None:
        """Reads the recording's file if the path is inside a recording. So an unfinished recording
        is noticed even if the user gives only its subfolders."""
        file = None if path == "-" else recording_file_above(os.fsdecode(path))
        if file and self._is_new(file):
            self._add_recording(source_of(file))
            if recording := self.recordings.get(os.path.dirname(file)):
                recording.files = []  # the user has left out the others on purpose

    def note_missing_files(self) -> None:
        """Takes each file that a recording lists and no longer has as unread."""
        present = set(self.recorded_names()) if self.recordings else ()
        for folder, recording in self.recordings.items():
            for name in recording.files:
                if name not in present:
                    reason = f"{RECORDING_FILE} lists it, and it is missing"
                    self._leave_unread(os.path.join(folder, "...", name), reason)

    def recorded_names(self) -> list[str]:
        """Returns the names of the logs and output folders, as they were before any compression."""
        logs = (os.path.basename(log.name) for log in (*self.logs, *self.launcher_logs))
        names = {re.sub(f"{ADDED_SUFFIX}$", "", log) for log in logs if _LOG_NAME.fullmatch(log)}
        names |= {os.path.basename(os.path.abspath(folder)) for folder in self.folders}
        return sorted(names)

    def _add_archive(self, name: str, archive: Archive) -> None:
        for link in archive.links:
            self._leave_unread(link, "it is a link in an archive. Unpack that where the link works")
        if not (archive.members or archive.links or archive.is_cut):
            self._leave_unread(name, "it is an empty archive. Pack it again, or leave it out")
        before = len(self.logs)
        self._add_found(
            [member for member in archive.members if not _is_compiler_output(member.name)]
        )
        logs = set(self.logs[before:])
        last = next((member for member in reversed(archive.members) if member in logs), None)
        if last:
            last.ends_cut_archive = archive.is_cut
        elif archive.is_cut:
            self._leave_unread(name, "the archive is cut before its first log")

    def _keep_one(self, first: Source, second: Source) -> Source | None:
        """Returns the fuller of two files and skips the other, if that is only a copy of it or of
        its start."""
        if fuller := fuller_copy(first, second):
            self.skipped[(second if fuller is first else first).name] = f"a copy of {fuller.name}"
        return fuller

    def _without_copies(self, beside: list[Source], archived: list[Source]) -> list[Source]:
        """Returns the logs beside an archive, and those in it that are no copy of one of them."""
        by_head = defaultdict(list)
        for log in beside if archived else ():
            with suppress(Error):  # which reading it will report
                by_head[head_of(log)].append(log)
        new = []
        for log in archived:
            alike = by_head[head_of(log)]
            if original := next(
                (candidate for candidate in alike if fuller_copy(candidate, log) is candidate), None
            ):
                self.skipped[log.name] = f"a copy of {original.name}"
            else:
                new.append(log)
        return [*beside, *new]

    def _leave_unread(self, name: str, reason: str) -> None:
        self.skipped[name] = reason.removeprefix(f"{name}: ")
        self.unread.append(name)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        if not self._is_new(folder):
            return []
        with naming(folder):
            return sorted(os.scandir(folder), key=lambda entry: entry.name)

    def _walk(self, folder: str) -> Iterator[Source]:
        """Yields the files below a folder. Raises if that folder cannot be read, but only notes a
        subfolder that cannot."""
        waiting = self._entries(folder)[::-1]
        while waiting:
            entry = waiting.pop()
            try:
                if entry.is_dir():
                    waiting += reversed(self._entries(entry.path))
                elif entry.is_symlink() and not os.path.exists(entry.path):
                    self._leave_unread(entry.path, "it is a link that leads nowhere")
                elif _is_compiler_output(entry.path):
                    continue
                elif not stat.S_ISREG(entry.stat().st_mode):
                    self.skipped[entry.path] = "not a regular file"
                elif self._is_new(entry.path):
                    yield Source(entry.path, entry.stat().st_size)
            except Error as error:
                self._leave_unread(entry.path, str(error))
            except OSError as error:
                self._leave_unread(entry.path, error.strerror or str(error))

    def _add_side_file(self, source: Source) -> bool:
        """Returns whether the file belongs to an output folder, and if so adds it to that."""
        parent, base = os.path.split(source.name)
        match = _SIDE_NAME.fullmatch(base) or _COMPILED_NAME.fullmatch(base)
        if not match:
            return False
        if os.path.basename(parent) in ("dep_verify_dump", "kernel_aicpu"):
            parent = os.path.dirname(parent)
        folder = self.folders.setdefault(parent, OutputFolder(parent or "."))
        if named := _FOLDER_NAME.fullmatch(os.path.basename(os.path.abspath(parent))):
            folder.pid, folder.time = int(named["pid"]), int(named["time"].replace("_", ""))
        files = folder.files if match[1] in SIDE_FILES else folder.compiled
        if (first := files.setdefault(match[1], source)) is not source:
            if fuller := self._keep_one(first, source):
                files[match[1]] = fuller
            else:
                self._leave_unread(source.name, f"it differs from {first.name}, which was read")
        return True

    def find_renamed_topos(self) -> None:
        """Takes out of the logs each file that is a dyn_topo.txt under another name. A file that
        the user names is otherwise taken for a log, whatever it holds."""
        for source in list(self.logs):
            if source.repeatable and not _LOG_NAME.fullmatch(os.path.basename(source.name)):
                head = head_of(source, LONG_HEAD_BYTES)
                if not has_records(head) and _TOPO_HEADER.search(decode_text(head, "ignore")):
                    self.logs.remove(source)
                    self.folders[source.name] = OutputFolder(source.name, files={TOPO: source})

    def output_folders(self) -> list[OutputFolder]:
        """Returns the output folders. Many tools write a program.json, so a lone one counts only if
        there is no real folder."""
        folders = list(self.folders.values())
        likely = [
            folder for folder in folders if folder.files or folder.time or len(folder.compiled) > 1
        ]
        return likely or folders

    def _add_found(self, sources: list[Source]) -> None:
        """Sorts the files of a folder or an archive: first by name, and the rest by content."""
        others = []
        for source in sorted(sources, key=lambda source: source.name.split("/")):
            parent, base = os.path.split(source.name)
            if base.startswith("._"):
                self.skipped[source.name] = "macOS metadata"
            elif os.path.basename(os.path.abspath(parent)) == "plog" and _LAUNCHER_LOG.fullmatch(
                base
            ):
                self.skipped[source.name] = IS_IN_PLOG
                self.launcher_logs.append(source)
            elif _LOG_NAME.fullmatch(base) and os.access(source.path, os.R_OK):
                self.logs.append(source)
            elif base != CONFIG and not (
                self._add_side_file(source) or self._add_recording(source)
            ):
                others.append(source)
        archives = {}
        for source in others:
            try:
                head = head_of(source)
                if other := _as_other_input(source, head):
                    self.skipped[source.name] = other.what
                    self.not_runs.append((other, source.name))
                elif not is_data(source) and (archive := opened_archive(source, head)):
                    archives[source.name] = archive
                elif reason := why_unopened(source, head):
                    self._leave_unread(source.name, reason)
                elif holds_records(source):
                    self.logs.append(source)
                else:
                    self.skipped[source.name] = "it has no PyPTO record"
            except Error as error:
                self._leave_unread(source.name, str(error))
        for name, archive in archives.items():
            n_logs, n_launcher_logs = len(self.logs), len(self.launcher_logs)
            self._add_archive(name, archive)
            self.logs = self._without_copies(self.logs[:n_logs], self.logs[n_logs:])
            beside, archived = (
                self.launcher_logs[:n_launcher_logs],
                self.launcher_logs[n_launcher_logs:],
            )
            self.launcher_logs = self._without_copies(beside, archived)

    def streams(self, logs: list[Source]) -> list[Stream]:
        """Returns the logs grouped into streams, each with its files in order and without
        copies."""
        files: dict[tuple[tuple[str, ...], str], _LogFile] = {}
        for log in sorted(map(_log_file, logs), key=lambda log: log.source.name):
            first = files.setdefault((log.stream_key, log.time), log)
            if first is log:
                continue
            if fuller := self._keep_one(first.source, log.source):
                files[log.stream_key, log.time] = log._replace(source=fuller)
            else:  # another log under the same name
                key = (*log.stream_key, log.source.name)
                files[key, log.time] = log._replace(stream_key=key, stream_name=log.source.name)
        streams: list[Stream] = []
        for _, places in groupby(sorted(files), lambda place: place[0]):
            rotated = [files[place] for place in places]
            times = [int(log.time[:17]) if log.time else None for log in rotated]
            first_file = streams[-1].first_file + len(streams[-1].sources) if streams else 0
            sources = [log.source for log in rotated]
            streams.append(
                Stream(rotated[0].stream_name, rotated[0].pid, sources, times, first_file)
            )
        return streams


def listed_paths(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, (str, bytes, os.PathLike)) else list(paths)


def find_inputs(
    paths: Paths,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
    *,
    alone: Sequence[str] = (),
) -> Inputs:
    """Returns the logs and output folders at these paths. Raises if there is no log, unless one of
    the side files that `alone` names is there."""
    given = listed_paths(paths)
    finder = _Finder()
    for path in given:
        finder.add_path(path)
    for path in given:
        finder.add_recording_above(path)
    finder.note_missing_files()
    if TOPO in alone:
        finder.find_renamed_topos()
    has_enough = any(name in folder.files for folder in finder.folders.values() for name in alone)
    if not finder.logs and not has_enough:
        if finder.not_runs:
            other, name = finder.not_runs[0]
            raise other.error(name)
        where = ", ".join(map(os.fsdecode, given)) or "the list of paths"
        skipped = islice(finder.skipped.items(), 5)
        unread = "".join(f"\n  skipped {name}: {why}" for name, why in skipped)
        cause = "no PyPTO log is there."
        if alone:
            cause = f"no PyPTO log is there, and no {' or '.join(alone)}."
        raise Error(f"{where}: {cause}{unread}\n{HOW_TO_GET_A_LOG}")
    named = zip(SIDE_FILES, (program, None, topo, slot_mapping, None), strict=True)
    overrides = {name: source_of(path) for name, path in named if path is not None}
    streams, launcher_logs = finder.streams(finder.logs), finder.streams(finder.launcher_logs)
    folders = finder.output_folders()
    return Inputs(
        streams, folders, finder.skipped, overrides, finder.unread, launcher_logs, finder.recordings
    )


def launcher_logs_in(folder: PathLike) -> Inputs:
    """Returns inputs with only the logs of plog/, whether or not the folder has another log."""
    finder = _Finder()
    finder.add_path(folder)
    return Inputs([], [], {}, launcher_logs=finder.streams(finder.launcher_logs))


def recorded_names_in(folder: PathLike) -> list[str]:
    """Returns the names of a folder's logs and output folders, for `RecordingFile.files`."""
    finder = _Finder()
    finder.add_path(folder)
    return finder.recorded_names()
