"""Finds the PyPTO that a command will use, without importing it."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import NamedTuple

from tilecodec._trace.inputs import CONFIG

_PYTHON = re.compile(r"python[0-9.]*t?")
_PROBE_SECONDS = 30
# The command may belong to another environment, so its own interpreter is asked. The spec of a
# top-level package is found without running any of it.
_PROBE = """
import importlib.util, json, sys
# A script's imports start in its folder, and not in the working folder.
sys.path[:1] = sys.argv[1:] if sys.path[0] == "" else sys.path[:1]
spec = importlib.util.find_spec("pypto")
print("\\n" + json.dumps(list(spec and spec.submodule_search_locations or ())))
"""


class Installed(NamedTuple):
    """An installed PyPTO. `config` is the path of its configuration."""

    config: str | None = None
    version: str | None = None


def _python_among(words: Sequence[str]) -> str | None:
    """Returns the path of the first word that names a Python which can be run."""
    named = (word for word in words if _PYTHON.fullmatch(os.path.basename(word)))
    return next(filter(None, map(shutil.which, named)), None)


def _python_of_script(name: str) -> str | None:
    """Returns the Python in the first line of a script, such as pytest's. Where pip must write a
    long path, that is on the second line."""
    try:
        with open(shutil.which(name) or name, "rb") as script:
            head = script.read(1024)
    except OSError:
        return None
    first_lines = b" ".join(head.split(b"\n")[:2]) if head.startswith(b"#!") else b""
    return _python_among(re.findall(r"[^\s\"'#!]+", os.fsdecode(first_lines.replace(b"\0", b" "))))


def _packages(python: str, script_folder: str) -> list[str]:
    """Returns the folders from which that Python would import pypto, for a script in
    `script_folder`."""
    try:
        probe = subprocess.run(
            [python, "-c", _PROBE, script_folder],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_SECONDS,
            check=True,
        )
        return list(json.loads(probe.stdout.splitlines()[-1]))
    except (OSError, subprocess.SubprocessError, IndexError, ValueError):
        return []


def installed_pypto(command: Sequence[str]) -> Installed:
    """Returns the PyPTO that the command's Python would import. If the command names no Python,
    that on the PATH is asked, and then this one."""
    command_python = (
        _python_among(command[:1]) or _python_of_script(command[0]) or _python_among(command)
    )
    pythons = (
        [command_python]
        if command_python
        else [_python_among(["python3", "python"]), sys.executable]
    )
    script = next((word for word in command if word.endswith(".py")), "")
    for python in dict.fromkeys(filter(None, pythons)):
        for package in _packages(python, os.path.dirname(script) or "."):
            if os.path.isfile(path := os.path.join(package, "lib", "configs", CONFIG)):
                beside = metadata.distributions(name="pypto", path=[os.path.dirname(package)])
                return Installed(
                    os.path.normpath(path),
                    next((package_info.version for package_info in beside), None),
                )
    return Installed()
