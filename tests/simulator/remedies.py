"""Kernels for PyPTO 0.2's simulator that have a bug, and the same with its remedy:
`remedies.py NAME bug|fixed`."""

import sys

import pypto
import torch

FP32, ROWS = pypto.DT_FP32, pypto.DYNAMIC
FIXED = sys.argv[2] == "fixed"
jit = pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.SIM})


def rows_of(tensor, index):
    return pypto.view(tensor, [16, 64], [index * 16, 0])


def short_loop():
    extra = 15 * FIXED

    @jit
    def short_loop(x: pypto.Tensor([ROWS, 64], FP32), out: pypto.Tensor([ROWS, 64], FP32)):
        pypto.set_vec_tile_shapes(16, 64)
        n = x.shape[0]
        for i in pypto.loop((n + extra) // 16):
            rows = pypto.view(x, [16, 64], [i * 16, 0], valid_shape=[(n - i * 16).min(16), 64])
            pypto.assemble(rows + 1.0, [i * 16, 0], out)

    short_loop(torch.zeros(53, 64), torch.zeros(53, 64))


def valid_shape():
    read = 43 if FIXED else 48

    @jit
    def valid_shape(x: pypto.Tensor([ROWS, 64], FP32), out: pypto.Tensor([1, 64], FP32)):
        pypto.set_vec_tile_shapes(16, 64)
        n = x.shape[0]
        t = pypto.tensor([48, 64], FP32)
        for i in pypto.loop(3):
            rows = pypto.view(x, [16, 64], [i * 16, 0], valid_shape=[(n - i * 16).min(16), 64])
            pypto.assemble(pypto.exp(rows), [i * 16, 0], t)
        for _ in pypto.loop(1):
            written = pypto.view(t, [48, 64], [0, 0], valid_shape=[read, 64])
            pypto.assemble(pypto.sum(written, 0, True), [0, 0], out)

    valid_shape(torch.zeros(43, 64), torch.zeros(1, 64))


def gap():
    def prepare(tensor):
        if FIXED:
            pypto.assemble(pypto.full([64, 64], 0.0, FP32), [0, 0], tensor)

    @jit
    def gap(x: pypto.Tensor([64, 64], FP32), out: pypto.Tensor([64, 64], FP32)):
        pypto.set_vec_tile_shapes(16, 64)
        t = pypto.tensor([64, 64], FP32)
        prepare(t)
        for i in pypto.loop(2, submit_before_loop=True):
            pypto.assemble(rows_of(x, i) + 1.0, [i * 48, 0], t)
        for j in pypto.loop(4, submit_before_loop=True):
            pypto.assemble(rows_of(t, j) + 1.0, [j * 16, 0], out)

    gap(torch.zeros(64, 64), torch.zeros(64, 64))


def overlapping_writes():
    @jit
    def overlapping_writes(x: pypto.Tensor([64, 64], FP32), out: pypto.Tensor([40, 64], FP32)):
        pypto.set_vec_tile_shapes(16, 64)
        for i in pypto.loop(4):
            for _ in pypto.loop(1, submit_before_loop=FIXED):
                pypto.assemble(rows_of(x, i) + 1.0, [i * 8, 0], out)

    overlapping_writes(torch.zeros(64, 64), torch.zeros(40, 64))


def one_box():
    step = 16 * FIXED

    @jit
    def one_box(x: pypto.Tensor([64, 64], FP32), out: pypto.Tensor([64, 64], FP32)):
        pypto.set_vec_tile_shapes(16, 64)
        for k in pypto.loop(4):
            pypto.assemble(rows_of(x, k) + 1.0, [k * step, 0], out)

    one_box(torch.zeros(64, 64), torch.zeros(64, 64))


def refill():
    @jit
    def refill(x: pypto.Tensor([64, 64], FP32), out: pypto.Tensor([64, 64], FP32)):
        pypto.set_vec_tile_shapes(16, 64)
        t = pypto.tensor([32, 64], FP32)
        for s in pypto.loop(2):
            for i in pypto.loop(2, submit_before_loop=FIXED):
                pypto.assemble(rows_of(x, s * 2 + i) + 1.0, [i * 16, 0], t)
            for j in pypto.loop(2):
                pypto.assemble(rows_of(t, j) * 2.0, [s * 32 + j * 16, 0], out)

    refill(torch.zeros(64, 64), torch.zeros(64, 64))


def stale():
    """The last step's tensor is new, though it has the address of an old one."""
    shrinks = 0 if FIXED else 1

    @jit
    def stale(x: pypto.Tensor([32, 64], FP32), out: pypto.Tensor([192, 64], FP32)):
        pypto.set_vec_tile_shapes(16, 64)
        for s in pypto.loop(6):
            t = pypto.tensor([32, 64], FP32)
            for i in pypto.loop(2 - s // 5 * shrinks, submit_before_loop=True):
                pypto.assemble(rows_of(x, i) + 1.0, [i * 16, 0], t)
            for j in pypto.loop(2):
                pypto.assemble(rows_of(t, j) * 2.0, [(s * 2 + j) * 16, 0], out)

    stale(torch.zeros(32, 64), torch.zeros(192, 64))


def running_sum():
    """The fixed form is also the remedy for partial sums on one box, in a release without
    atomic_add."""

    def first_value():
        return pypto.full([16, 64], 0.0, FP32) if FIXED else pypto.tensor([16, 64], FP32)

    @jit
    def running_sum(x: pypto.Tensor([64, 64], FP32), out: pypto.Tensor([16, 64], FP32)):
        pypto.set_vec_tile_shapes(16, 64)
        total = first_value()
        for k in pypto.loop(4):
            total[:] = total + rows_of(x, k)
        pypto.assemble(total * 1.0, [0, 0], out)

    running_sum(torch.zeros(64, 64), torch.zeros(16, 64))


def ragged_refill():
    """The last step fills only the start of `t`, and reads the rest of the step before."""

    @jit
    def ragged_refill(x: pypto.Tensor([ROWS, 64], FP32), out: pypto.Tensor([48, 64], FP32)):
        pypto.set_vec_tile_shapes(8, 64)
        n = x.shape[0]
        t = pypto.tensor([16, 64], FP32)
        for s in pypto.loop((n + 15) // 16):
            for _ in pypto.loop(1, submit_before_loop=FIXED):
                rows = pypto.view(x, [16, 64], [s * 16, 0], valid_shape=[(n - s * 16).min(16), 64])
                pypto.assemble(rows + 1.0, [0, 0], t)
            for _ in pypto.loop(1):
                pypto.assemble(rows_of(t, 0) * 2.0, [s * 16, 0], out)

    ragged_refill(torch.zeros(37, 64), torch.zeros(48, 64))


globals()[sys.argv[1]]()
