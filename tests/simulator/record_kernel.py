"""Records kernel.py with the real PyPTO. That has an environment of its own, so pytest runs this
file only when it is named: PYPTO_PYTHON=env/bin/python pytest tests/simulator/record_kernel.py"""

import json
import os
from pathlib import Path

from helpers import run_command

import tilecodec as tc

KERNEL = Path(__file__).with_name("kernel.py")


def record(folder, *arguments):
    command = os.path.abspath(os.environ["PYPTO_PYTHON"]), KERNEL, *arguments
    done = run_command("record", "--json", "--", *command, cwd=folder, text=True)
    found = json.loads(done.stdout)
    assert found["returncode"] == 0 and "launched" in done.stderr, done.stderr
    assert done.returncode == found["status"] != 2
    return found


def test_the_recording_is_complete(tmp_path):
    found = record(tmp_path)
    [folder] = tmp_path.iterdir()
    assert folder.name == found["folder"] and not found["notes"]
    assert json.loads(Path(found["config"]).read_text())["debug"]["runtime_debug_mode"] == 0
    trace = tc.read_trace(folder, strict=True)
    assert trace.launch_ends.n_rows == trace.counts["launches"] == 1 and trace.program().image
    [task] = tc.tasks(trace).tasks
    assert (task.operations, task.critical_path, trace.executions.n_rows) == (4, 2, 4)
    assert trace.launch_files().topo.ops["op"].size == 4
    [(source, text)] = tc.op(trace, "2!0").sources.items()
    assert source.startswith(str(KERNEL)) and "pypto.view(half" in text


def test_a_kernels_own_option_gets_a_warning(tmp_path):
    [note] = record(tmp_path, "--own-debug-mode")["notes"]
    assert "overrode runtime_debug_mode 3 with 0" in note
