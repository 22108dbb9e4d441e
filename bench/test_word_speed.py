from functools import cache, partial
from importlib.util import find_spec

import numpy as np
import pytest
from targets import ONE_THREAD, WORD_WORK

import tilecodec as tc

SIZES = {"16M": (16 << 20, 1), "32K": (32 << 10, 20)}  # words, and calls per round
BITS = {"meta": (4, 4, 8, 8, 8, 32), "op_ids": (16, 10, 3, 1, 2, 32)}


def shifts(kind):
    return [
        (np.uint64(sum(BITS[kind][:i])), np.uint64(2**bits - 1))
        for i, bits in enumerate(BITS[kind])
    ]


@cache
def words_and_fields(kind, size):
    words = np.random.default_rng(0).integers(0, 2**64, SIZES[size][0], np.uint64)
    return words, [
        (words >> shift & mask).astype(np.min_scalar_type(mask)) for shift, mask in shifts(kind)
    ]


def numba_kernels(kind):
    numba = pytest.importorskip("numba")
    (s0, m0), (s1, m1), (s2, m2), (s3, m3), (s4, m4), (s5, _) = shifts(kind)

    @numba.njit
    def unpack(words, a, b, c, d, e, f):
        for i in range(words.size):
            word = words[i]
            a[i], b[i], c[i] = word >> s0 & m0, word >> s1 & m1, word >> s2 & m2
            d[i], e[i], f[i] = word >> s3 & m3, word >> s4 & m4, word >> s5

    @numba.njit
    def pack(words, a, b, c, d, e, f):
        for i in range(words.size):
            low = np.uint64(a[i]) << s0 | np.uint64(b[i]) << s1 | np.uint64(c[i]) << s2
            words[i] = low | np.uint64(d[i]) << s3 | np.uint64(e[i]) << s4 | np.uint64(f[i]) << s5

    return {"unpack": unpack, "pack": pack}


def numpy_shifts(words, out):
    for column, (shift, mask) in zip(out, shifts("meta"), strict=True):
        column[:] = words >> shift & mask


def numpy_views(words, out):
    raw = words.view(np.uint8).reshape(-1, 8)
    np.bitwise_and(raw[:, 0], 15, out=out[0])
    np.right_shift(raw[:, 0], 4, out=out[1])
    out[2][:], out[3][:], out[4][:] = raw[:, 1], raw[:, 2], raw[:, 3]
    out[5][:] = words.view(np.uint32)[1::2]


def with_bitstruct(words, out):
    unpack = pytest.importorskip("bitstruct.c").compile("u32u8u8u8u4u4").unpack
    data = words.byteswap().tobytes()
    rows = np.array([unpack(data[at : at + 8]) for at in range(0, len(data), 8)])
    for column, values in zip(out, rows.T[::-1], strict=True):
        column[:] = values


def ways_to_unpack(kind, size):
    own = getattr(tc, f"unpack_{kind}")
    ways = {"tilecodec": lambda words, out: own(words, out=out)}
    if size == "16M":
        ways[ONE_THREAD] = lambda words, out: own(words, out=out, threads=1)
    if find_spec("numba"):
        kernel = numba_kernels(kind)["unpack"]
        ways["Numba"] = lambda words, out: kernel(words, *out)
    if kind == "meta":
        ways |= {"NumPy views": numpy_views, "NumPy shifts": numpy_shifts}
    if (kind, size) == ("meta", "32K") and find_spec("bitstruct"):
        ways["bitstruct"] = with_bitstruct
    return ways


def ways_to_pack(kind, size):
    own = getattr(tc, f"pack_{kind}")
    ways = {"tilecodec": lambda fields, out: own(*fields, out=out)}
    if size == "16M":
        ways[ONE_THREAD] = lambda fields, out: own(*fields, out=out, threads=1)
    if find_spec("numba"):
        kernel = numba_kernels(kind)["pack"]
        ways["Numba"] = lambda fields, out: kernel(out, *fields)
    return ways


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("work", WORD_WORK)
def test_words(race, work, size):
    way, kind = work.split("_", 1)
    words, fields = words_and_fields(kind, size)
    if way == "pack":
        ways, source, wanted = ways_to_pack(kind, size), fields, [words]
        out = np.zeros_like(words)
    else:
        ways, source, wanted = ways_to_unpack(kind, size), words, fields
        out = tuple(map(np.zeros_like, fields))
    # All write to the same arrays, because where those lie in memory changes the speed.
    runs = {who: partial(function, source, out) for who, function in ways.items()}
    copied, written = np.zeros_like(words), [out] if way == "pack" else out
    peers = {"copy": partial(np.copyto, copied, words), **runs}
    race(f"{work}, {size} words", peers.pop("tilecodec"), peers, 11, SIZES[size][1])
    assert np.array_equal(copied, words)
    for run in runs.values():
        for array in written:
            array.fill(0)
        run()
        assert all(map(np.array_equal, written, wanted))
