"""Learns which tests a recorded pytest runs, without installing anything in its environment."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tilecodec._trace.recording_file import RecordedTest

_MODULE = "tilecodec_test_notes"


class PytestNotes:
    """Puts `pytest_plugin.py` into an empty `folder`, and reads what it notes there.

    pytest finds the plugin by an entry point. Naming it in PYTEST_PLUGINS instead would make pytest
    fail under a command that replaces PYTHONPATH.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._n_bytes_read = folder, 0
        self._tests: dict[tuple[str, int, int], RecordedTest] = {}
        shutil.copyfile(Path(__file__).with_name("pytest_plugin.py"), folder / f"{_MODULE}.py")
        metadata = folder / f"{_MODULE}-1.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {_MODULE}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[pytest11]\n{_MODULE} = {_MODULE}\n")

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables that make pytest load the plugin."""

        def extended(name: str, separator: str, value: str) -> dict[str, str]:
            return {name: separator.join(filter(None, (environment.get(name), value)))}

        variables = extended("PYTHONPATH", os.pathsep, str(self._folder))
        if environment.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
            variables |= extended("PYTEST_PLUGINS", ",", _MODULE)
        return variables

    def tests(self) -> list[RecordedTest]:
        """Returns every test that has started so far."""
        with suppress(OSError), (self._folder / "tests.jsonl").open("rb") as notes:
            notes.seek(self._n_bytes_read)
            for line in notes:
                if not line.endswith(b"\n"):  # it is being written
                    break
                self._n_bytes_read += len(line)
                with suppress(ValueError):  # a full disk has cut it
                    test = RecordedTest(**json.loads(line))
                    self._tests[test.id, test.pid, test.start] = test
        return list(self._tests.values())
