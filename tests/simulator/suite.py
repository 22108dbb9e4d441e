"""A test suite for PyPTO 0.2's simulator, as a kernel's author would have one."""

import subprocess
import sys
from pathlib import Path

import kernel
import pytest


@pytest.mark.parametrize("step", [16, 8], ids=["apart", "overlapping"])
def test_rows(step):
    if step == 16:
        kernel.scaled(step)
    else:
        kernel.double_twice(step)


def test_in_a_child():
    script = Path(__file__).with_name("kernel.py")
    subprocess.run([sys.executable, script, "gather_then_overwrite"], check=True)


def test_with_a_cleaned_environment(tmp_path):
    script = Path(__file__).with_name("kernel.py")
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    command = [sys.executable, script, "overlapping_rows"]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True)
