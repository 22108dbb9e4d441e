"""A log is read or named, and one that is not as PyPTO wrote it is refused with a remedy."""

import csv
import gzip
import html
import io
import json
import lzma
import os
import re
import shutil
import subprocess
import tarfile
import zipfile
from itertools import zip_longest
from pathlib import Path

import data_sets
import pytest
from helpers import needs_shared, unknown_in_log

import tilecodec as tc

CASES = data_sets.CASES / "logs"
FENCED = data_sets.RUNS / "refill-fenced" / "run"
RACY, CLEAN = data_sets.log_of("9.1-refill"), data_sets.read(*FENCED.rglob("pypto-simulation-*"))


@pytest.fixture
def folder(tmp_path):
    """Has one clean log, with its files."""
    [output] = FENCED.glob("output/*")
    shutil.copytree(output, tmp_path / "output", copy_function=shutil.copyfile)
    (tmp_path / "m.log").write_bytes(CLEAN)
    assert tc.check(tmp_path).status == 0
    return tmp_path


def assert_named(folder, name):
    result = tc.check(folder)
    assert [item.reason for item in result.unknown] == ["unread_file"]
    assert result.status == 3 and name in str(result)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_log_after_many_prints_is_read(folder, pack):
    (folder / "a.txt").write_bytes(pack(b"step 1, loss 0.5\n" * 200_000 + RACY))
    assert tc.check(folder).status == 1


def test_a_bad_checksum(folder):
    data = bytearray(gzip.compress(RACY))
    data[-6] ^= 1
    (folder / "a.log.gz").write_bytes(data)
    assert_named(folder, "a.log.gz")


def test_an_archive_beside_a_log_is_read_unless_it_is_a_copy(folder):
    with tarfile.open(folder / "copy.tar", "w") as archive:
        archive.add(folder / "m.log", "renamed.log")
        archive.add(folder / "output", "output")
    assert tc.check(folder).status == 0 and tc.decode(folder).counts["launches"] == 1
    with tarfile.open(folder / "other.tar", "w") as archive:
        archive.add(data_sets.RUNS / "refill" / "run", "run")
    assert tc.check(folder).status == 1


def test_links_do_not_end_the_search(folder):
    (folder / "b").symlink_to(".")
    assert tc.check(folder).status == 0
    (folder / "c.log").symlink_to("c.log")
    assert_named(folder, "c.log")
    (folder / "z.log").write_bytes(RACY)
    assert tc.check(folder).status == 1


def test_a_folder_that_cannot_be_read(folder, monkeypatch):
    (folder / "closed").mkdir()

    def scandir(path, original=os.scandir):  # permissions would not stop root
        if str(path).endswith("closed"):
            raise PermissionError(13, "Permission denied")
        return original(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert_named(folder, "closed")


def as_csv(text):
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows([line] for line in text.splitlines())
    return file.getvalue()


def each_line(wrap):
    return lambda text: "".join(f"{wrap(line)}\n" for line in text.splitlines())


WRAPPINGS = {
    "docker": each_line(lambda line: json.dumps({"log": f"{line}\n", "stream": "stdout"})),
    "journal": each_line(lambda line: json.dumps({"_PID": "1", "MESSAGE": line})),
    "repr": lambda text: repr(text.encode()),
    "csv": as_csv,
    "syslog": lambda text: re.sub(r"\n(?!\[[A-Z ]+] PYPTO|\Z)", "#012", text),
    "html": html.escape,
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_wrapped_log_is_refused(cli, tmp_path, name):
    (tmp_path / "FILE").write_text(WRAPPINGS[name](RACY.decode()))
    outcome = cli("check", tmp_path / "FILE")
    assert outcome.status == 2 and "FILE: the log is wrapped in" in outcome.err


@pytest.mark.parametrize("prefix", [b"[default%d]:", b"[pod/w-%d/main] ", b"%d: ", b"w%d  | "])
def test_ranks_on_one_output(cli, tmp_path, prefix):
    ranks = [[prefix % rank + line for line in RACY.splitlines(True)] for rank in (0, 1)]
    lines = (line for pair in zip_longest(*ranks, fillvalue=b"") for line in pair)
    (tmp_path / "FILE").write_bytes(b"".join(lines))
    outcome = cli("check", tmp_path / "FILE")
    assert outcome.status == 2 and (prefix % 1).decode().strip() in outcome.err
    subprocess.run(outcome.err.partition("as with: ")[2], shell=True, cwd=tmp_path, check=True)
    result = tc.check(tmp_path / "first.log")
    assert result.unordered and not result.faults and not unknown_in_log(result)


def test_an_xz_dictionary_at_the_limit_and_above(decode):
    def with_dictionary(code):
        data = bytearray(lzma.compress(CLEAN))
        data[16] = code
        data[20:24] = gzip.zlib.crc32(data[12:20]).to_bytes(4, "little")
        return data

    assert decode(with_dictionary(32)).counts == decode(CLEAN).counts
    with pytest.raises(tc.Error, match="above the limit of 256 MiB"):
        decode(with_dictionary(33))


@needs_shared
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("docker-json.log", "jq -j .log"),
        ("two-ranks.log", "'[default1]:'"),
        ("two-pods.log", "'[pod/w-1/main]'"),
        ("long-window.log.zst", "window is above the limit"),
        ("bad-lzma.zip", "damaged"),
    ],
)
def test_cases_that_are_refused(cli, name, words):
    outcome = cli("check", CASES / name)
    assert outcome.status == 2 and words in outcome.err and outcome.err.count("\n") == 1


@needs_shared
def test_a_device_clock_in_another_zone():
    trace = tc.read_trace(CASES / "clock-skew")
    folders = sorted(path.name for path in (CASES / "clock-skew").rglob("output_*"))
    found = [os.path.basename(trace.launch_files(launch=launch).folder) for launch in (0, 1)]
    assert found == folders


@needs_shared
def test_ids_of_20_bits_beside_a_wrap_id():
    assert tc.read_topo(CASES / "wrapid-20-bit" / "dyn_topo.txt").ops["func"].tolist() == [0, 1]


def archive_of(tmp_path, form):
    return Path(
        shutil.make_archive(tmp_path / "racy", form, data_sets.RUNS / "refill")
    ).read_bytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rank1.7z", b"7z\xbc\xaf\x27\x1c" + bytes(range(256))),
        ("rank1.bin", b"Rar!\x1a\x07" + bytes(range(256))),
        ("rank1.log.lz4", b"\x04\x22\x4d\x18" + bytes(range(256))),
        ("plog/plog-1_20260101000000000.log.lz4", b"\x04\x22\x4d\x18" + bytes(range(256))),
        ("rank1.unheard-of", bytes(range(256))),
        ("rank1.zip.gz", gzip.compress(b"PK\x03\x04" + bytes(100))),
        ("rank1.tar.gz", b""),
        ("rank1.tar", bytes(10240)),
        ("rank1.zip", b"PK\x05\x06" + bytes(18)),
        ("rank1.tgz", b"version https://git-lfs.github.com/spec/v1\n"),
    ],
)
def test_an_archive_that_is_not_opened(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    assert_named(folder, name)
    [unknown] = tc.check([folder / name, folder]).unknown
    assert unknown.reason == "unread_file" and "unpack" in unknown.remedy


@pytest.mark.parametrize("name", ["x.bin", "x.npy", "x.pt", "x.png", "core.12", ".DS_Store"])
def test_data_beside_a_run_is_of_no_interest(folder, name):
    (folder / name).write_bytes(b"PK\x03\x04" * name.endswith(".pt") + bytes(range(256)) * 99)
    assert tc.check(folder).status == 0


@pytest.mark.parametrize("outer", ["zip", "tar"])
@pytest.mark.parametrize("inner", ["zip", "tar", "gztar"])
def test_an_archive_inside_an_archive(folder, tmp_path_factory, outer, inner):
    elsewhere = tmp_path_factory.mktemp("archives")
    (folder / "rank1").write_bytes(archive_of(elsewhere, inner))
    [unknown] = tc.check(shutil.make_archive(elsewhere / "job", outer, folder)).unknown
    assert "rank1: it is an archive or a compressed file inside an archive" in unknown.message


def test_a_link_in_an_archive(folder):
    link = zipfile.ZipInfo("rank1")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr(link, "../rank1")
    with tarfile.open(folder / "b.tar", "w") as archive:
        for name, kind in (("rank2", tarfile.SYMTYPE), ("rank3", tarfile.LNKTYPE)):
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "elsewhere"
            archive.addfile(member)
    messages = [unknown.message for unknown in tc.check(folder).unknown]
    assert len(messages) == 3 and all("it is a link in an archive" in text for text in messages)


@pytest.mark.parametrize("prefix", ["", "[rank3]: ", "E       RuntimeError: \x1b[31m"])
@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("EZ9999[PID: 7] 2026-12-25-18:00:06.000.100 there is an exception of aicore", 1),
        ("EE9999: rtStreamSynchronize execute failed, reason=aicore exception", 1),
        ("E39999: there is an aicore error, core id is 5", 1),
        ("   The error from device(0), there is an aivec error exception, core id is 2", 1),
        ("   rtDeviceSynchronize execute failed, reason=[aicore exception][FUNC:Sync]", 1),
        ("EL0004: [PID: 7] Failed to allocate memory.", 3),
        ("kernel.py:3: E1101: no member; CODE123456: done; there is an exception of note", 0),
    ],
)
def test_canns_report_on_the_console(folder, prefix, line, status):
    (folder / "console.txt").write_text(f"collected 3 items\n{prefix}{line}\n3 passed\n")
    assert tc.check(folder).status == status
    assert tc.check([folder / "console.txt", folder]).status == status
