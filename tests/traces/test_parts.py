"""Every question gets the same tasks, from files or from a Trace, however the log is cut up."""

import re
import shutil
import tempfile
import threading
from functools import partial
from unittest import mock

import data_sets
import pytest
from helpers import has_clean_tables, small_batches
from synthetic import NW, RD, Run, small_launches

import tilecodec as tc
from tilecodec._debugger.diff import runs
from tilecodec._io import temporary as spool
from tilecodec._run import group, verifying
from tilecodec._run.compiled import kernel
from tilecodec._trace.workers import Workers


def report_of(run, folder):
    tc.write_report(run, folder / "report.html", force=True)
    # A Trace has no path to put into the commands that the page suggests.
    return re.sub(r"tilecodec why \S+", "", (folder / "report.html").read_text())


def answers(run, folder):
    other = data_sets.run_of("9.1-refill-device")
    return {
        "check": tc.check(run).to_dict(),
        "why": [tc.why(run, "0!0", second, task=0).to_dict() for second in ("2!0", "4!0")],
        "history": tc.history(run, 0, 0).to_dict(),
        "diff": [tc.diff(run, b).to_dict() for b in (other, data_sets.run_of("9.1-fanout"))],
        "report": report_of(run, folder),
    }


@pytest.mark.parametrize("memory", [0, spool.MEMORY_BYTES], ids=["on disk", "in memory"])
def test_files_in_small_batches_answer_as_a_trace_does(monkeypatch, tmp_path, memory):
    run = data_sets.run_of("9.1-refill")
    wanted = answers(tc.read_trace(run), tmp_path)
    assert wanted["check"]["unordered"] and wanted["history"]["accesses"]
    assert [found["equal"] for found in wanted["diff"]] == [True, False]
    monkeypatch.setattr(spool, "MEMORY_BYTES", memory)
    with small_batches(500):
        assert answers(run, tmp_path) == wanted


def test_show_in_small_batches(cli, monkeypatch, tmp_path):
    run = small_launches(2, tasks=6)
    log = run.save(tmp_path / "made.log")
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    with small_batches(300):
        for snapshot, table in enumerate(run.tables_at_snapshots):
            assert cli("show", log, "--snapshot", snapshot).out == table


def test_a_launch_that_cannot_wait_on_disk(cli, monkeypatch, tmp_path):
    log = small_launches(1, tasks=20).save(tmp_path / "made.log")
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    with small_batches(), mock.patch.object(tempfile, "tempdir", str(tmp_path / "absent")):
        status, _, err = cli("check", log)
    assert status == 2 and "absent: cannot hold a large launch" in err and "TMPDIR" in err


def test_diff_holds_a_few_tasks_and_not_a_launch(tmp_path):
    log = small_launches(1, tasks=200).save(tmp_path / "made.log")
    with small_batches(), mock.patch.object(runs, "events_of", wraps=runs.events_of) as compared:
        assert tc.diff(log, log).equal
    tasks = [call.args[0].rows["tasks"].n_rows for call in compared.call_args_list]
    assert sum(tasks) == 200 and max(tasks) < 20


def test_small_launches_travel_together(tmp_path):
    folder = small_launches(300).save_with_topo(tmp_path)
    with mock.patch.object(group, "Part", wraps=group.Part) as groups:
        result = tc.check(folder)
    assert has_clean_tables(result) and result.coverage.tasks_from_dyn_topo == 300
    assert groups.call_count < 5


def test_a_topo_that_disagrees_with_every_launch_is_compared_a_few_times(tmp_path):
    run = small_launches(200, key_of=lambda launch: launch % 10)
    run.topo = small_launches(200, key_of=lambda launch: 10 + launch).topo
    compare = verifying.topo_disagreements
    with mock.patch.object(verifying, "topo_disagreements", wraps=compare) as passes:
        result = tc.check(run.save_with_topo(tmp_path))
    assert len(result.notes) == 200 and result.coverage.tasks_from_dyn_topo == 0
    assert passes.call_count < 10


def test_a_log_that_lacks_the_first_launches_finds_its_runs(tmp_path):
    run = small_launches(4, key_of=lambda launch: 5 + launch)
    run.topo = small_launches(10, key_of=lambda launch: launch).topo
    trace = tc.read_trace(run.save_with_topo(tmp_path))
    assert [trace.launch_files(launch).topo.ops["run"][0] for launch in range(4)] == [5, 6, 7, 8]


@pytest.mark.parametrize("size", [200, 1000, 10**6])
def test_a_topo_that_is_wrong_only_in_its_last_task_is_used_for_none(tmp_path, size):
    run = small_launches(1, tasks=3)
    assert run.topo[-1] == "2,65536,0,0,-1"
    run.topo[-1] = "2,65536,1,0,-1"
    with small_batches(size):
        result = tc.check(run.save_with_topo(tmp_path))
    [note] = result.notes
    assert "function 1 of task 2 has another key" in note.message and "are not used" in note.message
    assert (result.coverage.tasks, result.coverage.tasks_from_dyn_topo) == (3, 0)


def test_a_filter_does_not_hide_what_an_earlier_launch_filled(cli, tmp_path):
    run = Run()
    for cell in (38, 0):
        tables = getattr(run, "tables", None)
        run.launch({0: 40})
        run.tables = tables or run.tables
        run.function()
        run.access(0, cell, NW)
        run.submit()
        run.end()
    log = run.save(tmp_path / "made.log")
    whole = tc.read_trace(log).replay(1)
    assert whole.known[0] and not whole.known[38:].any()
    assert tc.read_trace(log, launch=1).replay(1).render() == whole.render()
    assert cli("show", log, "--launch", 1).out == whole.render()


def test_many_cyclic_tasks(tmp_path):
    run = Run()
    run.launch({0: 1})
    for _ in range(1100):
        run.function(n_ops=2, static=[(0, 1), (1, 0)])
        run.access(0, 0, NW)
        run.function()
        run.access(0, 0, RD)
        run.submit(find_pairs=False)
    run.end()
    faults = tc.check(run.save(tmp_path / "made.log")).faults
    assert [(fault.kind, fault.task) for fault in faults] == [("cycle", i) for i in range(1100)]


@pytest.mark.parametrize(
    "ask",
    [
        tc.check,
        lambda trace: tc.history(trace, 0, 0),
        lambda trace: tc.why(trace, "0!0", "1!0"),
        lambda trace: tc.diff(trace, trace),
        lambda trace: trace.replay(0),
        lambda trace: trace.program(),
    ],
)
def test_a_question_names_the_tables_that_a_trace_lacks(ask):
    with pytest.raises(tc.Error, match=r"needs the tables .*functions.*without `tables`"):
        ask(tc.read_trace(data_sets.run_of("9.2-rows"), tables=["fills"]))


@pytest.mark.parametrize("device", [False, True])
def test_a_record_of_another_thread_joins_its_process_and_begins_no_launch(tmp_path, device):
    run = Run(device)
    run.launch({0: 1})
    run.function()
    run.thread += 1
    run.log("[DecideSlotAddress]   Slot [ 0]: <no tensor>")
    run.thread -= 1
    run.access(0, 0, NW)
    run.submit()
    run.end()
    trace = tc.read_trace(run.save(tmp_path / "pypto-simulation-5_20261225120000000.log"))
    assert trace.slot_listings["launch"].tolist() == [0] and not trace.loss
    assert has_clean_tables(tc.check(trace))


@pytest.mark.parametrize(
    "run", sorted(data_sets.BUNDLED.glob("runs/*/run")), ids=lambda run: run.parent.name
)
def test_threads_and_part_size_change_no_verdict(run):
    wanted = tc.check(run, 1).to_dict()
    with small_batches(4000):
        assert tc.check(run, 6).to_dict() == wanted


@pytest.mark.parametrize("changed", [0, 17, 29])
def test_small_launches_are_compared_together(tmp_path, changed):
    a = small_launches(30).save(tmp_path / "a.log")
    b = small_launches(33, key_of=lambda launch: 9 * (launch in (changed, 29))).save(
        tmp_path / "b.log"
    )
    with mock.patch.object(runs, "events_of", wraps=runs.events_of) as compared:
        found = tc.diff(a, b)
    assert compared.call_count == 1 and found.first.where == f"stream 0, launch {changed}"
    with small_batches(300):
        assert tc.diff(a, b).to_dict() == found.to_dict()


def test_equal_programs_are_parsed_once(tmp_path):
    run = data_sets.RUNS / "refill" / "run"
    for rank in "ab":
        shutil.copytree(run, tmp_path / rank)
    with mock.patch.object(kernel, "read_table", wraps=kernel.read_table) as parsed:
        both = tc.check(tmp_path)
    assert parsed.call_count == 1
    assert [own.first_source for own in both.overlaps] == [
        own.first_source for own in tc.check(run).overlaps
    ] * 2


def test_a_failure_comes_after_the_results_before_it():
    def jobs():
        yield from (partial(abs, -number) for number in range(20))
        raise tc.Error("bad")

    for count in (1, 4):
        found = []
        with pytest.raises(tc.Error, match="bad"):
            found.extend(Workers(count).results(jobs()))
        assert found == list(range(20))
    assert not [own for own in threading.enumerate() if own.name.startswith("tilecodec")]
