"""Sorts the paths that a user gives into streams of logs, and the files beside them."""

from __future__ import annotations

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import TYPE_CHECKING, NamedTuple

from tilecodec._errors import Error, naming
from tilecodec._io.blocks import BLOCK_BYTES, CutError, Peeked, Readable, read_fully
from tilecodec._io.source import PathLike, Source, source_of
from tilecodec._io.text import COLOURS, decode_text, text_blocks
from tilecodec._trace.inputs import (
    COMPILERS_LOG,
    CONFIG,
    HOW_TO_GET_A_LOG,
    SIDE_FILES,
    TOPO,
    Inputs,
    RunFolder,
    Stream,
)
from tilecodec._trace.other_inputs import OtherInput, other_input

if TYPE_CHECKING:
    from tilecodec._io.archives import Archive

Paths = PathLike | Iterable[PathLike]

_PACKED = r"(?:\.(?:gz|xz|zst|zstd|bz2|txt))?"
_LOG_NAME = re.compile(r"(?P<stem>.+-(?P<pid>[0-9]{1,10}))_(?P<time>[0-9]{8,20})\.log" + _PACKED)
_SIDE_NAME = re.compile(f"({'|'.join(map(re.escape, SIDE_FILES))}){_PACKED}")
_COMPILED_NAME = re.compile(
    r"(program\.json|expression_0\.h|(?:controlFlow_host|control_flow_expr_table)_[0-9_]+\.cpp)"
    + _PACKED
)
_FOLDER_NAME = re.compile(
    r"output_(?P<time>[0-9]{8}_[0-9]{6}_[0-9]{3})[0-9]*_(?P<pid>[0-9]+)(_.*)?"
)
_SAVED_LOG = re.compile(r"(?i)log|std(out|err)|\.(out|zip|tar|tgz)\b")
_RECORD = re.compile(rb"\] (?:PYPTO|AICPU)\([0-9]")
#: These are read too, though they are not records of PyPTO's log.
_FOREIGN_ERROR = re.compile(rb"\[ERROR\] RUNTIME\(|\[Error\]: [^\n]{0,200}, device_id: ")
_TOPO_HEADER = re.compile(rb"(?i)seqNo")
_CONTROL_CODES = re.compile(rb"[\0-\6\x0e-\x1a\x1c-\x1f]")
_BINARY_SAMPLE = 4096
_SNIFF_BYTES = 1 << 20


class _LogFile(NamedTuple):
    """Files with one `stream_key` are one stream. `time` has 20 digits, or none."""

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


def _is_compiler_output(path: str) -> bool:
    """An output folder has thousands of files. One is opened only if its name says that it is of
    use, or if it lies at the top and is named as a user would name a log."""
    *folders, name = os.path.abspath(path).split("/")
    if any(kind.fullmatch(name) for kind in (_LOG_NAME, _SIDE_NAME, _COMPILED_NAME)):
        return False
    if _FOLDER_NAME.fullmatch(folders[-1]):
        return not _SAVED_LOG.search(name)
    return any(map(_FOLDER_NAME.fullmatch, folders))


def has_records(head: bytes) -> bool:
    return bool(
        _RECORD.search(head) or _RECORD.search(COLOURS.sub(b"", decode_text(head, errors="ignore")))
    )


def _head_of(source: Source, size: int) -> bytes:
    with naming(source.name), source.open() as content:
        return Peeked(content, size).head


def _as_archive(source: Source, head: bytes) -> Archive | None:
    is_zip = head.startswith((b"PK\x03\x04", b"PK\x05\x06")) and source.is_plain_file()
    if not is_zip and head[257:262] != b"ustar":
        return None
    from tilecodec._io.archives import list_archive

    with naming(source.name):
        return list_archive(source, is_zip)


def _holds_records(source: Source) -> bool:
    """A program can print any amount before its first kernel, so all of a text is searched."""
    with naming(source.name), source.open() as opened:
        content = Peeked(opened, _SNIFF_BYTES)
        if has_records(content.head):
            return True
        sample = decode_text(content.head, "ignore").strip(b"\0")
        if len(_CONTROL_CODES.findall(sample[:_BINARY_SAMPLE])) > _BINARY_SAMPLE // 20:
            return False
        tail = b""
        for block in text_blocks(content):
            text = COLOURS.sub(b"", tail + block)
            if _RECORD.search(text) or _FOREIGN_ERROR.search(text):
                return True
            tail = block[-300:]
    return False


def _as_other_input(source: Source, head: bytes) -> OtherInput | None:
    """A program can print anything before its log, even an export."""
    other = other_input(source.name, head)
    return other if other and not _holds_records(source) else None


def _next_block(content: Readable) -> bytes:
    with suppress(CutError):
        return read_fully(content, BLOCK_BYTES)
    return b""


def _fuller(first: Source, second: Source) -> Source | None:
    """The one that has all of the other, once both are unpacked: the first if they are equal."""
    with suppress(Error, OSError), first.open() as one, second.open() as other:
        while (own := _next_block(one)) == (theirs := _next_block(other)) and own:
            pass
        return first if own.startswith(theirs) else second if theirs.startswith(own) else None
    return None


class _Finder:
    def __init__(self) -> None:
        self.logs: list[Source] = []
        self.launcher_logs: list[Source] = []
        self.folders: dict[str, RunFolder] = {}
        self.skipped: dict[str, str] = {}
        self.unread: list[str] = []
        self.others: list[tuple[OtherInput, str]] = []
        self._seen: set[object] = set()

    def _is_new(self, path: str) -> bool:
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
        if not self._is_new(name) or self._add_side_file(source):
            return
        head = _head_of(source, _BINARY_SAMPLE) if source.is_file() else b""
        if other := _as_other_input(source, head):
            raise other.error(name)
        if archive := _as_archive(source, head):
            self._add_archive(source.name, archive)
        else:
            self.logs.append(source)

    def _add_archive(self, name: str, archive: Archive) -> None:
        before = len(self.logs)
        self._add_found([own for own in archive.members if not _is_compiler_output(own.name)])
        logs = set(self.logs[before:])
        last = next((member for member in reversed(archive.members) if member in logs), None)
        if last:
            last.ends_cut_archive = archive.is_cut
        elif archive.is_cut:
            self._leave_unread(name, "the archive is cut before its first log")

    def _keep_one(self, first: Source, second: Source) -> Source | None:
        """The fuller, if the other is only a copy of it or of its start."""
        if fuller := _fuller(first, second):
            self.skipped[(second if fuller is first else first).name] = f"a copy of {fuller.name}"
        return fuller

    def _without_copies(self, beside: list[Source], archived: list[Source]) -> list[Source]:
        """An archive beside logs is mostly a copy of them."""
        by_head = defaultdict(list)
        for log in beside if archived else ():
            with suppress(Error):  # which reading it will report
                by_head[_head_of(log, _BINARY_SAMPLE)].append(log)
        new = []
        for log in archived:
            alike = by_head[_head_of(log, _BINARY_SAMPLE)]
            if original := next((own for own in alike if _fuller(own, log) is own), None):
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
        """Only the folder that the user names must be readable."""
        waiting = self._entries(folder)[::-1]
        while waiting:
            entry = waiting.pop()
            try:
                if entry.is_dir():
                    waiting += reversed(self._entries(entry.path))
                elif _is_compiler_output(entry.path):
                    continue
                elif not stat.S_ISREG(entry.stat().st_mode):
                    self.skipped[entry.path] = "not a regular file"
                elif self._is_new(entry.path):
                    yield Source(entry.path, entry.stat().st_size)
            except Error as error:
                self._leave_unread(entry.path, str(error))
            except OSError as error:
                if entry.is_symlink() and not _SAVED_LOG.search(entry.name):
                    self.skipped[entry.path] = "a link that leads nowhere"
                else:
                    self._leave_unread(entry.path, error.strerror or str(error))

    def _add_side_file(self, source: Source) -> bool:
        parent, base = os.path.split(source.name)
        match = _SIDE_NAME.fullmatch(base) or _COMPILED_NAME.fullmatch(base)
        if not match:
            return False
        if os.path.basename(parent) in ("dep_verify_dump", "kernel_aicpu"):
            parent = os.path.dirname(parent)
        folder = self.folders.setdefault(parent, RunFolder(parent or "."))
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
        """A file that the user names is otherwise taken for a log, whatever it holds."""
        for source in list(self.logs):
            if source.repeatable and not _LOG_NAME.fullmatch(os.path.basename(source.name)):
                head = _head_of(source, _SNIFF_BYTES)
                if not has_records(head) and _TOPO_HEADER.search(decode_text(head, "ignore")):
                    self.logs.remove(source)
                    self.folders[source.name] = RunFolder(source.name, files={TOPO: source})

    def run_folders(self) -> list[RunFolder]:
        """Many tools write a program.json, so one that stands alone must not hide a real folder."""
        folders = list(self.folders.values())
        likely = [own for own in folders if own.files or own.time or len(own.compiled) > 1]
        return likely or folders

    def _add_found(self, sources: list[Source]) -> None:
        others = []
        for source in sorted(sources, key=lambda source: source.name.split("/")):
            parent, base = os.path.split(source.name)
            if base.startswith("._"):
                self.skipped[source.name] = "macOS metadata"
            elif os.path.basename(os.path.abspath(parent)) == "plog" and ".log" in base:
                self.skipped[source.name] = COMPILERS_LOG
                self.launcher_logs.append(source)
            elif _LOG_NAME.fullmatch(base) and os.access(source.path, os.R_OK):
                self.logs.append(source)
            elif base != CONFIG and not self._add_side_file(source):
                others.append(source)
        archives = {}
        for source in others:
            try:
                head = _head_of(source, _BINARY_SAMPLE)
                if other := _as_other_input(source, head):
                    self.skipped[source.name] = other.what
                    self.others.append((other, source.name))
                elif source.is_file() and (archive := _as_archive(source, head)):
                    archives[source.name] = archive
                elif _holds_records(source):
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
        for _, own in groupby(sorted(files), lambda place: place[0]):
            rotated = [files[place] for place in own]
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
    """There must be a log, or else one of the side files that will do `alone`."""
    given = listed_paths(paths)
    finder = _Finder()
    for path in given:
        finder.add_path(path)
    if TOPO in alone:
        finder.find_renamed_topos()
    has_enough = any(name in own.files for own in finder.folders.values() for name in alone)
    if not finder.logs and not has_enough:
        if finder.others:
            other, name = finder.others[0]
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
    folders = finder.run_folders()
    return Inputs(streams, folders, finder.skipped, overrides, finder.unread, launcher_logs)


def launcher_logs_in(folder: PathLike) -> Inputs:
    """Just those, whether or not there is another log."""
    finder = _Finder()
    finder.add_path(folder)
    return Inputs([], [], {}, launcher_logs=finder.streams(finder.launcher_logs))
