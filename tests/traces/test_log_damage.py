"""Logs that have lost something: all else is kept, and the loss is counted."""

import bz2
import gzip
import lzma
import os
import re

import data_sets
import pytest
import synthetic
from helpers import contents, damaged, rows, run_command, unless_refused
from hypothesis import example, given, strategies as st
from test_log_forms import archive_of, zstd

import tilecodec as tc
from tilecodec._trace.loss import LOSS_MEANINGS

HOST, DEVICE = data_sets.log_of("9.2-rows"), data_sets.log_of("9.1-fanout-device")
CELLS = "snapshot", "cell", "meta"


def segment(index):
    return re.search(rb"(?m)^.*UpdateSlots\w+ \[Segment %d/6\].*\n" % index, DEVICE)[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"curType=NW", b"curType=RD"),
        (b"curCnt=1", b"curCnt=2"),
        (b"prevCnt=INVALID", b"prevCnt=255"),
        (b"tagId=0x400000", b"tagId=0x40000"),
        (b"ffff01f0", b"ffff01f2"),
        (b" cur=[0!0]", b""),
        (b"[0!0]", b"[0!0,1!1]"),
        (b"[0!0]", b"[0!0] cur=[1!1]"),
        (b"cell[1]", b"cell[19999999]"),
        (b"cell[1]", b"cell[99999999999999999999]"),
        (b"cell[1]", b"cell[0]"),
    ],
)
def test_a_cell_that_disagrees_is_damaged(decode, old, new):
    line = re.search(rb"cell\[1\]: meta.*", HOST)[0]
    trace = decode(HOST.replace(line, line.replace(old, new), 1))
    assert trace.loss == {"damaged_cells": 1}
    assert rows(trace.cells, *CELLS) == [
        row for row in rows(decode(HOST).cells, *CELLS) if row[:2] != (0, 1)
    ]


def test_damage_inside_text_that_otherwise_repeats(decode):
    run = synthetic.Run(device=True)
    run.launch({0: 300})
    run.function()
    for cell in range(5):
        run.access(0, cell, synthetic.NW)
    clean, log = decode("".join(run.records)), "".join(run.records)
    hits = [match.end() for match in re.finditer(r"cell\[200\]: meta=0xf", log)]
    trace = decode(log[: hits[2]] + "e" + log[hits[2] + 1 :].replace("NONE", "NONF", 1))
    assert trace.loss == {"damaged_cells": 1}
    assert rows(trace.cells, *CELLS) == [
        row for row in rows(clean.cells, *CELLS) if row[:2] != (2, 200)
    ]


@pytest.mark.parametrize("index", [2, 4, 6])
def test_a_lost_segment(decode, index):
    clean, trace = decode(DEVICE), decode(DEVICE.replace(segment(index), b""))
    assert trace.loss == {"lost_segments": 1} and trace.snapshots["complete"].tolist() == [
        False,
        True,
        True,
        True,
    ]
    missing = set(rows(clean.cells, *CELLS)) - set(rows(trace.cells, *CELLS))
    assert 0 < len(missing) == clean.cells.n_rows - trace.cells.n_rows <= 10


def test_fills_of_a_lost_snapshot_are_placed_by_address(decode):
    trace = decode(DEVICE.replace(segment(1), b""))
    assert trace.loss == {"lost_segments": 1, "orphan_segments": 5}
    assert rows(trace.fills, "slot", "cell") == rows(decode(DEVICE).fills, "slot", "cell")


def test_fills_never_go_to_another_slots_snapshot(decode):
    run = synthetic.Run()
    run.launch({0: 2, 1: 2, 2: 2})
    run.function()
    run.look_up(0, 0, synthetic.NW)
    run.fill(0, 0, synthetic.NW)
    run.snapshot(1, incast=True)
    run.fill(2, 1, synthetic.NW)
    run.fill(1, 1, synthetic.NW)
    run.snapshot(1)
    trace = decode("".join(run.records))
    assert trace.fills["slot"].tolist() == [0, -1, 1] and trace.loss == {"unplaced_fills": 1}


@pytest.mark.parametrize("chunk_size", [None, 500])
@pytest.mark.parametrize("index", [1, 3, 6])
def test_a_repeated_segment(decode, index, chunk_size):
    trace = decode(DEVICE.replace(segment(index), segment(index) * 2), chunk_size=chunk_size)
    assert trace.loss == {"repeated_segments": 1} and trace.cells == decode(DEVICE).cells


@pytest.mark.parametrize("before", [1, 3])
def test_a_scheduler_does_not_pass_the_end_of_a_cut_message(decode, before):
    scheduler = (
        b"[INFO] AICPU(1,aicpu_scheduler):2026-12-25-12:17:35.040.074 [a.h:1]2 Enqueue "
        b'"Parallel ctx enque device task 1, forid=0, iterid=0, wsid=0."\n'
    )
    log = b"".join([*map(segment, range(1, before + 1)), segment(1), scheduler])
    assert contents(decode(log), ()) == contents(decode(log, chunk_size=100), ())


def test_a_cut_last_line_gives_no_wrong_number(decode):
    end = HOST.index(b"myTaskid=10001") + len(b"myTaskid=100")
    trace = decode(HOST[:end])
    assert trace.loss == {"cut_records": 1} and trace.lookups.n_rows == 1


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, zstd.compress])
def test_a_cut_compressed_file(decode, compress):
    data, whole = compress(DEVICE), decode(DEVICE)
    trace = decode(data[: len(data) * 9 // 10])
    assert trace.loss["cut_files"] == 1 and trace.fills == whole.fills


def test_a_wrong_checksum_is_an_error(decode):
    with pytest.raises(
        tc.Error, match=r"input.log: the compressed data is damaged before offset \d+"
    ):
        decode(gzip.compress(HOST)[:-8] + bytes(8))


@pytest.mark.parametrize(
    "change",
    [lambda path: os.truncate(path, 100_000), lambda path: path.write_bytes(DEVICE * 2), os.unlink],
)
def test_a_file_that_changes_while_it_is_read(tmp_path, change):
    path = tmp_path / "live.log"
    path.write_bytes(DEVICE)
    trace = tc.read_trace(
        path, threads=1, chunk_size=50_000, progress=lambda done, _: done == 50_000 and change(path)
    )
    assert trace.loss["changed_files"] == 1 and trace.counts["launches"] == 1


@pytest.mark.parametrize("pack", [bytes, zstd.compress])
def test_a_missing_file_shows_as_a_pause(tmp_path, pack):
    noise = synthetic.host_record("noise" * 20).encode()
    for index in range(3):
        first, last = (
            noise.replace(b":00.000", b":%02d.000" % (4 * at)) for at in (index, index + 1)
        )
        text = first + last * ((20 << 20) // len(last))
        (tmp_path / f"device-1_2026122512000000{index}.log").write_bytes(pack(text))
    files = sorted(tmp_path.iterdir())
    assert tc.read_trace(files).loss == {} and tc.read_trace(files[::2]).loss == {
        "missing_files": 1
    }


def test_strict(cli, tmp_path):
    (tmp_path / "bad.log").write_bytes(DEVICE.replace(segment(2), b""))
    line = DEVICE[: DEVICE.index(segment(1))].count(b"\n") + 1
    status, out, err = cli("decode", tmp_path / "bad.log", "--strict")
    assert (status, out) == (2, "") and f"bad.log: line {line}: lost_segments" in err
    status, out, _ = cli("decode", tmp_path / "bad.log")
    assert status == 0 and "1  lost_segments" in out


def test_every_reason_has_a_meaning():
    assert tuple(LOSS_MEANINGS)[: len(tc.Trace.reasons)] == tc.Trace.reasons


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer reserves terabytes")
@pytest.mark.parametrize("command", [("decode",), ("check",), ("show", "--snapshot", 0)])
def test_forged_numbers_allocate_nothing(tmp_path, command):
    import resource

    run = synthetic.Run(device=True)
    run.launch({0: 1})
    run.function()
    run.log(
        "Added opId to cell[19999999]: taskId=0x0 (Tagid=0, funcIdx=0, opIdx=0), index=254, "
        "opType=1"
    )
    run.log("[PartialUpdateStitch] enter slotIdx=0 tableSize=99999999999999999 descDimSize=2")
    run.snapshot(0)
    run.log("[UpdateSlots] slot 1  CellMatchFull={size = 4000000000 -> [0]=0!1}")
    for label in ("1/5000000", "4999999/5000000", "1/4000000000", "1/99999999999999"):
        run.log(f"[Segment {label}] func 0 [0] #predCnt:0 #succList: [fffff]", long=True)
    run.submit()
    done = run_command(
        *command,
        run.save(tmp_path / "forged.log"),
        "--threads",
        1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20)),
    )
    assert done.returncode in (0, 1, 3) and b"error" not in done.stderr.lower()


def test_a_line_above_the_limit(decode):
    trace = decode(b"x" * (65 << 20) + b"\n" + HOST)
    assert trace.loss == {"over_limit": 1} and trace.counts["fills"] == 8


ARCHIVES = [
    archive_of(data_sets.run_of("9.2-rows-dropped-edge"), kind) for kind in ("zip", "gz", "")
]


READABLE = [*ARCHIVES, gzip.compress(HOST), zstd.compress(HOST), gzip.compress(HOST)[:-300]]


@example(READABLE[0])
@example(READABLE[1])
@example(READABLE[-2])
@example(READABLE[-1])
@given(st.sampled_from(READABLE).flatmap(damaged))
def test_damaged_containers_give_a_trace_or_an_error(decode, data):
    if trace := unless_refused(lambda: decode(data), r".*input\.log.*: \w", data in READABLE):
        assert trace.counts["cells"] == trace.cells.n_rows and tc.check(trace).status in (0, 1, 3)
        assert trace.counts["fills"] or data not in READABLE


@pytest.mark.parametrize("compress", [lzma.compress, bz2.compress, gzip.compress])
def test_a_later_member_is_never_dropped_silently(decode, compress):
    member = compress(HOST)
    assert decode(member + bytes(8) + member).counts["launches"] == 2
    with pytest.raises(tc.Error, match="the compressed data is damaged before offset"):
        decode(member + b"?" + member[1:])
