"""Holds `to_nz` and `from_nz` against the real torch, which is in the folder given."""

import sys
from importlib import import_module

import pytest

import tilecodec as tc

assert tc.to_nz([[1.0]]).shape == (1, 1, 16, 4) and "torch" not in sys.modules
sys.path.append(sys.argv[1])
torch = import_module("torch")

NAMES = {"bfloat16": "BF16", "float16": "FP16", "float32": "FP32", "int8": "INT8", "bool": "BOOL"}
NAMES |= {"float8_e4m3fn": "FP8E4M3", "float8_e5m2": "FP8E5M2"}
for name, in_pypto in NAMES.items():
    dtype = getattr(torch, name)
    values = torch.randint(-4, 5, (2, 3, 50, 20)).float().requires_grad_().to(dtype).mT
    stored, c0 = tc.to_nz(values), 32 // dtype.itemsize
    whole = torch.nn.functional.pad(values.float(), (0, -50 % c0, 0, 12))
    wanted = whole.reshape(2, 3, 2, 16, -1, c0).permute(0, 1, 4, 2, 3, 5)
    assert stored.dtype == dtype and torch.equal(stored.float(), wanted)
    back = tc.from_nz(stored, values.shape)
    assert back.dtype == dtype and torch.equal(back.float(), values.float())
    layout = tc.TileLayout("FRACTAL_NZ", dtype, 20, 50)
    assert layout.dtype.name == in_pypto and layout.unpack(stored).shape == (2, 3, 20, 50)
for tensor in (torch.ones(4, 4, device="meta"), torch.eye(4).to_sparse(), torch.eye(4) * 1j):
    with pytest.raises(tc.Error, match=r"^matrix: "):
        tc.to_nz(tensor)
print(len(NAMES), "dtypes")
