import os
import signal
from pathlib import Path

import data_sets
import pytest
from exports import load

import tilecodec as tc

distributed = pytest.importorskip("distributed")
RUNS = [
    data_sets.run_of(name)
    for name in ("9.1-refill", "9.2-rows", "9.2-stencil", "9.2-stencil-device")
]
RUNS += [data_sets.RUNS / name / "run" for name in ("refill-twice", "mlp-hang-stock")]


@pytest.fixture
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
    ) as made:
        yield made


def die_once(marker):
    """Makes the first worker that has decoded, and written, a batch die before it finishes."""
    from tilecodec._trace.decoder import Decoder

    original = Decoder._run

    def batches(self, in_batches):
        for item in original(self, in_batches):
            yield item
            try:
                Path(marker).touch(exist_ok=False)
            except FileExistsError:
                continue
            os.kill(os.getpid(), signal.SIGKILL)

    Decoder._run = batches


@pytest.fixture
def doomed_cluster(cluster, tmp_path):
    with distributed.Client(cluster) as client:
        client.run(die_once, tmp_path / "died")
    yield cluster.scheduler_address
    assert (tmp_path / "died").exists()


def test_decode_survives_a_killed_worker(cli, doomed_cluster, tmp_path):
    local = cli("decode", *RUNS, "--json", "--out", tmp_path / "local", "--format", "parquet")
    assert (
        cli(
            "decode", *RUNS, "--json", "--out", tmp_path / "spread", "--scheduler", doomed_cluster
        ).json
        == local.json
    )
    assert sorted(os.listdir(tmp_path / "spread")) == sorted(os.listdir(tmp_path / "local"))
    for path in (tmp_path / "local").glob("*.parquet"):
        assert len(os.listdir(tmp_path / "spread" / path.name)) == len(RUNS)
        assert load(tmp_path / "spread" / path.name) == load(path)


def test_check_survives_a_killed_worker(doomed_cluster, monkeypatch):
    monkeypatch.chdir(data_sets.CAPTURES.parent)
    relative = [run.relative_to(data_sets.CAPTURES.parent) for run in RUNS]
    assert tc.check(relative, scheduler=doomed_cluster).to_dict() == tc.check(relative).to_dict()


def test_errors_come_back_from_workers(cli, cluster, tmp_path):
    (tmp_path / "cut.log").write_bytes(data_sets.log_of("9.2-rows")[20_000:])
    status, _, err = cli(
        "decode", tmp_path / "cut.log", "--strict", "--scheduler", cluster.scheduler_address
    )
    assert status == 2 and "cut.log: line" in err
    assert "pipe" in cli("check", "-", "--scheduler", cluster.scheduler_address).err


def test_a_scheduler_without_workers_is_given_up(cli, cluster, monkeypatch):
    monkeypatch.setattr("tilecodec._trace.cluster.WORKER_SECONDS", 1)
    cluster.scale(0)
    cluster.sync(cluster._correct_state)
    outcome = cli("check", RUNS[0], "--scheduler", cluster.scheduler_address)
    assert outcome.status == 2 and "no worker" in outcome.err
