"""Logs as people have them, which must give the clean file's result."""

import bz2
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
from itertools import chain, zip_longest

import data_sets
import pytest
from helpers import contents, rows, run_command, unknown_in_log

import tilecodec as tc

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CAPTURES = ("9.2-stencil", "9.1-refill", "9.2-stencil-device")
OTHERS = (
    b"loss = 0.25\n\n\xff\xfe[0] step (1)\n[INFO] "
    b"CCECPU(1,aicpu_scheduler):2026-12-25-12:00:00.000.000 [a.cpp:1]1 start control flow.\n"
)


def each_line(change):
    return lambda log: b"".join(
        change(number, line) + b"\n" for number, line in enumerate(log.splitlines(), 1)
    )


def in_parts(compress):
    return lambda log: b"".join(
        compress(log[start : start + 99_991]) for start in range(0, len(log), 99_991)
    )


FORMS = {
    "CRLF": lambda log: log.replace(b"\n", b"\r\n"),
    "CR": lambda log: log.replace(b"\n", b"\r"),
    "BOM": lambda log: b"\xef\xbb\xbf" + log,
    "UTF-16": lambda log: log.replace(b"\n", b"\r\n").decode().encode("utf-16"),
    "UTF-16BE in gzip": lambda log: gzip.compress(("\ufeff" + log.decode()).encode("utf-16-be"), 1),
    "no final newline": bytes.rstrip,
    "title": lambda log: "运行日志 (run 3)\n=====\n\n".encode() + log,
    "colour": each_line(
        lambda _, line: b"\x1b[1;32m" + line.replace(b"] ", b"]\x1b[0m ", 1) + b"\x1b[m\x1b[K"
    ),
    "grep -H": each_line(lambda _, line: b"log/device-0/a (1).log:" + line),
    "grep -n": each_line(
        lambda number, line: b"%d%s%s" % (number, b":" if line[:1] == b"[" else b"-", line)
    ),
    "launcher": each_line(lambda _, line: b"[rank0]: " + line),
    "launcher, stripped": each_line(lambda _, line: (b"[rank0]: " + line).rstrip()),
    "stripped": each_line(lambda _, line: line.rstrip()),
    "other output": lambda log: re.sub(rb"(?m)^(?=\[DEBUG)", lambda _: OTHERS, log),
    "prints inside records": each_line(
        lambda number, line: line + b"\nstep done" * (number % 3 == 0)
    ),
    "prints without a newline": lambda log: log.replace(b"\n[DEBUG]", b"\n.[DEBUG]"),
    "NULs at the end": lambda log: log + bytes(300_000),
    "NULs between records": lambda log: log.replace(
        b"\n[DEBUG]", b"\n" + bytes(5000) + b"[DEBUG]", 200
    ),
    "gzip members": in_parts(gzip.compress),
    "xz streams": in_parts(lambda data: lzma.compress(data, preset=0)),
    "zstd frames": in_parts(zstd.compress),
    "bzip2": lambda log: bz2.compress(log, 1),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", CAPTURES)
def test_same_result(decode, name, form):
    log = data_sets.log_of(name)
    clean = contents(decode(log))
    assert contents(decode(FORMS[form](log))) == clean
    assert contents(decode(FORMS[form](log), chunk_size=7919)) == clean


@pytest.mark.parametrize("form", ["CRLF", "gzip members", "UTF-16"])
def test_standard_input(form):
    done = run_command("decode", "-", "--json", input=FORMS[form](data_sets.log_of("9.2-rows")))
    assert b'"edges": 8,' in done.stdout and done.returncode == 0


@pytest.fixture
def rotated(copy_run):
    """A run in a folder with an awkward name, its log in three files that split messages."""
    run = copy_run("9.2-stencil-device", "日志 run")
    [log] = run.rglob("*.log")
    parts = re.split(rb"(?m)^(?=.*\[Segment 2/)", log.read_bytes())
    log.unlink()
    for index, part in enumerate((parts[:9], parts[9:40], parts[40:])):
        log.with_name(f"device-7_2026122500000000{index}.log").write_bytes(b"".join(part))
    return run


def test_wrong_order_twice_and_unrelated_files(rotated, decode):
    clean, files = (
        contents(decode(data_sets.log_of("9.2-stencil-device"))),
        sorted(rotated.rglob("*.log")),
    )
    files[1].with_suffix(".log.gz").write_bytes(gzip.compress(files[1].read_bytes()))
    (rotated / "notes.txt").write_text("nothing")
    (rotated / "broken.gz").write_bytes(b"\x1f\x8b\x08" + bytes(range(200)))
    (rotated / "plog").mkdir()
    (rotated / "plog" / "plog-7_20261225000000000.log").write_bytes(data_sets.log_of("9.2-rows"))
    (rotated / "loop").symlink_to(rotated)
    assert contents(tc.read_trace([files[2], files[0], files[1], files[0]])) == clean
    trace = tc.read_trace([rotated, files[2]])
    assert (
        trace.loss.pop("unread_files") == 1 and "broken.gz" in trace.examples["unread_files"].file
    )
    assert contents(trace) == clean and len(trace.skipped) == 4
    assert trace.files == list(map(str, files))


def archive_of(folder, kind):
    file, paths = (
        io.BytesIO(),
        sorted((path for path in folder.rglob("*") if path.is_file()), reverse=True),
    )
    if kind == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in paths:
                archive.write(path, path.relative_to(folder))
    else:
        with tarfile.open(fileobj=file, mode=f"w:{kind}") as archive:
            for path in paths:
                archive.add(path, path.relative_to(folder))
    return file.getvalue()


@pytest.mark.parametrize("kind", ["zip", "gz", "xz", ""])
def test_archives(rotated, decode, kind):
    assert contents(decode(archive_of(rotated, kind))) == contents(tc.read_trace(rotated))


@pytest.mark.parametrize("kind", ["zip", "gz"])
def test_side_files_in_archives(decode, kind):
    result = tc.check(decode(archive_of(data_sets.run_of("9.1-refill"), kind)))
    assert result.coverage.tasks_from_dyn_topo == 1 and result.unordered[0].tensor == "t"


@pytest.mark.parametrize("kind", ["gz", "xz", ""])
@pytest.mark.parametrize("kept", [0.7, 0.999])
def test_a_cut_archive_keeps_what_came_before(decode, copy_run, kind, kept):
    run = copy_run("9.2-stencil-device")
    data, whole = archive_of(run, kind).rstrip(b"\0"), tc.read_trace(run)
    trace = decode(data[: int(len(data) * kept)])
    assert trace.loss["cut_files"] == 1 and trace.fills.n_rows > 40
    assert (
        rows(trace.fills, "cell", "line") == rows(whole.fills, "cell", "line")[: trace.fills.n_rows]
    )


def test_a_cut_zip_is_an_error(decode, rotated):
    with pytest.raises(tc.Error, match=r"input\.log: the zip file is cut"):
        decode(archive_of(rotated, "zip")[:-100])


def test_a_missing_first_file(rotated):
    whole, trace = tc.read_trace(rotated), tc.read_trace(sorted(rotated.rglob("*.log"))[1:])
    assert trace.loss["missing_start"] == 1 and set(trace.fills["launch"]) == {-1}
    assert rows(trace.fills, "slot", "cell", "func") == rows(
        whole.fills.take(whole.fills["file"] > 0), "slot", "cell", "func"
    )


def test_a_missing_middle_file(rotated):
    whole, trace = tc.read_trace(rotated), tc.read_trace(sorted(rotated.rglob("*.log"))[::2])
    assert trace.loss["missing_records"] == 1
    assert rows(trace.fills, "slot", "cell", "func") == rows(
        whole.fills.take(whole.fills["file"] != 1), "slot", "cell", "func"
    )
    assert tc.check(trace).status == 3


@pytest.mark.parametrize(
    "names", [("9.1-refill", "9.2-rows"), ("9.1-hazards-device", "9.2-stencil-device")]
)
def test_two_processes_on_one_output(decode, names):
    logs = [data_sets.log_of(name) for name in names]
    records = (re.split(rb"(?m)^(?=\[[A-Z ]+\] [AP])", log) for log in logs)
    mixed = decode(
        b"".join(chain.from_iterable(zip_longest(*records, fillvalue=b""))), chunk_size=5000
    )
    columns = "task", "slot", "cell", "type", "func", "op"
    found = [rows(mixed.fills.take(mixed.fills["launch"] == launch), *columns) for launch in (0, 1)]
    assert sorted(found) == sorted(rows(decode(log).fills, *columns) for log in logs)
    assert not mixed.loss and not unknown_in_log(tc.check(mixed))


@pytest.mark.parametrize(
    "heading", ["", "[UpdateSlots]  slot 3, cellMatchTagId=1, ret=0x0, CellMatchPartial="]
)
def test_pasted_tables(decode, heading):
    texts = [case["text"] for case in data_sets.true_tables("9.2-rows")[:2]]
    trace = decode("\ufeff" + "".join(f"{heading}{text}{'.' * bool(heading)}\n" for text in texts))
    assert (
        rows(trace.snapshots, "slot", "cells_seen", "complete")
        == [(3 if heading else -1, 8, True)] * 2
    )
    assert not trace.loss and trace.replay(0).render() == texts[0]
