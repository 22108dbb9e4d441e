import io
import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import data_sets
import numpy as np
import pytest
from exports import as_exported, load
from helpers import COMMAND, needs_shared, run_command
from synthetic import ALL_ONES, hostile_run

import tilecodec as tc
from tilecodec._native.formats import TextColumn, render_rows
from tilecodec._trace import decoder
from tilecodec._trace.parquet import ParquetWriter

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
        assert {key: found.get(key, []) for key in table} == as_exported(table)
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
        frame = pd.DataFrame(table)
        assert frame.mask(frame.isna(), -1).to_dict("list") == rows
        for key in table.nullable if rows else ():
            assert frame[key].isna().tolist() == (table[key] == -1).tolist()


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
        assert list(load(stored / name, 1).items()) == list(load(out / name).items()) != []


def test_an_export_of_format_version_2(tmp_path, monkeypatch, format):
    added = {"operand_axes": ["axis"], "functions": ["iteration"], "tasks": ["complete"]}
    added |= {"operands": [], "launches": []}
    shutil.unpack_archive(data_sets.BUNDLED / "export-2.tar.xz", tmp_path)
    out = tmp_path / "export-2"
    stored = {name: load(out / f"{name}.{format}", 2) for name in added}
    monkeypatch.chdir(data_sets.BUNDLED)
    tc.decode("runs/refill/run", out, format, tables=added, force=True)
    for name, columns in added.items():
        new = load(out / f"{name}.{format}")
        assert new.keys() == {*stored[name], *columns} and stored[name].items() <= new.items()


def test_fastparquet_reads_every_table(tmp_path):
    fastparquet, _ = pytest.importorskip("fastparquet"), pytest.importorskip("pyarrow")
    tc.decode([*RUNS, data_sets.RUNS / "refill" / "run"], tmp_path, "parquet")
    for path in tmp_path.glob("*.parquet"):
        frame = fastparquet.ParquetFile(str(path)).to_pandas().astype(object)
        assert frame.where(frame.notna(), None).to_dict("list") == load(path), path.name


def test_json_lines_have_no_number_that_a_double_would_change(tmp_path):
    def exact(text):
        assert abs(int(text)) < 2**53
        return int(text)

    run = data_sets.BUNDLED / "recordings" / "0.2-no-first-value" / "run"
    tc.decode(run, tmp_path, "jsonl")
    rows = {
        path.stem: [json.loads(line, parse_int=exact) for line in path.read_text().splitlines()]
        for path in tmp_path.glob("*.jsonl")
    }
    assert rows["launches"][0]["time"] == str(tc.read_trace(run).launches["time"][0])
    assert {str(2**63 - 1), 384} <= {row["buffer"] for row in rows["casts"]}


def test_the_limit_of_bare_numbers_in_json():
    numbers = [2**53 - 1, 2**53, 1 - 2**53, -(2**53), -(2**63), -1]
    text = io.BytesIO()
    render_rows([TextColumn(b"", np.array(numbers), is_json=True)], b"\n").write_to(text)
    found = list(map(json.loads, text.getvalue().split()))
    assert found == [str(number) if abs(number) >= 2**53 else number for number in numbers]


@pytest.mark.parametrize("rows_at_once", [7, 400])
def test_readers_take_joined_row_groups(tmp_path, monkeypatch, rows_at_once):
    parquet = pytest.importorskip("pyarrow.parquet")
    monkeypatch.setattr(ParquetWriter, "rows_at_once", rows_at_once)
    tc.decode(RUNS, tmp_path, "parquet", tables="cells", threads=3)
    path, cells = tmp_path / "cells.parquet", tc.read_trace(RUNS).cells
    about = parquet.read_metadata(path)
    assert about.num_rows == cells.n_rows and about.num_row_groups > 1
    column = about.row_group(1).column(2)
    assert column.compression == "ZSTD" and not (column.has_column_index or column.has_offset_index)
    readers = {
        "pyarrow": lambda _: parquet.read_table(path).to_pydict(),
        "pandas": lambda pandas: pandas.read_parquet(path).to_dict("list"),
        "fastparquet": lambda fast: fast.ParquetFile(str(path)).to_pandas().to_dict("list"),
        "polars": lambda polars: polars.read_parquet(path).to_dict(as_series=False),
        "duckdb": lambda duckdb: duckdb.read_parquet(str(path)).fetchnumpy(),
    }
    for name, read in readers.items():
        if find_spec(name):
            found = read(import_module(name))
            assert list(found["meta"]) == cells["meta"].tolist(), name
            assert list(found["stream"]) == [cells.names["stream"][own] for own in cells["stream"]]


def test_threads_change_no_byte(tmp_path, monkeypatch, format):
    monkeypatch.setattr(decoder, "BATCH_BYTES", 5000)
    for threads in (1, 5):
        tc.decode(RUNS, tmp_path / str(threads), format, threads=threads)
    for path in (tmp_path / "1").iterdir():
        other = tmp_path / "5" / path.name
        assert path.read_bytes() == other.read_bytes() or (
            path.suffix == ".npz" and load(path) == load(other)  # which has the time of day
        )


def test_streams_in_one_batch_keep_their_names_and_counts(tmp_path, format):
    logs = [run / "log" for run in RUNS]
    summary, trace = tc.decode(logs, tmp_path, format), tc.read_trace(logs)
    functions = trace.functions
    places = zip(*(functions[key].tolist() for key in ("stream", "launch", "key")), strict=True)
    names = [trace.function_names.get(place, "") for place in places]
    assert load(tmp_path / f"functions.{format}")["name"] == names
    for stream, name in enumerate(summary.streams):
        [log] = (own for own in logs if name.startswith(str(own)))
        alone = {(stream, *place[1:]): own for place, own in tc.decode(log).slots.items()}
        assert alone.items() <= summary.slots.items() and alone
