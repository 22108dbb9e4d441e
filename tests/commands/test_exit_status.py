"""Status 1 means findings, 0 that there are none, and any other failure is 2 with one line."""

import json
import os
import resource
import signal
import subprocess
import threading
import time
import zipfile

import data_sets
import numpy as np
import pytest
from helpers import COMMAND

import tilecodec as tc

RACY, CLEAN = data_sets.run_of("9.1-refill"), data_sets.run_of("9.2-rows")


def status_of(*arguments, **options):
    done = subprocess.run([*COMMAND, *arguments], stderr=subprocess.PIPE, check=False, **options)
    return done.returncode, done.stderr.decode().splitlines()


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (("check", RACY), 141),
        (("check", RACY, "--json"), 141),
        (("check", RACY, "--sarif"), 141),
        (("diff", RACY, CLEAN), 141),
        (("decode", RACY), 0),
    ],
)
def test_a_reader_that_has_left_gets_no_false_success(arguments, status):
    reading, writing = os.pipe()
    os.close(reading)
    assert status_of(*arguments, stdout=writing) == (status, [])
    os.close(writing)


@pytest.mark.parametrize("arguments", [("check", CLEAN), ("explain", "0x1")])
def test_an_output_that_is_full_or_closed(arguments):
    with open("/dev/full", "w") as full:
        said = "tilecodec: error: standard output: No space left on device"
        assert status_of(*arguments, stdout=full) == (2, [said])
    said = "tilecodec: error: standard output: it is closed"
    assert status_of(*arguments, preexec_fn=lambda: os.close(1)) == (2, [said])


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    "arguments", [("program", CLEAN, "--text"), ("program", CLEAN, "--json"), ("check", "--help")]
)
def test_an_output_that_takes_only_a_part(tmp_path, arguments, unbuffered):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512))

    env = {**os.environ, "PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    with (tmp_path / "out").open("w") as out:
        found = status_of(*arguments, stdout=out, env=env, preexec_fn=limit_files)
    assert found == (2, ["tilecodec: error: standard output: File too large"])


def test_a_full_standard_error_keeps_the_status(tmp_path):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "check", tmp_path / "none"], stderr=full, check=False)
    assert done.returncode == 2


@pytest.mark.parametrize("arguments", [("report", "-o"), ("decode", "--out"), ("tasks", "--trace")])
@pytest.mark.parametrize("force", [(), ("--force",)])
def test_a_loop_of_links_as_output(cli, tmp_path, arguments, force):
    (tmp_path / "loop").symlink_to("loop")
    outcome = cli(arguments[0], CLEAN, arguments[1], tmp_path / "loop", *force)
    assert outcome.status == 2 and outcome.err.count("\n") == 1 and "loop: " in outcome.err
    assert "a bug" not in outcome.err


@pytest.mark.parametrize("method", [zipfile.ZIP_LZMA, zipfile.ZIP_BZIP2, zipfile.ZIP_DEFLATED, 93])
def test_a_damaged_member_of_a_zip(cli, tmp_path, method):
    path = tmp_path / "run.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_STORED if method == 93 else method) as archive:
        archive.writestr("pypto-simulation-1_20260101000000000.log", data_sets.log_of("9.2-rows"))
    data = bytearray(path.read_bytes())
    data[500:900] = bytes(400)
    data[8] = data[data.rindex(b"PK\1\2") + 10] = method  # 93 is zstd
    path.write_bytes(data)
    outcome = cli("check", path)
    assert outcome.status == 2 and outcome.err.count("\n") == 1 and "run.zip" in outcome.err
    assert "a bug" not in outcome.err


def test_a_bug_is_no_finding(cli, monkeypatch):
    monkeypatch.setattr(tc, "check", lambda *_, **__: 1 / 0)
    outcome = cli("check", CLEAN)
    assert outcome.status == 2 and outcome.err.count("\n") == 1 and "ZeroDivision" in outcome.err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_partial_file(tmp_path, number):
    command = [*COMMAND, "decode", "-", "--out", tmp_path / "out", "--format", "csv"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        while not list(tmp_path.glob("out/.*")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
    assert process.returncode == 128 + number and not list(tmp_path.iterdir())


@pytest.mark.parametrize("run", [RACY, CLEAN])
def test_streamed_json_is_the_results_dict(cli, run):
    assert cli("check", run, "--json").out == json.dumps(tc.check(run).to_dict(), indent=1) + "\n"


def test_where_no_thread_can_be_started(cli, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    run = data_sets.RUNS / "refill" / "run"
    outcome = cli("check", run, "--threads", 2)
    assert outcome.status == 2 and "use --threads 1" in outcome.err and "bug" not in outcome.err
    assert cli("check", run, "--threads", 1).status == 1
    assert (tc.words.unpack_meta(np.full(1 << 22, 1, np.uint64), threads=2).cur_type == 1).all()
