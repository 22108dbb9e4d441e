"""Values and files that could be taken for something else without a word."""

import gzip
import os
import re
from pathlib import Path

import data_sets
import numpy as np
import pytest
from helpers import contents, needs_cases

import tilecodec as tc
from tilecodec._io import temporary
from tilecodec.tables import _files as files

CLEAN = data_sets.run_of("9.2-rows")
DESC = tc.TableDesc.parse("<1> x <300> memLayout = [4]{1,0,2}")


def test_a_table_refuses_parts_of_words():
    words = tc.Table.empty(DESC).words
    for dtype in (np.uint32, np.int32, np.uint16):
        with pytest.raises(tc.Error, match=r"not 64; give its bytes with \.view\(np.uint8\)"):
            tc.Table(words.view(dtype), DESC)
    assert tc.Table(words.view(np.uint8), DESC).render() == tc.Table(words, DESC).render()


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.uint64, np.int64])
def test_numpy_integers_work_as_integers(kind):
    table = tc.Table.empty(DESC)
    assert table[kind(255)] == table.cell(kind(255)) == table[255]
    assert table.render(kind(254), kind(255)) == table.render(254, 255)
    assert tc.TileLayout("Nz", "FP16", kind(128), kind(128)).fits("A5", kind(224))
    trace = tc.read_trace(CLEAN, threads=kind(1), chunk_size=kind(255))
    assert contents(trace) == contents(tc.read_trace(CLEAN))
    place = {"stream": kind(0), "launch": kind(0), "task": kind(0)}
    answer = tc.why(trace, (kind(0), kind(0)), (kind(4), kind(3)), **place)
    assert answer.to_dict() == tc.why(trace, "0!0", "4!3").to_dict()


def test_a_data_frame_of_a_table_has_its_rows():
    pd = pytest.importorskip("pandas")
    for table in tc.read_trace(CLEAN).tables.values():
        rows = {key: column.tolist() for key, column in table.items() if column.size}
        assert pd.DataFrame(table).to_dict("list") == rows


@needs_cases
def test_the_manuals_line_for_duckdb(cli, tmp_path, monkeypatch):
    duckdb = pytest.importorskip("duckdb")
    log = data_sets.CASES / "logs" / "late-high-word.log.xz"
    monkeypatch.chdir(tmp_path)
    assert cli("decode", log, "--out", "tables", "--format", "csv").status == 0
    manual = (Path(__file__).parents[1] / "docs" / "tables.md").read_text()
    source = re.search(r"read_csv\('tables/cells.csv'.*?\)", manual)[0]
    highest = duckdb.sql(f"SELECT max(meta) FROM {source}").fetchall()[0][0]
    assert highest == int(tc.read_trace(log).cells["meta"].max()) >= 2**63


def test_a_table_outlives_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "IN_MEMORY_BYTES", 1)
    desc = tc.TableDesc.parse("<1> x <300000> memLayout = [4]{1,0,2}")
    words = tc.Table.empty(desc).words
    words.tofile(tmp_path / "dump")
    table = tc.read_table(tmp_path / "dump", desc)
    os.truncate(tmp_path / "dump", 8)
    assert np.array_equal(table.words, words)


def test_a_compressed_table_above_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(temporary, "MAX_WHOLE_FILE", 1 << 20)
    (tmp_path / "dump.gz").write_bytes(gzip.compress(bytes(2 << 20)))
    with pytest.raises(tc.Error, match=r"dump\.gz: it unpacks to more than the limit"):
        tc.read_table(tmp_path / "dump.gz", DESC)


def test_reordered_columns_are_read_by_name(copy_run):
    run = copy_run("9.2-rows")
    true = tc.check(run).to_dict()
    for path in (*run.rglob("dyn_topo.txt"), *run.rglob("slot_mapping.csv")):
        table = [line.split(",") for line in path.read_text().splitlines()]
        named, width = len(table[0]), max(map(len, table))
        table = [row + [""] * (width - len(row)) for row in table]
        path.write_text(
            "".join(",".join(row[named - 1 :: -1] + row[named:]) + "\n" for row in table)
        )
    assert tc.check(run).to_dict() == true and true["coverage"]["tasks_from_dyn_topo"]


def test_force_removes_what_the_old_manifest_lists_and_no_more(cli, tmp_path):
    export = "decode", CLEAN, "--out", tmp_path, "--format", "csv", "--force"
    assert cli(*export).status == 0
    (tmp_path / "mine.csv").touch()
    assert cli(*export, "--tables", "fills").status == 0
    assert sorted(os.listdir(tmp_path)) == ["fills.csv", "manifest-csv.json", "mine.csv"]
    (tmp_path / "cells.csv").mkdir()
    (tmp_path / "cells.csv" / "notes").touch()
    outcome = cli(*export)
    assert outcome.status == 2 and "cells.csv: it is a folder" in outcome.err
    assert (tmp_path / "cells.csv" / "notes").exists() and (tmp_path / "fills.csv").exists()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_iterator_raises_after_a_fork():
    batches = tc.iter_trace(CLEAN, chunk_size=2000, threads=2)
    next(batches)
    if (child := os.fork()) == 0:
        try:
            next(batches)
        except tc.Error as error:
            os._exit(7 if "after a fork" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    assert list(batches)
