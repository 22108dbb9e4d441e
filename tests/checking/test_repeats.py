"""A finding that repeats in many launches is described once. That must change no result."""

import re

import data_sets
import operand_model
import pytest
from operand_model import Function, Op, T, Task, Tensor

import tilecodec as tc
from tilecodec._debugger.races import sides


def launched_again(run, destination, count):
    """Each launch has other addresses for its arguments and its workspace."""
    run = data_sets.editable_copy(run, destination)
    data_sets.decompress_logs(run)
    for path in (*run.glob("log/*/device-*/*.log"), *run.rglob("*topo.txt"), *run.rglob("mem_*")):
        text = path.read_text()
        header = "" if path.suffix == ".log" else text[: text.index("\n") + 1]
        launches = (moved(text.removeprefix(header), number << 32) for number in range(count))
        path.write_text(header + "".join(launches))
    return run


def moved(text, distance):
    text = re.sub(r"\b0x[57][0-9a-f]{11}\b", lambda at: hex(int(at[0], 16) + distance), text)
    return re.sub(r"\b(9\d{13}|1[34]\d{13})\b", lambda at: str(int(at[0]) + distance), text)


def check_one_by_one(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sides, "first_alike_tasks", lambda it: range(it.operands.part.task.size))
        return tc.check(run)


@pytest.mark.parametrize(
    "name", ["runs/refill", "recordings/twowrites", "recordings/norm-spill", "recordings/unzeroed"]
)
def test_each_launch_gets_what_it_would_get_alone(tmp_path, monkeypatch, name):
    run = launched_again(data_sets.BUNDLED / name / "run", tmp_path / "run", 3)
    described, describe = [], sides.RaceSides._of_operand
    with monkeypatch.context() as patch:
        patch.setattr(
            sides.RaceSides,
            "_of_operand",
            lambda self, row: described.append(row) or describe(self, row),
        )
        result = tc.check(run)
        count = len(described)
        assert result == check_one_by_one(run, monkeypatch) and len(described) > 3 * count
    assert {entry.launch for entry in result.overlaps + result.faults} == {0, 1, 2}


RACE = [Op(writes=(T[:16],), line=3)], [Op(writes=(T[:16],), line=5)]


@pytest.mark.parametrize(
    "changed",
    [
        RACE[1][0]._replace(writes=(T[8:16],)),
        RACE[1][0]._replace(writes=(Tensor(T.base, (64, 32))[:16],)),
        RACE[1][0]._replace(writes=(Tensor(T.base + 64, T.shape)[:16],)),
    ],
    ids=["box", "shape", "address"],
)
def test_launches_that_differ_are_told_apart(tmp_path, monkeypatch, changed):
    tasks = [Task([Function(RACE[0]), Function(second)]) for second in (RACE[1], [changed])]
    run, other = (operand_model.save(tmp_path / str(n), [task]) for n, task in enumerate(tasks))
    for path in (*run.rglob("*.log"), *run.rglob("*topo.txt"), *run.rglob("mem_*")):
        more = (other / path.relative_to(run)).read_text()
        path.write_text(
            path.read_text() + (more if path.suffix == ".log" else more.split("\n", 1)[1])
        )
    result = tc.check(run)
    first, second = result.overlaps
    assert (first.launch, second.launch) == (0, 1)
    assert (first.second_side.box, first.tensor) != (second.second_side.box, second.tensor)
    assert result == check_one_by_one(run, monkeypatch)
