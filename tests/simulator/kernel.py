"""Kernels for PyPTO 0.2's simulator: `kernel.py NAME`."""

import sys

import pypto
import torch

FP32, INT32 = pypto.DT_FP32, pypto.DT_INT32
jit = pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.SIM})


def double_twice(step=16):
    @jit
    def double_twice(x: pypto.Tensor([32, 64], FP32), out: pypto.Tensor([32, 64], FP32)):
        pypto.set_vec_tile_shapes(16, 64)
        half = pypto.tensor([32, 64], FP32, "half")
        for i in pypto.loop(2, name="first", idx_name="i"):
            pypto.assemble(pypto.view(x, [16, 64], [i * 16, 0]) * 2.0, [i * 16, 0], half)
        for j in pypto.loop(2, name="second", idx_name="j"):
            pypto.assemble(pypto.view(half, [16, 64], [j * 16, 0]) * 2.0, [j * step, 0], out)

    double_twice(torch.ones(32, 64), torch.zeros(32, 64))


def overlapping_rows():
    double_twice(step=8)


def gather_then_overwrite():
    @jit
    def gather(
        table: pypto.Tensor([64, 64], FP32),
        rows: pypto.Tensor([8], INT32),
        y: pypto.Tensor([8, 64], FP32),
        out: pypto.Tensor([8, 64], FP32),
    ):
        pypto.set_vec_tile_shapes(8, 64)
        for _ in pypto.loop(1, name="pick", idx_name="i"):
            pypto.assemble(pypto.index_select(table, 0, rows) + y, [0, 0], out)
        for _ in pypto.loop(1, name="store", idx_name="j"):
            pypto.assemble(y + 1.0, [0, 0], table)

    rows = torch.zeros(8, dtype=torch.int32)
    gather(torch.zeros(64, 64), rows, torch.zeros(8, 64), torch.zeros(8, 64))


def tile_too_large():
    @jit
    def add(x: pypto.Tensor([1024, 1024], FP32), out: pypto.Tensor([1024, 1024], FP32)):
        pypto.set_vec_tile_shapes(1024, 1024)
        out.move(x + 1.0)

    add(torch.zeros(1024, 1024), torch.zeros(1024, 1024))


def three_calls():
    double_twice()
    scaled(16)
    double_twice()


def scaled(rows):
    @jit
    def scale(x: pypto.Tensor([64, 64], FP32), out: pypto.Tensor([64, 64], FP32)):
        pypto.set_vec_tile_shapes(16, 64)
        for i in pypto.loop(2, name="rows", idx_name="i"):
            pypto.assemble(pypto.view(x, [16, 64], [i * rows, 0]) * 2.0, [i * rows, 0], out)

    scale(torch.ones(64, 64), torch.zeros(64, 64))


def one_name():
    scaled(16)
    scaled(8)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
