"""CANN's format FRACTAL_NZ in one call, and arrays whose axes contradict a layout."""

import data_sets
import numpy as np
import pytest
from helpers import needs_shared
from hypothesis import given, strategies as st

import tilecodec as tc

CASES = data_sets.CASES / "tiles"


def nz_by_numpy(matrix, c0):
    *leading, rows, cols = matrix.shape
    whole = np.pad(matrix, [(0, 0)] * len(leading) + [(0, -rows % 16), (0, -cols % c0)])
    grid = whole.reshape(*leading, -(-rows // 16), 16, -(-cols // c0), c0)
    return np.moveaxis(grid, -2, -4)


def numbers(shape, dtype):
    return np.random.default_rng(0).integers(1, 120, shape).astype(dtype)


@given(
    st.sampled_from(["int8", "float16", ">i2", "float32", "int64"]),
    st.sampled_from([None, 2, 4, 8, 16, 32]),
    st.sampled_from([(), (1,), (2, 3), (0,)]),
    st.integers(0, 300),
    st.integers(0, 600),
)
def test_any_matrix_goes_there_and_back(kernel, dtype, c0, leading, rows, cols):
    matrix = numbers((*leading, rows, cols), dtype)
    stored, wanted = tc.to_nz(matrix, c0), nz_by_numpy(matrix, c0 or 32 // matrix.itemsize)
    assert stored.dtype == matrix.dtype and np.array_equal(stored, wanted)
    for shape in ((rows, cols), matrix.shape):
        assert np.array_equal(tc.from_nz(wanted, shape), matrix)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(2043, 4099), (2048, 4096), (2041, 4096)])
def test_a_matrix_that_is_large_enough_to_stream(kernel, shape, threads):
    matrix = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    stored = tc.to_nz(matrix, threads=threads)
    assert np.array_equal(stored, nz_by_numpy(matrix, 8))
    assert np.array_equal(tc.from_nz(stored, shape, threads=threads), matrix)


def test_types_of_ml_dtypes():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    for name, c0 in (("bfloat16", 16), ("float8_e5m2", 32), ("int4", 64)):
        matrix = np.ones((5, 70), getattr(ml_dtypes, name))
        stored = tc.to_nz(matrix)
        assert (stored.dtype, stored.shape[-1]) == (matrix.dtype, c0)
        assert tc.from_nz(stored, (5, 70)).tobytes() == matrix.tobytes()


MATRIX = numbers((32, 64), "int8")
MASKED = np.ma.masked_equal(MATRIX, MATRIX[0, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tc.to_nz(MATRIX[0]), "needs rows and columns"),
        (lambda: tc.to_nz(MATRIX, 12), "c0: it is 12"),
        (lambda: tc.to_nz(MATRIX, 16.0), "c0: it is 16.0"),
        (lambda: tc.to_nz([["a"]]), "its dtype is <U1"),
        (lambda: tc.to_nz([[1], [1, 2]]), "NumPy cannot read it"),
        (lambda: tc.to_nz(MASKED), "masked"),
        (lambda: tc.TileLayout("Nz", "INT8", 32, 64).pack(MASKED), "masked"),
        (lambda: tc.TileLayout("Nz", "INT8", 32, 64).unpack(MASKED.ravel()), "masked"),
        (lambda: tc.from_nz(MATRIX, (32, 64)), "For a flat dump"),
        (lambda: tc.from_nz(tc.to_nz(MATRIX.T), (32, 64)), "transposed: read it as 64 x 32"),
        (lambda: tc.from_nz(tc.to_nz(MATRIX), (16, 64)), "a matrix of up to 32 x 64"),
        (lambda: tc.from_nz(tc.to_nz(MATRIX), (2, 32, 64)), r"begins with \(2,\)"),
        (lambda: tc.from_nz(tc.to_nz(MATRIX), 32), "not a number of rows"),
        (lambda: tc.from_nz(np.zeros((1, 1, 16, 12)), (16, 12)), "its last axis is 12"),
        (lambda: tc.TileLayout("Zn", "INT8", 32, 64, c0=16), "only Nz has a C0"),
        (lambda: tc.TileLayout("FRACTAL_NZ_C0_8", "INT8", 32, 64, c0=16), "but the layout is"),
    ],
)
def test_what_is_refused(call, message):
    with pytest.raises(tc.Error, match=message):
        call()


@pytest.mark.parametrize("c0", [2, 4, 8, 16, 32])
def test_the_formats_that_name_their_c0(c0):
    matrices = numbers((2, 3, 20, 50), "float32")
    layout, stored = tc.TileLayout(f"FRACTAL_NZ_C0_{c0}", "FP32", 20, 50), nz_by_numpy(matrices, c0)
    assert layout.pack(matrices).tobytes() == stored.tobytes() and layout.box == (16, c0)
    assert np.array_equal(layout.unpack(stored), matrices)
    assert layout == tc.TileLayout("Nz", "torch.float32", 20, 50, padded=True, c0=c0)


@pytest.mark.parametrize(
    ("shape", "matrices"),
    [
        ((3, 2, 2, 16, 32), (3,)),
        ((3, 2, 32, 32), (3,)),
        ((3, 32, 64), (3,)),
        ((1, 3, 2048), (1, 3)),
        ((12, 16, 32), (3,)),
        ((192, 32), (3,)),
        ((6144,), (3,)),
    ],
)
def test_shapes_that_agree_with_the_layout(shape, matrices):
    wanted = numbers((3, 32, 64), "int8")
    found = tc.TileLayout("Nz", "INT8", 32, 64).unpack(tc.to_nz(wanted).reshape(shape))
    assert np.array_equal(found, wanted.reshape(*matrices, 32, 64))


@pytest.mark.parametrize(
    ("layout", "shape", "message"),
    [
        ("FRACTAL_NZ", (4, 2, 16, 16), "That is the layout FRACTAL_NZ_C0_16"),
        ("FRACTAL_NZ", (1, 4, 16, 32), "transposed"),
        ("FRACTAL_NZ", (4, 2, 16, 32), "a matrix of up to 32 x 128"),
        ("FRACTAL_NZ", (1, 64, 32), "flatten it"),
        ("FRACTAL_NZ", (128, 16), "flatten it"),
        ("Zn", (2, 2, 16, 32), r"in the shape \(1, 4, 16, 32\)"),
        ("ND", (64, 32), r"in the shape \(32, 64\)"),
    ],
)
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_shapes_that_contradict_it(layout, shape, message, dtype):
    with pytest.raises(tc.Error, match=message):
        tc.TileLayout(layout, "INT8", 32, 64).unpack(np.zeros(shape, dtype))


@needs_shared
@pytest.mark.parametrize(
    ("tile", "name", "wanted"),
    [
        ("FP32 32 32", "fp32-c0-16", "want-fp32-32x32"),
        ("INT8 32 64", "int8-c0-16", "want-int8-32x64"),
        ("INT8 32 64", "int8-transposed", None),
    ],
)
def test_the_cases(cli, tmp_path, tile, name, wanted):
    rest = *tile.split(), "--unpack", CASES / f"{name}.npy", "-o", tmp_path / "out.npy"
    status, _, err = cli("layout", "FRACTAL_NZ", *rest)
    assert status == 2 and ("FRACTAL_NZ_C0_16" if wanted else "transposed") in err
    if wanted:
        assert cli("layout", "FRACTAL_NZ_C0_16", *rest).status == 0
        assert np.array_equal(np.load(tmp_path / "out.npy"), np.load(CASES / f"{wanted}.npy"))
