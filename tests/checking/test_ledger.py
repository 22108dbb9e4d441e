"""A run is clean only if all that its input holds or speaks of is accounted for."""

import gzip
import lzma
import re
import shlex
import shutil
import subprocess
import sys

import data_sets
import pytest
from helpers import needs_shared, small_batches

import tilecodec as tc

RACY, CLEAN, OTHER = (
    data_sets.RUNS / name / "run" for name in ("refill", "refill-fenced", "chain")
)
DUMPS = ("dyn_topo.txt", "dep_verify_dump/mem_rawtensor_access.csv")


def unpacked_copy(source, target):
    for path in list(data_sets.editable_copy(source, target).rglob("*.xz")):
        if "tifwkbin." not in path.name:
            path.with_suffix("").write_bytes(lzma.decompress(path.read_bytes()))
            path.unlink()


def process(folder, *kernels, pid=7):
    """Launches each kernel a minute after the one before. Gives the log."""
    text, compiled = b"", {}
    for minute, kernel in enumerate(kernels):
        [output], [log] = kernel.glob("output/*"), kernel.rglob("pypto-simulation-*")
        if kernel not in compiled:
            latest = compiled[kernel] = (
                folder / f"output/output_20260101_00{minute:02}00_000000_{pid}"
            )
            unpacked_copy(output, latest)
        else:
            for name in DUMPS:
                with (latest / name).open("ab") as file:
                    file.write(data_sets.read(next(output.glob(f"{name}*"))).split(b"\n", 1)[1])
        time = b"):2026-01-01 00:%02d:30" % minute
        text += re.sub(rb"\):[\d-]{10} [\d:]{8}", time, data_sets.read(log))
    path = folder / f"log/pypto-simulation-{pid}_20260101000030000.log"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text)
    return path


def reasons(folder):
    result = tc.check(folder)
    if list(folder.rglob("*.log*")):
        assert tc.check(tc.read_trace(folder)).to_dict() == result.to_dict()
    return result.status, {own.reason for own in result.unknown}


def loss_of(folder):
    loss = tc.decode(folder).loss
    assert loss == tc.read_trace(folder).loss
    assert loss.keys() == {reason for batch in tc.iter_trace(folder) for reason in batch.loss}
    return {reason for reason in loss if not reason.startswith("host_cut")}


@needs_shared
def test_runs_as_users_have_them(tmp_path):
    script = data_sets.CASES / "verdicts.py"
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert not done.returncode and done.stdout.count("\n") >= 21, done.stdout + done.stderr


@pytest.mark.parametrize(
    "removed", ["nothing", "program.tifwkbin*", "program.tifwkbintxt", "mem_raw*", "dyn_topo.txt"]
)
def test_kernels_that_are_launched_again_after_others(tmp_path, removed):
    process(tmp_path, CLEAN, OTHER, CLEAN, CLEAN, OTHER, CLEAN)
    for path in list(tmp_path.rglob(removed)):
        path.unlink()
    assert reasons(tmp_path) == (0, set()) and not loss_of(tmp_path)
    trace, (first, second) = tc.read_trace(tmp_path), sorted(map(str, tmp_path.glob("output/*")))
    folders = [trace.launch_files(launch).folder for launch in range(6)]
    assert folders == [first, second, first, first, second, first]
    with small_batches(30_000):
        assert tc.check(tmp_path).to_dict() == tc.check(trace).to_dict()


def test_a_race_gets_the_lines_of_its_own_kernel(tmp_path):
    process(tmp_path, RACY, CLEAN, RACY)
    found = {(own.launch, own.second_source[-3:]) for own in tc.check(tmp_path).overlaps}
    assert found == {(0, "147"), (2, "147")}


@pytest.mark.parametrize(("kernel", "status"), [(CLEAN, 3), (RACY, 1)])
def test_a_rank_whose_log_is_empty(tmp_path, kernel, status):
    process(tmp_path, CLEAN)
    log = process(tmp_path, kernel, pid=8)
    log.write_bytes(b"")
    assert reasons(tmp_path) == (status, {"empty_log", "no_log"})
    assert loss_of(tmp_path) == {"empty_logs", "unlogged_tasks"}
    text = "".join(str(tc.check(tmp_path)).split())
    assert f"{log}:itisempty" in text and "_8/dyn_topo.txt:nologhas" in text
    with pytest.raises(tc.Error, match=r"\.log: it is empty .*strict mode"):
        tc.decode(tmp_path, strict=True)


def test_a_rank_of_which_only_the_default_files_are_left(tmp_path):
    process(tmp_path, CLEAN)
    process(tmp_path, RACY, pid=8).unlink()
    [folder] = tmp_path.glob("output/*_8")
    for name in DUMPS:
        (folder / name).unlink()
    assert reasons(tmp_path) == (3, {"no_log"}) and loss_of(tmp_path) == {"missing_logs"}


def test_folders_and_files_that_hold_nothing(tmp_path):
    process(tmp_path, CLEAN)
    (tmp_path / "output/output_20250101_000000_000000_5").mkdir()
    (tmp_path / "output/output_20250101_000000_000000_6").mkdir()
    (tmp_path / "output/output_20250101_000000_000000_6/dyn_topo.txt").touch()
    (tmp_path / "log/device-7_20260101000030000.log").touch()
    assert reasons(tmp_path) == (0, set()) and not loss_of(tmp_path)


def test_a_log_that_begins_after_a_launchs_stitching(tmp_path):
    log = process(tmp_path, RACY, CLEAN)
    text = log.read_bytes()
    log.write_bytes(text[text.index(b"\n", text.index(b"end control flow")) + 1 :])
    assert reasons(tmp_path) == (1, {"lost_records", "no_log"})
    shutil.rmtree(min(tmp_path.glob("output/*")))
    assert reasons(tmp_path) == (3, {"lost_records"}) and loss_of(tmp_path) == {"missing_start"}


@pytest.mark.parametrize("kept", [slice(1, None), slice(None, 2), slice(None, None, 2)])
def test_a_whole_launch_that_the_log_lacks(tmp_path, kept):
    log = process(tmp_path, CLEAN, CLEAN, CLEAN)
    launches = re.split(rb"(?m)^(?=.*AscendCppDyInitTask begin)", log.read_bytes())[1:]
    assert len(launches) == 3
    log.write_bytes(b"".join(launches[kept]))
    assert reasons(tmp_path) == (3, {"no_log"}) and loss_of(tmp_path) == {"unlogged_tasks"}
    assert tc.check(tc.read_trace(tmp_path, launch=0)).status == 0


def test_executions_of_tasks_that_were_never_stitched(tmp_path):
    log = process(tmp_path, CLEAN)
    lines = log.read_bytes().splitlines(True)
    more = [line.replace(b"LUid{2,", b"LUid{9,") for line in lines if b"#LEvent{LUid{2," in line]
    log.write_bytes(b"".join(lines + more))
    [unknown] = tc.check(tmp_path).unknown
    assert unknown.reason == "not_judged" and "task 9" in unknown.message


@pytest.mark.parametrize(
    "name",
    [own for own in data_sets.real_runs() if any((data_sets.RUNS / own).glob("run/**/mem_raw*"))],
)
def test_dumps_without_their_log(name):
    run = data_sets.RUNS / name / "run"
    alone, whole = tc.check(run / "output"), tc.check(run)

    def races(result):
        found = (own for own in result.overlaps if own.second_task == own.task)
        return [(own.launch, own.task, own.first, own.second, own.second_source) for own in found]

    assert races(alone) == races(whole) and {own.reason for own in alone.unknown} == {"no_log"}
    assert alone.status == (1 if races(whole) or name == "spill" else 3)


def test_the_printed_command_finds_a_race_of_the_dumps(cli, tmp_path):
    process(tmp_path, CLEAN)
    process(tmp_path, RACY, pid=8).unlink()
    [command] = re.findall(r"tilecodec (why .*)", cli("check", tmp_path, "--verbose").out)
    answer = cli(*shlex.split(command))
    assert answer.status == 1 and "conflict" in answer.out
    found = cli("check", tmp_path, "--json").json
    assert found["streams"][found["overlaps"][0]["stream"]].endswith("_8/dyn_topo.txt")
    assert tc.write_report(tmp_path, tmp_path / "page.html").status == 1


@pytest.mark.parametrize("name", DUMPS)
def test_dumps_that_are_cut_give_no_false_race(tmp_path, name):
    process(tmp_path, OTHER).unlink()
    [path] = tmp_path.glob(f"output/*/{name}")
    text = path.read_bytes()
    line_ends = [found.end() for found in re.finditer(b"\n", text)]
    for end in (*line_ends[1::23], *(end - 3 for end in line_ends[2::23])):
        path.write_bytes(text[:end])
        assert tc.check(tmp_path).status == 3


def test_a_topo_that_lacks_an_edge_of_the_log_gives_no_false_race(tmp_path):
    process(tmp_path, CLEAN)
    [path] = tmp_path.rglob("dyn_topo.txt")
    path.write_text(re.sub(r",131072\b", "", path.read_text(), count=1))
    assert reasons(tmp_path) == (3, {"files_disagree"})


@pytest.mark.parametrize("whole_is_packed", [False, True])
def test_the_fuller_of_two_copies_is_read(tmp_path, whole_is_packed):
    log = process(tmp_path, CLEAN, RACY)
    for path in (log, *max(tmp_path.glob("output/*")).glob(DUMPS[0])):
        texts = path.read_bytes(), path.read_bytes()[:100]
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(texts[not whole_is_packed]))
        path.write_bytes(texts[whole_is_packed])
    assert reasons(tmp_path) == (1, set()) and tc.decode(tmp_path).counts["launches"] == 2


def test_a_packed_file_that_is_no_copy_is_read_or_named(tmp_path):
    other = process(tmp_path / "other", RACY).read_bytes()
    log = process(tmp_path / "run", CLEAN)
    log.with_suffix(".log.gz").write_bytes(gzip.compress(other))
    assert tc.check(tmp_path / "run").status == 1
    log.with_suffix(".log.gz").unlink()
    [topo] = (tmp_path / "run").rglob("dyn_topo.txt")
    topo.with_suffix(".txt.gz").write_bytes(gzip.compress(b"other"))
    assert reasons(tmp_path / "run") == (3, {"unread_file"})
    assert loss_of(tmp_path / "run") == {"unread_files"}


@pytest.mark.parametrize("copied", ["", "output"])
@pytest.mark.parametrize(("kernel", "status"), [(CLEAN, 0), (RACY, 1)])
def test_a_backup_beside_a_run(tmp_path, copied, kernel, status):
    process(tmp_path / "run", kernel)
    shutil.copytree(tmp_path / "run" / copied, tmp_path / "backup" / copied)
    assert reasons(tmp_path) == (status, set())


def test_a_folder_with_the_same_name_and_other_dumps_is_no_backup(tmp_path):
    process(tmp_path / "run", CLEAN)
    process(tmp_path / "other", RACY).unlink()
    assert reasons(tmp_path) == (1, {"no_log"})


def test_two_containers_with_one_pid(tmp_path):
    logs = [process(tmp_path / f"node{n}", own) for n, own in enumerate((CLEAN, OTHER))]
    assert reasons(tmp_path) == (0, set())
    for number, log in enumerate(logs):  # so that only their contents pair them
        log.rename(tmp_path / f"{1 - number}.log")
    assert reasons(tmp_path) == (0, set()) and tc.check(tmp_path).coverage.tasks_from_dyn_topo > 3
