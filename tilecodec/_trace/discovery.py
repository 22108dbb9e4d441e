"""Sorts the paths that a user gives into streams of logs, and the files beside them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from tilecodec._errors import Error
from tilecodec._sources.compression import Peeked
from tilecodec._sources.source import PathLike, Source, naming, source_of
from tilecodec._sources.text import COLOURS, as_utf8

Paths = PathLike | Iterable[PathLike]

HOW_TO_GET_TABLES = """\
To get tables:
  - Run with ASCEND_GLOBAL_LOG_LEVEL=0, and give the folder ~/ascend/log/debug.
  - Include the host's log, pypto-simulation-*.log. A launch served from the control-flow cache
    was stitched on the host, so the device's log has no tables for it.
  - For tables from the device itself, use a verbose build: ENABLE_COMPILE_VERBOSE_LOG 1."""

_PACKED = r"(?:\.(?:gz|xz|zst|zstd|bz2|txt))?"
_LOG_NAME = re.compile(rf"(.+-([0-9]{{1,10}}))_([0-9]{{8,20}})\.log{_PACKED}")
_SIDE_NAME = re.compile(
    rf"(program\.tifwkbintxt|program\.tifwkbin|dyn_topo\.txt|slot_mapping\.csv){_PACKED}"
)
_FOLDER_NAME = re.compile(r"output_([0-9]{8})_([0-9]{6})_([0-9]{3})[0-9]*_([0-9]+)(?:_.*)?")
_RECORD = re.compile(rb"\] (?:PYPTO|AICPU)\([0-9]")
_SNIFF_BYTES = 1 << 20


@dataclass
class Stream:
    """The rotated files of one process, in order. Times are YYYYMMDDhhmmssmmm, or None."""

    name: str
    pid: int | None
    sources: list[Source] = field(default_factory=list)
    times: list[int | None] = field(default_factory=list)
    first_file: int = 0


@dataclass
class RunFolder:
    """The files that one compilation left, by their usual names."""

    name: str
    pid: int | None = None
    time: int | None = None
    files: dict[str, Source] = field(default_factory=dict)


@dataclass
class Inputs:
    streams: list[Stream]
    folders: list[RunFolder]
    #: Files that were not read, each with the reason.
    skipped: dict[str, str]
    #: Side files named by options, which apply to every launch.
    overrides: dict[str, Source] = field(default_factory=dict)

    @cached_property
    def files(self) -> list[str]:
        names: list[str] = []
        for stream in self.streams:
            names += [""] * (stream.first_file - len(names)) + [
                source.name for source in stream.sources
            ]
        return names

    def only(self, index: int) -> Inputs:
        """Small enough to send to another machine, with every number unchanged."""
        streams = [s if i == index else Stream(s.name, s.pid) for i, s in enumerate(self.streams)]
        return Inputs(streams, self.folders, self.skipped, self.overrides)


def has_records(text: bytes) -> bool:
    return bool(
        _RECORD.search(text) or (b"\x1b" in text and _RECORD.search(COLOURS.sub(b"", text)))
    )


def _archive(source: Source) -> tuple[list[Source], bool] | None:
    """The files in an archive, and whether it is cut. None for anything else."""
    if not source.is_file():
        return None
    with naming(source.name):
        with source.open() as content:
            head = Peeked(content, 512).head
        is_zip = head.startswith((b"PK\x03\x04", b"PK\x05\x06")) and source.is_plain_file()
        if not is_zip and head[257:262] != b"ustar":
            return None
        from tilecodec._sources.archives import list_members

        return list_members(source, is_zip)


def _path_order(name: str) -> list[str]:
    return name.split("/")


class _Finder:
    def __init__(self) -> None:
        self.logs: list[Source] = []
        self.folders: dict[str, RunFolder] = {}
        self.skipped: dict[str, str] = {}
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
        if archive := _archive(source):
            self._add_archive(source.name, *archive)
        else:
            self.logs.append(source)

    def _add_archive(self, name: str, members: list[Source], cut: bool) -> None:
        self._add_found(members)
        logs = set(self.logs)
        last = next((member for member in reversed(members) if member in logs), None)
        if last:
            last.ends_cut_archive = cut
        elif cut:
            self.skipped[name] = "the archive is cut before its first log"

    def _walk(self, folder: str) -> Iterator[Source]:
        if not self._is_new(folder):
            return
        with naming(folder):
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        for entry in entries:
            if entry.is_dir():
                yield from self._walk(entry.path)
            elif not entry.is_file():
                self.skipped[entry.path] = "not a regular file"
            elif self._is_new(entry.path):
                yield Source(entry.path, entry.stat().st_size)

    def _add_side_file(self, source: Source) -> bool:
        parent, base = os.path.split(source.name)
        match = _SIDE_NAME.fullmatch(base)
        if not match:
            return False
        if os.path.basename(parent) == "dep_verify_dump":
            parent = os.path.dirname(parent)
        folder = self.folders.setdefault(parent, RunFolder(parent or "."))
        if named := _FOLDER_NAME.fullmatch(os.path.basename(os.path.abspath(parent))):
            folder.pid, folder.time = int(named[4]), int("".join(named.groups()[:3]))
        folder.files.setdefault(match[1], source)
        return True

    def _add_found(self, sources: list[Source]) -> None:
        before, others = len(self.logs), []
        for source in sorted(sources, key=lambda source: _path_order(source.name)):
            parent, base = os.path.split(source.name)
            if os.path.basename(parent) == "plog":
                self.skipped[source.name] = "the compiler's log"
            elif base.startswith("._"):
                self.skipped[source.name] = "macOS metadata"
            elif _LOG_NAME.fullmatch(base):
                self.logs.append(source)
            elif not self._add_side_file(source):
                others.append(source)
        archives = []
        for source in others:
            try:
                if archive := _archive(source):
                    archives.append((source.name, archive))
                elif self._looks_like_log(source):
                    self.logs.append(source)
                else:
                    self.skipped[source.name] = "no PyPTO record in its first MiB"
            except Error as error:
                self.skipped[source.name] = str(error).removeprefix(f"{source.name}: ")
        # An archive beside logs is most likely a copy of them.
        has_logs = len(self.logs) > before
        for name, archive in archives:
            if has_logs:
                self.skipped[name] = "an archive beside other logs; name it to read it"
            else:
                self._add_archive(name, *archive)

    @staticmethod
    def _looks_like_log(source: Source) -> bool:
        with naming(source.name), source.open() as content:
            return has_records(Peeked(as_utf8(content), _SNIFF_BYTES).head)

    def streams(self) -> list[Stream]:
        groups: dict[str, Stream] = {}
        entries = []
        for source in self.logs:
            parent, base = os.path.split(source.name)
            named = _LOG_NAME.fullmatch(base)
            key = os.path.join(os.path.abspath(parent), named[1] + "\0" if named else base)
            entries.append(
                (
                    _path_order(key),
                    named[3].ljust(20, "0") if named else "",
                    base,
                    key,
                    named,
                    source,
                )
            )
        previous = None
        for _, time, _, key, named, source in sorted(entries, key=lambda entry: entry[:3]):
            if previous and previous[:2] == (key, time):
                self.skipped[source.name] = f"a copy of {previous[2]}"
                continue
            previous = key, time, source.name
            name = os.path.join(os.path.dirname(source.name), named[1]) if named else source.name
            stream = groups.setdefault(key, Stream(name, int(named[2]) if named else None))
            stream.sources.append(source)
            stream.times.append(int(time[:17]) if named else None)
        first = 0
        for stream in groups.values():
            stream.first_file, first = first, first + len(stream.sources)
        return list(groups.values())


def find_inputs(
    paths: Paths,
    program: PathLike | None = None,
    topo: PathLike | None = None,
    slot_mapping: PathLike | None = None,
) -> Inputs:
    given = [paths] if isinstance(paths, (str, bytes, os.PathLike)) else list(paths)
    finder = _Finder()
    for path in given:
        finder.add_path(path)
    if not finder.logs:
        where = ", ".join(map(os.fsdecode, given)) or "the list of paths"
        unread = "".join(
            f"\n  skipped {name}: {why}" for name, why in list(finder.skipped.items())[:5]
        )
        raise Error(
            f"{where}: no PyPTO log is there, so there are no tables.{unread}\n{HOW_TO_GET_TABLES}"
        )
    named = {"program.tifwkbintxt": program, "dyn_topo.txt": topo, "slot_mapping.csv": slot_mapping}
    overrides = {name: source_of(path) for name, path in named.items() if path is not None}
    return Inputs(finder.streams(), list(finder.folders.values()), finder.skipped, overrides)
