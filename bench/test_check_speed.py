import json
import operator
import shutil
import sys
from functools import partial
from unittest import mock

import data_sets
import inputs
import pytest
import synthetic
from processes import COMMAND, output_of, peak_megabytes

import tilecodec as tc
from tilecodec._debugger.check import judging


def cells_of(pairs):
    return {(pair["task"], pair["slot"], pair["cell"]) for pair in pairs}


def assert_right(result, name):
    expected = data_sets.expected(name)
    if "counts" in result:
        assert result["counts"].items() >= expected["counts"].items()
    else:
        assert cells_of(result["unordered"]) == cells_of(expected["unordered"])


@pytest.fixture(scope="module", params=inputs.CAPTURES)
def plain_run(request, tmp_path_factory):
    """The capture with its logs decompressed, so that decompression hides nothing."""
    folder = shutil.copytree(
        data_sets.run_of(inputs.CAPTURES[request.param]),
        tmp_path_factory.mktemp("plain") / "run",
        copy_function=shutil.copyfile,
    )
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755)
    for path in list(folder.rglob("*.log.xz")):
        path.with_suffix("").write_bytes(data_sets.read(path))
        path.unlink()
    yield request.param, folder
    shutil.rmtree(folder)


def test_command(race, plain_run):
    kind, folder = plain_run
    check, decode = (
        partial(output_of, *COMMAND, command, folder, "--json") for command in ("check", "decode")
    )
    for output in race(f"check, {kind} capture", check, {"decode": decode}).values():
        assert_right(json.loads(output), inputs.CAPTURES[kind])


def test_function(race, plain_run):
    kind, folder = plain_run
    results = race(
        f"check(), {kind} capture",
        partial(tc.check, folder),
        {"decode()": partial(tc.decode, folder)},
    )
    for result in results.values():
        assert_right(result.to_dict(), inputs.CAPTURES[kind])


def test_stencil(race, measured, tmp_path):
    full, tenth = (inputs.stencil(count).save(tmp_path / f"{count}.log") for count in (1024, 102))
    for result in race(
        "check, stencil task", partial(tc.check, full), {"a tenth": partial(tc.check, tenth)}, 5
    ).values():
        assert cells_of(result.to_dict()["unordered"]) == {(0, 0, 0)}
        assert not result.faults and {item.reason for item in result.unknown} == {"no_operands"}
    idle, _ = peak_megabytes(sys.executable, "-c", "from tilecodec import check")
    for who, path in (("tilecodec", full), ("a tenth", tenth)):
        measured[f"check, stencil task, memory: {who}"] = (
            peak_megabytes(*COMMAND, "check", path)[0] - idle
        )
        path.unlink()


def assert_judged(result, log):
    """The log alone may not tell which operations are hubs, so some pairs can be unknown."""
    assert result["coverage"]["operands"] == log.counts["operands"] and not result["overlaps"]


def test_command_on_graphs(race, measured, logs):
    log = logs["graphs"]
    check, decode = (
        partial(output_of, *COMMAND, command, log.path, "--json") for command in ("check", "decode")
    )
    outputs = race("check, graphs log", check, {"decode": decode}, 5)
    assert_judged(json.loads(outputs["tilecodec"]), log)
    measured["memory, check of graphs"], _ = peak_megabytes(*COMMAND, "check", log.path)


def test_function_on_graphs(race, logs):
    log = logs["graphs"]
    check, read = partial(tc.check, log.path), partial(tc.read_trace, log.path)
    results = race("check(), graphs log", check, {"read_trace()": read}, 5)
    assert_judged(results["tilecodec"].to_dict(), log)


def test_cost_of_unwritten_reads(race, logs):
    log = logs["graphs"]

    def check_races_only():
        with mock.patch.object(judging, "MemoryJudge"):
            return tc.check(log.path)

    peers = {"without unwritten reads": check_races_only}
    for result in race(
        "all of check(), graphs log", partial(tc.check, log.path), peers, 5
    ).values():
        assert_judged(result.to_dict(), log)


def test_operands_in_one_task(race, tmp_path):
    full, tenth = (
        partial(tc.check, inputs.stencil_with_operands(tmp_path / str(count), count))
        for count in (1000, 100)
    )
    results = race("check(), 600,000 operands in one task", full, {"a tenth": tenth}, 3)
    for result, last in ((results["tilecodec"], 999), (results["a tenth"], 99)):
        assert {overlap.second for overlap in result.overlaps} == {(last, 0)}
    shutil.rmtree(tmp_path)


def test_large_program_json(measured, tmp_path):
    run = inputs.large_program_json(tmp_path, 350e6)
    peak, output = peak_megabytes(*COMMAND, "check", run, "--json")
    measured["memory, program.json"] = peak - 350
    [overlap] = json.loads(output)["overlaps"]
    assert overlap["first_source"] == "/project/kernel.py:5"
    shutil.rmtree(tmp_path)


def test_memory_with_many_overlaps(measured, tmp_path):
    run = inputs.many_overlaps(tmp_path, 200)
    measured["memory, many overlaps: text"], text = peak_megabytes(*COMMAND, "check", run)
    measured["memory, many overlaps: JSON"], out = peak_megabytes(*COMMAND, "check", run, "--json")
    assert len(json.loads(out)["overlaps"]) == 100_000 and b"100,000 overlaps" in text
    shutil.rmtree(tmp_path)


def test_launcher_logs(race, logs, tmp_path):
    """The noisy log stands in for a compiler's: nearly all of it is of no use."""
    plog = tmp_path / "plog" / "pypto-log-1_20261225120000000.log"
    plog.parent.mkdir()
    plog.symlink_to(logs["noisy"].path)
    check = partial(tc.check, [data_sets.run_of("9.2-rows") / "log", tmp_path])
    results = race("check(), large plog/", check, {"decode()": partial(tc.decode, plog)}, 5)
    found = sum(note.count for note in results["tilecodec"].notes if note.stream < 0)
    assert found == results["decode()"].counts["errors"] > 0


def test_small_launches(race, tmp_path):
    log = synthetic.small_launches(2000).save(tmp_path / "small.log")
    results = race(
        "check(), 2,000 small launches",
        partial(tc.check, log),
        {"decode()": partial(tc.decode, log)},
    )
    assert {item.reason for item in results["tilecodec"].unknown} == {"no_operands"}
    assert results["tilecodec"].coverage.launches == results["decode()"].counts["launches"] == 2000


def test_a_topo_that_disagrees_with_every_launch(race, tmp_path):
    checks = {}
    for count in (200, 2000):
        run = synthetic.small_launches(count, key_of=lambda launch: launch)
        run.topo = synthetic.small_launches(count, key_of=partial(operator.add, count)).topo
        checks[count] = partial(tc.check, run.save_with_topo(tmp_path / str(count)))
    results = race(
        "check(), 2,000 launches that dyn_topo.txt contradicts",
        checks[2000],
        {"a tenth": checks[200]},
    )
    assert [len(results[who].notes) for who in ("tilecodec", "a tenth")] == [2000, 200]
