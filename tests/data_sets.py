"""Where the captures and the vectors are: the full sets if present, else the bundled ones."""

import gzip
import json
import lzma
import shutil
from pathlib import Path

BUNDLED = Path(__file__).parent / "data"
SHARED = Path(__file__).parents[2] / "shared"
HAS_SHARED = (SHARED / "captures").is_dir()
CAPTURES = (SHARED if HAS_SHARED else BUNDLED) / "captures"
RUNS = CAPTURES.parent / "runs"
RECORDINGS = CAPTURES.parent / "recordings"
CASES = SHARED / "cases"


def read(path):
    unpack = {".xz": lzma.decompress, ".gz": gzip.decompress}.get(path.suffix, bytes)
    return unpack(path.read_bytes())


def editable_copy(run, destination, *left_out):
    """The data sets are read-only. `left_out` are patterns of file names."""
    ignored = shutil.ignore_patterns(*left_out)
    copy = shutil.copytree(run, destination, ignore=ignored, copy_function=shutil.copyfile)
    for path in [copy, *copy.rglob("*")]:
        path.chmod(0o755)
    return copy


def decompress_logs(run):
    for path in list(run.rglob("*.log.xz")):
        path.with_suffix("").write_bytes(read(path))
        path.unlink()


def vectors(name):
    shared = SHARED / "vectors" / f"{name}.json"
    return json.loads(read(shared if HAS_SHARED else BUNDLED / "vectors" / f"{name}.json.xz"))


def runs(pattern="*"):
    return sorted(path.parent.name for path in CAPTURES.glob(f"{pattern}/run"))


def run_of(name):
    return CAPTURES / name / "run"


def real_runs():
    return sorted(path.parent.name for path in RUNS.glob("*/run"))


def true_graph(name):
    """For each launch and task of a run's dyn_topo.txt, its rows by "func!op"; None without one."""
    files = sorted((RUNS / name).rglob("dyn_topo.txt*"))
    if not files:
        return None
    header, *lines = read(files[0]).decode().splitlines()
    columns, tasks, launch, last = header.split(","), {}, -1, float("inf")

    def op_of(text):
        return f"{int(text) >> 16 & 1023}!{int(text) & 65535}"

    for fields in (line.split(",") for line in lines):
        row = dict(zip(columns, map(int, fields[: len(columns) - 1]), strict=False))
        row["successors"] = {op_of(text) for text in fields[len(columns) - 1 :] if text}
        launch += row["seqNo"] < last or (row["seqNo"] == last and op_of(row["taskId"]) == "0!0")
        last = row["seqNo"]
        tasks.setdefault((launch, last), {})[op_of(row["taskId"])] = row
    return tasks


def log_files(name):
    return sorted(run_of(name).glob("log/**/*.log*"))


def log_of(name):
    return b"".join(map(read, log_files(name)))


def side_file(name, file):
    return sorted((CAPTURES / name).rglob(file))[0]


def expected(name):
    return json.loads((CAPTURES / name / "truth" / "expected.json").read_bytes())


def true_tables(name):
    path = CAPTURES / name / "truth" / "tables.jsonl.xz"
    return list(map(json.loads, read(path).splitlines())) if path.exists() else []
