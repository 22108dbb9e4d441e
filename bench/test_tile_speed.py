from functools import partial
from importlib import import_module

import numpy as np
import pytest
from targets import HAS_TORCH, NZ_SHAPES, ONE_THREAD, PERMUTING, TILE_LAYOUTS, TILE_TYPES

import tilecodec as tc

torch = import_module("torch") if HAS_TORCH else None
BYTES, SIDE = 64 << 20, 128
# The order of (tile, box row, row in box, box column, column in box) in storage.
AXES = {
    "Zz": (0, 1, 3, 2, 4),
    "Nz": (0, 3, 1, 2, 4),
    "Zn": (0, 1, 3, 4, 2),
    "Nn": (0, 3, 1, 4, 2),
    "DN": (0, 3, 4, 1, 2),
}


@pytest.mark.parametrize("way", ["pack", "unpack"])
@pytest.mark.parametrize("dtype", TILE_TYPES)
@pytest.mark.parametrize("name", TILE_LAYOUTS)
def test_copy(race, name, dtype, way):
    layout = tc.TileLayout(name, dtype, SIDE, SIDE)
    height, width = layout.box
    raw = np.random.default_rng(0).integers(0, 2**64, BYTES // 8, np.uint64)
    matrices = raw.view(layout.dtype.numpy_dtype()).reshape(-1, SIDE, SIDE)

    def in_storage_order(array):
        return array.reshape(-1, SIDE // height, height, SIDE // width, width).transpose(AXES[name])

    storage = np.ascontiguousarray(in_storage_order(matrices))
    source, wanted = (matrices, storage.reshape(-1, layout.size))[:: 1 if way == "pack" else -1]
    own, alone, copied, by_numpy = (np.zeros_like(wanted) for _ in range(4))
    ends = (
        (by_numpy.reshape(storage.shape), in_storage_order(matrices))
        if way == "pack"
        else (in_storage_order(by_numpy), storage)
    )
    convert = getattr(layout, way)
    peers = {
        "copy": lambda: np.copyto(copied, wanted),
        "NumPy": lambda: np.copyto(*ends),
        ONE_THREAD: lambda: convert(source, out=alone, threads=1),
    }
    race(f"{way} {name} {dtype}", lambda: convert(source, out=own), peers)
    assert own.tobytes() == alone.tobytes() == copied.tobytes() == by_numpy.tobytes()


def nz_by_permuting(matrix, c0):
    """With torch if it is installed, on all its threads, and otherwise with NumPy."""
    rows, cols = matrix.shape
    padding = -rows % 16, -cols % c0
    grid = (rows + padding[0]) // 16, 16, (cols + padding[1]) // c0, c0
    if not torch:
        whole = np.pad(matrix, [(0, size) for size in padding]) if any(padding) else matrix
        return np.ascontiguousarray(whole.reshape(grid).transpose(2, 0, 1, 3))
    whole = torch.from_numpy(matrix)
    whole = (
        torch.nn.functional.pad(whole, (0, padding[1], 0, padding[0])) if any(padding) else whole
    )
    return whole.reshape(grid).permute(2, 0, 1, 3).contiguous().numpy()


def matrix_by_permuting(stored, shape):
    given = torch.from_numpy(stored) if torch else stored
    in_order = given.permute(1, 2, 0, 3) if torch else given.transpose(1, 2, 0, 3)
    matrix = in_order.reshape(stored.shape[1] * 16, -1)[: shape[0], : shape[1]]
    return matrix.contiguous().numpy() if torch else np.ascontiguousarray(matrix)


@pytest.mark.parametrize("way", ["to_nz", "from_nz"])
@pytest.mark.parametrize("name", NZ_SHAPES)
def test_nz(race, name, way):
    """Each contender allocates its result."""
    matrix = np.random.default_rng(0).integers(0, 2**15, NZ_SHAPES[name], np.int16)
    stored = nz_by_permuting(matrix, 16)
    source, wanted = (matrix, stored) if way == "to_nz" else (stored, matrix)
    argument, by_permuting = (
        (16, nz_by_permuting) if way == "to_nz" else (matrix.shape, matrix_by_permuting)
    )
    convert = partial(getattr(tc, way), source, argument)
    peers = {
        "copy": wanted.copy,
        PERMUTING: partial(by_permuting, source, argument),
        ONE_THREAD: partial(convert, threads=1),
    }
    for result in race(f"{way}, {name}", convert, peers).values():
        assert np.array_equal(result, wanted)


def test_offsets(race):
    layout = tc.TileLayout("Nz", "FP16", 512, 512)
    r, c = np.random.default_rng(0).integers(0, 512, (2, 16 << 20))

    def arithmetic():
        return c // 16 * (512 * 16) + r // 16 * 256 + r % 16 * 16 + c % 16

    results = race(
        "offsets, 16M coordinates", lambda: layout.offsets(r, c), {"NumPy": arithmetic}, 5
    )
    assert np.array_equal(results["tilecodec"], results["NumPy"])
