"""The search for overlaps, against brute force on random graphs and boxes."""

import random

import operand_model
import pytest
from helpers import small_batches
from operand_model import Function, Op, Task, Tensor, closure, true_overlaps

import tilecodec as tc


def random_tensors(rng):
    """A few that lie apart, or also some that share memory under other shapes and offsets."""
    tensors = []
    for number in range(rng.randint(1, 3)):
        base = 4096 * (number + 1)
        for view in range(rng.choice([1, 1, 3])):
            shape = tuple(rng.randint(1, 6) for _ in range(rng.randint(1, 3)))
            shift = rng.choice([0, 0, 4, 6, 40]) if view else 0
            tensors.append(Tensor(base + shift, shape, rng.choice([1, 2, 4])))
    return tensors


def random_view(rng, tensors):
    """Some are empty, and some leave their tensor."""
    tensor, slices = rng.choice(tensors), []
    for extent in tensor.shape:
        start = rng.randrange(extent)
        end = rng.randint(start + 1, min(start + 3, extent))
        odd = [(start, start), (start, start - 1), (start, extent + 2), (-1, end)]
        [span] = rng.choices([(start, end), (0, extent), *odd], [40, 8, 1, 1, 1, 1])
        slices.append(slice(*span))
    return tensor[tuple(slices)]


def random_task(rng, tensors, n_functions, lane=None):
    functions, earlier, density = [], [], rng.choice([0, 1, 2, 4])
    for func in range(n_functions):
        ops = []
        for index in range(rng.randint(1, 4)):
            reads, writes = (
                tuple(random_view(rng, tensors) for _ in range(count))
                for count in (rng.randint(0, 2), rng.randint(1, 2))
            )
            after = rng.sample(earlier[-12:], min(rng.randint(0, density), len(earlier)))
            kind = rng.choices(["plain", "atomic", "hub"], [5, 3, 1])[0]
            ops.append(Op(reads, writes, tuple(after), kind))
            earlier.append((func, index))
        functions.append(Function(ops))
    return Task(functions, lane)


def assert_agrees(result, tasks):
    wanted = true_overlaps(tasks)
    found = {
        (own.task, own.first, own.second_task, own.second, own.hazard) for own in result.overlaps
    }
    assert not result.unknown and found <= wanted
    for number, task in enumerate(tasks):
        listed, true = (
            {(a, b) for own, a, other, b, _ in pairs if own == other == number}
            for pairs in (found, wanted)
        )
        assert true <= closure(task.edges() | listed)
    assert {pair for pair in wanted if pair[0] != pair[2]} <= found
    assert {(fault.task, fault.op, fault.kind) for fault in result.faults} == {
        (number, name, "out_of_bounds")
        for number, task in enumerate(tasks)
        for name, op in task.ops().items()
        if op.kind != "hub" and any(view.is_out_of_bounds() for view, _ in op.operands())
    }


@pytest.mark.parametrize("seed", range(60))
def test_within_tasks(tmp_path, seed):
    rng = random.Random(seed)
    sizes = [rng.randint(2, 7) for _ in range(6)] + [50] * (seed % 10 == 0)
    tasks = [random_task(rng, random_tensors(rng), size) for size in sizes]
    assert true_overlaps(tasks)
    assert_agrees(tc.check(operand_model.save_on_arguments(tmp_path, tasks)), tasks)


@pytest.mark.parametrize("seed", range(30))
def test_across_parallel_tasks(tmp_path, seed):
    rng = random.Random(seed)
    tensors = random_tensors(rng)
    lanes = [None, *((loop, i // 2 + 1, i // 2 % 3) for loop in (1, 2) for i in range(8)), None]
    tasks = [random_task(rng, tensors, rng.randint(1, 2), lane) for lane in lanes]
    assert any(pair[0] != pair[2] for pair in true_overlaps(tasks))
    result = tc.check(operand_model.save_on_arguments(tmp_path, tasks))
    assert_agrees(result, tasks)
    if seed < 5:
        with small_batches(900):
            assert tc.check(tmp_path).to_dict() == result.to_dict()


@pytest.mark.parametrize("seed", range(20))
def test_without_program_json_a_pair_is_true_or_unknown(tmp_path, seed):
    rng = random.Random(seed)
    tasks = [random_task(rng, random_tensors(rng), rng.randint(2, 3)) for _ in range(12)]
    (operand_model.save_on_arguments(tmp_path, tasks) / "output" / "program.json").unlink()
    result, wanted = tc.check(tmp_path), true_overlaps(tasks)
    found = {(own.task, own.first, own.task, own.second, own.hazard) for own in result.overlaps}
    assert found <= wanted
    doubts = [item for item in result.unknown if item.reason != "unproven_boxes"]
    assert {item.reason for item in doubts} <= {"may_be_atomic", "no_box"}
    flagged = {item.task for item in (*result.overlaps, *doubts)}
    assert wanted and {pair[0] for pair in wanted} <= flagged
