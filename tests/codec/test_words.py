import array

import data_sets
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

import tilecodec as tc

VECTORS = data_sets.vectors("cell_tables")
WORDS = np.random.default_rng(0).integers(0, 2**64, 300, np.uint64)
BITS = {None: (4, 4, 8, 8, 8, 32), "9.1": (16, 10, 3, 1, 2, 32), "0.2": (20, 11, 0, 0, 1, 32)}


def reference(words, dialect=None):
    bits = BITS[dialect]
    return [[int(word) >> sum(bits[:i]) & (2 ** bits[i] - 1) for word in words] for i in range(6)]


def as_lists(fields):
    return [field.reshape(-1).tolist() for field in fields]


@pytest.mark.parametrize(
    ("key", "unpack", "pack"),
    [("meta", tc.unpack_meta, tc.pack_meta), ("op_ids", tc.unpack_op_ids, tc.pack_op_ids)],
)
def test_vectors(kernel, key, unpack, pack):
    words = [int(case["word"], 16) for case in VECTORS[key]]
    columns = unpack(words)
    for index, case in enumerate(VECTORS[key]):
        for name in case.keys() - {"word"}:
            assert (
                getattr(columns, name)[index] == getattr(unpack(words[index]), name) == case[name]
            )
        assert pack(*unpack(words[index])) == words[index]
    assert pack(*columns).tolist() == words


def test_tag_vectors():
    alloc_iter, seq, tags = (
        [case[key] for case in VECTORS["tags"]] for key in ("alloc_iter", "seq", "tag")
    )
    assert as_lists(tc.unpack_tags(tags)) == [alloc_iter, seq]
    assert tc.pack_tags(alloc_iter, seq).tolist() == tags
    assert tc.pack_tags(*tc.unpack_tags(tags[1])) == tags[1]


@pytest.mark.parametrize("dialect", BITS)
@given(words=arrays(np.uint64, array_shapes(min_dims=0, min_side=0, max_side=70, max_dims=2)))
def test_any_shape_matches_shifts_and_round_trips(kernel, dialect, words):
    fields = tc.unpack_op_ids(words, dialect) if dialect else tc.unpack_meta(words)
    assert as_lists(fields) == reference(words.reshape(-1), dialect)
    assert all(field.shape == words.shape for field in fields)
    packed = tc.pack_op_ids(*fields, dialect=dialect) if dialect else tc.pack_meta(*fields)
    assert packed.dtype == np.uint64 and np.array_equal(packed, words)


def unaligned(words):
    return np.frombuffer(bytearray(b"\0" + words.tobytes()), words.dtype, offset=1)


@pytest.mark.parametrize(
    "form",
    [
        lambda words: np.repeat(words, 2)[::2],
        unaligned,
        lambda words: words.astype(">u8"),
        lambda words: words.view(np.int64),
        lambda words: words.view(np.int64).astype(">i8"),
        lambda words: np.frombuffer(words.tobytes(), np.uint64),
        np.ndarray.tolist,
        np.ndarray.tobytes,
        lambda words: array.array("Q", words.tolist()),
        lambda words: words.astype(object),
        lambda words: np.asfortranarray(words.reshape(10, 30)),
    ],
)
def test_awkward_inputs_give_the_right_answer(kernel, form):
    fields = tc.unpack_meta(form(WORDS))
    assert as_lists(fields) == reference(WORDS)
    out = tuple(map(np.zeros_like, fields))
    assert as_lists(tc.unpack_meta(form(WORDS), out=out)) == reference(WORDS)


def test_small_and_huge_integers_in_one_list_stay_exact():
    assert as_lists(tc.unpack_meta([1, 2**63 + 1])) == reference([1, 2**63 + 1])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([1, -1], "-1 at index 1"),
        (-1, "-1 is outside"),
        ([0, 2**64], f"{2**64} at index 1"),
        ([1, 2.0], "2.0 at index 1 is float"),
        (np.zeros(3), "float64"),
        (np.array([0, -1], np.int32), "-1 at index 1"),
        (bytes(15), "offset 8"),
        ("12", "not an integer"),
        ([[1], [1, 2]], "not an array"),
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
    ],
)
def test_bad_words(words, message):
    with pytest.raises(tc.Error, match=f"words: .*{message}"):
        tc.unpack_meta(words)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.uint64, object])
@pytest.mark.parametrize("out", [None, np.zeros(100, np.uint64)])
def test_a_value_too_large_names_field_and_first_index(kernel, dtype, out):
    fields = list(tc.unpack_meta(WORDS[:100]))
    fields[1] = fields[1].astype(dtype)
    fields[1][[70, 90]] = 16
    with pytest.raises(tc.Error, match="prev_type: 16 at index 70 is outside 0 to 15"):
        tc.pack_meta(*fields, out=out)


@pytest.mark.parametrize(
    ("pack", "message"),
    [
        (lambda: tc.pack_op_ids(*tc.OpId(3, 1)), "give the fields by name"),
        (lambda: tc.pack_op_ids(*tc.OpId(3, 1), tag=5), "give the fields by name"),
        (lambda: tc.pack_op_ids(*tc.unpack_op_ids(1), tag=5), "give the fields by name"),
        (lambda: tc.pack_op_ids(op=1), "give the fields by name"),
        (lambda: tc.pack_op_ids(op=0, func=1024), "func: 1024"),
        (lambda: tc.pack_op_ids(op=0, func=0, parallel=1, dialect="0.2"), "parallel: 1"),
        (lambda: tc.pack_op_ids(op=[[0, 0], [0, -1]], func=0), r"op: -1 at index \(1, 1\)"),
        (lambda: tc.pack_op_ids(op=0, func=0, dialect="8"), "dialect"),
        (lambda: tc.pack_meta(0, 0, 1.5, 0), "cur_count"),
        (lambda: tc.pack_meta([0, 1], [0, 1, 2], 0, 0), "broadcast"),
        (lambda: tc.pack_tags(1024, 0), "alloc_iter"),
        (lambda: tc.unpack_tags(2**32), "tag"),
    ],
)
def test_bad_fields(pack, message):
    with pytest.raises(tc.Error, match=message):
        pack()


def test_fields_broadcast(kernel):
    words = tc.pack_op_ids(op=np.arange(700), func=np.arange(3)[:, None], tag=5)
    assert words.tolist() == [[5 << 32 | func << 16 | op for op in range(700)] for func in range(3)]


@pytest.mark.parametrize("make", [np.zeros_like, lambda like: np.repeat(like, 2)[::2], unaligned])
def test_out_is_filled_and_returned(kernel, make):
    out = [make(np.zeros_like(field)) for field in tc.unpack_meta(WORDS)]
    fields = tc.unpack_meta(WORDS, out=out)
    assert all(a is b for a, b in zip(fields, out, strict=True)) and as_lists(out) == reference(
        WORDS
    )
    words = make(np.zeros_like(WORDS))
    assert tc.pack_meta(*fields, out=words) is words and np.array_equal(words, WORDS)


def test_bad_out_is_refused():
    fields = tc.unpack_meta(WORDS)
    for out, message in (
        (np.frombuffer(bytes(WORDS.nbytes), np.uint64), "read-only"),
        (np.zeros(299, np.uint64), r"\(300,\)"),
        (np.zeros(300), "float64"),
    ):
        with pytest.raises(tc.Error, match=message):
            tc.pack_meta(*fields, out=out)
    with pytest.raises(tc.Error, match="shares memory"):
        tc.unpack_meta(WORDS, out=fields._replace(reserved=fields.cur_type))
    with pytest.raises(tc.Error, match="tuple of arrays"):
        tc.unpack_meta(WORDS, out=fields[:5])


def test_arrays_large_enough_to_bypass_the_cache(kernel):
    words = np.random.default_rng(1).integers(0, 2**64, (2 << 20) + 1001, np.uint64)[3:]
    fields = tc.unpack_op_ids(words)
    assert np.array_equal(fields.func, words >> np.uint64(16) & np.uint64(1023))
    assert np.array_equal(tc.pack_op_ids(*fields), words)
