import shutil
from functools import partial

import inputs
import pytest
from targets import EXPORTED_LOGS

import tilecodec as tc


def rows_in(path):
    if path.suffix == ".parquet":
        return pytest.importorskip("pyarrow.parquet").read_table(path).num_rows
    return path.read_bytes().count(b"\n") - 1


@pytest.fixture
def out(tmp_path):
    yield tmp_path / "out"
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("kind", EXPORTED_LOGS)
@pytest.mark.parametrize("format", ["Parquet", "CSV"])
def test_export(race, logs, out, format, kind):
    if format == "Parquet":
        pytest.importorskip("pyarrow")
    path = logs[kind].path
    export, read = partial(tc.decode, path, out, format.lower()), partial(tc.read_trace, path)
    clear = partial(shutil.rmtree, out, ignore_errors=True)
    results = race(f"{format} export, {kind} log", export, {"read_trace()": read}, prepare=clear)
    for name, table in results["read_trace()"].tables.items():
        assert rows_in(out / f"{name}.{format.lower()}") == table.n_rows


def test_small_streams(race, tmp_path, out):
    many, one = inputs.small_streams(tmp_path, 640, 125e6)
    export = partial(tc.decode, out=out, force=True)
    peers = {"one stream": partial(export, one)}
    results = race("CSV export, 640 small streams", partial(export, many), peers)
    assert len(results["tilecodec"].streams) == 640
    assert rows_in(out / "fills.csv") == results["one stream"].counts["fills"] > 0
