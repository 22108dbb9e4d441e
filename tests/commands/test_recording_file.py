"""A recording says itself whether it is whole, and which test made each launch."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import data_sets
import pytest
from helpers import COMMAND
from recorded import SLEEP, program, wait_for

import tilecodec as tc
from tilecodec._trace.discovery import find_inputs

pytestmark = pytest.mark.usefixtures("installed")

FILE = Path("out/tilecodec-recording.json")
CLEAN = "refill-fenced"


def unknowns(*paths):
    return {unknown.reason: unknown.message for unknown in tc.check(paths).unknown}


def test_the_file_has_the_command_and_the_ending():
    Path("site/pypto-9.2.0.dist-info").mkdir()
    Path("site/pypto-9.2.0.dist-info/METADATA").write_text("Version: 9.2.0\n")
    assert tc.record(program(CLEAN), "out", timeout=500).status == 0
    content = json.loads(FILE.read_text())
    assert (content["command"], content["pypto"]) == (program(CLEAN), "9.2.0")
    assert content["ending"] == {"returncode": 0, "stopped": None}
    assert content["settings"]["timeout"] == 500 and "PATH" not in content["settings"]["variables"]
    assert str(FILE) not in tc.decode("out").skipped


def test_a_stored_file_of_version_1():
    data_sets.editable_copy(data_sets.RUNS / CLEAN / "run", Path("out"))
    shutil.copyfile(data_sets.BUNDLED / "recording-1.json", FILE)
    assert "running then: test_a.py::test_b" in unknowns("out")["recording_unfinished"]


def test_a_folder_belongs_to_the_innermost_recording():
    assert tc.record(program(CLEAN), "out").succeeded
    assert not tc.record(program(CLEAN, "sys.exit(7)"), "out/inner").succeeded
    inputs = find_inputs("out")
    assert inputs.recording_of("out/output/any").ending.returncode == 0
    assert inputs.recording_of("out/inner/output/any").ending.returncode == 7
    assert inputs.recording_of("outside/output/any") is None


def test_a_recording_that_is_being_written_or_whose_recorder_was_killed():
    with subprocess.Popen([*COMMAND, "record", "-o", "out", *program(CLEAN, SLEEP)]) as recorder:
        wait_for(Path("out/ready").exists)
        meanwhile = unknowns("out")
        recorder.kill()
    assert "still being written" in meanwhile["recording_unfinished"]
    assert unknowns("out") == meanwhile


def test_a_failure_shows_however_the_recording_is_given():
    tc.record(program(CLEAN, "sys.exit(7)"), "out")
    archive = shutil.make_archive("packed", "gztar", ".", "out")
    for paths in (["out"], ["out/log", "out/output"], list(Path("out").iterdir()), [archive]):
        [(reason, message)] = unknowns(*paths).items()
        assert reason == "recording_unfinished" and "status 7" in message
    assert tc.check(tc.read_trace("out")).status == tc.write_report("out", "page.html").status == 3
    FILE.unlink()
    assert not unknowns("out")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[:50], "not JSON"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 9'), "is 9"),
        (lambda text: text.replace('"returncode": 0', '"returncode": "0"'), "ending.returncode"),
    ],
)
def test_a_file_that_cannot_be_read(edit, cause):
    tc.record(program(CLEAN), "out")
    FILE.write_text(edit(FILE.read_text()))
    assert cause in unknowns("out")["unread_file"]


def other_kernel(target):
    """A statement that compiles a kernel into a folder, and never launches it."""
    [source] = (data_sets.RUNS / "chain").glob("run/output/*")
    ignored = "shutil.ignore_patterns('dyn_topo*', 'dep_verify_dump')"
    return (
        f"shutil.copytree({str(source)!r}, {target}, ignore={ignored}, copy_function=shutil.copy)"
    )


@pytest.mark.parametrize("is_same_process", [False, True])
def test_a_kernel_that_was_never_launched(is_same_process):
    [launched] = (data_sets.RUNS / CLEAN).glob("run/output/*")
    name = f"output_20990101_000000_000000_{launched.name.split('_')[4] if is_same_process else 5}"
    assert (
        tc.record(program(CLEAN, other_kernel(f"recording / 'output/{name}'")), "out").status == 0
    )
    FILE.unlink()
    assert name in unknowns("out")["no_log"]


def test_a_copy_that_lacks_a_process():
    second = f"shutil.copytree({str(data_sets.RUNS / 'refill/run')!r}, recording / 'rank1')"
    assert tc.record(program(CLEAN, second), "out").status == 1
    Path("out/rank1").rename("rank1")
    assert "lists it, and it is missing" in unknowns("out")["unread_file"]


@pytest.mark.parametrize("output", ["output", "work/pypto", "elsewhere/output"])
def test_a_compilation_outside_the_recording(tmp_path, monkeypatch, output):
    monkeypatch.setenv("ASCEND_WORK_PATH", str(tmp_path / "work"))
    earlier, new = (tmp_path / output / f"output_2026010{day}_000000_000000_5" for day in (1, 2))
    exec(other_kernel(repr(str(earlier))))
    (earlier.parent / "output_20260103_000000_000000_6").mkdir()
    # Only the working folder of a child leads to the last.
    enter = f"os.chdir({str(tmp_path / 'elsewhere')!r}); import time; time.sleep(2)"
    steps = [enter] * output.startswith("elsewhere")
    assert tc.record(program(CLEAN, *steps), "first").status == 0
    assert tc.record(program(CLEAN, other_kernel(repr(str(new))), *steps), "out").status == 3
    assert str(new) in unknowns("out")["no_log"]


SUITE = '''
import os, re, subprocess, sys, time
from datetime import datetime
from pathlib import Path
import pytest, data_sets

def launch(name):
    """Leaves the files of a real run, as if this process had just made them."""
    run, pid, now = data_sets.RUNS / name / "run", os.getpid(), datetime.now()
    output = Path(os.environ["TILE_FWK_OUTPUT_DIR"], f"output_{now:%Y%m%d_%H%M%S_%f}_{pid}")
    data_sets.editable_copy(next(run.glob("output/*")), output)
    text = data_sets.read(next(run.rglob("pypto-simulation-*")))
    stamp = f"):{datetime.now():%Y-%m-%d %H:%M:%S.%f}"[:-3].encode()
    name = f"pypto-simulation-{pid}_20260101000000000.log"
    log = Path(os.environ["ASCEND_PROCESS_LOG_PATH"], name)
    log.parent.mkdir(exist_ok=True)
    with log.open("ab") as file:
        file.write(re.sub(rb"\\):[\\d-]{10} [\\d:.]{12}", stamp, text))
    time.sleep(0.01)

@pytest.mark.parametrize("size", ["small", "<b>a b</b>", "large"])
def test_rows(size):
    launch("refill" if " " in size else "refill-fenced")

def test_in_a_child():
    code = "import time, test_suite; time.sleep(2); test_suite.launch('spill')"
    subprocess.run([sys.executable, "-c", code], check=True)

def test_without_a_kernel():
    assert not os.environ.get("FAIL")
'''
RACY_TEST = "test_suite.py::test_rows[<b>a b</b>]"


@pytest.fixture
def suite(monkeypatch):
    Path("test_suite.py").write_text(SUITE)
    monkeypatch.setenv("PYTHONPATH", str(Path(data_sets.__file__).parent), prepend=os.pathsep)
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    return [sys.executable, "-m", "pytest", "-q", "test_suite.py"]


@pytest.mark.parametrize("workers", [[], ["-n2"]])
def test_each_finding_names_its_test(suite, workers):
    if workers:
        pytest.importorskip("xdist")
    recording = tc.record([*suite, *workers], "out")
    result = tc.check("out")
    tests = {(call.stream, call.launch): call.test for call in result.calls}
    assert recording.succeeded and {tests[race.stream, race.launch] for race in result.races} >= {
        RACY_TEST
    }
    assert {tests[fault.stream, fault.launch] for fault in result.faults} == {
        "test_suite.py::test_in_a_child"
    }
    assert f"  test     {RACY_TEST}\n" in str(result) and "[small]" not in str(result)
    messages = [found["message"]["text"] for found in tc.to_sarif(result)["runs"][0]["results"]]
    assert any(r"test: test_suite.py::test_rows\[<b>a b</b>\]" in text for text in messages)
    tc.write_report("out", "page.html")
    assert "test_rows[&lt;b&gt;a b&lt;/b&gt;]" in Path("page.html").read_text()


def test_unknowns_name_their_tests(suite, monkeypatch):
    monkeypatch.setenv("FAIL", "1")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    tc.record([*suite, "-k", "small or without"], "out")
    assert "failed: test_suite.py::test_without_a_kernel" in unknowns("out")["recording_unfinished"]
    for path in Path("out").rglob("program.json*"):
        path.unlink()
    assert "in test test_suite.py::test_rows[small]" in " ".join(str(tc.check("out")).split())


def test_a_command_that_replaces_pythonpath_still_runs(suite):
    path = f"PYTHONPATH={Path(data_sets.__file__).parent}"
    recording = tc.record(["env", path, *suite, "-k", "small"], "out")
    assert recording.status == 0 and "pytest named no test" in recording.notes[0]
