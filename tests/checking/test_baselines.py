"""A baseline hides only what it names, and keeps what its user wrote."""

import json
import random

import data_sets
import operand_model
import pytest
from operand_model import Function, Op, Task, Tensor, true_overlaps
from test_overlap_search import random_task

import tilecodec as tc
from tilecodec._debugger.races import describing

T, U = Tensor(4096, (32, 64)), Tensor(1 << 20, (32, 64))


@pytest.fixture
def baseline(tmp_path):
    return tmp_path / "known.json"


def entries_in(baseline):
    return json.loads(baseline.read_text())["accepted"]


def lines_of(first, second, hazard):
    return int(first.rpartition(":")[2]), int(second.rpartition(":")[2]), hazard


def test_a_stored_baseline_of_version_1():
    run = data_sets.RUNS / "refill" / "run"
    assert tc.check(run, baseline=data_sets.BUNDLED / "baseline-1.json").status == 0


@pytest.mark.parametrize("is_parallel", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_each_true_race_needs_its_entry(tmp_path, baseline, monkeypatch, seed, is_parallel):
    monkeypatch.setattr(describing, "MAX_PAIRS", 3)
    rng, tensors = random.Random(seed), [Tensor(4096, (3, 2))]
    lanes = [(1, index + 1, index % 3) for index in range(7)] if is_parallel else [None]
    tasks = [random_task(rng, tensors, 1 if is_parallel else 8, lane) for lane in lanes]
    for function in (function for task in tasks for function in task.functions):
        function.ops[:] = [op._replace(line=rng.randint(1, 3)) for op in function.ops]
    wanted = {
        (tasks[task].ops()[first].line, tasks[other].ops()[second].line, hazard)
        for task, first, other, second, hazard in true_overlaps(tasks)
    }
    run = operand_model.save(tmp_path / "run", tasks)
    tc.write_baseline(tc.check(run), baseline)
    entries = entries_in(baseline)
    assert {lines_of(own["first"], own["second"], own["hazard"]) for own in entries} == wanted
    assert not tc.check(run, baseline=baseline).overlaps
    for entry in rng.sample(entries, min(len(entries), 4)):
        others = [own for own in entries if own != entry]
        baseline.write_text(json.dumps({"format_version": 1, "accepted": others}))
        found = tc.check(run, baseline=baseline).overlaps
        assert {(own.first_source, own.second_source, own.hazard) for own in found} == {
            (entry["first"], entry["second"], entry["hazard"])
        }


def writer(line, view=T[:], **options):
    return Function([Op(writes=(view,), line=line, **options)])


def test_a_race_that_follows_from_an_accepted_one(tmp_path, baseline):
    def run(*functions):
        return operand_model.save(tmp_path / "run", [Task(list(functions))])

    tc.write_baseline(tc.check(run(writer(1), writer(2))), baseline)
    worse = run(writer(1), writer(2), writer(3, after=((1, 0),)))
    assert len(tc.check(worse).overlaps) == 1
    [new] = tc.check(worse, baseline=baseline).overlaps
    assert lines_of(new.first_source, new.second_source, new.hazard) == (1, 3, "WAW")


def test_a_doubt_that_follows_from_an_accepted_race(tmp_path, baseline):
    unboxed = writer(3, T[:0], kind="conv", after=((1, 0),))
    run = operand_model.save(tmp_path / "run", [Task([writer(1), writer(2), unboxed])])
    tc.write_baseline(tc.check(run), baseline)
    assert tc.check(run, baseline=baseline).status == 0
    content = json.loads(baseline.read_text())
    content["accepted"] = [entry for entry in content["accepted"] if "hazard" in entry]
    baseline.write_text(json.dumps(content))
    assert [item.reason for item in tc.check(run, baseline=baseline).unknown] == ["no_box"]


@pytest.mark.parametrize("is_parallel", [False, True])
def test_an_accepted_hidden_box_hides_no_other(tmp_path, baseline, is_parallel):
    """In one task, the pair of the first and the last follows from the two pairs between them."""

    def run(*lines):
        functions = [writer(line, T[:0], kind="conv") for line in lines]
        lanes = [Task([it], (1, at + 1, at)) for at, it in enumerate(functions)]
        return operand_model.save(tmp_path / "run", lanes if is_parallel else [Task(functions)])

    tc.write_baseline(tc.check(run(1, 1)), baseline)
    [entry] = json.loads(baseline.read_text())["accepted"]
    assert (entry["kind"], entry["source"]) == ("no_box", "/project/kernel.py:1")
    assert tc.check(run(1, 1, 1), baseline=baseline).status == 0
    for lines in ((1, 2, 1), (2, 1, 1), (1, 1, 2)):
        [left] = tc.check(run(*lines), baseline=baseline).unknown
        assert left.source.endswith(":2")


def test_accepted_pairs_do_not_use_up_a_parallel_loops_limit(tmp_path, baseline):
    tasks = [Task([writer(1)], (1, index + 1, index)) for index in range(256)]
    tc.write_baseline(tc.check(operand_model.save(tmp_path / "run", tasks)), baseline)
    for task in tasks[-2:]:
        task.functions.append(writer(2, U[:]))
    [new] = tc.check(operand_model.save(tmp_path / "run", tasks), baseline=baseline).overlaps
    assert (new.task, new.second_task) == (254, 255)


def test_an_accepted_scatter_is_no_fault_even_if_strict(tmp_path, baseline):
    put = Function([Op((T[:],), (T[:0],), kind="put")])
    run = operand_model.save(tmp_path / "run", [Task([put, put])])
    tc.write_baseline(tc.check(run, strict=True), baseline)
    assert tc.check(run, strict=True, baseline=baseline).status == 0


@pytest.fixture
def rewrite(tmp_path, baseline):
    """Writes the baseline of a run in which each of these lines races with itself."""

    def write(*lines, accepting=None):
        views = [T[row : row + 1] for row in range(len(lines))]
        functions = [writer(*own) for own in zip(lines, views, strict=True)] * 2
        run = operand_model.save(tmp_path / "run", [Task(functions)])
        tc.write_baseline(tc.check(run, baseline=accepting), baseline, force=True)
        return {
            int(own["first"].rpartition(":")[2]): own.get("why") for own in entries_in(baseline)
        }

    write(9, 10)
    content = {**json.loads(baseline.read_text()), "owner": "Zoë"}
    for entry in content["accepted"]:
        entry["why"] = entry["first"].rpartition(":")[2]
    baseline.write_text(json.dumps(content), "utf-8-sig")
    return write


def test_rewriting_keeps_the_users_keys(rewrite, baseline):
    assert rewrite(9, 10, 20, accepting=baseline) == {9: "9", 10: "10", 20: None}
    assert rewrite(10, 11, 21) == {10: "9", 11: "10", 21: None}
    assert '"owner": "Zoë"' in baseline.read_text("utf-8")
    with pytest.warns(tc.InputWarning, match="is no longer found.*'why': '9'"):
        assert rewrite(11) == {11: "10"}


def test_a_baseline_that_cannot_be_read_is_not_replaced(rewrite, baseline):
    baseline.write_bytes(broken := baseline.read_bytes()[:-1])
    with pytest.raises(tc.Error, match="not JSON"):
        rewrite(9)
    assert baseline.read_bytes() == broken
