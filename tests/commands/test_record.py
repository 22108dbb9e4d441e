"""`record`, with a stand-in for the program. tests/simulator has the real PyPTO's turn."""

import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path
from types import SimpleNamespace

import data_sets
import pytest
from helpers import COMMAND, run_command
from recorded import CONFIG, SLEEP, install, is_gone, program, wait_for

import tilecodec as tc
from tilecodec._debugger.record import process

pytestmark = pytest.mark.usefixtures("installed")


def test_a_recording_has_all_settings_and_is_checked(installed, monkeypatch):
    unset = {"ASCEND_SLOG_PRINT_TO_STDOUT", "ASCEND_LOG_PRINT_TO_STDOUT", "ASCEND_GLOBAL_LOG_LEVEL"}
    for name in unset:
        monkeypatch.setenv(name, "0")
    monkeypatch.setenv("ASCEND_MODULE_LOG_LEVEL", "MACHINE=3")
    shell_words = "print('$HOME *; x'); print('warned', file=sys.stderr)"
    done = run_command("record", "-o", "a b", "--", *program("refill", shell_words), text=True)
    assert done.returncode == 1 and done.stdout.startswith("$HOME *; x\n1 race, 0 faults")
    assert "kernels.py:149" in done.stdout and done.stdout.endswith("The recording is in a b\n")
    assert "warned" in done.stderr and "warning" not in done.stderr
    folder, seen = Path("a b").resolve(), json.loads(Path("a b/seen.json").read_text())
    changed = {name: value for name, value in seen.items() if os.environ.get(name) != value}
    assert changed.pop("PYTHONPATH").startswith(os.environ["PYTHONPATH"] + os.pathsep)
    assert changed == {
        "ASCEND_MODULE_LOG_LEVEL": "MACHINE=0",
        "ASCEND_HOST_LOG_FILE_NUM": "1000",
        "ASCEND_PROCESS_LOG_PATH": str(folder / "log"),
        "TILE_FWK_OUTPUT_DIR": str(folder / "output"),
        "TILEFWK_CONFIG_PATH": str(folder / "tile_fwk_config.json"),
    } | {name: seen[name] for name in changed.keys() & {"LINES", "COLUMNS"}}  # of readline
    assert not unset & seen.keys()
    assert json.loads(Path(seen["TILEFWK_CONFIG_PATH"]).read_text()) == {
        "debug": {"runtime_debug_mode": 3, "other": 1},
        "global": {"pass": {"kept": "é", "default_pass_configs": {"print_program": True}}},
    }
    assert json.loads(installed.read_text()) == CONFIG


def test_an_option_adds_the_devices_log(cli):
    assert cli("record", "--device-log", "-o", "out", "--", *program("refill-fenced")).status == 0
    seen = json.loads(Path("out/seen.json").read_text())
    assert seen["ASCEND_GLOBAL_LOG_LEVEL"] == "0"
    assert int(seen["ASCEND_LOG_DEVICE_FLUSH_TIMEOUT"]) > 2000


@pytest.mark.parametrize(
    ("version", "options", "mode"),
    [("0.2.0", {}, 1), ("9.2.0", {}, 3), (None, {"stitch_function_num_initial": 128}, 1)],
)
def test_the_debug_mode_is_that_of_the_release(installed, version, options, mode):
    installed.write_text(json.dumps({"runtime": options}))
    if version:
        Path(f"site/pypto-{version}.dist-info").mkdir()
        Path(f"site/pypto-{version}.dist-info/METADATA").write_text(f"Version: {version}\n")
    copy = Path(tc.record(program("refill-fenced")).folder, "tile_fwk_config.json")
    assert json.loads(copy.read_text())["debug"]["runtime_debug_mode"] == mode


def test_json_stays_apart_from_the_programs_output():
    command = "record", "--json", "--", *program("refill-fenced", "print('noise')", "'--json'")
    first, second = (run_command(*command, text=True) for _ in range(2))
    found = json.loads(first.stdout)
    assert (first.returncode, found["status"], found["returncode"]) == (0, 0, 0)
    assert found["check"]["coverage"]["operands"] == 24 and "noise" in first.stderr
    assert found["folder"] != json.loads(second.stdout)["folder"]


def test_the_users_configuration_comes_first(tmp_path, monkeypatch):
    for name in ("own", "named"):
        (tmp_path / name).write_text(json.dumps({"from": name}), "utf-8-sig")
    monkeypatch.setenv("TILEFWK_CONFIG_PATH", "own")
    for name, config in (("own", None), ("named", "named")):
        folder = tc.record(program("refill-fenced"), config=config).folder
        assert json.loads(Path(folder, "tile_fwk_config.json").read_text())["from"] == name


def test_the_configuration_is_that_of_the_commands_environment(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    venv.create(tmp_path / "env", symlinks=True)
    [site] = tmp_path.glob("env/lib/python*/site-packages")
    config, script = install(site), tmp_path / "env" / "bin" / "launcher"
    script.write_text(f"#!{tmp_path}/env/bin/python\n")
    script.chmod(0o755)
    for command in ([script], ["env/bin/python", "-c", ""], ["env", "A=1", "env/bin/python", "-V"]):
        assert os.path.samefile(tc.record(command).config, config)


def test_without_a_configuration_the_log_is_recorded(cli, installed):
    installed.unlink()
    outcome = cli("record", "-o", "out", "--", *program("refill"))
    assert (
        outcome.status == 1 and "warning: PyPTO's tile_fwk_config.json was not found" in outcome.err
    )
    assert "TILEFWK_CONFIG_PATH" not in json.loads(Path("out/seen.json").read_text())


@pytest.mark.parametrize(
    ("name", "step", "status", "words"),
    [
        ("refill-fenced", "sys.exit(7)", 3, "failed with status 7"),
        ("refill-fenced", "os.kill(os.getpid(), 9)", 3, "killed by SIGKILL"),
        ("refill", "sys.exit(1)", 1, "1 race"),
        ("none", "sys.exit(1)", 2, "Nothing was checked"),
        ("none", "pass", 2, "left no PyPTO log"),
    ],
)
def test_a_program_that_fails_is_checked_and_never_clean(cli, name, step, status, words):
    outcome = cli("record", "--", *program(name, step))
    assert outcome.status == status and words in outcome.out + outcome.err
    assert cli("check", *Path().glob("recording-*")).status == status


def test_a_failed_compilation_is_quoted(cli):
    record = "[ERROR] PYPTO(9):2026-12-29 23:26:01.886 [schedule_base.h:347][PASS]:{}\\n"
    step = (
        "plog = recording / 'log/debug/plog/pypto-log-9_20261229232601877.log'; "
        "plog.parent.mkdir(parents=True); "
        f"plog.write_text('{record.format('tile exceeds UB')}{record.format('pass failed')}')"
    )
    outcome = cli("record", "--", *program("none", step, "sys.exit(1)"))
    assert outcome.status == 2 and outcome.err.endswith("877.log:1: tile exceeds UB\n")
    assert "where PyPTO logs" not in cli("record", "--", *program("none", "sys.exit(1)")).err


def daemon(command, then=""):
    """A launcher that leaves a worker behind by a double fork, and writes its pid."""
    code = (
        "import os, sys, time\n"
        "if os.fork() == 0:\n"
        "    os.setsid()\n"
        "    if os.fork() == 0:\n"
        "        open('worker', 'w').write(str(os.getpid()))\n"
        "        while not os.path.exists('go'): time.sleep(0.01)\n"
        "        os.execv(sys.argv[1], sys.argv[1:])\n"
        "    os._exit(0)\n"
    )
    return [sys.executable, "-c", code + then, *command]


@pytest.mark.parametrize(
    ("worker", "status"), [(("refill",), 1), (("refill-fenced", "sys.exit(4)"), 3)]
)
def test_a_worker_that_outlives_its_launcher_is_waited_for(worker, status):
    told = []

    def tell(message):
        told.append(message)
        if "waiting for" in message:
            Path("go").touch()

    assert tc.record(daemon(program(*worker)), tell=tell).status == status
    assert f"(pid {Path('worker').read_text()})" in told[-1]


@pytest.mark.parametrize("number", [signal.SIGQUIT, signal.SIGKILL])
@pytest.mark.parametrize("then", ["", "time.sleep(600)"])
def test_nothing_outlives_the_recorder(number, then):
    def listen():
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    Path("go").touch()
    command = [*COMMAND, "record", "-o", "out", "--", *daemon(program("refill", SLEEP), then)]
    with subprocess.Popen(command, preexec_fn=listen) as recorder:
        wait_for(Path("out/ready").exists)
        recorder.send_signal(number)
    assert recorder.returncode == (1 if number == signal.SIGQUIT else -number)
    wait_for(lambda: is_gone(Path("worker").read_text()))


def test_a_timeout_stops_all_that_the_program_started(monkeypatch):
    worker = (
        "import subprocess, signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); "
        "subprocess.run('sleep 600 & echo $! >worker', shell=True, cwd=recording, "
        "start_new_session=True)"
    )
    # The clock jumps once the program is ready, however slow the machine is.
    ticks = iter(range(0, 10**9, 100))
    clock = SimpleNamespace(sleep=time.sleep)
    clock.monotonic = lambda: next(ticks) + 100 if Path("out/ready").exists() else 0
    monkeypatch.setattr(process, "time", clock)
    recording = tc.record(program("refill-fenced", worker, SLEEP), "out", timeout=1)
    assert (recording.stopped, recording.returncode) == ("timeout", -signal.SIGKILL)
    assert (tc.check("out").status, recording.status) == (3, 3) and "timeout" in str(recording)
    assert is_gone(Path("out/worker").read_text().strip())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_is_passed_on(number):
    polite = f"import signal; signal.signal({int(number)}, lambda *_: sys.exit(0))"
    command = [
        *COMMAND,
        "record",
        "-o",
        "out",
        "--json",
        "--",
        *program("refill-fenced", polite, SLEEP),
    ]

    def listen():  # a test run in the background ignores some
        signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=listen, start_new_session=True
    ) as recorder:
        wait_for(Path("out/ready").exists)
        recorder.send_signal(number)
        found = json.load(recorder.stdout)
    assert (recorder.returncode, found["stopped"], found["returncode"]) == (3, "interrupted", 0)
    assert found["check"]["coverage"]["operands"] == 24


def test_the_program_is_stopped_before_the_disk_fills(monkeypatch):
    def usage(_):
        return SimpleNamespace(free=10**8 if Path("out/ready").exists() else 10**10)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    recording = tc.record(program("refill-fenced", SLEEP), "out")
    assert (recording.stopped, recording.status) == ("disk_full", 3)


def test_overridden_options_get_a_warning(cli):
    outcome = cli("record", "--", *program("refill-misfenced-default"))
    assert "overrode runtime_debug_mode" in outcome.err and "overrode print_program" in outcome.err


def test_a_log_without_its_files_is_not_clean():
    lose_operands = "for path in recording.glob('output/*'): shutil.rmtree(path)"
    assert tc.record(program("chain", lose_operands)).status == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--", "no-such-program"), "no-such-program: cannot run it"),
        (("--", "echo 1"), "cannot run it"),
        (("--",), "give a command"),
        (("-o", "site", "--", "true"), "site: it is not empty"),
        (("--config", "missing", "--", "true"), "missing: No such file"),
        (("--config", "site/pypto/__init__.py", "--", "true"), "it is not JSON"),
        (("--timeout", "0", "--", "true"), "timeout: 0.0 is not"),
        (("--min-free", 10**12, "--", "true"), "must keep"),
        (("--baseline", "missing", "--", "true"), "missing: No such file"),
    ],
)
def test_a_mistake_leaves_nothing(cli, arguments, cause):
    outcome = cli("record", *arguments)
    assert outcome.status == 2 and cause in outcome.err and os.listdir() == ["site"]


def test_sarif_is_one_command():
    done = run_command("record", "--sarif", "--", *program("refill", "print('own')"), text=True)
    [run] = json.loads(done.stdout)["runs"]
    assert done.returncode == 1 and "own" in done.stderr and len(run["results"]) == 1
    failed = run_command("record", "--sarif", "--", sys.executable, "-c", "exit(5)")
    [invocation] = json.loads(failed.stdout)["runs"][0]["invocations"]
    assert (failed.returncode, invocation["executionSuccessful"]) == (2, False)
    assert "status 5" in invocation["toolExecutionNotifications"][0]["message"]["text"]


UNPACK_IMAGE = """
import lzma, time
[packed] = recording.rglob("program.tifwkbin.xz")
content, image = lzma.decompress(packed.read_bytes()), packed.with_suffix("")
packed.unlink()
with image.open("wb") as file:
    file.write(content[:1 << 20])
    file.flush()
    time.sleep(0.5)
    file.write(content[1 << 20:])
while image.exists():
    time.sleep(0.02)
"""


def test_an_image_is_compressed_once_it_is_closed_while_the_program_runs():
    recording = tc.record(program("refill", UNPACK_IMAGE), "small", timeout=120)
    [image] = Path("small").rglob("*.tifwkbin.gz")
    [wanted] = (data_sets.RUNS / "refill").rglob("*.tifwkbin.xz")
    assert recording.succeeded and recording.status == 1 and image.stat().st_size < 1 << 20
    assert gzip.decompress(image.read_bytes()) == data_sets.read(wanted)


def test_large_logs_are_compressed_at_the_end():
    pad = "(recording / 'log/pypto-simulation-1_20261225120000000.log').write_text('-\\n' * 10**6)"
    tc.record(program("refill", pad), "small")
    [log] = Path("small").rglob("pypto-simulation-1_*")
    assert log.suffix == ".gz" and gzip.decompress(log.read_bytes()) == b"-\n" * 10**6
