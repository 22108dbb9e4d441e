"""Random edits of a log, of the kinds that a logger, a full disk or a rotation make."""

import re
from typing import NamedTuple

import data_sets

# Most lines of a log say nothing about dependencies, so half of the edits aim at those that do.
_TELLING = re.compile(
    rb"(?i)stitch|CellMatch|cell\[|rootKey|devtask|#(in|out)cast|succ|segment|\[ERROR|parallel"
)
# Whole records about the runtime's own memory and threads.
_USELESS = re.compile(
    rb"\[(DEBUG|INFO).*\[(slab_ws_allocator\.h|dev_workspace\.(cpp|h)|aicore_hal\.h):\d+\]"
    rb"(?!.*get (in|out)cast).*\n"
)
KINDS = ("delete", "repeat", "cut", "delete range", "repeat range", "cut range", "head", "tail")


class Edit(NamedTuple):
    """Lines count from 0. `kept` is how many bytes a cut leaves of the first."""

    kind: str
    start: int
    end: int
    kept: int

    def applied(self, lines):
        before, chosen, after = lines[: self.start], lines[self.start : self.end], lines[self.end :]
        stump = chosen[0][: self.kept]
        parts = {
            "delete": (before, after),
            "repeat": (before, chosen, chosen, after),
            "cut": (before, [stump, b"\n"], after),
            "head": (before, [stump]),
            "tail": (chosen, after),
        }[self.kind.split()[0]]
        return b"".join(line for part in parts for line in part)


class EditableRun:
    """A copy of a run, whose largest log can be edited."""

    def __init__(self, run, folder):
        self.folder = data_sets.editable_copy(run, folder)
        logs = [path for path in folder.glob("log/**/*.log*") if path.parent.name != "plog"]
        packed = max(logs, key=lambda path: path.stat().st_size)
        self.lines = data_sets.read(packed).splitlines(True)
        packed.unlink()
        self.log = packed.with_name(packed.name.removesuffix(".xz").removesuffix(".gz"))
        self.log.write_bytes(b"".join(self.lines))
        self._telling = [at for at, line in enumerate(self.lines) if _TELLING.search(line)]

    def draw(self, random):
        kind = random.choice(KINDS)
        start = random.choice(random.choice((self._telling, range(len(self.lines)))))
        start = max(start, kind == "head")  # without any record, it is no log
        count = round(2 ** random.uniform(1, 9)) if "range" in kind else 1
        return Edit(kind, start, start + count, random.randrange(len(self.lines[start])))

    def is_harmless(self, edit):
        is_whole = edit.kind.split()[0] in ("delete", "repeat")
        return is_whole and all(map(_USELESS.fullmatch, self.lines[edit.start : edit.end]))

    def remove_useless_lines(self, random):
        kept = [
            line for line in self.lines if not _USELESS.fullmatch(line) or random.random() < 0.2
        ]
        assert len(kept) < len(self.lines)
        self.log.write_bytes(b"".join(kept))

    def apply(self, edit):
        self.log.write_bytes(edit.applied(self.lines))
