import gzip
import json
import lzma
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import data_sets
import inputs
import pytest
from processes import COMMAND, count_lines, output_of, peak_megabytes
from targets import CODECS, EXPORTS, ONE_THREAD

import tilecodec as tc

FILES_PER_STREAM = 8


def assert_counts(counts, log):
    assert {key: counts[key] for key in log.counts} == log.counts


@pytest.mark.parametrize("kind", inputs.SIZES)
def test_read_trace(race, logs, kind):
    log = logs[kind]
    peers = {"wc -l": lambda: count_lines(log.path), ONE_THREAD: lambda: tc.read_trace(log.path, 1)}
    results = race(f"{kind} log", lambda: tc.read_trace(log.path, 2), peers, 21)
    assert results.pop("wc -l") == log.lines
    for trace in results.values():
        assert_counts(trace.counts, log)
        assert (trace.cells.n_rows, trace.ops.n_rows) == (log.counts["cells"], log.counts["ops"])


def codec_named(name):
    if name == "zstd":
        module = pytest.importorskip(
            "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
        )
        return module, module.compress
    return {"gzip": (gzip, gzip.compress), "xz": (lzma, partial(lzma.compress, preset=1))}[name]


@pytest.mark.parametrize("codec", CODECS)
def test_compressed(race, logs, tmp_path, codec):
    """The baseline decompresses the files on as many threads, and throws the text away."""
    (module, compress), log = codec_named(codec), logs["dense"]
    size = log.path.stat().st_size
    with log.path.open("rb") as file:
        for index in range(FILES_PER_STREAM):
            part = file.read(size // FILES_PER_STREAM) + file.readline()
            (tmp_path / f"device-1_2026122512000000{index}.log").write_bytes(compress(part))

    def unpacked_size(path):
        with module.open(path) as file:
            return sum(map(len, iter(partial(file.read, 1 << 18), b"")))

    def decompress():
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(unpacked_size, tmp_path.iterdir()))

    peers = {"decompression": decompress, "plain": lambda: tc.read_trace(log.path, 2)}
    results = race(f"dense log, {codec}", lambda: tc.read_trace(tmp_path, 2), peers, 5)
    assert results["decompression"] == size
    assert results["tilecodec"].cells == results["plain"].cells
    assert_counts(results["tilecodec"].counts, log)


@pytest.mark.parametrize("work", ["small log", "small run"])
def test_start_up(race, work):
    """A run has its output folder too, whose compressed image gives the operands."""
    run = data_sets.run_of("9.2-rows")
    command = *COMMAND, "decode", run if work == "small run" else run / "log", "--json"
    peers = {"import numpy": lambda: output_of(sys.executable, "-c", "import numpy; print(1)")}
    results = race(work, lambda: output_of(*command), peers, 25)
    assert results["import numpy"] == b"1\n"
    counts = json.loads(results["tilecodec"])["counts"]
    assert counts.items() >= data_sets.expected("9.2-rows")["counts"].items()


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(("size", "copies"), [("500 MB", 1), ("5 GB", 10)])
def test_memory(measured, logs, tmp_path, size, copies, export):
    """Each real log, linked `copies` times as the files of one stream."""
    if export == "parquet":
        pytest.importorskip("pyarrow")
    peaks = []
    for kind in (*inputs.CAPTURES, *inputs.RUNS):
        log, folder = logs[kind], tmp_path / kind
        folder.mkdir()
        for index in range(copies):
            (folder / f"device-1_2026122512000000{index}.log").hardlink_to(log.path)
        options = () if export == "no output" else ("--out", folder / "out", "--format", export)
        peak, output = peak_megabytes(
            *COMMAND, "decode", folder, "--json", "--threads", 2, *options
        )
        shutil.rmtree(folder)
        wanted = {key: count * copies for key, count in log.counts.items()}
        assert json.loads(output)["counts"].items() >= wanted.items()
        peaks.append(peak)
    measured[f"memory, {size}: {export}"] = max(peaks)


def test_memory_with_large_side_files(measured, tmp_path):
    """A run's launch is repeated until its operand file has 1 GB."""
    source = data_sets.RUNS / inputs.RUNS["scheduler"]
    texts = {
        name: data_sets.read(next(source.glob(f"run/**/{name}*")))
        for name in ("pypto-simulation", "dyn_topo.txt", "mem_rawtensor_access.csv")
    }
    copies = 10**9 // len(texts["mem_rawtensor_access.csv"])
    texts["pypto-simulation"] = re.sub(
        rb"(?m)^.*(#trace: #L|CostModel|[cC]ore|ltask).*\n", b"", texts["pypto-simulation"]
    )
    for name, text in texts.items():
        with (tmp_path / name).open("wb") as file:
            for _ in range(copies):
                file.write(text)
    peak, output = peak_megabytes(*COMMAND, "decode", tmp_path, "--json", "--threads", 2)
    shutil.rmtree(tmp_path)
    truth, found = json.loads((source / "truth" / "expected.json").read_bytes()), json.loads(output)
    assert found["counts"]["operands"] == truth["operands"] * copies and not found["notes"]
    measured["memory, side files"] = peak
