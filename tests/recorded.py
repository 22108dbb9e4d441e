"""What the tests of `record` share: a stand-in for the program, and one for PyPTO."""

import json
import sys
import time
from pathlib import Path

import data_sets

STAND_IN = Path(__file__).parent / "commands" / "stand_in.py"
CONFIG = {"debug": {"runtime_debug_mode": 0, "other": 1}, "global": {"pass": {"kept": "é"}}}
SLEEP = "import time; (recording / 'ready').touch(); time.sleep(600)"


def program(name, *steps):
    return [sys.executable, str(STAND_IN), str(data_sets.RUNS / name / "run"), *steps]


def install(site):
    """A PyPTO that cannot be imported unnoticed."""
    config = site / "pypto" / "lib" / "configs" / "tile_fwk_config.json"
    config.parent.mkdir(parents=True)
    config.write_text(json.dumps(CONFIG))
    (site / "pypto" / "__init__.py").write_text("raise SystemExit('imported')")
    return config


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True
