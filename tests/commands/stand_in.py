"""Stands in for a PyPTO program: it puts a real run's files where the environment says.

    stand_in.py RUN [STEP...]

Each step is a statement to run afterwards.
"""

import json
import os
import shutil
import sys
from pathlib import Path

run, *steps = sys.argv[1:]
os.chdir("/")
for name, variable in (("log", "ASCEND_PROCESS_LOG_PATH"), ("output", "TILE_FWK_OUTPUT_DIR")):
    for path in Path(run, name).rglob("*"):
        target = Path(os.environ[variable], path.relative_to(Path(run, name)))
        if path.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
recording = Path(os.environ["TILE_FWK_OUTPUT_DIR"]).parent
(recording / "seen.json").write_text(json.dumps(dict(os.environ)))
for step in steps:
    exec(step)
