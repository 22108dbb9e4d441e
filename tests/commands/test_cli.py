import os
import pty
import subprocess
import sys
import time

import data_sets
import pytest
from helpers import COMMAND, run_command
from synthetic import host_record

import tilecodec as tc


def test_version_names_the_instruction_set():
    for name in tc.available_kernels():
        done = run_command("--version", env={**os.environ, "TILECODEC_KERNEL": name})
        assert done.stdout.decode() == f"tilecodec {tc.__version__} (instruction set: {name})\n"
    done = run_command("--version", env={**os.environ, "TILECODEC_KERNEL": "avx9"})
    assert (
        done.returncode == 2
        and b"no instruction set 'avx9'" in done.stderr
        and b"Traceback" not in done.stderr
    )


def test_the_summary(cli):
    status, out, err = cli("decode", data_sets.run_of("9.2-stencil"))
    assert (status, err) == (0, "") and "Lost:" not in out and "F76006" not in out
    verbose = cli("decode", data_sets.run_of("9.2-stencil"), "--verbose").out
    assert "57  host_cut_snapshots" in verbose and "F76006" in verbose
    assert ["0", "1", "15", "15", "119", "30", "48", "32", "0"] in [
        line.split() for line in out.splitlines()
    ]


@pytest.mark.parametrize(
    ("text", "status"),
    [(host_record("start control flow."), 0), ("", 0), ("not a log\n", 2), (None, 2)],
)
def test_no_tables_says_how_to_get_them(cli, tmp_path, text, status):
    if text is not None:
        (tmp_path / "a.log").write_text(text)
    outcome = cli("decode", tmp_path if text is None else tmp_path / "a.log")
    assert outcome.status == status and ("PyPTO log" if status else "no cell tables") in outcome.err
    assert all(
        hint in outcome.err
        for hint in ("ASCEND_GLOBAL_LOG_LEVEL=0", "pypto-simulation", "ENABLE_COMPILE_VERBOSE_LOG")
    )


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("decode",),
        ("decode", "missing.log"),
        ("program", "."),
        ("layout", "Nz", "FP16", 16, 17),
        ("decode", data_sets.run_of("9.2-rows"), "--threads", 0),
    ],
)
def test_bad_usage_and_input(cli, monkeypatch, tmp_path, arguments):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "") and "error: " in err


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("pyarrow.parquet", ("--out", "out", "--format", "parquet"), "parquet"),
        ("distributed", ("--scheduler", "tcp://127.0.0.1:1"), "dask"),
    ],
)
def test_a_missing_extra_gives_the_install_command(
    cli, monkeypatch, tmp_path, module, arguments, extra
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    status, _, err = cli("decode", data_sets.run_of("9.2-rows"), *arguments)
    assert status == 2 and f'pip install ".[{extra}]"' in err and not os.listdir()


def test_a_closed_pipe_ends_quietly(tmp_path):
    (tmp_path / "table").write_bytes(b"\xff" * 800_000)
    command = [
        *COMMAND,
        "table",
        tmp_path / "table",
        "--desc",
        "<1> x <100000> memLayout = [1]{0,0,0}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"cell[0]")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_long_run_shows_progress_on_a_terminal():
    terminal, child_side = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "decode", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=child_side
    ) as process:
        process.stdin.write(data_sets.log_of("9.2-rows"))
        time.sleep(1)
        assert b"Nothing was lost" in process.communicate()[0]
    os.write(child_side, b"end")
    assert b"B/s" in os.read(terminal, 4096)
    os.close(terminal)
    os.close(child_side)
