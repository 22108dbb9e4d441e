"""Records each measurement by name, and prints the ratios that the targets are about."""

import compileall
import math
import os
import platform
import re
import time
from pathlib import Path

import data_sets
import inputs
import pytest
import recordings
from targets import PEER_GROUPS, TARGETS

import tilecodec as tc

MEASURED = {}


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Otherwise each test's table picks a unit of its own."""
    config.option.benchmark_time_unit = config.option.benchmark_time_unit or "ms"


@pytest.fixture
def race(benchmark):
    """Times tilecodec, with its peers taking turns between its rounds so that all meet the same
    noise. Records each one's best round, and returns each one's last result to be checked.
    `prepare` is called before each round of tilecodec's, and is not timed."""

    def run(work, own, peers=None, rounds=9, calls=1, prepare=None):
        results, best = {}, {}

        def play(who, function):
            for _ in range(calls):
                results[who] = function()

        def before_round():
            for who, function in (peers or {}).items():
                results.pop(who, None)
                start = time.perf_counter()
                play(who, function)
                best[who] = min(time.perf_counter() - start, best.get(who, math.inf))
            results.pop("tilecodec", None)
            if prepare:
                prepare()

        benchmark.pedantic(lambda: play("tilecodec", own), setup=before_round, rounds=rounds)
        best["tilecodec"] = benchmark.stats.stats.min
        for who, seconds in best.items():
            MEASURED[f"{work}: {who}"] = benchmark.extra_info[who] = seconds / calls
        return results

    return run


@pytest.fixture(scope="session", autouse=True)
def _byte_compiled():
    """As an installed package is, so that start-up times do not include compiling."""
    compileall.compile_dir(Path(tc.__file__).parent, quiet=2)


@pytest.fixture
def measured():
    return MEASURED


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    made = inputs.Logs(tmp_path_factory.mktemp("logs"))
    yield made
    made.remove()


@pytest.fixture(scope="session")
def graphs_run(logs):
    """The graphs log with its output folder."""
    run = data_sets.RUNS / inputs.RUNS["graphs"] / "run"
    return recordings.with_log(run, logs.folder / "graphs run", logs["graphs"].path)


def _cpu():
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return found[1] if found else platform.machine()


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    say = terminalreporter.write_line
    terminalreporter.section("ratios")
    say(f"{_cpu()}, {os.cpu_count()} cores, {tc.kernel()} kernel; inputs from {inputs.SOURCES}\n")
    say("| Work | Measure | Result | Target | Met |\n|---|---|---|---|---|")
    for target in TARGETS:
        if row := target.row(MEASURED):
            say(f"| {' | '.join(row)} |")
    say("\n| Work | tilecodec | Peers, as multiples of its time |\n|---|---|---|")
    for group in PEER_GROUPS:
        own = MEASURED.get(f"{group}: tilecodec")
        peers = {
            name.rpartition(": ")[2]: taken
            for name, taken in MEASURED.items()
            if name.startswith(f"{group}: ")
        }
        listed = [
            f"{peer} {taken / own:,.{2 if taken < 10 * own else 0}f}"
            for peer, taken in peers.items()
            if own and peer != "tilecodec"
        ]
        if listed:
            say(f"| {group} | {own * 1000:.3g} ms | {', '.join(listed)} |")
