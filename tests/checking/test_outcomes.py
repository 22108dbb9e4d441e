"""Hangs, failures, logs that just end, and errors."""

import gzip
import re

import data_sets
import pytest
from helpers import small_batches
from synthetic import device_records

import tilecodec as tc

needs_shared = pytest.mark.skipif(not data_sets.HAS_SHARED, reason="needs the full set of runs")
HANG, STOCK_HANG = (data_sets.RUNS / name / "run" for name in ("mlp-hang", "mlp-hang-stock"))
HEALTHY = data_sets.RUNS / "refill-fenced" / "run"


@pytest.fixture
def edited(tmp_path):
    """A run with a log whose lines a function has changed, as the paths to give."""

    def edit(run, change, pattern="*"):
        paths = [run / "output"]
        for log in run.glob("log/debug/*/*"):
            lines = data_sets.read(log).decode().splitlines(True)
            paths.append(tmp_path / log.name.removesuffix(".xz"))
            paths[-1].write_text("".join(change(lines) if log.match(pattern) else lines))
        return paths

    return edit


def up_to(text):
    return lambda lines: lines[: next(at for at, line in enumerate(lines) if text in line)]


def dump(message):
    record = device_records(message, thread=4238, pid=25202)
    return record.replace("[DEBUG]", "[ERROR]").replace('Function "', 'Function ErrCode: F72007! "')


def error(code):
    prefix = "[ERROR] PYPTO(1):2026-12-25 17:06:53.724 [a.h:1][MACHINE]:"
    return prefix + (f"ErrCode: {code}! " if code else "") + "it broke\n"


@needs_shared
def test_a_hang_names_its_operation_and_what_waits(cli):
    graph, waiting, next_ones = data_sets.true_graph("mlp-hang")[0, 0], set(), {"2!1"}
    while next_ones := {op for own in next_ones for op in graph[own]["successors"]}:
        waiting |= next_ones
    outcome = cli("check", HANG, "--json")
    failed, hung = outcome.json["faults"]
    assert (outcome.status, failed["kind"], hung["kind"]) == (1, "launch_failed", "unfinished")
    assert (hung["op"], hung["core"], hung["leaf"]) == ("2!1", 28, graph["2!1"]["leafIndex"])
    assert hung["source"].endswith("kernels.py:88") and set(hung["waiting"]) == waiting
    assert str(graph["2!1"]["leafHash"]) in hung["message"] and "5!2" in hung["message"]
    with small_batches(200_000):
        assert tc.check(HANG).to_dict() == outcome.json


def test_a_stock_log_gives_what_it_has():
    result = tc.check(STOCK_HANG)
    [fault] = result.faults
    assert re.search("F72001 .* 107020; task 0 had sent 38 of its 40", fault.message)
    assert "ENABLE_COMPILE_VERBOSE_LOG" in fault.remedy
    assert {note.code: (note.kind, note.count) for note in result.notes} == {
        "F76006": ("routine_error", 8),
        "F72001": ("error", 2),
        "F72005": ("error", 2),
        "F72007": ("error", 6),
    }


@pytest.mark.parametrize(
    "record",
    [
        "coreid=28 status=3, running taskid=20001, funcdata: x",
        '#sche.last_word: coreid=28, status=3, " "running taskid=20001',
        "coreid=28 pending taskid=ffffffff running taskid=0x20001",
    ],
)
def test_a_device_tells_what_each_core_holds(edited, record):
    held = [dump(record), dump(record), dump("coreid=3 pending taskid=4000a")]
    paths = edited(STOCK_HANG, lambda lines: [*lines, *held])
    failed, hung, pending = tc.check(paths).faults
    assert (str(hung.op), hung.task, hung.core, hung.leaf) == (
        "2!1",
        0,
        28,
        3,
    ) and not failed.remedy
    assert hung.source.endswith("kernels.py:88") and tc.OpId(5, 2) in hung.waiting
    assert (str(pending.op), pending.core) == ("4!10", 3) and "was waiting" in pending.message
    assert [(own.core, own.finished) for own in tc.op(paths, "0x20001").executions] == [(28, False)]


def test_a_hang_in_a_launch_from_the_cache(edited):
    def hang(lines):
        pid = re.search(r"AICPU\((\d+)", lines[0])[1]
        progress = dump("finishedFunctionCnt=38, coreFunctionCnt=40, taskId=0, but timeout")
        records = progress.replace("F72007", "F72005"), dump("coreid=28 running taskid=20001")
        return [*lines, *(record.replace("25202", pid) for record in records)]

    paths = edited(data_sets.RUNS / "mlp-cached" / "run", hang, "device-*")
    _, hung = tc.check(paths).faults
    assert (hung.launch, str(hung.op), hung.leaf) == (1, "2!1", 3)
    assert hung.source.endswith("kernels.py:88") and tc.OpId(5, 2) in hung.waiting
    assert tc.op(paths, "2!1", launch=1).executions[0].core == 28


@needs_shared
def test_a_hang_that_was_killed_is_unknown(edited, cli):
    outcome = cli("check", *edited(HANG, up_to("F72001")))
    assert outcome.status == 3 and "2!1 on core 28 at /home" in " ".join(outcome.out.split())


@pytest.mark.parametrize("name", ["refill-fenced", "lanes"])
def test_a_log_that_ends_while_operations_run(edited, name):
    run = data_sets.RUNS / name / "run"
    last = int(tc.read_trace(run).executions["finish_line"].max())
    for count in range(last - 12, last):
        paths = edited(run, lambda lines, count=count: lines[:count])
        result, sent = tc.check(paths), tc.read_trace(paths).executions
        sent = sent.take(~sent["finished"])
        listed = {(own.task, *op) for own in result.unknown for op in own.running}
        assert listed == set(zip(sent["task"], sent["func"], sent["op"], strict=True))
        assert result.status == 3 and not tc.diff(paths, run).equal
    assert tc.check(edited(run, lambda lines: lines)).status == 0


@pytest.mark.parametrize("end", ["F72001", "Parallel ctx enque"])
def test_a_stock_log_that_ends_before_its_schedulers(edited, end):
    result = tc.check(edited(STOCK_HANG, up_to(end)))
    assert result.status == 3 and [own.reason for own in result.unknown] == [
        "schedulers_unfinished"
    ]


def test_one_scheduler_that_leaves_does_not_end_the_launch(edited):
    def one_leaves(lines):
        return [*up_to("F72001")(lines), lines[-1].replace("107020", "0")]

    assert tc.check(edited(STOCK_HANG, one_leaves)).status == 3


@pytest.mark.parametrize(("code", "status"), [("F77003", 0), ("F73001", 1), ("F41000", 3), ("", 3)])
def test_errors_are_grouped_by_code(edited, code, status):
    paths = edited(HEALTHY, lambda lines: [*lines, *[error(code)] * 3])
    result = tc.check(paths)
    [group] = [own for own in result.faults + result.notes if own.code == (code or None)]
    assert (result.status, group.count) == (status, 3)
    found = tc.diff(paths, HEALTHY)
    assert found.equal == (status == 0) and (code or "without a code") in str(found.notes or found)


def test_an_error_outside_any_launch(edited):
    paths = edited(HEALTHY, lambda lines: [error("F73001"), *lines])
    assert [(own.launch, own.code) for own in tc.check(paths).faults] == [(-1, "F73001")]
    assert [count.what for count in tc.diff(paths, HEALTHY).summary] == ["error F73001"]


def test_an_error_that_is_only_returned(edited):
    def refuse(lines):
        return [line.replace("Ctrl leave ret=0", "Ctrl leave ret=-1") for line in lines]

    paths = edited(HEALTHY, refuse)
    assert [own.message for own in tc.check(paths).faults] == ["the launch returned the error -1"]
    assert tc.diff(HEALTHY, paths).first.b == "the launch returned the error -1"


@needs_shared
def test_a_hang_differs_from_a_good_run(cli):
    outcome = cli("diff", HANG, data_sets.run_of("9.2-mlp"))
    assert outcome.status == 1 and "timed out" in outcome.out and "2!1 of task 0" in outcome.out
    assert tc.diff(HANG, HANG).equal


@needs_shared
def test_more_unfinished_operations_than_are_listed(edited):
    def without_finishes(lines):
        return [*(line for line in lines if "LActFinish" not in line), error("F72001")]

    failed, *listed = tc.check(
        edited(data_sets.RUNS / "model-flash-attention" / "run", without_finishes)
    ).faults
    assert f"576 never finished, and {len(listed)} are listed" in failed.message


@pytest.mark.parametrize("code", ["F72001", "F72002", "F72006", "F7200A", "F7200C"])
def test_each_timeout_is_called_one(edited, code):
    [fault] = tc.check(edited(HEALTHY, lambda lines: [*lines, error(code)])).faults
    assert (fault.kind, fault.code) == ("launch_failed", code) and "timed out" in fault.message


def cann_error(message):
    prefix = "[ERROR] RUNTIME(7,python3):2026-12-25-18:00:06.000.100 [proc.cc:645]790 PrintInfo:"
    return f"{prefix}{message}\n"


def core_exception(core):
    return cann_error(f"there is an exception of aivector error, core id is {core}, error code = 1")


CONSOLE = (
    "[Error]: aicore exception, device_id: 0, stream_id: 2, task_id: 2, retcode: 507015, "
    "kernelName: PyPTO_k_0_mix_aic\n"
)
PLOG = "plog/plog-7_20261225180000000.log"


@pytest.mark.parametrize(
    ("name", "text", "status", "words"),
    [
        ("plog/pypto-log-7_20261225180000000.log", error("F7100B"), 1, "F7100B: it broke"),
        (PLOG, error("F7200A"), 1, "timed out with F7200A"),
        (PLOG, error("F21004"), 3, "F21004: it broke"),
        (PLOG, error("F76006"), 0, "healthy runs"),
        (PLOG, core_exception(12) + core_exception(3), 1, "cores 3, 12 failed"),
        (PLOG, cann_error("there is an aicore error exception, core id is 5"), 1, "core 5 failed"),
        (PLOG, cann_error("stream sync failed"), 3, "stream sync failed"),
        (PLOG, core_exception(1).replace("ERROR", "INFO"), 0, "No race"),
        (PLOG, "", 0, "No race"),
        ("console.txt", f"step 1\n{CONSOLE}", 1, "a core failed in PyPTO_k_0_mix_aic"),
        ("console.txt", f"[rank0]: {CONSOLE}{core_exception(2)}", 1, "core 2 failed in PyPTO_k_0"),
        ("console.txt", "[Error]: the user's own print\n", 0, "No race"),
        ("device-7_20261225180000000.log", dump("x").replace("F72007", "F76006"), 0, "No race"),
        ("device-7_20261225180000000.log", dump("x").replace("F72007", "F72002"), 1, "timed out"),
    ],
)
def test_errors_that_are_logged_elsewhere(tmp_path, name, text, status, words):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    result = tc.check([HEALTHY, tmp_path])
    assert result.status == status and words in " ".join(result.text(verbose=True).split())
    assert tc.check(tc.read_trace([HEALTHY, tmp_path])).to_dict() == result.to_dict()


def test_a_console_line_among_the_records_spoils_none(edited):
    def interrupt_a_graph(lines):
        at = next(at for at, line in enumerate(lines) if "#funcKey" in line)
        return [*lines[:at], CONSOLE, *lines[at:]]

    result = tc.check(edited(HEALTHY, interrupt_a_graph))
    assert [fault.kind for fault in result.faults] == ["error"] and not result.unknown


def test_a_launchers_log_that_is_cut_is_unknown(tmp_path):
    (tmp_path / "plog").mkdir()
    (tmp_path / f"{PLOG}.gz").write_bytes(gzip.compress(error("F76006").encode() * 99)[:-20])
    assert [item.reason for item in tc.check([HEALTHY, tmp_path]).unknown] == ["unread_file"]


@pytest.mark.parametrize("left_out", ["casts", "errors", "lanes"])
def test_a_trace_without_a_table_cannot_be_checked(left_out):
    tables = tc.read_trace(STOCK_HANG).tables.keys() - {left_out}
    with pytest.raises(tc.Error, match=f"check needs the tables {left_out}"):
        tc.check(tc.read_trace(STOCK_HANG, tables=tables))
