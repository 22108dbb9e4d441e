"""How much of the work further cores could take over."""

import ctypes
import multiprocessing
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from targets import SHARED_LOGS, SHARED_WORK

import tilecodec as tc

SAMPLED_SECONDS = 6


def do(work, path, folder, threads):
    """Gives a number that shows whether all was done."""
    if work == "read_trace()":
        return sum(tc.read_trace(path, threads).counts.values())
    if work == "check()":
        return tc.check(path, threads).coverage.operands
    out = tempfile.mkdtemp(dir=folder)
    return sum(tc.decode(path, out, "parquet", threads=threads).counts.values())


@pytest.fixture(params=SHARED_WORK)
def work(request, tmp_path):
    if request.param == "Parquet export":
        pytest.importorskip("pyarrow")
    yield request.param
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("given", ["recording", "log"])
def test_two_cores(race, logs, graphs_run, tmp_path, work, given):
    """Two processes share no lock, so they show what this machine's two cores can do."""
    job = partial(do, work, logs["graphs"].path if given == "log" else graphs_run, tmp_path)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        peers = {"a job each": lambda: list(pool.map(job, [1, 1]))}
        results = race(f"{work}, graphs {given}, two cores", partial(job, 2), peers, 5)
    assert results["a job each"] == [results["tilecodec"]] * 2


@pytest.fixture(scope="module")
def sampler(tmp_path_factory):
    library = tmp_path_factory.mktemp("sampler") / "serial_share.so"
    source = Path(__file__).with_name("serial_share.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
    return ctypes.CDLL(str(library))


@pytest.mark.parametrize("kind", SHARED_LOGS)
def test_serial_share(measured, logs, sampler, tmp_path, work, kind):
    """The time of the calling thread, and that of any thread while it holds the GIL."""
    job = partial(do, work, logs[kind].path, tmp_path)
    wanted, start = job(1), time.process_time()
    sampler.start_sampling(ctypes.pythonapi.PyGILState_Check)
    try:
        while time.process_time() - start < SAMPLED_SECONDS:
            assert job(2) == wanted
    finally:
        sampler.stop_sampling()
    serial, total = (
        ctypes.c_long.in_dll(sampler, own).value for own in ("serial_samples", "samples")
    )
    measured[f"serial share, {kind}: {work}"] = 100 * serial / total
