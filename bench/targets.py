"""What the benchmark's figures are held against. A measurement is named "work: contender"."""

from collections.abc import Callable
from typing import NamedTuple

WORD_WORK = ("unpack_meta", "pack_meta", "unpack_op_ids", "pack_op_ids")
TILE_LAYOUTS = {"Nz": 1.5, "Zz": 1.5, "Zn": 3, "Nn": 3, "DN": 3}
TILE_TYPES = ("FP16", "FP32")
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


def against(work, peer, at_most=None):
    return Target(
        work, f"time / {peer}", lambda m: m[f"{work}: tilecodec"] / m[f"{work}: {peer}"], at_most
    )


def ahead_of(work, peer, at_least):
    return Target(
        work,
        f"speed-up over {peer}",
        lambda m: m[f"{work}: {peer}"] / m[f"{work}: tilecodec"],
        None,
        at_least,
    )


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
    work = f"render 1M {kind} cells"
    return Target(
        f"parse 1M {kind} cells",
        "time / render",
        lambda m: m[f"{work}: parse"] / m[f"{work}: tilecodec"],
        2,
    )


def compressed(codec):
    work = f"dense log, {codec}"

    def compute(m):
        return m[f"{work}: tilecodec"] / (m[f"{work}: decompression"] + m[f"{work}: plain"])

    return Target(work, "time / (decompression + plain)", compute, 1.2)


TARGETS = [
    *(against(f"{work}, 16M words", "copy", 1.15) for work in WORD_WORK),
    *(
        worst(
            f"all four, {size} words",
            [ahead_of(f"{work}, {size} words", "Numba", 1) for work in WORD_WORK],
        )
        for size in ("16M", "32K")
    ),
    *(ahead_of(f"render 1M {kind} cells", "ostringstream", 20) for kind in ("regular", "random")),
    *(parsing(kind) for kind in ("regular", "random")),
    against("dense log", "wc -l", 2),
    against("noisy log", "wc -l", 1.25),
    against("random log", "wc -l"),
    against("graphs log", "wc -l", 4),
    against("scheduler log", "wc -l", 1.5),
    *(ahead_of(f"{kind} log", "one thread", 1.7) for kind in ("dense", "noisy")),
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
    *(
        worst(
            f"pack and unpack {layout}",
            [against(work, "copy", limit) for work in tile_work(layout)],
        )
        for layout, limit in TILE_LAYOUTS.items()
    ),
    worst(
        "pack and unpack, all",
        [ahead_of(work, "NumPy", 1) for layout in TILE_LAYOUTS for work in tile_work(layout)],
    ),
    ahead_of("offsets, 16M coordinates", "NumPy", 5),
]

PEER_GROUPS = [
    "unpack_meta, 16M words",
    "unpack_meta, 32K words",
    "dense log, peers",
    "noisy log, peers",
]
