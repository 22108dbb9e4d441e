"""Large arrays are shared among threads and bypass the cache, and neither changes a result."""

import numpy as np
import pytest

import tilecodec as tc
from tilecodec._native import threads as sharing

N = (3 << 20) + 77
WORDS = np.random.default_rng(0).integers(0, 2**64, N + 8, np.uint64)


def guarded(dtype, start):
    """An array that begins `start` elements into zeros, and those zeros."""
    whole = np.zeros(N + 128, dtype)
    return whole[start : start + N], whole


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize(
    ("kind", "options", "bits"),
    [
        ("meta", {}, (4, 4, 8, 8, 8, 32)),
        ("op_ids", {}, (16, 10, 3, 1, 2, 32)),
        ("op_ids", {"dialect": "0.2"}, (20, 11, 0, 0, 1, 32)),
    ],
)
def test_words_at_any_alignment(kernel, threads, kind, options, bits):
    words = WORDS[threads : threads + N]
    dtypes = [np.min_scalar_type(2**count - 1) for count in bits]
    out = [guarded(dtype, 1 + 9 * field + threads) for field, dtype in enumerate(dtypes)]
    fields = [column for column, _ in out]
    getattr(tc, f"unpack_{kind}")(words, out=fields, threads=threads, **options)
    for field, (column, whole) in enumerate(out):
        wanted = words >> np.uint64(sum(bits[:field])) & np.uint64(2 ** bits[field] - 1)
        assert np.array_equal(column, wanted) and whole.sum() == wanted.sum()
    again, whole = guarded(np.uint64, 2 * threads - 1)
    getattr(tc, f"pack_{kind}")(*fields, out=again, threads=threads, **options)
    assert np.array_equal(again, words) and np.count_nonzero(whole) == N


@pytest.mark.parametrize("threads", [None, 1, 2, 3])
def test_the_first_bad_index(kernel, threads):
    op, func = np.zeros((2, N), np.uint16)
    func[[N // 2 - 1, N // 2 + 1, N - 1]] = 1024, 1025, 1026
    with pytest.raises(tc.Error, match=f"func: 1024 at index {N // 2 - 1} "):
        tc.pack_op_ids(op=op, func=func, threads=threads)


def test_an_overlap_between_two_shares_is_refused():
    words = WORDS[:N].copy()
    out = list(tc.unpack_meta(words))
    out[0] = words.view(np.uint8)[-N:]
    with pytest.raises(tc.Error, match="shares memory"):
        tc.unpack_meta(words, out=out, threads=3)
    assert np.array_equal(words, WORDS[:N])


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_bad_count_is_refused_at_any_size(threads):
    fields = tc.unpack_meta(WORDS[:4])
    with pytest.raises(tc.Error, match="threads"):
        tc.unpack_meta(WORDS[:4], out=fields, threads=threads)
    with pytest.raises(tc.Error, match="threads"):
        tc.pack_meta(*fields, out=np.empty(4, np.uint64), threads=threads)


@pytest.mark.parametrize("name", ["ND", "DN", "Nz", "Zz", "Zn", "Nn"])
@pytest.mark.parametrize(("n_tiles", "rows"), [(1, 1008), (5, 32)])
def test_tiles(kernel, monkeypatch, name, n_tiles, rows):
    monkeypatch.setattr(sharing, "SHARE_BYTES", 1)
    layout = tc.TileLayout(name, "UINT16", rows, 304)
    matrix = WORDS.view(np.uint16)[: n_tiles * layout.size].reshape(-1, *layout.shape)
    storage = layout.pack(matrix, threads=7)
    assert np.array_equal(storage[:, layout.offsets(*np.indices(layout.shape))], matrix)
    assert np.array_equal(layout.unpack(storage, threads=3), matrix)
