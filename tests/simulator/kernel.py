"""Two loops through a scratch tensor, for PyPTO 0.2's simulator."""

import sys

import pypto
import torch

OWN_OPTIONS = {"runtime_debug_mode": 0} if "--own-debug-mode" in sys.argv else None


@pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.SIM}, debug_options=OWN_OPTIONS)
def double_twice(
    x: pypto.Tensor([32, 64], pypto.DT_FP32), out: pypto.Tensor([32, 64], pypto.DT_FP32)
):
    pypto.set_vec_tile_shapes(16, 64)
    half = pypto.tensor([32, 64], pypto.DT_FP32, "half")
    for i in pypto.loop(2, name="first", idx_name="i"):
        pypto.assemble(pypto.view(x, [16, 64], [i * 16, 0]) * 2.0, [i * 16, 0], half)
    for j in pypto.loop(2, name="second", idx_name="j"):
        pypto.assemble(pypto.view(half, [16, 64], [j * 16, 0]) * 2.0, [j * 16, 0], out)


double_twice(torch.ones(32, 64), torch.zeros(32, 64))
print("launched")
