"""A launch on a device, or from the cache, is covered by the one that the host stitched."""

import re

import data_sets
import operand_model
import pytest
from helpers import needs_shared, run_command
from operand_model import Function, Op, Task, Tensor
from synthetic import Run, host_record

import tilecodec as tc

FUSED = "model-glm-fused-attention"
GIB = 1 << 30


def with_device_log(name, folder, edit=bytes):
    """A run on the host, with the log of a device that stitched it again at other addresses."""
    run = data_sets.editable_copy(data_sets.RUNS / name / "run", folder / "run")
    [host], [device] = run.rglob("pypto-sim*"), (data_sets.RUNS / f"{name}-stock").rglob("*.log.xz")
    moved = re.sub(rb"\b((?:0x)?)[57]([0-9a-f]{11})\b", rb"\g<1>1\2", data_sets.read(device))
    host.with_name(host.stem.replace("pypto-simulation", "device")).write_bytes(edit(moved))
    return run


def pairs_in(result):
    return [(own.task, own.first, own.second, own.hazard) for own in result.overlaps]


@needs_shared
@pytest.mark.parametrize(
    "name", ["accumulate", "attend-store", "model-glm-moe", "model-glm-fused-attention"]
)
def test_a_device_that_stitches_again_adds_nothing(tmp_path, name):
    both, host = tc.check(with_device_log(name, tmp_path)), tc.check(data_sets.RUNS / name / "run")
    assert both.coverage.launches == 2 and pairs_in(both) == pairs_in(host)
    assert both.status == host.status and not both.unknown


@needs_shared
@pytest.mark.parametrize(
    "edit",
    [
        lambda log: log.replace(b"attridx:19), 0, 0, 0,", b"attridx:19), 0, 0, 1,", 1),
        lambda log: log[: log.rindex(b"\n", 0, log.index(b"end control flow"))],
    ],
    ids=["another box", "cut"],
)
def test_a_device_launch_that_differs_is_not_covered(tmp_path, edit):
    assert tc.check(with_device_log(FUSED, tmp_path, edit)).unknown


@needs_shared
def test_the_launch_of_another_process_is_no_twin(tmp_path):
    run = with_device_log(FUSED, tmp_path)
    [device] = run.rglob("device-*.log")
    device.rename(device.with_name("device-1_20261225170849627.log"))
    assert {own.reason for own in tc.check(run).unknown} == {"may_be_unwritten"}


def test_a_verbose_device_log_lists_no_race_again(tmp_path):
    host = data_sets.run_of("9.2-stencil")
    (tmp_path / "device.log").write_bytes(data_sets.log_of("9.2-stencil-device"))
    both, alone = tc.check([host, tmp_path / "device.log"]), tc.check(host)
    assert pairs_in(both) == pairs_in(alone) != [] and len(both.unordered) == len(alone.unordered)


def arguments_at(*addresses):
    records = (f"Param {at} Input Slot {at} = {address:x}." for at, address in enumerate(addresses))
    return "".join(map(host_record, records))


def cached_run(folder, rows, *calls):
    """The cache is built for a read of argument 0, and an unordered write of argument 1."""
    first, second = (Tensor(4 * GIB * number, (rows, 1024)) for number in (1, 2))
    read, write = (
        Op(reads=(first[rows - 8 :],)),
        Op(writes=(second[: rows if rows < 99 else 2**20],)),
    )
    run = operand_model.save(folder, [Task([Function([read]), Function([write])])])
    start, end = host_record("start control flow."), host_record("end control flow.")
    text = (run / "made.log").read_text()
    submission = re.search(r".*submit.*\n", text, re.IGNORECASE)[0]
    text = text.replace(start, start + arguments_at(4 * GIB, 8 * GIB))
    for addresses in calls:
        text += host_record("ControlFlowCache: deviceTaskCount=1, firstInit=0.")
        text += start + arguments_at(*addresses) + submission + end
    (run / "made.log").unlink()
    (run / "pypto-simulation-5_20261225120000000.log").write_text(text)
    return run


def test_large_arguments_do_not_meet_at_their_made_up_addresses(tmp_path):
    run = cached_run(tmp_path, 2**20 + 8)
    assert tc.check(run).status == 0 and tc.check(run / "output").status == 3
    assert [own.base for own in tc.op(run, "1!0").operands] == [8 * GIB]


@pytest.mark.parametrize(
    ("second", "status"), [(0, 1), (15 * 4096, 1), (-7 * 4096, 1), (-8 * 4096, 0), (16 * 4096, 0)]
)
def test_arguments_that_share_memory_in_a_later_call(tmp_path, second, status):
    apart, sharing = (0x5500000, 0x7700000), (0x5500000, 0x5500000 + second)
    run = cached_run(tmp_path, 16, apart, sharing, sharing)
    result = tc.check(run)
    assert result.status == len(result.overlaps) == status and not result.unknown
    assert result.coverage.replayed_launches == 3
    assert tc.check(tc.read_trace(run)).to_dict() == result.to_dict()


def test_a_pipe_cannot_be_read_again_for_shared_arguments(tmp_path):
    run = cached_run(tmp_path, 16, (0x5500000, 0x5500000))
    [log] = run.glob("*.log")
    done = run_command("check", "-", run / "output", input=log.read_bytes())
    assert done.returncode == 3


def test_a_twin_covers_only_the_tasks_that_the_cache_had(tmp_path):
    [log] = cached_run(tmp_path, 16, (0x5500000, 0x7700000)).glob("*.log")
    later = Run()
    later.launch({0: 1}, first_task=1)
    later.function(key=5)
    later.submit()
    stitched = "".join(later.records[1:])
    before, end, _ = log.read_text().rpartition(host_record("end control flow."))
    log.write_text(before + stitched + end)
    result = tc.check(tmp_path)
    assert [(own.launch, own.task, own.reason) for own in result.unknown] == [(1, 1, "no_operands")]
