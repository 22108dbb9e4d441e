"""The peak memory of each question, on the dense log and on ten times as much."""

import json
import shutil

import inputs
import pytest
from processes import COMMAND, peak_megabytes
from targets import QUESTION_INPUTS

import tilecodec as tc


@pytest.fixture(scope="module", params=QUESTION_INPUTS)
def run(request, logs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    copies, is_one_launch = QUESTION_INPUTS[request.param]
    if is_one_launch:
        inputs.one_launch(folder / "device-1_20261225120000000.log", copies * inputs.SIZES["dense"])
    for index in range(0 if is_one_launch else copies):
        (folder / f"device-1_2026122512000000{index}.log").hardlink_to(logs["dense"].path)
    yield request.param, folder, logs["dense"].counts["snapshots"] * copies
    shutil.rmtree(folder)


def answer(measured, run, command, *options):
    name, folder, _ = run
    peak, output = peak_megabytes(*COMMAND, command, folder, *options)
    measured[f"memory, {name}: {command}"] = peak
    return json.loads(output) if "--json" in options else None


def test_check(measured, run):
    assert answer(measured, run, "check", "--json")["coverage"]["accesses"] > 0


def test_tasks(measured, run):
    assert all(task["critical_path"] for task in answer(measured, run, "tasks", "--json")["tasks"])


def test_op(measured, run):
    assert answer(measured, run, "op", "0!0", "--launch", 0, "--task", 1, "--json")["function"]


def test_show(measured, run):
    last = run[2] - 1
    assert answer(measured, run, "show", "--snapshot", last, "--json")["snapshot"] == last


def test_why(measured, run):
    found = answer(measured, run, "why", "0!0", "1!0", "--launch", 0, "--task", 1, "--json")
    assert found["ordered"] is not None


def test_history(measured, run):
    fills = next(batch.fills for batch in tc.iter_trace(run[1]) if batch.fills.n_rows)
    cell = "--slot", fills["slot"][0], "--cell", fills["cell"][0]
    assert answer(measured, run, "history", *cell, "--launch", 0, "--json")["accesses"]


def test_diff(measured, run):
    assert answer(measured, run, "diff", run[1], "--json")["equal"]


def test_report(measured, run, tmp_path):
    answer(measured, run, "report", "--out", tmp_path / "report.html")
    assert "Checked " in (tmp_path / "report.html").read_text()
