"""A baseline outlasts edits of the kernel, and still hides only what it names."""

import json
import os
import shutil
from pathlib import Path

import data_sets
import operand_model
import pytest
from helpers import needs_shared
from operand_model import Function, Op, Task, Tensor

import tilecodec as tc

T = Tensor(4096, (32, 64))
BASELINE = Path("project/ci/known.json")
RACY, OTHER = "    out[0] = a(x)", "    out[1] = b(x)"


@pytest.fixture
def run_of(tmp_path, monkeypatch):
    """Saves a kernel's lines, and a run in which each of the `racing` lines races with itself."""
    monkeypatch.chdir(tmp_path)
    BASELINE.parent.mkdir(parents=True)

    def save(lines, *racing, file="project/kernels/rms.py", kernel="rms"):
        Path(os.path.normpath(file)).parent.mkdir(parents=True, exist_ok=True)
        Path(os.path.normpath(file)).write_text("\n".join(lines) + "\n")
        writes = [Op(writes=(T[row : row + 1],), line=line) for row, line in enumerate(racing)]
        functions = [Function([write]) for write in writes] * 2
        run = operand_model.save(tmp_path / "run", [Task(functions)])
        for path in filter(Path.is_file, run.rglob("*")):
            text = path.read_bytes().replace(b"/project/kernel.py", bytes(tmp_path / file))
            path.write_bytes(text.replace(b"kernel0", kernel.encode()))
        return run

    first = save(["def rms():", RACY, OTHER], 2, file="project/tests/../kernels/rms.py")
    tc.write_baseline(tc.check(first), BASELINE)
    return save


def reported(run, baseline=BASELINE):
    overlaps = tc.check(run, baseline=baseline).overlaps
    return sorted({int(overlap.first_source.rpartition(":")[2]) for overlap in overlaps})


def test_paths_are_normalised_and_relative_to_the_baseline(run_of, tmp_path, monkeypatch):
    [entry] = json.loads(BASELINE.read_text())["accepted"]
    assert entry["first"] == "../kernels/rms.py:2" and entry["first_text"] == RACY.strip()
    sarif = json.dumps(tc.to_sarif(tc.check("run")))
    assert '"uri": "project/kernels/rms.py"' in sarif and "/../" not in sarif
    monkeypatch.chdir("project/kernels")
    assert not reported(tmp_path / "run", "../ci/known.json")


def test_a_run_from_a_checkout_that_is_gone(run_of):
    Path("project").rename("elsewhere")
    assert not reported("run", "elsewhere/ci/known.json")


def test_an_unfinished_recording_drops_no_entry(run_of):
    run, before = run_of(["def rms():", OTHER], 2, kernel="norm"), BASELINE.read_bytes()
    shutil.copyfile(data_sets.BUNDLED / "recording-1.json", run / "tilecodec-recording.json")
    with pytest.raises(tc.Error, match="unfinished, and would drop 1 of"):
        tc.write_baseline(tc.check(run), BASELINE, force=True)
    assert BASELINE.read_bytes() == before


def test_another_checkout(run_of):
    shutil.copytree("project", "copy")
    run = run_of(["def rms():", RACY], 2, file="copy/kernels/rms.py")
    assert not reported(run, "copy/ci/known.json") and reported(run) == [2]


@pytest.mark.parametrize(
    ("lines", "racing", "left"),
    [
        (["import os", "def rms():", RACY, OTHER], [3], []),
        (["def rms():", "    if x:", "        out[0]=a( x )  # it's known"], [3], []),
        (["def copy():", RACY, "def rms():", RACY], [4], []),
        (["def rms():", OTHER, RACY], [2, 3], [2]),
        (["def rms():", OTHER, RACY], [2], [2]),
        (["def rms():", RACY, OTHER, RACY], [2, 4], [4]),
        (["def rms():", RACY, OTHER, RACY], [4], [4]),
        (["", "def rms():", RACY, OTHER, RACY], [3, 5], [5]),
    ],
)
def test_edits(run_of, lines, racing, left):
    assert reported(run_of(lines, *racing)) == left


def test_equal_lines_that_move_together(run_of):
    tc.write_baseline(tc.check(run_of(["def rms():", RACY, RACY], 2, 3)), BASELINE, force=True)
    assert not reported(run_of(["", "def rms():", RACY, RACY], 3, 4))


def test_another_kernel_with_the_same_line(run_of):
    assert reported(run_of(["def rms():", RACY], 2, kernel="norm")) == [2]


def test_a_renamed_file(run_of):
    os.remove("project/kernels/rms.py")
    assert not reported(run_of(["def rms():", RACY], 2, file="project/norms.py"))


def test_a_run_from_before_the_edit(run_of):
    source = Path("project/kernels/rms.py")
    source.write_text("import os\n" + source.read_text())
    os.utime(source, (2**32, 2**32))
    assert not reported("run")
    with pytest.warns(tc.InputWarning, match="newer than the run"):
        tc.write_baseline(tc.check("run"), BASELINE, force=True)
    assert json.loads(BASELINE.read_text())["accepted"][0]["first_text"] == RACY.strip()
    source.unlink()
    assert not reported("run")


def test_reasons_follow_their_lines(run_of):
    content = json.loads(BASELINE.read_text())
    content["accepted"][0]["reason"] = "known"
    BASELINE.write_text(json.dumps(content))
    tc.write_baseline(tc.check(run_of(["def rms():", OTHER, RACY], 2, 3)), BASELINE, force=True)
    reasons = [entry.get("reason") for entry in json.loads(BASELINE.read_text())["accepted"]]
    assert reasons == [None, "known"]


def test_version_2_is_relative_to_the_working_folder_and_may_have_any_key(run_of):
    line = "project/tests/../kernels/rms.py:2"
    entry = {"first": line, "second": line, "tensor": "unnamed", "hazard": "WAW", "kernel": "mine"}
    BASELINE.write_text(json.dumps({"format_version": 2, "accepted": [entry]}))
    assert not reported("run")
    tc.write_baseline(tc.check("run"), BASELINE, force=True)
    assert json.loads(BASELINE.read_text())["accepted"][0]["user_kernel"] == "mine"


@needs_shared
@pytest.mark.parametrize("version", [1, 2])
def test_stored_baselines(version):
    baseline = data_sets.CASES / f"baseline-{version}.json"
    assert tc.check(data_sets.RUNS / "refill" / "run", baseline=baseline).status == 0
