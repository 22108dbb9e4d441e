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


def test_an_ambiguous_pairing_uses_none_until_options_choose(copy_run):
    run = copy_run("9.1-refill")
    [folder] = (run / "output").iterdir()
    shutil.copytree(folder, run / "backup" / folder.name)
    files = tc.read_trace(run).launch_files()
    assert files.program is files.topo is None and "ambiguous" in files.notes[0]
    chosen = tc.read_trace(
        run, program=folder / "program.tifwkbintxt", topo=folder / "dyn_topo.txt"
    ).launch_files()
    assert chosen.program.dialect == "9.1" and chosen.topo.n_runs == 1


@pytest.mark.parametrize(
    "name", ["output_20261225_114802_519117_1", "output_20271225_114802_519117_16084"]
)
def test_a_folder_of_another_process_or_a_later_time_is_not_used(copy_run, name):
    run = copy_run("9.1-refill")
    next((run / "output").iterdir()).rename(run / "output" / name)
    assert tc.read_trace(run).launch_files().folder is None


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
    path.write_text(path.read_text().replace(old, new, 1))
    result = tc.check(run)
    assert result.coverage.tasks_from_dyn_topo == 0 and note in notes_of(result)[0].message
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
