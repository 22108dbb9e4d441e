"""Reads of unwritten memory, and arguments that are written in part."""

import json
import random
import re

import data_sets
import operand_model
import pytest
from helpers import needs_shared
from operand_model import Function, Op, T, Task, Tensor, writer
from real_runs import RUNS, sources_of
from test_recordings import copy_without, drop_log_lines, run_of

import tilecodec as tc
from tilecodec._debugger.unwritten import judge

ROWS = {"half": (32, 64), "tail": (43, 48), "stale": (16, 32), "unzeroed": (0, 16)}
WANTED = {
    name: {(row, column) for row in range(*rows) for column in range(64)}
    for name, rows in ROWS.items()
}
WANTED["later"] = {(row, column) for row in range(64) for column in range(48, 64)}
AT_HAND = [name for name in WANTED if (data_sets.RECORDINGS / name).exists()]
REMEDIES = {"half": "too short", "stale": "too short", "unzeroed": "An atomic add"}
X, OUT = Tensor(1 << 30, (32, 64)), Tensor(1 << 29, (32, 64))


def elements_of(remarks):
    boxes = [[range(*span) for span in own.box] for own in remarks]
    return {(row, column) for rows, columns in boxes for row in rows for column in columns}


def tails_of(result):
    return [note for note in result.notes if note.kind == "partly_written"]


@pytest.mark.parametrize("name", AT_HAND)
def test_each_recording_gives_its_boxes(name):
    result = tc.check(run_of(name))
    assert result.verdict == "0 races, 1 fault, 0 unknown."
    assert elements_of(result.faults) == WANTED[name]
    for fault in result.faults:
        assert (fault.kind, fault.tensor) == (
            "unwritten_read",
            "total" if name == "unzeroed" else "t",
        )
        assert REMEDIES.get(name, "beyond the producer's valid shape") in fault.remedy
        assert "memory_kernels.py:" in fault.source and len(fault.written_by) == (
            name != "unzeroed"
        )


def test_a_new_tensor_at_an_old_address_is_unwritten():
    [fault] = tc.check(run_of("stale")).faults
    assert (fault.side.iteration, fault.task) == ("s=5, j=1", 5)


@pytest.mark.parametrize(
    "left_out",
    [("log",), ("program.json*",), ("mem_raw*",), ("mem_raw*", "program.tif*"), ("output",)],
)
@pytest.mark.parametrize("name", AT_HAND)
def test_every_source_of_operands_gives_them(tmp_path, name, left_out):
    run = copy_without(run_of(name), tmp_path, *left_out)
    result = tc.check(run)
    if not any(run.rglob("program.json*")):  # which alone proves a box, or an add
        is_doubted = "may_be_unwritten" in {own.reason for own in result.unknown}
        assert result.status == 3 and is_doubted == (name != "unzeroed")
    else:
        assert elements_of(result.faults) == WANTED[name]


def test_the_image_and_the_control_flow_tell_of_a_new_tensor(tmp_path):
    run = copy_without(run_of("stale"), tmp_path, "mem_raw*")
    [log] = run.rglob("pypto-simulation-*")
    text = re.sub(
        rb"(?s)#funcData: \[.*?\n\]\.", b"#funcData: [" + b" " * 1023, data_sets.read(log)
    )
    log.write_bytes(
        re.sub(
            rb"(?s)\[DEBUG\](?:(?!\[DEBUG\]).)*?#funcData: \[ +", lambda own: own[0][:1023], text
        )
    )
    trace = tc.read_trace(run)
    assert sources_of(trace) == {("image", True)}
    assert elements_of(tc.check(trace).faults) == WANTED["stale"]


def test_a_tail_of_an_argument_is_a_note_under_the_verdict(cli):
    status, out, _ = cli("check", run_of("short"))
    assert status == 0 and out.splitlines()[1].startswith(
        "Note: call 1 of short writes only part of out"
    )
    [note] = tails_of(tc.check(run_of("short")))
    assert (note.tensor, note.box) == ("out", ((48, 53), (0, 64))) and "too short" in note.remedy
    strict = tc.check(run_of("short"), strict=True)
    assert (strict.status, strict.faults, tails_of(strict)) == (1, [note], [])


@needs_shared
@pytest.mark.parametrize("name", RUNS)
def test_no_other_run_reads_unwritten_memory(name):
    result = tc.check(data_sets.RUNS / name / "run")
    assert "unwritten_read" not in {own.kind for own in result.faults}
    assert "may_be_unwritten" not in {own.reason for own in result.unknown}


@pytest.mark.parametrize(("name", "strict"), [("half", False), ("short", True)])
def test_a_baseline_accepts_them(tmp_path, name, strict):
    path = tmp_path / "known.json"
    tc.write_baseline(tc.check(run_of(name), strict=strict), path)
    [entry] = json.loads(path.read_text())["accepted"]
    assert entry.keys() == {"kernel", "kind", "source", "tensor"}
    result = tc.check(run_of(name), strict=strict, baseline=path)
    assert result.status == 0 and "accepted" in {note.kind for note in result.notes}
    tc.write_baseline(result, path, force=True)
    assert json.loads(path.read_text())["accepted"] == [entry]
    assert tc.check(run_of("stale"), baseline=path).status == 1


@pytest.mark.parametrize("left_out", [(), ("program.tif*",)])
def test_no_lost_row_of_the_operand_file_makes_a_fault(tmp_path, left_out):
    run = copy_without(data_sets.RUNS / "refill-fenced" / "run", tmp_path, *left_out)
    drop_log_lines(run, b"#invokeAttrs")
    [path] = run.rglob("mem_raw*")
    rows = data_sets.read(path).splitlines(True)
    for lost in range(1, len(rows)):
        path.write_bytes(b"".join(rows[:lost] + rows[lost + 1 :]))
        assert tc.check(run).status != 1, lost


@pytest.mark.parametrize("mark", [b"Param 0", b"Param 1", b"Param ", b"get outcast", b"RUid{0,"])
def test_no_lost_record_makes_a_fault(tmp_path, mark):
    run = copy_without(data_sets.RUNS / "refill-fenced" / "run", tmp_path, "program.tif*")
    drop_log_lines(run, mark)
    assert tc.check(run).status != 1


def reader(view):
    return Function([Op((view,), (OUT[:],), line=5)], "j", 4)


def check_in_turn(tmp_path, *functions):
    """Each function is a task, so that none races."""
    given = Tensor(1 << 31, (1, 64))
    tasks = [Task([own]) for own in (reader(given[:]), *functions)]
    return tc.check(operand_model.save(tmp_path, tasks, arguments=[X, given]))


@pytest.mark.parametrize("kind", ["put", "conv"])
def test_a_write_without_a_box_counts_for_its_tensor(tmp_path, kind):
    unboxed = Function([Op((T[:],) * (kind == "put"), (T[:0],), kind=kind)])
    assert check_in_turn(tmp_path, unboxed, reader(T[:])).status == 0
    assert check_in_turn(tmp_path, writer(T[:0]), reader(T[:])).status == 1


def test_a_gather_needs_only_some_row(tmp_path):
    gather = Function([Op((T[:],), (X[:],), kind="gather")])
    assert check_in_turn(tmp_path, writer(T[:1]), gather).status == 0
    assert check_in_turn(tmp_path, writer(T[:0]), gather).status == 1


def test_a_gather_needs_a_row_of_its_box(tmp_path):
    gather = Function([Op((T[16:],), (X[:],), kind="gather")])
    assert check_in_turn(tmp_path, writer(T[:17]), gather).status == 0
    assert check_in_turn(tmp_path, writer(T[:16]), gather).status == 1


def test_an_update_reads_first_but_counts_for_other_operations(tmp_path):
    chain = [Op((T[row : row + 1],), (T[row + 1 : row + 2],)) for row in reversed(range(5))]
    assert check_in_turn(tmp_path, writer(T[:1]), Function(chain)).status == 0
    in_place = Function([Op((T[:2],), (T[:2],))])
    [fault] = check_in_turn(tmp_path, writer(T[:1]), in_place).faults
    assert fault.box == ((1, 2), (0, 64))


def test_a_log_that_names_no_argument_and_no_input_is_not_clean(tmp_path):
    run = copy_without(run_of("half"), tmp_path, "program.tif*")
    drop_log_lines(run, b"Param ", b"get incast", b"get outcast")
    assert "may_be_unwritten" in {item.reason for item in tc.check(run).unknown}


def test_an_argument_that_is_read_is_not_noted(tmp_path):
    assert tails_of(check_in_turn(tmp_path, writer(X[:8])))
    assert not tails_of(check_in_turn(tmp_path, writer(X[:8]), reader(X[20:])))


def test_overlapping_writes_are_not_called_a_short_loop(tmp_path):
    [note] = tails_of(check_in_turn(tmp_path, writer(X[:16]), writer(X[8:24])))
    assert "Change the offsets" in note.remedy


def test_many_reads_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(judge, "MAX_READS", 1)
    result = tc.check(run_of("half"))
    assert [fault.count for fault in result.faults] == [2] and "0:64] and more" in str(result)


def test_rows_in_any_order_join_up(tmp_path):
    tensor, rows = Tensor(4096, (3000, 8)), list(range(3000))
    random.Random(0).shuffle(rows)
    halves = (tensor[row : row + 1, start : start + 4] for start in (4, 0) for row in rows[1:])
    writes = Function([Op(writes=(view,)) for view in halves])
    [fault] = check_in_turn(tmp_path, writes, reader(tensor[:])).faults
    assert fault.box == ((rows[0], rows[0] + 1), (0, 8))


@pytest.mark.parametrize("left_out", [("program.tif*",), ("mem_raw*",)])
@pytest.mark.parametrize(
    "mark", [b"get outcast 0 slot -1/", b"get incast 0, from slot 0", b"expr{"]
)
def test_one_lost_record_neither_hides_a_fault_nor_makes_one(tmp_path, left_out, mark):
    run = copy_without(run_of("stale"), tmp_path, *left_out)
    [log] = run.rglob("pypto-simulation-*")
    lines = data_sets.read(log).splitlines(True)
    for lost in [at for at, line in enumerate(lines) if mark in line][-7:]:
        log.write_bytes(b"".join(lines[:lost] + lines[lost + 1 :]))
        result = tc.check(run)
        assert result.status and [own.task for own in result.faults] in ([], [5]), lost


def test_a_function_with_several_outcasts_does_not_make_the_next_write_new(tmp_path):
    other = Tensor(1 << 21, (32, 64))
    first = Function([Op(writes=(T[:16], other[:]))], outcasts=(0, -1))
    second = Function([Op(writes=(T[16:],))], outcasts=(0,))
    last = reader(T._replace(location="INCAST")[:])._replace(outcasts=(-1,))
    assert check_in_turn(tmp_path, first, second, last).status == 0
