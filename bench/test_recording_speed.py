"""Whole recordings, as users have them: a log with its output folder."""

import gzip
import json
import shutil
from functools import partial

import inputs
import pytest
import recordings
from processes import COMMAND, output_of, peak_megabytes

import tilecodec as tc


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture(scope="module", params=recordings.LARGE_RUNS)
def large(request, tmp_path_factory):
    """Its name, an unpacked copy of it, and the program.json in that."""
    run = recordings.unpacked(
        recordings.LARGE_RUNS[request.param], tmp_path_factory.mktemp("large") / "run"
    )
    yield request.param, run, next(run.rglob("program.json"))
    shutil.rmtree(run)


def count_functions(path):
    with path.open() as file:
        return len(json.load(file)["functions"])


def test_check(race, measured, large):
    name, run, compiled = large
    peers = {"json.load": partial(count_functions, compiled)}
    results = race(f"check(), {name}", partial(tc.check, run), peers, 5)
    assert results["tilecodec"].status == 0 and results["tilecodec"].coverage.operands > 0
    peak, _ = peak_megabytes(*COMMAND, "check", run)
    measured[f"memory, {name}: check"] = peak - compiled.stat().st_size / 1e6


def source_lines_in(export):
    parquet = pytest.importorskip("pyarrow.parquet")
    return parquet.read_table(export / "operands.parquet", columns=["source_line"])["source_line"]


def test_parquet(race, large, folder):
    pytest.importorskip("pyarrow")
    name, run, compiled = large
    export = partial(tc.decode, run, folder / "out", "parquet", force=True)
    results = race(
        f"Parquet export, {name}", export, {"json.load": partial(count_functions, compiled)}, 5
    )
    lines = source_lines_in(folder / "out")
    assert len(lines) == results["tilecodec"].counts["operands"] > lines.null_count


def count_attributes(program):
    """Builds every operation and every use as an object."""
    casts = (
        cast for function in program.functions for cast in function.incasts + function.outcasts
    )
    operations = (operation for function in program.functions for operation in function.operations)
    n_uses = sum(len(cast.uses + cast.full_cover_uses) for cast in casts)
    return n_uses, sum(len(operation.attributes) for operation in operations)


@pytest.mark.parametrize("form", ["image", "text"])
def test_program(race, large, folder, form):
    """The baseline loads the same program from JSON."""
    name, run, _ = large
    path = image = next(run.rglob("program.tifwkbin"))
    if form == "text":
        tc.read_program(image).write(path := folder / "program.txt")
    as_json = output_of(*COMMAND, "program", path, "--json")
    compact = json.dumps(json.loads(as_json))
    peers = {
        "json.loads": partial(json.loads, compact),
        "with all objects": lambda: count_attributes(tc.read_program(path)),
    }
    results = race(f"read_program(), {form} of {name}", partial(tc.read_program, path), peers, 5)
    operations = (op for it in results["json.loads"]["functions"] for op in it["operations"])
    assert results["with all objects"] == count_attributes(results["tilecodec"])
    assert results["with all objects"][1] == sum(len(op["attributes"]) for op in operations)


def test_graphs_export(race, graphs_run, logs, folder):
    pytest.importorskip("pyarrow")
    export = partial(tc.decode, format="parquet", force=True)
    peers = {"the log alone": partial(export, logs["graphs"].path, folder / "alone")}
    whole = partial(export, graphs_run, folder / "out")
    race("Parquet export, graphs recording", whole, peers, 5)
    lines = source_lines_in(folder / "out")
    assert len(lines) == logs["graphs"].counts["operands"] and not lines.null_count


def test_graphs_check(race, measured, graphs_run, logs):
    peers = {
        "read_trace()": lambda: tc.read_trace(graphs_run).counts,
        "read_trace() of the log alone": lambda: tc.read_trace(logs["graphs"].path).counts,
    }
    results = race("check(), graphs recording", partial(tc.check, graphs_run), peers, 5)
    checked = results["tilecodec"]
    assert checked.coverage.operands == logs["graphs"].counts["operands"] and not checked.races
    peak, _ = peak_megabytes(*COMMAND, "check", graphs_run)
    compiled = next(graphs_run.rglob("program.json"))
    measured["memory, graphs recording: check"] = peak - compiled.stat().st_size / 1e6


def open_every_kernel(run):
    """Only unpacks each image and loads each program.json."""
    for image in run.rglob("program.tifwkbin.gz"):
        with gzip.open(image) as file:
            while file.read(1 << 20):
                pass
    return sum(map(count_functions, run.rglob("program.json")))


def count_overlaps(run):
    result = tc.check(run)
    assert not result.unknown
    return len(result.overlaps)


N_OVERLAPS = count_overlaps(recordings.SMALL_RUN)


def test_many_kernels(race, folder):
    full, tenth = (recordings.many_kernels(folder / str(count), count) for count in (100, 10))
    peers = {
        "opening their files": partial(open_every_kernel, full),
        "a tenth": partial(count_overlaps, tenth),
    }
    results = race("check(), 100 kernels", partial(count_overlaps, full), peers, 3)
    assert results["tilecodec"] == 10 * results["a tenth"] == 100 * N_OVERLAPS > 0


def test_many_launches(race, folder):
    full, tenth = (recordings.many_launches(folder / str(count), count) for count in (2000, 200))
    peers = {
        "read_trace()": lambda: tc.read_trace(full).counts["launches"],
        "a tenth": partial(count_overlaps, tenth),
    }
    results = race("check(), 2,000 launches with a race", partial(count_overlaps, full), peers, 5)
    assert results["tilecodec"] == 10 * results["a tenth"] == results["read_trace()"] * N_OVERLAPS


def test_many_ranks(race, folder):
    full, tenth = (inputs.ranks(folder / str(count), count) for count in (100, 10))
    peers = {"a tenth": partial(count_overlaps, tenth)}
    results = race("check(), 100 ranks", partial(count_overlaps, full), peers, 3)
    assert results["tilecodec"] == 10 * results["a tenth"] > 0
