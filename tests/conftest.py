import json
import os
import signal
from typing import NamedTuple

import data_sets
import operand_model
import pytest
import recorded
from hypothesis import HealthCheck, settings
from operand_model import SOURCE, T, Task, reader, writer

import tilecodec as tc
from tilecodec import _cli
from tilecodec._native import binding

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, max_examples=60, **_COMMON)
settings.register_profile("long", max_examples=3000, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(params=tc.available_kernels())
def kernel(request):
    before = tc.kernel()
    binding.use_kernel(request.param)
    yield request.param
    binding.use_kernel(before)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Runs the command in this process."""

    def run(*arguments):
        handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
        try:
            status = _cli.main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        for number, handler in handlers.items():
            signal.signal(number, handler)
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture
def copy_run(tmp_path):
    """A capture's run that can be edited, with its logs decompressed."""

    def copy(name, folder="run"):
        run = data_sets.editable_copy(data_sets.run_of(name), tmp_path / folder)
        data_sets.decompress_logs(run)
        return run

    return copy


@pytest.fixture
def decode(tmp_path):
    """Reads bytes as a log."""

    def read(data, **options):
        path = tmp_path / "input.log"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return tc.read_trace(path, **options)

    return read


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Makes a run of one task, in a working folder that has the kernel's source."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my kernel.py").write_text(SOURCE)

    def make(*functions, folder="run", **options):
        source = str(tmp_path / "my kernel.py")
        return operand_model.save(tmp_path / folder, [Task(list(functions))], source, **options)

    return make


@pytest.fixture
def racy(save):
    return save(reader(T[:16]), writer(T[8:24, 32:]))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The configuration of a stand-in for PyPTO, for `record` to find."""
    monkeypatch.chdir(tmp_path)
    for name in ("TILEFWK_CONFIG_PATH", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    return recorded.install(tmp_path / "site")
