"""Records kernel.py with the real PyPTO. That has an environment of its own, so pytest runs this
file only when it is named: PYPTO_PYTHON=env/bin/python pytest tests/simulator/record_kernel.py"""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import data_sets
import pytest
from exports import as_exported
from helpers import needs_shared, run_command

import tilecodec as tc

KERNEL = Path(__file__).with_name("kernel.py")


def record(folder, *words, kernel=KERNEL, options=()):
    command = os.path.abspath(os.environ["PYPTO_PYTHON"]), kernel, *words
    done = run_command("record", "--json", *options, "--", *command, cwd=folder, text=True)
    found = json.loads(done.stdout)
    assert done.returncode == found["status"] and not found["notes"], done.stderr
    return found


def test_a_clean_kernel(tmp_path):
    found = record(tmp_path, "double_twice")
    [folder] = tmp_path.iterdir()
    assert found["status"] == 0 and folder.name == found["folder"], found
    for config, mode in ((Path(found["config"]), 0), (folder / "tile_fwk_config.json", 1)):
        assert json.loads(config.read_text())["debug"]["runtime_debug_mode"] == mode
    trace = tc.read_trace(folder, strict=True)
    assert trace.launch_ends.n_rows == trace.counts["launches"] == 1 and trace.program().image
    [task] = tc.tasks(trace).tasks
    assert (task.operations, task.critical_path, trace.executions.n_rows) == (4, 2, 4)
    assert trace.launch_files().topo.ops["op"].size == 4
    [(source, text)] = tc.op(trace, "2!0").sources.items()
    assert source.startswith(str(KERNEL)) and "pypto.view(half" in text


def test_a_racy_kernel(tmp_path):
    found = record(tmp_path, "overlapping_rows")
    [overlap] = found["check"]["overlaps"]
    assert (found["status"], overlap["hazard"], overlap["shared"]) == (1, "WAW", [[8, 16], [0, 64]])
    assert "the loop `j` at kernel.py:19" in overlap["remedy"]


def test_the_bytes_that_a_gather_moves_are_not_guessed(tmp_path):
    record(tmp_path, "gather_then_overwrite")
    found = as_exported(tc.read_trace(tmp_path).operands)
    rows = set(
        zip(*(found[key] for key in ("tensor", "write", "dtype", "moved_bytes")), strict=True)
    )
    assert rows == {
        ("table", False, "FP32", None),
        ("rows", False, "INT32", 8 * 4),
        ("y", False, "FP32", 8 * 64 * 4),
        ("out", True, "FP32", 8 * 64 * 4),
        ("table", True, "FP32", 8 * 64 * 4),
    }
    assert set(found["source_file"]) == {str(KERNEL)} and set(found["source_line"]) == {39, 41}


def test_only_the_table_of_a_gather_is_indirect(tmp_path):
    found = record(tmp_path, "gather_then_overwrite")
    [overlap] = found["check"]["overlaps"]
    sides = [overlap[side]["lists_whole_tensor"] for side in ("first_side", "second_side")]
    assert (found["status"], overlap["hazard"], sides) == (1, "WAR", [True, False])


def test_the_compilers_error_is_quoted(tmp_path):
    found = record(tmp_path, "tile_too_large")
    assert found["status"] == 2 and "exceeds MEM_UB size" in found["error"]


def test_a_kernel_that_is_called_again_after_another(tmp_path):
    found = record(tmp_path, "three_calls")
    assert found["status"] == 0 and found["check"]["coverage"]["launches"] == 3, found


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("short_loop", "round the count up"),
        ("valid_shape", "Give its view a valid_shape"),
        ("gap", "pypto.full"),
        ("overlapping_writes", "If it is meant, add submit_before_loop=True"),
        ("one_box", "give each iteration its own offset"),
        ("refill", "Add submit_before_loop=True to the loop `i`"),
        ("stale", "The loop is too short"),
        ("running_sum", "zeros from pypto.full before its loop"),
        ("ragged_refill", "Add submit_before_loop=True to the loop at"),
    ],
)
def test_a_remedy_works(tmp_path, name, remedy):
    options = {"kernel": KERNEL.with_name("remedies.py"), "options": ["--strict"]}
    found = record(tmp_path, name, "bug", **options)["check"]
    assert remedy in (found["overlaps"] or found["faults"])[0]["remedy"]
    assert all(overlap["at_fault"] != "runtime" for overlap in found["overlaps"])
    assert "atomic_add" not in json.dumps(found["overlaps"])
    assert record(tmp_path, name, "fixed", **options)["status"] == 0


@needs_shared
@pytest.mark.parametrize(
    ("names", "status", "kinds", "line"),
    [
        ("computed_offset computed_valid gather_from_view dead_rows", 0, set(), None),
        ("computed_valid_race", 1, {"WAW"}, 50),
        ("computed_count", 3, {"computed_control_flow"}, 60),
        ("in_place", 1, {"unwritten_read"}, 76),
        ("no_first_value", 1, {"unwritten_read"}, 102),
        ("slices one_box", 1, {"WAW"}, 125),
    ],
)
def test_kernels_whose_boxes_do_not_say_what_they_do(tmp_path, names, status, kinds, line):
    kernel = data_sets.RECORDINGS / "kernels" / "meaning_kernels.py"
    found = record(tmp_path, *names.split(), kernel=kernel)
    entries = [entry for key in ("overlaps", "faults", "unknown") for entry in found["check"][key]]
    assert found["status"] == status, found
    assert {it.get("hazard") or it.get("kind") or it["reason"] for it in entries} == kinds
    assert all(it.get("source", it.get("first_source")) == f"{kernel}:{line}" for it in entries)


def rows_in(entry):
    return range(*entry["box"][0])


@needs_shared
@pytest.mark.parametrize("seed", [12, 15, 26])
def test_a_random_kernel_against_its_meaning(tmp_path, seed):
    kernels = runpy.run_path(str(data_sets.RECORDINGS / "kernels" / "random_kernels.py"))
    kernel, path = kernels["generate"](seed), tmp_path / "random_kernel.py"
    path.write_text(kernels["source"](kernel))
    found = record(tmp_path, kernel=path)["check"]
    unset = {
        (re.findall(r"(\w+)=", fault["side"]["iteration"])[-1], row)
        for fault in found["faults"]
        for row in rows_in(fault)
    }
    left_out = [
        row for note in found["notes"] if note["kind"] == "partly_written" for row in rows_in(note)
    ]
    assert (sorted(unset), left_out) == kernels["meaning"](kernel) and not found["unknown"]


def test_nz_with_the_real_torch():
    """PyPTO's environment has torch, and is of the same Python as this one."""
    ask = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = subprocess.check_output([os.environ["PYPTO_PYTHON"], "-c", ask], text=True).strip()
    script = KERNEL.with_name("nz_in_torch.py")
    assert subprocess.check_output([sys.executable, script, packages]).strip() == b"7 dtypes"


def test_a_suite_on_two_workers(tmp_path):
    options = "pytest", "-n2", "-p", "no:cacheprovider", "-c", os.devnull, "--noconftest"
    found = record(
        tmp_path, *options, "--rootdir", KERNEL.parent, KERNEL.with_name("suite.py"), kernel="-m"
    )
    check = found["check"]
    tests = {(call["stream"], call["launch"]): call["test"] for call in check["calls"]}
    races = {race["hazard"]: tests[race["stream"], race["launch"]] for race in check["overlaps"]}
    assert races == {"WAW": "suite.py::test_rows[overlapping]", "WAR": "suite.py::test_in_a_child"}
    [unknown] = check["unknown"]
    assert (
        "outside the recording" in unknown["message"] and "test_with_a_clean" in unknown["message"]
    )
    assert tc.check(tmp_path / found["folder"]).status == found["status"] == 1
