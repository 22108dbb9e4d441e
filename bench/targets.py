"""What the benchmark's figures are held against. A measurement is named "work: contender"."""

from collections.abc import Callable
from typing import NamedTuple

WORD_WORK = ("unpack_meta", "pack_meta", "unpack_op_ids", "pack_op_ids")
TILE_LAYOUTS = {"Nz": 1.3, "Zz": 1.3, "Zn": 3, "Nn": 3, "DN": 3}
TABLE_KINDS = ("regular", "random")
TILE_TYPES = ("FP16", "FP32")
LOG_LIMITS = {"dense": 1.5, "noisy": 1.15, "random": 3, "graphs": 4, "scheduler": 1.5}
ONE_THREAD = "one thread"  # tilecodec as one of its own peers
LINEAR = 15  # how much more ten times the input may cost
CODECS = ("gzip", "xz", "zstd")
EXPORTS = ("no output", "csv", "jsonl", "npz", "parquet")
QUESTIONS = ("check", "tasks", "op", "show", "why", "history", "diff", "report")
# name: (copies of the dense log, whether all their tasks are in one launch)
QUESTION_INPUTS = {"480 MB": (1, False), "4.8 GB": (10, False), "4.8 GB in one launch": (10, True)}


class Target(NamedTuple):
    work: str
    measure: str
    compute: Callable
    at_most: float | None = None
    at_least: float | None = None

    def row(self, measured):
        try:
            value = self.compute(measured)
        except KeyError:  # that part of the benchmark did not run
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
    """One row for many like targets."""
    first = targets[0]
    pick = max if first.at_most else min
    return first._replace(
        work=work,
        measure=f"{first.measure}, worst",
        compute=lambda m: pick(t.compute(m) for t in targets),
    )


def tile_work(layout):
    return [f"{way} {layout} {dtype}" for way in ("pack", "unpack") for dtype in TILE_TYPES]


def tile_copies(layout, own):
    copies = [against(work, "copy", TILE_LAYOUTS[layout], own) for work in tile_work(layout)]
    return worst(_label(f"pack and unpack {layout}", own), copies)


def peak_memory(size, export):
    """Without `export`, the worst of those that need no other package."""
    kinds = [export] if export else ["csv", "jsonl", "npz"]
    return Target(
        f"decode {size}, {' / '.join(kinds)}",
        "peak MB",
        lambda m: max(m[f"memory, {size}: {kind}"] for kind in kinds),
        300,
    )


def question_memory(name):
    def peaks(m):
        return max(m[f"memory, {name}: {question}"] for question in QUESTIONS)

    return Target(f"the eight questions, {name}", "peak MB, worst", peaks, 200)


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


TARGETS = [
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
    start_up("small log", 60),
    start_up("small run", None),
    *(
        peak_memory(size, kind)
        for kind in ("no output", "parquet", None)
        for size in ("500 MB", "5 GB")
    ),
    Target("decode, 1 GB operand file", "peak MB", lambda m: m["memory, side files"], 300),
    *map(question_memory, QUESTION_INPUTS),
    *(against(f"check, {kind} capture", "decode", 3) for kind in ("dense", "noisy")),
    *(against(f"check(), {kind} capture", "decode()", 3) for kind in ("dense", "noisy")),
    against("check, graphs log", "decode", 4),
    against("check(), graphs log", "read_trace()", 4),
    Target("check, graphs log", "peak MB", lambda m: m["memory, check of graphs"], 200),
    against("check(), 600,000 operands in one task", "a tenth", LINEAR),
    Target("check, 350 MB program.json", "peak MB", lambda m: m["memory, program.json"], 300),
    Target("check, 100,000 overlaps", "peak MB", lambda m: m["memory, many overlaps: text"]),
    Target("the same with --json", "peak MB", lambda m: m["memory, many overlaps: JSON"]),
    against("check(), large plog/", "decode()", 1.2),
    against("check(), 2,000 small launches", "decode()", 10),
    against("check(), 2,000 launches that dyn_topo.txt contradicts", "a tenth", LINEAR),
    against("tasks(), Qwen run", "decode()", 3),
    against("tasks, scheduler log", "decode", 3),
    Target("tasks --trace, scheduler log", "peak MB", lambda m: m["memory, trace"], 200),
    against("check, stencil task", "a tenth", LINEAR),
    against("check, stencil task, memory", "a tenth", LINEAR)._replace(measure="peak / a tenth"),
    against("100 MB image", "wc -l", 1),
    Target("100 MB image", "MB added", lambda m: m["image memory: tilecodec"], 30),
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
    ahead_of("offsets, 16M coordinates", "NumPy", 5),
]

PEER_GROUPS = [
    "unpack_meta, 16M words",
    "unpack_meta, 32K words",
    "meta words of the dense log",
    "meta words of the noisy log",
    "executions of the scheduler log",
    "executions of the kernels log",
]
