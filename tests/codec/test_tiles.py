import pickle

import data_sets
import numpy as np
import pytest
from hypothesis import assume, given, strategies as st

import tilecodec as tc

VECTORS = data_sets.vectors("tile_offsets")
NZ = tc.TileLayout("Nz", "FP16", 32, 48)


def arguments(case):
    return [case[key] for key in ("layout", "dtype", "rows", "cols", "fractal", "tile_type")]


def test_names_and_capacities():
    assert {kind.name: kind.value for kind in tc.TileType} == VECTORS["tile_types"]
    for case in VECTORS["layout_names"]:
        assert tc.layout_name(case["b_layout"], case["s_layout"]) == case["name"]
        assert case["name"] == "Unknown" or tc.parse_layout_name(case["name"]) == (
            case["b_layout"],
            case["s_layout"],
        )
    for architecture, sizes in VECTORS["capacities"].items():
        assert {name: tc.TileType[name].capacity(architecture) for name in sizes} == sizes


def test_address_spaces_and_fit():
    assert [kind.address_space() for kind in tc.TileType] == [
        "ubuf",
        "cbuf",
        "ca",
        "cb",
        "cc",
        None,
        "fbuf",
        "ca",
        "cb",
        None,
    ]
    assert tc.TileType.Bias.handle(c220_cube=True, automatic=True) == ("element", "biasbuf")
    assert tc.TileType.Bias.handle(automatic=True) == ("uint64", None)
    last = 192 * 1024 - NZ.nbytes
    assert [NZ.fits(2201, address) for address in (last, last + 32, 16)] == [True, False, False]
    assert not tc.TileLayout("Nz", "FP4_E2M1", 512, 512).fits("A2A3")


def test_offset_vectors(kernel):
    for case in VECTORS["grids"] + VECTORS["samples"]:
        layout = tc.TileLayout(*arguments(case))
        assert (list(layout.box), layout.nbytes, layout.dtype.bytes) == (
            case["inner"],
            case["size_bytes"],
            case["elem_bytes"],
        )
        for r, c, offset in case.get("points", ()):
            assert layout.offsets(r, c) == offset and layout.coords(offset) == (r, c)
        if "offsets" not in case:
            continue
        r, c = np.ogrid[: layout.rows, : layout.cols]
        assert (
            layout.offsets(r, c).reshape(-1).tolist() == case["offsets"]
            and layout.is_permutation == case["dense"]
        )
        if case["device"] == "undefined":
            with pytest.raises(tc.Error, match="Nn"):
                layout.device_offsets(r, c)
        else:
            assert layout.device_offsets(r, c).reshape(-1).tolist() == case.get(
                "device_offsets", case["offsets"]
            )


def test_validity_vectors():
    for case in VECTORS["validity"]:
        assert list(tc.TileLayout.broken_rules(*arguments(case))) == case["broken"]
        if case["broken"]:
            with pytest.raises(tc.Error, match=".*".join(f"'{rule}'" for rule in case["broken"])):
                tc.TileLayout(*arguments(case))


def test_fp4_vectors(kernel):
    for case in VECTORS["fp4_packing"]:
        layout = tc.TileLayout(*arguments(case), padded=False, packed=False)
        matrix = np.array([int(digit, 16) for digit in case["values"]], np.uint8).reshape(
            layout.shape
        )
        assert layout.pack(matrix).tobytes().hex() == case["bytes"]
        assert np.array_equal(layout.unpack(bytes.fromhex(case["bytes"])), matrix)
    matrix[1, 2] = 16
    with pytest.raises(tc.Error, match=r"16 at index \(1, 2\)"):
        layout.pack(matrix)


@st.composite
def tiles(draw):
    name, dtype = (
        draw(st.sampled_from(["ND", "DN", "Zz", "Nz", "Zn", "Nn"])),
        draw(st.sampled_from(tc.DataType)),
    )
    rows = draw(st.integers(1, 40) | st.integers(1, 9).map((32).__mul__))
    values = (
        name,
        dtype,
        rows,
        draw(st.sampled_from([2, 16, 32])) * draw(st.integers(1, 20)),
        draw(st.sampled_from([32, 512, 1024])),
    )
    assume(not tc.TileLayout.broken_rules(*values))
    return tc.TileLayout(*values, padded=False, packed=False)


@given(tiles())
def test_coords_inverts_offsets(layout):
    grid = np.indices(layout.shape)
    offsets = layout.offsets(*grid)
    assert layout.is_permutation == np.array_equal(np.sort(offsets, None), np.arange(layout.size))
    if layout.layout == "Nn" and layout.is_ragged and layout.cols > layout.box[1]:
        with pytest.raises(tc.Error, match="ragged"):
            layout.coords(offsets)
        return
    assert np.array_equal(layout.coords(offsets), grid)
    for gap in np.setdiff1d(np.arange(-1, offsets.max() + 2), offsets)[[0, 1, -1]].tolist():
        with pytest.raises(tc.Error, match="offset"):
            layout.coords(gap)


def check_pack(layout, batch):
    dtype, nibbles = layout.dtype.numpy_dtype(), layout.nbytes < layout.size
    raw = np.random.default_rng(0).integers(
        0,
        16 if layout.dtype.bits == 4 else 2 ** (8 * dtype.itemsize),
        (*batch, *layout.shape),
        f"u{dtype.itemsize}",
    )
    wanted = np.empty((*batch, layout.size), raw.dtype)
    wanted[..., layout.offsets(*np.indices(layout.shape))] = raw
    storage = layout.pack(raw.view(dtype))
    assert (
        storage.tobytes()
        == (wanted[..., ::2] | wanted[..., 1::2] << 4 if nibbles else wanted).tobytes()
    )
    matrix = layout.unpack(storage)
    assert (matrix.shape, matrix.dtype, matrix.tobytes()) == (raw.shape, dtype, raw.tobytes())


@given(tiles(), st.sampled_from([(), (1,), (0,), (2, 3)]))
def test_pack_follows_offsets_and_unpack_inverts_it(kernel, layout, batch):
    if layout.is_permutation:
        check_pack(layout, batch)
    else:
        with pytest.raises(tc.Error, match="not a permutation"):
            layout.unpack(bytes(layout.nbytes))


@pytest.mark.parametrize(
    ("name", "rows"), [("Nz", 301), ("Zz", 304), ("Zn", 304), ("Nn", 304), ("DN", 304)]
)
def test_batches_large_enough_to_bypass_the_cache(kernel, name, rows):
    check_pack(tc.TileLayout(name, "FP16", rows, 592), (48,))


def test_out_and_awkward_arrays():
    matrix = np.arange(NZ.size, dtype=np.float16).reshape(NZ.shape)
    storage, out = NZ.pack(matrix), np.zeros(NZ.shape[::-1], np.float16).T
    assert NZ.unpack(storage.tobytes(), out=out) is out and np.array_equal(out, matrix)
    for form in (out, matrix.astype(">f2"), matrix.tolist()):
        assert np.array_equal(NZ.pack(form), storage)
    for target in (np.zeros(NZ.nbytes, np.uint8), np.zeros_like(matrix)):
        assert NZ.pack(matrix, out=target) is target and target.tobytes() == storage.tobytes()
    assert pickle.loads(pickle.dumps(NZ)) == NZ == tc.TileLayout("NZ", "DT_FP16", 32, 48)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tc.TileLayout("zN", "FP16", 16, 16), "ambiguous"),
        (lambda: tc.TileLayout("nZ", "FP16", 16, 16), "ambiguous"),
        (lambda: tc.TileLayout("nz", "FP16", 16, 16), "case matters"),
        (lambda: tc.TileLayout("Nz", 24, 16, 16), "DataType"),
        (lambda: tc.TileLayout("Nz", "FP16", 16, 16, tile_type=tc.Hardware.UB), "TileType"),
        (lambda: NZ.offsets(np.array([0, -1]), 0), "row: -1 at index 1"),
        (lambda: NZ.offsets(0, np.arange(10_000) // 200), "column: 48 at index 9600"),
        (lambda: NZ.offsets(1.0, 0), "row"),
        (lambda: tc.TileLayout("ND", "BF16", 1, 16).pack([[1.0] * 16]), "not an integer"),
        (lambda: NZ.pack(np.zeros(NZ.shape, np.float16), out=np.zeros(NZ.size, np.uint8)), "out"),
        (lambda: NZ.pack(np.zeros(NZ.shape)), "float64"),
        (lambda: NZ.pack(np.zeros((48, 32), np.float16)), "shape"),
        (lambda: NZ.pack(np.full(NZ.shape, 0.1).tolist()), "exactly"),
        (lambda: NZ.unpack(bytes(NZ.nbytes + 2)), "whole number"),
        (
            lambda: NZ.unpack(same := np.zeros(NZ.size, np.float16), out=same.reshape(NZ.shape)),
            "shares memory",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tc.Error, match=message):
        call()


@pytest.mark.parametrize(
    ("dtype", "name"),
    [("BF16", "bfloat16"), ("FP8E4M3", "float8_e4m3fn"), ("FP4_E2M1", "float4_e2m1fn")],
)
def test_ml_dtypes(dtype, name):
    layout, kind = (
        tc.TileLayout("Zn", dtype, 32, 32),
        getattr(pytest.importorskip("ml_dtypes"), name),
    )
    matrix = (np.arange(1024).reshape(32, 32) % 7 - 3).astype(kind)
    storage = layout.pack(matrix)
    assert layout.unpack(storage).dtype.kind == "u"
    assert np.array_equal(layout.unpack(storage, ml_dtypes=True), matrix)


def test_the_command(cli, tmp_path):
    tile = "layout", "Nz", "FP16", 32, 48
    assert " 17 |  272  273" in cli(*tile).out and " 786 " in cli(*tile, "--full").out
    assert (
        cli(*tile, "--at", "17,18").out
        == cli(*tile, "--offset", 786).out
        == "element (17, 18) is at offset 786, byte 1572\n"
    )
    matrix = np.arange(2 * NZ.size, dtype=np.float16).reshape(2, 32, 48)
    (tmp_path / "dump").write_bytes(NZ.pack(matrix).tobytes())
    cli(*tile, "--unpack", tmp_path / "dump", "-o", tmp_path / "matrix.npy")
    assert np.array_equal(np.load(tmp_path / "matrix.npy"), matrix)
    assert cli(*tile, "--pack", tmp_path / "matrix.npy", "-o", tmp_path / "dump").status == 2
    cli(*tile, "--pack", tmp_path / "matrix.npy", "-o", tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "dump").read_bytes()
