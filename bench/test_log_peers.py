"""What people use on logs without tilecodec."""

import re
import shutil
from functools import partial
from importlib.util import find_spec

import inputs
import numpy as np
import pytest
from processes import output_of
from targets import ONE_THREAD

import tilecodec as tc

META = "meta=0x([0-9a-f]+)"
EXECUTION = r"#LEvent\{LUid\{(\d+),(\d+),(\d+),(\d+),(\d+)\},LActStart\{(\d+)\}"
EXECUTION_COLUMNS = ["task", "func", "key", "op", "leaf", "core"]
DUCKDB_LINES = (
    "read_csv(?, columns={'line': 'VARCHAR'}, delim=chr(1), quote='', header=false, "
    "auto_detect=false)"
)
INSTALLED = {
    "ripgrep": shutil.which("rg"),
    "Polars": find_spec("polars"),
    "DuckDB": find_spec("duckdb"),
    "Python": True,
}


def installed(peers, path):
    return {who: partial(peer, path) for who, peer in peers.items() if INSTALLED[who]}


def polars_lines(path):
    pl = pytest.importorskip("polars")
    options = {"has_header": False, "separator": "\x01", "quote_char": None}
    return pl, pl.scan_csv(path, schema={"line": pl.String}, **options)


def ask_duckdb(query, path):
    return pytest.importorskip("duckdb").execute(query, [str(path)])


def words_with_python(path):
    pattern, words = re.compile(META.encode()), []
    with path.open("rb") as file:
        for line in file:
            if b"meta=" in line:
                words += [int(digits, 16) for digits in pattern.findall(line)]
    return len(words)


def words_with_ripgrep(path):
    return output_of("rg", "-o", "meta=0x[0-9a-f]+", path).count(b"\n")


def words_with_polars(path):
    pl, lines = polars_lines(path)
    return lines.select(pl.col("line").str.extract_all(META).list.len().sum()).collect().item()


def words_with_duckdb(path):
    query = f"SELECT sum(len(regexp_extract_all(line, '{META}'))) FROM {DUCKDB_LINES}"
    return ask_duckdb(query, path).fetchall()[0][0]


@pytest.mark.parametrize("kind", inputs.CAPTURES)
def test_meta_words(race, logs, kind):
    """The peers only find the words, and miss those that a segment's end splits."""
    log = logs[kind]
    peers = {
        "ripgrep": words_with_ripgrep,
        "Polars": words_with_polars,
        "DuckDB": words_with_duckdb,
        "Python": words_with_python,
    }
    peers = {ONE_THREAD: partial(tc.read_trace, log.path, 1), **installed(peers, log.path)}
    results = race(f"meta words of the {kind} log", partial(tc.read_trace, log.path, 2), peers, 3)
    for own in ("tilecodec", ONE_THREAD):
        assert results.pop(own).cells.n_rows == log.counts["cells"]
    assert set(results.values()) == {len(re.findall(META.encode(), log.path.read_bytes()))}


def executions_with_tilecodec(path, threads):
    return tc.read_trace(path, threads, tables="executions").executions


def executions_with_ripgrep(path):
    return output_of("rg", "-o", EXECUTION, "-r", "$1 $2 $3 $4 $5 $6", path)


def executions_in_polars(path):
    pl, lines = polars_lines(path)
    line = pl.col("line")
    starts = lines.filter(line.str.contains("LActStart", literal=True))
    fields = line.str.extract_groups(EXECUTION).struct.rename_fields(EXECUTION_COLUMNS)
    return starts.select(fields).unnest("line").cast(pl.Int32)


def executions_with_polars(path):
    return executions_in_polars(path).collect(engine="streaming")


def executions_in_sql():
    fields = f"unnest(regexp_extract(line, '{EXECUTION}', {EXECUTION_COLUMNS}))"
    starts = f"SELECT {fields} FROM {DUCKDB_LINES} WHERE contains(line, 'LActStart')"
    return f"SELECT COLUMNS(*)::INTEGER FROM ({starts})"


def executions_with_duckdb(path):
    return ask_duckdb(executions_in_sql(), path).fetchnumpy()


def as_rows(result):
    if isinstance(result, bytes):
        return np.array(result.split(), np.int32).reshape(-1, len(EXECUTION_COLUMNS))
    return np.column_stack([result[name] for name in EXECUTION_COLUMNS])


@pytest.mark.parametrize("kind", ["scheduler", "kernels"])
def test_executions(race, logs, kind):
    """All give the same six numbers for each operation that was sent: ripgrep as text, and the
    others as columns."""
    log = logs[kind]
    peers = {
        "ripgrep": executions_with_ripgrep,
        "Polars": executions_with_polars,
        "DuckDB": executions_with_duckdb,
    }
    own = partial(executions_with_tilecodec, log.path)
    peers = {ONE_THREAD: partial(own, 1), **installed(peers, log.path)}
    results = race(f"executions of the {kind} log", partial(own, 2), peers, 5)
    wanted = as_rows(results.pop("tilecodec"))
    assert len(wanted) == log.counts["executions"]
    for who, result in results.items():
        assert np.array_equal(as_rows(result), wanted), who


def test_log_to_parquet(race, logs, tmp_path):
    """The peers write six columns of one record, and tilecodec writes every table."""
    parquet, log = pytest.importorskip("pyarrow.parquet"), logs["scheduler"]
    out, files = tmp_path / "out", {who: tmp_path / who for who in ("Polars", "DuckDB")}
    copy = f"COPY ({executions_in_sql()}) TO '{files['DuckDB']}' (FORMAT parquet)"
    peers = {
        "Polars": lambda path: executions_in_polars(path).sink_parquet(files["Polars"]),
        "DuckDB": partial(ask_duckdb, copy),
    }
    export = partial(tc.decode, log.path, out, "parquet")
    clear = partial(shutil.rmtree, out, ignore_errors=True)
    results = race("scheduler log to Parquet", export, installed(peers, log.path), prepare=clear)
    wanted = as_rows(parquet.read_table(out / "executions.parquet"))
    assert len(wanted) == log.counts["executions"]
    for who in results.keys() & files.keys():
        assert np.array_equal(as_rows(parquet.read_table(files[who])), wanted), who
