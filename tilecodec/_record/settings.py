"""The environment and the configuration under which PyPTO leaves all its evidence."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from tilecodec._errors import Error, naming
from tilecodec._io.source import PathLike, source_of
from tilecodec._io.text import read_json

CONFIG_VARIABLE = "TILEFWK_CONFIG_PATH"
DEBUG_MODE = 3
_OPTIONS = {
    "debug.runtime_debug_mode": DEBUG_MODE,
    "global.pass.default_pass_configs.print_program": True,
}
#: The first would win over the global level, and the second leaves no file.
_UNSET = ("ASCEND_MODULE_LOG_LEVEL", "ASCEND_SLOG_PRINT_TO_STDOUT")


def _set(config: Any, option: str, value: object) -> None:
    *sections, key = option.split(".")
    for section in sections:
        config = config.setdefault(section, {})
        if not isinstance(config, dict):
            raise Error(f"{section!r} must be an object, to hold {option}")
    config[key] = value


def edited_config(path: PathLike) -> bytes:
    """That configuration, with the options that a recording needs."""
    source = source_of(path)
    with naming(source.name):
        config = read_json(source)
        if not isinstance(config, dict):
            raise Error("it is not PyPTO's configuration, which is a JSON object")
        for option, value in _OPTIONS.items():
            _set(config, option, value)
    return json.dumps(config, indent=4).encode() + b"\n"


def environment(folder: Path, config: Path | None) -> dict[str, str]:
    """Paths are absolute, because the program may change its folder."""
    variables = {name: value for name, value in os.environ.items() if name not in _UNSET}
    variables["ASCEND_GLOBAL_LOG_LEVEL"] = "0"
    variables["ASCEND_HOST_LOG_FILE_NUM"] = "1000"
    variables["ASCEND_PROCESS_LOG_PATH"] = os.path.abspath(folder / "log")
    variables["TILE_FWK_OUTPUT_DIR"] = os.path.abspath(folder / "output")
    if config:
        variables[CONFIG_VARIABLE] = os.path.abspath(config)
    return variables
