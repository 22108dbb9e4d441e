import re
import shutil
from functools import partial

import data_sets
import pytest
from helpers import damaged, notes_of, rows, unless_refused
from hypothesis import example, given

import tilecodec as tc

TOPO = data_sets.side_file("9.1-refill", "dyn_topo.txt").read_text()
EDGES = "run", "task", "src_func", "src_op", "dst_func", "dst_op"


def test_each_launch_gets_its_own_folder():
    trace = tc.read_trace(data_sets.run_of("9.1-twice"))
    folders = sorted(map(str, (data_sets.run_of("9.1-twice") / "output").iterdir()))
    assert [trace.launch_files(launch).folder for launch in (0, 1)] == folders
    assert trace.launch_files(1).slot_names == {} != trace.launch_files(0).slot_names


def test_of_two_equal_folders_the_nearer_is_used(copy_run):
    run = copy_run("9.1-refill", "z/run")
    [folder] = (run / "output").iterdir()
    shutil.copytree(folder, run.parent / "backup" / folder.name)
    trace = tc.read_trace(run.parent)
    assert trace.launch_files().folder == str(folder) and "unlogged_tasks" not in trace.loss
    log, named = run / "log", {"program": "program.tifwkbintxt", "topo": "dyn_topo.txt"}
    chosen = tc.read_trace(log, **{key: folder / name for key, name in named.items()})
    assert chosen.launch_files().program.dialect == "9.1" and chosen.launch_files().topo.n_runs == 1


@pytest.mark.parametrize(
    "name", ["output_20261225_114802_519117_1", "output_20271225_114802_519117_16084"]
)
def test_a_folder_with_another_pid_or_time_is_known_by_its_content(copy_run, name):
    run = copy_run("9.1-refill")
    next((run / "output").iterdir()).rename(run / "output" / name)
    assert tc.read_trace(run).launch_files().folder.endswith(name)
    next(run.rglob("dyn_topo.txt")).unlink()
    assert tc.read_trace(run).launch_files().folder is None


@pytest.fixture
def renamed_device_log(tmp_path):
    run = data_sets.editable_copy(data_sets.RUNS / "mlp-hang-stock" / "run", tmp_path / "run")
    next(run.rglob("device-*.log.xz")).rename(run / "npu.log.xz")
    return run


@pytest.mark.parametrize("hour", ["17", "23"])
def test_a_renamed_device_log_keeps_its_only_folder(renamed_device_log, hour):
    [folder] = (renamed_device_log / "output").iterdir()
    folder.rename(folder.with_name(folder.name.replace("_17", f"_{hour}", 1)))
    lines = tc.read_trace(renamed_device_log).operands["source_line"]
    named = tc.read_trace(data_sets.RUNS / "mlp-hang-stock" / "run").operands["source_line"]
    assert lines.tolist() == named.tolist() and lines.min() > 0


def test_a_renamed_device_log_does_not_guess_among_folders(renamed_device_log):
    [folder] = (renamed_device_log / "output").iterdir()
    shutil.copytree(folder, folder.with_name("output_20261225_090000_000000_77"))
    assert tc.read_trace(renamed_device_log).launch_files().folder is None


@pytest.mark.parametrize(
    ("file", "old", "new", "note"),
    [
        ("dyn_topo.txt", ",131072,", ",", "it lacks the edge 0!0 -> 2!0"),
        ("dyn_topo.txt", ",131072,", ",131072,720896,", "the log lacks the edge 0!0 -> 11!0"),
        ("dyn_topo.txt", "\n0,65536,0,", "\n0,65536,1,", "another key"),
        ("program.tifwkbintxt", "TENSOR_use", "TENSOR_new", "another name"),
        ("dyn_topo.txt", "\n0,65536,", "\n0,x,", "line 3: column 2"),
    ],
)
def test_files_that_disagree_are_not_trusted(copy_run, file, old, new, note):
    run = copy_run("9.1-refill")
    [path] = run.rglob(file)
    path.with_name("program.tifwkbin.xz").unlink()
    path.write_text(path.read_text().replace(old, new, 1))
    result = tc.check(run)
    assert note in notes_of(result)[0].message and result.unknown
    files = tc.read_trace(run).launch_files()
    assert (files.topo is None, files.program is None) == ("topo" in file, "program" in file)
    assert {pair.cell for pair in result.unordered} == {0, 1}


def test_several_launches_in_one_topo(copy_run):
    run = copy_run("9.1-twice")
    first, second = sorted(run.rglob("dyn_topo.txt"))
    first.write_text(first.read_text() + second.read_text().partition("\n")[2])
    shutil.rmtree(second.parent)
    result = tc.check(run)
    assert (
        tc.read_topo(first).n_runs == 2
        and result.coverage.tasks_from_dyn_topo == result.coverage.tasks == 3
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"Graph\n\n{text}\n,,,\n".encode("utf-8-sig"),
        lambda text: text.replace(",", ";").rstrip().encode(),
        lambda text: re.sub(r"(?m)^(?=.)", "w0  | ", text).encode(),
        lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text).replace(",", ", ").encode(),
        lambda text: re.sub(r"\d{15,}", "1.2E+19", text).replace("\n", ",,\n").encode(),
        lambda text: "".join(
            f"{number}:{line}" for number, line in enumerate(text.splitlines(True), 1)
        ).encode(),
    ],
)
def test_topo_as_people_save_it(form):
    assert rows(tc.read_topo(form(TOPO)).edges, *EDGES) == rows(
        tc.read_topo(TOPO.encode()).edges, *EDGES
    )


NAMES = data_sets.side_file("9.1-refill", "slot_mapping.csv").read_bytes()


@example(TOPO.encode(), NAMES)
@given(damaged(TOPO.encode()), damaged(NAMES))
def test_damaged_side_files_give_a_result_or_an_error(tmp_path, topo, names):
    for option, data in (("topo", topo), ("slot_mapping", names)):
        path, is_intact = tmp_path / option, data in (TOPO.encode(), NAMES)
        path.write_bytes(data)
        check = partial(tc.check, data_sets.log_files("9.1-refill-device"), **{option: path})
        if result := unless_refused(check, rf"{path}: (line|offset) \d+: ", is_intact):
            assert result.coverage.launches == 1 and (result.unordered or not is_intact)


def each_row(change):
    return "".join(",".join(change(line.split(","))) + "\n" for line in TOPO.splitlines())


def with_column(value, at=None, name="note"):
    def change(row):
        at_end = len(row) if at is None else at
        return [*row[:at_end], name if row[0] == "seqNo" else value, *row[at_end:]]

    return each_row(change)


@pytest.mark.parametrize(
    "text",
    [
        with_column("x"),
        with_column(""),
        with_column("0"),
        *(with_column("7", 0, name) for name in ("note", "", "row_id", "run 1", "备注")),
        each_row(lambda row: row[::-1]),
        each_row(lambda row: row[1:] + row[:1]),
        each_row(lambda row: [*row, ""][:12][::-1] + row[12:]),
        each_row(lambda row: [*[*row, ""][:12], "note" if row[0] == "seqNo" else "1", *row[12:]]),
    ],
    ids=range(12),
)
def test_a_topo_with_moved_or_added_columns(text):
    found, true = (tc.read_topo(own.encode()) for own in (text, TOPO))
    assert sorted(rows(found.edges, *EDGES)) == sorted(rows(true.edges, *EDGES))
    assert rows(found.ops, *found.ops) == rows(true.ops, *true.ops)


def test_successors_that_can_be_read_in_two_ways():
    text = b"seqNo,taskId,rootIndex,coreType,successors,note\n0,0,0,0,1,2,3\n"
    text += b"".join(b"0,%d,0,0,,9\n" % op for op in (1, 2, 3))
    with pytest.raises(tc.Error, match=r"line 2: .*unclear which are successors"):
        tc.read_topo(text)


def test_reordered_columns_are_read_by_name(copy_run):
    run = copy_run("9.2-rows")
    true = tc.check(run).to_dict()
    for path in (*run.rglob("dyn_topo.txt"), *run.rglob("slot_mapping.csv")):
        table = [line.split(",") for line in path.read_text().splitlines()]
        named, width = len(table[0]), max(map(len, table))
        table = [row + [""] * (width - len(row)) for row in table]
        path.write_text(
            "".join(",".join(row[named - 1 :: -1] + row[named:]) + "\n" for row in table)
        )
    assert tc.check(run).to_dict() == true and true["coverage"]["tasks_from_dyn_topo"]


@pytest.mark.parametrize("damaged_file", ["program.tifwkbintxt", "program.tifwkbin.xz"])
def test_the_text_is_read_only_in_place_of_the_image(copy_run, damaged_file):
    run = copy_run("9.1-refill")
    next(run.rglob(damaged_file)).write_text("damaged")
    files, is_image_whole = tc.read_trace(run).launch_files(), damaged_file.endswith("txt")
    assert bool(files.program.image) == is_image_whole
    assert [damaged_file in note for note in files.notes] == [True] * (not is_image_whole)
    assert tc.check(run).status == 1
