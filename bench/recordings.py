"""Whole recordings for the benchmark: logs with their output folders."""

import gzip
import re
import shutil
from datetime import datetime, timedelta

import data_sets

#: A small kernel of release 9.2 with one race.
SMALL_RUN = data_sets.RUNS / "refill" / "run"
#: By name. Without the full sets, a small run stands in.
LARGE_RUNS = (
    {
        name: data_sets.SHARED / "pypto-tests" / name / "run"
        for name in ("qwen-delta-rule", "deepseek-mla")
    }
    if data_sets.HAS_SHARED
    else {"refill-fenced": data_sets.RUNS / "refill-fenced" / "run"}
)
_LOG_TIME = re.compile(rb"(?<=\):)\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")


def unpacked(run, destination):
    """Copies a run and decompresses its files, so that decompression hides nothing."""
    data_sets.editable_copy(run, destination)
    for path in list(destination.rglob("*.xz")):
        path.with_suffix("").write_bytes(data_sets.read(path))
        path.unlink()
    return destination


def with_log(run, destination, log):
    """Copies a run, and puts another log in the place of its own."""
    [path] = (unpacked(run, destination) / "log").rglob("device-*/*.log")
    path.unlink()
    path.hardlink_to(log)
    return destination


def many_launches(destination, count):
    """What a program leaves that calls one small kernel so many times."""
    run = unpacked(SMALL_RUN, destination)
    [log] = run.rglob("*.log")
    log.write_bytes(log.read_bytes() * count)
    for dump in (*run.rglob("dyn_topo.txt"), *run.rglob("mem_rawtensor_access.csv")):
        header, rows = dump.read_text().split("\n", 1)
        dump.write_text(f"{header}\n{rows * count}")
    return run


def _delayed(log, delay):
    def later(found):
        return str(datetime.fromisoformat(found[0].decode()) + delay).encode()

    return _LOG_TIME.sub(later, log)


def many_kernels(destination, count):
    """What `record` leaves of a test suite that compiles and calls so many small kernels.

    They are all one kernel, but no two of their files are equal, so none can be skipped.
    """
    run = unpacked(SMALL_RUN, destination)
    [log], [first] = run.rglob("*.log"), run.glob("output/*")
    image = first / "program.tifwkbin"
    packed = gzip.compress(image.read_bytes(), compresslevel=1, mtime=0)
    image.unlink()
    _, day, time, rest = first.name.split("_", 3)
    start, text = datetime.strptime(day + time, "%Y%m%d%H%M%S"), log.read_bytes()
    with log.open("wb") as file:
        for number in range(count):
            delay = timedelta(seconds=10 * number)
            file.write(_delayed(text, delay))
            folder = first.with_name(f"output_{start + delay:%Y%m%d_%H%M%S}_{rest}")
            if number:
                shutil.copytree(first, folder)
            modified = number.to_bytes(4, "little")  # the time in gzip's header
            (folder / f"{image.name}.gz").write_bytes(packed[:4] + modified + packed[8:])
            for name in ("program.json", "program.tifwkbintxt"):
                with (folder / name).open("a") as compiled:
                    compiled.write("\n" * number)
    return run
