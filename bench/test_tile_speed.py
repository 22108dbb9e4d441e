import numpy as np
import pytest
from targets import ONE_THREAD, TILE_LAYOUTS, TILE_TYPES

import tilecodec as tc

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


def test_offsets(race):
    layout = tc.TileLayout("Nz", "FP16", 512, 512)
    r, c = np.random.default_rng(0).integers(0, 512, (2, 16 << 20))

    def arithmetic():
        return c // 16 * (512 * 16) + r // 16 * 256 + r % 16 * 16 + c % 16

    results = race(
        "offsets, 16M coordinates", lambda: layout.offsets(r, c), {"NumPy": arithmetic}, 5
    )
    assert np.array_equal(results["tilecodec"], results["NumPy"])
