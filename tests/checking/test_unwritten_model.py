"""Unwritten reads against a model that keeps a set of every written byte."""

import random
from collections import defaultdict

import operand_model
import pytest
from helpers import small_batches
from operand_model import Function, Op, Task, Tensor, View

import tilecodec as tc
from tilecodec._native.memory import MOST_UNWRITTEN_BOXES

#: All have 192 bytes.
SHAPES = [
    *(((6, 8), 4), ((48,), 4), ((2, 3, 8), 4), ((6, 2, 4), 4), ((8, 6), 4), ((1, 6, 8), 4)),
    *(((6, 16), 2), ((6, 4), 8), ((3, 2, 2, 4), 4), ((4, 24), 2)),
]
ARGUMENTS = [Tensor(base << 12, (6, 8)) for base in (1, 2)]
INPUT = ARGUMENTS[0]._replace(location="INCAST")[:1]
#: A slot's buffer moves between its addresses; -1 is for outcasts that are new in each instance.
ADDRESSES = {0: (3 << 12, 4 << 12), 1: (5 << 12, 6 << 12), -1: (7 << 12, 8 << 12)}
WORKSPACE = 9 << 12


def random_view(rng, base, location, shapes):
    shape, width = rng.choice(shapes)
    spans = [(0, n) if rng.random() < 0.5 else sorted(rng.sample(range(n + 1), 2)) for n in shape]
    return View(Tensor(base, shape, width, location), tuple(map(tuple, spans)))


def random_launch(rng):
    """Its tasks; and for each function, the buffers that are new in it."""
    shapes = rng.sample(SHAPES, rng.choice([1, 2, 4]))
    current, tasks, renewed = {}, [], []
    for _ in range(rng.randint(1, 4)):
        functions = []
        for _ in range(rng.randint(1, 8)):
            slot, new = rng.choice([0, 0, 0, 1, -1, 100, 101]), {WORKSPACE}
            if slot >= 100:
                target = ARGUMENTS[slot - 100].base
            elif slot not in current or slot < 0 or rng.random() < 0.15:
                target = next(own for own in ADDRESSES[slot] if own != current.get(slot))
                new.add(target)
            else:
                target = current[slot]
            sources = [ARGUMENTS[0].base, *(own for key, own in current.items() if key != slot)]
            ops = [random_op(rng, sources, target, shapes) for _ in range(rng.randint(1, 3))]
            last = Op((INPUT,), (random_view(rng, target, "OUTCAST", shapes),))
            functions.append(Function([*ops, last], outcasts=(slot,)))
            current |= {slot: target} if slot < 100 else {}
            renewed.append(new)
        tasks.append(Task(functions))
    return tasks, renewed


def random_op(rng, sources, target, shapes):
    read = rng.choice([(rng.choice(sources), "INCAST"), (WORKSPACE, "LOCAL"), (target, "OUTCAST")])
    write = rng.choice([(target, "OUTCAST"), (WORKSPACE, "LOCAL")])
    kind = rng.choice(["plain"] * 6 + ["atomic", "hub"])
    return Op((random_view(rng, *read, shapes),), (random_view(rng, *write, shapes),), kind=kind)


def whole_elements(view, missing):
    """The bytes of the elements that have a missing one."""
    base, _, width, _ = view.tensor
    return {at - (at - base) % width + byte for at in missing for byte in range(width)}


def in_order_of_following(ops, written):
    """Yields the operation, the view, and whether it is read and written. An operation that updates
    a buffer reads first, and goes ahead of the others if all that it reads is written."""

    def updates(op):
        [read], [write] = op.reads, op.writes
        is_scratch = read.tensor.base > ARGUMENTS[1].base
        return op.kind == "plain" and read.tensor.base == write.tensor.base and is_scratch

    def is_ready(op):
        [read] = op.reads
        return read.addresses() <= written[read.tensor.base]

    others = [(n, op) for n, op in enumerate(ops) if op.kind != "hub" and not updates(op)]
    yield from ((n, op.writes[0], False, True) for n, op in others if op.kind == "plain")
    waiting = [(n, op) for n, op in enumerate(ops) if updates(op)]
    is_stuck = False
    while waiting:
        ready = next((item for item in waiting if is_ready(item[1])), None)
        is_stuck |= ready is None
        waiting.remove(chosen := waiting[0] if is_stuck else ready)
        yield chosen[0], chosen[1].reads[0], True, False
        yield chosen[0], chosen[1].writes[0], False, True
    yield from ((n, op.writes[0], True, True) for n, op in others if op.kind == "atomic")
    yield from ((n, op.reads[0], True, False) for n, op in others)


def true_gaps(tasks, renewed):
    """The unwritten bytes by task and operation, and those of the argument that nothing reads."""
    written, found, is_read = defaultdict(set), defaultdict(set), False
    instances = [
        (n, func, own) for n, task in enumerate(tasks) for func, own in enumerate(task.functions)
    ]
    for (task, func, function), new in zip(instances, renewed, strict=True):
        for base in new:
            written[base] = set()
        steps = in_order_of_following(function.ops, written)
        for op, view, reads, writes in steps:
            base, addresses = view.tensor.base, view.addresses()
            is_read |= reads and base == ARGUMENTS[1].base
            if reads and base > ARGUMENTS[1].base and (missing := addresses - written[base]):
                found[task, f"{func}!{op}"] |= whole_elements(view, missing)
            if writes:
                written[base] |= addresses
    output = written[ARGUMENTS[1].base]
    return found, ARGUMENTS[1][:].addresses() - output if output and not is_read else set()


def bytes_of(remark, tasks):
    op = tasks[remark.task].ops()[remark.op]
    [view] = op.writes if remark.is_write else op.reads
    assert view.box == remark.side.box and view.tensor.shape == remark.side.shape
    return View(view.tensor, remark.box).addresses(), view


@pytest.mark.parametrize("seed", range(80))
def test_random_launches(tmp_path, seed):
    tasks, renewed = random_launch(random.Random(seed))
    run = operand_model.save(tmp_path, tasks, arguments=ARGUMENTS)
    result, (wanted, left_out) = tc.check(run), true_gaps(tasks, renewed)
    found, counts = defaultdict(set), defaultdict(int)
    for fault in result.faults:
        found[fault.task, str(fault.op)] |= bytes_of(fault, tasks)[0]
        counts[fault.task, str(fault.op)] += 1
    assert found.keys() == wanted.keys() and not result.unknown
    for place, addresses in found.items():
        assert addresses == wanted[place] or (
            counts[place] >= MOST_UNWRITTEN_BOXES and addresses < wanted[place]
        )
    notes = [bytes_of(own, tasks) for own in result.notes if own.tensor == "argument 1"]
    noted = {address for addresses, _ in notes for address in addresses}
    assert noted == (whole_elements(notes[0][1], left_out) if notes else left_out)
    if seed % 10 == 0:
        with small_batches():
            assert tc.check(run, 2).to_dict() == result.to_dict()
