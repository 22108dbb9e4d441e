"""The forms that tile dumps have: padded, packed, .npy, with a header, void and torch."""

import io
import sys
from types import SimpleNamespace

import data_sets
import numpy as np
import pytest
from helpers import needs_shared
from hypothesis import given, strategies as st

import tilecodec as tc

CASES = data_sets.CASES / "tiles"
BF16 = tc.TileLayout("Nz", "BF16", 16, 16)
INT4 = tc.TileLayout("Nz", "INT4", 16, 128, packed=True)
BITS = np.arange(256, dtype=np.uint16).reshape(16, 16)


def in_boxes(matrix, layout, height, width):
    """The storage of a batch, by NumPy alone."""
    rows, cols = matrix.shape[1:]
    whole = np.pad(matrix, ((0, 0), (0, -rows % height), (0, -cols % width)))
    boxes = whole.reshape(len(whole), -1, height, whole.shape[2] // width, width)
    outer = (3, 1) if layout[0] == "N" else (1, 3)
    inner = (4, 2) if layout[1] == "n" else (2, 4)
    return boxes.transpose(0, *outer, *inner).reshape(len(whole), -1)


@given(
    st.sampled_from(["Nz", "Zz", "Zn", "Nn"]),
    st.sampled_from([("INT8", 32), ("FP16", 16), ("FP32", 8), ("INT4", 64)]),
    st.integers(1, 70),
    st.integers(1, 140),
)
def test_any_matrix_is_padded_to_whole_boxes(kernel, name, kind, rows, cols):
    dtype, line = kind
    layout = tc.TileLayout(name, dtype, rows, cols, padded=True, packed=dtype == "INT4")
    own = np.int8 if layout.packed else layout.dtype.numpy_dtype()
    matrix = np.random.default_rng(0).integers(-8, 8, (2, rows, cols)).astype(own)
    wanted = in_boxes(matrix, name, *((16, line) if name[1] == "z" else (line, 16)))
    offsets = layout.offsets(*np.indices((rows, cols)))
    assert np.array_equal(wanted[:, offsets], matrix)
    assert np.array_equal(layout.coords(offsets), np.indices((rows, cols)))
    if layout.packed:
        wanted = wanted[:, ::2] & 15 | wanted[:, 1::2] << 4
    assert layout.pack(matrix).tobytes() == wanted.tobytes()
    assert wanted[0].nbytes == layout.nbytes
    found = layout.unpack(wanted.tobytes())
    assert found.dtype == own and np.array_equal(found, matrix)


def test_the_padding_holds_no_element():
    layout = tc.TileLayout("Nz", "FP16", 5, 20, padded=True)
    assert layout.stored_shape == (16, 32) and layout.device_offsets(4, 19) == 323
    for call in (lambda: layout.offsets(5, 0), lambda: layout.offsets(0, 20)):
        with pytest.raises(tc.Error, match="is outside 0 to"):
            call()
    for offset in (80, 260):
        with pytest.raises(tc.Error, match=f"no element of the 5 x 20 tile is at {offset}"):
            layout.coords(offset)
    assert tc.TileLayout.broken_rules("ND", "FP16", 4, 32, padded=True, packed=True).keys() == {
        "padded",
        "packed",
    }


def test_packed_values_and_codes():
    values = np.resize(np.arange(-8, 8), INT4.shape)
    storage = INT4.pack(values)
    assert np.array_equal(INT4.pack((values & 15).astype(np.uint8)), storage)
    assert np.array_equal(INT4.unpack(storage.view(np.int32)), values)
    assert np.array_equal(INT4.unpack(storage, out=np.empty(INT4.shape, np.uint8)), values & 15)
    with pytest.raises(tc.Error, match=r"8 at index \(0, 15\) is outside -8 to 7"):
        INT4.pack(values + 1)
    pytest.importorskip("ml_dtypes")
    typed = INT4.unpack(storage, ml_dtypes=True)
    assert np.array_equal(typed.astype(int), values) and np.array_equal(INT4.pack(typed), storage)


def saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("tile", "size", "option", "shapes"),
    [
        (("Nz", "FP16", 4, 32), 1024, "padded", [(4, 32), (4, 4, 32)]),
        (("Nz", "INT4", 16, 64), 1024, "packed", [(2, 16, 64), (16, 64)]),
        (("ND", "INT4", 2, 64), 128, "packed", [(2, 2, 64), (2, 64)]),
        (("Zn", "FP4_E1M2", 64, 32), 1024, "packed", [(64, 32), (64, 32)]),
    ],
)
def test_a_dump_with_two_readings_needs_a_choice(tile, size, option, shapes):
    with pytest.raises(tc.Error, match=f"`{option}=True`.*`{option}=False`"):
        tc.TileLayout(*tile).unpack(bytes(size))
    chosen = (tc.TileLayout(*tile, **{option: flag}) for flag in (True, False))
    assert [layout.unpack(bytes(size)).shape for layout in chosen] == shapes


def test_a_dump_with_one_reading_needs_none():
    ragged, matrix = tc.TileLayout("Nz", "FP16", 4, 32), np.ones((4, 4, 32), np.float16)
    assert ragged.unpack(bytes(256)).shape == (4, 32)
    assert np.array_equal(ragged.unpack(ragged.pack(matrix)), matrix)
    assert tc.TileLayout("ND", "FP4_E2M1", 2, 64).unpack(bytes(64)).shape == (2, 64)


def test_packing_needs_a_choice_where_the_size_would_not_show_it():
    with pytest.raises(tc.Error, match="two forms of one size"):
        tc.TileLayout("Nz", "FP4_E2M1", 32, 128).pack(np.zeros((32, 128), np.uint8))


def test_a_npy_file_is_not_taken_for_tiles():
    with pytest.raises(tc.Error, match=r"np\.load"):
        tc.TileLayout("ND", "FP16", 4, 16).unpack(saved(np.zeros(64, np.float16)))


@pytest.mark.parametrize(
    ("name", "dtype", "tile_type", "box"),
    [
        ("Nz", "FP32", "Acc", (16, 16)),
        ("Nz", "FP32", "Vec", (16, 8)),
        ("Zz", "FP8E8M0", "Vec", (16, 2)),
        ("Nn", "UINT8", "ScaleRight", (2, 16)),
    ],
)
def test_the_fractal_follows_from_the_dtype_and_the_tile_type(name, dtype, tile_type, box):
    layout = tc.TileLayout(name, dtype, 32, 32, tile_type=tile_type)
    matrix = (
        np.random.default_rng(0).integers(0, 99, (1, 32, 32)).astype(layout.dtype.numpy_dtype())
    )
    assert np.array_equal(layout.unpack(in_boxes(matrix, name, *box).tobytes()), matrix[0])
    assert tc.TileLayout(name, dtype, 32, 32, 512, tile_type).fractal == 512


def test_fractal_nz_is_the_devices_form():
    wanted = tc.TileLayout("Nz", "FP16", 5, 20, padded=True)
    for dtype in (np.float16, np.dtype("f2"), "float16"):
        assert tc.TileLayout("FRACTAL_NZ", dtype, 5, 20) == wanted
    assert tc.TileLayout("FRACTAL_NZ", "INT4", 5, 20).stored_shape == (16, 64)
    for dtype in (np.dtype(">f2"), np.complex64):
        with pytest.raises(tc.Error, match="is not a DataType"):
            tc.TileLayout("Nz", dtype, 16, 16)


def test_a_size_that_does_not_fit_names_the_likely_form():
    with pytest.raises(tc.Error, match=r"buffer\[64:\]"):
        BF16.unpack(bytes(64 + 512))
    with pytest.raises(tc.Error, match="packed=True"):
        tc.TileLayout("Nz", "INT4", 16, 64).unpack(bytes(512))
    with pytest.raises(tc.Error, match="padded=True"):
        tc.TileLayout("Nz", "FP16", 5, 16).unpack(bytes(512))


def test_void_arrays_are_bits_of_types_that_numpy_lacks():
    assert np.array_equal(BF16.unpack(BF16.pack(BITS.view("V2")).view("V2")), BITS)
    with pytest.raises(tc.Error, match="V2"):
        tc.TileLayout("Nz", "FP16", 16, 16).pack(BITS.view("V2"))


class Tensor:
    """Refuses what torch refuses."""

    def __init__(self, dtype, needs_gradients=False):
        self.dtype, self.needs_gradients = dtype, needs_gradients

    def detach(self):
        return Tensor(self.dtype)

    def view(self, dtype):
        return Tensor(dtype, self.needs_gradients)

    def __array__(self, dtype=None, copy=None):
        if self.needs_gradients or self.dtype == "torch.bfloat16":
            raise TypeError("unsupported")
        return BITS.view(self.dtype.removeprefix("torch."))


def test_torch_tensors(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, int16="torch.int16"))
    half = tc.TileLayout("Nz", "FP16", 16, 16)
    for layout, dtype in ((BF16, "torch.bfloat16"), (half, "torch.float16")):
        assert layout.pack(Tensor(dtype, True)).tobytes() == BF16.pack(BITS).tobytes()
    with pytest.raises(tc.Error, match="CPU tensor of FP16"):
        half.pack(Tensor("torch.bfloat16"))


@pytest.fixture
def convert(cli, tmp_path):
    def run(arguments, file):
        outcome = cli("layout", *arguments.split(), file, "-o", tmp_path / "out", "--force")
        assert outcome.status == 0, outcome.err
        return (tmp_path / "out").read_bytes(), outcome.err

    return run


def test_a_header_is_skipped(convert, cli, tmp_path):
    (tmp_path / "dump").write_bytes(b"h" * 40 + BF16.pack(BITS).tobytes())
    assert convert("Nz BF16 16 16 --skip 40 --unpack", tmp_path / "dump")[0] == saved(BITS)
    assert cli("layout", "Nz", "BF16", 16, 16, "--skip", 4).status == 2


def test_saved_fp8(convert, tmp_path):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    bits = np.resize(np.arange(256, dtype=np.uint8), (16, 32))
    for name, dtype in (("FP8E5M2", ml_dtypes.float8_e5m2), ("FP8E4M3", ml_dtypes.float8_e4m3fn)):
        np.save(tmp_path / "m.npy", bits.view(dtype))
        assert convert(f"Nz {name} 16 32 --pack", tmp_path / "m.npy")[0] == bits.tobytes()


@needs_shared
def test_the_cases(convert):
    padded, wanted = CASES / "padded-4x32.bin", CASES / "want-4x32.npy"
    assert convert("Nz FP16 4 32 --padded --unpack", padded)[0] == wanted.read_bytes()
    assert convert("Nz FP16 4 32 --padded --pack", wanted)[0] == padded.read_bytes()
    assert convert("FRACTAL_NZ float16 4 32 --unpack", padded)[0] == wanted.read_bytes()
    data, _ = convert("ND FP16 4 16 --unpack", CASES / "storage-4x16.npy")
    assert data == saved(np.arange(64, dtype=np.float16).reshape(4, 16))
    for arguments, name in (
        ("Nz FP4_E2M1 32 128 --packed --unpack", "fp4-32x128"),
        ("Zz FP8E8M0 32 32 --unpack", "scales-32x32"),
    ):
        data, _ = convert(arguments, CASES / f"{name}.bin")
        assert np.array_equal(np.load(io.BytesIO(data)), np.load(CASES / f"want-{name}.npy"))
    nibbles = CASES / "int4-two-16x128.bin"
    assert "[2, 16, 128]" in convert("Nz INT4 16 128 --packed --unpack", nibbles)[1]
    assert "[16, 128]" in convert("Nz INT4 16 128 --no-packed --unpack", nibbles)[1]
    assert len(convert("Nz BF16 16 16 --pack", CASES / "bf16-16x16.npy")[0]) == 512
