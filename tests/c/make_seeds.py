"""Writes the fuzzers' starting inputs, cut from the captures, and the layout of rows."""

import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import data_sets

from tilecodec._native.log import ROW_DTYPES

USEFUL = re.compile(
    rb"control flow|ActDup|ActS|Cell|titch|Added|Op count|func \d|Slot \["
    rb"|#pred|#func|cell\[|^\.?$|LAct|expr|cast |Param |Slloc|[Tt]ask|Attrs|other attr|rawTensor"
    rb"|location|^\]|ERROR|[Ll]eave|Cache"
)
LINES_PER_SEED = 24


def seeds():
    for name in (
        "9.1-hazards-device",
        "9.2-stencil-device",
        "9.2-carry-device",
        "9.2-stencil",
        "0.2-wide",
        "9.1-fanout",
    ):
        log = data_sets.log_of(name)
        yield "whole_logs", log
        lines = [line for line in log.splitlines() if USEFUL.search(line) or b"[Segment" in line]
        for start in range(0, min(len(lines), 60 * LINES_PER_SEED), LINES_PER_SEED):
            yield "log", b"\n".join(lines[start : start + LINES_PER_SEED]) + b"\n"
        yield from (("flat", text) for text in re.findall(rb"\{size = [^}\n]*\}", log)[:8])
        yield (
            "topo",
            data_sets.side_file(name, "dyn_topo.txt").read_bytes().partition(b"\n")[2][:2000],
        )
        yield (
            "hex_rows",
            re.search(rb"( +&0x.*\n){2}", data_sets.side_file(name, "*.tifwkbintxt").read_bytes())[
                0
            ],
        )
        program = data_sets.side_file(name, "*.tifwkbintxt").read_bytes()
        yield "operations", re.search(rb"(.*#coa.*\n)+", program)[0][:2000]
    for name in ("mlp-hang-stock", "lanes"):
        run = data_sets.RUNS / name
        log = data_sets.read(next(run.rglob("*.log.xz")))
        yield "whole_logs", log
        lines = [line for line in log.splitlines(True) if USEFUL.search(line) or b"[Seg" in line]
        for start in range(0, len(lines), LINES_PER_SEED // 2):
            yield "log", b"".join(lines[start : start + LINES_PER_SEED])
        yield "operand_file", data_sets.read(next(run.rglob("mem_raw*")))[:2000]
    tables = [table["text"].encode() for table in data_sets.vectors("cell_tables")["tables"]]
    yield from (("table", text[:4000]) for text in tables)
    yield "log", tables[0]
    # Snapshots long enough to be compared with the one before.
    prefix = (
        b"[DEBUG] PYPTO(1):2026-12-25 12:00:00.000 [file.cpp:1][MACHINE]:[UpdateSlots]  slot 0, "
    )
    long_tables = [table["text"].encode() for table in data_sets.true_tables("9.1-fanout")[:2]]
    yield (
        "log",
        b"".join(
            prefix + b"cellMatchTagId=1, ret=0x0, CellMatchPartial=%s.\n" % text
            for text in long_tables
        ),
    )


for number, (target, seed) in enumerate(seeds()):
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / str(number)).write_bytes(seed)

with Path(sys.argv[1], "row_bytes.h").open("w") as header:
    for dtype in ROW_DTYPES.values():
        used = bytearray(b"." * dtype.itemsize)
        for field, offset in dtype.fields.values():
            used[offset : offset + field.itemsize] = b"x" * field.itemsize
        header.write(f'{{{dtype.itemsize}, "{used.decode()}"}},\n')
