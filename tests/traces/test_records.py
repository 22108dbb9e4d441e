"""The records beside the cell tables, those of other revisions, and those that nothing knows."""

import re

import data_sets
import numpy as np
import pytest
from helpers import (
    has_clean_tables,
    lacks_only_program_json,
    needs_shared,
    notes_of,
    operands_of,
    rows,
    unknown_in_log,
)
from synthetic import NW, RD, Run, device_records, host_record, small_launches

import tilecodec as tc

CASES = data_sets.CASES / "revisions"


def log_of(name, kind="*"):
    return b"".join(map(data_sets.read, sorted((data_sets.RUNS / name).rglob(f"{kind}.log.xz"))))


def named(table, *columns):
    return [
        tuple(
            table.names[key][value] if key in table.names else value
            for key, value in zip(columns, row, strict=True)
        )
        for row in rows(table, *columns)
    ]


def reasons(result):
    return [(item.launch, item.task, item.reason) for item in unknown_in_log(result)]


def test_keys_above_nine_are_hexadecimal(decode):
    run = Run()
    run.launch({})
    for key in (9, 10, 15, 16, 27):
        run.function(key=key)
    run.submit()
    run.log("func 5  #funcKey: 16 #gmStackBase: 0\n#funcData: [\n].")
    assert decode("".join(run.records)).graphs["key"].tolist() == [9, 10, 15, 16, 27, 16]
    result = tc.check(data_sets.RUNS / "chain" / "run")
    assert not notes_of(result) and result.coverage.tasks_from_dyn_topo == result.coverage.tasks > 0


def test_arguments_expressions_casts_and_returns(decode):
    log = log_of("refill-fenced")
    trace, text = decode(log), log.decode()
    arguments = re.findall(r"Param (\d+) Input Slot (\d+) = (\w+)\.", text)
    assert rows(trace.arguments, "index", "slot", "address") == [
        (int(i), int(s), int(a, 16)) for i, s, a in arguments
    ]
    tables = re.findall(r"RUid\{(\d+),(\d+),\d+\},expr\{\[(.*?)\]", text)
    assert rows(trace.expression_tables, "task", "func") == [(int(t), int(f)) for t, f, _ in tables]
    assert trace.expression_values["value"].tolist() == [
        int(n) for *_, own in tables for n in own.split(",")
    ]
    casts = rows(trace.casts, "task", "func", "outcast", "slot")
    assert len(casts) == 24 and casts[:2] == [(0, 0, False, 2), (0, 0, True, 0)]
    assert sorted(rows(trace.returns, "launch", "scheduler", "ret")) == [
        (0, -1, 0),
        (0, 1, 0),
        (0, 2, 0),
    ]
    assert rows(trace.device_tasks, "task", "operations", "cached") == [
        (task, 4, False) for task in range(3)
    ]
    hung = decode(log_of("mlp-hang-stock"))
    assert rows(hung.returns, "scheduler", "ret") == [(-1, 0), (1, 107020), (2, 107020)]


def test_a_stale_expression_table_goes_to_the_function_that_begins(decode):
    run = Run(device=True)
    run.launch({})
    run.function()
    run.submit()
    run.log("#trace: #REvent{RUid{0,1,0},expr{[7,-2,18446744073709551615]}}")
    run.function()
    run.log("#trace: #REvent{RUid{1,1,0},expr{[" + "123456," * 200 + "1]}}")
    run.function()
    trace = decode("".join(run.records), strict=True)
    assert rows(trace.expression_tables, "task", "func", "complete") == [
        (1, 0, True),
        (1, 1, False),
    ]
    values = trace.expression_values["value"].tolist()
    assert values[:3] == [7, -2, -1] and set(values[3:]) == {123456}
    assert trace.loss == {"device_cut_expressions": 1}


def test_lanes_and_why_tasks_ended(decode):
    trace = decode(log_of("lanes"))
    assert rows(trace.lanes, "task", "loop", "iteration") == [
        (task, 1, task + 1) for task in range(4)
    ]
    assert named(trace.task_endings, "task", "cause")[:3] == [
        (-1, "iteration_start"),
        (0, "iteration_end"),
        (-1, "iteration_start"),
    ]
    endings = named(decode(log_of("refill-fenced")).task_endings, "task", "cause")
    assert endings[1:] == [(0, "submit_before_loop"), (1, "submit_before_loop"), (2, "kernel_end")]


def stock(log):
    words = rb"#trace|CellMatch|Stitch dep|OneStitch|Added op|Duplicate st|get \w+cast|DevProgram"
    return re.sub(rb"(?m)^.*(%s).*\n" % words, b"", log)


@pytest.mark.parametrize("as_stock", [False, True])
def test_the_stitch_limit_is_logged_before_its_task(decode, as_stock):
    log = data_sets.log_of("9.2-stencil-device")
    if as_stock:
        log = re.sub(rb"(?m)^.* (UpdateSlots\w*|\w*Dump\w*Prog\w*) \[Segment.*\n", b"", stock(log))
    trace = decode(log)
    found = named(trace.task_endings, "task", "cause", "functions", "function_limit", "operations")
    assert found[:2] == [(task, "stitch_limit", 16, 16, 32) for task in (0, 1)] and found[2][0] == 2
    assert rows(trace.tasks, "task", "functions") == [(0, 16), (1, 16), (2, 10)]


def test_edges_have_their_kind():
    for name, kinds in {"9.2-stencil": {"default"}, "9.2-carry-device": {"unknown"}}.items():
        edges = tc.read_trace(data_sets.run_of(name)).edges
        assert {kind for (kind,) in named(edges.take(~edges["duplicate"]), "kind")} == kinds


@pytest.mark.parametrize("record", [host_record, device_records])
def test_errors(decode, record):
    def error(message):
        line = record(message).replace("[DEBUG]", "[ERROR]")
        return re.sub(r'"(ErrCode: \w+! )', r'\1"', line)

    texts = ["ErrCode: F7A001! =full\x1b", "no code", "ErrCode: F7A001! =full\x1b"]
    trace = decode(error(texts[1]) + record("start control flow.") + "".join(map(error, texts)))
    assert named(trace.errors, "launch", "code", "message", "line") == [
        (-1, 0, "no code", 1),
        (0, 0x7A001, "=full\x1b", 3),
        (0, 0, "no code", 4),
        (0, 0x7A001, "=full\x1b", 5),
    ]
    assert len(trace.errors.names["message"]) == 2 and not trace.loss


def execution(action, op, thread=9, pid=5):
    return device_records(f"#trace: #LEvent{{LUid{{0,0,0,{op},2}},LAct{action}{{3}}}}", thread, pid)


def test_scheduler_records_join_their_process_and_begin_no_launch(decode):
    first, second = (device_records("start control flow.", 7, pid) for pid in (5, 6))
    end = device_records("end control flow.")
    trace = decode(
        first
        + second
        + end
        + execution("Start", 1, pid=6)
        + execution("Start", 2)
        + execution("Finish", 2)
        + execution("Start", 3, pid=8)
    )
    assert sorted(rows(trace.executions, "launch", "op", "finished")) == [
        (-1, 3, False),
        (0, 2, True),
        (1, 1, False),
    ]
    assert trace.counts["launches"] == 2 and trace.loss == {"missing_start": 1}


def test_many_executions_behind_one_that_finishes_last(decode):
    others = "".join(execution("Start", op) + execution("Finish", op - 1) for op in range(2, 3000))
    start = device_records("start control flow.") + execution("Start", 1)
    log = start + others + execution("Start", 0) + others + execution("Finish", 0)
    table = decode(
        log.replace(others, others + execution("Finish", 2999) + execution("Start", 1), 1)
    ).executions
    assert rows(table.take(~table["finished"]), "op") == [(2999,)] and table.n_rows == 5999
    assert (np.diff(table["line"]) > 0).all()


def test_each_kind_of_launch_gets_its_own_advice(cli, tmp_path):
    quiet = b"".join(
        line for line in log_of("refill-fenced").splitlines(True) if line.startswith(b"[INFO")
    )
    for log, kind, reason, advice in (
        (log_of("mlp-hang-stock"), "stock", None, "ENABLE_COMPILE_VERBOSE_LOG"),
        (log_of("mlp-cached", "device*"), "cached", "cached", "launch that built the cache"),
        (quiet, "quiet", "log_level", "ASCEND_GLOBAL_LOG_LEVEL=0"),
    ):
        (tmp_path / "log").write_bytes(log)
        outcome, result = cli("decode", tmp_path / "log", "--json"), tc.check(tmp_path / "log")
        assert {launch["kind"] for launch in outcome.json["launches"]} == {kind}
        assert advice in outcome.err and outcome.err.count("\n") == 1
        assert {item.reason for item in unknown_in_log(result)} == ({reason} if reason else set())
        assert result.status == (3 if reason else 1)  # the stock launch hung
        assert all(advice in item.remedy for item in unknown_in_log(result))


def test_cached_tasks(decode):
    trace = decode(log_of("mlp-cached", "device*"))
    assert rows(trace.caches, "launch", "tasks") == [(0, 1), (1, 1)]
    assert rows(trace.device_tasks, "launch", "task", "cached") == [(0, 0, True), (1, 0, True)]


def stock_launch(n_tasks, first_task=0):
    """The hung run's one task, under several numbers; the first few come from the cache."""
    lines = log_of("mlp-hang-stock").splitlines(True)
    start, number, end = (
        next(i for i, line in enumerate(lines) if mark in line)
        for mark in (b"Slloc", b"isDyn", b"end control flow")
    )
    tasks = (
        b"".join(lines[number if task < first_task else start : end]).replace(
            b"taskId=0", b"taskId=%d" % task
        )
        for task in range(n_tasks)
    )
    return [b"".join(lines[:start]), *tasks, lines[end]]


def test_a_stock_launch_that_is_partly_cached(decode):
    trace = decode(b"".join(stock_launch(4, first_task=2)))
    assert rows(trace.device_tasks, "task", "cached") == [
        (0, True),
        (1, True),
        (2, False),
        (3, False),
    ]
    assert set(trace.operands["task"]) == {2, 3} and not trace.loss
    result = tc.check(trace)
    assert reasons(result) == [(0, -1, "cached"), (0, -1, "schedulers_unfinished")]
    assert result.coverage.tasks_by_address == 2


def test_a_stock_log_that_starts_late_guesses_no_task(decode):
    trace = decode(b"".join(stock_launch(5)[3:]))
    assert sorted(set(trace.operands["task"])) == [-1, 3, 4] and trace.loss == {"missing_start": 1}
    assert rows(trace.operand_sources, "task", "complete") == [(3, True), (4, True)]


def test_a_stock_log_that_lacks_a_task_or_a_segment_says_so(decode):
    parts = stock_launch(4)
    trace = decode(b"".join(parts[:2] + parts[3:]))
    assert "missing_records" in trace.loss and not trace.operand_sources["complete"][1]
    whole = operands_of(decode(b"".join(parts)))
    for segment in range(2, 7):
        trace = decode(re.sub(rb".*\[Segment %d/6\].*\n" % segment, b"", b"".join(parts), count=1))
        assert trace.operand_sources["complete"].tolist() == [False, True, True, True]
        for own in operands_of(trace):
            assert any(
                {**own, "base": true["base"], "location": true["location"]} == true
                and own["base"] in (-1, true["base"])
                for true in whole
            )


def test_a_host_graph_cut_at_every_byte_gives_only_true_operands(decode):
    log = log_of("refill-fenced")
    graph = re.search(rb"(?s)\[DEBUG[^\n]*func 0 \[0\] #pred.*?\n\]\.\n", log)[0]
    whole = operands_of(decode(graph))
    counts = set()
    for end in range(graph.index(b"#funcData"), len(graph)):
        found = operands_of(decode(graph[:end]))
        counts.add(len(found))
        for own, true in zip(found, whole, strict=False):
            assert own["axes"] == true["axes"] and own["base"] in (-1, true["base"])
    assert counts == {0, 1, 2}


def as_mid(log):
    log = re.sub(rb"(stitchlist \S+) \[\d+!(\d+)\] ->", rb"\1 opindex \2 ->", log)
    return re.sub(rb"(?m)^.*Duplicate stitch ignore.*\n", b"\n", log)


@pytest.mark.parametrize("name", ["9.1-refill", "9.1-fanout", "9.2-carry-device"])
def test_the_edge_record_of_revision_mid(decode, name):
    log = data_sets.log_of(name)
    true, found = decode(log), decode(as_mid(log))
    assert found.loss == true.loss and found.edges.n_rows == true.edges.n_rows > 0
    assert (
        found.edges["src_func"].tolist()
        == np.where(true.edges["slot"] < 0, -1, true.edges["src_func"]).tolist()
    )
    assert rows(found.edges, "src_op", "dst_func", "dst_op") == rows(
        true.edges, "src_op", "dst_func", "dst_op"
    )
    assert tc.check(found).to_dict() == tc.check(true).to_dict()


def test_an_edge_without_its_function_gives_no_false_pair(decode):
    run = Run()
    run.launch({0: 1})
    run.function()
    run.access(0, 0, NW)
    run.function()
    run.look_up(0, 0, RD, make_edges=False)
    run.edge((0, 0), 0)
    run.submit()
    run.end()
    log = as_mid("".join(run.records).encode())
    assert has_clean_tables(tc.check(decode(log)))
    graph = re.search(rb"(?s)\[DEBUG[^\n]*func 0 \[0\].*?\n\]\n", log)[0]
    many_ops = "".join(f"[{op:x}] #predCnt:0 #succList: []\n" for op in range(40))
    cut = decode(log.replace(graph, host_record(f"func 0 {many_ops}").encode()))
    assert reasons(tc.check(cut)) == [(0, 0, "cut_stitches")] and tc.check(cut).status == 3


@pytest.mark.parametrize(
    ("old", "new", "reason", "example"),
    [
        (
            "CellMatchStitchHandle",
            "CellMatchStitchHandleSlow",
            "unknown_records",
            "HandleSlow: cell[0]",
        ),
        ("HandleOneStitch", "HandleOneStitcH", "unknown_records", "HandleOneStitcH 0x10"),
        ("CellMatchPartial=", "CellMatchCells=", "damaged_records", "CellMatchCells="),
        ("mytagId", "myTag", "damaged_records", "myTag="),
        ("DeviceStitchContext", "Stitcher", "unpaired_records", "without the edge's own"),
        ("Added opId to", "Slow fill", "unpaired_records", "without its fill"),
        (
            "CellMatchStitchHandle: cell[0],",
            "Looking at",
            "unpaired_records",
            "without its look-up",
        ),
    ],
)
def test_unknown_wording_is_never_silent(cli, tmp_path, old, new, reason, example):
    text = "".join(small_launches(1).records).replace(old, new)
    (tmp_path / "log").write_text(text)
    found = cli("decode", tmp_path / "log", "--json").json
    assert found["loss"][reason] and example in found["examples"][reason]["text"]
    line = found["examples"][reason]["line"]
    assert reason == "unpaired_records" or new in text.split("\n")[line - 1]
    assert f"log:{line}" in cli("decode", tmp_path / "log").out
    assert cli("decode", tmp_path / "log", "--strict").status == 2
    assert tc.check(tmp_path / "log").status == 3


def test_a_reworded_detail_is_counted_but_leaves_the_verdict(decode):
    log = log_of("refill-fenced").replace(b"iterid=", b"iteration=")
    trace = decode(log)
    assert (
        trace.loss["damaged_details"] == 6
        and "iteration=" in trace.examples["damaged_details"].text
    )
    assert has_clean_tables(tc.check(trace))
    with pytest.raises(
        tc.Error, match=rf"line {trace.examples['damaged_details'].line}: damaged_details"
    ):
        decode(log, strict=True)


def test_a_log_of_0_2_needs_its_output_folder():
    run = data_sets.run_of("0.2-wide")
    assert lacks_only_program_json(tc.check(run))
    [unknown] = tc.check(run / "log").unknown
    assert unknown.reason == "no_accesses" and "0.2" not in unknown.message


@needs_shared
def test_a_beta_keeps_its_topo_and_a_later_release_is_unknown():
    trace = tc.read_trace(CASES / "v9.1.0-beta.3-run")
    result = tc.check(trace)
    assert (
        reasons(result) == [(0, 0, "no_accesses")]
        and not notes_of(result)
        and trace.launch_files().topo
    )
    assert [tc.check(CASES / f"race-{name}.log").status for name in ("9.2", "after-9.2")] == [1, 3]


@needs_shared
@pytest.mark.parametrize(
    ("file", "dialect"),
    [
        ("v9.1.0-beta.3", "9.1-beta.3"),
        ("v9.2.0-beta.1", "9.2-beta.1"),
        ("9.2.0-beta.2", "9.2-beta.2"),
    ],
)
def test_beta_programs(file, dialect):
    program = tc.read_program(CASES / f"{file}.txt")
    assert (program.dialect, program.render()) == (dialect, (CASES / f"{file}.txt").read_text())


def test_the_summary_fits_a_screen(cli, tmp_path):
    run = Run()
    for _ in range(40):
        run.launch(dict.fromkeys(range(130), 1))
        run.function()
        for slot in (*range(130), 77):
            run.access(slot, 0, NW)
        run.submit(find_pairs=False)
        run.end()
    lines = cli("decode", run.save(tmp_path / "log")).out.splitlines()
    assert len(lines) < 30 and "  and 125 more slots, which --json lists" in lines
    assert lines[lines.index("The slots with the most accesses:") + 2].split()[:2] == ["0", "77"]
