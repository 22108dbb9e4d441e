"""Real kernels' runs get their true verdict, from each kind of evidence that a user can have."""

import random
import re
from collections import defaultdict

import data_sets
import numpy as np
import pytest
from helpers import needs_shared, notes_of, small_batches
from operand_model import closure
from real_runs import RUNS, WITH_IMAGE, truth_of
from synthetic import Run, small_launches

import tilecodec as tc
from tilecodec._debugger.check import open_for_check
from tilecodec._run.open_run import RunOptions
from tilecodec._run.operands.memory import WORKSPACE, OperandReader

PAIR = "launch", "task", "first", "second_task", "second", "hazard"


def run_of(name):
    return data_sets.RUNS / name / "run"


def copy_without(name, folder, *patterns):
    return data_sets.editable_copy(run_of(name), folder / "run", *patterns)


def pairs_in(entries):
    return {tuple(entry[key] for key in PAIR) for entry in entries}


def operations_in(entries):
    return [(entry.get("launch", 0), entry["task"], entry["op"]) for entry in entries]


def true_edges(name):
    [path] = (data_sets.RUNS / name).rglob("dyn_topo.txt*")
    edges, columns = defaultdict(set), tc.read_topo(path).edges
    names = "run", "task", "src_func", "src_op", "dst_func", "dst_op"
    for launch, task, *ends in zip(*(columns[key].tolist() for key in names), strict=True):
        edges[launch, task].add(("{}!{}".format(*ends[:2]), "{}!{}".format(*ends[2:])))
    return edges


def assert_true_overlaps(name, entries):
    """None is false, and each that is left out follows from the others."""
    found, wanted = pairs_in(entries), pairs_in(truth_of(name)["overlaps"])
    if "fused" in name:  # whose six other pairs are between instances of one scatter
        scatters = {pair for pair in wanted if pair[4] in ("2!35", "2!37")}
        assert len(scatters) == 6
        wanted -= scatters
    assert found <= wanted
    edges = true_edges(name) if found != wanted else {}
    for place in {pair[:2] for pair in wanted - found}:
        listed = {(pair[2], pair[4]) for pair in found if pair[:2] == place and pair[1] == pair[3]}
        left_out = {pair for pair in wanted - found if pair[:2] == place}
        assert all(pair[1] == pair[3] for pair in left_out)
        assert {(pair[2], pair[4]) for pair in left_out} <= closure(edges[place] | listed)


def is_faulty(name):
    return any(truth_of(name)[key] for key in ("overlaps", "out_of_bounds", "unfinished"))


@pytest.mark.parametrize("name", RUNS)
def test_each_run_gets_its_verdict(cli, name):
    outcome, truth = cli("check", run_of(name), "--json"), truth_of(name)
    found = outcome.json
    assert_true_overlaps(name, found["overlaps"])
    for kind in ("out_of_bounds", "unfinished"):
        faults = [own for own in found["faults"] if own["kind"] == kind]
        assert operations_in(faults) == operations_in(truth[kind])
    has_no_dtypes = re.fullmatch("model-.*-stock", name)
    unknown = {item["reason"] for item in found["unknown"]}
    assert unknown <= ({"no_sizes"} if has_no_dtypes else set())
    assert outcome.status == (1 if is_faulty(name) or "hang" in name else 3 if unknown else 0)
    for race in (*found["overlaps"], *found["unordered"]):
        wanted = "both" if name == "scatter" else "runtime" if "dropped" in name else "kernel"
        assert race["at_fault"] == wanted
        assert race["remedy"].startswith(f"The {wanted} is at fault") == (wanted != "both")


@pytest.mark.parametrize("name", WITH_IMAGE)
def test_the_image_stands_in_for_the_operand_file(tmp_path, name):
    result = tc.check(copy_without(name, tmp_path, "mem_raw*"))
    assert_true_overlaps(name, result.to_dict()["overlaps"])
    assert result.status == int(is_faulty(name)) and not result.unknown


@pytest.mark.parametrize("name", WITH_IMAGE)
def test_workspace_from_the_image_is_where_the_operand_file_has_it(tmp_path, name):
    def workspace_of(run):
        for group in open_for_check(run, RunOptions(), "check").groups():
            for part in group.parts():
                rows = OperandReader(group).of(part).columns._asdict()
                own = rows["location"] == WORKSPACE
                for index in np.unique(rows["task_index"][own]):
                    bases = rows["base"][own & (rows["task_index"] == index)]
                    yield (bases - bases[0]).tolist()

    computed = workspace_of(copy_without(name, tmp_path, "mem_raw*"))
    assert list(computed) == list(workspace_of(run_of(name)))


@pytest.mark.parametrize("name", [name for name in RUNS if "qwen" not in name])
def test_a_log_alone_gives_no_false_verdict(name):
    result = tc.check(run_of(name) / "log")
    assert pairs_in(result.to_dict()["overlaps"]) <= pairs_in(truth_of(name)["overlaps"])
    assert result.status in ((1, 3) if is_faulty(name) or "hang" in name else (0, 3))


@needs_shared
@pytest.mark.parametrize("kept", [slice(0), slice(1), slice(12), slice(None, None, 2)])
def test_an_operand_file_that_lacks_rows_is_not_clean(tmp_path, kept):
    run = copy_without("reuse-dropped-edges", tmp_path, "mem_raw*", "program.tifwkbin*")
    [path] = run_of("reuse-dropped-edges").rglob("mem_raw*")
    short = run / path.relative_to(run_of("reuse-dropped-edges"))
    short.write_bytes(b"".join(data_sets.read(path).splitlines(True)[kept]))
    result = tc.check(run)
    [unknown] = result.unknown
    assert unknown.reason == "no_operands" and "own mem_rawtensor_access.csv" in unknown.remedy


@needs_shared
def test_writes_that_may_be_atomic_are_unknown(tmp_path):
    doubt, _ = tc.check(copy_without("accumulate", tmp_path, "program.json*")).unknown
    assert doubt.reason == "may_be_atomic" and "program.json" in doubt.remedy


@pytest.mark.parametrize("name", [own for own in RUNS if re.match("refill-|lanes|attend-", own)])
def test_no_verdict_depends_on_batches_or_on_a_trace(name):
    wanted = tc.check(run_of(name)).to_dict()
    assert tc.check(tc.read_trace(run_of(name))).to_dict() == wanted
    with small_batches(20_000):
        assert tc.check(run_of(name)).to_dict() == wanted


def test_a_cached_launch_is_covered_by_the_one_that_it_replays():
    result = tc.check(run_of("mlp-cached"))
    assert result.status == 0 and result.coverage.replayed_launches == 2
    [device_log] = run_of("mlp-cached").rglob("device-*.xz")
    for others in ([], [run_of("chain")]):
        result = tc.check([device_log, *others])
        assert [item.reason for item in result.unknown] == ["cached"] * 2


def edited_copy(name, folder, edit, *left_out):
    run = copy_without(name, folder, "log", *left_out)
    [log] = run_of(name).rglob("*.log.xz")
    (run / log.stem).write_bytes(b"".join(edit(data_sets.read(log).splitlines(True))))
    return run


def test_a_task_whose_lane_is_lost_is_unknown(tmp_path):
    def drop_one_lane(lines):
        return (line for line in lines if b"Parallel ctx enque device task 1," not in line)

    result = tc.check(edited_copy("lanes", tmp_path, drop_one_lane))
    assert [(item.task, item.reason) for item in result.unknown] == [(1, "no_lane")]


@needs_shared
@pytest.mark.parametrize("name", ["lanes", "lanes-overlap"])
def test_lanes_are_inferred_from_the_ends_of_tasks(tmp_path, name):
    def drop_lanes(lines):
        return (line for line in lines if b"Parallel ctx enque" not in line)

    result = tc.check(edited_copy(name, tmp_path, drop_lanes))
    assert_true_overlaps(name, result.to_dict()["overlaps"])
    assert not result.unknown


@pytest.mark.parametrize("name", [own for own in RUNS if re.fullmatch("[^m].*-stock", own)])
def test_a_stock_log_that_lost_a_graph_segment_gives_no_false_verdict(tmp_path, name):
    rng = random.Random(name)

    def drop_segments(lines):
        at = rng.choice([index for index, line in enumerate(lines) if b"#funcData" in line])
        return lines[:at] + lines[at + rng.choice([1, 1, 5]) :]

    for attempt in range(8):
        result = tc.check(edited_copy(name, tmp_path / str(attempt), drop_segments))
        assert result.status in ((1, 3) if is_faulty(name) else (0, 3))


def test_the_lines_iterations_and_remedy_of_refill():
    overlap = tc.check(run_of("refill")).overlaps[0]
    assert overlap.first_source == "/home/user/project/kernels.py:149"
    assert overlap.second_source == "/home/user/project/kernels.py:147"
    assert overlap.first_side.iteration == "s=0, j=0"
    assert overlap.second_side.iteration == "s=1, i=0"
    assert overlap.shared == ((0, 16), (0, 64)) and overlap.ran is not None
    assert "submit_before_loop=True to the loop `i` at kernels.py:146" in overlap.remedy
    assert "create it inside the loop `s`" in overlap.remedy


@needs_shared
@pytest.mark.parametrize("name", ["scatter", "lanes-overlap"])
def test_iterations_that_write_the_same_rows(name):
    remedies = {overlap.remedy for overlap in tc.check(run_of(name)).overlaps}
    assert len(remedies) == 1 and "make their boxes disjoint" in remedies.pop().lower()


@needs_shared
def test_a_scatter_is_named_as_such(cli):
    out = cli("check", run_of("attend-store")).out
    assert "kernels.py:352" in out and "kernels.py:358" in out and "gather or scatter" in out


@needs_shared
def test_hundreds_of_pairs_are_a_few_paragraphs(cli):
    out = cli("check", run_of("model-glm-fused-attention")).out
    assert out.count("\n  remedy ") == 1 and out.count("\n") < 60
    assert re.search(r"\.py:494\b", out) and "512 overlaps" in out and "  ran  " not in out
    assert "shared   that depends on the data" in out and "at fault if the indices" in out


@needs_shared
def test_a_cache_update_is_a_note_unless_strict():
    plain, strict = (tc.check(run_of("model-glm-fused-attention"), strict=it) for it in (0, 1))
    assert [(own.kind, own.source[-3:]) for own in notes_of(plain)] == [
        ("distinct_indices", "494"),
        ("distinct_indices", "495"),
    ]
    assert not plain.faults and strict.faults == notes_of(plain) and not notes_of(strict)


def test_cell_tables_alone_are_not_clean(cli, tmp_path):
    outcome = cli("check", small_launches(1).save(tmp_path / "made.log"), "--json")
    [unknown] = outcome.json["unknown"]
    assert outcome.status == 3 and outcome.json["coverage"]["accesses"] == 4
    assert unknown["reason"] == "no_operands" and "tilecodec record" in unknown["remedy"]


def test_a_run_with_nothing_to_judge_is_unknown(tmp_path):
    run = Run()
    run.launch({})
    run.function()
    run.submit()
    run.end()
    assert tc.check(run.save(tmp_path / "made.log")).status == 3
