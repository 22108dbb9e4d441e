"""The benchmark's large inputs, with the results that they must give."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import data_sets
import numpy as np
import operand_model
import synthetic
from operand_model import Function, Op, Task, Tensor

import tilecodec as tc

CAPTURES = (
    {"dense": "9.1-large-device", "noisy": "9.2-long"}
    if data_sets.HAS_SHARED
    else {"dense": "9.2-stencil-device", "noisy": "9.2-stencil"}
)
RUNS = (
    {"graphs": "model-qwen-delta-rule-stock", "scheduler": "model-qwen-delta-rule"}
    if data_sets.HAS_SHARED
    else {"graphs": "mlp-hang-stock", "scheduler": "chain"}
)
KERNELS = (
    sorted(run.name for run in data_sets.RUNS.glob("model-*") if not run.name.endswith("-stock"))
    if data_sets.HAS_SHARED
    else ["chain", "refill"]
)
SOURCES = ", ".join((*CAPTURES.values(), *RUNS.values()))
SIZES = {"dense": 480e6, "noisy": 500e6, "random": 480e6}
SIZES |= dict.fromkeys(("graphs", "scheduler", "kernels"), 490e6)


def random_table(n_cells, rng, n_tags=4, n_funcs=128, n_ops=16):
    """Each cell has random access types, counts and ids, and one of `n_tags` tags."""
    desc = tc.TableDesc((16,), (n_cells,), (1, 2, 2))
    tags = rng.integers(1 << 22, (1 << 22) + n_tags, (n_cells, 1))
    shape = (n_cells, desc.cell_words)
    ops, funcs = rng.integers(0, n_ops, shape), rng.integers(0, n_funcs, shape)
    words = tc.pack_op_ids(op=ops, func=funcs, tag=tags)
    types = rng.integers(0, 3, (2, n_cells))
    counts = np.where(types == 0, 1, rng.integers(1, 3, types.shape))
    words[:, 0] = tc.pack_meta(*types, *counts, tag=tags[:, 0])
    return tc.Table(words, desc)


class Log(NamedTuple):
    path: object
    counts: dict
    lines: int


def _source(kind):
    """A real log, and the counts that it must give."""
    if kind in CAPTURES:
        return data_sets.log_of(CAPTURES[kind]), data_sets.expected(CAPTURES[kind])["counts"]
    extra = "operands" if kind == "graphs" else "executions"
    text, counts = b"", Counter()
    for name in KERNELS if kind == "kernels" else [RUNS[kind]]:
        truth = json.loads((data_sets.RUNS / name / "truth" / "expected.json").read_bytes())
        counts.update({**truth["counts"], extra: truth[extra]})
        text += data_sets.read(next((data_sets.RUNS / name).rglob("*.log.xz")))
    return text, counts


class Logs:
    """Each is written on first use."""

    def __init__(self, folder):
        self.folder, self._made = folder, {}

    def remove(self):
        shutil.rmtree(self.folder)

    def __getitem__(self, kind):
        if kind not in self._made:
            path = self.folder / f"{kind}.log"
            if kind == "random":
                self._made[kind] = self._random(path)
            elif kind == "one launch":
                counts = self["dense"].counts
                in_tables = {key: counts[key] for key in ("snapshots", "cells")}
                self._made[kind] = Log(one_launch(path, SIZES["dense"]), in_tables, 0)
            else:
                self._made[kind] = self.repeated(kind, path, SIZES[kind])
        return self._made[kind]

    @staticmethod
    def repeated(kind, path, size):
        text, counts = _source(kind)
        copies = max(round(size / len(text)), 1)
        with path.open("wb") as file:
            for _ in range(copies):
                file.write(text)
        return Log(
            path, {key: count * copies for key, count in counts.items()}, text.count(b"\n") * copies
        )

    @staticmethod
    def _random(path):
        """Snapshots in which no meta word and no id repeats, except by chance."""
        rng, counts, lines = np.random.default_rng(0), {"snapshots": 0, "cells": 0, "ops": 0}, 1
        with path.open("w") as file:
            file.write(synthetic.device_records("start control flow."))
            while file.tell() < SIZES["random"]:
                table = random_table(1024, rng, 2**31, 1024, 65536)
                message = (
                    "[UpdateSlots]  slot 0, cellMatchTagId=0, ret=0x0, "
                    f"CellMatchPartial={table.render()}."
                )
                records = synthetic.device_records(message, long=True)
                file.write(records)
                lines += records.count("\n")
                counts["snapshots"] += 1
                counts["cells"] += len(table)
                counts["ops"] += message.count("!")
        return Log(path, counts, lines)


def one_launch(path, size):
    """The dense log's tasks, repeated under new numbers within one launch."""
    text = data_sets.log_of(CAPTURES["dense"])
    n_tasks = 1 + max(map(int, re.findall(rb"DUid\{(\d+)", text)))
    copies = max(round(size / len(text)), 1)
    with path.open("wb") as file:
        for copy in range(copies):
            part = re.sub(
                rb"(?<=[DRL]Uid\{)\d+|(?<=taskId=)\d+(?=, devTask=)|(?<=seqNo=)\d+",
                lambda task, first=copy * n_tasks: b"%d" % (first + int(task[0])),
                text,
            )
            part = part.replace(b"start control flow", b"-") if copy else part
            file.write(part.replace(b"end control flow", b"-") if copy < copies - 1 else part)
    return path


def stencil(n_functions, n_ops=59):
    """One task on two buffers: an operation reads three cells of one, and writes one of the other.

    The last function skips its look-up, so exactly one cell has unordered pairs.
    """
    run = synthetic.Run(device=True)
    run.launch({0: n_ops, 1: n_ops})
    for func in range(n_functions - 1):
        run.function(n_ops, key=func % 2)
        reads = [
            (op, cell) for op in range(n_ops) for cell in range(max(op - 1, 0), min(op + 2, n_ops))
        ]
        for op, cell in reads:
            run.look_up(func % 2, cell, synthetic.RD, op)
        for op in range(n_ops):
            run.look_up(1 - func % 2, op, synthetic.NW, op)
        for op, cell in reads:
            run.fill(func % 2, cell, synthetic.RD, op)
        run.snapshot(func % 2, incast=True)
        for op in range(n_ops):
            run.fill(1 - func % 2, op, synthetic.NW, op)
        run.snapshot(1 - func % 2)
    run.function(1, key=2)
    run.fill(0, 0, synthetic.NW)
    run.snapshot(0)
    run.submit(find_pairs=False)
    run.end()
    return run


def stencil_with_operands(folder, n_functions, n_ops=300):
    """As `stencil`, in rows of two tensors. Only the last function's write overlaps anything."""
    tensors = [Tensor(number << 30, (16 * n_ops, 64)) for number in (1, 2)]
    functions = []
    for func in range(n_functions - 1):
        ops = []
        for op in range(n_ops):
            first, end = max(op - 1, 0), min(op + 2, n_ops)
            read = tensors[func % 2][16 * first : 16 * end]
            write = tensors[1 - func % 2][16 * op : 16 * op + 16]
            after = tuple((func - 1, other) for other in range(first, end) if func)
            ops.append(Op((read,), (write,), after))
        functions.append(Function(ops))
    functions.append(Function([Op(writes=(tensors[0][:16],))]))
    operand_model.save(folder, [Task(functions)])
    (folder / "output" / "program.json").unlink()
    return folder


def many_overlaps(folder, n_tasks, n_ops=500):
    """In each task, two functions write the same rows with no order between them."""
    tensor = Tensor(1 << 30, (n_ops, 64))
    writer = Function([Op(writes=(tensor[row : row + 1],)) for row in range(n_ops)])
    return operand_model.save(folder, [Task([writer, writer])] * n_tasks)


def large_program_json(folder, size):
    """A race, whose lines come after many functions that the run does not use."""
    shared, output = Tensor(4096, (16, 64))[:], Tensor(8192, (16, 64))[:]
    functions = [Function([Op((shared,), (output,), line=5)]), Function([Op((), (shared,))])]
    path = operand_model.save(folder, [Task(functions)]) / "output" / "program.json"
    used = json.loads(path.read_text())["functions"]
    [real] = (data_sets.RUNS / "refill").rglob("program.json*")
    filler = json.loads(data_sets.read(real))["functions"]
    filler = json.dumps(filler)[1:-1].replace('"rawname": "', '"rawname": "other_')
    with path.open("w") as file:
        file.write('{"functions": [')
        while file.tell() < size:
            file.write(f"{filler},")
        file.write(json.dumps(used)[1:] + "}")
    return folder


def ranks(folder, count):
    """One run, as each of so many processes would leave it."""
    run = data_sets.RUNS / ("attend-store" if data_sets.HAS_SHARED else "refill") / "run"
    pid = next(run.glob("output/output_*")).name.split("_")[4]
    for rank in range(count):
        for file in filter(Path.is_file, run.rglob("*")):
            name = str(file.relative_to(run)).replace("device-0", f"device-{rank}")
            copy = folder / re.sub(rf"(?<=[-_]){pid}(?![0-9])", str(100_000 + rank), name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    return folder


def small_streams(folder, count, size):
    """Logs of about `size` together, each the start of a real one; and one log with their text."""
    text = data_sets.log_of(CAPTURES["noisy"])
    start = text.rindex(b"\n", 0, text.index(b"start control flow")) + 1
    text = text[start : text.rindex(b"\n", 0, start + int(size / count)) + 1]
    (folder / "one.log").write_bytes(text * count)
    (folder / "many").mkdir()
    for pid in range(1, count + 1):
        (folder / "many" / f"pypto-simulation-{pid}_20261225120000000.log").write_bytes(text)
    return folder / "many", folder / "one.log"
