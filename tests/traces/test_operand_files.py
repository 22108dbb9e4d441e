"""The operand file and dyn_topo.txt: long, cut, re-saved, or of other launches."""

import gzip
import re
import shutil

import data_sets
import numpy as np
import pytest
from helpers import contents, damaged, notes_of, operands_of, rows
from hypothesis import example, given
from real_runs import sources_of, true_operands, without

import tilecodec as tc
from tilecodec._io import temporary as spool
from tilecodec._run import part
from tilecodec._run.side_files import sheet, topo as topo_file
from tilecodec._trace.rows import concatenate

OPERANDS = "mem_rawtensor_access.csv"
TABLES = ("operands", "operand_axes", "operand_sources")


def copy_of(name, folder, *dropped):
    """With its logs decompressed, and without the files that match."""
    original = data_sets.RUNS / name / "run"
    run = data_sets.editable_copy(original, folder / "run", "kernel_aicpu", *dropped)
    data_sets.decompress_logs(run)
    return run


def edit(run, pattern, change):
    for path in run.rglob(pattern):
        path.write_bytes(change(path.read_bytes()))


def hide_logged_operands(run):
    edit(run, "*.log", lambda log: log.replace(b"#funcData:", b"#"))


@pytest.mark.parametrize("dropped", ["nothing", OPERANDS, "output"])
@pytest.mark.parametrize("filters", [{}, {"launch": 1}, {"task": 0, "tables": "operand_axes"}])
def test_small_blocks_and_batches_give_the_same_tables(monkeypatch, tmp_path, dropped, filters):
    runs = [copy_of(name, tmp_path / name, dropped) for name in ("refill-twice", "chain")]
    whole, trace = tc.read_trace(runs), tc.read_trace(runs, **filters)
    kept = whole.operands
    for key in filters.keys() & {"launch", "task"}:
        kept = kept.take(kept[key] == filters[key])
    assert trace.counts["operands"] == kept.n_rows > 0
    assert (
        trace.operand_axes["operand"].tolist() == np.repeat(kept["operand"], kept["rank"]).tolist()
    )
    monkeypatch.setattr(sheet, "BLOCK_BYTES", 300)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    monkeypatch.setattr(topo_file, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(part, "ROWS_AT_ONCE", 5)
    batches = list(tc.iter_trace(runs, chunk_size=2000, **filters))
    assert concatenate([batch.tables for batch in batches]) == trace.tables
    assert sum(batch.counts["operands"] for batch in batches) == kept.n_rows
    assert tc.decode(runs, **filters).counts == trace.counts


@pytest.mark.parametrize("dropped", [[], ["dyn_topo.txt"]])
def test_a_file_that_is_cut_anywhere_is_complete_only_if_it_is(tmp_path, dropped):
    run = copy_of("refill-fenced", tmp_path, "program.tifwkbin.xz", *dropped)
    hide_logged_operands(run)
    [path], wanted = run.rglob(OPERANDS), true_operands("refill-fenced")
    text, seen = path.read_bytes(), set()
    for end in range(len(text) - 300, len(text) + 1):
        path.write_bytes(text[:end])
        trace = tc.read_trace(run, tables=TABLES)
        found, complete = operands_of(trace), trace.operand_sources["complete"].tolist()
        assert found == wanted[: len(found)] and complete[:2] == [True, True]
        assert bool(trace.notes) != complete[2] and (found == wanted or not complete[2])
        seen.add(complete[2])
    assert seen == {False, True}


def test_a_cut_task_comes_from_the_next_source(tmp_path):
    run = copy_of("refill-fenced", tmp_path)
    edit(run, OPERANDS, lambda text: text[:-100])
    trace = tc.read_trace(run)
    assert operands_of(trace) == true_operands("refill-fenced")
    assert sources_of(trace) == {("file", True), ("graphs", True)}


def test_a_log_that_lacks_the_first_launch_finds_its_part_of_the_file(tmp_path):
    run = copy_of("refill-twice", tmp_path, "program*")
    wanted = operands_of(tc.read_trace(run, launch=1))
    hide_logged_operands(run)
    edit(
        run, "*.log", lambda log: log[log.rindex(b"\n", 0, log.rindex(b"start control flow")) + 1 :]
    )
    assert operands_of(tc.read_trace(run)) == wanted != true_operands("refill-twice")[: len(wanted)]


def test_a_launch_that_the_file_lacks_gets_no_other_launchs_operands(tmp_path):
    run = copy_of("refill-fenced", tmp_path, "program*", "dyn_topo.txt")
    hide_logged_operands(run)
    edit(run, "*.log", lambda log: log + log)
    sources = tc.read_trace(run).operand_sources
    assert rows(sources, "launch", "operands") == [(0, 8)] * 3 + [(1, 0)] * 3
    edit(run, "*.log", lambda log: re.sub(rb"(Input Slot \d+ = )", rb"\g<1>1", log))
    trace = tc.read_trace(run)
    assert (
        trace.operands.n_rows == 0
        and "has no launch with the kernel arguments of launch 0" in trace.notes[0]
    )


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        (b"[16;0]", b"[17;0]", "disagrees with the log in launch 0, first in task 0"),
        (b",65536,0,", b",65536,1,", "disagrees with the log in launch 0, first in task 0"),
        (b",R,", b",X,", "line 2: column 6 (accesstype) is missing or not"),
        (b"rawShape", b"full", "line 1: the header has no column rawShape"),
    ],
)
def test_a_wrong_file_gives_a_note_and_the_logs_operands(cli, tmp_path, old, new, note):
    run = copy_of("refill-fenced", tmp_path)
    edit(run, OPERANDS, lambda text: text.replace(old, new))
    assert operands_of(tc.read_trace(run)) == true_operands("refill-fenced")
    assert note in cli("decode", run).err


def quoted(text, delimiter):
    return re.sub(rb"\[.*?\]", rb'"\g<0>"', text).replace(b",", delimiter)


@pytest.mark.parametrize(
    "form",
    [
        lambda text: text.decode().replace("\n", "\r\n").encode("utf-16"),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").rstrip(),
        lambda text: b"Operands\n\n" + quoted(text, b";") + b";;;\n",
        lambda text: text.replace(b",", b"\t"),
        lambda text: re.sub(rb"(?m)^(?=.)", b"dump.csv:12:", text),
        lambda text: re.sub(rb"(?m)^(.*?),(.*)$", rb"\2,\1", text),
        gzip.compress,
    ],
)
def test_the_file_as_people_save_it(monkeypatch, tmp_path, form):
    run = copy_of("refill-twice", tmp_path)
    edit(run, OPERANDS, form)
    monkeypatch.setattr(sheet, "BLOCK_BYTES", 1000)
    trace = tc.read_trace(run)
    assert operands_of(trace) == true_operands("refill-twice") and sources_of(trace) == {
        ("file", True)
    }


INTACT = next((data_sets.RUNS / "refill-fenced").rglob(OPERANDS)).read_bytes()


@example(INTACT)
@given(damaged(INTACT))
def test_a_damaged_file_never_changes_a_box_that_the_log_shows(tmp_path_factory, data):
    run = copy_of("refill-fenced", tmp_path_factory.mktemp("damaged"), "program*")
    edit(run, OPERANDS, lambda _: data)
    trace, ignored = tc.read_trace(run), ("size", "location")
    assert without(operands_of(trace), *ignored) == without(
        true_operands("refill-fenced"), *ignored
    )
    assert data != INTACT or sources_of(trace) == {("file", True)}


def test_a_topo_that_is_cut_serves_the_tasks_before_the_cut(tmp_path):
    run = copy_of("refill-fenced", tmp_path, "program.tif*")
    [path] = run.rglob("dyn_topo.txt")
    text = path.read_bytes()
    for end in (end for end in range(len(text) - 200, len(text)) if text[end - 1] != ord("\n")):
        path.write_bytes(text[:end])
        result = tc.check(run)
        is_whole = result.coverage.tasks_from_dyn_topo == 3
        assert result.status == 0 and is_whole == (end == len(text) - 1)
        assert is_whole or (
            result.coverage.tasks_from_dyn_topo == 2
            and "ends inside task 2" in notes_of(result)[0].message
        )
    assert tc.read_topo(text[:-20]).is_cut and not tc.read_topo(text).is_cut


def test_a_topo_in_many_blocks(monkeypatch):
    run = data_sets.RUNS / "refill-twice" / "run"
    [path] = run.rglob("dyn_topo.txt")
    whole, result = tc.read_topo(path), tc.check(run).to_dict()
    monkeypatch.setattr(sheet, "BLOCK_BYTES", 200)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    monkeypatch.setattr(topo_file, "ROWS_AT_ONCE", 3)
    topo = tc.read_topo(path)
    assert rows(topo.ops, *topo.ops) == rows(whole.ops, *whole.ops) and topo.n_runs == 2
    assert rows(topo.edges, *topo.edges) == rows(whole.edges, *whole.edges)
    assert tc.check(run).to_dict() == result


def test_the_width_of_ids_under_an_ambiguous_header():
    header = b"seqNo,taskId,rootIndex,coreType,wrapId,successors\n0,0,0,0,-1\n"
    for second in (2**16, 2**20):
        assert tc.read_topo(header + b"0,%d,0,0,-1\n" % second).ops["func"].tolist() == [0, 1]


def test_a_cut_expression_table_leaves_boxes_out(tmp_path):
    run = copy_of("refill-fenced", tmp_path, OPERANDS)
    hide_logged_operands(run)
    edit(run, "*.log", lambda log: re.sub(rb"(RUid\{1,1,0\},expr\{\[0,1,1,1,48,1).*", rb"\1", log))
    trace = tc.read_trace(run)
    assert trace.operand_sources["complete"].tolist() == [True, False, True]
    for own, true in zip(operands_of(trace), true_operands("refill-fenced"), strict=True):
        assert own["axes"] == true["axes"] or (
            own["axes"] == [] and (own["task"], own["func"]) == (1, 1)
        )


def test_an_image_has_positions_and_atomic_writes():
    [path] = (data_sets.RUNS / "lanes").rglob("program.tifwkbin.xz")
    function = tc.read_program(path).functions[0]
    assert function.operations[0].positions == [(2, 4, 6, 8), (11, 13, 15, 17)]
    assert not function.atomic_writes
    use = (function.outcasts[0].uses + function.outcasts[0].full_cover_uses)[0]
    use.is_atomic = True
    assert function.atomic_writes == {(use.op, function.operations[use.op].outputs[0].raw)}


def test_the_other_files_of_an_output_folder_are_not_opened(tmp_path):
    run = copy_of("lanes", tmp_path)
    wanted, [folder], [log] = contents(tc.read_trace(run)), run.glob("output/*"), run.rglob("*.log")
    (folder / "Pass_01").mkdir()
    for name in ("Pass_01/pass.log", "Pass_01/graph.json", "topo.json"):
        shutil.copy(log, folder / name)
    trace = tc.read_trace(run)
    assert contents(trace) == wanted and not trace.skipped
    log.rename(folder / "stdout.txt")
    assert tc.read_trace(run).files == [str(folder / "stdout.txt")]


@pytest.mark.parametrize("name", ["9.2-stencil", "9.1-twice", "9.2-stencil-device"])
def test_a_task_at_a_time_gives_the_same_verdict(monkeypatch, name):
    wanted = tc.check(data_sets.run_of(name)).to_dict()
    monkeypatch.setattr(part, "ROWS_AT_ONCE", 1)
    assert tc.check(data_sets.run_of(name)).to_dict() == wanted
