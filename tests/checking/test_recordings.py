"""Real recordings get their right result, also with fewer files or with stale ones."""

import json
import re

import data_sets
import pytest
from helpers import needs_shared, notes_of

import tilecodec as tc

HAZARDS = {
    "twowrites": {"WAW"},
    "read-then-put": {"WAR"},
    "split-k": {"WAW"},
    "parallel-scratch": {"RAW", "WAR", "WAW"},
    "0.2-refill": {"WAR", "WAW"},
    "0.2-scatter": {"WAW"},
    **{own: set() for own in ("twowrites-apart", "put-add", "conv", "0.2-rows", "0.2-reuse")},
}
AT_HAND = [name for name in HAZARDS if (data_sets.RECORDINGS / name).exists()]


def run_of(name):
    return data_sets.RECORDINGS / name / "run"


def copy_without(run, folder, *patterns):
    return data_sets.editable_copy(run, folder / "run", *patterns)


def drop_log_lines(run, *marks):
    [log] = run.rglob("pypto-simulation-*")
    lines = data_sets.read(log).splitlines(True)
    log.write_bytes(b"".join(line for line in lines if not any(mark in line for mark in marks)))


def edit_program_json(run, edit):
    [path] = run.rglob("program.json*")
    content = json.loads(data_sets.read(path))
    for function in content["functions"]:
        edit(function)
    path.unlink()
    path.with_name("program.json").write_text(json.dumps(content))


@pytest.mark.parametrize("name", AT_HAND)
def test_each_gets_its_races(name):
    result = tc.check(run_of(name))
    assert {overlap.hazard for overlap in result.overlaps} == HAZARDS[name]
    assert result.status == bool(HAZARDS[name]) and not (result.unknown or notes_of(result))


@pytest.mark.parametrize(
    "left_out", [("mem_raw*",), ("program.json*",), ("mem_raw*", "program.tif*"), ("output",)]
)
@pytest.mark.parametrize("name", AT_HAND)
def test_fewer_files_give_no_wrong_status(tmp_path, name, left_out):
    result = tc.check(copy_without(run_of(name), tmp_path, *left_out))
    assert result.status in (bool(HAZARDS[name]), 3)


@pytest.mark.parametrize("name", ["twowrites", "read-then-put", "0.2-refill"])
def test_program_json_gives_the_widths_that_task_graphs_lack(tmp_path, name):
    result = tc.check(copy_without(run_of(name), tmp_path, "mem_raw*", "program.tif*"))
    assert {overlap.hazard for overlap in result.overlaps} == HAZARDS[name] and not result.unknown


@pytest.mark.parametrize(
    ("name", "reason"), [("twowrites", "may_be_atomic"), ("read-then-put", "no_box")]
)
def test_only_a_leaf_tells_what_a_write_does(tmp_path, name, reason):
    result = tc.check(copy_without(run_of(name), tmp_path, "program.json*"))
    assert [item.reason for item in result.unknown] == [reason, "unproven_boxes"]
    assert result.status == 3 and not any(item.source for item in result.unknown)


@pytest.mark.parametrize("left_out", [(), ("dyn_topo*",), ("dyn_topo*", "program.tif*")])
def test_a_leaf_with_another_hash_is_not_trusted(tmp_path, left_out):
    run = copy_without(run_of("twowrites"), tmp_path, *left_out)
    ran = str(tc.op(run, (0, 0)).leaf_hash), str(tc.op(run, (0, 1)).leaf_hash)
    stale = tc.check(run).overlaps[0].second.op

    def make_atomic(function):
        for operation in function["operations"]:
            if operation.get("calleehash") == ran[stale]:
                operation["calleehash"] = "77"
            if function["hash"] == ran[stale] and operation["opcode"] == "COPY_OUT":
                operation["op_attr"]["op_attr_atomic_add"] = 1
        if function["hash"] == ran[stale]:
            function["hash"] = "77"

    edit_program_json(run, make_atomic)
    assert ran[0] != ran[1] and tc.check(run).status in (1, 3)


def test_only_the_scattered_tensor_is_indirect():
    [put] = {overlap.second for overlap in tc.check(run_of("read-then-put")).overlaps}
    boxes = tc.why(run_of("read-then-put"), (0, 0), put).boxes
    assert [(box.second_writes, box.conflict) for box in boxes] == [(False, False), (True, True)]
    overlap = tc.check(run_of("read-then-put")).overlaps[0]
    assert overlap.second_side.lists_whole_tensor and not overlap.first_side.lists_whole_tensor
    assert overlap.second_source.endswith(":126") and not overlap.is_one_view


def test_one_wrong_valid_shape_is_one_finding_with_both_tensors(cli):
    out = " ".join(cli("check", run_of("norm-spill")).out.split())
    assert out.startswith("0 races, 1 fault,") and out.count(" remedy ") == 1
    assert re.search(r"tensor x \(FP32 \[100, 256\]\).*? reads \[112:128, 0:256\]", out)
    assert re.search(r"tensor out \(FP32 \[100, 256\]\).*? writes \[112:128, 0:256\]", out)


def test_no_remedy_names_a_line_of_pyptos_parser():
    assert all("parser.py" not in own.remedy for own in tc.check(run_of("0.2-refill")).overlaps)


def test_who_has_recorded_on_0_2_is_not_told_to_record(tmp_path):
    run = copy_without(run_of("0.2-refill"), tmp_path)
    drop_log_lines(run, b"expr{", b"rawidx")
    [unknown] = tc.check(run).unknown
    assert unknown.reason == "no_operands" and "less unrolling" in unknown.remedy
    assert "runtime_debug_mode" not in unknown.remedy


@needs_shared
def test_lanes_without_addresses_are_unknown(tmp_path):
    run = copy_without(run_of("parallel-scratch"), tmp_path, "mem_raw*")
    drop_log_lines(run, b"rawidx")
    assert "no_addresses" in {item.reason for item in tc.check(run).unknown}


@needs_shared
def test_a_launch_that_only_builds_the_cache_leaves_shared_scratch_unknown(tmp_path):
    run = copy_without(run_of("parallel-scratch"), tmp_path)
    drop_log_lines(run, b"Parallel ctx enque")
    result = tc.check(run)
    assert result.status == 3 and {item.reason for item in result.unknown} == {"only_cache_built"}


@needs_shared
def test_two_kernels_with_one_hash_are_unknown(tmp_path):
    [unknown] = tc.check(run_of("same-name")).unknown
    assert unknown.reason == "same_hash" and unknown.message.count("output_2026") == 2
    run = copy_without(run_of("same-name"), tmp_path)
    first, _, last = sorted(run.rglob("control_flow_expr_table*"))
    last.write_text(first.read_text() + "// compiled again, from another file\n")
    assert tc.check(run).status == 0
