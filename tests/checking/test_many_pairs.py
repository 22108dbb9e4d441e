"""Tasks in which every two operands meet: their counts are true, and no finding is hidden."""

import random
from collections import Counter
from itertools import combinations, product

import operand_model
import pytest
from operand_model import Function, Op, T, Task, closure, readers_then_writers
from test_overlap_search import assert_agrees, random_task, random_tensors

import tilecodec as tc
from tilecodec._debugger.races import describing


def check(folder, *tasks):
    return tc.check(operand_model.save_on_arguments(folder, tasks))


def counts_by_lines(result):
    counts = Counter()
    for own in result.overlaps:
        lines = (int(source.rpartition(":")[2]) for source in (own.first_source, own.second_source))
        counts[(own.task, *lines, own.hazard)] += own.count
    return counts


def true_counts(tasks):
    """Of pairs of operands."""
    counts = Counter()
    for number, task in enumerate(tasks):
        paths = closure(task.edges())
        for (a, first), (b, second) in combinations(task.ops().items(), 2):
            if a[0] != b[0] and (a, b) not in paths:
                for hazard in operand_model.hazards(first, second):
                    counts[number, first.line, second.line, hazard] += 1
    return counts


def test_one_finding_for_many_pairs(tmp_path):
    result = check(tmp_path, readers_then_writers(700))
    [overlap] = result.overlaps
    assert (overlap.first, overlap.second, overlap.count) == ((0, 0), (1, 0), 700 * 700)
    assert [note.kind for note in result.notes] == ["more_overlaps"] and not result.unknown
    assert "490,000 overlaps" in str(result)


def test_the_cut_hides_no_other_finding(tmp_path):
    rare = [operand_model.writer(T[:1]), Function([Op(writes=(T[:1],), line=9)])]
    result = check(tmp_path, Task(readers_then_writers(200).functions + rare))
    assert counts_by_lines(result) == {(0, 5, 3, "WAR"): 200 * 200, (0, 3, 9, "WAW"): 1}


@pytest.mark.parametrize("left_out", [None, 0, 63, 511, 512, 1099])
def test_a_hub_orders_just_what_it_waits_for(tmp_path, left_out):
    task = readers_then_writers(1100, through_hub=True)
    [hub] = task.functions[1].ops
    task.functions[1].ops[0] = hub._replace(after=tuple(set(hub.after) - {(0, left_out)}))
    result = check(tmp_path, task)
    wanted = set() if left_out is None else {((0, left_out), (2, op)) for op in range(1100)}
    assert {(own.first, own.second) for own in result.overlaps} == wanted and not result.unknown


def test_many_atomic_adds(tmp_path):
    assert check(tmp_path, operand_model.atomic_adds(1200)).status == 0
    (tmp_path / "output" / "program.json").unlink()
    unknown, _ = tc.check(tmp_path).unknown
    assert (unknown.reason, unknown.count) == ("may_be_atomic", 1200 * (1200 - 20) // 2)


@pytest.mark.parametrize("seed", range(20))
def test_counts_against_brute_force(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(describing, "MAX_PAIRS", 0)
    rng = random.Random(seed)
    tasks = [random_task(rng, random_tensors(rng), rng.randint(2, 12)) for _ in range(4)]
    for function in (function for task in tasks for function in task.functions):
        function.ops[:] = [op._replace(line=rng.randint(1, 3)) for op in function.ops]
    result = check(tmp_path, *tasks)
    assert counts_by_lines(result) == true_counts(tasks) and not result.unknown


def rounds_on_few_boxes(rng):
    """Queues grow long, are emptied, and grow again."""
    tensor, functions, earlier = operand_model.Tensor(4096, (2, 1), 1), [], []
    for func in range(8):
        ops, writes = [], rng.random() < 0.3
        for _ in range(rng.choice([2, 40, 90])):
            view = tensor[rng.choice([slice(0, 2), slice(0, 2), slice(0, 1)])]
            after = tuple(rng.sample(earlier, min(len(earlier), rng.choice([0, 3, 30]))))
            operands = ((), (view,)) if writes else ((view,), (operand_model.NO_ROWS,))
            ops.append(Op(*operands, after, line=rng.randint(1, 2)))
        earlier += product([func], range(len(ops)))
        functions.append(Function(ops))
    return Task(functions)


@pytest.mark.parametrize("seed", range(4))
def test_long_queues_against_brute_force(tmp_path, monkeypatch, seed):
    tasks = [rounds_on_few_boxes(random.Random(seed))]
    monkeypatch.setattr(describing, "MAX_PAIRS", 10**6)
    assert_agrees(check(tmp_path, *tasks), tasks)
    monkeypatch.setattr(describing, "MAX_PAIRS", 0)
    assert counts_by_lines(tc.check(tmp_path)) == true_counts(tasks) != {}


def test_a_writer_that_does_not_wait_for_the_hub(tmp_path):
    task = readers_then_writers(300, through_hub=True)
    task.functions[2].ops[250] = task.functions[2].ops[250]._replace(after=((0, 7),))
    found = {(own.first, own.second) for own in check(tmp_path, task).overlaps}
    assert found == {((0, op), (2, 250)) for op in range(300) if op != 7}
