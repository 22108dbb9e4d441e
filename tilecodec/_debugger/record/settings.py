"""The environment and the configuration under which PyPTO leaves all its evidence."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from tilecodec._errors import Error, naming
from tilecodec._io.source import PathLike, source_of
from tilecodec._io.text import read_json

CONFIG_VARIABLE = "TILEFWK_CONFIG_PATH"
#: The first would make the device log too, and the others leave no file.
_UNSET = ("ASCEND_GLOBAL_LOG_LEVEL", "ASCEND_SLOG_PRINT_TO_STDOUT", "ASCEND_LOG_PRINT_TO_STDOUT")
#: By default CANN waits 2 seconds for the device's log at exit, and leaves the rest on the card.
_DEVICE_LOG = {"ASCEND_GLOBAL_LOG_LEVEL": "0", "ASCEND_LOG_DEVICE_FLUSH_TIMEOUT": "60000"}
_VERSION_0_2 = re.compile(r"0\.(1\.|2\.0)")
_OPTION_OF_0_2 = "stitch_function_num_initial"


def _set(config: Any, option: str, value: object) -> None:
    """Sets an option with a dotted name in the configuration."""
    *sections, key = option.split(".")
    for section in sections:
        config = config.setdefault(section, {})
        if not isinstance(config, dict):
            raise Error(f"{section!r} must be an object, to hold {option}")
    config[key] = value


def _debug_mode(config: dict[str, Any], version: str | None) -> int:
    """Returns the debug mode in which the host emulates a launch on an NPU. Without the installed
    version, the configuration's options tell the release."""
    runtime = config.get("runtime")
    has_old_option = isinstance(runtime, dict) and _OPTION_OF_0_2 in runtime
    is_old = _VERSION_0_2.match(version) if version else has_old_option
    return 1 if is_old else 3


def edited_config(path: PathLike, version: str | None) -> bytes:
    """Returns the configuration at that path, with the options that a recording needs."""
    source = source_of(path)
    with naming(source.name):
        config = read_json(source)
        if not isinstance(config, dict):
            raise Error("it is not PyPTO's configuration, which is a JSON object")
        _set(config, "debug.runtime_debug_mode", _debug_mode(config, version))
        _set(config, "global.pass.default_pass_configs.print_program", True)
    return json.dumps(config, indent=4).encode() + b"\n"


def recording_variables(folder: Path, config: Path | None, device_log: bool) -> dict[str, str]:
    """Returns the variables that make PyPTO write into the folder. Their paths are absolute,
    because the program may change its working folder."""
    variables = dict(_DEVICE_LOG) if device_log else {}
    variables["ASCEND_MODULE_LOG_LEVEL"] = "MACHINE=0"
    variables["ASCEND_HOST_LOG_FILE_NUM"] = "1000"
    variables["ASCEND_PROCESS_LOG_PATH"] = os.path.abspath(folder / "log")
    variables["TILE_FWK_OUTPUT_DIR"] = os.path.abspath(folder / "output")
    if config:
        variables[CONFIG_VARIABLE] = os.path.abspath(config)
    return variables


def inherited_variables() -> dict[str, str]:
    """Returns this process's environment, without the variables that would spoil a recording."""
    return {name: value for name, value in os.environ.items() if name not in _UNSET}
