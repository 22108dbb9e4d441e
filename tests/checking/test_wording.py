"""Findings in the words of a kernel's author."""

import json
import os
import re

import data_sets
import pytest
from helpers import needs_shared
from operand_model import Function, Op, T, reader, writer
from test_recordings import copy_without, edit_program_json, run_of

import tilecodec as tc

REFILL = data_sets.RUNS / "refill" / "run"
KERNEL = (
    """\
def kernel(x, out):
    t = pypto.tensor([32, 64], F)
    for step in pypto.loop(3):
        for _ in pypto.loop(2):
            y = pypto.exp(x)
            z = y + 1.0
            pypto.assemble(z, [0, 0], t)
        for j in pypto.loop(2):
            rows = pypto.view(t, [16, 64], [j * 16, 0])
"""
    + "            pass\n" * 9
    + """\
            doubled = rows * 2.0
"""
)


def words_of(result):
    return " ".join(str(result).split())


def test_a_clean_run_is_one_line(cli):
    run = data_sets.RUNS / "refill-fenced" / "run"
    assert cli("check", run).out == "No race and no fault was found in 24 reads and writes.\n"
    assert re.search("(?s)F76006.*Checked ", cli("check", run, "--verbose").out)


def test_the_runtimes_terms_need_verbose(cli):
    plain, verbose = cli("check", REFILL).out, cli("check", REFILL, "--verbose").out
    for word in ("F76006", "slot", "Cell", ".log", "unordered pair", "launch", "2!0"):
        assert word not in plain and word in verbose
    assert "tensor t (FP32 [32, 64])" in plain and "call 1 of refill" in plain
    assert "same time" not in verbose and tc.check(REFILL).overlaps[0].ran == "together"


def test_calls_are_counted_for_each_kernel():
    result = tc.check(data_sets.RUNS / "refill-twice" / "run")
    assert [(own.launch, own.kernel, own.call) for own in result.calls] == [
        (0, "refill", 1),
        (1, "refill", 2),
    ]
    assert "in calls 1-2 of refill" in words_of(result)
    assert tc.check(run_of("0.2-refill")).calls[0].kernel == "refill"


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("split-k", "use pypto.atomic_add"),
        ("0.2-refill", "Add submit_before_loop=True to the loop `i`"),
        pytest.param("parallel-scratch", "Create it inside that loop", marks=needs_shared),
    ],
)
def test_one_bug_is_one_finding_with_its_remedy(name, remedy):
    result = tc.check(run_of(name))
    assert result.verdict.startswith("1 race,") and "disjoint" not in str(result)
    assert all(remedy in own.remedy for own in result.overlaps)


def test_the_kernel_is_not_blamed_where_pypto_promises_the_order():
    [overlap, *_] = tc.check(run_of("twowrites")).overlaps
    assert overlap.at_fault == "both" and "at fault" not in overlap.remedy


def test_two_bugs_stay_two_findings(save):
    other = Function([Op(writes=(T[16:],), line=5)], "j", 4)
    assert tc.check(save(reader(T[:]), writer(T[:8]), other)).verdict.startswith("2 races")


@pytest.fixture
def moved(tmp_path):
    """The run of `refill`, as if it were of KERNEL, whose loops have no names."""
    run, source = copy_without(REFILL, tmp_path), tmp_path / "kernel.py"
    source.write_text(KERNEL)

    def move(function):
        for own in (function, *function["operations"]):
            if own.get("file", "").endswith("kernels.py"):
                lines = {145: 3, 146: 4, 147: 5, 148: 8, 149: 19}
                own |= {"file": str(source), "line": lines.get(own["line"], 1)}

    edit_program_json(run, move)
    for path in run.rglob("*.cpp"):
        path.write_text(
            path.read_text()
            .replace("loop_idx_s", "loop_idx_35")
            .replace("loop_idx_i", "loop_idx_36")
        )
    os.utime(source, (0, 0))
    return run, source


def test_the_source_shown_includes_the_view_and_the_assemble(moved):
    text = words_of(tc.check(moved[0]))
    assert "> 5 | y = pypto.exp(x) 6 | z = y + 1.0 7 | pypto.assemble(z, [0, 0], t)" in text
    assert "9 | rows = pypto.view(t, [16, 64], [j * 16, 0]) > 19 | doubled" in text
    assert "changed after the run" not in text


def test_a_loop_without_a_name_goes_by_its_variable_or_its_line(moved):
    overlap = tc.check(moved[0]).overlaps[0]
    assert overlap.second_side.iteration == "step=1, iteration 0 of the loop at line 4"
    assert "to the loop at kernel.py:4," in overlap.remedy and "36" not in overlap.remedy


def test_an_edited_source_is_said_to_be(moved):
    run, source = moved
    [program] = run.rglob("program.json")
    os.utime(source, (0, program.stat().st_mtime + 1))
    result = tc.check(run)
    assert result.overlaps[0].first_side.is_edited and "changed after the run" in str(result)


def test_a_baseline_goes_by_name_and_keeps_the_keys_of_version_1(tmp_path):
    path = tmp_path / "known.json"
    stored = json.loads((data_sets.BUNDLED / "baseline-1.json").read_text())
    stored["accepted"][0]["reason"] = "known"
    path.write_text(json.dumps(stored))
    tc.write_baseline(tc.check(REFILL, baseline=path), path, force=True)
    written = json.loads(path.read_text())
    entry = stored["accepted"][0] | {"tensor": "t", "kernel": "refill"}
    assert written == {"format_version": 3, "accepted": [entry]}
    assert tc.check(REFILL, baseline=path).status == 0


def test_a_new_shape_does_not_break_an_entry(save, tmp_path):
    tc.write_baseline(tc.check(save(reader(T[:16]), writer(T[8:]))), "known.json")
    wider = T._replace(shape=(32, 128))
    assert (
        tc.check(
            save(reader(wider[:16]), writer(wider[8:]), folder="b"), baseline="known.json"
        ).status
        == 0
    )
