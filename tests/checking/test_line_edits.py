"""Whatever lines a log loses or repeats, a clean run has no finding and a racy one is not clean.
Where those lines are of no use, the status stays."""

import os
import random
import re

import data_sets
import pytest
from line_edits import Edit, EditableRun

import tilecodec as tc

RUNS = [
    *map(data_sets.run_of, data_sets.runs()),
    *(data_sets.RUNS / name / "run" for name in data_sets.real_runs()),
    *sorted(data_sets.RECORDINGS.glob("*/run")),
]
#: Lines of log to check for each run. Set more for a longer search.
EFFORT = int(os.environ.get("EDIT_EFFORT", 200_000))
ALLOWED = {0: (0, 3), 1: (1, 3), 3: (3,)}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.parent.name)
def test_random_edits(run, tmp_path):
    copy, chance = EditableRun(run, tmp_path / "run"), random.Random(run.parent.name)
    statuses = {path: tc.check(path).status for path in (copy.folder, copy.log)}
    for _ in range(min(max(EFFORT // len(copy.lines), 2), EFFORT // 5000)):
        copy.apply(edit := copy.draw(chance))
        path = chance.choice(list(statuses))
        allowed = [statuses[path]] if copy.is_harmless(edit) else ALLOWED[statuses[path]]
        result = tc.check(path)
        assert result.status in allowed, f"{edit} of {path}: {result}"
    copy.remove_useless_lines(chance)
    assert tc.check(copy.folder).status == statuses[copy.folder]


def without(first, last):
    return lambda lines: lines[: first - 1] + lines[last:]


def replaced(old, new, only=None):
    return lambda lines: [
        re.sub(old, new, line) if only in (None, number) else line
        for number, line in enumerate(lines, 1)
    ]


CASES = [
    ("9.1-refill", replaced(b"CellMatchStitchHandle", b"CellMatchStitchHandlr"), (1, 3)),
    ("9.1-refill", replaced(b"(?s).*CellMatchStitchHandle.*", b""), (1, 3)),
    ("9.2-rows-dropped-edge", without(223, 223), (1, 3)),
    ("9.2-rows-dropped-edge", replaced(b"^(.{112}).*", rb"\1", 223), (1, 3)),
    ("9.2-rows-dropped-edge", without(222, 234), (1, 3)),
    ("9.2-stencil", replaced(b"HandleOneStitch", b"HandleOneStitcH"), (1, 3)),
    ("9.2-rows", without(272, 272), (0, 3)),
    ("9.2-rows", replaced(b"myTaskid=40001", b"myTaskid=40", 205), (0, 3)),
    ("9.2-rows", without(177, 177), (0, 3)),
    ("9.2-rows", lambda lines: lines[:142] + lines[141:], (0, 3)),
    ("9.1-hazards", without(1, 309), (3,)),
]


@pytest.mark.parametrize(
    ("name", "edit", "allowed"), [case for case in CASES if case[0] in data_sets.runs()]
)
def test_edits_that_gave_a_wrong_status(name, edit, allowed, tmp_path):
    copy = EditableRun(data_sets.run_of(name), tmp_path / "run")
    true_pairs = {(pair.first.op, pair.second.op) for pair in tc.check(copy.folder).unordered}
    lines = edit(copy.lines)
    assert lines != copy.lines
    copy.log.write_bytes(b"".join(lines))
    for result in map(tc.check, (copy.folder, copy.log)):
        assert result.status in allowed and not result.faults
        assert {(pair.first.op, pair.second.op) for pair in result.unordered} <= true_pairs


FOUND_BY_SEARCH = [
    ("9.1-overflow", "log", Edit("delete range", 3631, 3634, 0), 3),
    ("lanes-overlap", "folder", Edit("tail", 761, 762, 0), 3),
    ("mlp-hang-stock", "log", Edit("head", 145, 146, 88), 3),
    ("stencil-fenced", "folder", Edit("repeat range", 105, 303, 0), 3),
]


@pytest.mark.parametrize(("name", "given", "edit", "status"), FOUND_BY_SEARCH)
def test_rare_edits(name, given, edit, status, tmp_path):
    if name not in (runs := {run.parent.name: run for run in RUNS}):
        pytest.skip("the run is in ../shared")
    copy = EditableRun(runs[name], tmp_path / "run")
    copy.apply(edit)
    assert tc.check(getattr(copy, given)).status == status
