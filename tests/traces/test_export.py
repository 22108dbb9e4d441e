import json
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import data_sets
import pytest
from exports import load
from helpers import COMMAND, needs_shared, run_command
from synthetic import ALL_ONES, hostile_run

import tilecodec as tc
from tilecodec._trace import decoder

RUNS = [data_sets.run_of(name) for name in ("9.1-hazards-device", "9.2-stencil", "0.2-wide")]


@pytest.fixture(params=["csv", "jsonl", "npz", "parquet"])
def format(request):
    if request.param == "parquet":
        pytest.importorskip("pyarrow")
    return request.param


def test_every_table_arrives_whole(tmp_path, monkeypatch, format):
    monkeypatch.setattr(decoder, "BATCH_BYTES", 1)
    summary, trace = tc.decode(RUNS, tmp_path, format), tc.read_trace(RUNS)
    for name, table in trace.tables.items():
        found = load(tmp_path / f"{name}.{format}")
        for key, column in table.items():
            assert found.get(key, []) == [
                table.names[key][value] if key in table.names else value
                for value in column.tolist()
            ]
    assert (
        load(tmp_path / f"cells.{format}")["tag"]
        == tc.unpack_meta(trace.cells["meta"]).tag.tolist()
    )
    assert set(load(tmp_path / f"functions.{format}")["name"]) == set(trace.function_names.values())
    manifest = json.loads((tmp_path / f"manifest-{format}.json").read_text())
    assert (manifest["format_version"], manifest["counts"]) == (
        tc.FORMAT_VERSION,
        trace.counts,
    ) and summary.loss == trace.loss


def test_words_stay_exact(tmp_path, format):
    tc.decode(hostile_run(tmp_path / "a.log"), tmp_path, format, tables="cells")
    assert load(tmp_path / f"cells.{format}")["meta"][1] == ALL_ONES


def test_names_stay_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = hostile_run(tmp_path / "@a\x1b[2J.log").name
    outcomes = [
        cli("decode", log, "--out", "out"),
        cli("check", log),
        cli("why", log, "0!0", "1!0"),
        cli("history", log, "--slot", 0, "--cell", 0),
        cli("decode", log + "x"),
    ]
    for outcome in outcomes:
        text = outcome.out + outcome.err
        assert "\\x1b" in text and not set(text) & set("\x07\x1b\x9b")
    functions = load(tmp_path / "out" / "functions.csv")
    assert (
        functions["name"][0] == '\'=cmd|"/c calc",x' and functions["file"][0] == "'@a\\x1b[2J.log"
    )


def test_filters_and_force(cli, tmp_path):
    command = "decode", RUNS[1], "--out", tmp_path, "--table", "fills", "--slot", 0, "--task", "0,2"
    assert cli(*command).status == 0 and sorted(os.listdir(tmp_path)) == [
        "fills.csv",
        "manifest-csv.json",
    ]
    fills = load(tmp_path / "fills.csv")
    assert set(fills["slot"]) == {0} and set(fills["task"]) == {0, 2}
    (tmp_path / "fills.csv").write_text("mine")
    assert "--force" in cli(*command).err and (tmp_path / "fills.csv").read_text() == "mine"
    assert cli(*command, "--force").status == 0 and load(tmp_path / "fills.csv") == fills


def test_a_full_disk_leaves_the_old_files(tmp_path, format):
    import resource

    (tmp_path / f"cells.{format}").write_text("old")
    done = run_command(
        "decode",
        *RUNS,
        "--out",
        tmp_path,
        "--format",
        format,
        "--force",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    assert (
        done.returncode == 2 and b"cannot write" in done.stderr and b"Traceback" not in done.stderr
    )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        f"cells.{format}": "old"
    }


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing(tmp_path, number):
    def allow_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # background jobs inherit it as ignored

    with subprocess.Popen(
        [*COMMAND, "decode", "-", "--out", tmp_path / "out"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=allow_interrupts,
    ) as process:
        process.stdin.write(data_sets.log_of("9.2-rows"))
        while not (tmp_path / "out").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(60) == 128 + number and process.stderr.read() == b""
    assert os.listdir(tmp_path) == []


@pytest.fixture
def cells(tmp_path):
    pytest.importorskip("pyarrow")
    return tc.read_trace(hostile_run(tmp_path / "a.log")).cells


def test_arrow_shares_memory(cells):
    assert cells.to_arrow()["meta"].chunk(0).buffers()[1].address == cells["meta"].ctypes.data
    assert cells.to_arrow(names=True)["stream"][0].as_py().endswith("a.log")


def test_polars(cells):
    assert (
        pytest.importorskip("polars").DataFrame(cells)["meta"].to_list() == cells["meta"].tolist()
    )


def test_pandas(cells):
    pd = pytest.importorskip("pandas")
    frame = (
        pd.DataFrame.from_arrow(cells)
        if hasattr(pd.DataFrame, "from_arrow")
        else cells.to_arrow().to_pandas()
    )
    assert (
        frame["meta"].tolist()
        == pd.DataFrame(dict(cells))["meta"].tolist()
        == cells["meta"].tolist()
    )


def test_duckdb(cells):
    assert pytest.importorskip("duckdb").sql(
        "SELECT max(meta), count(*) FROM cells"
    ).fetchall() == [(ALL_ONES, 4)]


def test_two_exports_into_one_folder_take_turns(tmp_path, monkeypatch):
    """The second gets to its end, if it can, while the first has moved one of its tables."""
    out, move = tmp_path / "out", Path.replace
    second = threading.Thread(target=lambda: tc.decode(RUNS[1], out, force=True))

    def move_and_let_the_other_run(source, target):
        move(source, target)
        if second.ident is None:
            second.start()
            second.join(2)

    monkeypatch.setattr(Path, "replace", move_and_let_the_other_run)
    tc.decode(RUNS[0], out, force=True)
    second.join()
    tc.decode(RUNS[1], tmp_path / "alone")
    found, wanted = (
        {path.name: path.read_bytes() for path in folder.iterdir()}
        for folder in (out, tmp_path / "alone")
    )
    assert found == wanted


def test_a_data_frame_of_a_table_has_its_rows():
    pd = pytest.importorskip("pandas")
    for table in tc.read_trace(data_sets.run_of("9.2-rows")).tables.values():
        rows = {key: column.tolist() for key, column in table.items() if column.size}
        assert pd.DataFrame(table).to_dict("list") == rows


@needs_shared
def test_the_manuals_line_for_duckdb(cli, tmp_path, monkeypatch):
    duckdb = pytest.importorskip("duckdb")
    log = data_sets.CASES / "logs" / "late-high-word.log.xz"
    monkeypatch.chdir(tmp_path)
    assert cli("decode", log, "--out", "tables", "--format", "csv").status == 0
    manual = (Path(__file__).parents[2] / "docs" / "tables.md").read_text()
    source = re.search(r"read_csv\('tables/cells.csv'.*?\)", manual)[0]
    highest = duckdb.sql(f"SELECT max(meta) FROM {source}").fetchall()[0][0]
    assert highest == int(tc.read_trace(log).cells["meta"].max()) >= 2**63


def test_force_removes_what_the_old_manifest_lists_and_no_more(cli, tmp_path):
    export = "decode", data_sets.run_of("9.2-rows"), "--out", tmp_path, "--format", "csv", "--force"
    assert cli(*export).status == 0
    (tmp_path / "mine.csv").touch()
    assert cli(*export, "--table", "fills").status == 0
    assert sorted(os.listdir(tmp_path)) == ["fills.csv", "manifest-csv.json", "mine.csv"]
    (tmp_path / "cells.csv").mkdir()
    (tmp_path / "cells.csv" / "notes").touch()
    outcome = cli(*export)
    assert outcome.status == 2 and "cells.csv: it is a folder" in outcome.err
    assert (tmp_path / "cells.csv" / "notes").exists() and (tmp_path / "fills.csv").exists()


@pytest.mark.parametrize("format", ["csv", "jsonl", "npz", "parquet"])
def test_an_export_of_format_version_1(tmp_path, monkeypatch, format):
    stored, tables = data_sets.BUNDLED / "export-1", ["edges", "snapshots"]
    if format == "parquet":
        pytest.importorskip("pyarrow")
    monkeypatch.chdir(data_sets.BUNDLED)
    out = data_sets.editable_copy(stored, tmp_path / "out")
    tc.decode("captures/9.2-rows/run", out, format, tables=tables, force=True)
    for name in (f"{table}.{format}" for table in tables):
        assert list(load(stored / name).items()) == list(load(out / name).items()) != []
