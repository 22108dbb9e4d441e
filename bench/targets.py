"""What the benchmark's figures are held against. A measurement is named "work: contender"."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

from recordings import LARGE_RUNS

WORD_WORK = ("unpack_meta", "pack_meta", "unpack_op_ids", "pack_op_ids")
TILE_LAYOUTS = {"Nz": 1.3, "Zz": 1.3, "Zn": 3, "Nn": 3, "DN": 3}
#: 64 MB each, of 2-byte elements.
NZ_SHAPES = {"whole blocks": (4096, 8192), "ragged": (4090, 8187)}
HAS_TORCH = bool(find_spec("torch"))
PERMUTING = "torch's permute" if HAS_TORCH else "NumPy's transpose"
TABLE_KINDS = ("regular", "random")
TILE_TYPES = ("FP16", "FP32")
LOG_LIMITS = {"dense": 1.5, "noisy": 1.15, "random": 3, "graphs": 4, "scheduler": 1.5}
ONE_THREAD = "one thread"  # tilecodec as one of its own peers
#: How much more ten times the input may cost; and the same for many pairs, kernels or launches.
LINEAR, STRICTLY_LINEAR = 15, 12
CODECS = ("gzip", "xz", "zstd")
EXPORTS = ("no output", "csv", "jsonl", "npz", "parquet")
SHARED_WORK = {"read_trace()": 10, "check()": 5, "Parquet export": 5}  # percent that may be serial
SHARED_LOGS = ("dense", "noisy", "graphs", "scheduler", "one launch")
EXPORTED_LOGS = ("dense", "graphs", "scheduler")
#: name: (operations, seconds, MB)
MANY_PAIRS = {
    "readers, then unordered writers": (1_000, 2, 200),
    "readers, a hub, then writers": (30_000, 5, None),
    "atomic adds onto one box": (60_000, 3, 200),
}
QUESTIONS = ("check", "tasks", "op", "show", "why", "history", "diff", "report")
# name: (copies of the dense log, whether all their tasks are in one launch)
QUESTION_INPUTS = {"480 MB": (1, False), "4.8 GB": (10, False), "4.8 GB in one launch": (10, True)}


class Target(NamedTuple):
    work: str
    measure: str
    compute: Callable
    at_most: float | None = None
    at_least: float | None = None

    def value(self, measured):
        try:
            return self.compute(measured)
        except KeyError:  # that part of the benchmark did not run
            return None

    def row(self, measured):
        if (value := self.value(measured)) is None:
            return None
        target, met = "", ""
        if self.at_most is not None:
            target, met = f"at most {self.at_most}", "yes" if value <= self.at_most else "**no**"
        if self.at_least is not None:
            target, met = f"at least {self.at_least}", "yes" if value >= self.at_least else "**no**"
        return self.work, self.measure, f"{value:.{2 if abs(value) < 20 else 0}f}", target, met


def _label(work, own):
    return work if own == "tilecodec" else f"{work}, {own}"


def against(work, peer, at_most=None, own="tilecodec"):
    def compute(m):
        return m[f"{work}: {own}"] / m[f"{work}: {peer}"]

    return Target(_label(work, own), f"time / {peer}", compute, at_most)


def ahead_of(work, peer, at_least=None, own="tilecodec"):
    def compute(m):
        return m[f"{work}: {peer}"] / m[f"{work}: {own}"]

    return Target(_label(work, own), f"speed-up over {peer}", compute, None, at_least)


def worst(work, targets):
    """One row for many like targets, or for those of them that ran."""
    first = targets[0]
    pick = max if first.at_most else min
    measure = f"{first.measure}, worst" if len(targets) > 1 else first.measure

    def compute(m):
        values = [value for target in targets if (value := target.value(m)) is not None]
        if not values:
            raise KeyError(work)
        return pick(values)

    return first._replace(work=work, measure=measure, compute=compute)


def figure(work, measure, name, at_most=None):
    return Target(work, measure, lambda m: m[name], at_most)


def tile_work(layout):
    return [f"{way} {layout} {dtype}" for way in ("pack", "unpack") for dtype in TILE_TYPES]


def tile_copies(layout, own):
    copies = [against(work, "copy", TILE_LAYOUTS[layout], own) for work in tile_work(layout)]
    return worst(_label(f"pack and unpack {layout}", own), copies)


def peak_memory(size, export):
    """Without `export`, the worst of those that need no other package."""
    kinds = [export] if export else ["csv", "jsonl", "npz"]
    peaks = [figure(kind, "peak MB", f"memory, {size}: {kind}", 300) for kind in kinds]
    return worst(f"decode {size}, {' / '.join(kinds)}", peaks)


def question_memory(name):
    peaks = [figure(own, "peak MB", f"memory, {name}: {own}", 200) for own in QUESTIONS]
    return worst(f"the eight questions, {name}", peaks)


def use_of_two_cores(work, given="log"):
    def compute(m):
        name = f"{work}, graphs {given}, two cores"
        return m[f"{name}: a job each"] / 2 / m[f"{name}: tilecodec"]

    return Target(
        f"{work}, graphs {given}", "two cores on one job / on a job each", compute, None, 0.9
    )


def serial_share(work, log):
    name = f"serial share, {log}: {work}"
    return figure(f"{work}, {log}", "% of processor time that is serial", name, SHARED_WORK[work])


def predicted_speed_up(work, cores=64):
    """By Amdahl's law."""

    def compute(m):
        share = m[f"serial share, graphs: {work}"] / 100
        return 1 / (share + (1 - share) / cores)

    return Target(f"{work}, graphs log", f"predicted speed-up on {cores} cores", compute)


def many_pairs(name):
    count, seconds, megabytes = MANY_PAIRS[name]
    work = f"check, {count:,} {name}"
    yield figure(work, "seconds", f"{name}: tilecodec", seconds)
    yield figure(work, "peak MB", f"{name}, memory: tilecodec", megabytes)
    yield against(name, "a tenth", STRICTLY_LINEAR)._replace(work=work)
    yield against(f"{name}, memory", "a tenth", STRICTLY_LINEAR)._replace(
        work=work, measure="peak / a tenth"
    )


def start_up(work, limit):
    def compute(m):
        return 1000 * (m[f"{work}: tilecodec"] - m[f"{work}: import numpy"])

    return Target(f"decode, {work}", "ms more than importing NumPy", compute, limit)


def parsing(kind):
    writing = against(f"write 1M {kind} cells", "tilecodec", 2, own="parse")
    return writing._replace(work=f"parse 1M {kind} cells", measure="time / write()")


def compressed(codec):
    work = f"dense log, {codec}"

    def compute(m):
        return m[f"{work}: tilecodec"] / (m[f"{work}: decompression"] + m[f"{work}: plain"])

    return Target(work, "time / (decompression + plain)", compute, 1.2)


def program_reading(form, name):
    work = f"read_program(), {form} of {name}"
    return against(work, "json.loads"), against(work, "json.loads", own="with all objects")


MANY = ("check(), 100 kernels", "check(), 2,000 launches with a race", "check(), 100 ranks")
TARGETS = [
    *(
        against(f"{work}, {name}", "json.load", 0.4)
        for work in ("check()", "Parquet export")
        for name in LARGE_RUNS
    ),
    against("Parquet export, graphs recording", "the log alone", 1.3),
    against("check(), graphs recording", "read_trace()", 3),
    against("check(), graphs recording", "read_trace() of the log alone", 3),
    *(use_of_two_cores(work, "recording") for work in ("check()", "Parquet export")),
    *(
        row
        for form in ("image", "text")
        for name in LARGE_RUNS
        for row in program_reading(form, name)
    ),
    against("check(), 100 kernels", "opening their files"),
    against("check(), 2,000 launches with a race", "read_trace()", 10),
    *(against(work, "a tenth", STRICTLY_LINEAR) for work in MANY),
    *(
        figure(f"check, {name}", "peak MB, less program.json", f"memory, {name}: check", 200)
        for name in (*LARGE_RUNS, "graphs recording")
    ),
    *(against(f"{work}, 16M words", "copy", 0.9) for work in WORD_WORK),
    *(against(f"{work}, 16M words", "copy", 1.3, ONE_THREAD) for work in WORD_WORK),
    worst(
        f"all four, 16M words, {ONE_THREAD}",
        [ahead_of(f"{work}, 16M words", "Numba", 1, ONE_THREAD) for work in WORD_WORK],
    ),
    worst(
        "all four, 32K words", [ahead_of(f"{work}, 32K words", "Numba", 1) for work in WORD_WORK]
    ),
    *(ahead_of(f"write 1M {kind} cells", "ofstream") for kind in TABLE_KINDS),
    *(ahead_of(f"render 1M {kind} cells", "ostringstream") for kind in TABLE_KINDS),
    *map(parsing, TABLE_KINDS),
    *(against(f"{kind} log", "wc -l", limit) for kind, limit in LOG_LIMITS.items()),
    against("kernels log", "wc -l"),
    *(against(f"{kind} log", "wc -l", own=ONE_THREAD) for kind in (*LOG_LIMITS, "kernels")),
    *map(compressed, CODECS),
    *(
        against(f"{format} export, {log} log", "read_trace()", 3)
        for format in ("Parquet", "CSV")
        for log in EXPORTED_LOGS
    ),
    *(ahead_of("scheduler log to Parquet", peer, 3) for peer in ("Polars", "DuckDB")),
    *map(use_of_two_cores, SHARED_WORK),
    *(serial_share(work, log) for work in SHARED_WORK for log in SHARED_LOGS),
    *map(predicted_speed_up, SHARED_WORK),
    *(target for name in MANY_PAIRS for target in many_pairs(name)),
    against("check, 64 ranks", "decode", 3),
    against("diff(), 10,000 small launches", "check()", 3),
    against("CSV export, 640 small streams", "one stream", 3),
    start_up("small log", 60),
    start_up("small run", None),
    *(
        peak_memory(size, kind)
        for kind in ("no output", "parquet", None)
        for size in ("500 MB", "5 GB")
    ),
    figure("decode, 1 GB operand file", "peak MB", "memory, side files", 300),
    *map(question_memory, QUESTION_INPUTS),
    *(against(f"check, {kind} capture", "decode", 3) for kind in ("dense", "noisy")),
    *(against(f"check(), {kind} capture", "decode()", 3) for kind in ("dense", "noisy")),
    against("check, graphs log", "decode", 4),
    against("check(), graphs log", "read_trace()", 3),
    against("all of check(), graphs log", "without unwritten reads", 1.33),
    figure("check, graphs log", "peak MB", "memory, check of graphs", 200),
    against("check(), 600,000 operands in one task", "a tenth", LINEAR),
    figure("check, 350 MB program.json", "peak MB, less program.json", "memory, program.json", 300),
    figure("check, 100,000 overlaps", "peak MB", "memory, many overlaps: text"),
    figure("the same with --json", "peak MB", "memory, many overlaps: JSON"),
    against("check(), large plog/", "decode()", 1.2),
    against("check(), 2,000 small launches", "decode()", 10),
    against("check(), 2,000 launches that dyn_topo.txt contradicts", "a tenth", LINEAR),
    against("tasks(), Qwen run", "decode()", 3),
    against("tasks, scheduler log", "decode", 3),
    figure("tasks --trace, scheduler log", "peak MB", "memory, trace", 200),
    against("check, stencil task", "a tenth", LINEAR),
    against("check, stencil task, memory", "a tenth", LINEAR)._replace(measure="peak / a tenth"),
    against("100 MB image", "wc -l", 1),
    figure("100 MB image", "MB added", "image memory: tilecodec", 30),
    *(against(f"{way} a 50 MB program", "a tenth", LINEAR) for way in ("parse", "render")),
    *(tile_copies(layout, own) for own in ("tilecodec", ONE_THREAD) for layout in TILE_LAYOUTS),
    worst(
        f"pack and unpack, all, {ONE_THREAD}",
        [
            ahead_of(work, "NumPy", 1, ONE_THREAD)
            for layout in TILE_LAYOUTS
            for work in tile_work(layout)
        ],
    ),
    *(
        row
        for work in (f"{way}, {name}" for way in ("to_nz", "from_nz") for name in NZ_SHAPES)
        for row in (
            against(work, "copy", 1.3),
            against(work, "copy", own=ONE_THREAD),
            ahead_of(work, PERMUTING, 1.5),
        )
    ),
    ahead_of("offsets, 16M coordinates", "NumPy", 5),
]

PEER_GROUPS = [
    "unpack_meta, 16M words",
    "unpack_meta, 32K words",
    "meta words of the dense log",
    "meta words of the noisy log",
    "executions of the scheduler log",
    "executions of the kernels log",
    "scheduler log to Parquet",
]
